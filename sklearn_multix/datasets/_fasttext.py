"""fastText's lines of text, in which a word that starts with ``__label__`` is a label."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.targets import MULTILABEL
from ._cells import objects
from ._columns import as_list
from ._features import feature_frame
from ._sheets import Sheet
from ._source import FileError, Source, unreadable_as
from ._tags import tag_matrix
from ._targets import LabelColumn, single_target

PREFIX = "__label__"
_LABEL = re.compile(rf"(?<![^\s,]){PREFIX}(\S+?),?(?:\s+|$|(?<=,)(?={PREFIX}))")


def read_fasttext(source: Source) -> Iterator[dict[str, Any]]:
    name, *others = as_list(source.features) or ["text"]
    if others or not isinstance(name, str):
        raise FileError("A fastText file holds one text per line, and so only one feature.")
    if source.declared and not source.unlabelled:
        raise FileError(
            f"A fastText file holds tags, so target_type={source.target_type!r} does not apply."
        )
    for batch in source.batches(_samples(source)):
        pieces = [_LABEL.split(line) for line in batch]
        texts = objects("".join(each[::2]) for each in pieces)
        sheet = Sheet({name: texts}, range(len(texts)), "sample")
        data = feature_frame(sheet, [(name, {})], replace(source, text=[name], categories=None))
        found = {"data": data, "feature_names": [name], "named": [name]}
        if not source.unlabelled:
            found |= _target([frozenset(each[1::2]) for each in pieces], source)
        yield found


def _samples(source: Source) -> Iterator[str]:
    """Yield the lines. An empty one is a sample only if it is to be predicted, and not the last."""
    with source.open_bytes() as file, unreadable_as("text"):
        # As in fastText, a lone carriage return is a space, unless the file has no other ending.
        newline = "\n" if b"\n" in file.read(2**20) else ""
    n_empty = 0
    for line in source.lines(newline):
        if line.isspace():
            n_empty += source.to_predict
        else:
            yield from [""] * n_empty + [line.replace("\r", " ")]
            n_empty = 0


def _target(rows: list[frozenset[str]], source: Source) -> dict[str, Any]:
    """Read classes if no line has several labels, or else tags. A line without one is blank."""
    position = {tags: code for code, tags in enumerate(dict.fromkeys(filter(None, rows)))}
    column = LabelColumn("label", np.array([position.get(tags, -1) for tags in rows]), [*position])
    several = any(len(tags) > 1 for tags in position) or (
        source.blank == "absent" and not all(rows)
    )
    if several or (source.like and source.like.target_type == MULTILABEL):
        return tag_matrix(column, source, lambda row: f"sample {row + 1}")
    if not position:
        return {}
    classes = column._replace(values=[name for [name] in position])
    return single_target(classes, source) | {"label_names": ["label"]}
