"""One column that holds all of a row's labels: as tags, or as a 0/1 vector."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._data.bags import offsets_of
from .._data.targets import MULTILABEL, MULTIOUTPUT
from ._cells import LISTS, first_row, spelled
from ._columns import listed, warn_of_spellings
from ._label_matrix import with_unknown
from ._lists import as_numbers
from ._source import FileError, Source, Where, check_backed, check_size, shown
from ._targets import LabelColumn, numeric_target

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


def list_target(
    column: LabelColumn, source: Source, where: Where, *, signed: bool = False
) -> dict[str, Any]:
    """Read lists as vectors with an entry for each label, or else as the names or ids of tags."""
    vectors: list[Any] = [as_numbers(entries) for entries in column.values]
    if all(vector is not None for vector in vectors) and _are_vectors(vectors, source):
        Y = stack(column._replace(values=vectors), where, "A vector has an entry for each label.")
        return numeric_target(Y, source, where, signed=signed) | {"label_names": range(Y.shape[1])}
    for code, entries in enumerate(column.values):
        if any(isinstance(entry, (dict, *LISTS)) or _is_fraction(entry) for entry in entries):
            raise FileError(
                f"The column {column.name!r} holds {shown(entries)}, which is neither a list of "
                "tags nor a vector of 1 and 0. For numbers, set target_type= to 'continuous' "
                "or 'soft'.",
                where(first_row(column, code)),
            )
    tag_sets = [set(map(spelled, entries)) - {""} for entries in column.values]
    return tag_matrix(column._replace(values=tag_sets), source, where)


def stack(column: LabelColumn, where: Where, fix: str) -> np.ndarray:
    """Return a column of vectors of one length as a matrix, with NaN in its blank rows."""
    [(width, _)] = Counter(map(len, column.values)).most_common(1)
    for code, vector in enumerate(column.values):
        if len(vector) != width:
            raise FileError(
                f"The list in {column.name!r} has {len(vector)} entries, but most have {width}. "
                + fix,
                where(first_row(column, code)),
            )
    check_size(len(column.codes) * width, "cells")
    blank = np.full(width, np.nan, dtype=np.float32)
    vectors = [*column.values, blank, blank]
    return np.array([vectors[code] for code in column.codes.tolist()])


def split_tags(column: LabelColumn, separator: str) -> LabelColumn:
    return column._replace(values=[set(_split(value, separator)) for value in column.values])


def united_tags(columns: list[LabelColumn], separator: str) -> tuple[LabelColumn, int]:
    """Return each row's tags from all the columns, and how many tags the cells name in all."""
    values, codes = [split_tags(c, separator).values for c in columns], [c.codes for c in columns]
    rows = [
        [own[code] for own, code in zip(values, row, strict=True) if code >= 0]
        for row in np.column_stack(codes).tolist()
    ]
    has_tags = np.array([bool(row) for row in rows])
    united = np.where(has_tags, has_tags.cumsum() - 1, np.min(codes, axis=0))
    column = LabelColumn(columns[0].name, united, [set().union(*row) for row in rows if row])
    return column, sum(len(tags) for row in rows for tags in row)


def tag_matrix(
    column: LabelColumn, source: Source, where: Where, names: Any = None
) -> dict[str, Any]:
    """Turn a column of sets into a label for each tag. An unknown cell makes its row unknown."""
    tags = set().union(*column.values)
    if source.like and source.like.target_type == MULTILABEL:
        names = source.like.label_names
        names = _grown(names, tags, column) if source.grows else names
    elif names is None:
        names = in_order(tags)
        warn_of_spellings(column.name, names)
    if not names:
        raise FileError(f"The column {column.name!r} holds no tags.")
    if isinstance(names, range):
        position = {tag: int(tag) for tag in tags if _INTEGER.fullmatch(tag) and int(tag) in names}
    else:
        position = {str(name): index for index, name in enumerate(names)}
    if new := tags - position.keys():
        warn_of_new_labels(in_order(new), source)
    # A file that writes [] for a row without tags means something else by a blank.
    is_unclear = source.blank is None and all(column.values) and (tags or source.grows)
    if is_unclear and -1 in column.codes:
        raise FileError(
            f"A blank among the tags of {column.name!r} is ambiguous. Pass blank='absent' if such "
            "a row has no tags, or blank='unknown' if nobody has tagged it yet.",
            where(first_row(column, -1)),
        )
    rows = [[position[tag] for tag in each if tag in position] for each in column.values]
    unknown = column.codes < (-1 if source.blank == "absent" else 0)
    indices = np.array([index for row in rows for index in row], dtype=np.int64)
    offsets = offsets_of([*map(len, rows), 0, 0])
    parts = np.ones(len(indices), dtype=np.int8), indices, offsets
    Y = sparse.csr_matrix(parts, shape=(len(rows) + 2, len(names)))[column.codes]
    if unknown.any():
        fix = "Remove the rows whose tags are blank, or pass blank='absent' if they have none."
        Y = with_unknown(Y, unknown, np.ones(len(names), dtype=bool), source, fix)
    return {"target": Y, "target_type": MULTILABEL, "label_names": names}


