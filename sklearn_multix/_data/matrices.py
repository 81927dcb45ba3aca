"""The operations on dense or CSR matrices that predictions are written in.

An export runs a model's own prediction code on values that record ONNX nodes. NumPy's arithmetic
is recorded as it is. Whatever else a prediction needs is a ``singledispatch`` function, here or
beside its one use, for which ``_io/onnx/primitives.py`` registers the recording version.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

# A NumPy array or a CSR matrix; during an export, the recorded value that stands for one.
Array: TypeAlias = Any


@singledispatch
def as_dense(X: Array) -> Array:
    return X.toarray() if sparse.issparse(X) else X


@singledispatch
def as_sparse(X: Array) -> Array:
    return X if type(X) is sparse.csr_array else sparse.csr_array(X)


@singledispatch
def values_of(X: Array) -> Array:
    """Return the stored values: all the cells of a dense matrix, or the data of a sparse one."""
    return X.data if sparse.issparse(X) else X


@singledispatch
def with_values(X: Array, values: Array) -> Array:
    """Return a matrix that shares the pattern of ``X`` and stores other values."""
    if not sparse.issparse(X):
        return values
    return X if values is X.data else sparse.csr_array((values, X.indices, X.indptr), X.shape)


@singledispatch
def per_value(X: Array, of_columns: np.ndarray) -> Array:
    """Line up an entry for each column with the stored values."""
    return of_columns[X.indices] if sparse.issparse(X) else of_columns


@singledispatch
def per_row_value(X: Array, table: Array, of_columns: np.ndarray) -> Array:
    """Line up ``table[row, of_columns[column]]`` with the stored values."""
    if not sparse.issparse(X):
        return table[:, of_columns]
    return table[stored_rows(X), of_columns[X.indices]]


def stored_rows(X: Array) -> np.ndarray:
    """Return the row of each stored value of a CSR matrix."""
    return np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))


@singledispatch
def take_columns(X: Array, columns: np.ndarray) -> Array:
    """Return a copy of these columns, which may repeat, as floats."""
    taken = X[:, columns] if sparse.issparse(X) else X.take(columns, axis=1)
    if sparse.issparse(taken):
        taken.sum_duplicates()
    return taken.astype(np.result_type(X.dtype, np.float32), copy=False)


@singledispatch
def row_sums(X: Array, values: Array) -> Array:
    """Sum ``values``, which are shaped as the stored ones, by row, and line the sums up alike."""
    if not sparse.issparse(X):
        return values.sum(axis=1, keepdims=True)
    rows = stored_rows(X)
    return np.bincount(rows, values)[rows]


def times_columns(X: Array, factors: np.ndarray | float) -> Array:
    """Multiply each column by its factor, or all of them by one."""
    lined_up = per_value(X, np.asarray(factors)) if np.ndim(factors) else factors
    return with_values(X, values_of(X) * lined_up)


@singledispatch
def minus_row(X: Array, row: np.ndarray) -> Array:
    """Subtract ``row`` from each row. A sparse matrix stays sparse, so it should be mostly zero."""
    if not sparse.issparse(X):
        return X - row
    # SciPy's own operators take a millisecond.
    columns, n_rows = np.flatnonzero(row), X.shape[0]
    ends = np.repeat(X.indptr[1:], len(columns))
    data = np.insert(X.data, ends, np.tile(-row[columns], n_rows))
    indices = np.insert(X.indices, ends, np.tile(columns, n_rows))
    offsets = X.indptr + len(columns) * np.arange(n_rows + 1)
    moved = sparse.csr_array((data, indices, offsets), X.shape)
    moved.sum_duplicates()
    return moved


@singledispatch
def as_matrix(values: Array, width: int) -> Array:
    """Mark computed values as a dense matrix of features, whose width an export must know."""
    return values


@singledispatch
def product(X: Array, weights: Array) -> Array:
    """Return ``X @ weights`` as a dense array. Either of the two may be sparse."""
    return as_dense(X @ weights)


@singledispatch
def in_blocks(X: Array, function: Callable[..., Array], n_rows: int, *aligned: Array) -> Array:
    """Apply ``function`` to so many rows at a time, to bound its memory, and stack the results."""
    if X.shape[0] <= n_rows:
        return function(X, *aligned)
    spans = (slice(start, start + n_rows) for start in range(0, X.shape[0], n_rows))
    blocks = [function(*(part[rows] for part in (X, *aligned))) for rows in spans]
    return sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.vstack(blocks)


@singledispatch
def may_any(flags: Array) -> bool:
    """Return whether any flag is set. An export cannot know yet, and so takes it that one is."""
    return bool(flags.any())


@singledispatch
def reduce_runs(values: Array, function: np.ufunc, offsets: np.ndarray) -> Array:
    """Add, or take the minimum or maximum of, each run of columns between two offsets."""
    return function.reduceat(values, offsets[:-1], axis=-1)


@singledispatch
def put_columns(values: Array, columns: Array, into: Array) -> Array:
    """Return a copy of ``into``, a matrix or one row for all, with ``values`` in these columns.

    ``columns`` is one list for all the rows, or has a list for each.
    """
    result = np.empty((len(values), into.shape[-1]), into.dtype)
    result[:] = into
    result[np.arange(len(values))[:, None] if columns.ndim == 2 else np.s_[:], columns] = values
    return result


@singledispatch
def scattered(values: Array, columns: Array, width: int) -> Array:
    """Return a CSR matrix with each row's ``values`` in its ``columns``. It stores no 0."""
    # With 64-bit offsets, each product would convert the other matrix's indices.
    kind = columns.dtype if columns.size < 2**31 else np.int64
    offsets = np.arange(len(columns) + 1, dtype=kind) * columns.shape[1]
    parts = values.ravel(), columns.ravel(), offsets
    matrix = sparse.csr_array(parts, shape=(len(columns), width), copy=True)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


@singledispatch
def best_first(keys: Array, count: int) -> Array:
    """Return the columns of each row's ``count`` largest keys. The earlier of equals is first."""
    return np.argsort(-keys, axis=1, kind="stable")[:, :count]


@singledispatch
def look_up(positions: Array, table: np.ndarray) -> Array:
    """Return ``table[positions]``."""
    return table[positions]


@singledispatch
def count_below(values: Array, known: np.ndarray, side: Any = "left") -> Array:
    """Search each sorted column of ``known`` for that column's ``values``, as ``searchsorted``."""
    pairs = zip(known.T, values.T, strict=True)
    return np.column_stack([column.searchsorted(own, side) for column, own in pairs])


def membership(groups: np.ndarray) -> sparse.csr_array:
    """Return a (groups, rows) matrix whose product with another sums each group's rows."""
    return sparse.csr_array((np.ones(len(groups), np.int32), (groups, np.arange(len(groups)))))
