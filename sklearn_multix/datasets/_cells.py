"""A table's cells as strings, each distinct one handled once."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._targets import LabelColumn

BLANKS = frozenset(("", "?", "-", "na", "n/a", "#n/a", "nan", "null", "<na>"))
LISTS = (list, tuple, np.ndarray)


def spelled(cell: Any) -> str:
    """A trimmed string, with "" for a blank and a space between the entries of a list."""
    if isinstance(cell, str):
        cell = unicodedata.normalize("NFC", cell)
        return cell.replace("\xa0", " ").strip().replace("\r\n", "\n")
    if isinstance(cell, LISTS):
        return " ".join(map(spelled, cell))
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def distinct(cells: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the column's spellings, and those."""
    if cells.dtype == object:
        codes, raw = _factorize(c if type(c) is str else spelled(c) for c in cells.tolist())
    else:
        numbers, codes = np.unique(cells, return_inverse=True)
        raw = numbers.tolist()
    merged, values = _factorize(map(spelled, raw))
    return merged[codes], values


def strings(cells: np.ndarray) -> np.ndarray:
    codes, values = distinct(cells)
    return np.array(values, dtype=object)[codes]


def filled(name: str, cells: np.ndarray) -> LabelColumn:
    """The spellings that are no blank."""
    codes, values = distinct(cells)
    kept = np.array([value.lower() not in BLANKS for value in values])
    recoded = np.where(kept, kept.cumsum() - 1, [-2 if value == "?" else -1 for value in values])
    return LabelColumn(name, recoded[codes], [values[i] for i in np.flatnonzero(kept)])


def first_row(column: LabelColumn, code: int) -> int:
    return int(np.argmax(column.codes == code))


def objects(cells: Iterable[Any]) -> np.ndarray:
    """A column that may hold lists, which ``np.array`` would turn into a second axis."""
    return np.fromiter(cells, dtype=object)


def _factorize(values: Iterable[str]) -> tuple[np.ndarray, list[str]]:
    index: dict[str, int] = {}
    codes = np.array([index.setdefault(value, len(index)) for value in values], dtype=np.intp)
    return codes, list(index)
