"""Inner products of rows, at nearly the speed of BLAS even if they are sparse."""

import numpy as np
from scipy import sparse

from .._data.matrices import Array, as_dense

# BLAS multiplies about this many times as fast as SciPy does two sparse matrices.
_DENSE_SPEED = 300
_CELLS_A_BLOCK = 2**24


def inner_products(A: Array, B: Array, dtype: type = np.float64) -> np.ndarray:
    """Return ``A @ B.T``. Columns that many rows of both fill are multiplied densely."""
    if not (sparse.issparse(A) and sparse.issparse(B)):
        return np.asarray(as_dense(A @ B.T), dtype)
    is_same, shape = A is B, (A.shape[0], B.shape[0])
    A, B = (sparse.csc_array(part, dtype=dtype) for part in (A, B))
    pairs = np.diff(A.indptr).astype(float) * np.diff(B.indptr)
    is_full = pairs * _DENSE_SPEED > shape[0] * shape[1] + 50 * sum(shape)
    rare, found = np.flatnonzero(~is_full & (pairs > 0)), np.empty(shape, dtype)
    left, right, step = A[:, rare].tocsr(), B[:, rare].T, 1 + _CELLS_A_BLOCK // max(shape)
    for start in range(0, shape[0], step):
        found[start : start + step] = (left[start : start + step] @ right).toarray()
    full = np.flatnonzero(is_full)
    for start in range(0, len(full), step):
        block = A[:, full[start : start + step]].toarray()
        found += block @ (block if is_same else B[:, full[start : start + step]].toarray()).T
    return found
