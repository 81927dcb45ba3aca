"""Files as annotation tools and laboratories write them."""

import json

import numpy as np
import pandas as pd
import pytest

from sklearn_multix.datasets import load

WORDS = {"billing": "invoice refund", "bug": "crash freeze", "delivery": "parcel courier"}
TAGS = [["billing"], ["bug"], ["billing", "bug"], ["delivery"], ["bug", "delivery"]] * 4
TEXTS = [f"see the {' and '.join(map(WORDS.get, t))} in case {i}" for i, t in enumerate(TAGS)]


def tags_of(found):
    return [[found.label_names[at] for at in np.flatnonzero(row == 1)] for row in found.target]


def as_csv(folder, **columns):
    pd.DataFrame(columns).to_csv(folder / "table.csv", index=False)
    return folder / "table.csv"


def choices(tags):
    return tags[0] if len(tags) == 1 else {"choices": tags}


@pytest.mark.parametrize(
    ("write", "separator"),
    [
        (lambda tags: " ".join(f"<{tag}>" for tag in tags), " "),
        (lambda tags: " ".join(f"<{tag}>" for tag in tags), None),
        (lambda tags: ";".join(f"[{tag}]" for tag in tags), ";"),
        (lambda tags: ",".join(f"[{tag}]" for tag in tags), ","),
        (lambda tags: f"[{'|'.join(tags)}]", "|"),
        (lambda tags: f"[{' '.join(tags)}]", " "),
        (lambda tags: f"[{', '.join(tags)}]", ","),
        (lambda tags: tags[0] if len(tags) == 1 else json.dumps(choices(tags)), None),
    ],
)
def test_tags_in_brackets(tmp_path, write, separator):
    path = as_csv(tmp_path, text=TEXTS, topic=list(map(write, TAGS)))
    assert tags_of(load(path, "topic", tag_separator=separator)) == TAGS


def test_a_separator_does_not_split_a_quoted_tag(tmp_path):
    path = as_csv(tmp_path, x=[1.5, 0.5], topic=["['New York', 'Rome']", "['Rome']"])
    assert load(path, "topic", tag_separator=" ").label_names == ["New York", "Rome"]


@pytest.mark.parametrize("layout", ["lines", "array", "indented array"])
def test_choices_beside_bare_strings_in_json(tmp_path, layout):
    records = [{"text": text, "topic": choices(t)} for text, t in zip(TEXTS, TAGS, strict=True)]
    whole = json.dumps(records, indent=2 if layout == "indented array" else None)
    path = tmp_path / "export.json"
    path.write_text("\n".join(map(json.dumps, records)) if layout == "lines" else whole)
    found = load(path, "topic")
    assert (tags_of(found), found.feature_names) == (TAGS, ["text"])


def test_a_damaged_array_is_named_with_its_line(tmp_path):
    (tmp_path / "export.json").write_text('[\n{"a": 1, "y": 0},\n{"a": 2 "y": 1}\n]')
    with pytest.raises(ValueError, match=r"line 3: .*array of objects"):
        load(tmp_path / "export.json", "y")


def test_a_row_for_each_tag_is_refused_unless_they_are_classes(tmp_path):
    texts = np.repeat(TEXTS, list(map(len, TAGS)))
    path = as_csv(tmp_path, text=texts, topic=np.concatenate(TAGS))
    with pytest.raises(ValueError, match=r"line 5: .*several rows.* 8 rows"):
        load(path, "topic")
    assert list(load(path, "topic", tag_separator="").target) == list(np.concatenate(TAGS))


def test_stock_phrases_with_several_classes_are_classes(tmp_path):
    classes = np.random.default_rng(0).choice(list(WORDS), 200)
    assert list(load(as_csv(tmp_path, text=TEXTS * 10, y=classes), "y").target) == list(classes)


@pytest.mark.parametrize("bound", ["<0.1", "ND<5", "> 6.5", "≤1e-3", "<LOD", "n.d."])
@pytest.mark.parametrize("values", [np.arange(30) / 4, np.arange(30)])
def test_measurements_with_bounds_are_not_classes(tmp_path, bound, values):
    path = as_csv(tmp_path, x=np.arange(120) % 7, y=[bound, bound, *values] * 3 + [bound] * 24)
    with pytest.raises(ValueError, match="only as a bound"):
        load(path, "y")