def _grown(names: Any, tags: set[str], column: LabelColumn) -> Any:
    if not isinstance(names, range):
        return [*names, *in_order(tags.difference(names))]
    if words := sorted(tag for tag in tags if not _INTEGER.fullmatch(tag)):
        raise FileError(f"The label {shown(words[0])} is no number, as the others are. Correct it.")
    if (count := 1 + max(map(int, tags), default=0)) > len(names):
        fix = "Number the labels consecutively, or give their number in labels=."
        check_backed(count, "labels", len(column.codes), fix)
    return range(max(count, len(names)))


def warn_of_new_labels(names: Sequence[Any], source: Source) -> None:
    warnings.warn(
        f"{source.path.name} has labels that the training data lacks, which are left out: "
        f"{listed(names)}.",
        stacklevel=2,
    )


def find_tag_separator(column: LabelColumn, where: Where) -> str:
    """Return "|" if any cell has one, or "" for a column of classes."""
    if any("|" in value for value in column.values):
        return "|"
    marks = Counter(
        mark.strip() or " " for value in column.values for mark in re.findall(r"[\W_]+", value)
    )
    common = [mark for mark, _ in marks.most_common(5) if mark != "."]
    # A space comes last, since tags that another mark parts may hold spaces.
    for mark in dict.fromkeys([",", ";", *sorted(common, key=str.isspace)]):
        cells = [_split(value, mark) for value in column.values]
        lists = [code for code, tags in enumerate(cells) if len(tags) > 1]
        if lists and _look_like_tags(cells, mark, int((column.codes >= 0).sum())):
            raise FileError(
                f"{shown(column.values[lists[0]])} could be one class or several tags. Pass "
                f"tag_separator={mark!r} for tags, or tag_separator='' for classes.",
                where(first_row(column, lists[0])),
            )
    _check_rare_combinations(column)
    return ""


def _check_rare_combinations(column: LabelColumn) -> None:
    """Refuse cells that extend another cell and occur once, which is how a few rows show tags."""
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.values))
    several = {value: n for value, n in zip(column.values, counts, strict=True) if " " in value}
    alone = set(column.values) - several.keys()
    rare = [value for value, n in several.items() if n == 1 and not alone.isdisjoint(value.split())]
    if len(rare) >= max(2, len(several) / 3):
        raise FileError(
            f"{shown(rare[0])} could be one class or several tags. Pass tag_separator=' ' for "
            "tags, or tag_separator='' for classes."
        )


def _look_like_tags(cells: list[list[str]], mark: str, n_rows: int) -> bool:
    """Return whether the parts of the distinct cells combine freely, unlike the words of class
    names.
    """
    words = Counter(word for cell in cells for word in set(cell))
    several = [cell for cell in cells if len(cell) > 1]
    if mark in (",", ";", "\uff0c", "\uff1b", "\u3001"):
        return max(words.values()) > 1
    if mark == " " and all(map(_INTEGER.fullmatch, words)):
        return True
    alone = {cell[0] for cell in cells if len(cell) == 1}
    if 2 * sum(alone.issuperset(cell) for cell in several) >= len(several):
        return True
    if mark in "_-":
        return False
    # In "very good" and "North Africa", a word keeps its place.
    moving = {cell[0] for cell in several} & {word for cell in several for word in cell[1:]}
    recurring = words.total() >= 1.4 * len(words)
    too_many = len(cells) > len(words) or (recurring and len(cells) >= max(20, n_rows / 2))
    return too_many and len(moving) >= max(2, len(words) / 50)


def _are_vectors(vectors: list[np.ndarray], source: Source) -> bool:
    lengths = set(map(len, vectors))
    if lengths <= {0}:
        return False
    if source.target_type == MULTIOUTPUT:
        return True
    known = source.like and source.like.label_names
    if isinstance(known, list) and all(_INTEGER.fullmatch(str(name)) for name in known):
        return False
    is_label = [np.isnan(vector) | (vector == 0) | (np.abs(vector) == 1) for vector in vectors]
    # No row names a tag twice, so this marks vectors even if some of them are faulty.
    repeats = [flags.sum() > 2 for flags in is_label]
    if all(flags.all() for flags in is_label):
        return len(lengths) == 1 or any(repeats)
    return 2 * sum(repeats) > len(vectors)


def _is_fraction(entry: Any) -> bool:
    if isinstance(entry, str):
        return bool(re.fullmatch(r"0\.[0-9]*[1-9][0-9]*", entry))
    return isinstance(entry, float | np.floating) and bool(0 < entry < 1)


def _split(cell: str, separator: str) -> list[str]:
    return [
        tag for part in cell.split(None if separator == " " else separator) if (tag := part.strip())
    ]


def in_order(tags: Collection[str]) -> list[str]:
    return sorted(sorted(tags), key=int if all(map(_INTEGER.fullmatch, tags)) else str)
