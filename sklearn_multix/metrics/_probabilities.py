"""Metrics of each label's scores or probabilities."""

import warnings
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from .._data.labels import Labels, NotALabelError
from .._heads.soft import as_soft_labels
from ._cells import ALL, ROWS
from ._inputs import check_average, check_cells, defined_mean, match_predictions
from ._kinds import holds_fractions
from ._standings import Standings, standings


def roc_auc_score(
    y_true: Any, y_score: Any, *, average: str | None = "macro", sample_weight: Any = None
) -> Any:
    """Return the area under the ROC curve, over the observed cells.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        1, 0 and unknown, as :func:`~sklearn_multix.as_label_matrix` takes them.
    y_score : array-like or sparse matrix of shape (n_samples, n_labels)
        Probabilities or any other scores. One that is not stored is 0.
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
    """Return the area under the precision-recall steps, over the observed cells.

    The parameters and the result are those of :func:`roc_auc_score`. As in scikit-learn, a
    label that is observed but never positive scores 0.
    """
    return _average_area(_average_precision, y_true, y_score, average, sample_weight)


def log_loss(y_true: Any, y_proba: Any, *, sample_weight: Any = None) -> float:
    """Return the mean binary cross-entropy of an observed cell, in nats.

    ``y_proba`` holds one probability per cell, and so may ``y_true``, with NaN for unknown;
    otherwise as :func:`roc_auc_score`.
    """
    return _mean_loss(_cross_entropy, y_true, y_proba, sample_weight)


def brier_score_loss(y_true: Any, y_proba: Any, *, sample_weight: Any = None) -> float:
    """Return the mean squared error of the probability of an observed cell.

    The parameters are those of :func:`log_loss`.
    """
    return _mean_loss(_squared_error, y_true, y_proba, sample_weight)


def _cross_entropy(truth: Any, probabilities: np.ndarray) -> np.ndarray:
    yes, no = np.log(np.clip([probabilities, 1 - probabilities], np.finfo(float).eps, None))
    return -(truth * yes + (1 - truth) * no)


def _squared_error(truth: Any, probabilities: np.ndarray) -> np.ndarray:
    return (truth - probabilities) ** 2


def _mean_loss(loss: Callable[..., Any], y_true: Any, y_proba: Any, sample_weight: Any) -> float:
    """Average a loss over the observed cells. A negative with a probability of 0 adds nothing."""
    truth: Any = 1
    try:
        cells = check_cells(y_true, y_proba, sample_weight)
    except NotALabelError:
        if not holds_fractions(y_true):
            raise
        y_true, y_proba = match_predictions(y_true, y_proba)
        shares = as_soft_labels(y_true)
        cells = check_cells(Labels(shares > 0, ~np.isnan(shares)), y_proba, sample_weight)
        truth = shares[cells.positives.rows, cells.positives.columns]
    total = 0.0
    for listed, value in chain([(cells.positives, truth)], ((n, 0) for n in cells.negatives())):
        if ((listed.scores < 0) | (listed.scores > 1)).any():
            raise ValueError(
                "y_proba holds values outside [0, 1]. To turn scores into probabilities, wrap the "
                "model in sklearn_multix.model_selection.CalibratedLabels."
            )
        total += cells.total(listed, ALL, loss(value, listed.scores))[0]
    return float(total / (cells.weights @ cells.count_observed(ROWS)))


def _roc_auc(found: Standings, n_positives: np.ndarray, n_observed: np.ndarray) -> np.ndarray:
    lost = found.share_of_negatives(found.negatives_so_far - found.negatives_tied / 2)
    return np.where(n_positives < n_observed, found.mean(1 - lost, empty=np.nan), np.nan)


def _average_precision(found: Standings, _: np.ndarray, n_observed: np.ndarray) -> np.ndarray:
    return np.where(n_observed > 0, found.mean(found.precision, empty=0), np.nan)


def _average_area(
    area: Callable[..., Any], y_true: Any, y_score: Any, average: str | None, sample_weight: Any
) -> Any:
    by = check_average(average)
    cells = check_cells(y_true, y_score, sample_weight)
    found = standings(cells, by)
    areas = area(found, cells.count(cells.positives, by), cells.count_observed(by))
    if (undefined := np.isnan(areas[cells.counted] if by == ROWS else areas)).any():
        warnings.warn(
            f"{undefined.sum()} of {len(undefined)} {by} lack an observed positive or negative, "
            "and are left out of the area under the curve.",
            UndefinedMetricWarning,
            stacklevel=3,
        )
    if average is None:
        return areas
    shares = {"samples": cells.weights, "weighted": found.all_positives}
    return defined_mean(areas, shares.get(average))
