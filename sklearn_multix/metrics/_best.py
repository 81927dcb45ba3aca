"""Each row's best observed labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import UNKNOWN
from ._cells import ROWS, Cells, Listed, cells_at, places_in_runs, scored


def best_cells(cells: Cells, k: Any) -> Listed:
    """Return up to ``k`` cells of each row, best first. Of equal scores, the earlier one wins."""
    if not isinstance(k, int | np.integer) or k < 1:
        raise ValueError(f"The number of top labels must be an integer of at least 1; got {k!r}.")
    k = min(int(k), cells.codes.shape[1])
    if not sparse.issparse(cells.scores):
        contenders = Listed.joined(_dense_contenders(cells, k))
    elif not cells.is_ranking:
        contenders = _sparse_contenders(cells, k)
    elif k > (width := cells.scores.indptr[1]):
        raise ValueError(
            f"The {k} best labels cannot be scored from {width} a row. Call predict_top_k with at "
            f"least k={k}."
        )
    else:
        contenders = cells.stored()
    ranked = contenders.take(np.lexsort((-contenders.scores, contenders.rows)))
    return ranked.take(places_in_runs(ranked.rows) < k)


def holds_best(scores: Any, codes: Any, k: int | None) -> bool:
    """Return whether ``scores`` are dense, or store each row's ``k`` best observed labels."""
    if not sparse.issparse(scores):
        return True
    cells = Cells(codes, scores, np.ones(codes.shape[0]))
    needed = cells.count_observed(ROWS).clip(max=k or codes.shape[1])
    return bool((cells.count(cells.stored(), ROWS) >= needed).all())


def _dense_contenders(cells: Cells, k: int) -> Iterator[Listed]:
    for start, scores, codes in cells.dense_blocks():
        observed = codes != UNKNOWN
        values = np.where(observed, scores.astype(float), -np.inf)
        last = np.partition(values, -k, axis=1)[:, [-k]]
        tied = values == last
        chosen = (values > last) | (tied & (tied.cumsum(axis=1, dtype=np.int32) <= k))
        # Whatever is no number comes along, to be refused.
        rows, columns = np.nonzero(observed & (chosen | ~np.isfinite(values)))
        yield scored(start + rows, columns, values[rows, columns])


def _sparse_contenders(cells: Cells, k: int) -> Listed:
    """Return the stored scores and, in a row with too few above 0, the first cells that are 0."""
    stored = cells.stored()
    stored = stored.take(stored.scores != 0)
    is_short = cells.counted & (cells.count(stored.take(stored.scores > 0), ROWS) < k)
    reach = k + cells.count(stored, ROWS) + cells.count(cells.unknown, ROWS)
    rows = np.repeat(np.arange(len(reach)), reach.clip(0, cells.codes.shape[1]) * is_short)
    leading = Listed(rows, places_in_runs(rows), np.zeros(len(rows)))
    is_zero = cells_at(cells.scores, rows, leading.columns) == 0
    return Listed.joined([stored, leading.take(is_zero & (cells.codes_of(leading) != UNKNOWN))])
