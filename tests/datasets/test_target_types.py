import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from sklearn_multix.datasets import _matlab, hide_labels, load
from sklearn_multix.datasets._like import describe

NAN = np.nan
Y = np.array([[-1, 0.5], [NAN, 2], [1, NAN]])
FRAME = pd.DataFrame({"x": [1.0, 2, 3], "a": Y[:, 0], "b": Y[:, 1]})
MIXED = "x,active,kind,dose,grade\n1,yes,acid,0.5,1\n2,,base,-1,3\n3,no,,,\n"
TABLE = pd.DataFrame(
    {
        "active": pd.array([True, None, False], dtype="boolean"),
        "kind": pd.Categorical(["acid", "base", None]),
        "dose": [0.5, -1, NAN],
        "grade": pd.Categorical([1, 3, None]),
    }
)
ARFF = "@relation 'r: -C -2'\n" + "".join(f"@attribute {name} numeric\n" for name in "xab")


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("a.csv", "x,a,b\n1,-1,0.5\n2,,2\n3,1,NA\n", ["a", "b"]),
        ("a.csv", "x;a;b\n1;\u22121;0,5\n2;?;2\n3;1;\n", ["a", "b"]),
        ("a.csv", "x;a;b\n1;-1;0,5\n2;;2\n3;1;\n", -2),
        ("a.csv", 'x,y\n1,"[-1, 0.5]"\n2,"[null, 2]"\n3,[1 nan]\n', "y"),
        ("a.arff", ARFF + "@data\n1,-1,.5\n2,?,2\n{0 3,1 1,2 ?}\n", None),
        ("a.svm", "-1,0.5 1:1\nnan,2 1:2\n1,nan 1:3\n", None),
        ("a.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True), -2),
        ("a.parquet", FRAME.to_parquet, -2),
        ("a.xlsx", lambda path: FRAME.to_excel(path, index=False), -2),
        ("a.npz", lambda path: np.savez(path, X=FRAME[["x"]], Y=Y), None),
    ],
)
def test_numbers_from_every_format(write, tmp_path, name, content, labels):
    path = write(name, content) if isinstance(content, str) else content(tmp_path / name)
    train = load(path or tmp_path / name, labels, target_type="continuous")
    again = load(path or tmp_path / name, like=json.loads(json.dumps(describe(train))))
    for dataset in (train, again):
        assert dataset.target_type == "continuous" and dataset.data.shape == (3, 1)
        assert_array_equal(dataset.target, Y)


def test_matlab_keeps_minus_one(write, monkeypatch):
    path, y = write("a.mat", ""), np.array([[-1.0, 1, 1]])
    plain = {"X": np.ones((3, 2)), "y": y}
    bags = {"X": np.ones((4, 2)), "y": y[:, [0, 1, 2, 2]], "bag_ids": np.array([[1, 2, 3, 3]])}
    for variables in (plain, bags):
        monkeypatch.setattr(_matlab, "read_variables", lambda source, found=variables: found)
        assert_array_equal(load(path, target_type="continuous").target, [-1, 1, 1])


def test_soft_labels(write):
    path = write("a.csv", "x,a,b\n1,0.25,yes\n2,,?\n")
    assert_array_equal(load(path, -2, target_type="soft").target, [[0.25, 1], [NAN, NAN]])
    absent = load(path, -2, target_type="soft", blank="absent")
    assert_array_equal(absent.target, [[0.25, 1], [0, NAN]])
    assert load(path, "a", target_type="soft").target.shape == (2, 1)


def test_a_mixed_table_and_a_file_that_follows_it(write):
    path = write("a.csv", MIXED)
    assert_frame_equal(load(path, -4, target_type="mixed").target, TABLE.astype({"grade": float}))
    train = load(path, -4, target_type={"Grade": "multiclass"})
    assert_frame_equal(train.target, TABLE)
    assert list(load(path, target_type={"dose": "continuous"}).target) == ["dose"]

    with pytest.warns(UserWarning) as caught:
        like = json.loads(json.dumps(describe(train)))
        test = load(write("b.csv", "grade,x,DOSE,kind\n1,5,1,salt\n"), like=like)
    assert ["'active'" in str(caught[0].message), "'salt'" in str(caught[1].message)] == [True] * 2
    assert test.target.dtypes.astype(str).equals(TABLE.dtypes.astype(str))
    assert test.target.iloc[0].tolist() == [pd.NA, "salt", 1.0, 1]
    assert test.options["target_types"] == train.options["target_types"]


def test_like_aligns_numbers_by_name(write):
    train = load(write("a.csv", "x,a,b\n1,0.5,2\n"), ["a", "b"], target_type="continuous")
    assert_array_equal(load(write("b.csv", "b,x,a\n1,0,-1\n"), like=train).target, [[-1, 1]])
    with pytest.warns(UserWarning, match="lacks the labels 'a'"):
        assert_array_equal(load(write("b.csv", "b,x\n1,0\n"), like=train).target, [[NAN, 1]])
    one = load(write("a.csv", "x,a\n1,0.5\n"), "a", target_type="continuous")
    assert load(write("b.csv", "a,x\n1,0\n"), like=one).target.tolist() == [1.0]
    with pytest.warns(UserWarning, match="lacks"):
        assert_array_equal(load(write("b.csv", "x\n0\n"), like=one).target, [NAN], strict=True)
    with pytest.raises(ValueError, match="are soft, but those of the training data continuous"):
        load(write("b.csv", "a,x\n1,0\n"), like=one, target_type="soft")


