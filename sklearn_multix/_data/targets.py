"""``y`` as every learner sees it."""

from typing import Any, NamedTuple

import numpy as np

from .labels import UNKNOWN, Labels, compact
from .mapped import row_slices, rowwise

MULTICLASS = "multiclass"
MULTILABEL = "multilabel"
MULTIOUTPUT = "multiclass-multioutput"


class TargetTable(NamedTuple):
    """A column for each score that a learner gives, and a weight for each row.

    ``values`` are booleans, with classes one-hot; or floats, for fractions and for standardised
    numbers. They are zero wherever ``observed`` is False. If the cells of a row weigh unequally,
    ``emphasis`` multiplies the row's weight for each. If some numbers are only bounds, ``sides``
    says which, as in ``censoring``.
    """

    values: np.ndarray
    observed: np.ndarray
    weights: np.ndarray
    emphasis: np.ndarray | None = None
    sides: np.ndarray | None = None

    @classmethod
    def from_cells(cls, cells: np.ndarray) -> "TargetTable":
        """Build a table from its ``cells``, with equal weights."""
        if cells.dtype.kind == "f":
            return cls(np.nan_to_num(cells), ~np.isnan(cells), np.ones(len(cells)))
        return cls(*Labels.from_matrix(cells), np.ones(len(cells)))

    @property
    def is_boolean(self) -> bool:
        return self.values.dtype == bool

    @property
    def labels(self) -> Labels:
        return Labels(self.values if self.is_boolean else self.values > 0.5, self.observed)

    @property
    def matrix(self) -> np.ndarray:
        """The labels as 1, 0 and -1."""
        unknown = np.int8(UNKNOWN)
        return rowwise(lambda ones, known: compact(np.where(known, ones, unknown)), *self.labels)

    @property
    def cells(self) -> np.ndarray:
        """One array: the label matrix, or floats with NaN for unknown."""
        if self.is_boolean:
            return self.matrix
        return rowwise(lambda x, known: np.where(known, x, np.nan), self.values, self.observed)

    @property
    def factors(self) -> np.ndarray:
        """What multiplies the row's weight in each cell: zero where it is unknown."""
        return self.observed if self.emphasis is None else self.observed * self.emphasis

    @property
    def given_weights(self) -> np.ndarray | None:
        """The ``sample_weight`` that would give this table."""
        if self.emphasis is not None:
            return self.weights[:, None] * self.emphasis
        return None if (self.weights == 1).all() else self.weights

    @property
    def rows(self) -> np.ndarray:
        """Those with something to teach."""
        return np.flatnonzero((self.weights > 0) & self.observed.any(axis=1))

    @property
    def counts(self) -> np.ndarray:
        """(2, columns): the total weight of each column's negatives, and of its positives."""
        counts = np.zeros((2, self.values.shape[1]))
        for part in map(self.take, row_slices(*self.values.shape)):
            cells = ~part.values if self.is_boolean else 1 - part.values, part.values
            counts += [np.einsum("n,no->o", part.weights, part.factors * c) for c in cells]
        return counts

    def strata(self, rows: np.ndarray) -> np.ndarray:
        """Return the rank of the rarest positive label of each of these rows."""
        labels, (n_rows, n_labels) = self.labels, self.values.shape
        varies = sum(labels.take(b).negative.any(axis=0) for b in row_slices(n_rows, n_labels)) > 0
        blocks = [rows[block] for block in row_slices(len(rows), n_labels)]
        counts = sum(labels.positive[block].sum(axis=0) for block in blocks) * varies
        rarest_first = np.argsort(counts, kind="stable")
        ranked = ((labels.positive[block] & varies)[:, rarest_first] for block in blocks)
        return np.concatenate([np.where(b.any(axis=1), b.argmax(axis=1), -1) for b in ranked])

    def take(self, rows: Any) -> "TargetTable":
        parts: list[Any] = [None if part is None else part[rows] for part in self]
        return TargetTable(*parts)

    def of_columns(self, columns: Any) -> "TargetTable":
        parts: list[Any] = [p if p is None or p.ndim == 1 else p[:, columns] for p in self]
        return TargetTable(*parts)

    def without(self, cells: np.ndarray) -> "TargetTable":
        """Return the table in which the columns, or the cells, of this mask are unknown."""
        return self._replace(values=self.values * ~cells, observed=self.observed & ~cells)

    def weighted(self, cell_weights: np.ndarray) -> "TargetTable":
        """Multiply the cells' weights by these. A weight of zero makes its cell unknown."""
        table = self.without(np.broadcast_to(cell_weights == 0, self.observed.shape))
        factors = table.factors * cell_weights
        largest = factors.max(axis=1)
        emphasis = np.where(table.observed, factors / np.where(largest, largest, 1)[:, None], 1)
        if (emphasis == 1).all():
            return table._replace(weights=self.weights * largest, emphasis=None)
        # A known cell weighs its row's weight on average, as it does without emphasis.
        means = emphasis.sum(axis=1, where=table.observed) / table.observed.sum(axis=1).clip(1)
        emphasis = emphasis / np.where(means, means, 1)[:, None]
        return table._replace(
            weights=self.weights * largest * means, emphasis=emphasis.astype(np.float32)
        )