@pytest.mark.parametrize("classes", [["<0.5", ">0.5"], ["1", "2", ">2"], ["<18", "18-65", ">65"]])
def test_bands_are_classes(tmp_path, classes):
    path = as_csv(tmp_path, x=np.arange(6 * len(classes)) % 5, y=classes * 6)
    assert list(load(path, "y").target) == classes * 6


def long_table(folder, **more):
    counts = list(map(len, TAGS))
    ids, texts = np.repeat(np.arange(100, 120), counts), np.repeat(TEXTS, counts)
    return as_csv(folder, id=ids, text=texts, topic=np.concatenate(TAGS), **more)


@pytest.mark.parametrize("sample_id", ["id", "text"])
@pytest.mark.filterwarnings("ignore:A row counter")
def test_a_row_for_each_tag_is_merged_by_its_id(tmp_path, sample_id):
    path = long_table(tmp_path)
    pd.read_csv(path).sample(frac=1, random_state=0).to_csv(path, index=False)
    with pytest.raises(ValueError, match="sample_id='id'"):
        load(path, "topic")
    found = load(path, "topic", sample_id=sample_id)
    assert (found.feature_names, found.sample_weight) == (["text"], None)
    assert dict(zip(found.data.text, tags_of(found), strict=True)) == dict(
        zip(TEXTS, TAGS, strict=True)
    )


def test_a_later_file_is_merged_too_or_has_a_row_for_each_sample(tmp_path):
    first = load(path := long_table(tmp_path), "topic", sample_id="id")
    assert tags_of(load(path, like=first)) == TAGS
    assert len(load(path, [], like=first).data) == 28
    wide = as_csv(tmp_path, text=TEXTS, topic=list(map("|".join, TAGS)))
    assert tags_of(load(wide, like=first)) == TAGS


def test_a_column_that_differs_within_a_sample_is_no_feature(tmp_path):
    path = long_table(tmp_path, seconds=np.arange(28) / 7)
    with pytest.warns(UserWarning, match="differ .* 'seconds'"):
        assert load(path, "topic", sample_id="id").feature_names == ["text"]
    with pytest.raises(ValueError, match=r"line 5: The feature 'seconds' differs"):
        load(path, "topic", sample_id="id", features=["text", "seconds"])


def test_rejected_labels_are_never_read_as_tags(tmp_path):
    answers = ["accept", "reject", "ignore", "accept"] * 7
    path = long_table(tmp_path, answer=answers)
    with pytest.raises(ValueError, match=r"labels=\['topic', 'answer'\]"):
        load(path, "topic", sample_id="id")
    found = load(path, ["topic", "answer"], sample_id="id")
    cells = pd.read_csv(path).pivot(index="id", columns="topic", values="answer")
    expected = np.select([cells == "accept", cells == "reject"], [1, 0], -1)
    assert found.label_names == list(cells) and (found.target == expected).all()
    assert (load(path, like=found).target == expected).all()


def test_a_long_table_of_measurements_averages_repeats_and_keeps_bounds(tmp_path):
    rows = [("a", 1, "p", "1"), ("a", 1, "p", "2"), ("a", 1, "q", "<0.5"), ("b", 3, "q", ">9")]
    rows += [("b", 3, "q", "4"), ("c", 2, "p", "")]
    pd.DataFrame(rows, columns=["id", "x", "assay", "value"]).to_csv(
        tmp_path / "t.csv", index=False
    )
    found = load(tmp_path / "t.csv", ["assay", "value"], sample_id="id", target_type="continuous")
    assert str(found.target.tolist()) == "[[1.5, '<0.5'], [nan, 4.0], [nan, nan]]"


@pytest.fixture
def votes():
    rng = np.random.default_rng(0)
    rows = [(i, TEXTS[i], f"r{who}") for i in range(20) for who in range(2 + i % 3)]
    table = pd.DataFrame(rows, columns=["id", "text", "annotator"])
    table[list(WORDS)] = rng.integers(0, 2, (len(table), 3))
    table["bug"] |= table[list(WORDS)].sum(axis=1) == 0
    return table


@pytest.mark.parametrize("layout", ["columns", "tags", "lists", "a row for each tag"])
def test_votes_become_shares_that_weigh_by_their_number(tmp_path, votes, layout):
    names, table = list(WORDS), votes
    if layout != "columns":
        lists = [[n for n in names if row[n]] for _, row in votes.iterrows()]
        cells = list(map("|".join, lists)) if layout == "tags" else lists
        table, names = votes.drop(columns=names).assign(topic=cells), "topic"
        table = table.explode("topic") if layout == "a row for each tag" else table
    table.to_json(path := tmp_path / "votes.jsonl", orient="records", lines=True)
    found = load(path, names, sample_id="id", annotator="annotator")
    assert (found.target_type, found.feature_names) == ("soft", ["text"])
    assert np.allclose(found.target, votes.groupby("id")[list(WORDS)].mean())
    assert found.sample_weight.tolist() == votes.groupby("id").size().tolist()
    assert np.allclose(load(path, like=found).target, found.target)


