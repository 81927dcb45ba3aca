"""Bags from a long table with a row for each instance."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._data.bags import offsets_of
from .._data.labels import UNKNOWN, as_label_matrix, cells_and_missing, compact
from .._duck import column_names
from ._features import join_columns
from ._stacking import as_indexable, as_native, for_each_instance, split_instances


def from_table(
    table: Any,
    bag_id: Any,
    *,
    labels: Any = None,
    combine: str = "same",
    bag_features: Any = None,
    return_X_y: bool = False,
) -> Any:
    """Group a table with one row per instance into bags.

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
        A second table, with one row per bag in any order and the ``bag_id`` column. Its other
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
        raise ValueError(f"combine must be 'same' or 'any'; got {combine!r}.")
    table = as_indexable(table)
    if len(table.shape) != 2 or table.shape[0] == 0:
        raise ValueError(f"table needs one row per instance, but has shape {table.shape}.")
    names = column_names(table)
    label_columns = [] if labels is None else _positions(names, labels, "labels")
    id_column = _positions(names, bag_id, "bag_id") if np.ndim(bag_id) == 0 else []
    features = sorted(set(range(len(names))) - {*label_columns, *id_column})

    row_ids = as_native(table[:, id_column]) if id_column else bag_id
    ids, order, offsets = _group(row_ids, table.shape[0])
    table = table[order]
    target = None
    if labels is not None:
        cells = as_native(table[:, label_columns])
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
        instances = join_columns(instances, as_indexable(for_each_instance(shared, offsets)))
        added = range(len(names), len(names) + shared.shape[1])
        feature_names = list(getattr(instances, "columns", [*feature_names, *added]))
    bags = split_instances(as_native(instances), offsets)
    if return_X_y:
        return bags, target
    return Bunch(
        data=bags,
        target=target,
        bag_ids=ids,
        feature_names=feature_names,
        label_names=[names[column] for column in label_columns],
    )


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
    """Return the distinct ids, the order that groups the rows by bag, and the bags' offsets."""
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
    """Return the features in the order of the bags, without the id."""
    table = as_indexable(bag_features)
    if np.ndim(bag_id) or len(table.shape) != 2:
        raise ValueError(
            "bag_features is a table that is matched by the column that bag_id names. For "
            "features that are in the order of the bags, use add_features."
        )
    names = column_names(table)
    if bag_id not in names:
        raise ValueError(f"bag_features lacks the column {bag_id!r} that names each row's bag.")
    at = names.index(bag_id)
    theirs, order, offsets = _group(as_native(table[:, [at]]), table.shape[0])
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
