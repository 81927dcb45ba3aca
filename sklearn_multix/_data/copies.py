"""Rows that are copies of each other, and so would leak from training into validation."""

from typing import Any

import joblib
import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .inputs import Inputs, Matrix

# A row that recurs more than this is a common case rather than a copy: new data holds it too.
_MOST_COPIES, _LARGEST_SHARE = 25, 0.05


def copy_ids(inputs: Inputs, counted: Any = np.s_[:]) -> np.ndarray:
    """Number the samples from 0, so that identical ones share a number.

    Only the ``counted`` samples, given in order, can be copies.
    """
    keys = row_keys(inputs.source)
    if inputs.offsets is not None:
        keys = np.add.reduceat(_scramble(keys), inputs.offsets[:-1])
    ids = np.arange(len(keys))
    keys, samples = keys[counted], ids[counted]
    _, first, kind, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    common = counts[kind] > min(_MOST_COPIES, _LARGEST_SHARE * len(keys))
    ids[counted] = np.where(common, samples, samples[first[kind]])
    return np.unique(ids, return_inverse=True)[1]


def row_keys(X: Any) -> np.ndarray:
    """Return a key for each row, which is equal for equal rows, whether dense or sparse."""
    is_matrix = sparse.issparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2)
    if not is_matrix or X.dtype.kind in "OUS":
        table = nw.from_native(X, eager_only=True, pass_through=True)
        rows = map(repr, table.iter_rows()) if isinstance(table, nw.DataFrame) else X
        seen: dict[Any, int] = {}
        texts = (row if isinstance(row, str) else joblib.hash(row) for row in rows)
        return np.array([seen.setdefault(text, len(seen)) for text in texts], dtype=np.uint64)
    salts, keys = np.random.default_rng(0).integers(2**63, size=X.shape[1], dtype=np.uint64), []
    for block in map(sparse.csr_array, Matrix(X).blocks(np.arange(X.shape[0]))):
        cells = _scramble(_scramble(block.data.view(np.uint64)) + salts[block.indices])
        keys.append(np.diff(np.append(np.uint64(0), cells.cumsum())[block.indptr]))
    return np.concatenate(keys)


def _scramble(words: np.ndarray) -> np.ndarray:
    """Mix the bits of each word, so that different rows almost never have the same sum."""
    words = (words ^ (words >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return words ^ (words >> np.uint64(29))
