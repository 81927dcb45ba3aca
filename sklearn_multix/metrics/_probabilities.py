"""Metrics of each label's scores or probabilities."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

from .._data.labels import NotALabelError, label_names
from ._inputs import check_average, check_same_names, check_scores, defined_mean
from ._kinds import as_soft_labels, holds_fractions, majority


def roc_auc_score(
    y_true: Any, y_score: Any, *, average: str | None = "macro", sample_weight: Any = None
) -> Any:
    """Area under the ROC curve, over the observed cells.

    Parameters
    ----------
    y_true : array-like of shape (n_samples, n_labels)
        1, 0 and unknown, as :func:`~sklearn_multix.as_label_matrix` takes them.
    y_score : array-like of shape (n_samples, n_labels)
        Probabilities or any other scores.
    average : {"micro", "macro", "weighted", "samples"} or None, default="macro"
        As in :func:`f1_score`. A label (or row) without both an observed positive and an
        observed negative has no area: it is left out with a warning, and is NaN with None.
    sample_weight : array-like of shape (n_samples,), default=None
        Weight of each row.

    Returns
    -------
    float, or ndarray of shape (n_labels,)

    Examples
    --------
    >>> roc_auc_score([[1, 0], [0, 1], [-1, 1]], [[0.8, 0.3], [0.4, 0.6], [0.9, 0.2]])
    0.75
    """
    return _average_area(_roc_auc, y_true, y_score, average, sample_weight)


def average_precision_score(
    y_true: Any, y_score: Any, *, average: str | None = "macro", sample_weight: Any = None
) -> Any:
    """Area under the precision-recall steps, over the observed cells.

    The parameters and the result are those of :func:`roc_auc_score`. As in scikit-learn, a
    label that is observed but never positive scores 0.
    """
    return _average_area(_average_precision, y_true, y_score, average, sample_weight)


def log_loss(y_true: Any, y_proba: Any, *, sample_weight: Any = None) -> float:
    """Mean binary cross-entropy of an observed cell, in nats.

    ``y_proba`` holds one probability a cell, and so may ``y_true``, with NaN for unknown;
    otherwise as :func:`roc_auc_score`.
    """
    truth, probabilities, weights = _probability_cells(y_true, y_proba, sample_weight)
    yes, no = np.log(np.clip([probabilities, 1 - probabilities], np.finfo(float).eps, None))
    return float(np.average(-(truth * yes + (1 - truth) * no), weights=weights))


def brier_score_loss(y_true: Any, y_proba: Any, *, sample_weight: Any = None) -> float:
    """Mean squared error of the probability of an observed cell.

    The parameters are those of :func:`log_loss`.
    """
    truth, probabilities, weights = _probability_cells(y_true, y_proba, sample_weight)
    return float(np.average((truth - probabilities) ** 2, weights=weights))


def _probability_cells(y_true: Any, y_proba: Any, sample_weight: Any) -> list[np.ndarray]:
    shares = None
    try:
        labels, probabilities, weights = check_scores(y_true, y_proba, sample_weight)
    except NotALabelError:
        if not holds_fractions(y_true):
            raise
        check_same_names(label_names(y_true), label_names(y_proba))
        shares = as_soft_labels(y_true)
        labels, probabilities, weights = check_scores(majority(shares), y_proba, sample_weight)
        shares = check_scores(majority(shares), shares, sample_weight)[1]
    if probabilities.min() < 0 or probabilities.max() > 1:
        raise ValueError(
            "y_proba holds values outside [0, 1]. To turn scores into probabilities, wrap the "
            "model in sklearn_multix.model_selection.CalibratedLabels."
        )
    truth = labels.positive if shares is None else shares
    parts = np.broadcast_arrays(truth, probabilities, weights[:, None])
    return [part[labels.observed] for part in parts]


def _roc_auc(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    if truth.all() or not truth.any():
        return np.nan
    return metrics.roc_auc_score(truth, scores, sample_weight=weights)


def _average_precision(truth: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    if not truth.any():
        return 0.0 if len(truth) else np.nan
    return metrics.average_precision_score(truth, scores, sample_weight=weights)


def _average_area(
    area: Callable[..., float], y_true: Any, y_score: Any, average: str | None, sample_weight: Any
) -> Any:
    check_average(average)
    labels, scores, weights = check_scores(y_true, y_score, sample_weight)
    parts: Any = np.broadcast_arrays(labels.positive, scores, weights[:, None], labels.observed)
    if average == "micro":
        parts = [part.reshape(1, -1) for part in parts]
    elif average != "samples":
        parts = [part.T for part in parts]
    areas = np.array(
        [area(*(part[seen] for part in cells)) for *cells, seen in zip(*parts, strict=True)]
    )
    if (undefined := np.isnan(areas)).any():
        unit = {"micro": "matrices", "samples": "rows"}.get(str(average), "labels")
        warnings.warn(
            f"{undefined.sum()} of {len(areas)} {unit} lack an observed positive or negative, "
            "and are left out of the area under the curve.",
            UndefinedMetricWarning,
            stacklevel=3,
        )
    if average is None:
        return areas
    shares = {"samples": weights, "weighted": weights @ labels.positive}
    return defined_mean(areas, shares.get(average))
