"""The decision thresholds that maximise an F1 score over the observed cells."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._data.labels import Labels

OBJECTIVES = ("f1_micro", "f1_macro", "f1_samples")

_CELLS_A_CHUNK = 500_000


class _Cells(NamedTuple):
    scores: np.ndarray
    positive: np.ndarray
    observed: np.ndarray
    weights: np.ndarray
    worth: np.ndarray

    def take(self, index: Any) -> "_Cells":
        return _Cells(*(part[index] for part in self))


def best_thresholds(
    scores: Any,
    labels: Labels,
    objective: str,
    sample_weight: Any = None,
    *,
    fallback: float = 0.5,
    worth: np.ndarray | None = None,
) -> np.ndarray:
    """One threshold a label, such that ``scores > thresholds`` maximises ``objective``.

    "f1_micro" and "f1_samples" share one threshold between the labels. "f1_macro" gives each
    its own; a label without a positive gets the threshold of "f1_micro". With no positive at
    all, every label gets ``fallback``. The weights are of rows or of cells. ``worth`` is how many
    true positives each cell stands for, where the labels are fractions or partly unrecorded.
    """
    if objective not in OBJECTIVES:
        raise ValueError(f"Thresholds can be tuned for one of {OBJECTIVES}; got {objective!r}.")
    scores = np.asarray(scores)
    if scores.dtype.kind != "f":
        scores = scores.astype(np.float64)
    if scores.shape != labels.positive.shape:
        raise ValueError(f"The scores have shape {scores.shape}, but y {labels.positive.shape}.")
    weights = np.ones(len(scores)) if sample_weight is None else np.asarray(sample_weight, float)
    weights = weights.reshape(len(scores), -1)
    if worth is not None:
        labels = Labels(worth > 0, labels.observed)
    if not weights.all():
        labels = Labels(*(part & (weights != 0) for part in labels))
    cells = _Cells(
        scores,
        *labels,
        np.broadcast_to(weights, scores.shape),
        np.broadcast_to(1.0 if worth is None else worth, scores.shape),
    )
    if not np.isfinite(scores).all(where=labels.observed):
        raise ValueError("The scores hold NaN or infinity, so no threshold can be tuned on them.")

    thresholds = np.full(scores.shape[1], float(fallback))
    has_positive = labels.positive.any(axis=0)
    tuned_alone = has_positive & (objective == "f1_macro")
    if has_positive.any() and not tuned_alone.all():
        thresholds[:] = _best_cut(cells, by_row=objective == "f1_samples")
    for label in np.flatnonzero(tuned_alone):
        thresholds[label] = _best_cut(cells.take(np.s_[:, [label]]), by_row=False)
    return thresholds


def check_thresholds(threshold: Any, n_labels: int) -> np.ndarray:
    """A number, or one a label, as a float64 array of shape (n_labels,)."""
    try:
        thresholds = np.array(threshold, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"threshold must be a number or one a label; got {threshold!r}.") from None
    if thresholds.shape not in {(), (n_labels,)}:
        raise ValueError(
            f"threshold has shape {thresholds.shape}, but there are {n_labels} labels. "
            "Pass one number, or one a label."
        )
    if np.isnan(thresholds).any():
        raise ValueError("threshold holds NaN. Pass one number, or one a label.")
    return np.broadcast_to(thresholds, n_labels).copy()


def _best_cut(cells: _Cells, *, by_row: bool) -> float:
    # Admitting a negative never raises F1, so the lowest score admitted is a positive's.
    scores = cells.scores
    candidates = np.unique(scores[cells.positive])
    curve = (_samples_f1 if by_row else _micro_f1)(candidates, cells)
    lowest_admitted = candidates[::-1][np.argmax(curve[::-1])]
    rejected = cells.observed & (scores < lowest_admitted)
    if not rejected.any():
        return float(np.nextafter(lowest_admitted, -np.inf))
    highest_rejected = scores.max(where=rejected, initial=-np.inf)
    # Halfway in the scores' own precision, where two neighbours may have nothing between them.
    middle = highest_rejected / 2 + lowest_admitted / 2
    return float(middle if highest_rejected < middle < lowest_admitted else highest_rejected)


def _micro_f1(candidates: np.ndarray, cells: _Cells) -> np.ndarray:
    hits, predicted = np.zeros((2, len(candidates)))
    for rows in _row_chunks(cells.scores):
        scores, positive, observed, weights, worth = cells.take(rows)
        hits += _sum_from(candidates, scores[positive], weights[positive] * worth[positive])
        predicted += _sum_from(candidates, scores[observed], weights[observed])
    return 2 * hits / (predicted + hits[0])


def _samples_f1(candidates: np.ndarray, cells: _Cells) -> np.ndarray:
    """The sum of the rows' F1, built from the change that admitting each cell makes to its row."""
    total = np.zeros(len(candidates))
    for rows in _row_chunks(cells.scores):
        order = np.argsort(-cells.scores[rows], axis=1)
        ranked, positive, observed, weights, worth = (
            np.take_along_axis(part, order, axis=1) for part in cells.take(rows)
        )
        weights = weights * observed
        hits = (positive * worth * weights).cumsum(axis=1)
        f1 = 2 * hits / (weights.cumsum(axis=1) + hits[:, -1:]).clip(np.finfo(float).tiny)
        row_weights = weights.sum(axis=1) / observed.sum(axis=1).clip(1)
        changes = np.diff(f1, axis=1, prepend=0) * row_weights[:, None]
        total += _sum_from(candidates, ranked[observed], changes[observed])
    return total


def _sum_from(candidates: np.ndarray, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each candidate, the sum of the values whose score reaches it."""
    order = np.argsort(scores)
    from_the_top = np.append(np.cumsum(values[order][::-1])[::-1], 0)
    return from_the_top[np.searchsorted(scores[order], candidates)]


def _row_chunks(scores: np.ndarray) -> Iterator[slice]:
    # At most 32 chunks, because each costs a pass over the candidates.
    step = max(_CELLS_A_CHUNK // scores.shape[1], -(-len(scores) // 32))
    return (slice(start, start + step) for start in range(0, len(scores), step))
