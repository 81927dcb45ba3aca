"""Metrics of numeric targets, each on the rows where it is known."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from narwhals.stable.v2.dependencies import is_pandas_dataframe, is_pandas_series
from scipy.special import ndtri
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

from .._data.censoring import within_bounds
from .._data.labels import label_names
from .._sklearn import check_sample_weight
from ._inputs import defined_mean
from ._kinds import as_measurements, column_name
from ._names import match_columns

_UNIFORM = "uniform_average"


def r2_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = _UNIFORM
) -> Any:
    """Return the share of each target's variance that is explained, on the rows where it is known.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_targets)
        Numbers. Unknown is NaN, None, ``pd.NA`` or a masked cell; -1 is a number. A string such
        as "<0.1" is a bound: a prediction on its right side has no error, and the target's
        other predictions are clipped to the range that was recorded.
    y_pred : array-like of the same shape
        The predictions. Those for unknown cells are not read.
    sample_weight : array-like of shape (n_samples,), default=None
        Weight of each row.
    multioutput : {"uniform_average", "raw_values", "variance_weighted"} or array-like, \
default="uniform_average"
        Average the targets plainly, by their variances or by these weights; or return one
        value a target. A target that cannot be scored is left out (NaN in "raw_values").

    Returns
    -------
    float, or ndarray of shape (n_targets,)

    Examples
    --------
    >>> r2_score([[-1, np.nan], [1, 2], [3, 4]], [[-1, 9], [1, 3], [3, 3]])
    0.5
    """
    return each_target(_r2, y_true, [y_pred], sample_weight, multioutput)


def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = _UNIFORM
) -> Any:
    """Return each target's mean squared error, on the rows where it is known.

    The parameters and the result are those of :func:`r2_score`.
    """
    return each_target(metrics.mean_squared_error, y_true, [y_pred], sample_weight, multioutput)


def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = _UNIFORM
) -> Any:
    """Return the root of each target's mean squared error, on the rows where it is known.

    The parameters and the result are those of :func:`r2_score`.
    """
    metric = metrics.root_mean_squared_error
    return each_target(metric, y_true, [y_pred], sample_weight, multioutput)


def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: Any = _UNIFORM
) -> Any:
    """Return each target's mean absolute error, on the rows where it is known.

    The parameters and the result are those of :func:`r2_score`.
    """
    return each_target(metrics.mean_absolute_error, y_true, [y_pred], sample_weight, multioutput)


def relative_root_mean_squared_error(
    y_true: Any,
    y_pred: Any,
    *,
    baseline: Any = None,
    sample_weight: Any = None,
    multioutput: Any = _UNIFORM,
) -> Any:
    """Return each target's RMSE over that of predicting its mean. Their average is the aRRMSE.

    It has no unit, so targets of any scale count alike: 0 is perfect, and 1 is no better than the
    mean. A target that the baseline predicts without error is left out, with a warning.

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As in :func:`r2_score`.
    baseline : array-like of shape (n_targets,) or that of ``y_true``, default=None
        Each target's mean in training; or, for out-of-fold predictions, that of each row's
        training fold. By default the means of ``y_true`` itself.

    Returns
    -------
    float, or ndarray of shape (n_targets,)

    Examples
    --------
    >>> relative_root_mean_squared_error([-2, 2, np.nan], [-1, 1, 7], baseline=0)
    0.5
    """
    if baseline is None:
        return each_target(_relative_rmse, y_true, [y_pred], sample_weight, multioutput)
    numbers, sides = as_measurements(y_true)
    shape = numbers.shape
    if is_pandas_series(baseline) or is_pandas_dataframe(baseline):
        baseline = match_columns(baseline, baseline.keys(), label_names(y_true))
    try:
        baseline = np.broadcast_to(baseline, shape)
    except ValueError:
        raise ValueError(
            f"baseline has shape {np.shape(baseline)}, but y_true {shape}. Give a mean per target."
        ) from None
    baseline = within_bounds(baseline, numbers, sides)
    return each_target(_relative_rmse, y_true, [y_pred, baseline], sample_weight, multioutput)


def interval_coverage(
    y_true: Any,
    y_pred: Any,
    y_std: Any,
    *,
    confidence: float = 0.9,
    sample_weight: Any = None,
    multioutput: Any = _UNIFORM,
) -> Any:
    """Return the share of each target's known values that lie in their normal prediction interval.

    It should be near ``confidence``. Wider intervals always cover more, so choose between
    models with :func:`interval_score`.

    Parameters
    ----------
    y_true, y_pred, sample_weight, multioutput
        As in :func:`r2_score`.
    y_std : array-like of the shape of ``y_pred``
        Standard deviations, as ``predict(X, return_std=True)`` gives them.
    confidence : float, default=0.9
        The probability that an interval claims. At 0.9 it is ``y_pred`` ± 1.645 ``y_std``.

    Returns
    -------
    float, or ndarray of shape (n_targets,)

    Examples
    --------
    >>> interval_coverage([1.6, 1.7, np.nan], [0, 0, 0], [1, 1, 1])
    0.5
    """
    metric = partial(_coverage, confidence=confidence)
    return each_target(metric, y_true, [y_pred, y_std], sample_weight, multioutput)


def interval_score(
    y_true: Any,
    y_pred: Any,
    y_std: Any,
    *,
    confidence: float = 0.9,
    sample_weight: Any = None,
    multioutput: Any = _UNIFORM,
) -> Any:
    """Return Winkler's score: an interval's width, plus any miss times 2 / (1 - ``confidence``).

    Lower is better, and true intervals score lowest. The parameters and the result are those of
    :func:`interval_coverage`.
    """
    metric = partial(_winkler, confidence=confidence)
    return each_target(metric, y_true, [y_pred, y_std], sample_weight, multioutput)


def each_target(
    metric: Callable[..., float],
    y_true: Any,
    predictions: list[Any],
    sample_weight: Any = None,
    multioutput: Any = _UNIFORM,
) -> Any:
    """Apply a metric of 1-d arrays to each target's known rows, and combine the values."""
    truth, *predicted = _check_tables(y_true, predictions)
    weights = check_sample_weight(sample_weight, truth, dtype=np.float64, ensure_non_negative=True)
    known = ~np.isnan(truth) & (weights > 0)[:, None]
    if not known.any():
        raise ValueError("Every cell of y_true is unknown or has no weight: nothing to score.")
    if not all(np.isfinite(part[known]).all() for part in predicted):
        raise ValueError("The predictions hold NaN or infinity, which cannot be scored.")
    values, variances = np.full((2, truth.shape[1]), np.nan)
    for target in np.flatnonzero(known.any(axis=0)):
        rows = known[:, target]
        columns = [part[rows, target] for part in (truth, *predicted)]
        values[target] = metric(*columns, sample_weight=weights[rows])
        variances[target] = np.cov(columns[0], aweights=weights[rows], ddof=0)
    if len(undefined := np.flatnonzero(np.isnan(values) & known.any(axis=0))):
        warnings.warn(
            f"{len(undefined)} of {len(values)} targets do not vary in these rows, and are left "
            f"out of the score: {[column_name(y_true, target) for target in undefined[:10]]}",
            UndefinedMetricWarning,
            stacklevel=3,
        )
    return _combine(values, variances, multioutput)


