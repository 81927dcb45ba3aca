"""Metrics of the order in which each row ranks its observed labels."""

from typing import Any

import numpy as np

from ._cells import ROWS
from ._decisions import check_decisions
from ._inputs import check_cells, defined_mean
from ._standings import standings


def label_ranking_loss(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Return the share of a row's (positive, negative) pairs that are tied or in the wrong order.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        1, 0 and unknown. Each row is ranked as if its unknown labels did not exist, and rows
        without an observed label are left out.
    y_score : array-like or sparse matrix of shape (n_samples, n_labels)
        Probabilities or any other scores. One that is not stored is 0.
    sample_weight : array-like of shape (n_samples,), default=None
        Weight of each row.

    Returns
    -------
    float
        The mean over rows. As in scikit-learn, a row without such a pair counts 0.

    Examples
    --------
    >>> label_ranking_loss([[1, 0, 0, -1]], [[0.5, 0.7, 0.1, 0.9]])
    0.5
    """
    cells = check_cells(y_true, y_score, sample_weight)
    found = standings(cells, ROWS)
    losses = found.mean(found.share_of_negatives(found.negatives_so_far), empty=0)
    return float(np.average(losses, weights=cells.weights))


def label_ranking_average_precision_score(
    y_true: Any, y_score: Any, *, sample_weight: Any = None
) -> float:
    """Return the mean share of positives among the labels ranked at or above a positive.

    The parameters are those of :func:`label_ranking_loss`. As in scikit-learn, a row without a
    positive counts 1.
    """
    cells = check_cells(y_true, y_score, sample_weight)
    found = standings(cells, ROWS)
    return float(np.average(found.mean(found.precision, empty=1), weights=cells.weights))


def coverage_error(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Return how many of a row's best labels it takes to cover all its positives.

    The parameters are those of :func:`label_ranking_loss`. The count starts at 1, as in
    scikit-learn; many papers report one less.
    """
    cells = check_cells(y_true, y_score, sample_weight)
    found, depths = standings(cells, ROWS), np.zeros(len(cells.weights))
    np.maximum.at(depths, found.groups, found.positives_so_far + found.negatives_so_far)
    return float(np.average(depths, weights=cells.weights))


def one_error(y_true: Any, y_score: Any, *, sample_weight: Any = None) -> float:
    """Return the share of the rows with a positive whose best observed label is a negative.

    The parameters are those of :func:`label_ranking_loss`. Ties go to the earlier column.
    """
    decisions = check_decisions(y_true, y_score, sample_weight, top_k=1)
    hits, predicted, positives = decisions.counts(ROWS)
    errors = np.where(predicted * positives > 0, 1 - hits, np.nan)
    return defined_mean(errors, decisions.cells.weights)
