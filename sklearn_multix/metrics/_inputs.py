"""Checks on what a metric is given."""

from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import Labels, as_label_matrix, label_names
from .._sklearn import check_sample_weight


def check_scores(
    y_true: Any, y_score: Any, sample_weight: Any
) -> tuple[Labels, np.ndarray, np.ndarray]:
    """Labels, scores (0 where unknown) and weights of the rows that count."""
    labels = y_true if isinstance(y_true, Labels) else Labels.from_matrix(as_label_matrix(y_true))
    scores = np.asarray(y_score.toarray() if sparse.issparse(y_score) else y_score, dtype=float)
    if scores.shape != labels.observed.shape:
        raise ValueError(
            f"y_true has shape {labels.observed.shape}, but the predictions {scores.shape}. Both "
            "need one row a sample and one column a label. For a model whose probabilities are a "
            "list, use get_scorer or sklearn_multix.model_selection.cross_val_predict."
        )
    check_same_names(label_names(y_true), label_names(y_score))
    weights = check_sample_weight(sample_weight, scores, dtype=np.float64, ensure_non_negative=True)
    counted = labels.observed.any(axis=1) & (weights > 0)
    if not counted.any():
        raise ValueError("Every cell of y_true is unknown or has no weight: nothing to score.")
    scores = np.where(labels.observed, scores, 0)[counted]
    if not np.isfinite(scores).all():
        raise ValueError("The predictions hold NaN or infinity, which cannot be scored.")
    return labels.take(counted), scores, weights[counted]


def check_decisions(
    y_true: Any, y_pred: Any, sample_weight: Any, top_k: int | None = None
) -> tuple[Labels, np.ndarray, np.ndarray]:
    """Like :func:`check_scores`, with boolean predictions that are False where unknown."""
    labels, values, weights = check_scores(y_true, y_pred, sample_weight)
    if top_k is not None:
        return labels, top_labels(values, labels.observed, top_k), weights
    predicted = values == 1
    if (values != predicted).any():
        raise ValueError(
            f"y_pred must hold only 0 and 1, but holds {values[values != predicted][0]:g}. "
            "Threshold probabilities first. Of a guarantee's decisions, score those == 1 or != 0. "
            "Any other model that predicts -1 took 'unknown' for a class: wrap it in "
            "sklearn_multix.baselines.BinaryRelevance."
        )
    return labels, predicted, weights


def top_labels(scores: np.ndarray, observed: np.ndarray, k: int) -> np.ndarray:
    """Each row's ``k`` best observed cells; ties go to the earlier column."""
    if not isinstance(k, int | np.integer) or k < 1:
        raise ValueError(f"The number of top labels must be an integer of at least 1; got {k!r}.")
    order = np.argsort(np.where(observed, -scores, np.inf), axis=1, kind="stable")
    chosen = np.zeros_like(observed)
    np.put_along_axis(chosen, order[:, :k], True, axis=1)
    return chosen & observed


def check_average(average: Any) -> None:
    if average not in ("micro", "macro", "weighted", "samples", None):
        raise ValueError(
            f"average must be 'micro', 'macro', 'weighted', 'samples' or None; got {average!r}."
        )


def check_same_names(expected: np.ndarray | None, given: np.ndarray | None) -> None:
    """Raise if two lists of labels are the same but for their order."""
    if expected is None or given is None or np.array_equal(expected, given):
        return
    if set(expected) == set(given):
        raise ValueError(
            "The true labels and the predictions have their columns in a different order. "
            "Reorder one of them."
        )


def defined_mean(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean of the values that are not NaN; unweighted if none of them has any weight."""
    defined = ~np.isnan(values)
    if not defined.any():
        return np.nan
    if weights is None or not weights[defined].any():
        return float(values[defined].mean())
    return float(np.average(values[defined], weights=weights[defined]))
