"""Make bags of instances from a long table, and transform them in a Pipeline."""

from itertools import chain, pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Bunch, Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._data.bags import is_bag_sequence, offsets_of, summarise
from ._data.categories import as_codes, find_categories
from ._data.labels import UNKNOWN, as_label_matrix, cells_and_missing, compact
from ._sklearn import HasMethods, fit_context

__all__ = ["BagSummary", "InstanceTransformer", "add_features", "from_table"]


def from_table(
    table: Any,
    bag_id: Any,
    *,
    labels: Any = None,
    combine: str = "same",
    bag_features: Any = None,
    return_X_y: bool = False,
) -> Any:
    """Group a table with one row an instance into bags.

    Bags come in the order of their first rows, and the rows of a bag need not be adjacent.

    Parameters
    ----------
    table : DataFrame, array-like or sparse matrix of shape (n_instances, n_columns)
        Every column but the id and the labels is a feature. A DataFrame is pandas' or Polars'.
    bag_id : str, int or array-like of shape (n_instances,)
        The column that names each row's bag, or the ids themselves. Columns go by name in a
        DataFrame, and otherwise by position.
    labels : str, int or list of them, default=None
        One column gives a 1-d target, and a list of columns a label matrix. It is enough for one
        row of a bag to hold the label.
    combine : {"same", "any"}, default="same"
        With "same", rows of a bag that disagree on a label raise. With "any", the labels belong
        to the instances: a bag is 1 if any row is 1, 0 if all are 0, and otherwise unknown.
    bag_features : DataFrame or array-like, default=None
        A second table, with one row a bag in any order and the ``bag_id`` column. Its other
        columns join every instance of that bag, as in :func:`add_features`.
    return_X_y : bool, default=False
        Return ``(data, target)`` instead of a Bunch.

    Returns
    -------
    Bunch or tuple
        data : list of bags, each of the same type as ``table``
        target : ndarray of shape (n_bags,) or (n_bags, n_labels), or None without ``labels``
        bag_ids : ndarray of shape (n_bags,)
        feature_names, label_names : list, the columns' names or positions

    Examples
    --------
    >>> rows = [[7, 1, 0.5], [3, 0, 0.1], [7, 1, 0.9]]
    >>> found = from_table(rows, bag_id=0, labels=[1])
    >>> [bag.tolist() for bag in found.data], found.target.tolist()
    ([[[0.5], [0.9]], [[0.1]]], [[1], [0]])
    """
    if combine not in ("same", "any"):
        raise ValueError(f"combine is 'same' or 'any'; got {combine!r}.")
    table = _indexable(table)
    if len(table.shape) != 2 or table.shape[0] == 0:
        raise ValueError(f"table needs one row an instance, but has shape {table.shape}.")
    names = list(getattr(table, "columns", range(table.shape[1])))
    label_columns = [] if labels is None else _positions(names, labels, "labels")
    id_column = _positions(names, bag_id, "bag_id") if np.ndim(bag_id) == 0 else []
    features = sorted(set(range(len(names))) - {*label_columns, *id_column})

    row_ids = _native(table[:, id_column]) if id_column else bag_id
    ids, order, offsets = _group(row_ids, table.shape[0])
    table = table[order]
    target = None
    if labels is not None:
        cells = _native(table[:, label_columns])
        if np.ndim(labels) == 0 and combine == "same":
            target = _bag_classes(cells, offsets, ids)
        else:
            target = _bag_labels(as_label_matrix(cells), offsets, ids, combine)
        if np.ndim(labels) == 0 and combine == "any":
            _require_class(target[:, 0] != UNKNOWN, ids)
            target = target[:, 0]
    instances, feature_names = table[:, features], [names[column] for column in features]
    if bag_features is not None:
        shared = _rows_of_bags(bag_features, bag_id, ids)
        instances = _beside(instances, _indexable(_repeat(shared, offsets)))
        added = range(len(names), len(names) + shared.shape[1])
        feature_names = list(getattr(instances, "columns", [*feature_names, *added]))
    bags = _split(_native(instances), offsets)
    if return_X_y:
        return bags, target
    return Bunch(
        data=bags,
        target=target,
        bag_ids=ids,
        feature_names=feature_names,
        label_names=[names[column] for column in label_columns],
    )


