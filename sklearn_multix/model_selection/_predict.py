"""Predictions for rows that the model was not fitted on."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import model_selection
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed

from .._data.censoring import with_bounds
from .._data.labels import label_names
from .._data.matrices import Array
from .._data.sparse_labels import as_sparse_labels
from .._data.targets import MULTILABEL
from .._heads import read_targets
from .._heads.soft import as_soft_labels
from .._memory import check_fits
from .._model.routing import group_params
from .._sklearn import num_samples, safe_indexing
from .._unwrap import final_estimator
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT, as_measurements, declared_kind
from ..metrics._predictions import Predictions
from ..metrics._responses import first_method, label_response
from ._fitting import check_takes_unknown, fit_on_rows, keeps_labels_sparse
from ._regressors import fit_regressor
from ._split import Fold, make_folds, with_grouped_searches

_METHODS = ("predict", "predict_proba", "decision_function")
_ONLY_LABELS_ARE_SPARSE = "sparse_output is for a label matrix. Leave it out."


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
    return_std: bool = False,
    sparse_output: bool = False,
) -> Any:
    """Predict every row with a model fitted on the other folds.

    Unlike scikit-learn's function, this never recodes the labels: ``fit`` gets 1, 0 and -1
    (unknown). It gives one matrix whether the model's probabilities are a matrix or a list.

    Parameters
    ----------
    estimator : estimator
        Any classifier or regressor, Pipeline or search. Another library's regressor that cannot
        take ``y`` whole is fitted once per target, on the rows where that is known.
    X : array-like of length n_samples
        Whatever the estimator takes: features, texts or bags.
    y : array-like or sparse matrix of shape (n_samples, n_labels) or (n_samples,)
        A label matrix; or numbers, soft labels or a mixed DataFrame, if the estimator takes
        those. 1-d classes give scikit-learn's result on the same folds. The columns of the result
        are those of ``y``, to which a ``FrozenEstimator``'s labels are matched by name.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group stay in one fold, here and in the estimator's own folds.
    cv : int, splitter or list of (train, test), default=5
        A number means stratified folds, the same on every call. Each row must be tested once.
        Identical rows stay in one fold, unless this is a list.
    method : {"predict", "predict_proba", "decision_function"}, default="predict"
        The method to call.
    params : dict, default=None
        Passed to ``fit``; those with one entry per sample are split with the rows.
    n_jobs : int, default=None
        Folds fitted in parallel.
    return_std : bool, default=False
        Also return a regressor's standard deviations.
    sparse_output : bool, default=False
        Return a ``csr_array``, for a label matrix. Of a model that scores only some candidate
        labels a row, it holds their probabilities alone. "predict" also follows the model's own
        ``sparse_output``.

    Returns
    -------
    ndarray of shape (n_samples, n_labels)
        For a regressor it has the shape of ``y``, and ``return_std`` makes it a pair. For mixed
        targets it is a DataFrame.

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
    kind, names = declared_kind(estimator), label_names(y)
    if return_std and kind != CONTINUOUS:
        raise ValueError("return_std is for regressors. A classifier has method='predict_proba'.")
    if kind in (CONTINUOUS, MIXED) and method != "predict":
        raise ValueError(f"With {kind} targets, method must be 'predict'; got {method!r}.")
    if sparse_output and kind in (CONTINUOUS, MIXED):
        raise ValueError(_ONLY_LABELS_ARE_SPARSE)
    estimator = with_grouped_searches(estimator, X, groups)
    params = {**group_params(estimator, groups), **(params or {})}

    if kind == CONTINUOUS:
        y, sides = as_measurements(y)
        folds, order = partition(cv, X, y, groups)
        fit = partial(
            fit_regressor, estimator, X, with_bounds(y, sides), params=params, names=names
        )
        predict = partial(_predict_numbers, names=names, with_std=return_std)
        parts = _each_fold(fit, predict, X, folds, n_jobs)
        mean, *std = np.concatenate(parts, axis=1)[:, order].reshape(-1, *y.shape)
        return (mean, *std) if return_std else mean
    if kind == MIXED:
        folds, order = partition(cv, X, y, groups)
        fit = partial(fit_on_rows, estimator, X, y, params=params)
        table = nw.concat(_each_fold(fit, _predict_table, X, folds, n_jobs))[order].to_native()
        are_pandas = all(map(nw.dependencies.is_pandas_dataframe, (table, y)))
        return table.set_axis(y.index) if are_pandas else table

    if kind == SOFT:
        codes: Any = as_soft_labels(y)
    elif keeps_labels_sparse(estimator, y):
        check_takes_unknown(estimator, codes := as_sparse_labels(y))
    else:
        head, codes = read_targets(y)
        if head.kind != MULTILABEL:
            if sparse_output:
                raise ValueError(_ONLY_LABELS_ARE_SPARSE)
            folds = make_folds(cv, X, codes[:, 0], groups, random_state=0)
            return model_selection.cross_val_predict(
                estimator, X, y, cv=folds, method=method, params=params, n_jobs=n_jobs
            )
        check_takes_unknown(estimator, codes)
    if method == "predict" and getattr(final_estimator(estimator), "sparse_output", False):
        sparse_output = True
    if not sparse_output:
        # Before and after it is put in order.
        check_fits(
            2 * 8 * codes.shape[0] * codes.shape[1],
            f"A dense prediction of shape {codes.shape}",
            "Pass sparse_output=True.",
        )
    folds, order = partition(cv, X, codes, groups)
    how = [method], params, n_jobs, sparse_output
    return predict_folds(estimator, X, codes, names, folds, *how)[order]


