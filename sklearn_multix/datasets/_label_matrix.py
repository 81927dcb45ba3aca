"""Whether a label matrix is dense or CSR.

A reader gives the form that its file has, and only this module turns one into the other.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import UNKNOWN, compact
from .._data.sparse_labels import is_large
from .._memory import check_fits
from ._source import Source, check_size

# Up to this many cells, a user who does not ask for sparse labels gets dense ones.
MAX_DENSE_CELLS = 250_000_000
# A value and its index, and their copies while the matrix is put together.
BYTES_PER_STORED_CELL = 16


def stored(Y: Any, source: Source) -> Any:
    """Return a reader's labels in the form that ``load`` returns."""
    if not _stays_sparse(Y, source):
        return dense(compact(Y), "Pass sparse_labels=True.")
    Y = sparse.csr_matrix(Y)
    Y.eliminate_zeros()
    Y.sort_indices()
    return compact(Y)


def with_unknown(Y: Any, rows: np.ndarray, columns: np.ndarray, source: Source, fix: str) -> Any:
    """Mark the cells, 0 so far, at which these flags of the rows and of the columns cross."""
    n_rows, n_columns = int(rows.sum()), int(columns.sum())
    if not _stays_sparse(Y, source, n_rows * n_columns):
        Y = dense(Y, fix)
        Y[np.ix_(rows, columns)] = UNKNOWN
        return Y
    job = f"Storing {n_columns:,} unknown labels for each of {n_rows:,} rows"
    check_fits(n_rows * n_columns * BYTES_PER_STORED_CELL, job, fix)
    down = sparse.csr_matrix(rows[:, None] * np.int8(UNKNOWN))
    return sparse.csr_matrix(Y) + down @ sparse.csr_matrix(columns[None], dtype=np.int8)


def dense(Y: Any, way_out: str = "Split the file.") -> np.ndarray:
    if not sparse.issparse(Y):
        return Y
    check_size(math.prod(Y.shape), "cells")
    check_fits(
        math.prod(Y.shape) * Y.dtype.itemsize,
        f"A dense target of {Y.shape[0]:,} rows and {Y.shape[1]:,} columns",
        way_out,
    )
    return Y.toarray()


def is_too_large(shape: tuple[int, ...]) -> bool:
    return math.prod(shape) > MAX_DENSE_CELLS


def count(flags: Any, axis: int) -> np.ndarray:
    """Count the True cells of a dense or a sparse matrix, along an axis."""
    return np.asarray(flags.sum(axis=axis)).ravel()


def _stays_sparse(Y: Any, source: Source, n_unknown: int = 0) -> bool:
    if source.sparse_labels != "auto":
        return bool(source.sparse_labels)
    if not (sparse.issparse(Y) and (is_large if source.for_models else is_too_large)(Y.shape)):
        return False
    # A stored cell takes several times the room of a dense one.
    return 4 * (n_unknown + int(np.count_nonzero(Y.data == UNKNOWN))) < math.prod(Y.shape)
