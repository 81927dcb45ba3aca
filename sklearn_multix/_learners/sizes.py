"""Refusing a fit of a classical method that would not fit in memory."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._memory import check_fits
from .base import Task

FEWER_ROWS = (
    "Fit it on a sample of the rows, or use ColumnBundleClassifier, which reads them in batches."
)
FEWER_LABELS = (
    "Use fewer labels or features, or give a sparse y to MultixClassifier or "
    "ColumnBundleClassifier."
)


class Size(NamedTuple):
    """The size of a task. ``n_cells`` are those that ``X`` stores."""

    n_rows: int
    n_features: int
    n_labels: int
    n_cells: int

    @classmethod
    def of(cls, task: Task) -> "Size":
        inputs, targets = task.training
        X = inputs.source
        # A user's estimator may be given anything, such as texts.
        is_matrix = sparse.issparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2)
        width, n_cells = (X.shape[1], X.size) if is_matrix else (0, 0)
        return cls(int(np.sum(targets.weights > 0)), width, targets.values.shape[1], n_cells)

    def check(self, method: str, arrays: dict[str, float]) -> None:
        """Refuse a fit that would not fit.

        ``arrays`` counts its float64 values at the peak, under the advice on how to need fewer.
        """
        check_fits(
            8 * sum(arrays.values()),
            f"{method} on {self.n_rows:,} rows, {self.n_features:,} features and "
            f"{self.n_labels:,} labels",
            max(arrays, key=arrays.__getitem__),
        )
