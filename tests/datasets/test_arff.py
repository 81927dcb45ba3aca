import bz2
import gzip
import io
import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io.arff import loadarff

from sklearn_multix.datasets import load

HEADER = """@relation 'songs: -C -2'
@attribute tempo numeric
@attribute key {c,d,e}
@attribute jazz {0,1}
@attribute live {0,1}
@data
"""
CLEAN = HEADER + "120,d,1,0\n?,c,0,?\n0,e,0,1\n"
FEATURES = [[120, 0, 1, 0], [np.nan, 1, 0, 0], [0, 0, 0, 1]]
LABELS = [[1, 0], [0, -1], [0, 1]]
BAGS = """@relation clips
@attribute id {a,b}
@attribute bag relational
  @attribute x numeric
  @attribute y integer [0,9]
@end bag
@attribute owl {0,1}
@attribute wren {0,1}
@data
a,"1,2\\n3,?",1,0
b,'5,6',?,1
"""


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("@attribute ", "@ATTRIBUTE\t").replace("@data", "@Data % rows"),
        CLEAN.replace("numeric", "REAL").replace(",", " , "),
        CLEAN.replace("numeric", "integer [0,200]").replace("key {", "key{"),
        CLEAN.replace("\n", "\n% it's a comment, {really}\n\n"),
        HEADER + "'120',\"d\",1,0 % fast\n?,'c',0,?,\n0,e,0,1",
        HEADER + "120\td\t1\t0\n? c 0 ?\n0,e,0,1\n",
    ],
)
def test_spellings_give_one_result(write, text):
    found = load(write("songs.arff", text))
    assert found.feature_names == ["tempo", "key=c", "key=d", "key=e"]
    assert found.label_names == ["jazz", "live"]
    assert_array_equal(found.data, FEATURES)
    assert found.target.tolist() == LABELS


