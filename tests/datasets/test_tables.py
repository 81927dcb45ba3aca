import gzip
import warnings

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_multix.datasets import load, make_preprocessor

CLEAN = """tempo,key,review,tag_jazz,tag_live
120.5,c,"slow, then fast",1,0
,d,"two
lines",0,
90,c,=loud and clear,0,1
"""
LABELS = [[1, 0], [0, -1], [0, 1]]
DATA = pd.DataFrame(
    {
        "tempo": [120.5, np.nan, 90],
        "key": pd.Categorical(pd.Series(["c", "d", "c"], dtype=object)),
        "review": pd.Series(["slow, then fast", "two\nlines", "=loud and clear"]).astype(str),
    }
)
SEMICOLONS = CLEAN.replace(",", ";").replace("slow;", "slow,")


def assert_clean(found):
    assert_frame_equal(found.data, DATA, check_categorical=False, check_column_type=False)
    assert found.data["key"].tolist() == ["c", "d", "c"]
    assert (found.target.tolist(), found.label_names) == (LABELS, ["tag_jazz", "tag_live"])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS.replace("120.5", "120,5"),
        SEMICOLONS.replace(";", "\t"),
        "Songs, spring\n\n" + CLEAN,
        '"Songs\nof spring",,,,\n,,,,\n' + CLEAN,
        CLEAN.replace("\n90", "\n\n,,,,\n  \n90") + ",,,,\n\n",
        CLEAN.replace(",1,0", ",TRUE,No").replace(",0,1", ",false,YES"),
        CLEAN.replace(",1,0", ", 1.0 , 0.0").replace('lines",0,', 'lines",0,N/A'),
        CLEAN.replace("\n,d", "\n?, d ").replace("key", " key "),
        CLEAN.replace("live\n", "live,,\n").replace(",0,1\n", ",0,1,\n"),
        "," + CLEAN.replace("\n120", "\n0,120").replace("\n,d", "\n1,,d").replace("\n90", "\n2,90"),
    ],
)
def test_saved_any_way_gives_the_clean_result(write, text):
    assert_clean(load(write("songs.csv", text), "tag_"))


@pytest.mark.parametrize("labels", ["tag_", "TAG_*", ["tag_jazz", "tag_live"], [3, 4], -2])
def test_ways_to_name_the_labels(write, labels):
    assert_clean(load(write("songs.csv.gz", gzip.compress(CLEAN.encode())), labels))


def test_excel_and_parquet(tmp_path):
    frame = DATA.assign(tag_jazz=[True, False, False], tag_live=pd.array([0, None, 1], "Int8"))
    frame.to_parquet(tmp_path / "songs.parquet")
    assert_clean(load(tmp_path / "songs.parquet", "tag_"))
    with pd.ExcelWriter(tmp_path / "songs.xlsx") as book:
        frame.to_excel(book, sheet_name="songs", startrow=2, startcol=1)
        book.sheets["songs"]["A1"] = "Songs of spring"
        book.sheets["songs"]["E6"].data_type = "s"
        frame.assign(tag_jazz="maybe", review="x").to_excel(
            book, sheet_name="draft", startrow=2, index=False
        )
    with pytest.raises(ValueError, match=r"sheet=.*'songs', 'draft'"):
        load(tmp_path / "songs.xlsx", "tag_")
    assert_clean(load(tmp_path / "songs.xlsx", "tag_", sheet="songs"))
    with pytest.raises(ValueError, match="row 4: The label 'tag_jazz' is 'maybe'"):
        load(tmp_path / "songs.xlsx", "tag_", sheet="draft")