def test_a_bags_values_stand_on_any_of_its_rows(write):
    path = write("a.csv", "id,x,p,on,kind\nu,1,,,\nu,2,0.5,yes,a\nv,3,,,b\nv,4,,,b\n")
    options = {"bag_id": "id", "features": "x"}
    assert_array_equal(load(path, "p", target_type="continuous", **options).target, [0.5, NAN])
    options["blank"] = "absent"
    assert load(path, "p", target_type="soft", **options).target.tolist() == [[0.5], [0]]
    table = load(path, -3, target_type="mixed", **options).target
    assert table.on.tolist() == [True, False] and table.kind.tolist() == ["a", "b"]
    assert table.dtypes.astype(str).tolist() == ["float64", "boolean", "category"]
    with pytest.raises(ValueError, match="line 3: The labels differ"):
        load(path, "x", bag_id="id", target_type="continuous")


@pytest.mark.parametrize(
    ("cells", "target_type", "cause"),
    [
        ("1 high", "continuous", "line 3: The target 'y' is 'high', not a number.*'multiclass'"),
        ("1 0.5mg", "continuous", "line 3: .*without units"),
        ("1 1e999", "continuous", "line 3: The target 'y' is infinite"),
        ("1 -1", "soft", "line 3: The soft label 'y' is -1.*blank"),
        ("1 2 3 lost", "mixed", "line 5: The target 'y' is 'lost', not a number"),
        ("1 0 -1", "mixed", "line 4: The target 'y' holds -1"),
        ("1 2", {"y": "binary"}, "line 3: The binary target 'y' is '2'"),
        ("1 2", {"x": "binary"}, "no column 'x'.*among the labels"),
        ("1 2", {"y": "number"}, "a column is one of"),
        ("1 0.5", "auto", "line 3: .*'continuous' for numbers, 'soft' for"),
    ],
)
def test_a_target_that_does_not_fit_is_named(write, cells, target_type, cause):
    path = write("a.csv", "x,y\n" + "".join(f"1,{cell}\n" for cell in cells.split()))
    with pytest.raises(ValueError, match=cause):
        load(path, ["y"], target_type=target_type)


def test_numbers_read_as_classes_point_to_the_option(write):
    many = write("a.csv", "x,y\n" + "".join(f"1,{i}.5\n" for i in range(30)))
    with pytest.raises(ValueError, match=r"'y' holds 30 different numbers.*'continuous'"):
        load(many, "y")
    assert load(many, "y", target_type="multiclass-multioutput").target[0] == "0.5"
    with pytest.raises(ValueError, match="target_type='continuous'"):
        load(write("b.csv", "x,y\n1,0.5\n1,2\n"), "y")
    with pytest.raises(ValueError, match="target_type='continuous'"):
        load(write("a.svm", "0.5 1:1\n"))
    with pytest.raises(ValueError, match="decimals or thousands"):
        load(write("c.csv", "x;y\n1;1.200\n"), "y", target_type="continuous")
    with pytest.raises(ValueError, match="blank= does not apply"):
        load(many, "y", target_type="continuous", blank="absent")


def test_an_archives_parents_become_the_hierarchy(tmp_path):
    arrays = {"X": [[0.0]], "Y": [[1, 1, 0]], "label_names": list("abc")}
    for edges, expected in [([[1, 0]], {"b": "a"}), ([[2, 0], [2, 1]], {"c": ["a", "b"]})]:
        np.savez(tmp_path / "a.npz", parents=edges, **arrays)
        assert load(tmp_path / "a.npz").hierarchy == expected


def test_the_benchmarks_regression_sets(shared):
    paths = sorted((shared / "data" / "regression").glob("*.npz"))
    assert paths
    for path in paths:
        assert_array_equal(load(path, target_type="continuous").target, np.load(path)["Y"])


def test_hiding_numbers_and_tables():
    hidden = hide_labels(FRAME[["a", "b"]], 0.5, 0, target_type="continuous")
    assert hidden.isna().sum().sum() == 4 and hidden.fillna(FRAME).equals(FRAME[["a", "b"]])
    assert hide_labels(FRAME.x, 1, target_type="continuous").isna().all()
    table = hide_labels(TABLE.assign(plain=True), 0.5, 0, target_type="mixed")
    assert table.notna().sum().sum() == 5 and table.plain.dtype == "boolean"
    assert table.dtypes[:4].equals(TABLE.dtypes)
    with pytest.raises(ValueError, match="target_type may be"):
        hide_labels(Y, 0.5)