def add_features(bags: Any, features: Any) -> list[Any]:
    """Give each bag features of its own, as further columns that all its instances share.

    The result is bags like any others, so splitters, Pipelines and every model for bags take it.

    Parameters
    ----------
    bags : sequence of bags
        Each is a 2-d array, a sparse matrix, a DataFrame or a list of strings. Strings become
        the first column, called "text" in a DataFrame.
    features : array-like, sparse matrix or DataFrame of shape (n_bags, n_features) or (n_bags,)
        One row a bag, in the same order. It may have gaps and, unless sparse bags are to hold
        it, categories.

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
    instances, offsets = _stack(bags)
    features = features.to_frame() if hasattr(features, "to_frame") else features
    features = _indexable(features)
    features = features.reshape(-1, 1) if len(features.shape) == 1 else features
    if len(features.shape) != 2 or features.shape[0] != len(offsets) - 1:
        raise ValueError(
            f"There are {len(offsets) - 1} bags, but features has shape {features.shape}. It "
            "needs one row a bag."
        )
    if isinstance(instances, list):
        instances = _named_like(features, np.array(instances, dtype=object)[:, None], ["text"])
    joined = _beside(_indexable(instances), _indexable(_repeat(features, offsets)))
    return _split(_native(joined), offsets)


class InstanceTransformer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Apply a transformer to the instances of all bags, and keep them in their bags.

    Parameters
    ----------
    transformer : transformer
        Cloned and fitted on the stacked instances, each with its bag's target. It may change the
        columns, but must return one row an instance.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone.
    n_features_in_ : int
        The instances' width, if ``transformer_`` records it.
    feature_names_in_ : ndarray of str
        The instances' column names, if ``transformer_`` records them.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> reviews = [["Slow start.", "Great ending."], ["Great cast."]]
    >>> [bag.shape for bag in InstanceTransformer(TfidfVectorizer()).fit_transform(reviews)]
    [(2, 5), (1, 5)]
    """

    _parameter_constraints: dict = {"transformer": [HasMethods(["fit", "transform"])]}

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None) -> "InstanceTransformer":
        """Fit the transformer on all instances.

        Parameters
        ----------
        X : sequence of bags
            Each bag is a 2-d array, a sparse matrix, a DataFrame or a list of strings. One 2-d
            ``X`` is one instance a bag.
        y : array-like of shape (n_bags,) or (n_bags, n_labels), default=None
            The bags' targets.

        Returns
        -------
        self
        """
        instances, offsets = _stack(X)
        self.transformer_ = clone(self.transformer).fit(instances, _repeat(y, offsets))
        return self

    @fit_context(prefer_skip_nested_validation=False)
    def fit_transform(self, X: Any, y: Any = None) -> list[Any]:
        """Fit and transform in one pass. The arguments are those of ``fit``."""
        if not hasattr(self.transformer, "fit_transform"):
            return self.fit(X, y).transform(X)
        instances, offsets = _stack(X)
        self.transformer_ = clone(self.transformer)
        return _split(self.transformer_.fit_transform(instances, _repeat(y, offsets)), offsets)

    def transform(self, X: Any) -> list[Any]:
        """Transform every instance.

        Parameters
        ----------
        X : sequence of bags
            As in ``fit``.

        Returns
        -------
        list of n_bags arrays, sparse matrices or DataFrames
        """
        check_is_fitted(self)
        instances, offsets = _stack(X)
        return _split(self.transformer_.transform(instances), offsets)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the transformed instances' columns."""
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out(input_features)

    @property
    def n_features_in_(self) -> int:
        return self.transformer_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.transformer_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags


