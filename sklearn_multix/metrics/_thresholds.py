"""The decision thresholds that maximise an F1 score over the observed cells."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from .._data.labels import UNKNOWN, Labels
from .._data.matrices import stored_rows
from .._data.sparse_labels import where_stored
from ._cells import cells_at, sums_in_runs

OBJECTIVES = ("f1_micro", "f1_macro", "f1_samples")

_CELLS_A_CHUNK = 500_000


class _Cells(NamedTuple):
    """The observed cells of some whole rows. ``hits`` is each one's weight as a true positive."""

    rows: np.ndarray
    columns: np.ndarray
    scores: np.ndarray
    weights: np.ndarray
    hits: np.ndarray

    def take(self, index: np.ndarray) -> "_Cells":
        return _Cells(*(part[index] for part in self))


def best_thresholds(
    scores: Any,
    labels: Labels,
    objective: str,
    sample_weight: Any = None,
    *,
    fallback: float = 0.5,
    expected_positives: np.ndarray | None = None,
) -> np.ndarray:
    """Return one threshold per label, such that ``scores > thresholds`` maximises ``objective``.

    "f1_micro" and "f1_samples" share one threshold between the labels. "f1_macro" gives each
    its own; a label without a positive gets the threshold of "f1_micro". With no positive at
    all, every label gets ``fallback``. The weights are of rows or of cells. Where labels are
    fractions or partly unrecorded, ``expected_positives`` replaces each cell's 0 or 1.
    """
    scores = np.asarray(scores)
    _check_arguments(objective, scores.shape, labels.positive.shape)
    n_rows, n_labels = scores.shape
    weights = np.ones(n_rows) if sample_weight is None else np.asarray(sample_weight, float)
    weights = np.broadcast_to(weights.reshape(n_rows, -1), scores.shape)
    truth = labels.positive if expected_positives is None else expected_positives
    counted = labels.observed & (weights != 0)

    def listed(kept: np.ndarray, rows: slice) -> _Cells:
        values, weight, positive = (part[rows][kept[rows]] for part in (scores, weights, truth))
        row, column = np.nonzero(kept[rows])
        return _Cells(row, column, _finite(values), weight, weight * positive)

    # There are at most 32 chunks, because each costs a pass over the candidate thresholds.
    batches = list(gen_batches(n_rows, max(_CELLS_A_CHUNK // n_labels, 1 + n_rows // 32)))
    search = _Search(
        lambda: (listed(counted, rows) for rows in batches),
        listed(counted & (truth > 0), slice(None)),
        floor=-np.inf,
    )
    return search.thresholds(objective, n_labels, fallback)


def best_sparse_thresholds(
    scores: sparse.csr_array,
    codes: sparse.csr_array,
    objective: str,
    weights: Any = None,
    *,
    fallback: float = 0.5,
) -> np.ndarray:
    """Tune thresholds on CSR ``scores``, in which a cell that is not stored is never predicted.

    ``codes`` are sparse labels, and ``weights`` are of rows. A positive without a score is a
    miss at any threshold, so a label whose positives all are gets the threshold of "f1_micro".
    """
    _check_arguments(objective, scores.shape, codes.shape)
    weights = np.ones(codes.shape[0]) if weights is None else np.asarray(weights, float)
    missed = where_stored(codes, codes.data == 1) > where_stored(scores, np.ones(scores.nnz, bool))
    rows = np.append(stored_rows(scores), stored_rows(missed))
    columns = np.append(scores.indices, missed.indices)
    values = np.pad(_finite(scores.data), (0, missed.nnz), constant_values=-np.inf)
    truth, weights = cells_at(codes, rows, columns), weights[rows]
    cells = _Cells(rows, columns, values, weights, weights * (truth == 1))
    cells = cells.take((truth != UNKNOWN) & (weights != 0))
    positives = cells.take((cells.hits > 0) & (cells.scores > -np.inf))
    search = _Search(lambda: [cells], positives, floor=0)
    return search.thresholds(objective, codes.shape[1], fallback)


def check_thresholds(threshold: Any, n_labels: int) -> np.ndarray:
    """Turn a number, or one per label, into a float64 array of shape (n_labels,)."""
    try:
        thresholds = np.array(threshold, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(
            f"threshold must be a number or one per label; got {threshold!r}."
        ) from None
    if thresholds.shape not in {(), (n_labels,)}:
        raise ValueError(
            f"threshold has shape {thresholds.shape}, but there are {n_labels} labels. "
            "Pass one number, or one per label."
        )
    if np.isnan(thresholds).any():
        raise ValueError("threshold holds NaN. Pass one number, or one per label.")
    return np.broadcast_to(thresholds, n_labels).copy()


def _check_arguments(objective: str, shape: tuple[int, ...], expected: tuple[int, ...]) -> None:
    if objective not in OBJECTIVES:
        raise ValueError(f"Thresholds can be tuned for one of {OBJECTIVES}; got {objective!r}.")
    if shape != expected:
        raise ValueError(f"The scores have shape {shape}, but y {expected}.")


def _finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise ValueError("The scores hold NaN or infinity, so no threshold can be tuned on them.")
    return scores if scores.dtype.kind == "f" else scores.astype(float)


class _Search(NamedTuple):
    """Admitting a negative never raises F1, so only the scores of ``positives`` are tried.

    ``chunks`` lists all the cells afresh for each pass, and ``floor`` is the score of any others.
    """

    chunks: Callable[[], Iterable[_Cells]]
    positives: _Cells
    floor: float

    def thresholds(self, objective: str, n_labels: int, fallback: float) -> np.ndarray:
        thresholds = np.full(n_labels, float(fallback))
        tuned_alone = np.unique(self.positives.columns if objective == "f1_macro" else [])
        if len(self.positives.scores) and len(tuned_alone) < n_labels:
            thresholds[:] = self._best_cuts(1, by_row=objective == "f1_samples")
        if len(tuned_alone):
            thresholds[tuned_alone] = self._best_cuts(n_labels, by_row=False)
        return thresholds

    def _best_cuts(self, n_groups: int, *, by_row: bool) -> np.ndarray:
        """Return the best cut of each group that has a positive.

        A group is one label, or all of them.

        Each cell falls into the bin of the highest positive of its group that does not score above
        it. A group's last bin holds the cells below all its positives.
        """
        levels = np.pad(np.unique(-self.positives.scores), (0, 1), constant_values=np.inf)
        width = len(levels)

        def keys_of(cells: _Cells, order: np.ndarray | slice) -> np.ndarray:
            """Return one integer that orders cells by group, and then by falling score."""
            groups = cells.columns[order].astype(np.int64) if n_groups > 1 else 0
            return groups * width + np.searchsorted(levels, -cells.scores[order])

        last_bins = np.arange(1, n_groups + 1) * width - 1
        keys = np.union1d(keys_of(self.positives, slice(None)), last_bins)
        gains, predicted = np.zeros((2, len(keys)))
        highest = np.full(len(keys), -np.inf, levels.dtype)
        for cells in self.chunks():
            order = np.argsort(-cells.scores)
            bins = np.empty_like(order)
            bins[order] = np.searchsorted(keys, keys_of(cells, order))
            gained = _row_f1_gains(cells, order) if by_row else cells.hits
            gains += np.bincount(bins, gained, len(keys))
            predicted += np.bincount(bins, cells.weights, len(keys))
            np.maximum.at(highest, bins, cells.scores)

        groups, tried = keys // width, np.flatnonzero(keys % width < width - 1)
        f1 = sums_in_runs(groups, gains)[tried]
        if not by_row:
            f1 /= (sums_in_runs(groups, predicted) + np.bincount(groups, gains)[groups])[tried]
        tried = tried[np.lexsort((-f1, groups[tried]))]
        best = tried[np.unique(groups[tried], return_index=True)[1]]
        return _between(highest[best + 1], -levels[keys[best] % width], self.floor)


def _between(rejected: np.ndarray, admitted: np.ndarray, floor: float) -> np.ndarray:
    """Return the midpoint in the scores' own precision, or the lower end if there is none."""
    rejected = np.where(admitted > floor, np.maximum(rejected, floor), rejected)
    rejected = np.where(rejected > -np.inf, rejected, np.nextafter(admitted, -np.inf))
    middle = rejected / 2 + admitted / 2
    return np.where((rejected < middle) & (middle < admitted), middle, rejected)


def _row_f1_gains(cells: _Cells, order: np.ndarray) -> np.ndarray:
    """Return what each cell adds to the weighted F1 of its row, when they are admitted in this
    order.
    """
    # NumPy sorts small integers in linear time.
    rows = cells.rows.astype(np.min_scalar_type(cells.rows.max(initial=0)))
    order = order[np.argsort(rows[order], kind="stable")]
    rows, weights, hits = cells.rows[order], cells.weights[order], cells.hits[order]
    sizes = sums_in_runs(rows, weights) + np.bincount(rows, hits)[rows]
    f1 = 2 * sums_in_runs(rows, hits) / sizes
    changes = np.where(np.diff(rows, prepend=-1) > 0, f1, np.diff(f1, prepend=0))
    gains = np.empty(len(rows))
    gains[order] = changes * np.bincount(rows, weights)[rows] / np.bincount(rows)[rows]
    return gains
