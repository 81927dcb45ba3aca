"""Label matrices that are mostly 0, as CSR: a stored 1 is positive and a stored -1 unknown."""

from typing import Any

import numpy as np
from scipy import sparse

from .labels import UNKNOWN, ambiguous_signs, not_a_label, read_label_subset

# Beyond either, a dense matrix and its working copies cost more than their speed is worth.
MANY_LABELS, MANY_CELLS = 5_000, 50_000_000


def is_large(shape: tuple[int, ...]) -> bool:
    """Whether labels of this shape are better never made dense."""
    return len(shape) == 2 and (shape[1] > MANY_LABELS or shape[0] * shape[1] > MANY_CELLS)


def as_sparse_labels(Y: Any, *, may_lack_zeros: bool = False) -> sparse.csr_array:
    """Any label matrix as int8 CSR, with sorted indices and no stored 0. ``Y`` is not changed."""
    codes = sparse.csr_array(Y if sparse.issparse(Y) else read_label_subset(Y), copy=True)
    codes.sum_duplicates()
    codes.eliminate_zeros()
    cells = np.where(codes.data != codes.data, UNKNOWN, codes.data)
    if len(invalid := np.flatnonzero((cells != 1) & (cells != UNKNOWN))):
        first = invalid[0]
        raise not_a_label(cells[first].item(), stored_rows(codes)[first], codes.indices[first])
    is_full = codes.nnz == codes.shape[0] * codes.shape[1]
    if is_full and not may_lack_zeros and (cells == 1).any() and (codes.data == UNKNOWN).any():
        raise ambiguous_signs()
    return with_values(codes, cells.astype(np.int8))


def with_values(matrix: Any, values: np.ndarray) -> sparse.csr_array:
    """The pattern of a CSR ``matrix``, which it shares, with other values."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def where_stored(matrix: Any, keep: np.ndarray) -> sparse.csr_array:
    """Booleans that store only the cells of a CSR ``matrix`` that ``keep`` marks."""
    offsets = np.append(0, np.cumsum(keep))[matrix.indptr]
    parts = np.ones(offsets[-1], dtype=bool), matrix.indices[keep], offsets
    return sparse.csr_array(parts, shape=matrix.shape)


def stored_rows(matrix: Any) -> np.ndarray:
    """The row of each stored value of a CSR matrix."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def values_at(matrix: Any, columns: np.ndarray) -> np.ndarray:
    """``np.take_along_axis`` on a CSR matrix: ``columns`` has some for each row."""
    if not columns.size:
        return np.zeros(columns.shape, dtype=matrix.dtype)
    rows = np.repeat(np.arange(len(columns), dtype=np.int32), columns.shape[1])
    return np.asarray(matrix[rows, columns.ravel()]).reshape(columns.shape)


def scattered(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """The inverse of :func:`values_at`, which stores no 0."""
    offsets = np.arange(len(columns) + 1) * columns.shape[1]
    parts = values.ravel(), columns.ravel(), offsets
    matrix = sparse.csr_array(parts, shape=(len(columns), width), copy=True)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix
