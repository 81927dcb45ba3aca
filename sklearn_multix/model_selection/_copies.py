"""Which rows a split must keep together: those of one group, and identical ones."""

from contextlib import suppress
from pickle import PicklingError
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.utils import indexable

from .._data.bags import is_bag_sequence, stack_bags
from .._data.copies import _scramble, row_keys
from .._data.folds import check_groups
from .._sklearn import safe_indexing

# A row that recurs more than this is a common case rather than a copy: new data holds it too.
_LARGEST_SHARE, _FEW_COPIES, _MOST_COPIES_OF_CATEGORIES = 0.05, 5, 25
_SAMPLED_ROWS = 50


def unit_ids(X: Any, groups: Any, n_rows: int, n_parts: int = 2) -> np.ndarray:
    """Number the rows from 0, so that rows of one group and identical rows share a number.

    Identical rows are not joined if that would leave too little to split into ``n_parts``.
    """
    given = check_groups(groups, n_rows)
    given = np.arange(n_rows) if given is None else given
    if X is None or not n_rows:
        return given
    edges = np.ones(n_rows), (given, n_rows + _first_copies(indexable(X)[0]))
    components = connected_components(sparse.coo_array(edges, shape=(2 * n_rows, 2 * n_rows)))[1]
    joined = np.unique(components[given], return_inverse=True)[1]
    # Copies can chain most of the groups into one.
    sizes = np.bincount(joined)
    is_chained = sizes.max() > max(n_rows / 2, np.bincount(given).max() + n_rows / 10)
    return given if is_chained or len(sizes) < n_parts else joined


def _first_copies(X: Any) -> np.ndarray:
    """Return for each row the position of the first row that it is a copy of, or else its own."""
    _, first, kinds, counts = np.unique(
        _keys(X), return_index=True, return_inverse=True, return_counts=True
    )
    most = max(_LARGEST_SHARE * len(kinds), _FEW_COPIES)
    frequent = first[counts > _MOST_COPIES_OF_CATEGORIES][:_SAMPLED_ROWS]
    if len(frequent) and _has_few_values(safe_indexing(X, frequent), len(frequent)):
        most = min(most, _MOST_COPIES_OF_CATEGORIES)
    return np.where(counts[kinds] > most, np.arange(len(kinds)), first[kinds])


def _keys(X: Any) -> np.ndarray:
    """Return a number for each row, text or bag, which is equal for equal ones."""
    table = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(table, nw.DataFrame):
        is_numeric = all(dtype.is_numeric() for dtype in table.schema.dtypes())
        return row_keys(table.to_numpy() if is_numeric else X)
    if isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in "biuf":
        # No estimator takes this. It is a placeholder such as np.empty(n), or row numbers.
        return np.arange(len(X))
    # Malformed bags are for the estimator to refuse.
    with suppress(ValueError):
        if is_bag_sequence(X):
            (instances, offsets), _ = stack_bags(X)
            return np.add.reduceat(_scramble(row_keys(instances) + np.uint64(1)), offsets[:-1])
    try:
        return row_keys(X)
    except (TypeError, PicklingError):
        # Objects that cannot be pickled cannot be compared either.
        return np.arange(len(X))


def _has_few_values(rows: Any, n_rows: int) -> bool:
    """Return whether different rows are made of the same few values, as in a table of categories.

    Such rows recur by chance. Measurements and texts bring several new values or words a row.
    """
    if sparse.issparse(rows):
        rows = rows.data
    cells = rows if isinstance(rows, list) else np.ravel(rows)
    return len({word for cell in cells for word in str(cell).split()}) < 2 * n_rows
