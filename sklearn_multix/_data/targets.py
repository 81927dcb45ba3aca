"""``y`` as every learner sees it."""

from typing import Any, NamedTuple

import numpy as np

from .labels import Labels

MULTICLASS = "multiclass"
MULTILABEL = "multilabel"
MULTIOUTPUT = "multiclass-multioutput"


class TargetTable(NamedTuple):
    """A column for each score that a learner gives, and a weight for each row.

    ``values`` is zero wherever ``observed`` is False. Classes are one-hot.
    """

    values: np.ndarray
    observed: np.ndarray
    weights: np.ndarray

    @property
    def labels(self) -> Labels:
        return Labels(self.values, self.observed)

    @property
    def rows(self) -> np.ndarray:
        """Those with something to teach."""
        return np.flatnonzero((self.weights > 0) & self.observed.any(axis=1))

    @property
    def counts(self) -> np.ndarray:
        """(2, columns): the total weight of each column's negatives, and of its positives."""
        cells = self.labels.negative, self.values
        return np.stack([np.einsum("n,no->o", self.weights, part) for part in cells])

    def take(self, rows: Any) -> "TargetTable":
        return TargetTable(self.values[rows], self.observed[rows], self.weights[rows])

    def without(self, columns: np.ndarray) -> "TargetTable":
        """With the columns of this mask unknown."""
        return TargetTable(self.values & ~columns, self.observed & ~columns, self.weights)
