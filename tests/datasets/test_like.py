"""A file that follows an earlier one, whole or in chunks."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

from sklearn_multix.datasets import load
from sklearn_multix.datasets._like import describe
from sklearn_multix.datasets._load import load_chunks

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["result", "json"])
def trained(request, write):
    def trained(name, content, *labels, **options):
        found = load(write(name, content), *labels, **options)
        return found if request.param == "result" else json.loads(json.dumps(describe(found)))

    return trained


def test_tags(write, trained):
    train = trained("a.csv", "x,tags\n1,billing|bug\n2,delivery\n", "tags")
    path = write("b.csv", "x,tags\n1,delivery\n2,bug|outage\n3,\n")
    for labels in ("tags", None):
        with pytest.warns(UserWarning, match="left out: 'outage'"):
            test = load(path, labels, like=train, blank="unknown")
        assert test.label_names == ["billing", "bug", "delivery"]
        assert test.target.tolist() == [[0, 0, 1], [0, 1, 0], [-1, -1, -1]]
    assert load(write("b.csv", "x,tags\n1,bug\n"), like=train).target.tolist() == [[0, 1, 0]]
    lists = write("b.jsonl", '{"x": 1, "tags": []}\n')
    assert load(lists, like=train).target.tolist() == [[0, 0, 0]]
    with pytest.warns(UserWarning, match="lacks the labels"):
        assert load(write("b.csv", "x\n1\n"), like=train).target.tolist() == [[-1] * 3]
    assert load(write("b.csv", "x\n1\n"), [], like=train).target is None


def test_the_separator_and_the_kind_of_list_carry_over(write, trained):
    train = trained("a.csv", "x,y\n1,a b\n2,c\n", "y", tag_separator=" ")
    assert load(write("b.csv", "x,y\n1,c a\n"), like=train).target.tolist() == [[1, 0, 1]]
    path = write("b.csv", "x,y\n1,[1 0]\n")
    ids = trained("a.csv", "x,y\n1,[0 2]\n2,[1]\n", "y")
    assert load(path, like=ids).target.tolist() == [[1, 1, 0]]
    columns = trained("a.csv", "x,a,b\n1,0,1\n", -2)
    assert load(path, "y", like=columns).target.tolist() == [[1, 0]]
    with pytest.raises(ValueError, match="2 labels, but the training data has 3"):
        load(path, like=trained("a.csv", "x,y\n1,[0 0 1]\n", "y"))


@pytest.mark.parametrize("labels", ["t_", ["t_a", "t_b", "t_c"], -3])
def test_label_columns(write, trained, labels):
    train = trained("a.csv", "x,t_a,t_b,t_c\n1,1,,1\n", labels, blank="absent")
    with pytest.warns(UserWarning, match="lacks the labels 't_b'"):
        test = load(write("b.csv", "T_C,x,t_a\n1,5,\n"), like=train)
    assert (test.label_names, test.target.tolist()) == (["t_a", "t_b", "t_c"], [[0, -1, 1]])
    with pytest.warns(UserWarning, match="left out: 't_d'"):
        load(write("b.csv", "x,t_a,t_b,t_c,t_d\n1,1,0,1,1\n"), "t_", like=train)


def test_minus_one_keeps_its_meaning(write, trained):
    train = trained("a.csv", "x,a,b\n1,1,-1\n", -2, negative=-1)
    for row in ("1,1,-1", "1,1,0"):
        assert load(write("b.csv", f"x,a,b\n{row}\n"), like=train).target.tolist() == [[1, 0]]


def test_features_by_name_and_kind(write, trained):
    train = trained("a.csv", "n,code,note,y\n1,A1,a fine day,1\n2,B,a wet one,0\n", "y")
    test = load(write("b.csv", "extra,Note,CODE,n,y\nz,42,007,,1\n"), like=train)
    assert test.feature_names == list(test.data) == ["n", "code", "note"]
    assert test.data.iloc[0].tolist()[1:] == ["007", "42"] and test.data["code"].dtype == "category"
    with pytest.raises(ValueError, match="line 2: The column 'n' holds words"):
        load(write("b.csv", "n,code,note,y\nmany,a,b,1\n"), like=train)
    with pytest.raises(ValueError, match="no column 'n'"):
        load(write("b.csv", "code,note,y\na,b,1\n"), like=train)


def test_classes(write, trained):
    train = trained("a.csv", "x,y\n1,7\n2,yes\n3,a|b\n", "y", tag_separator="")
    for name in ("7", "yes", "a|b"):
        assert load(write("b.csv", f"x,y\n1,{name}\n"), like=train).target.tolist() == [name]
    with pytest.warns(UserWarning, match="classes that the training data lacks: 'new'"):
        load(write("b.csv", "x,y\n1,new\n"), like=train)
    train = trained("a.csv", "x,a,b\n1,lo,1\n2,3,2\n", -2, target_type="multiclass-multioutput")
    with pytest.warns(UserWarning, match="lacks the labels 'b'"):
        assert load(write("b.csv", "x,a\n1,3\n"), like=train).target.tolist() == [["3", None]]
    train = trained("a.csv", "x,y\n1,1\n2,\n3,0\n", "y")
    assert load(write("b.csv", "x,y\n1,1\n"), like=train).target.tolist() == [[1]]


def test_libsvm_width_and_base(write, trained):
    train = trained("a.txt", "0,2 0:1 3:1\n1 1:1\n")
    test = load(write("b.txt", "1 1:5\n"), like=train)
    assert (test.data.toarray().tolist(), test.target.tolist()) == ([[0, 5, 0, 0]], [[0, 1, 0]])
    with pytest.warns(UserWarning, match="left out: '7'"):
        assert load(write("b.txt", "0,7 1:5\n"), like=train).target.tolist() == [[1, 0, 0]]


def test_arff_declared_otherwise(write, trained):
    def arff(two, three, row):
        names = f"@attribute y {{0,1}}\n@attribute k {{{two}}}\n@attribute m {{{three}}}\n"
        return f"@relation 'r: -C 1'\n{names}@data\n{row}\n"

    train = trained("a.arff", arff("u,v", "a,b,c", "1,u,a"))
    test = load(write("b.arff", arff("v,u", "a,z,c", "{0 1}")), like=train)
    assert test.feature_names == ["k=v", "m=a", "m=b", "m=c"]
    assert (test.data.toarray().tolist(), test.target.tolist()) == ([[1, 1, 0, 0]], [[1]])


def test_bags_and_headerless_files(write, trained):
    train = trained("a.csv", "1,u,5\n0,v,6\n", [0], header=False, bag_id=1)
    test = load(write("b.csv", "1,w,7\n1,w,8\n"), like=train)
    assert (test.data[0]["column_2"].tolist(), test.target.tolist()) == ([7, 8], [[1]])


def test_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(2), Y=np.eye(2), label_names=["p", "q"])
    np.savez(tmp_path / "b.npz", X=np.eye(2), Y=np.eye(2), label_names=["q", "p"])
    np.savez(tmp_path / "c.npz", X=np.eye(3), Y=np.eye(3))
    train = load(tmp_path / "a.npz")
    assert load(tmp_path / "b.npz", like=train).target.tolist() == [[0, 1], [1, 0]]
    with pytest.raises(ValueError, match="3 features, but the training data has 2"):
        load(tmp_path / "c.npz", like=train)
    with pytest.raises(ValueError, match="like= takes a Bunch"):
        load(tmp_path / "b.npz", like=(train.data, train.target))


def save(folder, suffix, n_rows):
    """Rows whose later chunks alone would be read otherwise than the whole."""
    path, rows = folder / f"{n_rows}.{suffix}", range(n_rows)
    tags = [["a", "b"] if i == 0 else ["a"] for i in rows]
    records = [
        {"code": "007" if i > 3 else "A", "e": [i, 1], "y": tags[i]} | ({"n": 0.5} if i < 2 else {})
        for i in rows
    ]
    arff = "@relation 'r: -C 1'\n@attribute y {0,1}\n@attribute s string\n@data\n"
    lines = {
        "jsonl": map(json.dumps, records),
        "txt": (f"__label__{' __label__'.join(tags[i])} {i}" for i in rows),
        "svm": (f"{'0,1' if i == 0 else 0} {i % 3}:{i + 1}" for i in rows),
        "arff": [arff, *(f"{i % 2},w{i % 3}" for i in rows)],
    }
    if suffix in lines:
        path.write_text("\n".join(lines[suffix]))
    else:
        getattr(pd.DataFrame(records), {"xlsx": "to_excel"}.get(suffix, f"to_{suffix}"))(path)
    options = {"labels": "y", "categories": "code"}
    return path, {} if suffix in ("txt", "svm", "arff") else options


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "txt", "svm", "arff", "xlsx"])
def test_chunks_add_up_to_the_whole(tmp_path, suffix):
    path, options = save(tmp_path, suffix, 7)
    whole = load(path, **options)
    labelled = list(load_chunks(path, rows=2, like=whole))
    assert_array_equal(np.concatenate([chunk.target for chunk in labelled]), whole.target)
    for chunks in (labelled, list(load_chunks(path, [], rows=2, features=whole.feature_names))):
        parts = [chunk.data for chunk in chunks]
        assert [part.shape[0] for part in parts] == ([7] if suffix == "xlsx" else [2, 2, 2, 1])
        if suffix == "svm":
            assert_array_equal(sparse.vstack(parts).toarray(), whole.data.toarray())
        else:
            joined = pd.concat(parts, ignore_index=True)
            assert_frame_equal(joined.astype(object), whole.data.astype(object))
    # Only the whole file tells the labels.
    assert len(list(load_chunks(path, rows=2, **options))) == 1


def test_chunks_keep_decimal_commas_and_line_numbers(write):
    path = write("a.csv", "x;y\n1;0\n2,5;0\n1,200;0\nmany;0\n")
    chunks = load_chunks(path, [], rows=1, features="x")
    assert [next(chunks).data["x"][0] for _ in range(3)] == [1, 2.5, 1.2]
    with pytest.raises(ValueError, match=r"a\.csv, line 5: .*'many'"):
        next(chunks)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "txt", "svm", "arff"])
def test_chunks_take_constant_memory(tmp_path, suffix):
    path, options = save(tmp_path, suffix, 7)
    train, peaks = load(path, **options), []
    for n_rows in (600, 2400):
        path, _ = save(tmp_path, suffix, n_rows)
        tracemalloc.start()
        assert sum(len(chunk.target) for chunk in load_chunks(path, rows=200, like=train)) == n_rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
