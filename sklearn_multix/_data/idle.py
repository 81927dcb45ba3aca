"""Rows that teach nothing, because they weigh zero or have no known label."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import indexable

from .._sklearn import num_samples, safe_indexing
from .labels import UNKNOWN, unknown_cells
from .mapped import is_mapped, row_slices
from .matrices import Array


def has_known_target(codes: Array, weights: np.ndarray) -> np.ndarray:
    """Return whether each row has a known cell of some weight.

    The ``weights`` are those of the rows, or of the cells.
    """
    weighs = weights.reshape(len(weights), -1) > 0
    if sparse.issparse(codes):
        return weighs[:, 0] & ((codes == UNKNOWN).sum(axis=1) < codes.shape[1])
    blocks = row_slices(*codes.shape)
    return np.concatenate([(weighs[b] & ~unknown_cells(codes[b])).any(axis=1) for b in blocks])


def rows_to_keep(X: Any, codes: Array, weights: np.ndarray) -> np.ndarray | None:
    """Return the rows that have a known, weighted cell, or None if ``X`` should stay whole.

    A memory-mapped ``X`` may be too large to copy, so its idle rows are skipped as it is read.
    If no row teaches, or the lengths differ, the fit goes on to say so.
    """
    kept = has_known_target(codes, weights)
    if kept.all() or not kept.any() or is_mapped(X) or num_samples(X) != len(kept):
        return None
    return np.flatnonzero(kept)


def take_rows(data: Any, rows: np.ndarray) -> Any:
    """Return some rows of any container that a user may pass, or None for None."""
    return None if data is None else safe_indexing(indexable(data)[0], rows)
