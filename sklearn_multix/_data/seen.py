"""Hashes of some training rows, by which a model tells whether it learned from the rows at hand."""

from typing import TypedDict

import numpy as np
from scipy import sparse

from .copies import row_keys
from .inputs import Inputs, Matrix
from .typical import subsample

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 200, 2000, 2**19


class Seen(TypedDict):
    """The ``hashes`` of a sample of the ``n_rows`` training rows."""

    hashes: np.ndarray
    n_rows: int


def hash_rows(inputs: Inputs, rows: np.ndarray, earlier: Seen | None = None) -> Seen | None:
    """Return None if the model only hands its ``X`` on, so that it may hold anything."""
    X = inputs.source
    is_matrix = sparse.issparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2)
    if not is_matrix or X.dtype.kind not in "biuf":
        return None
    most = np.clip(_MOST_CELLS // max(Matrix(X).cells_per_row, 1), _FEWEST_ROWS, _MOST_ROWS)
    hashes, n_rows = _hashes(inputs, subsample(rows, int(most))), len(rows)
    if earlier is not None:
        hashes, n_rows = np.append(earlier["hashes"], hashes), n_rows + earlier["n_rows"]
    return Seen(hashes=subsample(np.unique(hashes), _MOST_ROWS), n_rows=n_rows)


def share_seen(inputs: Inputs, seen: Seen) -> float:
    """Estimate the share of these samples that trained the model."""
    found = np.isin(_hashes(inputs, np.arange(len(inputs))), seen["hashes"]).mean()
    return min(1.0, float(found) * seen["n_rows"] / len(seen["hashes"]))


def _hashes(inputs: Inputs, samples: np.ndarray) -> np.ndarray:
    """Hash each sample, or a bag's first instance.

    The values are rounded first, which hides the noise of an encoder's batches.
    """
    keys, rows = [], samples if inputs.offsets is None else inputs.offsets[samples]
    for block in map(sparse.csr_array, Matrix(inputs.source).blocks(rows)):
        block.data = (block.data.view(np.uint64) >> np.uint64(42) << np.uint64(42)).view(np.float64)
        keys.append(row_keys(block).astype(np.uint32))
    return np.concatenate(keys)
