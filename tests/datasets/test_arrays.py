"""LIBSVM, MATLAB and .npz."""

import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat

from sklearn_multix.datasets import load

X = np.arange(15.0).reshape(5, 3)
Y = np.array([[1, 0], [0, 1], [1, 1], [0, 0], [1, 0]])


def cell(*blocks, shape=(1, -1)):
    array = np.empty(len(blocks), dtype=object)
    for index, block in enumerate(blocks):
        array[index] = block
    return array.reshape(shape)


@pytest.fixture
def mat(tmp_path):
    def mat(**variables):
        savemat(tmp_path / "set.mat", variables)
        return tmp_path / "set.mat"

    return mat


@pytest.fixture
def npz(tmp_path):
    def npz(**arrays):
        np.savez(tmp_path / "set.npz", **arrays)
        return tmp_path / "set.npz"

    return npz


def test_libsvm_with_rows_that_have_no_label(write):
    text = "# songs\r\n0,2 1:0.5 3:2\r\n\r\n 2:1\r\n1\r\n3:4 # none\r\n"
    found = load(write("songs.svm.gz", gzip.compress(text.encode())))
    assert found.data.toarray().tolist() == [[0.5, 0, 2], [0, 1, 0], [0, 0, 0], [0, 0, 4]]
    assert found.target.tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0], [0, 0, 0]]
    assert (found.feature_names, found.label_names) == (range(1, 4), range(3))


def test_extreme_classification_header_fixes_the_shape(write):
    found = load(write("xc.txt", "3 5 4\n0,2 1:1\n\n1 3:2\n\n"))
    assert found.data.toarray().tolist() == [[0, 1, 0, 0, 0], [0] * 5, [0, 0, 0, 2, 0]]
    assert found.target.tolist() == [[1, 0, 1, 0], [0] * 4, [0, 1, 0, 0]]


def test_libsvm_test_file_takes_the_training_files_shape(write):
    train = load(write("train.txt", "0,2 0:1 3:1\n1 1:1\n"))
    with pytest.warns(UserWarning, match="leaves out 1 of the 2 values"):
        test = load(write("test.txt", "1 1:5 9:1\n"), 3, features=train.feature_names)
    assert (test.data.toarray().tolist(), test.target.tolist()) == ([[0, 5, 0, 0]], [[0, 1, 0]])


@pytest.mark.parametrize(
    "text",
    [
        "0,2 1:0.5 3:2\n 2:1\n1\n",
        "# by sklearn\n#\n0,2 qid:1 1:0.5 3:2 # first\nqid:1 2:1\n1 qid:2\n",
        "0, 2 1:0.5 3:2\n2:1\n1,\n",
        "0 2\t1:.5\t3:2e0 \n\t2:+1\n+1\n",
        "2.0,0.0 3:2 1:0.5\n2:1\n1.0\n",
        "3 3 3\n0,2 1:0.5 3:2\n 2:1\n1\n",
        "3 3\n0,2 0:0.5 2:2\n 1:1\n1\n",
        "+1,-1,+1 1:0.5 3:2\n-1,-1,-1 2:1\n-1,+1,-1\n",
        "1 0 1 1:0.5 3:2\n0 0 0 2:1\n0 1 0\n",
        "art, sport 1:0.5 3:2\n2:1\nnews\n",
    ],
)
def test_libsvm_as_other_tools_write_it(write, text):
    found = load(write("a.txt", text))
    assert found.data.toarray().tolist() == [[0.5, 0, 2], [0, 1, 0], [0, 0, 0]]
    assert found.target.tolist() == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]


def test_one_label_a_row_gives_classes(write):
    assert load(write("a.txt", "+1 1:1\n-1 2:1\n")).target.tolist() == [1, -1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 5 1000000000\n0 1:1\n", "line 1: .*1,000,000,000 labels, above the limit"),
        ("1 9999999999 5\n0 1:1\n", "line 1: .*features, above the limit"),
        ("0 1:1\n0,1000000000 1:1\n", "line 2: .*labels, above the limit"),
        ("0 1:1\n1 2000000000:1\n", "line 2: .*features, above the limit"),
        ("3 5 4\n0 1:1\n", "declares 3 rows, but 1"),
        ("1 5 4\n0,4 1:1\n", "line 2: The label 4 is not a whole number from 0 to 3"),
        ("1 5 4\n0 6:1\n", "line 2: The feature index 6"),
        ("1 400000000 2\n0 1:1\n", "400,000,000 features, above the limit.*features="),
        ("1 5 99000000\n0 1:1\n", "99,000,000 labels, above the limit.*labels="),
        ("0 1:1\n1 400000000:1\n", "line 2: .*features, above the limit"),
        ("0 1:1\n0,99000000 1:1\n", "line 2: .*labels, above the limit"),
        ("0 1:1\n0,1 3:1 2:1 3:2\n", "line 2: .*index twice"),
        ("0 1:1\n\n0,1 2:x\n1 1:1\n", "line 3: Expected labels"),
        ("0 1:1\n0,1 2:nan\n", "line 2: A feature is infinite"),
        ("a,b\n1,2\n", "format='csv'"),
    ],
)
def test_libsvm_errors(write, text, message):
    with pytest.raises(ValueError, match=message):
        load(write("bad.txt", text))


