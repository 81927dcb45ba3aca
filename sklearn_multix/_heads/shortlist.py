"""A label matrix with too many cells to hold: codes and predictions are CSR."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import UNKNOWN, Labels, label_names
from .._data.sparse_labels import SparseTargets, as_sparse_labels, where_stored
from .base import Head
from .labels import LabelHead

_MOST_FOR_ENCODERS = 32


@dataclass(frozen=True)
class ShortlistHead(LabelHead):
    """A learner has ``size`` columns, which are the places on each row's shortlist."""

    size: int = 0

    @classmethod
    def read(cls, y: Any, classes: Any = None) -> tuple["ShortlistHead", Any]:
        codes = as_sparse_labels(y, may_lack_zeros=classes is not None)
        return cls(np.arange(codes.shape[1]).astype(object), label_names(y)), codes

    def of_size(self, size: Any, codes: Any) -> Head:
        """For "auto", four places for each positive of the mean row, from 64 to 256."""
        if size == "auto":
            n_positive = np.count_nonzero(codes.data == 1) / codes.shape[0]
            size = 16 * np.clip(np.ceil(n_positive / 4), 4, 16)
        return replace(self, size=int(min(size, len(self.classes))))

    def _widened(self, cells: Any, columns: list[int]) -> Any:
        """The other columns are left at 0, since marking them unknown would fill the matrix."""
        parts = cells.data, np.array(columns)[cells.indices], cells.indptr
        wide = sparse.csr_array(parts, shape=(cells.shape[0], len(self.classes)))
        return as_sparse_labels(wide, may_lack_zeros=True)

    def first(self, n_columns: int) -> Head:
        return LabelHead(self.classes[:n_columns])

    def table(self, codes: Any, weights: np.ndarray) -> Any:
        return SparseTargets(codes, weights)

    def columns(self, codes: Any) -> tuple[np.ndarray, np.ndarray]:
        """Only the commonest labels, which are enough for what encodes the features."""
        return Labels.from_matrix(_commonest(codes))

    def for_transformers(self, codes: Any) -> np.ndarray:
        return super().for_transformers(_commonest(codes))

    def score(self, y: Any, predicted: Any, weights: np.ndarray) -> float:
        truth = self.encode(y)
        unknown = where_stored(truth, truth.data == UNKNOWN)
        if not (scored := np.diff(unknown.indptr) < truth.shape[1]).any():
            raise ValueError("Every cell of y is unknown, so there is nothing to score.")
        # Every unknown cell differs from its prediction.
        right = (truth != sparse.csr_array(predicted)).sum(axis=1) == unknown.sum(axis=1)
        return float(np.average(right[scored], weights=weights[scored]))

    def check_learnable(self, codes: Any) -> None:
        n_unknown = where_stored(codes, codes.data == UNKNOWN).sum(axis=0)
        self._check_observed(n_unknown < codes.shape[0])
        self._check_has_zeros(codes)


def _commonest(codes: Any) -> np.ndarray:
    counts = where_stored(codes, codes.data == 1).sum(axis=0)
    return codes[:, np.argsort(-counts, kind="stable")[:_MOST_FOR_ENCODERS]].toarray()
