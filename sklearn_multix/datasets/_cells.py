"""A table's cells as strings, each distinct one handled once."""

import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from .._data.targets import MULTILABEL
from ._sheets import BLANKS
from ._source import FileError, Source, Where
from ._targets import LabelColumn, is_label_value

LISTS = (list, tuple, np.ndarray)


def spelled(cell: Any, separator: str = " ") -> str:
    """Return a trimmed string, with "" for a blank and the ``separator`` within a list."""
    if isinstance(cell, str):
        cell = unicodedata.normalize("NFC", cell)
        return cell.replace("\xa0", " ").strip().replace("\r\n", "\n")
    if isinstance(cell, LISTS):
        return separator.join(map(spelled, cell))
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def distinct(cells: np.ndarray, separator: str = " ") -> tuple[np.ndarray, list[str]]:
    """Return each row's position among the column's distinct spellings, and those spellings."""
    if cells.dtype == object:
        codes, raw = _factorize(
            c if type(c) is str else spelled(c, separator) for c in cells.tolist()
        )
    else:
        numbers, codes = np.unique(cells, return_inverse=True)
        raw = numbers.tolist()
    merged, values = _factorize(map(spelled, raw))
    return merged[codes], values


def strings(cells: np.ndarray) -> np.ndarray:
    codes, values = distinct(cells)
    return np.array(values, dtype=object)[codes]


def filled(name: str, cells: np.ndarray) -> LabelColumn:
    """Return the column's distinct values, with a code of their own for blanks."""
    return _without_blanks(name, *distinct(cells), ())


def named_classes(name: str, cells: np.ndarray, source: Source, where: Where) -> LabelColumn:
    """Read classes or tags as :func:`filled` does, but allow a name like a blank, such as "NA"."""
    codes, values = distinct(cells)
    marks = [value for value in values if value.lower() in BLANKS and value not in ("", "?")]
    others = [value for value in values if value.lower() not in BLANKS]
    if not marks or name in source.categories:
        return _without_blanks(name, codes, values, marks)
    if like := source.like:
        names = [like.label_names] if like.target_type == MULTILABEL else like.classes
        return _without_blanks(name, codes, values, {n for each in names or () for n in each})
    separator = "|" if source.tag_separator is None else source.tag_separator or "\0"
    tags = {tag.strip() for value in others for tag in value.split(separator)}
    if source.blank is None and not all(map(is_label_value, others)):
        for mark in (mark for mark in marks if mark not in tags and _is_spelled_like(mark, tags)):
            raise FileError(
                f"{mark!r} could be a blank, or a name like the others. Pass blank='unknown' for "
                f"a blank, or categories={name!r} for a name.",
                where(int(np.argmax(codes == values.index(mark)))),
            )
    return _without_blanks(name, codes, values, tags)


def _is_spelled_like(mark: str, names: set[str]) -> bool:
    """Return whether a mark is in the same case as all the names, as NA is beside EU, or - beside
    +.
    """
    if not mark.isalpha():
        return mark == "-" and "+" in names
    return any(all(map(case, {mark, *names})) for case in (str.isupper, str.islower, str.istitle))


def _without_blanks(
    name: str, codes: np.ndarray, values: list[str], names: Collection[str]
) -> LabelColumn:
    kept = np.array(
        [v.lower() not in BLANKS or (v not in ("", "?") and v in names) for v in values]
    )
    recoded = np.where(kept, kept.cumsum() - 1, [-2 if value == "?" else -1 for value in values])
    return LabelColumn(name, recoded[codes], [values[i] for i in np.flatnonzero(kept)])


def first_row(column: LabelColumn, code: int) -> int:
    return int(np.argmax(column.codes == code))


def objects(cells: Iterable[Any]) -> np.ndarray:
    """Return a column that may hold lists, which ``np.array`` would turn into a second axis."""
    return np.fromiter(cells, dtype=object)


def _factorize(values: Iterable[str]) -> tuple[np.ndarray, list[str]]:
    index: dict[str, int] = {}
    codes = np.array([index.setdefault(value, len(index)) for value in values], dtype=np.intp)
    return codes, list(index)
