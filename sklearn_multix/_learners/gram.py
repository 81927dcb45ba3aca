"""Inner products of rows, and linear SVMs for many labels that share them."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from .._data.matrices import Array, as_dense

# BLAS multiplies about this many times as fast as SciPy does two sparse matrices.
_DENSE_SPEED = 300
_CELLS_A_BLOCK, _ROWS_A_BLOCK = 2**24, 64
# A tighter tolerance is given more epochs.
_EPOCHS_AT_1 = 12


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


def solve_svms(
    gram: np.ndarray,
    tolerance: float,
    each_epoch: Callable[[], None],
    signs: np.ndarray,
    costs: np.ndarray,
) -> np.ndarray:
    """Return the dual coefficients of a squared-hinge SVM for each column; ``gram @`` them scores.

    ``costs`` is C times each cell's weight, and 0 leaves the cell out. So one call fits every label
    on every fold. This is liblinear's dual coordinate descent (Hsieh et al., 2008), with each step
    taken for all columns at once.
    """
    costs, signs = costs.astype(np.float32), signs.astype(np.float32)
    dual, diagonal, rng = np.zeros_like(signs), gram.diagonal()[:, None], np.random.default_rng(0)
    steps = 2 * costs / (1 + 2 * costs * diagonal)
    for _ in range(int(_EPOCHS_AT_1 / tolerance**0.5)):
        each_epoch()
        largest = 0.0
        for rows in np.array_split(rng.permutation(len(gram)), 1 + len(gram) // _ROWS_A_BLOCK):
            block, old, step, sign = gram[rows], dual[rows], steps[rows], signs[rows]
            # The moves that each row would make, if no other of the block moved.
            wanted = step * (sign - block @ dual + diagonal[rows] * old) - old
            low, high = (np.where(sign == s, s * np.inf, -old) for s in (-1, 1))
            moves = np.zeros_like(old)
            for within, move, *own in zip(
                block[:, rows], moves, wanted, step, low, high, strict=True
            ):
                np.minimum(np.maximum(own[0] - own[1] * (within @ moves), own[2]), own[3], out=move)
            dual[rows] = old + moves
            largest = max(largest, (np.abs(moves) / np.maximum(step, 1e-30)).max())
        if largest < tolerance:
            break
    return dual
