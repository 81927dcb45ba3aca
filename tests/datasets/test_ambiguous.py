"""The readers ask where a file is ambiguous, and lose no row, cell or digit."""

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sklearn_multix.datasets import load

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("a.csv", "x,y\n1,a|b\n2,\n", "y"),
        ("a.csv", "x,y\n1,a|b\n2,-\n", "y"),
        ("a.jsonl", '{"x": 1, "y": ["a", "b"]}\n{"x": 2}\n', "y"),
        ("a.ft", "__label__a __label__b one\ntwo\n", None),
        ("a.csv", "x,a,b\n1,1,1\n2,,\n", -2),
    ],
)
def test_a_blank_among_positives_is_ambiguous(write, name, content, labels):
    path = write(name, content)
    with pytest.raises(ValueError, match=r"blank='absent'.*blank='unknown'"):
        load(path, labels)
    for blank, cell in (("absent", 0), ("unknown", -1)):
        train = load(path, labels, blank=blank)
        assert train.target.tolist() == load(path, like=train).target.tolist()
        assert train.target.tolist() == [[1, 1], [cell, cell]]


def test_a_blank_in_the_test_file_alone_is_ambiguous(write):
    train, test = load(write("a.csv", "x,y\n1,a|b\n"), "y"), write("b.csv", "x,y\n1,a\n2,\n")
    with pytest.raises(ValueError, match=r"line 3: .*blank='absent'"):
        load(test, like=train)


def test_one_row_of_a_bag_may_hold_its_tags(write):
    found = load(write("a.csv", "g,x,y\nu,1,\nu,2,a|b\nv,3,a\n"), "y", bag_id="g")
    assert found.target.tolist() == [[1, 1], [1, 0]]


def test_one_column_of_one_zero_and_minus_one(write):
    path = write("a.csv", "x,y\n1,1\n2,0\n3,-1\n")
    with pytest.raises(ValueError, match=r"negative=0.*three classes"):
        load(path, "y")
    for options, expected in [
        ({"negative": 0}, [[1], [0], [-1]]),
        ({"negative": -1}, [[1], [-1], [0]]),
        ({"target_type": "multiclass-multioutput"}, [1, 0, -1]),
    ]:
        train = load(path, "y", **options)
        assert train.target.tolist() == load(path, like=train).target.tolist() == expected


def test_a_name_that_is_spelled_like_a_blank(write):
    tags = load(write("a.csv", "x,y\n1,EU|NA\n2,NA\n"), "y")
    assert tags.target.tolist() == [[1, 1], [0, 1]]
    assert load(write("b.csv", "x,y\n1,NA\n"), like=tags).target.tolist() == [[0, 1]]
    for name, mark in (("EU", "NA"), ("Cl", "Na"), ("eng", "nan"), ("+", "-")):
        path = write("a.csv", f"x,y\n1,{name}\n2,{mark}\n")
        with pytest.raises(ValueError, match=r"line 3: .*blank='unknown'.*categories='y'"):
            load(path, "y")
        train = load(path, "y", categories="y")
        assert train.target.tolist() == load(path, like=train).target.tolist() == [name, mark]
        assert load(path, "y", blank="unknown").target.tolist() == [[name], [None]]
    assert load(write("a.csv", "x,y\n1,cat\n2,NA\n"), "y").target.tolist() == [["cat"], [None]]


@pytest.mark.parametrize("rows", ["0.5,,a\n2,1,b\n", "so slow,a|b\nfine,b\n", "7;a\n1,5;b\n"])
def test_a_first_row_is_not_taken_for_the_header(write, rows):
    with pytest.raises(ValueError, match=r"line 1: .*header=False"):
        load(write("a.csv", rows), -1)
    assert len(load(write("a.csv", rows), -1, header=False).target) == 2


def test_columns_may_be_named_by_numbers(write):
    path = write("a.csv", "400,410,kind\n1,2,oak\n3,4,elm\n")
    assert load(path, "kind").feature_names == ["400", "410"]
    assert load(write("a.csv", "2020,y\n1,0\n2,1\n"), -1).feature_names == ["2020"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 't\n\nb\n""\n-\n\n'),
        ("a.csv", "t,n\n,\nb,1\n\n,\n-,-\n"),
        ("a.ft", "\nb\n\n-\n\n"),
    ],
)
def test_blank_rows_to_predict_are_kept(write, name, content):
    assert load(write(name, content), []).data.iloc[:, 0].tolist() == ["", "b", "", "-"]


def test_merged_cells_and_blank_rows_of_a_workbook(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
    for row in (["Title"], ["x", "n", "a", "b"], [5, 1, 1], [None, 2], [], [7, 3, 0, 0]):
        book.active.append(row)
    for cells in ("A1:D1", "A3:A4", "C3:D4"):
        book.active.merge_cells(cells)
    book.save(path)
    found = load(path, ["a", "b"])
    assert found.data["x"].tolist() == [5, 5, 7]
    assert found.target.tolist() == [[1, 1], [1, 1], [0, 0]]
    assert load(path, []).data["x"].fillna(0).tolist() == [5, 5, 0, 7]


def test_long_integers_beside_a_null_keep_their_digits(tmp_path):
    ids, path = pa.array([2**60 + 1, None, 2**60 + 2]), tmp_path / "a.parquet"
    pq.write_table(pa.table({"n": ids, "y": [[2**60 + 1, None], [], [2**60 + 2]]}), path)
    found = load(path, "y", text="n")
    assert found.data["n"].tolist() == [str(2**60 + 1), "", str(2**60 + 2)]
    assert found.label_names == [str(2**60 + 1), str(2**60 + 2)]


def test_a_carriage_return_ends_a_fasttext_line_only_in_a_file_without_line_feeds(write):
    found = load(write("a.ft", "__label__a one\rtwo\n__label__b three\r\n"))
    assert found.data["text"].tolist() == ["one two", "three"]
    assert load(write("a.ft", "__label__a one\r__label__b two\r")).target.tolist() == ["a", "b"]
