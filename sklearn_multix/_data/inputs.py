"""A checked ``X``, read a block of rows at a time so that it is never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import indexable
from sklearn.utils.validation import validate_data

from .._sklearn import num_samples, safe_indexing
from .bags import Bags, check_bags, take_runs

_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Matrix:
    """Some columns of a dense, memory-mapped or CSR matrix; all of them by default."""

    source: Any
    columns: np.ndarray | None = None

    @property
    def width(self) -> int:
        return self.source.shape[1] if self.columns is None else len(self.columns)

    @property
    def is_mapped(self) -> bool:
        array = self.source.data if sparse.issparse(self.source) else self.source
        while isinstance(array, np.ndarray) and not isinstance(array, np.memmap):
            array = array.base
        return isinstance(array, np.memmap)

    def narrowed(self, columns: np.ndarray) -> "Matrix":
        return Matrix(self.source, columns if self.columns is None else self.columns[columns])

    def take(self, rows: np.ndarray) -> Any:
        """A float64 copy of the rows, dense or CSR without duplicates and stored zeros."""
        if not sparse.issparse(self.source):
            index = rows if self.columns is None else np.ix_(rows, self.columns)
            return np.asarray(self.source[index], dtype=np.float64)
        block = self.source[rows] if self.columns is None else self.source[rows][:, self.columns]
        block = sparse.csr_array(block, dtype=np.float64)
        block.sum_duplicates()
        block.eliminate_zeros()
        return block

    def blocks(self, rows: np.ndarray, *, dense: bool = False) -> Iterator[Any]:
        """The rows, in blocks of a few megabytes even if the caller will make them ``dense``."""
        per_row = self.width
        if sparse.issparse(self.source) and not dense:
            per_row = 1 + self.source.nnz // self.source.shape[0]
        step = max(1, _BLOCK_CELLS // per_row)
        for start in range(0, len(rows), step):
            yield self.take(rows[start : start + step])


@dataclass(frozen=True)
class Inputs:
    """One matrix; or one a view, with ``present`` (n, views); or instances, with ``offsets``."""

    parts: list[Matrix]
    present: np.ndarray | None = None
    offsets: np.ndarray | None = None
    # As the user gave it, for a learner of their own.
    original: Any = None

    @property
    def kind(self) -> str:
        if self.offsets is not None:
            return "bags"
        return "matrix" if self.present is None else "views"

    def __len__(self) -> int:
        return num_samples(self.parts[0].source) if self.offsets is None else len(self.offsets) - 1

    @property
    def data(self) -> Any:
        """All the columns as they came, or the bags."""
        source = self.parts[0].source
        return source if self.offsets is None else Bags(source, self.offsets)

    def take(self, samples: np.ndarray) -> "Inputs":
        rows, offsets = (
            (samples, None) if self.offsets is None else take_runs(self.offsets, samples)
        )
        source = safe_indexing(self.parts[0].source, rows)
        present = None if self.present is None else self.present[samples]
        return Inputs([Matrix(source, part.columns) for part in self.parts], present, offsets)

    def sizes(self, samples: np.ndarray) -> np.ndarray:
        """How many matrix rows each sample has."""
        if self.offsets is None:
            return np.ones(len(samples), dtype=np.int64)
        return self.offsets[samples + 1] - self.offsets[samples]

    def matrix_rows(self, samples: np.ndarray) -> np.ndarray:
        """The rows of the parts that hold these samples."""
        return samples if self.offsets is None else take_runs(self.offsets, samples)[0]


def check_matrix_inputs(estimator: Any, X: Any, *, reset: bool) -> Inputs:
    return Inputs([Matrix(validate_data(estimator, X, reset=reset, accept_sparse="csr"))])


def unchecked_inputs(X: Any) -> Inputs:
    """For an estimator that only hands rows of ``X`` to another."""
    return Inputs([Matrix(indexable(X)[0])])


def check_bag_inputs(estimator: Any, X: Any, *, reset: bool, dtype: Any = "numeric") -> Inputs:
    bags = check_bags(estimator, X, reset=reset, dtype=dtype)
    return Inputs([Matrix(bags.instances)], offsets=bags.offsets)
