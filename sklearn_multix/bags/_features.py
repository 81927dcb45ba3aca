"""Features of a whole bag, as columns that its instances share."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._data.categories import as_codes, find_categories
from .._duck import is_frame
from ._stacking import as_indexable, as_native, for_each_instance, split_instances, stack_instances


def add_features(bags: Any, features: Any) -> list[Any]:
    """Give each bag features of its own, as further columns that all its instances share.

    The result is bags like any others, so splitters, Pipelines and every model for bags take it.

    Parameters
    ----------
    bags : sequence of bags
        Each is a 2-d array, a sparse matrix, a DataFrame or a list of strings. Strings become
        the first column, called "text" in a DataFrame.
    features : array-like, sparse matrix or DataFrame of shape (n_bags, n_features) or (n_bags,)
        One row per bag, in the same order. It may have missing values and, unless sparse bags are
        to hold it, categories.

    Returns
    -------
    list of n_bags bags
        Sparse matrices if either argument is sparse, else DataFrames if either has them, and
        otherwise arrays.

    Examples
    --------
    >>> [bag.tolist() for bag in add_features([[[1], [2]], [[3]]], [40, 50])]
    [[[1, 40], [2, 40]], [[3, 50]]]
    """
    instances, offsets = stack_instances(bags)
    features = features.to_frame() if hasattr(features, "to_frame") else features
    features = as_indexable(features)
    features = features.reshape(-1, 1) if len(features.shape) == 1 else features
    if len(features.shape) != 2 or features.shape[0] != len(offsets) - 1:
        raise ValueError(
            f"There are {len(offsets) - 1} bags, but features has shape {features.shape}. It "
            "needs one row per bag."
        )
    if isinstance(instances, list):
        instances = _named_like(features, np.array(instances, dtype=object)[:, None], ["text"])
    joined = join_columns(
        as_indexable(instances), as_indexable(for_each_instance(features, offsets))
    )
    return split_instances(as_native(joined), offsets)


def join_columns(instances: Any, features: Any) -> Any:
    """Join two tables from :func:`as_indexable` side by side."""
    if sparse.issparse(instances) or sparse.issparse(features):
        return sparse.hstack([_as_sparse(instances), _as_sparse(features)], format="csr")
    if isinstance(instances, np.ndarray) and isinstance(features, np.ndarray):
        # Beside strings, NumPy would make strings of the numbers.
        is_text = "U" in (instances.dtype.kind, features.dtype.kind)
        return np.hstack([instances, features], dtype=object if is_text else None)
    left, right = _as_frame(instances, features, "x"), _as_frame(features, instances, "bag_x")
    if left.implementation != right.implementation:
        raise ValueError("The bags and their features are DataFrames of two libraries. Use one.")
    if shared := [name for name in left.columns if name in right.columns]:
        raise ValueError(f"The instances and the bags both have a column {shared[0]!r}. Rename it.")
    return nw.concat([nw.maybe_reset_index(left), nw.maybe_reset_index(right)], how="horizontal")


def _as_sparse(table: Any) -> Any:
    if sparse.issparse(table):
        return table
    table = as_native(table)
    if find_categories(table, table):
        raise ValueError(
            "Sparse bags cannot hold categories. Encode them first, with OneHotEncoder."
        )
    return sparse.csr_matrix(as_codes(table, [], table))


def _as_frame(table: Any, other: Any, prefix: str) -> Any:
    """Return a frame whose column names are all strings, since scikit-learn refuses a mixture."""
    if is_frame(table):
        return table.rename({n: f"{prefix}{n}" for n in table.columns if not isinstance(n, str)})
    return _named_like(other, table, [f"{prefix}{at}" for at in range(table.shape[1])])


def _named_like(other: Any, cells: np.ndarray, names: list[str]) -> Any:
    """Return the cells as a frame of the same library as ``other``, if that is a frame."""
    if not is_frame(other):
        return cells
    columns = cells.T.tolist() if cells.dtype == object else cells.T
    return nw.from_dict(dict(zip(names, columns, strict=True)), backend=other.implementation)
