"""Any model's predictions as one (n, L) matrix, which is sparse if it scores only candidates."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import UNKNOWN
from .._data.matrices import as_dense
from .._unwrap import final_estimator, layers, n_candidates, predicting_layer, transformed
from ._names import match_columns

USE_BINARY_RELEVANCE = (
    "Wrap a single-label classifier in sklearn_multix.baselines.BinaryRelevance, which fits "
    "each label on its observed rows."
)
SCORE_METHODS = ("predict_proba", "decision_function")


def available(estimator: Any, methods: Sequence[str]) -> list[str]:
    """Return those of ``methods`` that the estimator has."""
    return [method for method in methods if hasattr(estimator, method)]


def first_method(estimator: Any, methods: Sequence[str]) -> str:
    """Return the first of ``methods`` that the estimator has."""
    if found := available(estimator, methods):
        return found[0]
    calibrate = available(estimator, ["decision_function"]) and "predict_proba" in methods
    hint = " Wrap it in sklearn_multix.model_selection.CalibratedLabels." if calibrate else ""
    raise AttributeError(f"The model has no {' or '.join(methods)}.{hint}")


def fitted_label_names(estimator: Any) -> np.ndarray | None:
    """Return the ``label_names_`` of a classifier, also at the end of a Pipeline or inside a
    search.
    """
    return getattr(predicting_layer(estimator), "label_names_", None)


def fitted_hierarchy(estimator: Any) -> Any:
    """Return the ``hierarchy`` of a classifier, also inside a Pipeline or a search."""
    found = (getattr(layer, "hierarchy", None) for layer in layers(estimator))
    return next((hierarchy for hierarchy in found if hierarchy is not None), None)


def mean_and_std(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return a regressor's predictions and their standard deviations, also from inside a search."""
    last = final_estimator(estimator)
    parameters = inspect.signature(last.predict).parameters
    if "return_std" not in parameters and all(p.kind != p.VAR_KEYWORD for p in parameters.values()):
        raise ValueError(
            f"{type(last).__name__} gives no standard deviations: its predict has no return_std. "
            "The regressors of sklearn_multix have one."
        )
    # A search's predict takes no keywords, and a Pipeline's only if they are routed.
    return last.predict(transformed(estimator, X), return_std=True)


def in_label_order(response: Any, estimator: Any, names: Any) -> Any:
    """Return a fitted model's columns in the order of ``names``, which differs if it was frozen."""
    return match_columns(response, fitted_label_names(estimator), names)


def label_response(
    estimator: Any, method: str, X: Any, n_labels: int, names: Any = None, *, dense: bool = True
) -> Any:
    """Call a prediction method, and keep one column per label: that of the positive class.

    Unless ``dense``, a model that scores only candidates, or has a sparse output, gives CSR.
    """
    classes = getattr(estimator, "classes_", None)
    class_lists: list[Any] = classes if isinstance(classes, list) else [classes]
    if any(UNKNOWN in np.ravel(values).tolist() for values in class_lists):
        raise ValueError(f"The model took -1 (unknown) for a class. {USE_BINARY_RELEVANCE}")
    response = _predict(estimator, method, X, dense)
    if isinstance(response, list) and np.ndim(response[0]) == 2:
        if len(class_lists) != len(response):
            class_lists = [None] * len(response)
        response = np.column_stack(list(map(_positive_column, response, class_lists)))
    if sparse.issparse(response) and n_labels > 1 and not dense:
        response = sparse.csr_array(response)
    else:
        response = np.asarray(as_dense(response))
    if n_labels == 1:
        # scikit-learn's own classifiers read one label as a binary target.
        if response.ndim == 2 and response.shape[1] == 2:
            response = _positive_column(response, class_lists[0])
        response = response.reshape(len(response), -1)
    if response.ndim != 2 or response.shape[1] != n_labels:
        raise ValueError(
            f"The model's {method} has shape {response.shape}, but y has {n_labels} labels."
        )
    return in_label_order(response, estimator, names)


def _predict(estimator: Any, method: str, X: Any, dense: bool) -> Any:
    """Call the method or, where a sparse result will do, ask for the model's candidates alone."""
    if dense or not n_candidates(estimator):
        return getattr(estimator, method)(X)
    X = transformed(estimator, X, until=(model := predicting_layer(estimator)))
    return model._decide(X) if method == "predict" else model.predict_scores(X)  # noqa: SLF001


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
