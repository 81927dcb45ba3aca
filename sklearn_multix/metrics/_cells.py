"""Labels and scores as lists of cells, so that a metric costs what is stored, not rows x labels.

The positives and the unknown cells are listed, and so are the negatives with a score other than 0,
a block of rows at a time. All the other cells are negatives that score 0, and are only counted.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from .._data.labels import UNKNOWN
from .._data.matrices import stored_rows

# What a sum is taken over. Within a row, all cells weigh the same.
ROWS, LABELS, ALL = "rows", "labels", "matrices"

_CELLS_A_BLOCK = 2**18


class Listed(NamedTuple):
    """Some cells, in the order of their rows."""

    rows: np.ndarray
    columns: np.ndarray
    scores: np.ndarray

    @classmethod
    def joined(cls, blocks: Any) -> "Listed":
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))

    def take(self, index: Any) -> "Listed":
        return Listed(*(part[index] for part in self))

    def groups(self, by: str) -> np.ndarray:
        if by == ALL:
            return np.zeros_like(self.rows)
        return self.rows if by == ROWS else self.columns


@dataclass(frozen=True)
class Cells:
    """Sparse labels, dense or CSR scores, and weights that are 0 in the rows that do not count.

    With ``is_ranking``, the scores are each row's best, in order, and the rest are not ranked.
    """

    codes: Any
    scores: Any
    weights: np.ndarray
    is_ranking: bool = False

    @cached_property
    def counted(self) -> np.ndarray:
        return self.weights > 0

    @cached_property
    def positives(self) -> Listed:
        rows, columns = self._coded(1)
        return scored(rows, columns, cells_at(self.scores, rows, columns))

    @cached_property
    def unknown(self) -> Listed:
        rows, columns = self._coded(UNKNOWN)
        return Listed(rows, columns, np.zeros(len(rows)))

    def negatives(self) -> Iterator[Listed]:
        """Yield the negative cells whose score is not 0."""
        if sparse.issparse(self.scores):
            stored = self.stored()
            yield stored.take((self.codes_of(stored) == 0) & (stored.scores != 0))
            return
        for start, scores, codes in self.dense_blocks():
            rows, columns = np.nonzero((codes == 0) & (scores != 0))
            yield scored(start + rows, columns, scores[rows, columns])

    def stored(self) -> Listed:
        """Return the observed cells that sparse scores hold."""
        rows, columns = stored_rows(self.scores), self.scores.indices
        kept = self.counted[rows] & (cells_at(self.codes, rows, columns) != UNKNOWN)
        return scored(rows[kept], columns[kept], self.scores.data[kept])

    def dense_blocks(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield the first row, scores and labels of each block.

        A row that does not count is unknown.
        """
        n_rows, n_labels = self.codes.shape
        for rows in gen_batches(n_rows, max(1, _CELLS_A_BLOCK // n_labels)):
            codes = self.codes[rows].toarray()
            codes[~self.counted[rows]] = UNKNOWN
            yield rows.start, self.scores[rows], codes

    def codes_of(self, listed: Listed) -> np.ndarray:
        return cells_at(self.codes, listed.rows, listed.columns)

    def weights_of(self, listed: Listed, by: str) -> np.ndarray:
        return np.ones(len(listed.rows)) if by == ROWS else self.weights[listed.rows]

    def total(self, listed: Listed, by: str, values: Any = 1.0) -> np.ndarray:
        """Return each group's weighted number of listed cells, or the sum of their ``values``."""
        sums = np.bincount(listed.groups(by), values * self.weights_of(listed, by), self._size(by))
        return sums.astype(float, copy=False)

    def count(self, listed: Listed, by: str) -> np.ndarray:
        """Count the listed cells in each group, without weights and so exactly."""
        return np.bincount(listed.groups(by), minlength=self._size(by))

    def total_observed(self, by: str) -> np.ndarray:
        weights = self.counted if by == ROWS else self.weights
        return self._whole(weights, by) - self.total(self.unknown, by)

    def count_observed(self, by: str) -> np.ndarray:
        return self._whole(self.counted, by) - self.count(self.unknown, by)

    def _whole(self, weights: np.ndarray, by: str) -> np.ndarray:
        n_labels = self.codes.shape[1]
        return weights * n_labels if by == ROWS else weights.sum() * (n_labels // self._size(by))

    def _size(self, by: str) -> int:
        return {ROWS: self.codes.shape[0], LABELS: self.codes.shape[1], ALL: 1}[by]

    def _coded(self, code: int) -> tuple[np.ndarray, np.ndarray]:
        rows = stored_rows(self.codes)
        kept = (self.codes.data == code) & self.counted[rows]
        return rows[kept], self.codes.indices[kept]


def scored(rows: np.ndarray, columns: np.ndarray, scores: np.ndarray) -> Listed:
    """List observed cells, and refuse scores that are not finite."""
    if not np.isfinite(scores).all():
        raise ValueError("The predictions hold NaN or infinity, which cannot be scored.")
    return Listed(rows, columns, scores.astype(float, copy=False))


def cells_at(matrix: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return single cells of a dense or CSR matrix."""
    if not len(rows):
        return np.zeros(0, dtype=matrix.dtype)
    return np.asarray(matrix[rows, columns]).ravel()


def sums_in_runs(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return a cumulative sum that starts again wherever the sorted ``keys`` change."""
    sums = np.append(0, values.cumsum())
    return sums[1:] - sums[_starts_of_runs(keys)]


def places_in_runs(keys: np.ndarray) -> np.ndarray:
    """Count 0, 1, 2 and so on, from wherever the sorted ``keys`` change."""
    return np.arange(len(keys)) - _starts_of_runs(keys)


def _starts_of_runs(keys: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(np.arange(len(keys)) * (np.diff(keys, prepend=0) != 0))