def test_tags(write, tmp_path):
    expected = (["folk", "jazz", "live"], [[0, 1, 1], [1, 0, 0], [-1, -1, -1], [0, 0, 0]])
    found = load(write("a.csv", "x,tags\n1,jazz | live\n2,folk\n3,\n4,|\n"), "tags")
    assert (found.label_names, found.target.tolist()) == expected
    lists = pd.DataFrame({"x": range(4), "tags": [["jazz", "live"], ["folk"], None, []]})
    lists.to_parquet(tmp_path / "a.parquet")
    found = load(tmp_path / "a.parquet", "tags")
    assert (found.label_names, found.target.tolist()) == expected

    path = write("b.csv", 'x,tags\n1,jazz\n2,"jazz, live"\n')
    with pytest.raises(ValueError, match=r"line 3: .*tag_separator=','"):
        load(path, "tags")
    assert load(path, "tags", tag_separator=",").target.tolist() == [[1, 0], [1, 1]]
    assert load(path, "tags", tag_separator="").target.tolist() == ["jazz", "jazz, live"]
    with pytest.warns(UserWarning, match="both 'Jazz' and 'jazz'"):
        load(write("c.csv", "x,tags\n1,jazz|live\n2,Jazz\n"), "tags")


def test_one_column_gives_classes(write):
    path = write("a.csv", "x,a,b,c,d\n1,3,007,Yes,1\n2,-1,7,no,\n3,3,7,YES,0\n")
    targets = [load(path, name, features="x").target.tolist() for name in "abcd"]
    assert targets == [[3, -1, 3], ["007", "7", "7"], [1, 0, 1], [[1], [-1], [0]]]
    both = load(path, ["a", "d"], target_type="multiclass-multioutput")
    assert both.target.tolist() == [[3, 1], [-1, None], [3, 0]]


def test_a_blank_is_never_zero(write):
    path = write("a.csv", "x,a,b\n1,1,\n2,,1\n")
    with pytest.raises(ValueError, match=r"blank='absent'.*blank='unknown'"):
        load(path, -2)
    assert load(path, -2, blank="unknown").target.tolist() == [[1, -1], [-1, 1]]


def test_typed_and_pasted_spellings(write):
    text = "cafe\u0301,x,y\nKo\u0308ln,\u22121.5,1\n-,-,-\nK\xf6ln\xa0,2,0\n"
    data = load(write("a.csv", text), "y").data
    assert data.to_dict("list") == {"caf\xe9": ["K\xf6ln"] * 2, "x": [-1.5, 2]}
    with pytest.warns(UserWarning, match="both 'Oslo' and 'OSLO"):
        load(write("b.csv", "city,y\nOslo,1\nOSLO.,0\n"), "y")
    with pytest.raises(ValueError, match="line 4: The last row holds totals"):
        load(write("c.csv", "city,x,tags\nOslo,1,a|b\nRome,2,a\nTotal,3,\n"), "tags")


def test_minus_one(write):
    path = write("a.csv", "x,a,b\n1,1,-1\n2,,1\n")
    with pytest.raises(ValueError, match="negative=-1"):
        load(path, -2)
    assert load(path, -2, negative=-1).target.tolist() == [[1, 0], [-1, 1]]
    assert load(write("b.csv", "x,a,b\n1,1,-1\n2,0,1\n"), -2).target.tolist() == [[1, -1], [0, 1]]


def test_bags(write):
    text = "clip,x,owl,wren\n01,1,1,0\n1,2,0,\n01,3,,\n"
    found = load(write("a.csv", text), ["owl", "wren"], bag_id="clip")
    assert [bag["x"].tolist() for bag in found.data] == [[1, 3], [2]]
    assert (found.bag_ids.tolist(), found.target.tolist()) == (["01", "1"], [[1, 0], [0, -1]])
    assert load(write("a.csv", text), "owl", bag_id="clip").target.tolist() == [1, 0]
    with pytest.raises(ValueError, match=r"line 5: .*bag '1'"):
        load(write("b.csv", text + "1,4,1,0\n"), ["owl", "wren"], bag_id="clip")


def test_options_override_what_columns_look_like(write):
    path = write("a.csv", "zip,word,id,y\n007,x,1,1\n7,y,2,0\n")
    data = load(path, "y", categories="zip", text="word", drop="id").data
    assert data["zip"].cat.categories.tolist() == ["007", "7"]
    assert list(data) == ["zip", "word"] and data["word"].dtype != "category"
    assert list(load(path, [], features=["id", "zip"]).data) == ["id", "zip"]


