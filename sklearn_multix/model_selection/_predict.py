"""Predictions for rows that the model was not fitted on."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed

from .._data.targets import MULTILABEL
from .._heads import read_targets
from .._model.routing import group_params
from .._sklearn import safe_indexing
from ..metrics._responses import first_method, label_response
from ._fitting import check_takes_unknown, fit_on_rows
from ._split import Fold, make_folds

_METHODS = ("predict", "predict_proba", "decision_function")


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = 5,
    method: str = "predict",
    params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Predict every row with a model fitted on the other folds.

    Unlike scikit-learn's function, this never recodes the labels: ``fit`` gets 1, 0 and -1
    (unknown). It gives one matrix whether the model's probabilities are a matrix or a list.

    Parameters
    ----------
    estimator : estimator
        Any multi-label classifier, Pipeline or search.
    X : array-like of length n_samples
        Whatever the estimator takes: features, texts or bags.
    y : array-like of shape (n_samples, n_labels) or (n_samples,)
        A label matrix. A 1-d target gives scikit-learn's result.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group stay in one fold, here and in the estimator's own folds.
    cv : int, splitter or list of (train, test), default=5
        A number means stratified folds, the same on every call. Each row must be tested once.
    method : {"predict", "predict_proba", "decision_function"}, default="predict"
        The method to call.
    params : dict, default=None
        Passed to ``fit``; those with one entry a sample are split with the rows.
    n_jobs : int, default=None
        Folds fitted in parallel.

    Returns
    -------
    ndarray of shape (n_samples, n_labels)

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> X, Y = np.arange(20).reshape(-1, 1), np.tile([[1, 0, 0], [0, 1, 1]], (10, 1))
    >>> cross_val_predict(KNeighborsClassifier(), X, Y, method="predict_proba").shape
    (20, 3)
    """
    if method not in _METHODS:
        raise ValueError(f"method must be one of {_METHODS}; got {method!r}.")
    X, y, groups = indexable(X, y, groups)
    head, codes = read_targets(y)
    params = {**group_params(estimator, groups), **(params or {})}
    if head.kind != MULTILABEL:
        folds = make_folds(cv, X, codes[:, 0], groups, random_state=0)
        return model_selection.cross_val_predict(
            estimator, X, y, cv=folds, method=method, params=params, n_jobs=n_jobs
        )
    check_takes_unknown(estimator, codes)
    folds = make_folds(cv, X, codes, groups, random_state=0)
    tested = np.concatenate([test for _, test in folds])
    if not np.array_equal(np.sort(tested), np.arange(len(codes))):
        raise ValueError("cross_val_predict needs a cv that tests every row exactly once.")
    fitted = predict_folds(estimator, X, codes, folds, [method], params, n_jobs)
    return np.concatenate(fitted)[np.argsort(tested)]


def predict_folds(
    estimator: Any,
    X: Any,
    y: Any,
    folds: Sequence[Fold],
    methods: Sequence[str],
    params: dict[str, Any],
    n_jobs: int | None,
) -> list[np.ndarray]:
    """For each fold's test rows, the response of the first of ``methods`` that the model has."""
    return Parallel(n_jobs=n_jobs)(
        delayed(_predict_fold)(estimator, X, y, fold, methods, params) for fold in folds
    )


def _predict_fold(
    estimator: Any, X: Any, y: Any, fold: Fold, methods: Sequence[str], params: dict[str, Any]
) -> np.ndarray:
    train, test = fold
    fitted = fit_on_rows(estimator, X, y, train, params)
    method = first_method(fitted, methods)
    return label_response(fitted, method, safe_indexing(X, test), np.shape(y)[1])