def test_a_vote_that_was_not_cast_does_not_count(tmp_path):
    path = as_csv(
        tmp_path, id=[*"aaabb"], x=[1, 1, 1, 2, 2], p=[1, 0, None, 0, 0], q=[1] * 3 + [None] * 2
    )
    found = load(path, ["p", "q"], sample_id="id", blank="unknown")
    assert np.allclose(found.target, [[0.5, 1], [0, np.nan]], equal_nan=True)
    assert found.sample_weight.tolist() == [2.5, 2]


def test_votes_for_one_class_each_are_shares(tmp_path):
    path = as_csv(tmp_path, id=[*"aaabb"], x=[1, 1, 1, 2, 2], mood=["up", "up", "down", "up", "up"])
    assert np.allclose(load(path, "mood", sample_id="id").target, [[1 / 3, 2 / 3], [0, 1]])


def test_unmerged_votes_are_refused_unless_the_features_are_named(tmp_path, votes):
    votes.to_csv(path := tmp_path / "votes.csv", index=False)
    with pytest.raises(
        ValueError, match="sample_id='id' to merge them, with annotator='annotator'"
    ):
        load(path, list(WORDS))
    assert len(load(path, list(WORDS), features="text").data) == len(votes)


@pytest.mark.parametrize("options", [{}, {"tag_separator": "|"}])
@pytest.mark.parametrize("labels", ["tag_", ["tag_1", "tag_2"]])
def test_tags_over_several_columns(tmp_path, labels, options):
    columns = {"tag_1": [t[0] for t in TAGS], "tag_2": [t[1] if t[1:] else None for t in TAGS]}
    found = load(as_csv(tmp_path, text=TEXTS, **columns), labels, **options)
    assert tags_of(found) == TAGS
    later = load(as_csv(tmp_path, text=TEXTS, tag_1=columns["tag_1"]), like=found)
    assert tags_of(later) == [tags[:1] for tags in TAGS]


def test_grades_in_several_columns_are_not_tags(tmp_path):
    grades = np.random.default_rng(0).choice(["low", "mid", "high"], (2, 20))
    with pytest.raises(ValueError, match=r"multiclass-multioutput.*tag_separator"):
        load(as_csv(tmp_path, text=TEXTS, a=grades[0], b=grades[1]), ["a", "b"])


@pytest.mark.parametrize(
    ("cell", "read"), [("<0.1", "<0.1"), ("ND<5", "<5.0"), ("> 6.5", ">6.5"), ("≤1e-3", "<0.001")]
)
def test_bounds_are_read_as_continuous(tmp_path, cell, read):
    path = as_csv(tmp_path, x=[1, 3, 2], y=[cell, "2.5", None])
    assert str(load(path, "y", target_type="continuous").target.tolist()) == f"[{read!r}, 2.5, nan]"


def test_a_bound_with_a_decimal_comma(tmp_path):
    (tmp_path / "t.csv").write_text("x;y\n1,5;<0,1\n2,5;0,25\n0,5;3,5\n")
    assert load(tmp_path / "t.csv", "y", target_type="continuous").target.tolist() == [
        "<0.1",
        0.25,
        3.5,
    ]


@pytest.mark.parametrize("cell", ["ND", "<LOD"])
def test_a_bound_needs_its_limit(tmp_path, cell):
    with pytest.raises(ValueError, match=f"line 3: .*'{cell}'.*write its limit"):
        load(as_csv(tmp_path, x=[1, 3], y=["2.5", cell]), "y", target_type="continuous")


@pytest.mark.parametrize("labels", [["joy", "anger"], "joy"])
@pytest.mark.parametrize("cell", ["#REF!", "about 1", "inf", "\uff11"])
def test_a_stray_cell_among_votes_is_named(tmp_path, labels, cell):
    path = as_csv(tmp_path, id=[*"aabb"], x=[1, 1, 2, 2], joy=[1, cell, 0, 0], anger=[0, 0, 1, 1])
    with pytest.raises(ValueError, match="line 3: The label 'joy'"):
        load(path, labels, sample_id="id")
