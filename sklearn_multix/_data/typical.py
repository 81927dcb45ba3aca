"""The typical value of each of a user's columns, which explanations start from."""

from collections import Counter
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from .._duck import has_column_types, is_missing
from .._sklearn import num_samples, safe_indexing
from .bags import is_bag_sequence
from .containers import unmasked
from .used import select_columns

_MOST_ROWS, _MOST_BAGS, _MOST_CELLS = 1000, 200, 2**19


class Typical(TypedDict):
    """The medians that are not zero, with their ``columns``; and each other column's ``mode``.

    A rare mode, such as a name or a text, is some row's own and is not kept: None stands for it.
    """

    columns: np.ndarray
    medians: np.ndarray
    modes: dict[int, Any]


def subsample(rows: np.ndarray, most: int) -> np.ndarray:
    """Draw at most ``most`` of the rows at random, since a file may be sorted or periodic."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def find_typical(X: Any, rows: np.ndarray) -> Typical:
    """Find the typical values in a sample of these rows, or of these bags' instances."""
    if is_bag_sequence(X):
        bags = list(X)
        parts = [_sample(bags[i], None, _MOST_BAGS) for i in subsample(rows, _MOST_BAGS)]
        if any(map(sparse.issparse, parts)):
            cells = sparse.vstack([sparse.csr_array(part) for part in parts], "csr")
        else:
            cells = np.concatenate(parts)
    else:
        cells = _sample(X, rows, 1)
    modes, columns = {}, np.arange(0 if sparse.issparse(cells) else cells.shape[1])
    if sparse.issparse(cells):
        columns, counts = np.unique(cells.indices.astype(np.intp), return_counts=True)
        columns = columns[2 * counts >= cells.shape[0]]
        cells = select_columns(cells, columns).toarray()
    elif cells.dtype.kind not in "biuf":
        known = [_known(column) for column in cells.T]
        cells = np.full(cells.shape, np.nan)
        for column, values in enumerate(known):
            if all(type(value) in (int, float) for value in values):
                cells[: len(values), column] = values
            else:
                modes[column] = _mode(values)
    ordered = np.sort(cells.astype(float), axis=0)
    # The lower median is a value that occurs, so a code or a count stays valid.
    middle = (np.isfinite(ordered).sum(axis=0) - 1).clip(0) // 2
    medians = np.nan_to_num(ordered[middle, np.arange(len(columns))])
    return Typical(columns=columns[medians != 0], medians=medians[medians != 0], modes=modes)


def typical_values(typical: Typical, width: int) -> np.ndarray:
    values = np.zeros(width, dtype=object if typical["modes"] else float)
    values[typical["columns"]] = typical["medians"]
    for column, mode in typical["modes"].items():
        values[column] = mode
    return values


def as_cells(X: Any) -> Any:
    """Return ``X`` as CSR, as an array of numbers, or else as an array of objects."""
    if sparse.issparse(X):
        return sparse.csr_array(X)
    cells = np.asarray(X := unmasked(X))
    return cells if cells.dtype.kind in "biuf" else np.asarray(X, dtype=object)


def _sample(X: Any, rows: np.ndarray | None, n_parts: int) -> Any:
    if sparse.issparse(X):
        X = X.tocsr()
    elif not (isinstance(X, list) or has_column_types(X)):
        X = np.asarray(X)
    rows = np.arange(num_samples(X)) if rows is None else rows
    per_row = 1 + X.nnz // X.shape[0] if sparse.issparse(X) else np.shape(safe_indexing(X, [0]))[1]
    most = np.clip(_MOST_CELLS // per_row, 25, _MOST_ROWS)
    return as_cells(safe_indexing(X, subsample(rows, max(1, most // n_parts))))


def _known(column: np.ndarray) -> list[Any]:
    cells = (cell for cell in column if not is_missing(cell))
    return [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]


def _mode(values: list[Any]) -> Any:
    plain = Counter(value for value in values if type(value) in (str, bool, int, float))
    fewest = max(2, len(values) / 100)
    return next((value for value, count in plain.most_common(1) if count >= fewest), None)
