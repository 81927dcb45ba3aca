"""Targets of a declared ``target_type``: numbers, soft labels, or a table of mixed kinds."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from .._data.censoring import split_bound, with_bounds
from .._data.labels import UNKNOWN
from .._data.targets import MULTICLASS
from .._optional import require
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT
from ._cells import filled, first_row, named_classes, objects, strings
from ._columns import find_columns, loosely
from ._features import FORMATTED_NUMBER, PLAIN_NUMBER, mostly
from ._label_matrix import dense
from ._source import FileError, Source, Where, shown
from ._targets import BOUND, TRUTH_WORDS, LabelColumn, class_outputs, is_label_value, label_matrix

BINARY = "binary"
COLUMN_TYPES = (BINARY, MULTICLASS, CONTINUOUS)


def declared_target(
    names: Sequence[Any],
    columns: Sequence[np.ndarray],
    source: Source,
    where: Where = lambda row: f"sample {row + 1}",
    coded: Collection[str] = (),
) -> dict[str, Any]:
    """Return the target of columns that hold numbers or strings.

    ``coded`` ones are stored as classes.
    """
    found = {"target_type": source.target_type, "label_names": names}
    if source.target_type == MIXED:
        return found | _table(names, columns, source, where, coded)
    read = _shares if source.target_type == SOFT else _measurements
    pairs = zip(names, columns, strict=True)
    Y = np.column_stack([read(name, cells, source, where) for name, cells in pairs])
    return found | {"target": Y[:, 0] if read is _measurements and len(names) == 1 else Y}


def declared_array(Y: Any, source: Source, names: Any = None) -> dict[str, Any]:
    """Return the declared target of a format that stores an array, with one row per sample."""
    columns = list(dense(Y).reshape(Y.shape[0], -1).T)
    if names is None:
        names = ["label"] if len(columns) == 1 else range(len(columns))
    return declared_target(names, columns, source)


def unknown_column(kind: str, n_rows: int) -> Any:
    """Return what stands in a mixed table for a column that the file lacks."""
    dtype = {BINARY: "boolean", MULTICLASS: "category", CONTINUOUS: float}[kind]
    return require("pandas", "pandas").Series([None] * n_rows, dtype=dtype)


def _measurements(name: Any, cells: np.ndarray, source: Source, where: Where) -> np.ndarray:
    """Read a column of numbers, among which a bound is a string such as "<0.1"."""
    if cells.dtype != object:
        return _numbers(name, cells, source, where)
    parts = [(cell, *split_bound(cell)) for cell in strings(cells)]
    # A bound without a number stays whole, for the message.
    words = objects(cell if _number(word, source) is None else word for cell, word, _ in parts)
    return with_bounds(_numbers(name, words, source, where), np.array([p[2] for p in parts]))


def _numbers(name: Any, cells: np.ndarray, source: Source, where: Where) -> np.ndarray:
    if cells.dtype.kind in "biuf":
        numbers = cells.astype(float)
    else:
        column = filled(name, cells)
        values = [_number(value, source) for value in column.values]
        if None in values:
            code = values.index(None)
            raise _not_a_number(name, column.values[code], source, where(first_row(column, code)))
        numbers = np.array([*values, np.nan, np.nan])[column.codes]
    if np.isinf(numbers).any():
        place = where(int(np.isinf(numbers).argmax()))
        raise FileError(f"The target {shown(name)} is infinite. Leave an unknown one blank.", place)
    return numbers


def _number(value: str, source: Source) -> float | None:
    word, mark = value.lower().replace("\u2212", "-"), source.decimal or "."
    if PLAIN_NUMBER[mark].fullmatch(word):
        return float(word.replace(mark, "."))
    return TRUTH_WORDS.get(word) if source.target_type == SOFT else None


def _not_a_number(name: Any, value: str, source: Source, place: str) -> FileError:
    if split_bound(value)[1] or BOUND.fullmatch(value):
        fix = f"Leave it blank, or write its limit, as in '<0.1', with target_type={CONTINUOUS!r}"
    elif re.search("[0-9]", value):
        other = "." if source.decimal == "," else ","
        fix = (
            "Write plain numbers, without units or thousands separators, and leave an "
            "unknown one blank"
            + f"; or pass decimal={other!r} if that is the decimal mark"
            * (other in value)
        )
    else:
        fix = (
            "Leave an unknown value blank or, if the column holds classes, pass "
            f"target_type={{{name!r}: {MULTICLASS!r}}}"
        )
    return FileError(f"The target {shown(name)} is {shown(value)}, not a number. {fix}.", place)


def _shares(name: Any, cells: np.ndarray, source: Source, where: Where) -> np.ndarray:
    shares = _numbers(name, cells, source, where)
    if (outside := (shares < 0) | (shares > 1)).any():
        row = int(outside.argmax())
        raise FileError(
            f"The soft label {shown(name)} is {shares[row]:g}, not a probability from 0 to 1. "
            "Divide votes by their number, and leave an unknown label blank; or pass "
            f"target_type={CONTINUOUS!r} for other numbers.",
            where(row),
        )
    if source.blank == "absent":
        shares[filled(name, cells).codes == -1] = 0
    return shares


def _table(
    names: Sequence[Any],
    columns: Sequence[np.ndarray],
    source: Source,
    where: Where,
    coded: Collection[str],
) -> dict[str, Any]:
    pd, titles = require("pandas", "pandas"), list(map(str, names))
    given = {str(name): kind for name, kind in source.target_types.items()}
    if source.like is None:
        find_columns(titles, list(given), "target_type, among the labels")
    given = {loosely(name): kind for name, kind in given.items()}
    kinds, series, negative = {}, {}, source.negative
    for name, title, cells in zip(names, titles, columns, strict=True):
        column = filled(title, cells)
        kinds[title] = given.get(loosely(title)) or _kind_of(column, title in coded, source, where)
        if kinds[title] == CONTINUOUS:
            series[name] = _numbers(name, cells, source, where)
        elif kinds[title] == BINARY:
            found = _yes_and_no(column, source, where)
            codes = found["target"][:, 0]
            negative = found["negative"] if negative is None else negative
            series[name] = pd.arrays.BooleanArray(codes == 1, codes == UNKNOWN)
        else:
            column = named_classes(title, cells, source, where)
            series[name] = pd.Categorical(class_outputs([column], source)["target"][:, 0].tolist())
    return {"target": pd.DataFrame(series), "target_types": kinds, "negative": negative}


def _kind_of(column: LabelColumn, coded: bool, source: Source, where: Where) -> str:
    if not column.values:
        return CONTINUOUS
    if all(map(is_label_value, column.values)):
        if signed := [code for code, value in enumerate(column.values) if value.startswith("-1")]:
            raise FileError(
                f"The target {shown(column.name)} holds -1, which may be a number or mark a "
                f"label. Pass target_type={{{column.name!r}: kind}} with one of {COLUMN_TYPES}.",
                where(first_row(column, signed[0])),
            )
        return BINARY
    # One stray word must not turn a column of numbers into classes.
    numeric = [
        _number(value, source) is not None or bool(FORMATTED_NUMBER.fullmatch(value))
        for value in column.values
    ]
    return CONTINUOUS if mostly(column, numeric) and not coded else MULTICLASS


def _yes_and_no(column: LabelColumn, source: Source, where: Where) -> dict[str, Any]:
    if odd := [code for code, value in enumerate(column.values) if not is_label_value(value)]:
        raise FileError(
            f"The binary target {shown(column.name)} is {shown(column.values[odd[0]])}, not 1/0, "
            f"true/false, yes/no or blank. Correct the cell, or declare it {MULTICLASS!r} or "
            f"{CONTINUOUS!r}.",
            where(first_row(column, odd[0])),
        )
    return label_matrix([column], source, where)
