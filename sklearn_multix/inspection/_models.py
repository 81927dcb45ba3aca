"""What the displays need from a fitted model, which may sit in a Pipeline, search or wrapper."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._data.labels import in_order, label_names
from .._data.lists import tags_to_matrix
from .._data.targets import MULTICLASS, MULTIOUTPUT
from .._heads import MixedHead
from .._model.estimator import Estimator
from .._unwrap import layers, transformed
from ..metrics._responses import fitted_label_names


def unwrap(estimator: Any, X: Any = None, *, wrappers: bool = True) -> tuple[Any, Any]:
    """Return the classifier at the end, and ``X`` as it reaches it.

    ``wrappers`` also looks inside those that tune thresholds or calibrate.
    """
    for layer in layers(estimator):
        check_is_fitted(layer)
        if not wrappers and isinstance(layer, Estimator):
            break
    return layer, None if X is None else transformed(estimator, X, until=layer)


def require_model(model: Any, attribute: str, needed: str) -> None:
    if not hasattr(model, attribute):
        raise ValueError(f"This needs {needed}; got {type(model).__name__}.")


def names_of(estimator: Any, count: int, given: Any, Y: Any = None) -> list[Any]:
    """Return the given label names, or else the model's, a DataFrame's, or the positions."""
    fitted = (fitted_label_names(estimator), label_names(Y), range(count))
    names = np.asarray(next(n for n in (given, *fitted) if n is not None), dtype=object).tolist()
    if len(names) != count:
        raise ValueError(f"label_names has {len(names)} names, but {count} are needed.")
    return names


def output_names(estimator: Any, count: int, given: Any) -> list[Any]:
    """Return a name for each column of the probabilities: a label, a class or a number."""
    model, _ = unwrap(estimator)
    if given is None and model.target_type_ == MULTICLASS:
        given = model.classes_
    elif given is None and model.target_type_ in (MULTIOUTPUT, MixedHead.kind):
        outputs = zip(names_of(estimator, len(model.classes_), None), model.classes_, strict=True)
        given = []
        for output, values in outputs:
            given += [output] if values is None else [f"{output}={value}" for value in values]
    return names_of(estimator, count, given)


def as_fitted_labels(estimator: Any, Y: Any, n_labels: int) -> Any:
    """Return a label matrix or lists of tags with the model's columns, in the model's order."""
    names = fitted_label_names(estimator)
    Y = in_order(tags_to_matrix(Y, names), names, "Y")
    if np.shape(Y)[1:] != (n_labels,):
        raise ValueError(f"Y has shape {np.shape(Y)}, but the model has {n_labels} labels.")
    return Y


def position_of(label: Any, names: list[Any]) -> int:
    """Return the place of a name, or else of a position."""
    if label in names:
        return names.index(label)
    if isinstance(label, Integral) and 0 <= int(label) < len(names):
        return int(label)
    raise ValueError(
        f"There is no label {label!r}. Give a position below {len(names)}, or a name; the first "
        f"are {names[:5]}."
    )


def positions_of(labels: Any, names: list[Any]) -> np.ndarray:
    if np.ndim(labels) != 1 or len(labels) == 0:
        raise ValueError(f"labels must be a list of names or positions; got {labels!r}.")
    return np.array([position_of(label, names) for label in labels])
