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