@pytest.mark.parametrize(("suffix", "module"), [(".gz", gzip), (".bz2", bz2)])
def test_compressed(write, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert load(write(f"songs.arff{suffix}", packed)).target.tolist() == LABELS
    with pytest.raises(ValueError, match="cut short"):
        load(write(f"cut.arff{suffix}", packed[:-12]))


def test_sparse_rows_omit_the_first_declared_value(write):
    text = HEADER.replace("live {0,1}", "live {1,0}")
    text += "120,d,1,0\n{0 ?, 3 ?}\n{1 'e'}, {2.5}\n{}\n{3 0,0 7}\n"
    found = load(write("songs.arff", text))
    assert found.feature_names == ["tempo", "key=d", "key=e"]
    assert_array_equal(
        found.data.toarray(), [[120, 1, 0], [np.nan, 0, 0], [0, 0, 1], [0, 0, 0], [7, 0, 0]]
    )
    assert found.target.tolist() == [*LABELS, [0, 1], [0, 0]]
    assert found.sample_weight.tolist() == [1, 1, 2.5, 1, 1]


def test_mulan_xml_beats_the_relation_and_may_nest(write):
    path = write("songs-train.arff", CLEAN.replace("-C -2", "-C 1"))
    xml = write(
        "songs.xml",
        '<labels xmlns="http://mulan.sourceforge.net/labels">'
        '<label name="live"><label name="jazz"/></label></labels>',
    )
    assert load(path).target.tolist() == LABELS
    assert load(path).hierarchy == {"jazz": "live"}
    assert load(path, xml.rename(xml.with_name("other.xml"))).label_names == ["jazz", "live"]
    with pytest.raises(ValueError, match=r"no column 'life'.*bad\.xml.*Did you mean 'live'"):
        load(path, write("bad.xml", '<labels><label name="life"/></labels>'))


@pytest.mark.parametrize("relation", ["songs", "'s: -C 2-weka.filters.attribute.Remove-R1-2'"])
def test_asks_for_labels_when_the_file_does_not_say(write, relation):
    path = write("songs.arff", CLEAN.replace("'songs: -C -2'", relation))
    with pytest.raises(ValueError, match=r"songs\.xml.*labels="):
        load(path)
    for labels in (-2, ["jazz", "live"], [2, 3]):
        assert load(path, labels).target.tolist() == LABELS


@pytest.mark.parametrize(
    ("relation", "labels"),
    [
        ("t: -c 2", ["a", "b"]),
        ("t-weka.filters.unsupervised.instance.Randomize-S42: -C 2 -split-number 3", ["a", "b"]),
        ("t-weka.filters.AddClassification-Wweka.classifiers.functions.SMO -C 1.0", ["team"]),
        ("t-weka.filters.AddClassification-Wweka.classifiers.functions.SMO -C 1 -L 2", ["team"]),
        ("t -C 0.25 -M 2", ["team"]),
    ],
)
def test_mekas_option_is_told_from_wekas(write, relation, labels):
    head = "@attribute a {0,1}\n@attribute b {0,1}\n@attribute team {sales,support}\n"
    path = write("t.arff", f"@relation '{relation}'\n{head}@data\n1,0,sales\n")
    assert load(path).label_names == labels


def clus(write, declared, *rows):
    head = f"@RELATION r\n@ATTRIBUTE x numeric\n@ATTRIBUTE class hierarchical {declared}\n@DATA\n"
    return write("h.arff", head + "".join(f"1,{row}\n" for row in rows))


def test_hierarchy_as_a_tree(write):
    path = clus(write, "01,01/01,01/01/03,02/05", "01/01/03", "01@02/05", "?")
    found = load(path)
    assert found.label_names == ["01", "01/01", "01/01/03", "02", "02/05"]
    assert found.target.tolist() == [[1, 1, 1, 0, 0], [1, 0, 0, 1, 1], [-1] * 5]
    assert found.hierarchy == {"01/01": "01", "01/01/03": "01/01", "02/05": "02"}
    assert load(path, []).feature_names == found.feature_names == ["x"]
    assert load(clus(write, "a/x,b/y", "a/x", "b")).target.tolist()[1] == [0, 0, 1, 0]


def test_hierarchy_as_a_graph(write):
    found = load(clus(write, "root/a, root/b, a/c, b/c, c/d", "d", "a", "root"))
    assert found.label_names == ["a", "b", "c", "d"]
    assert found.target.tolist() == [[1, 1, 1, 1], [1, 0, 0, 0], [0, 0, 0, 0]]
    assert found.hierarchy == {"c": ["a", "b"], "d": ["c"]}
    with pytest.raises(ValueError, match="line 6: The class 'z' is not in the hierarchy"):
        load(clus(write, "root/a", "a", "a@z"))
    with pytest.raises(ValueError, match="cycle"):
        load(clus(write, "root/a,a/b,b/a", "a"))


def test_kinds_of_target(write):
    def target(declared, rows, relation="'r: -C 2'"):
        names = "".join(f"@attribute a{i} {kind}\n" for i, kind in enumerate(declared))
        found = load(write("t.arff", f"@relation {relation}\n{names}@data\n{rows}"))
        return found.target_type, found.target.tolist()

    signed = target(["{-1,1}", "{-1,1}", "real"], "-1,1,0\n1,?,0")
    assert signed == ("multilabel", [[0, 1], [1, -1]])
    words = target(["{YES,NO}", "numeric", "real"], "YES,0,0\nNO,1.0,0")
    assert words == ("multilabel", [[1, 0], [0, 1]])
    outputs = target(["{0,1,2}", "{lo,hi}", "real"], "2,lo,0\n?,hi,0")
    assert outputs == ("multiclass-multioutput", [[2, "lo"], [None, "hi"]])
    assert target(["real", "{cat,dog}"], "1,dog\n2,cat", "r") == ("multiclass", ["dog", "cat"])


def test_strings_quotes_and_escapes(write):
    text = (
        "@relation 'r: -C 1'\n@attribute 'it\\'s 100%' {0,1}\n@attribute \"a, b\" {'?','x y'}\n"
        "@attribute note string\n@data\n1,'?','say \\\"hi\\\",\\tthen\\n{go} \\u00e9\\\\'\n0,?,?\n"
    )
    path = write("r.arff", text)
    found = load(path, text="note")
    assert (found.label_names, found.feature_names) == (["it's 100%"], ["a, b=x y", "note"])
    assert_array_equal(found.data["a, b=x y"], [0, np.nan])
    assert found.data["note"].tolist() == ['say "hi",\tthen\n{go} é\\', ""]
    assert isinstance(load(path, drop="note").data, np.ndarray)


def test_relational_bags(write):
    found = load(write("clips.arff", BAGS))
    assert_array_equal(found.data[0], [[1, 2], [3, np.nan]])
    assert found.data[1].tolist() == [[5, 6]]
    assert (found.target.tolist(), found.bag_ids.tolist()) == ([[1, 0], [-1, 1]], ["a", "b"])
    assert load(write("one.arff", BAGS), "wren", drop=["owl", "x"]).target.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,c,0,1\n1,c,0\n", "line 8: The row has 3 values for 4"),
        (HEADER + "fast,c,0,1\n", "line 7: The attribute 'tempo' is 'fast'.*not a number"),
        (HEADER + "1,f,0,1\n", "line 7: The attribute 'key' is 'f'"),
        (HEADER + "1,'c,0,1\n", "line 7: The quote"),
        (HEADER + "1,c,0,1\n1e999,c,0,1\n", "line 8: A value is infinite"),
        (HEADER + "{999999999999 1}\n", "line 7: The index 999999999999 is past"),
        (HEADER + "{-1 1}\n", "line 7: Expected 'index value'"),
        (HEADER + "{0 1,0 2}\n", "line 7: The row gives an index twice"),
        (HEADER + "{0 1,2 1\n", "line 7: Expected 'index value' or the closing brace"),
        (HEADER, "no rows"),
        (HEADER.replace("@data\n", ""), "no @data"),
        (CLEAN.replace("-C -2", "-C 1000000000"), "label count of 1000000000"),
        (CLEAN.replace("tempo", "beats a minute"), "line 2: .*Quote a name"),
        (CLEAN.replace("live", "jazz"), "line 5: .*declared twice"),
        (CLEAN.replace("jazz {0,1}", "jazz real") + "1,c,2,0", "line 10: The label 'jazz' is '2'"),
        (BAGS.replace("'5,6'", "?"), "line 11: The bag is empty"),
        (BAGS.replace("'5,6'", "'5,6,7'"), "line 11: The row has 3 values for 2"),
        (BAGS.replace("@end bag\n", ""), "line 8: Expected @attribute or @end"),
    ],
)
def test_errors_give_file_line_and_cause(write, text, message):
    with pytest.raises(ValueError, match=rf"bad\.arff\W.*{message}"):
        load(write("bad.arff", text))