class BagSummary(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn each bag into one row, for a model that takes no bags.

    The row holds each feature's mean over the instances, then the minima, then the maxima.

    Attributes
    ----------
    n_features_in_ : int
        The instances' width.
    feature_names_in_ : ndarray of str
        The instances' column names, if they have any.

    Examples
    --------
    >>> BagSummary().fit_transform([[[1], [5]], [[2]]]).tolist()
    [[3.0, 1.0, 5.0], [2.0, 2.0, 2.0]]
    """

    def fit(self, X: Any, y: Any = None) -> "BagSummary":
        """Record the features of ``X``, a sequence of bags of numbers. ``y`` is ignored."""
        validate_data(self, _stack(X)[0], accept_sparse="csr")
        return self

    def transform(self, X: Any) -> Any:
        """A matrix of shape (n_bags, 3 * n_features): CSR if the bags are sparse."""
        check_is_fitted(self)
        instances, offsets = _stack(X)
        instances = validate_data(self, instances, accept_sparse="csr", reset=False)
        return summarise(instances, offsets)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags


def _indexable(table: Any) -> Any:
    """An array, CSR matrix or narwhals frame, all of which take ``[rows, columns]`` by position."""
    if isinstance(table, nw.DataFrame) or nw.dependencies.is_into_dataframe(table):
        return nw.from_native(table, eager_only=True)
    return table.tocsr() if sparse.issparse(table) else np.asarray(table)


def _native(table: Any) -> Any:
    return nw.to_native(table, pass_through=True)


def _positions(names: list[Any], wanted: Any, option: str) -> list[int]:
    positions = {name: position for position, name in enumerate(names)}
    wanted = [wanted] if np.ndim(wanted) == 0 else list(wanted)
    absent = [name for name in wanted if name not in positions]
    if absent:
        raise ValueError(
            f"{option} names the column {absent[0]!r}, which the table lacks. "
            f"Its columns start with {names[:10]}."
        )
    return [positions[name] for name in wanted]


def _group(bag_id: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct ids, the order that puts each bag's rows together, and the bags' offsets."""
    ids, missing = (array.ravel() for array in cells_and_missing(bag_id))
    if len(ids) != n_rows:
        raise ValueError(f"bag_id holds {len(ids)} ids, but the table has {n_rows} rows.")
    if missing.any():
        raise ValueError(f"Row {missing.argmax()} has no bag id. Fill it in, or drop the row.")
    seen: dict[Any, int] = {}
    codes = np.array([seen.setdefault(name, len(seen)) for name in ids.tolist()])
    order, offsets = np.argsort(codes, kind="stable"), offsets_of(np.bincount(codes))
    return ids[order[offsets[:-1]]], order, offsets


def _rows_of_bags(bag_features: Any, bag_id: Any, ids: np.ndarray) -> Any:
    """The features in the order of the bags, without the id."""
    table = _indexable(bag_features)
    if np.ndim(bag_id) or len(table.shape) != 2:
        raise ValueError(
            "bag_features is a table that is matched by the column that bag_id names. For "
            "features that are in the order of the bags, use add_features."
        )
    names = list(getattr(table, "columns", range(table.shape[1])))
    if bag_id not in names:
        raise ValueError(f"bag_features lacks the column {bag_id!r} that names each row's bag.")
    at = names.index(bag_id)
    theirs, order, offsets = _group(_native(table[:, [at]]), table.shape[0])
    if len(theirs) < table.shape[0]:
        repeated = theirs[np.diff(offsets).argmax()]
        raise ValueError(f"bag_features has several rows for bag {repeated}. Keep one.")
    rows = dict(zip(theirs.tolist(), order.tolist(), strict=True))
    if lacking := [name for name in ids.tolist() if name not in rows]:
        raise ValueError(
            f"bag_features has no row for bag {lacking[0]!r}. Add one, which may hold NaN."
        )
    others = [column for column in range(len(names)) if column != at]
    return table[[rows[name] for name in ids.tolist()]][:, others]


def _beside(instances: Any, features: Any) -> Any:
    """Two tables from :func:`_indexable` as one."""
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
    table = _native(table)
    if find_categories(table, table):
        raise ValueError(
            "Sparse bags cannot hold categories. Encode them first, with OneHotEncoder."
        )
    return sparse.csr_matrix(as_codes(table, [], table))


def _as_frame(table: Any, other: Any, prefix: str) -> Any:
    """Its columns named by strings, without which scikit-learn refuses a mixture."""
    if hasattr(table, "columns"):
        return table.rename({n: f"{prefix}{n}" for n in table.columns if not isinstance(n, str)})
    return _named_like(other, table, [f"{prefix}{at}" for at in range(table.shape[1])])


def _named_like(other: Any, cells: np.ndarray, names: list[str]) -> Any:
    """A frame of the same library as ``other``, if that is one."""
    if not hasattr(other, "columns"):
        return cells
    columns = cells.T.tolist() if cells.dtype == object else cells.T
    return nw.from_dict(dict(zip(names, columns, strict=True)), backend=other.implementation)


def _bag_classes(column: Any, offsets: np.ndarray, ids: np.ndarray) -> np.ndarray:
    cells, missing = (array.ravel() for array in cells_and_missing(column))
    bag = np.repeat(np.arange(len(ids)), np.diff(offsets))[~missing]
    cells = cells[~missing]
    _require_class(np.bincount(bag, minlength=len(ids)) > 0, ids)
    classes = cells[np.unique(bag, return_index=True)[1]]
    _require_agreement(bag[cells != classes[bag]], ids)
    return classes


def _bag_labels(Y: np.ndarray, offsets: np.ndarray, ids: np.ndarray, combine: str) -> np.ndarray:
    positive, negative, unknown = (
        np.logical_or.reduceat(value == Y, offsets[:-1]) for value in (1, 0, UNKNOWN)
    )
    if combine == "same":
        _require_agreement(np.flatnonzero((positive & negative).any(axis=1)), ids)
    else:
        negative &= ~unknown
    return compact(np.select([positive, negative], [1, 0], UNKNOWN))


def _require_class(has_class: np.ndarray, ids: np.ndarray) -> None:
    if not has_class.all():
        raise ValueError(
            f"The class of bag {ids[has_class.argmin()]} is unknown. Drop the bag, or pass "
            "labels as a list, which gives a label matrix with unknown cells."
        )


def _require_agreement(disagreeing: np.ndarray, ids: np.ndarray) -> None:
    if len(disagreeing):
        raise ValueError(
            f"The rows of bag {ids[disagreeing[0]]} disagree on a label. If the labels belong to "
            "the instances, group them with bags.from_table(..., combine='any')."
        )


def _stack(X: Any) -> tuple[Any, np.ndarray]:
    """All instances in one container of the bags' own type, and the bags' offsets."""
    if sparse.issparse(X) or hasattr(X, "columns"):
        return X, np.arange(X.shape[0] + 1)
    bags = list(X)
    if not bags:
        raise ValueError("X holds no bags.")
    for index, bag in enumerate(bags):
        if isinstance(bag, str) or not hasattr(bag, "__len__"):
            raise ValueError(
                f"Bag {index} is one {type(bag).__name__}, but a bag is a sequence of instances. "
                "Split each text into a list of sentences, or each sample into rows."
            )
    sizes = [bag.shape[0] if sparse.issparse(bag) else len(bag) for bag in bags]
    if 0 in sizes:
        raise ValueError(
            f"Bag {sizes.index(0)} is empty. Drop it and its label, or give it an instance."
        )
    first = bags[0]
    if not hasattr(first, "columns") and isinstance(next(iter(first)), str | bytes | dict):
        return list(chain.from_iterable(bags)), offsets_of(sizes)
    if not is_bag_sequence(bags):
        return np.asarray(X), np.arange(len(bags) + 1)
    return _stack_matrices([_indexable(bag) for bag in bags]), offsets_of(sizes)


def _stack_matrices(bags: list[Any]) -> Any:
    named = all(hasattr(bag, "columns") for bag in bags)
    for index, bag in enumerate(bags):
        if bag.shape[1:] != bags[0].shape[1:] or (named and bag.columns != bags[0].columns):
            raise ValueError(
                f"Bag {index}, of shape {bag.shape}, has other columns than bag 0, of shape "
                f"{bags[0].shape}. Every instance needs the same features."
            )
    if named:
        return nw.maybe_reset_index(nw.concat(bags)).to_native()
    bags = [bag.to_numpy() if hasattr(bag, "columns") else bag for bag in bags]
    if any(sparse.issparse(bag) for bag in bags):
        return sparse.vstack([sparse.csr_matrix(bag) for bag in bags], format="csr")
    return np.concatenate(bags)


def _repeat(y: Any, offsets: np.ndarray) -> Any:
    if y is None:
        return None
    y = _indexable(y)
    if y.shape[0] != len(offsets) - 1:
        raise ValueError(f"X holds {len(offsets) - 1} bags, but y has {y.shape[0]} rows.")
    return _native(y[np.repeat(np.arange(y.shape[0]), np.diff(offsets))])


def _split(instances: Any, offsets: np.ndarray) -> list[Any]:
    instances = _indexable(instances)
    if instances.shape[0] != offsets[-1]:
        raise ValueError(
            f"The transformer returned {instances.shape[0]} rows for {offsets[-1]} instances. "
            "It must keep one row an instance."
        )
    return [_native(instances[start:end]) for start, end in pairwise(offsets.tolist())]
