"""A label matrix with too many cells to hold: codes and predictions are CSR."""

from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import UNKNOWN, Labels, label_names
from .._data.matrices import Array
from .._data.sparse_labels import SparseTargets, as_sparse_labels, where_stored
from .._stored import stored
from .labels import LabelHead

_MOST_FOR_ENCODERS = 32


@stored("sparse_label_head")
class SparseLabelHead(LabelHead):
    """The head of a label matrix that stays sparse.

    Its model scores only some candidate labels for each row.
    """

    is_sparse = True

    @classmethod
    def read(cls, y: Any, classes: Any = None) -> tuple["SparseLabelHead", Any]:
        codes = as_sparse_labels(y, may_lack_zeros=classes is not None)
        return cls(np.arange(codes.shape[1]).astype(object), label_names(y)), codes

    def _widened(self, cells: Any, columns: list[int]) -> Any:
        """Place ``cells`` in these columns.

        The others stay 0, since marking them unknown would fill the matrix.
        """
        parts = cells.data, np.array(columns)[cells.indices], cells.indptr
        wide = sparse.csr_array(parts, shape=(cells.shape[0], len(self.classes)))
        return as_sparse_labels(wide, may_lack_zeros=True)

    def table(self, codes: Array, weights: np.ndarray) -> Any:
        return SparseTargets(codes, weights)

    def columns(self, codes: Array) -> tuple[np.ndarray, np.ndarray]:
        """Return the commonest labels alone, which are enough for encoding the features."""
        return Labels.from_matrix(_commonest(codes))

    def for_transformers(self, codes: Array) -> np.ndarray:
        return super().for_transformers(_commonest(codes))

    def score(self, y: Any, predicted: Any, weights: np.ndarray) -> float:
        truth = self.encode(y)
        unknown = where_stored(truth, np.equal(truth.data, UNKNOWN))
        if not (scored := np.diff(unknown.indptr) < truth.shape[1]).any():
            raise ValueError("Every cell of y is unknown, so there is nothing to score.")
        # Every unknown cell differs from its prediction.
        right = (truth != sparse.csr_array(predicted)).sum(axis=1) == unknown.sum(axis=1)
        return float(np.average(right[scored], weights=weights[scored]))

    def check_learnable(self, codes: Array) -> None:
        n_unknown = where_stored(codes, codes.data == UNKNOWN).sum(axis=0)
        self._check_observed(n_unknown < codes.shape[0])
        self._check_has_zeros(codes)


def _commonest(codes: Array) -> np.ndarray:
    counts = where_stored(codes, codes.data == 1).sum(axis=0)
    return codes[:, np.argsort(-counts, kind="stable")[:_MOST_FOR_ENCODERS]].toarray()
