"""Label matrices that are mostly 0, as CSR: a stored 1 is positive and a stored -1 unknown."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from .._duck import has_column_types, is_frame, shape_of
from .._sklearn import safe_indexing
from .labels import (
    UNKNOWN,
    Labels,
    NotALabelError,
    ambiguous_signs,
    check_signs,
    not_a_label,
    read_label_subset,
)
from .lists import tags_to_matrix
from .matrices import stored_rows
from .targets import TargetTable

# Beyond either, a dense matrix and its working copies cost more than their speed is worth.
MANY_LABELS, MANY_CELLS = 5_000, 50_000_000
_FEW_LABELS, _FEW_CELLS, _MOST_POSITIVES = 1_000, 5_000_000, 128
_BLOCK_CELLS = 2**22


def is_large(shape: tuple[int, ...]) -> bool:
    """Return whether labels of this shape are too many to be made dense."""
    return len(shape) == 2 and (shape[1] > MANY_LABELS or shape[0] * shape[1] > MANY_CELLS)


def is_extreme(y: Any) -> bool:
    """Return whether ``y`` is a label matrix that is too wide to score whole, and mostly 0."""
    y = tags_to_matrix(y, None)
    shape: tuple[int, ...] = shape_of(y)
    if not is_large(shape) or shape[1] <= _FEW_LABELS or shape[0] * shape[1] <= _FEW_CELLS:
        return False
    if not (sparse.issparse(y) or _is_sparse_frame(y)):
        y = safe_indexing(y, np.arange(0, shape[0], 1 + shape[0] * shape[1] // _BLOCK_CELLS))
    try:
        codes = as_sparse_labels(y, may_lack_zeros=True)
    except NotALabelError:
        return False
    n_positive, (n_rows, n_labels) = np.count_nonzero(codes.data == 1), codes.shape
    return n_positive <= _MOST_POSITIVES * n_rows and codes.nnz <= n_rows * n_labels / 4


def as_sparse_labels(Y: Any, *, may_lack_zeros: bool = False) -> sparse.csr_array:
    """Return a copy of any label matrix as int8 CSR, with sorted indices and no stored 0."""
    codes = _stored(tags_to_matrix(Y, None))
    codes.sum_duplicates()
    codes.eliminate_zeros()
    cells = np.where(codes.data != codes.data, UNKNOWN, codes.data)
    if len(invalid := np.flatnonzero((cells != 1) & (cells != UNKNOWN))):
        first = invalid[0]
        raise not_a_label(cells[first].item(), stored_rows(codes)[first], codes.indices[first])
    is_full = codes.nnz == codes.shape[0] * codes.shape[1]
    if is_full and not may_lack_zeros and (cells == 1).any() and (codes.data == UNKNOWN).any():
        raise ambiguous_signs()
    kind = np.int32 if max(codes.nnz, *codes.shape) < 2**31 else np.int64
    parts = cells.astype(np.int8), codes.indices.astype(kind), codes.indptr.astype(kind)
    codes = sparse.csr_array(parts, shape=codes.shape)
    return codes if may_lack_zeros else check_signs(codes)


def _stored(Y: Any) -> sparse.csr_array:
    Y = Y.sparse.to_coo() if _is_sparse_frame(Y) else Y
    if sparse.issparse(Y) and Y.ndim == 2:
        return sparse.csr_array(Y, copy=True)
    shape: tuple[int, ...] = shape_of(Y)
    if not is_large(shape):
        return sparse.csr_array(read_label_subset(Y))
    blocks = gen_batches(shape[0], 1 + _BLOCK_CELLS // shape[1])
    parts = (read_label_subset(safe_indexing(Y, rows), first_row=rows.start) for rows in blocks)
    return sparse.vstack([sparse.csr_array(part) for part in parts], "csr")


def _is_sparse_frame(Y: Any) -> bool:
    """Return whether it is a pandas frame of sparse columns, as named sparse labels are."""
    kinds = Y.dtypes if is_frame(Y) and has_column_types(Y) else None
    return kinds is not None and all(getattr(kind, "fill_value", None) == 0 for kind in kinds)


def where_stored(matrix: Any, keep: np.ndarray) -> sparse.csr_array:
    """Return a boolean matrix of those stored cells of a CSR ``matrix`` that ``keep`` marks."""
    offsets = np.append(0, np.cumsum(keep))[matrix.indptr]
    offsets = offsets.astype(matrix.indptr.dtype)
    parts = np.ones(offsets[-1], dtype=bool), matrix.indices[keep], offsets
    return sparse.csr_array(parts, shape=matrix.shape)


def values_at(matrix: Any, columns: np.ndarray) -> np.ndarray:
    """Return each row's values in its own ``columns``, as ``np.take_along_axis`` does."""
    if not columns.size:
        return np.zeros(columns.shape, dtype=matrix.dtype)
    rows = np.repeat(np.arange(len(columns), dtype=np.int32), columns.shape[1])
    return np.asarray(matrix[rows, columns.ravel()]).reshape(columns.shape)


class SparseTargets(NamedTuple):
    """What stands for a ``TargetTable`` until each row has its candidate labels."""

    codes: sparse.csr_array
    weights: np.ndarray

    @property
    def positive(self) -> sparse.csr_array:
        return where_stored(self.codes, self.codes.data == 1)

    @property
    def rows(self) -> np.ndarray:
        """Those with something to teach."""
        n_unknown = np.diff(where_stored(self.codes, self.codes.data == UNKNOWN).indptr)
        return np.flatnonzero((self.weights > 0) & (n_unknown < self.codes.shape[1]))

    def take(self, rows: Any) -> "SparseTargets":
        return SparseTargets(self.codes[rows], self.weights[rows])

    def at(self, labels: np.ndarray) -> TargetTable:
        """Return the targets with a column for each of the rows' candidate ``labels``."""
        return TargetTable(*Labels.from_matrix(values_at(self.codes, labels)), self.weights)

    def strata(self, rows: np.ndarray) -> np.ndarray:
        """Return the rank of the rarest positive label of each of these rows."""
        positive = self.take(rows).positive
        ranks = np.argsort(np.argsort(positive.sum(axis=0), kind="stable"))
        rarest = np.full(len(rows), len(ranks))
        np.minimum.at(rarest, stored_rows(positive), ranks[positive.indices])
        return rarest
