"""Quotes in TSV, JSON Lines, fastText, Parquet directories, workbooks, and the limits."""

import bz2
import csv
import io
import os
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pytest

from sklearn_multix.datasets import _source, load

pytestmark = pytest.mark.filterwarnings("error")


def rows(texts, mark="\t"):
    return f"text{mark}y\n" + "".join(f"{text}{mark}{i % 2}\n" for i, text in enumerate(texts))


@pytest.mark.parametrize(
    "texts",
    [
        ['"one', "two", 'three"', "four"],
        ['"never closed', "two", "three"],
        ["one", '"two" she said', "three"],
        ['" one', 'a 5" disk', '"quoted"'],
        ["fine"] * 3000 + ['"late', 'quote"'],
    ],
)
def test_unquoted_tsv_keeps_every_row_and_quote(write, texts):
    path = write("a.tsv", rows(texts))
    for quoting in (None, "none"):
        assert load(path, "y", text="text", quoting=quoting).data["text"].tolist() == texts


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("mark", ",\t")
def test_quoted_cells_may_span_lines(write, mark, quoting):
    texts = ['say "hi"', "Hello, John\nbye", "def f():\n\treturn", "a\tb"]
    content = pd.DataFrame({"text": texts, "y": 1}).to_csv(sep=mark, index=False, quoting=quoting)
    assert load(write("a.csv", content), "y", text="text").data["text"].tolist() == texts


@pytest.mark.parametrize("texts", [['"one', "two", 'three"'], ['"one', "two", "three"]])
def test_a_stray_quote_between_commas_is_named(write, texts):
    path = write("a.csv", rows(["zero", *texts], ","))
    with pytest.raises(ValueError, match=r"line 3: .*to line 5.*quoting='none'"):
        load(path, "y")
    assert len(load(path, "y", quoting="none").data) == 4


@pytest.mark.parametrize("quoting", [None, "minimal"])
def test_a_file_that_ends_inside_quotes_loses_no_row(write, quoting):
    with pytest.raises(ValueError, match="line 3: A quote opens a cell"):
        load(write("a.csv", 'y,text\n1,whole\n0,"cut sh'), "y", quoting=quoting)


def test_quoting_can_be_insisted_on(write):
    assert len(load(write("a.tsv", rows(['"one', 'two"'])), "y", quoting="minimal").data) == 1


@pytest.mark.parametrize("mark", [", ", "  ", "\u00a7"])
def test_any_separator_and_spaces_before_a_cell(write, mark):
    path = write("a.csv", f'x{mark}note{mark}y\n1.5{mark}"a{mark}b"{mark}1\n2{mark}c{mark}0\n')
    data = load(path, "y", separator=mark[0], text="note").data
    assert data.to_dict("list") == {"x": [1.5, 2], "note": [f"a{mark}b", "c"]}


def test_a_long_cell_is_read_and_the_csv_module_is_left_alone(write):
    limit, text = csv.field_size_limit(), "a, b\n" * 40_000 + "c"
    path = write("a.csv", f'note,y\n"{text}",1\nshort,0\nbad,2\n')
    assert load(path, "y", text="note").data["note"][0] == text
    assert csv.field_size_limit() == limit
    with pytest.raises(ValueError, match="line 40004: The label 'y' is '2'"):
        load(path, ["y"])


def test_cells_that_are_no_plain_numbers_stay_as_written(write):
    path = write("a.csv", f"code,time,y\n0x1F,09:30,{2**60 + 1}\n0x20,10:00,{2**60 + 2}\n")
    found = load(path, -1)
    assert found.data.to_dict("list") == {"code": ["0x1F", "0x20"], "time": ["09:30", "10:00"]}
    assert found.target.tolist() == [str(2**60 + 1), str(2**60 + 2)]


def test_json_lines(write):
    text = (
        '{"id": 12345678901234567891, "m": {"year": 1999}, "cats": {"a": true, "b": 0}}\n\n'
        '{"id": 2, "m": null, "ok": true, "cats": {"a": false}}\n'
    )
    found = load(write("a.jsonl", text), "cats", categories="id")
    assert (found.label_names, found.target.tolist()) == (["cats.a", "cats.b"], [[1, 0], [0, -1]])
    assert found.data["id"].tolist() == ["12345678901234567891", "2"]
    numbers = found.data.drop(columns="id").fillna(-9)
    assert numbers.to_dict("list") == {"m.year": [1999, -9], "ok": [-9, 1]}
    for bad in ('{"id": 1', "[1, 2]", "[" * 5000):
        with pytest.raises(ValueError, match="line 4: Expected one JSON object per line"):
            load(write("a.jsonl", text + bad), "cats")


