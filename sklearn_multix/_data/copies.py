"""Rows that are copies of each other, and so would leak from training into validation."""

from collections.abc import Callable
from typing import Any

import joblib
import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .inputs import Inputs, Matrix

# A row that recurs more than this is a common case rather than a copy: new data holds it too.
LARGEST_SHARE, FEW_COPIES, MOST_COPIES_OF_CATEGORIES = 0.05, 5, 25
_SAMPLED_ROWS = 50


def copy_ids(inputs: Inputs, counted: Any = np.s_[:]) -> np.ndarray:
    """Number the samples from 0, so that identical ones share a number.

    Only the ``counted`` samples, given in order, can be copies.
    """
    X, ids = inputs.source, np.arange(len(inputs))
    keys = row_keys(X) if inputs.offsets is None else bag_keys(X, inputs.offsets)
    samples = ids[counted].copy()
    ids[counted] = samples[first_copies(keys[counted], lambda at: inputs.take(samples[at]).source)]
    return np.unique(ids, return_inverse=True)[1]


def first_copies(keys: np.ndarray, rows_at: Callable[[np.ndarray], Any]) -> np.ndarray:
    """Return for each row the position of the first row that it is a copy of, or else its own."""
    _, first, kinds, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    most = max(LARGEST_SHARE * len(keys), FEW_COPIES)
    frequent = first[counts > MOST_COPIES_OF_CATEGORIES][:_SAMPLED_ROWS]
    if len(frequent) and _has_few_values(rows_at(frequent), len(frequent)):
        most = min(most, MOST_COPIES_OF_CATEGORIES)
    return np.where(counts[kinds] > most, np.arange(len(keys)), first[kinds])


def joined_groups(
    groups: np.ndarray, copies: np.ndarray, n_parts: int = 2, counted: Any = np.s_[:]
) -> np.ndarray:
    """Join the groups that hold copies of one row, and number them from 0.

    Nothing is joined if the ``counted`` rows could then hardly be split into ``n_parts``.
    """
    n = len(groups)
    links = sparse.coo_array((np.ones(n), (groups, n + copies)), shape=(2 * n, 2 * n))
    joined = np.unique(connected_components(links)[1][groups], return_inverse=True)[1]
    before, after = np.bincount(groups[counted]), np.bincount(joined[counted])
    if np.count_nonzero(after) < n_parts:
        return groups
    # Copies can chain most of the groups into one.
    is_chained = after.max() > max(after.sum() / 2, before.max() + after.sum() / 10)
    return groups if is_chained else joined


def bag_keys(instances: Any, offsets: np.ndarray) -> np.ndarray:
    """Return a key for each bag, which is equal for bags of equal instances in any order."""
    return np.add.reduceat(_scramble(row_keys(instances) + np.uint64(1)), offsets[:-1])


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


def _has_few_values(rows: Any, n_rows: int) -> bool:
    """Return whether different rows are made of the same few values, as in a table of categories.

    Such rows recur by chance. Measurements and texts bring several new values or words a row.
    """
    if sparse.issparse(rows):
        rows = rows.data
    cells = rows if isinstance(rows, list) else np.ravel(rows)
    return len({word for cell in cells for word in str(cell).split()}) < 2 * n_rows
