"""Label matrices that are mostly 0, as CSR: a stored 1 is positive and a stored -1 unknown."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from .._sklearn import safe_indexing
from .labels import UNKNOWN, Labels, ambiguous_signs, check_signs, not_a_label, read_label_subset
from .lists import following
from .targets import TargetTable

# Beyond either, a dense matrix and its working copies cost more than their speed is worth.
MANY_LABELS, MANY_CELLS = 5_000, 50_000_000
_FEW_LABELS, _FEW_CELLS, _MOST_POSITIVES = 1_000, 5_000_000, 128
_BLOCK_CELLS = 2**22


def is_large(shape: tuple[int, ...]) -> bool:
    """Whether labels of this shape are better never made dense."""
    return len(shape) == 2 and (shape[1] > MANY_LABELS or shape[0] * shape[1] > MANY_CELLS)


def suits_a_shortlist(y: Any) -> bool:
    """Whether ``y`` is a label matrix that is too wide to score whole, and mostly 0."""
    y = following(y, None)
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if not is_large(shape) or shape[1] <= _FEW_LABELS or shape[0] * shape[1] <= _FEW_CELLS:
        return False
    if not (sparse.issparse(y) or _is_sparse_frame(y)):
        y = safe_indexing(y, np.arange(0, shape[0], 1 + shape[0] * shape[1] // _BLOCK_CELLS))
    codes = as_sparse_labels(y, may_lack_zeros=True)
    n_positive, (n_rows, n_labels) = np.count_nonzero(codes.data == 1), codes.shape
    return n_positive <= _MOST_POSITIVES * n_rows and codes.nnz <= n_rows * n_labels / 4


def as_sparse_labels(Y: Any, *, may_lack_zeros: bool = False) -> sparse.csr_array:
    """Any label matrix as int8 CSR, with sorted indices and no stored 0. ``Y`` is not changed."""
    codes = _stored(following(Y, None))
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
    shape: tuple[int, ...] = getattr(Y, "shape", ())
    if not is_large(shape):
        return sparse.csr_array(read_label_subset(Y))
    blocks = gen_batches(shape[0], 1 + _BLOCK_CELLS // shape[1])
    parts = (read_label_subset(safe_indexing(Y, rows), first_row=rows.start) for rows in blocks)
    return sparse.vstack([sparse.csr_array(part) for part in parts], "csr")


def _is_sparse_frame(Y: Any) -> bool:
    """A pandas frame of sparse columns, which is how sparse labels come with their names."""
    kinds = getattr(Y, "dtypes", None) if getattr(Y, "ndim", 0) == 2 else None
    return kinds is not None and all(getattr(kind, "fill_value", None) == 0 for kind in kinds)


def with_values(matrix: Any, values: np.ndarray) -> sparse.csr_array:
    """The pattern of a CSR ``matrix``, which it shares, with other values."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def where_stored(matrix: Any, keep: np.ndarray) -> sparse.csr_array:
    """Booleans that store only the cells of a CSR ``matrix`` that ``keep`` marks."""
    offsets = np.append(0, np.cumsum(keep))[matrix.indptr]
    offsets = offsets.astype(matrix.indptr.dtype)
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
    # With 64-bit offsets, each product would convert the other matrix's indices.
    kind = columns.dtype if columns.size < 2**31 else np.int64
    offsets = np.arange(len(columns) + 1, dtype=kind) * columns.shape[1]
    parts = values.ravel(), columns.ravel(), offsets
    matrix = sparse.csr_array(parts, shape=(len(columns), width), copy=True)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


class SparseTargets(NamedTuple):
    """What stands for a ``TargetTable`` until each row has a shortlist."""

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
        """With a column for each place on the rows' shortlists."""
        return TargetTable(*Labels.from_matrix(values_at(self.codes, labels)), self.weights)

    def strata(self, rows: np.ndarray) -> np.ndarray:
        """As ``TargetTable.strata``."""
        positive = self.take(rows).positive
        ranks = np.argsort(np.argsort(positive.sum(axis=0), kind="stable"))
        rarest = np.full(len(rows), len(ranks))
        np.minimum.at(rarest, stored_rows(positive), ranks[positive.indices])
        return rarest