def test_an_id_with_a_value_a_row_does_not_become_a_dense_square(write):
    ids = [f"r{i}" for i in range(3000)]
    header = (
        f"@relation 'r: -C 1'\n@attribute y {{0,1}}\n@attribute id {{{','.join(ids)}}}\n@data\n"
    )
    found = load(write("r.arff", header + "".join(f"1,{name}\n" for name in ids)))
    assert sparse.issparse(found.data) and found.data.nnz == 3000


def quoted(text):
    for special, escape in zip("\\'\n\r\t%", "\\'nrt%", strict=True):
        text = text.replace(special, "\\" + escape)
    return f"'{text}'"


@st.composite
def tables(draw):
    awkward = st.text("ab ,'\"\\%{}?@\t\né", min_size=1, max_size=5)
    names = draw(st.lists(awkward, min_size=4, max_size=4, unique=True))
    values = draw(st.lists(awkward, min_size=2, max_size=2, unique=True))
    number = st.sampled_from([0.0, math.nan]) | st.floats(allow_infinity=False, allow_nan=False)
    code = st.sampled_from([0.0, 1.0, math.nan])
    rows = draw(st.lists(st.tuples(code, code, number, code), min_size=1, max_size=6))
    return names, values, np.array(rows), draw(st.booleans())


@pytest.mark.filterwarnings("ignore:No label is ever marked")
@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(tables())
def test_generated_files_round_trip(write, table):
    names, values, rows, is_sparse = table
    spell = [lambda v: str(int(v))] * 2 + [repr, lambda v: quoted(values[int(v)])]
    kinds = ["{0,1}", "{0, 1}", "numeric", f"{{{','.join(map(quoted, values))}}}"]
    lines = ["@relation 'r: -C 2'"]
    lines += [f"@attribute {quoted(name)} {kind}" for name, kind in zip(names, kinds, strict=True)]
    lines.append("@data")
    for row in rows.tolist():
        cells = ["?" if math.isnan(v) else spell[i](v) for i, v in enumerate(row)]
        stored = ",".join(f"{i} {cell}" for i, cell in enumerate(cells) if row[i] != 0)
        lines.append(f"{{{stored}}}" if is_sparse else ",".join(cells))
    found = load(write("r.arff", "\n".join(lines)), blank="unknown")
    assert found.label_names == names[:2]
    assert found.feature_names == [names[2], f"{names[3]}={values[1]}"]
    assert sparse.issparse(found.data) == is_sparse
    assert_array_equal(found.data.toarray() if is_sparse else found.data, rows[:, 2:])
    assert_array_equal(found.target, np.nan_to_num(rows[:, :2], nan=-1))


def test_reads_what_liac_arff_writes_and_scipy_reads(write):
    liac = pytest.importorskip("arff")
    rng = np.random.default_rng(0)
    rows = [[str(rng.integers(2)), str(rng.integers(2)), rng.normal()] for _ in range(20)]
    attributes = [("a", ["0", "1"]), ("b", ["0", "1"]), ("x", "REAL")]
    text = liac.dumps({"relation": "r: -C 2", "attributes": attributes, "data": rows})
    found, (expected, _) = load(write("r.arff", text)), loadarff(io.StringIO(text))
    assert_array_equal(found.data[:, 0], expected["x"])
    assert_array_equal(found.target[:, 1], expected["b"].astype(int))


def test_any_attribute_can_be_read_as_a_category(write):
    head = "@relation r\n@attribute zip real\n@attribute k {u,v,w}\n@attribute x real\n"
    path = write("a.arff", f"{head}@attribute y {{a,b}}\n@data\n7,w,1,a\n?,u,2,b\n")
    data = load(path, categories=["ZIP", "k"], features=["k", "x", "zip"]).data
    assert list(data) == ["k", "x", "zip"] and data["zip"].dtype == "category"
    assert data.to_numpy().tolist() == [["w", 1, "7"], ["u", 2, ""]]
    with pytest.raises(ValueError, match="no column 'city', which is needed for categories"):
        load(path, categories="city")


def test_a_label_that_is_not_read_is_no_bag_id(write):
    bag = "@attribute g relational\n@attribute x real\n@end g\n"
    path = write("a.arff", f"@relation 'r: -C 1'\n@attribute a {{0,1}}\n{bag}@data\n1,'2'\n")
    assert load(path, []).bag_ids is None
