"""Files as their authors distribute them, against other copies and other readers."""

import bz2

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import io, sparse

from benchmarks.data import read
from sklearn_multix.datasets import load


def dense(X):
    if isinstance(X, list):
        return np.concatenate([dense(bag) for bag in X])
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def sorted_rows(X, Y):
    """The copies order their rows differently."""
    rows = np.column_stack([Y, np.sort(dense(X), axis=1).astype(np.float32)])
    return rows[np.lexsort(rows.T[::-1])]


@pytest.mark.parametrize(
    ("file", "copy"),
    [
        ("mulan/emotions.arff", "emotions"),
        ("mulan/medical.arff", "medical"),
        ("meka/Enron.arff.bz2", "enron"),
        ("matlab/emotions_pm1.mat", "emotions"),
        ("matlab/emotions_views_cell.mat", "emotions"),
        ("matlab/medical.mat", "medical"),
    ],
)
def test_label_sets_equal_their_copies(shared, file, copy):
    found, expected = load(shared / "formats" / file), read(copy)
    assert found.target_type == "multilabel" and found.target.dtype.kind == "i"
    assert_array_equal(np.sort(found.target.sum(axis=0)), np.sort(expected["Y"].sum(axis=0)))
    assert_allclose(
        sorted_rows(found.data, found.target.sum(axis=1)),
        sorted_rows(expected["X"], expected["Y"].sum(axis=1)),
        rtol=1e-5,
    )


@pytest.mark.parametrize(
    "file",
    [
        "mulan/emotions.arff",
        "mulan/medical.arff",
        "mulan/foodtruck.arff",
        "meka/Music.arff",
        "meka/Music_missing_classes.arff",
        "meka/solar_flare.arff",
        "meka/Enron.arff.bz2",
    ],
)
def test_every_cell_equals_liac_arffs(shared, file):
    liac, path = pytest.importorskip("arff"), shared / "formats" / file
    with (bz2.open if path.suffix == ".bz2" else open)(path, "rt") as text:
        reference = liac.load(text, encode_nominal=True)
    declared = dict(reference["attributes"])
    columns = dict(zip(declared, np.array(reference["data"], dtype=float).T, strict=True))
    found = load(path)
    assert sparse.issparse(found.data) == ("medical" in file or "Enron" in file)
    for name, column in zip(found.label_names, found.target.T, strict=True):
        assert_array_equal(column, np.nan_to_num(columns[name], nan=-1))
    used = set(found.label_names)
    for name, column in zip(found.feature_names, dense(found.data).T, strict=True):
        attribute, _, value = (name, "", "") if name in columns else name.partition("=")
        cells = columns[attribute]
        assert_array_equal(column, cells == declared[attribute].index(value) if value else cells)
        used.add(attribute)
    assert used == set(declared)


def test_conventions_of_each_arff(shared):
    formats = shared / "formats"
    assert load(formats / "meka/solar_flare.arff").target_type == "multiclass-multioutput"
    assert (load(formats / "meka/Music_missing_classes.arff").target[0] == -1).all()
    assert load(formats / "mulan/medical.arff").label_names[-1] == "Class-44-786_07"
    toy = load(formats / "miml/toy.arff")
    assert toy.data[1].tolist() == [[11.25, -98, 10], [31, 40.5, 7.85]]
    assert toy.target.tolist() == [[1, 0, 0, 1], [0, 1, 1, 0]]
    assert toy.bag_ids.tolist() == ["bag1", "bag2"]


def test_relational_bags_equal_scipys(shared):
    path = shared / "formats/weka_relational/musk1.arff"
    found, (rows, _) = load(path), io.arff.loadarff(path)
    assert_array_equal(found.target, rows["class"].astype(int))
    for bag, expected in zip(found.data, rows["bag"], strict=True):
        assert_array_equal(bag, expected.tolist())


@pytest.mark.parametrize(
    ("file", "options", "copy"),
    [
        ("miml/miml_birds.arff", {}, "miml_birds"),
        ("matlab/fox_bags_cell.mat", {}, "fox"),
        ("matlab/musk1_prtools_struct.mat", {}, "musk1"),
        ("bag_tables/musk1.csv", {"header": False, "labels": "column_0", "bag_id": 1}, "musk1"),
    ],
)
def test_bags_equal_their_copies(shared, file, options, copy):
    found, expected = load(shared / "formats" / file, **options), read(copy, "bags")
    assert [len(bag) for bag in found.data] == expected["bag_sizes"].tolist()
    assert_array_equal(found.target, expected["Y"])
    assert_allclose(dense(found.data), dense(expected["X"]), rtol=1e-5, atol=1e-6)


def test_matlab_views(shared):
    old = load(shared / "formats/matlab/emotions_views_cell.mat")
    assert old.views == {"view_0": slice(0, 64), "view_1": slice(64, 72)}
    new = load(shared / "formats/matlab/emotions_v73.mat")
    assert new.views == {"view_0": slice(0, 8), "view_1": slice(8, 72)}
    assert_array_equal(new.target, old.target)
    assert_allclose(np.sort(new.data, axis=1), np.sort(old.data, axis=1), rtol=1e-5)


def test_libsvm_equals_its_copy(shared):
    # The last label is never positive in these rows, so the file cannot show it.
    found, yeast = load(shared / "formats/libsvm/yeast_test_first300.txt", 14), read("yeast")
    assert_array_equal(found.target, yeast["Y"][yeast["is_test"]][:300])
    assert_allclose(found.data.toarray(), yeast["X"][yeast["is_test"]][:300], atol=1e-6)


@pytest.mark.parametrize(
    ("file", "n_labels"), [("eisen_FUN.valid.arff", 461), ("eisen_GO.valid_first300.arff", 3573)]
)
def test_clus_labels_are_closed_under_ancestors(shared, file, n_labels):
    found = load(shared / "formats/clus" / file)
    assert (found.data.shape[1], found.target.shape[1]) == (79, n_labels)
    column = dict(zip(found.label_names, found.target.T, strict=True))
    for child, parents in found.hierarchy.items():
        assert all((column[child] <= column[parent]).all() for parent in np.atleast_1d(parents))


def test_moleculenet_table(shared):
    pytest.importorskip("rdkit")
    found = load(shared / "formats/tables/sider_first300.csv", -27)
    assert found.data.shape == (300, 2048) and found.data.any(axis=1).all()


def test_every_npz(shared):
    for path in sorted((shared / "data").glob("*/*.npz")):
        if path.parent.name == "regression":
            continue
        found = load(path)
        with np.load(path) as arrays:
            if "Y_indices" in arrays:
                assert found.target.sum() == len(arrays["Y_indices"])
            else:
                assert_array_equal(found.target, arrays["Y" if "Y" in arrays else "y"])
            bags = found.data if "bag_sizes" in arrays else [found.data]
            assert found.target.shape[0] == (len(bags) if len(bags) > 1 else bags[0].shape[0])
            assert sparse.issparse(bags[0]) == ("X_data" in arrays)
            stored = np.concatenate([b.data if sparse.issparse(b) else b.ravel() for b in bags])
            assert_array_equal(stored, arrays["X_data" if "X_data" in arrays else "X"].ravel())
            assert (found.is_test is not None) == ("is_test" in arrays)
            if "view_sizes" in arrays:
                widths = [view.stop - view.start for view in found.views.values()]
                assert widths == arrays["view_sizes"].tolist()