@pytest.mark.parametrize("name", ["a.txt", "cooking.train", "a.ft"])
def test_fasttext(write, name):
    text = (
        "__label__b __label__a one two\n\nthree\t__label__a\r\nno label\n__label__c,__label__a x\n"
    )
    found = load(write(name, text), blank="unknown")
    assert found.data["text"].tolist() == ["one two", "three", "no label", "x"]
    assert found.label_names == ["a", "b", "c"] and found.options["text"] == ["text"]
    assert found.target.tolist() == [[1, 1, 0], [1, 0, 0], [-1, -1, -1], [1, 0, 1]]
    assert load(write("b.txt", "just: words\n"), [], like=found).data["text"][0] == "just: words"
    assert load(write(name, "__label__2 a\n__label__10 b\n")).target.tolist() == [2, 10]


def test_parquet_directories(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/_SUCCESS").touch()
    for i in (10, 9):
        part = pd.DataFrame({"x": [i], "note": [None if i == 9 else "a"], "y": [["t"] * (i - 9)]})
        part.to_parquet(tmp_path / f"parts/part-{i}.parquet")
    found = load(tmp_path / "parts", "y")
    assert found.data.to_dict("list") == {"x": [9, 10], "note": ["", "a"]}
    assert found.target.tolist() == [[0], [1]]

    frame = pd.DataFrame({"x": [1, 2], "year": [1999, 2000], "y": ["a b", "c/d"]})
    frame.to_parquet(tmp_path / "set.parquet", partition_cols=["year", "y"])
    found = load(tmp_path / "set.parquet", "y")
    assert found.data.to_dict("list") == {"x": [1, 2], "year": [1999, 2000]}
    assert found.target.tolist() == ["a b", "c/d"]
    (tmp_path / "parts/part-3.parquet").write_text("cut")
    with pytest.raises(ValueError, match=r"part-3\.parquet"):
        load(tmp_path / "parts", "y")


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 7), pd.Index([5, 6])])
def test_parquet_keeps_only_a_named_index(tmp_path, index):
    frame, path = pd.DataFrame({"x": [1, 2], "y": [0, 1]}, index=index), tmp_path / "a.parquet"
    frame.to_parquet(path)
    assert load(path, -1).feature_names == ["x"]
    frame.rename_axis("id").to_parquet(path)
    assert load(path, -1).data.to_dict("list") == {"id": [5, 6], "x": [1, 2]}


def workbook(path, **cells):
    book = openpyxl.Workbook()
    for row in (["x", "tag_a", "tag_b"], [1, 1, 0], [2, 0, 1]):
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)
    return path


def test_formulas_need_their_values(tmp_path, write):
    path = workbook(tmp_path / "a.xlsx", C2="=A2>1", C3="=A3>1")
    with pytest.raises(ValueError, match=r"row 2: The column 'tag_b' .*spreadsheet program"):
        load(path, "tag_")
    assert load(path, "tag_a", drop="tag_b").target.tolist() == [1, 0]
    computed = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(computed, "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            xml = xml.replace("<v></v>", "<v>0</v>", 1).replace('r="C3"', 'r="C3" t="str"')
            new.writestr(name, xml)
    assert load(write("b.xlsx", computed.getvalue()), "tag_").target.tolist() == [[1, 0], [0, -1]]


def test_a_far_cell_costs_no_memory(tmp_path):
    path = workbook(tmp_path / "a.xlsx", XFD50000="stray")
    tracemalloc.start()
    with pytest.raises(ValueError, match="row 50000: Column 16384 holds 'stray'"):
        load(path, "tag_")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs /dev/fd")
def test_a_pipe_is_read_whole():
    reading, writing = os.pipe()
    os.write(writing, b"0,1 1:1\n1 2:1\n")
    os.close(writing)
    assert load(f"/dev/fd/{reading}", format="libsvm").target.tolist() == [[1, 1], [0, 1]]
    os.close(reading)


def test_limits_of_text(write, monkeypatch):
    with pytest.raises(ValueError, match=r"line 1: .*columns, above the limit"):
        load(write("a.csv", "a," * 1_000_002), "y")
    with pytest.raises(ValueError, match=r"cells, above the limit.*same keys"):
        load(write("a.jsonl", "".join(f'{{"k{i}": 1}}\n' for i in range(5000))), "k0")
    with pytest.raises(ValueError, match="2,048 times its size"):
        load(write("a.csv.bz2", bz2.compress(b"a" * 2**20) * 100), "y")
    monkeypatch.setattr(_source, "MAX_LINE_LENGTH", 100)
    for name in ("a.csv", "a.arff", "a.jsonl", "a.svm", "a.ft"):
        with pytest.raises(ValueError, match="line 2: The line reaches the limit"):
            load(write(name, "\n" + "a" * 200), [])
