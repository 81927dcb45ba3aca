"""One column of tags, lists or vectors; and what a blank means."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_multix.datasets import _label_matrix, load

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ["billing", "bug", "late parcel"]
Y = [[1, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 1], [1, 0, 1], [0, 0, 0]]
TAGS = [[name for name, on in zip(NAMES, row, strict=True) if on] for row in Y]
PRINTERS = {
    "python": str,
    "json": json.dumps,
    "numpy": lambda cell: np.array2string(np.array(cell), max_line_width=8),
    "repr": lambda cell: repr(np.array(cell)),
    "scalars": lambda cell: str(list(np.array(cell))),
    "tuple": lambda cell: str(tuple(cell)),
    "bare": lambda cell: f"[{', '.join(map(str, cell))}]",
}


@pytest.fixture
def saved(tmp_path):
    def saved(cells, suffix=".csv"):
        frame, path = pd.DataFrame({"x": range(len(cells)), "y": cells}), tmp_path / f"a{suffix}"
        if suffix == ".jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            writer = {".csv": "to_csv", ".xlsx": "to_excel", ".parquet": "to_parquet"}[suffix]
            getattr(frame, writer)(path, index=False)
        return path

    return saved


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl", ".csv", ".xlsx"])
def test_lists_in_each_format(saved, suffix):
    found = load(saved([*TAGS, None], suffix), "y")
    assert (found.label_names, found.target.tolist()) == (NAMES, [*Y, [-1] * 3])
    found = load(saved([*Y, None, [None, 1, -1]], suffix), "y")
    assert (found.label_names, found.target.tolist()) == (range(3), [*Y, [-1] * 3, [-1, 1, -1]])
    found = load(saved([[10], [2, 33], [33, 33, 10]], suffix), "y")
    assert found.label_names == ["2", "10", "33"]
    assert found.target.tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 1]]


@pytest.mark.parametrize("printer", PRINTERS.values(), ids=PRINTERS)
def test_printed_lists(saved, printer):
    found = load(saved([printer(tags) for tags in TAGS]), "y")
    assert (found.label_names, found.target.tolist()) == (NAMES, Y)
    for kind in (int, float, bool):
        cells = [printer(list(map(kind, row))) for row in Y]
        assert load(saved(cells), "y").target.tolist() == Y


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        ([["it's", "a, b"], ['say "hi"', "c\\d"]], ["a, b", "c\\d", "it's", 'say "hi"']),
        (["{'a', 'b'}", "set()"], ["a", "b"]),
        (['{a,"b c"}', "{}"], ["a", "b c"]),
        (["<c++><r>", "<r>"], ["c++", "r"]),
        (["a", "b", "['a', 'c']"], ["a", "b", "c"]),
        ([[0], [0, 1], [1]], ["0", "1"]),
        ([[0, 1], [1, 2]], ["0", "1", "2"]),
        ([["007"], ["7", "10"]], ["007", "7", "10"]),
        (["10|2", "33"], ["2", "10", "33"]),
    ],
)
def test_awkward_tags(saved, cells, names):
    assert load(saved(cells), "y").label_names == names


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*Y, [1, 0]], "line 8: .*2 entries, but most have 3"),
        ([*Y, [1, 2, 0]], "line 8: The label 1 is 2"),
        ([[0.2, 0.9], [0.5, 0.1]], "line 2: .*neither a list of tags nor a vector"),
        ([*Y, "[1 0 ... 0 1]"], "line 8: .*cut short"),
        ([*TAGS, "['billing', 'bu"], "line 8: .*cut short"),
        ([[1, -1, -1], [-1, 1, 1]], "negative=-1"),
    ],
)
def test_faulty_lists(saved, cells, message):
    with pytest.raises(ValueError, match=message):
        load(saved(cells), "y")


@pytest.mark.parametrize("mark", [" ", "/", "+", "&", "::", "#", "\n", "\u3001", " - "])
def test_a_mark_between_tags_is_named(saved, mark):
    path = saved([mark.join(tag.split()[0] for tag in tags) for tags in TAGS[:5]])
    named = mark.strip() or " "
    with pytest.raises(ValueError, match=r"line 4: .*tag_separator='' for classes") as error:
        load(path, "y")
    assert f"tag_separator={named!r} for tags" in str(error.value)
    assert load(path, "y", tag_separator=named).target.tolist() == Y[:5]
    assert load(path, "y", tag_separator="").target_type == "multiclass"


@pytest.mark.parametrize(("n_tags", "n_rows"), [(12, 200), (400, 150)])
def test_tags_that_never_stand_alone(saved, n_tags, n_rows):
    rng = np.random.default_rng(0)
    rows = (sorted(rng.choice(n_tags, rng.integers(2, 5), replace=False)) for _ in range(n_rows))
    with pytest.raises(ValueError, match="tag_separator=' '"):
        load(saved([" ".join(f"t{tag}" for tag in row) for row in rows]), "y")


@pytest.mark.parametrize(
    "classes",
    [
        ["New York", "New Jersey", "Virginia", "West Virginia", "North Dakota", "South Dakota"],
        ["very bad", "bad", "somewhat bad", "somewhat good", "good", "very good"],
        ["spam", "not spam"],
        ["Iris-setosa", "Iris-versicolor", "Sci/Tech", "card_lost", "lost_card"],
        ["0-10", "10-20", "20-30", "30-40"],
        ["Class 1", "Class 2", "1.5", "1", "5"],
        ["<=50K", ">50K"],
    ],
)
def test_class_names_may_hold_spaces_and_marks(saved, classes):
    assert load(saved(classes * 2), "y").target.tolist() == classes * 2


def test_a_few_rows_of_tags_are_ambiguous(saved):
    with pytest.raises(ValueError, match=r"'joy love' .*one class.*tag_separator=' '"):
        load(saved(["joy", "anger", "joy", "joy love", "anger fear"]), "y")


def test_a_large_tag_matrix_is_sparse(saved, monkeypatch):
    monkeypatch.setattr(_label_matrix, "MAX_DENSE_CELLS", 10)
    target = load(saved(TAGS), "y").target
    assert sparse.issparse(target) and target.toarray().tolist() == Y


def test_blank_as_absent(write, saved):
    path = write("a.csv", "x,tag_a,tag_b\n1,1,\n2,,x\n3,?,X\n4,,\n")
    with pytest.raises(ValueError, match="blank='absent'"):
        load(path, "tag_")
    assert load(path, "tag_", blank="absent").target.tolist() == [[1, 0], [0, 1], [-1, 1], [0, 0]]
    assert load(path, "tag_b", blank="absent").target.tolist() == [0, 1, 1, 0]
    found = load(saved(["a|b", None, "?"]), "y", blank="absent")
    assert found.target.tolist() == [[1, 1], [0, 0], [-1, -1]]
    with pytest.raises(ValueError, match=r"1 of the 2 labels are never.*blank='absent'"):
        load(write("b.csv", "x,a,b\n1,1,1\n" + "1,0,\n" * 10), -2)
    with pytest.raises(ValueError, match="blank= must be one of"):
        load(path, "tag_", blank="zero")


def test_blank_as_absent_in_bags(write):
    path = write("a.csv", "id,x,a,b\nu,1,,\nu,2,1,\nv,3,,1\n")
    assert load(path, -2, bag_id="id", blank="absent").target.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("ending", [".", ".000", ",00", "E+00", ",00E+00", ".000000e+00"])
def test_a_label_may_have_any_number_format(write, ending):
    path = write("a.csv", f"x;a;b\n5;1{ending};0{ending}\n7;0{ending};1{ending}\n")
    assert load(path, ["a", "b"]).target.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("cell", ["1,000", "1E+01", "1.5"])
def test_another_number_is_no_label(write, cell):
    with pytest.raises(ValueError, match="a label is 1/0"):
        load(write("a.csv", f"x;a;b\n5;{cell};0\n7;0;1\n"), ["a", "b"])
