"""MATLAB files with a row for each instance and the id of its bag, such as PRTools' data sets."""

from typing import Any

import numpy as np

from ..bags import from_table
from ._arrays import as_features, is_numeric
from ._columns import as_list
from ._declared import declared_array
from ._label_matrix import dense
from ._matlab_variables import is_cell, is_text
from ._source import FileError, Source
from ._targets import numeric_target

_ID_NAMES = ("milbag", "bag_ids", "bag_id", "bagids", "bagid")
_LABEL_NAMES = ("nlab", "labels", "label", "y", "bag_labels", "targets", "target")


def group_instances(
    variables: dict[str, Any], candidates: list[str], source: Source
) -> dict[str, Any] | None:
    """Return the bags, or None unless the file has one feature matrix and an id for each row."""
    features, ids = as_list(source.features) or candidates, _first(variables, _ID_NAMES)
    if ids is None or len(features) != 1 or not is_numeric(variables.get(features[0])):
        return None
    X, row_ids = as_features(variables[features[0]], features[0]), _vector(variables[ids])
    if len(row_ids) not in X.shape:
        raise FileError(f"{ids!r} needs the id of a bag for each row of {features[0]!r}.")
    bags = from_table(X if X.shape[0] == len(row_ids) else as_features(X.T, features[0]), row_ids)
    width = bags.data[0].shape[1]
    found = {"data": bags.data, "bag_ids": bags.bag_ids, "feature_names": range(width)}
    if source.unlabelled:
        return found

    name = next(iter(as_list(source.labels)), None) or _first(variables, _LABEL_NAMES)
    if name not in variables or is_cell(variables[name]):
        raise FileError("It is not clear which variable holds the labels. Name it with labels=.")
    Y = _labels(variables, name)
    if len(Y) not in (len(row_ids), len(bags.data)):
        Y = Y.T
    if len(Y) == len(row_ids):
        groups = from_table(np.arange(len(Y))[:, None], row_ids).data
        Y = np.array([_of_bag(Y[rows[:, 0]], name, source) for rows in groups])
    elif len(Y) != len(bags.data):
        raise FileError(f"{name!r} has a label neither for each instance nor for each bag.")
    elif bags.bag_ids.dtype.kind in "iuf":
        # Numbered bags have their labels in the order of the numbers.
        Y = Y[bags.bag_ids.argsort().argsort()]
    return found | matlab_target(Y, source)


def matlab_target(Y: Any, source: Source) -> dict[str, Any]:
    """Return the target of a matrix with a row for each sample, in which -1 may mean no."""
    if source.declared:
        return declared_array(Y, source)
    if Y.shape[1] > 1:
        return numeric_target(Y, source, signed=True) | {"label_names": range(Y.shape[1])}
    y = dense(Y)[:, 0]
    y = (y + 1) // 2 if is_numeric(y) and np.isin(y, (-1, 1)).all() else y
    return numeric_target(y, source) | {"label_names": ["label"]}


def _first(variables: dict[str, Any], names: tuple[str, ...]) -> str | None:
    by_field = {name.lower().rpartition(".")[2]: name for name in variables}
    usable = (by_field[n] for n in names if n in by_field and 0 not in variables[by_field[n]].shape)
    return next(usable, None)


def _vector(value: Any) -> np.ndarray:
    """Return a flat array, without the spaces with which MATLAB pads a character matrix."""
    if is_cell(value):
        value = np.array(["".join(map(str, np.ravel(cell))) for cell in value.flat])
    value = dense(value)
    return np.char.strip(value.ravel()) if is_text(value) else value.ravel()


def _labels(variables: dict[str, Any], name: str) -> np.ndarray:
    """Return the labels, which may be transposed.

    PRTools' ``nlab`` counts from 1 into ``lablist``.
    """
    value = variables[name]
    classes = variables.get(name.removesuffix("nlab") + "lablist")
    if name.endswith("nlab") and classes is not None and 0 not in classes.shape:
        classes = _vector(classes.flat[0] if is_cell(classes) and classes.ndim == 2 else classes)
        if not np.isin(_vector(value), np.arange(len(classes)) + 1).all():
            raise FileError(f"{name!r} has instances without a class. Pass labels=[] to read them.")
        value = classes[_vector(value).astype(np.intp) - 1]
    if is_text(value):
        words = _vector(value)[:, None]
        return (words == "positive") * 1 if {*words.flat} <= {"positive", "negative"} else words
    value = dense(value)
    return value.reshape(len(value), -1)


def _of_bag(Y: np.ndarray, name: str, source: Source) -> np.ndarray:
    """Return a bag's label, which is positive if that of any instance is."""
    if is_numeric(Y) and np.isin(Y, (-1, 0, 1)).all() and not source.declared:
        return Y.max(axis=0)
    if not np.array_equal(np.broadcast_to(Y[0], Y.shape), Y, equal_nan=is_numeric(Y)):
        raise FileError(f"The instances of a bag differ in their class in {name!r}.")
    return Y[0]