def partition(cv: Any, X: Any, y: Any, groups: Any) -> tuple[list[Fold], np.ndarray]:
    """Return the folds, and the order that puts their test rows back in place."""
    folds = make_folds(cv, X, y, groups, random_state=0)
    tested = np.concatenate([test for _, test in folds])
    if not np.array_equal(np.sort(tested), np.arange(num_samples(y))):
        raise ValueError("cross_val_predict needs a cv that tests every row exactly once.")
    return folds, np.argsort(tested)


def predict_folds(
    estimator: Any,
    X: Any,
    y: Array,
    names: np.ndarray | None,
    folds: Sequence[Fold],
    methods: Sequence[str],
    params: dict[str, Any],
    n_jobs: int | None,
    as_sparse: bool,
) -> Any:
    """Predict each fold's test rows in turn, with the first of ``methods`` that the model has."""

    def predict(fitted: Any, X: Any) -> Array:
        method = first_method(fitted, methods)
        found = label_response(fitted, method, X, y.shape[1], names, dense=not as_sparse)
        return sparse.csr_array(found) if as_sparse else found

    fit = partial(fit_on_rows, estimator, X, y, params=params, names=names)
    parts = _each_fold(fit, predict, X, folds, n_jobs)
    return sparse.vstack(parts, format="csr") if as_sparse else np.concatenate(parts)


def _each_fold(
    fit: Callable, predict: Callable, X: Any, folds: Sequence[Fold], n_jobs: int | None
) -> list[Any]:
    """Return ``predict(fit(training rows), test features)`` for each fold."""
    return Parallel(n_jobs=n_jobs)(delayed(_one_fold)(fit, predict, X, fold) for fold in folds)


def _one_fold(fit: Callable, predict: Callable, X: Any, fold: Fold) -> Any:
    return predict(fit(fold[0]), safe_indexing(X, fold[1]))


def _predict_numbers(fitted: Any, X: Any, names: Any, with_std: bool) -> np.ndarray:
    return np.stack(Predictions(fitted, X, CONTINUOUS, names).numbers(with_std=with_std))


def _predict_table(fitted: Any, X: Any) -> nw.DataFrame:
    return nw.from_native(fitted.predict(X), eager_only=True)
