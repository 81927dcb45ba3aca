"""Which rows a split must keep together: those of one group, and identical ones."""

from contextlib import suppress
from pickle import PicklingError
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.utils import indexable

from .._data.bags import is_bag_sequence, stack_bags
from .._data.copies import bag_keys, first_copies, joined_groups, row_keys
from .._data.folds import check_groups
from .._sklearn import safe_indexing


def unit_ids(X: Any, groups: Any, n_rows: int, n_parts: int = 2) -> np.ndarray:
    """Number the rows from 0, so that rows of one group and identical rows share a number.

    Identical rows are not joined if that would leave too little to split into ``n_parts``.
    """
    given = check_groups(groups, n_rows)
    given = np.arange(n_rows) if given is None else given
    if X is None or not n_rows:
        return given
    [X] = indexable(X)
    return joined_groups(given, first_copies(_keys(X), lambda at: safe_indexing(X, at)), n_parts)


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
            return bag_keys(*stack_bags(X)[0])
    try:
        return row_keys(X)
    except (TypeError, PicklingError):
        # Objects that cannot be pickled cannot be compared either.
        return np.arange(len(X))
