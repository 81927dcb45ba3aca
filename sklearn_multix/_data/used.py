"""The columns of a wide ``X`` that hold anything, such as the few of 2**20 that words hash to.

The others are left out as ``X`` is read, so nothing that comes later pays for them. A column that
is first used in further training joins at the end, and no other moves.
"""

from collections.abc import Sequence
from functools import partial, singledispatch
from typing import Any, NamedTuple, TypedDict

import numpy as np
from scipy import sparse

from .mapped import cells_per_row, row_blocks, row_slices, rowwise
from .matrices import Array

# Leaving columns out must save enough to pay for a copy of X.
WIDE, _MOST_IN_USE = 2000, 0.75

# Positions in a user's X. A long run of them is a range, which takes no room.
Positions = np.ndarray | range


class Used(TypedDict):
    """The user's ``columns``, sorted; the ``places`` they are read into; and each view's places."""

    columns: np.ndarray
    places: np.ndarray
    views: list[np.ndarray]


def find_used(
    X: Array, views: Sequence[Positions] = (), counted: np.ndarray | None = None
) -> Used | None:
    """Return the columns that the ``counted`` rows use, or None if that is most of them.

    Each view keeps at least one column.
    """
    if X.shape[1] <= WIDE:
        return None
    columns = np.arange(0)
    for rows in row_slices(X.shape[0], cells_per_row(X)):
        block = X[rows] if counted is None else X[rows][counted[rows]]
        columns = _union(columns, _filled_columns(block))
        if len(columns) > _MOST_IN_USE * X.shape[1]:
            return None
    empty = [view[0] for view in views or [range(X.shape[1])] if not _among(view, columns).size]
    columns = _union(columns, empty).astype(np.int64)
    places = np.arange(len(columns))
    return Used(columns=columns, places=places, views=[_among(view, columns) for view in views])


@singledispatch
def select_columns(X: Array, columns: np.ndarray, places: np.ndarray | None = None) -> Any:
    """Return these sorted columns, in these places. Unlike SciPy's, the cost ignores the width."""
    if places is None:
        places = np.arange(len(columns))
    if sparse.issparse(X):
        return rowwise(partial(_narrow_sparse, columns=columns, places=places), X)
    return rowwise(partial(np.take, indices=columns[np.argsort(places)], axis=1), X)


def widen(X: Array, used: Used, width: int) -> np.ndarray:
    """Undo the selection of the ``used`` columns. Any further columns stay at the end."""
    n_used = len(used["columns"])
    wide = np.zeros((len(X), width + X.shape[1] - n_used), X.dtype)
    wide[:, used["columns"]], wide[:, width:] = X[:, used["places"]], X[:, n_used:]
    return wide


def with_zero_rows(matrix: Any, before: np.ndarray, counts: Any) -> Any:
    """Insert ``counts`` rows of zeros into sparse weights, ``before`` each of these rows."""
    matrix, at = sparse.csr_array(matrix), np.repeat(before, counts)
    parts = matrix.data, matrix.indices, np.insert(matrix.indptr, at, matrix.indptr[at])
    return sparse.csr_array(parts, shape=(matrix.shape[0] + len(at), matrix.shape[1]))


class Unread(NamedTuple):
    """What a later ``X`` holds outside the ``used`` columns."""

    X: Array
    used: Used
    views: Sequence[Positions] = ()

    def counts(self, rows: np.ndarray, view: int) -> np.ndarray:
        """Count each row's non-zeros in the columns of a view that are not read."""
        counts = [np.arange(0)]
        for some in np.array_split(rows, 1 + len(rows) // 256):
            block = sparse.csr_array(self.X[some])
            unread = (block.data != 0) & ~np.isnan(block.data)
            unread &= _lookup(self.used["columns"], block.indices) < 0
            if self.views:
                unread &= _inside(self.views[view], block.indices)
            counts.append(np.diff(np.append(0, unread.cumsum())[block.indptr]))
        return np.concatenate(counts)

    def admitted(self) -> Used:
        """Return the used columns, extended by those that ``X`` fills."""
        used, new = self.used, np.arange(0)
        for block in row_blocks(self.X):
            new = _union(new, _filled_columns(block))
        new = new[_lookup(used["columns"], new) < 0]
        places = len(used["columns"]) + np.arange(len(new))
        at = np.searchsorted(used["columns"], new)
        pairs = zip(used["views"], self.views, strict=True)
        return Used(
            columns=np.insert(used["columns"], at, new),
            places=np.insert(used["places"], at, places),
            views=[np.append(own, places[_among(view, new)]) for own, view in pairs],
        )


def as_array(positions: Positions) -> np.ndarray:
    is_run = isinstance(positions, range)
    return np.arange(positions.start, positions.stop) if is_run else positions  # type: ignore


def _union(columns: Any, others: Any) -> np.ndarray:
    # Asked for counts, NumPy sorts. Otherwise it hashes, which is far slower for many columns.
    return np.unique(np.concatenate([columns, others]), return_counts=True)[0]


def _filled_columns(block: Array) -> np.ndarray:
    if sparse.issparse(block):
        return block.indices[block.data != 0]
    return np.flatnonzero(block.any(axis=0))


def _lookup(known: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return where each column is among the sorted ``known`` ones, or -1."""
    if len(known) and known[-1] < 4 * len(columns):
        table = np.full(known[-1] + 2, -1, dtype=np.int32)
        table[known] = np.arange(len(known))
        return table.take(columns, mode="clip")
    at = np.searchsorted(known, columns)
    return np.where(known.take(at, mode="clip") == columns, at, -1) if len(known) else at - 1


def _inside(view: Positions, columns: np.ndarray) -> np.ndarray:
    if isinstance(view, range):
        return (columns >= view.start) & (columns < view.stop)
    return np.isin(columns, view)


def _among(view: Positions, known: np.ndarray) -> np.ndarray:
    """Return where the view's columns are among the sorted ``known`` ones, in the view's order."""
    if isinstance(view, range):
        return np.flatnonzero(_inside(view, known))
    at = _lookup(known, view)
    return at[at >= 0].astype(np.intp)


def _narrow_sparse(X: Array, columns: np.ndarray, places: np.ndarray) -> Any:
    at = _lookup(columns, X.indices)
    found, index_type = at >= 0, np.int32 if X.nnz < 2**31 else np.int64
    offsets = np.append(0, found.cumsum())[X.indptr].astype(index_type)
    parts = X.data[found], places.astype(index_type)[at[found]], offsets
    return type(X)(parts, shape=(X.shape[0], len(columns)))
