"""The labelled rows that a model remembers, up to a fixed amount of memory."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._data.copies import _scramble
from .._data.matrices import stored_rows
from .._data.sparse_labels import SparseTargets
from .words import WordRows

_MOST_ROWS, _MOST_VALUES = 2**20, 2**25


class References(NamedTuple):
    """Labelled training rows, kept as evidence for the labels of new ones.

    ``keys`` are pseudo-random, and equal for rows with equal words and labels.
    """

    words: sparse.csr_array
    directions: np.ndarray
    codes: sparse.csr_array
    weights: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(cls, rows: WordRows, targets: SparseTargets) -> "References":
        keys = _row_keys(rows.words) + np.uint64(3) * _row_keys(targets.codes)
        return cls(*rows, targets.codes, targets.weights, keys)

    @property
    def rows(self) -> WordRows:
        return WordRows(self.words, self.directions)

    def take(self, rows: np.ndarray) -> "References":
        return References(*(part[rows] for part in self))

    def after(self, earlier: "References | None") -> "References":
        """Return these rows, then the earlier ones.

        A row that a later epoch repeats counts once.
        """
        if earlier is None:
            return self
        earlier = earlier.take(np.flatnonzero(~np.isin(earlier.keys, self.keys)))
        # Either may have columns that came later.
        for mine, theirs in (self.words, earlier.words), (self.codes, earlier.codes):
            theirs.resize(theirs.shape[0], mine.shape[1])
        return References(
            *(
                sparse.vstack(pair, "csr") if sparse.issparse(pair[0]) else np.concatenate(pair)
                for pair in zip(self, earlier, strict=True)
            )
        )

    def bounded(self) -> "References":
        """Return a random sample that fits in memory, and does not depend on the rows' order."""
        n_rows = len(self.keys)
        most = most_rows((self.words.nnz + self.directions.size) / n_rows)
        return self if n_rows <= most else self.take(np.sort(np.argsort(self.keys)[:most]))


def most_rows(values_a_row: float) -> int:
    return int(min(_MOST_ROWS, _MOST_VALUES / max(values_a_row, 1)))


def _row_keys(matrix: sparse.csr_array) -> np.ndarray:
    cells = matrix.data.astype(np.float32).view(np.uint32) + (
        matrix.indices.astype(np.uint64) << np.uint64(32)
    )
    keys = np.zeros(matrix.shape[0], dtype=np.uint64)
    np.add.at(keys, stored_rows(matrix), _scramble(_scramble(cells)))
    return keys
