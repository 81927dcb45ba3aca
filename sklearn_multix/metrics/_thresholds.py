"""The decision thresholds that maximise an F1 score over the observed cells."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._data.labels import UNKNOWN, Labels
from .._data.sparse_labels import stored_rows, with_values
from ._cells import cells_at, sums_in_runs

OBJECTIVES = ("f1_micro", "f1_macro", "f1_samples")

_CELLS_A_CHUNK = 500_000
_NOT_FINITE = "The scores hold NaN or infinity, so no threshold can be tuned on them."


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
    _check_objective(objective)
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
        raise ValueError(_NOT_FINITE)

    thresholds = np.full(scores.shape[1], float(fallback))
    has_positive = labels.positive.any(axis=0)
    tuned_alone = has_positive & (objective == "f1_macro")
    if has_positive.any() and not tuned_alone.all():
        thresholds[:] = _best_cut(cells, by_row=objective == "f1_samples")
    for label in np.flatnonzero(tuned_alone):
        thresholds[label] = _best_cut(cells.take(np.s_[:, [label]]), by_row=False)
    return thresholds


def best_sparse_thresholds(
    scores: Any, codes: Any, objective: str, weights: Any = None, *, fallback: float = 0.5
) -> np.ndarray:
    """:func:`best_thresholds` for CSR ``scores``, where a cell not stored is never predicted.

    ``codes`` are sparse labels, and ``weights`` are of rows. A positive without a score is a
    miss at any threshold, so a label whose positives all are gets the threshold of "f1_micro".
    """
    _check_objective(objective)
    if scores.shape != codes.shape:
        raise ValueError(f"The scores have shape {scores.shape}, but y {codes.shape}.")
    n_rows, n_labels = codes.shape
    thresholds = np.full(n_labels, float(fallback))
    weights = np.ones(n_rows) if weights is None else np.asarray(weights, float)
    rows = stored_rows(scores)
    truth = cells_at(codes, rows, scores.indices)
    counted = (truth != UNKNOWN) & (weights[rows] != 0)
    rows, columns, positive = rows[counted], scores.indices[counted], truth[counted] == 1
    values = scores.data[counted].astype(scores.dtype if scores.dtype.kind == "f" else float)
    if not np.isfinite(values).all():
        raise ValueError(_NOT_FINITE)
    if not positive.any():
        return thresholds

    # Every curve below admits the cells from the highest score down.
    order = np.argsort(-values)
    rows, columns, positive, values = (part[order] for part in (rows, columns, positive, values))
    positives = with_values(codes, (codes.data == 1).astype(float))
    of_label, hits = weights @ positives, positive * weights[rows]
    if objective == "f1_samples":
        gains = _row_f1_gains(rows, positive, positives.sum(axis=1))
        curve = np.cumsum(gains * weights[rows])
    else:
        curve = 2 * hits.cumsum() / (weights[rows].cumsum() + of_label.sum())
    has_zeros = np.bincount(scores.indices, minlength=n_labels) < n_rows
    together = np.zeros(len(values), dtype=np.int8)
    thresholds[:] = _cuts_of_runs(together, values, positive, curve, has_zeros.any(keepdims=True))

    if objective == "f1_macro":
        tuned_alone = np.bincount(columns[positive], minlength=n_labels) > 0
        order = np.flatnonzero(tuned_alone[columns])
        order = order[np.argsort(columns[order], kind="stable")]
        labels = columns[order]
        predicted = sums_in_runs(labels, weights[rows[order]])
        curve = 2 * sums_in_runs(labels, hits[order]) / (predicted + of_label[labels])
        cells = labels, values[order], positive[order], curve
        thresholds[tuned_alone] = _cuts_of_runs(*cells, has_zeros[tuned_alone])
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


def _check_objective(objective: str) -> None:
    if objective not in OBJECTIVES:
        raise ValueError(f"Thresholds can be tuned for one of {OBJECTIVES}; got {objective!r}.")


def _best_cut(cells: _Cells, *, by_row: bool) -> float:
    # Admitting a negative never raises F1, so the lowest score admitted is a positive's.
    scores = cells.scores
    candidates = np.unique(scores[cells.positive])
    curve = (_samples_f1 if by_row else _micro_f1)(candidates, cells)
    lowest_admitted = candidates[::-1][np.argmax(curve[::-1])]
    rejected = cells.observed & (scores < lowest_admitted)
    if not rejected.any():
        return float(np.nextafter(lowest_admitted, -np.inf))
    return float(_between(scores.max(where=rejected, initial=-np.inf), lowest_admitted))


def _between(rejected: Any, admitted: Any) -> np.ndarray:
    # Halfway in the scores' own precision, where two neighbours may have nothing between them.
    middle = rejected / 2 + admitted / 2
    return np.where((rejected < middle) & (middle < admitted), middle, rejected)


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


def _cuts_of_runs(
    keys: np.ndarray,
    scores: np.ndarray,
    positive: np.ndarray,
    curve: np.ndarray,
    has_zeros: np.ndarray,
) -> np.ndarray:
    """For each run of equal ``keys``, whose scores descend, the cut at the top of ``curve``."""
    is_last = np.append(keys[1:] != keys[:-1], True)
    ends = np.flatnonzero(is_last | np.append(scores[1:] != scores[:-1], True))
    ends = ends[np.diff(positive.cumsum()[ends], prepend=0) > 0]
    ends = ends[np.lexsort((-curve[ends], keys[ends]))]
    best = ends[np.unique(keys[ends], return_index=True)[1]]
    admitted, following = scores[best], scores[np.minimum(best + 1, len(scores) - 1)]
    # Below a run's last stored score come the cells that are not stored, as zeros.
    floor = np.where(has_zeros & (admitted > 0), 0, np.nextafter(admitted, -np.inf))
    return _between(np.where(is_last[best], floor, following), admitted)


def _row_f1_gains(rows: np.ndarray, positive: np.ndarray, n_positives: np.ndarray) -> np.ndarray:
    """What admitting each cell, after those before it, adds to the F1 of its row."""
    order = np.argsort(rows, kind="stable")
    rows, positive = rows[order], positive[order]
    hits = sums_in_runs(rows, positive)
    sizes = sums_in_runs(rows, np.ones(len(rows))) + n_positives[rows]
    gains = np.empty(len(rows))
    gains[order] = 2 * hits / sizes - 2 * (hits - positive) / np.maximum(sizes - 1, 1)
    return gains