def test_header_option(write):
    path = write("a.csv", "1,0,5\n0,1,6\n")
    with pytest.raises(ValueError, match="header=False"):
        load(path, 2)
    assert load(path, 2, header=False).data["column_2"].tolist() == [5, 6]
    path = write("b.csv", "features,labels,labels\nx,a,b\n5,1,0\n")
    assert load(path, -2, header=2).target.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",0,1", ",0,2"), "line 5: The label 'tag_live' is '2'"),
        (CLEAN.replace(",0,1", ",0"), "line 5: The row has 4 cells, but the header 5"),
        (CLEAN.replace("loud and", "loud, and"), "line 5: The row has 6 cells"),
        (CLEAN.replace("\n90", '\n"1,234"'), "line 5: .*'1,234'.*decimal=','"),
        (CLEAN.replace("\n90", "\n9O"), "line 5: The column 'tempo' is mostly numbers"),
        (CLEAN.replace("\n90", "\ninf"), "line 5: The column 'tempo' is infinite"),
        (CLEAN.replace("key", "tempo"), "Two columns are named 'tempo'"),
        (CLEAN.replace("key", ""), "line 2: Column 2 holds 'c' but has no name"),
        (CLEAN.replace("tag_", "is_"), "no column 'tag_'"),
        (CLEAN.replace("slow", "très").encode("cp1252"), "encoding='cp1252'"),
        (CLEAN.encode("utf-16-le"), "encoding='utf-16'"),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "empty"),
    ],
)
def test_errors_give_file_line_and_cause(write, content, message):
    with pytest.raises(ValueError, match=rf"bad\.csv\W.*{message}"):
        load(write("bad.csv", content), "tag_")


def test_options_are_checked(write):
    path = write("songs.dat", CLEAN.encode("utf-16"))
    with pytest.raises(ValueError, match="format= to one of"):
        load(path, "tag_")
    with pytest.raises(ValueError, match=r"labels=.*only yes and no: 'tag_jazz', 'tag_live'"):
        load(path, format="csv", encoding="utf-16")
    with pytest.raises(ValueError, match="sheet= does not apply"):
        load(path, "tag_", format="csv", sheet="songs")
    with pytest.raises(FileNotFoundError):
        load(path.with_name("absent.csv"), "tag_")
    assert_clean(load(path, "tag_", format="csv", encoding="utf-16"))


def test_preprocessor_makes_a_table_fit(write):
    X, Y = load(write("songs.csv", CLEAN), "tag_", return_X_y=True)
    model = make_pipeline(make_preprocessor(X), LogisticRegression(C=100)).fit(X, Y[:, 0])
    assert model.predict(X).tolist() == [1, 0, 0]
    assert model.predict_proba(X.assign(key="new", tempo=np.nan))[:, 1].argmax() == 0
    bags = make_preprocessor([X, X[:1]]).fit_transform([X, X[:1]])
    assert [bag.shape[0] for bag in bags] == [3, 1]


def test_a_point_between_semicolons_may_mark_thousands(write):
    path = write("a.csv", "plays;y\n870;0\n1.200;1\n")
    with pytest.raises(ValueError, match=r"line 3: The point in 1\.200 .*decimal='\.'"):
        load(path, "y")
    assert load(path, "y", decimal=".").data["plays"].tolist() == [870, 1.2]
    assert load(write("b.csv", "x;y\n0.5;0\n1.200;1\n"), "y").data["x"].tolist() == [0.5, 1.2]


@pytest.mark.parametrize("date", ["2024-01-15", "15.01.2024", "1/15/24 9:30", "15 Jan 2024"])
def test_dates_draw_a_warning(write, date):
    path = write("a.csv", f"day,y\n{date},1\n,0\n")
    with pytest.warns(UserWarning, match="'day' holds dates"):
        load(path, "y")
    with warnings.catch_warnings(action="error"):
        assert load(path, "y", categories="day").data["day"].tolist() == [date, ""]
