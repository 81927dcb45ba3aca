"""Which rows of a stream to hold out, told from each row alone."""

from itertools import pairwise
from typing import Any
from zlib import crc32

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from ..._optional import require

_TRIES = 20


class HoldingOut:
    """Holds out the rows whose hash is small, so that a group, or identical rows, stay together.

    ``share`` is that of the sample's rows. It is as near to the wanted one as their groups allow.
    """

    def __init__(self, sample: Bunch, wanted: float, rng: np.random.Generator) -> None:
        hashes, options = _hashes(sample), []
        for factor in rng.integers(2**64, size=_TRIES, dtype=np.uint64) | np.uint64(1):
            keys = np.sort(hashes * factor)
            cut = keys[int(wanted * (len(keys) - 1))]
            options.append((float(np.mean(keys <= cut)), factor, cut))
        self.share, self._factor, self._cut = min(options)
        if self.share == 1:
            raise ValueError(
                "Holding rows out needs rows that differ, in several groups. Leave out groups=, "
                "or set early_stopping=False with a number for threshold=."
            )

    def __call__(self, chunk: Bunch) -> np.ndarray:
        return _hashes(chunk) * self._factor <= self._cut


def _hashes(dataset: Bunch) -> np.ndarray:
    X: Any = dataset.data
    if dataset.groups is not None:
        return np.array([crc32(name.encode()) for name in dataset.groups], dtype=np.uint64) + 1
    if not sparse.issparse(X):
        return require("pandas", "pandas").util.hash_pandas_object(X, index=False).to_numpy()
    entries = np.column_stack([X.indices + dataset.feature_names.start, X.data])
    rows = (entries[start:stop].tobytes() for start, stop in pairwise(X.indptr.tolist()))
    return np.array([crc32(row) for row in rows], dtype=np.uint64) + 1
