"""Metrics of 0/1 predictions."""

from typing import Any, NamedTuple

import numpy as np

from ._best import best_cells
from ._cells import ROWS, Cells, Listed
from ._inputs import check_average, check_cells, defined_mean, quotients


def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    average: str | None = "micro",
    top_k: int | None = None,
    sample_weight: Any = None,
    zero_division: float = 0.0,
) -> Any:
    """Return the harmonic mean of precision and recall, over the observed cells.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        1, 0 and unknown, as :func:`~sklearn_multix.as_label_matrix` takes them.
    y_pred : array-like or sparse matrix of shape (n_samples, n_labels)
        0 and 1; or any scores, with ``top_k``.
    average : {"micro", "macro", "weighted", "samples"} or None, default="micro"
        Pool all cells; average the labels, plainly or by their positives; average the rows;
        or return one value per label. Labels and rows without an observed cell are left out
        (NaN with None).
    top_k : int, default=None
        Predict the ``top_k`` observed labels of each row with the highest ``y_pred``. Ties go
        to the earlier column.
    sample_weight : array-like of shape (n_samples,), default=None
        Weight of each row.
    zero_division : {0.0, 1.0, nan}, default=0.0
        The value of 0/0. NaN leaves that label or row out of the average.

    Returns
    -------
    float, or ndarray of shape (n_labels,)

    Examples
    --------
    >>> f1_score([[1, -1], [0, 1]], [[1, 1], [1, 1]])
    0.8
    """
    decisions = check_decisions(y_true, y_pred, sample_weight, top_k)
    return decisions.ratio("f1", average, zero_division)


def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    average: str | None = "micro",
    top_k: int | None = None,
    sample_weight: Any = None,
    zero_division: float = 0.0,
) -> Any:
    """Return the share of the predicted, observed cells that are positive.

    The parameters and the result are those of :func:`f1_score`.
    """
    decisions = check_decisions(y_true, y_pred, sample_weight, top_k)
    return decisions.ratio("precision", average, zero_division)


def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    average: str | None = "micro",
    top_k: int | None = None,
    sample_weight: Any = None,
    zero_division: float = 0.0,
) -> Any:
    """Return the share of the positive cells that are predicted.

    The parameters and the result are those of :func:`f1_score`.
    """
    decisions = check_decisions(y_true, y_pred, sample_weight, top_k)
    return decisions.ratio("recall", average, zero_division)


def jaccard_score(
    y_true: Any,
    y_pred: Any,
    *,
    average: str | None = "micro",
    top_k: int | None = None,
    sample_weight: Any = None,
    zero_division: float = 0.0,
) -> Any:
    """Return the intersection over union of the predicted and the positive observed cells.

    The parameters and the result are those of :func:`f1_score`.
    """
    decisions = check_decisions(y_true, y_pred, sample_weight, top_k)
    return decisions.ratio("jaccard", average, zero_division)


def hamming_loss(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Return the share of the observed cells that are predicted wrongly.

    The parameters are those of :func:`f1_score`.

    Examples
    --------
    >>> hamming_loss([[1, -1, -1], [0, 1, 0]], [[1, 1, 0], [1, 1, 0]])
    0.25
    """
    decisions = check_decisions(y_true, y_pred, sample_weight)
    weights = decisions.cells.weights
    return float(weights @ decisions.n_wrong / (weights @ decisions.cells.count_observed(ROWS)))


def accuracy_score(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """Return the subset accuracy: the share of rows whose observed cells are all right.

    The parameters are those of :func:`f1_score`. Rows without an observed cell are left out.
    """
    decisions = check_decisions(y_true, y_pred, sample_weight)
    return float(np.average(decisions.n_wrong == 0, weights=decisions.cells.weights))


class Decisions(NamedTuple):
    """The observed cells that are predicted: the positives among them, and the negatives."""

    cells: Cells
    hits: Listed
    false_alarms: Listed

    def counts(self, by: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the weights of the true positives, the predicted cells and the positive cells."""
        parts = self.hits, self.false_alarms, self.cells.positives
        hits, false_alarms, positives = (self.cells.total(part, by) for part in parts)
        return hits, hits + false_alarms, positives

    @property
    def n_wrong(self) -> np.ndarray:
        hits, predicted, positives = self.counts(ROWS)
        return predicted + positives - 2 * hits

    def ratio(self, name: str, average: str | None, zero_division: float) -> Any:
        by = check_average(average)
        hits, predicted, positives = self.counts(by)
        denominators = {
            "precision": predicted,
            "recall": positives,
            "f1": (predicted + positives) / 2,
            "jaccard": predicted + positives - hits,
        }
        values = quotients(hits, denominators[name], zero_division)
        values[self.cells.count_observed(by) == 0] = np.nan
        if average is None:
            return values
        shares = {"samples": self.cells.weights, "weighted": positives}
        return defined_mean(values, shares.get(average))


def check_decisions(
    y_true: Any, y_pred: Any, sample_weight: Any, top_k: int | None = None
) -> Decisions:
    cells = check_cells(y_true, y_pred, sample_weight)
    if top_k is not None:
        best = best_cells(cells, top_k)
        is_hit = cells.codes_of(best) == 1
        return Decisions(cells, best.take(is_hit), best.take(~is_hit))
    return Decisions(cells, _ones(cells.positives), Listed.joined(map(_ones, cells.negatives())))


def _ones(listed: Listed) -> Listed:
    if len(others := listed.scores[(listed.scores != 0) & (listed.scores != 1)]):
        raise ValueError(
            f"y_pred must hold only 0 and 1, but holds {others[0]:g}. "
            "Threshold probabilities first. Of a guarantee's decisions, score those == 1 or != 0. "
            "Any other model that predicts -1 took 'unknown' for a class: wrap it in "
            "sklearn_multix.baselines.BinaryRelevance."
        )
    return listed.take(listed.scores == 1)