def test_sizes_that_the_caller_confirms_allocate_nothing(write):
    path = write("xc.txt", "3 400000000 99999999\n0 1:1\n99999998 2:1\n3 399999999:1\n")
    load(write("warm.txt", "0 1:1\n"))
    tracemalloc.start()
    found = load(path, 99_999_999, features=range(400_000_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.target.shape == (3, 99_999_999) and found.target.nnz == 3
    assert peak < 10_000_000


@pytest.mark.parametrize(
    "variables",
    [
        {"data": X, "target": Y.T},
        {"X": X.T, "Y": Y, "lambda": 0.1, "note": "text"},
        {"data": sparse.csc_matrix(X), "target": sparse.csc_matrix(Y.T * 1.0)},
        {"audio": X, "moods": 2 * Y.T - 1},
        {"train_data": X[:4], "train_target": Y[:4].T, "test_data": X[4:], "test_target": Y[4:].T},
    ],
)
def test_matlab_layouts(mat, variables):
    found = load(mat(**variables))
    assert sparse.issparse(found.data) == sparse.issparse(variables.get("data"))
    assert_array_equal(sparse.csr_array(found.data).toarray(), X)
    assert_array_equal(found.target, Y)
    if "test_data" in variables:
        assert found.is_test.tolist() == [False] * 4 + [True]


def test_matlab_without_labels_is_oriented_like_the_training_file(mat):
    train = load(mat(data=X.T, target=Y.T))
    assert_array_equal(load(mat(data=X.T), [], like=train).data, X)


def test_matlab_views(mat):
    found = load(mat(data=cell(X[:, :1], X[:, 1:]), target=Y.T))
    assert found.views == {"view_0": slice(0, 1), "view_1": slice(1, 3)}
    assert_array_equal(found.data, X)
    # Two views of one width, and two labels, also fit two bags.
    assert_array_equal(load(mat(data=cell(X, X), target=Y)).data, np.hstack([X, X]))
    assert len(load(mat(a=X, b=X.copy(), Y=Y), features=["a", "b"]).views) == 2


def test_matlab_bags(mat):
    bags = [X[:2], X[2:], X[:1]]
    found = load(mat(bags=cell(*bags, shape=(-1, 1)), targets=2 * Y[:3].T - 1))
    assert [bag.tolist() for bag in found.data] == [bag.tolist() for bag in bags]
    assert_array_equal(found.target, Y[:3])
    labels = np.array([[[1]], [[-1]]])
    found = load(mat(data=cell(bags[0], labels[0], bags[1], labels[1], shape=(2, 2))))
    assert ([len(bag) for bag in found.data], found.target.tolist()) == ([2, 3], [1, 0])


def structs(**fields):
    array = np.empty((1, len(next(iter(fields.values())))), [(name, object) for name in fields])
    for name, values in fields.items():
        array[name] = cell(*values)
    return array


BAGS = [X[:2], X[2:4], X[4:]]
IDS = ["b", "b", "a1", "a1", "c"]


@pytest.mark.parametrize(
    ("variables", "target"),
    [
        ({"bags": structs(instance=BAGS, label=[1, -1, 1], name=["u", "v", "w"])}, [1, 0, 1]),
        ({"set": structs(data=BAGS, labels=list(Y[:3]))}, Y[:3].tolist()),
        ({"set": structs(inst=BAGS, label=["owl", "wren", "owl"])}, ["owl", "wren", "owl"]),
        ({"bags": cell(*(structs(x=[bag], y=[len(bag) - 1]) for bag in BAGS))}, [1, 1, 0]),
        ({"set": {"bags": cell(*BAGS), "targets": Y[:3].T}}, Y[:3].tolist()),
        ({"features": X, "bag_ids": [1, 1, 2, 2, 3], "labels": [-1, 1, -1, -1, 1]}, [1, 0, 1]),
        ({"features": X, "bag_ids": [3, 3, 1, 1, 2], "labels": [0, 1, 1]}, [1, 0, 1]),
        (
            {
                "x": {
                    "data": X,
                    "nlab": [[1], [2], [1], [1], [2]],
                    "lablist": cell(np.array(["negative", "positive"]), 0.5),
                    "ident": {"milbag": np.array(IDS)},
                }
            },
            [1, 0, 1],
        ),
    ],
)
def test_matlab_structs_of_bags(mat, variables, target):
    found = load(mat(**variables))
    assert [bag.tolist() for bag in found.data] == [bag.tolist() for bag in BAGS]
    assert found.target.tolist() == target


def test_matlab_structs_for_training_and_test(mat):
    part = structs(instance=BAGS, label=[1, 0, 1])
    assert load(mat(train_bags=part, test_bags=part)).is_test.tolist() == [False] * 3 + [True] * 3


def test_matlab_struct_of_settings_is_no_data(mat):
    assert_array_equal(load(mat(audio=X, moods=Y, options={"x": 1, "y": 2})).data, X)


def test_matlab_asks_when_ambiguous(mat):
    path = mat(a=X, b=X + 1, c=Y)
    with pytest.raises(ValueError, match=r"features= and labels=.*a \(5x3\), b \(5x3\), c \(5x2\)"):
        load(path)
    assert_array_equal(load(path, "c", features="b").data, X + 1)
    three = np.array([[1, 0], [-1, 1], [1, 1], [0, -1], [1, 0]])
    path = mat(data=X, target=three)
    with pytest.raises(ValueError, match="negative=-1 if 0 means unknown"):
        load(path)
    assert load(path, negative=-1).target[:2].tolist() == [[1, -1], [0, 1]]
    assert_array_equal(load(path, negative=0).target, three)


def write_v73(path, fill):
    with pytest.importorskip("h5py").File(path, "w", userblock_size=512) as root:
        fill(root)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def test_matlab_v73_cells_and_sparse(tmp_path):
    def fill(root):
        views = [root.create_dataset("#refs#/a", data=X[:, :1].T), root.create_group("#refs#/b")]
        stored = sparse.csc_matrix(X[:, 1:])
        views[1].attrs["MATLAB_sparse"] = 5
        views[1]["data"] = stored.data
        views[1]["ir"], views[1]["jc"] = stored.indices.astype("u8"), stored.indptr.astype("u8")
        references = [[view.ref] for view in views]
        root.create_dataset("data", data=references, dtype=pytest.importorskip("h5py").ref_dtype)
        root["data"].attrs["MATLAB_class"] = np.bytes_("cell")
        root["target"] = Y

    found = load(write_v73(tmp_path / "set.mat", fill))
    assert_array_equal(found.data.toarray(), X)
    assert_array_equal(found.target, Y)
    assert found.views["view_1"] == slice(1, 3)


def test_matlab_v73_structs(tmp_path):
    def fill(root):
        root.create_group("bags").attrs["MATLAB_class"] = np.bytes_("struct")
        for field, values in {"instance": BAGS, "label": np.array([[[1]], [[0]], [[1]]])}.items():
            nodes = (root.create_dataset(f"#refs#/{field}{i}", data=values[i].T) for i in range(3))
            references, kind = [[node.ref] for node in nodes], pytest.importorskip("h5py").ref_dtype
            root.create_dataset(f"bags/{field}", data=references, dtype=kind)

    found = load(write_v73(tmp_path / "set.mat", fill))
    assert ([len(bag) for bag in found.data], found.target.tolist()) == ([2, 2, 1], [1, 0, 1])


def test_npz_with_sparse_labels(npz):
    stored = sparse.csr_matrix(Y)
    parts = {f"Y_{part}": getattr(stored, part) for part in ("indices", "indptr", "shape")}
    assert_array_equal(load(npz(X=X, **parts)).target, Y)


def test_declared_shapes_are_not_believed(tmp_path):
    path = write_v73(
        tmp_path / "set.mat",
        lambda root: root.create_dataset("target", (10**9, 2), dtype="f8", chunks=(10, 2)),
    )
    with pytest.raises(ValueError, match="declares more than it holds"):
        load(path)
    header = io.BytesIO()
    declared = {"descr": "|i1", "fortran_order": False, "shape": (5, 10**9)}
    np.lib.format.write_array_header_1_0(header, declared)
    with zipfile.ZipFile(tmp_path / "set.npz", "w") as archive:
        archive.writestr("Y.npy", header.getvalue())
    with pytest.raises(ValueError, match="declares more than it holds"):
        load(tmp_path / "set.npz")


def test_npz_bags_views_and_names(npz):
    found = load(npz(X=X, y=["b", "a"], bag_sizes=[2, 3]))
    assert ([len(bag) for bag in found.data], found.target.tolist()) == ([2, 3], ["b", "a"])
    stored = sparse.csr_matrix(X)
    parts = {f"X_{part}": getattr(stored, part) for part in ("data", "indices", "indptr", "shape")}
    path = npz(**parts, Y=Y, view_sizes=[2, 1], view_names=["u", "v"], label_names=["p", "q"])
    found = load(path)
    assert (found.views, found.label_names) == ({"u": slice(0, 2), "v": slice(2, 3)}, ["p", "q"])
    assert_array_equal(found.data.toarray(), X)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"features": X, "Y": Y}, "must be in X.*'features'"),
        ({"X": X, "Y": Y[:4]}, "each of the 5 samples"),
        ({"X": X, "Y": Y * 2}, "sample 1: The label 0 is 2"),
        ({"X": X, "Y": Y * 2 - 1}, "negative=-1"),
        ({"X": X, "Y": Y[:2], "bag_sizes": [2, 2]}, "add up to X's 5 rows"),
        ({"X": X, "Y": Y.astype(object)}, "pickled"),
        ({"X_data": [1], "X_indices": [7], "X_indptr": [0, 1], "X_shape": [1, 2]}, "damaged"),
    ],
)
def test_npz_errors(npz, arrays, message):
    with pytest.raises(ValueError, match=message):
        load(npz(**arrays))