def _check_tables(y_true: Any, predictions: list[Any]) -> list[np.ndarray]:
    predictions = [match_columns(p, label_names(p), label_names(y_true)) for p in predictions]
    tables = [*as_measurements(y_true), *(np.asarray(part, dtype=float) for part in predictions)]
    truth, sides, *predicted = (part[:, None] if part.ndim == 1 else part for part in tables)
    for table in predicted:
        if table.shape != truth.shape:
            raise ValueError(
                f"y_true has shape {truth.shape}, but the predictions {table.shape}. Both need "
                "one row per sample and one column per target."
            )
    return [truth, within_bounds(predicted[0], truth, sides), *predicted[1:]]


def _combine(values: np.ndarray, variances: np.ndarray, multioutput: Any) -> Any:
    if isinstance(multioutput, str):
        if multioutput == "raw_values":
            return values
        if multioutput in (_UNIFORM, "variance_weighted"):
            return defined_mean(values, None if multioutput == _UNIFORM else variances)
    elif np.shape(multioutput) == values.shape and np.min(multioutput) >= 0 < np.max(multioutput):
        return defined_mean(values, np.asarray(multioutput, dtype=float))
    raise ValueError(
        "multioutput must be 'uniform_average', 'raw_values', 'variance_weighted' or a weight for "
        f"each of the {len(values)} targets; got {multioutput!r}."
    )


def _r2(truth: np.ndarray, predicted: np.ndarray, *, sample_weight: np.ndarray) -> float:
    if len(truth) < 2:
        return np.nan
    return metrics.r2_score(truth, predicted, sample_weight=sample_weight)


def _relative_rmse(
    truth: np.ndarray, predicted: np.ndarray, baseline: Any = None, *, sample_weight: np.ndarray
) -> float:
    if baseline is None:
        baseline = np.average(truth, weights=sample_weight)
    # The mean of equal values is not always that value.
    if np.allclose(truth, baseline, rtol=1e-13, atol=0):
        return np.nan
    errors = [sample_weight @ (truth - guess) ** 2 for guess in (predicted, baseline)]
    return float(np.sqrt(errors[0] / errors[1]))


def _half_widths(std: np.ndarray, confidence: Any) -> np.ndarray:
    if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
        raise ValueError(f"confidence must be a probability such as 0.9; got {confidence!r}.")
    if (std < 0).any():
        raise ValueError("y_std holds negative values. The order is (y_true, y_pred, y_std).")
    return ndtri((1 + float(confidence)) / 2) * std


def _coverage(truth: Any, mean: Any, std: Any, *, confidence: float, sample_weight: Any) -> float:
    inside = np.abs(truth - mean) <= _half_widths(std, confidence)
    return float(np.average(inside, weights=sample_weight))


def _winkler(truth: Any, mean: Any, std: Any, *, confidence: float, sample_weight: Any) -> float:
    half = _half_widths(std, confidence)
    misses = np.maximum(np.abs(truth - mean) - half, 0)
    return float(np.average(2 * half + 2 * misses / (1 - confidence), weights=sample_weight))
