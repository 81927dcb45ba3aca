"""Tables of numbers, strings and categories, as a matrix in which a category is its position.

Categories are matched by value, so the order and codes of a data frame's own never matter.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._duck import by_position, has_column_types, is_missing, shape_of
from .identifiers import FEWEST_ROWS, is_path
from .matrices import as_dense

Categories = list[tuple[int, list[Any]]]

MOST_CATEGORIES = 255
_BLOCK_CELLS = 2**18
# How the names of pandas' and Polars' types begin.
_CATEGORY_TYPES = ("categor", "enum", "dictionary")
_OBJECT_TYPES = (*_CATEGORY_TYPES, "object", "str", "large_str")


def holds_objects(X: Any) -> bool:
    """Return whether ``X`` is a table with a column of anything but numbers."""
    if len(shape_of(X)) != 2:
        return False
    types = set(X.dtypes) if has_column_types(X) else {getattr(X, "dtype", None)}
    return any(str(dtype).lower().startswith(_OBJECT_TYPES) for dtype in types)


def find_categories(X: Any, header: Any, counted: np.ndarray | None = None) -> Categories:
    """Return the position and the categories of each categorical column.

    Those are the columns of strings that are not all numbers, and the ones of a category type in
    the ``header``: ``X`` itself, or the first of the bags that it stacks. Only the ``counted``
    rows bring categories.
    """
    if not (holds_objects(X) or holds_objects(header)):
        return []
    types = enumerate(header.dtypes if has_column_types(header) else ())
    declared = {at for at, dtype in types if str(dtype).lower().startswith(_CATEGORY_TYPES)}
    worded = {
        at
        for cells in _blocks(X)
        for at, column in enumerate(cells.T)
        if at not in declared and holds_words(column)
    }
    counts: dict[int, Counter] = {at: Counter() for at in sorted(declared | worded)}
    start = 0
    for cells in _blocks(X) if counts else ():
        rows = np.s_[:] if counted is None else counted[start : start + len(cells)]
        start += len(cells)
        for at, count in counts.items():
            count.update(map(as_category, cells[rows, at]))
    for at, count in counts.items():
        del count[None]
        if at in worded and count.total() <= 2 * len(count) > 2 and all(map(is_path, count)):
            raise ValueError(
                f"Column {_name(header, at)!r} holds file paths, such as {next(iter(count))!r}, "
                "which name rows rather than describe them. Drop it, or read the files into X."
            )
        if at in worded and len(count) > max(FEWEST_ROWS, count.total() / 2):
            raise ValueError(
                f"Column {_name(header, at)!r} holds strings that are mostly distinct, such as "
                f"{next(iter(count))!r}, so they cannot be categories. Drop an identifier, convert "
                "numbers, give text to a vectoriser, or cast the column to a category type."
            )
    return [(at, _commonest(count)) for at, count in counts.items()]


def as_codes(X: Any, categories: Categories, header: Any) -> np.ndarray:
    """Return ``X`` as floats, in which a category is its position.

    A missing value, or a category that is not listed, is NaN.
    """
    blocks = []
    for cells in _blocks(X):
        for at, known in categories:
            cells[:, at] = _codes(cells[:, at], known, header, at)
        try:
            blocks.append(cells.astype(np.float64))
        except (TypeError, ValueError):
            columns = [_numbers(column, _name(header, at)) for at, column in enumerate(cells.T)]
            blocks.append(np.column_stack(columns))
    return np.vstack(blocks)


def _blocks(X: Any) -> Iterator[np.ndarray]:
    """Yield copies of the rows as Python objects, in blocks that take little memory."""
    X = X.tocsr() if sparse.issparse(X) else X
    n_rows, step = X.shape[0], 1 + _BLOCK_CELLS // max(X.shape[1], 1)
    for start in range(0, max(n_rows, 1), step):
        block = X if n_rows <= step else by_position(X)[start : start + step]
        yield np.array(as_dense(block), dtype=object)


def as_category(cell: Any) -> Any:
    """Return a cell as a string or a number, which a model file can hold; None if it is missing."""
    if type(cell) is str:
        # Parquet and data frames spell a date with its midnight, and CSV and Excel without.
        return cell.removesuffix(" 00:00:00")
    if is_missing(cell):
        return None
    cell = cell.item() if isinstance(cell, np.number | np.bool_) else cell
    return cell if type(cell) in (bool, int, float) else as_category(str(cell))


def holds_words(column: np.ndarray) -> bool:
    try:
        column.astype(np.float64)
    except (TypeError, ValueError):
        return not all(_is_number(cell) for cell in column if isinstance(cell, str))
    return False


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _commonest(count: Counter) -> list[Any]:
    ranked = sorted(count, key=lambda value: (-count[value], str(value)))
    return sorted(ranked[:MOST_CATEGORIES], key=lambda value: (isinstance(value, str), value))


def _codes(column: np.ndarray, known: list[Any], header: Any, at: int) -> list[float]:
    positions = {as_category(value): float(position) for position, value in enumerate(known)}
    values = list(map(as_category, column))
    # A 7 for "7", or codes for names, would otherwise pass for a column of unseen categories.
    for value in set(values).difference(positions, [None]) if known else ():
        if isinstance(value, str) not in (isinstance(known[0], str), isinstance(known[-1], str)):
            raise ValueError(
                f"Column {_name(header, at)!r} holds {value!r}, but its categories in the fit "
                f"were of another type, such as {known[0]!r}. Convert it as it was then."
            )
    return [positions.get(value, np.nan) for value in values]


def _numbers(column: np.ndarray, name: Any) -> np.ndarray:
    try:
        return np.array([np.nan if as_category(c) is None else float(c) for c in column])
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"Column {name!r} is read as numbers, but {error}. Convert it to numbers, or fit with "
            "it as a category."
        ) from None


def _name(header: Any, at: int) -> Any:
    return list(header.columns)[at] if has_column_types(header) else at
