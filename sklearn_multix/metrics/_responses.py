"""Any model's predictions for a label matrix, as one (n, L) array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import UNKNOWN
from .._unwrap import layers

USE_BINARY_RELEVANCE = (
    "Wrap a single-label classifier in sklearn_multix.baselines.BinaryRelevance, which fits "
    "each label on its observed rows."
)


def first_method(estimator: Any, methods: Sequence[str]) -> str:
    """The first of ``methods`` that the estimator has."""
    for method in methods:
        if hasattr(estimator, method):
            return method
    calibrate = hasattr(estimator, "decision_function") and "predict_proba" in methods
    hint = " Wrap it in sklearn_multix.model_selection.CalibratedLabels." if calibrate else ""
    raise AttributeError(f"The model has no {' or '.join(methods)}.{hint}")


def fitted_label_names(estimator: Any) -> np.ndarray | None:
    """The ``label_names_`` of a classifier, also at the end of a Pipeline or inside a search."""
    named = (
        layer for layer in layers(estimator) if "label_names_" in getattr(layer, "__dict__", ())
    )
    return next((layer.label_names_ for layer in named), None)


def label_response(estimator: Any, method: str, X: Any, n_labels: int) -> np.ndarray:
    """Call a prediction method, and keep one column a label: that of the positive class."""
    classes = getattr(estimator, "classes_", None)
    class_lists: list[Any] = classes if isinstance(classes, list) else [classes]
    if any(UNKNOWN in np.ravel(values).tolist() for values in class_lists):
        raise ValueError(f"The model took -1 (unknown) for a class. {USE_BINARY_RELEVANCE}")
    response = getattr(estimator, method)(X)
    if isinstance(response, list) and np.ndim(response[0]) == 2:
        if len(class_lists) != len(response):
            class_lists = [None] * len(response)
        response = np.column_stack(list(map(_positive_column, response, class_lists)))
    response = np.asarray(response.toarray() if sparse.issparse(response) else response)
    if n_labels == 1:
        # scikit-learn's own classifiers read one label as a binary target.
        if response.ndim == 2 and response.shape[1] == 2:
            response = _positive_column(response, class_lists[0])
        response = response.reshape(len(response), -1)
    if response.ndim != 2 or response.shape[1] != n_labels:
        raise ValueError(
            f"The model's {method} has shape {response.shape}, but y has {n_labels} labels."
        )
    return response


def _positive_column(probabilities: Any, classes: Any) -> np.ndarray:
    probabilities = np.asarray(probabilities)
    classes = [0, 1] if classes is None else np.asarray(classes).tolist()
    if not set(classes) <= {0, 1}:
        raise ValueError(
            f"The model was fitted on the classes {classes}, not on 0 and 1. Convert its labels "
            "with sklearn_multix.as_label_matrix."
        )
    # A label that was never positive in training has no such column, and sums to 0.
    return probabilities[:, np.equal(classes, 1)].sum(axis=1)
