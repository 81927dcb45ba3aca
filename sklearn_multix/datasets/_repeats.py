"""Noticing that a table has several rows for a sample, although no option says so."""

import re
from typing import Any

from .._data.targets import MULTICLASS
from ._ids import ID_NAME
from ._preprocessing import string_columns
from ._source import FileError, Source, Where, shown

_ANNOTATOR = re.compile(r"(?i).*(annotator|rater|worker|labell?er|coder|judge).*")


def check_not_repeated(found: dict[str, Any], name: str, source: Source, where: Where) -> None:
    """Refuse a table whose rows repeat their samples, unless the options say that it is meant."""
    data, target = found["data"], found["target"]
    ids = [column for column in data if ID_NAME.fullmatch(column)]
    people = [column for column in data if _ANNOTATOR.fullmatch(column)]
    ids, texts = [c for c in ids if c not in people], string_columns(data)[0]
    content = texts or [column for column in data if column not in (*ids, *people)]
    if not content or not (texts or ids):
        return
    rows = data[[*ids[:1], *content]]
    rows = rows[(rows[texts] != "").any(axis=1)] if texts else rows
    merge = f"pass sample_id={[*ids, *content][0]!r} to merge them"
    repeats = rows.duplicated()
    if repeats.sum() < max(3, len(rows) / 10):
        return
    if people and source.features is None:
        if not rows.assign(**{people[0]: data[people[0]]}).duplicated().any():
            raise FileError(
                f"A sample stands in several rows, each with another {people[0]!r}. If these are "
                f"votes, {merge}, with annotator={people[0]!r}. To keep the rows apart, name the "
                "features with features=.",
                where(int(repeats.idxmax())),
            )
    elif found["target_type"] == MULTICLASS and target.dtype == object:
        pairs = rows.assign(**{name: target[rows.index]}).drop_duplicates()
        further = pairs.duplicated(list(rows))
        # Stock phrases also recur with the same class, which a list of tags does not.
        if further.sum() >= max(3, len(pairs) / 10, 2 * (len(rows) - len(pairs))):
            raise FileError(
                f"The same sample stands in several rows, each with another {shown(name)}, as in "
                f"{further.sum():,} rows in all. If these are its tags, {merge}. If the rows are "
                "separate samples, pass tag_separator=''.",
                where(int(further.idxmax())),
            )
