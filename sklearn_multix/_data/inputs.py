"""An encoded ``X``, read a block of rows at a time so that it is never copied whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import indexable

from .._sklearn import num_samples, safe_indexing
from .bags import Bags, take_runs
from .mapped import cells_per_row, is_mapped, row_slices, rows_in_memory
from .matrices import Array
from .used import Unread, select_columns


@dataclass(frozen=True)
class Matrix:
    """Some columns of a dense, memory-mapped or CSR matrix; all of them by default."""

    source: Array
    columns: np.ndarray | None = None

    @property
    def width(self) -> int:
        return self.source.shape[1] if self.columns is None else len(self.columns)

    @property
    def cells_per_row(self) -> int:
        """About how many values a row stores."""
        return cells_per_row(self.source) if sparse.issparse(self.source) else self.width

    @property
    def is_mapped(self) -> bool:
        return is_mapped(self.source)

    def narrowed(self, columns: np.ndarray) -> "Matrix":
        return Matrix(self.source, columns if self.columns is None else self.columns[columns])

    def truncated(self, width: int) -> "Matrix":
        """Return the first ``width`` columns."""
        return self if width == self.width else self.narrowed(np.arange(width))

    def take(self, rows: np.ndarray) -> Array:
        """Return a float64 copy of the rows: dense, or CSR without duplicates and stored zeros."""
        return copy_block(self.source, rows, self.columns)

    def whole(self) -> Array:
        """Return all the rows, as :meth:`take` does."""
        return copy_block(self.source, None, self.columns)

    def blocks(self, rows: np.ndarray, *, dense: bool = False) -> Iterator[Array]:
        """Yield the rows in blocks of a few megabytes, even if they will be made ``dense``."""
        for some in row_slices(len(rows), self.width if dense else self.cells_per_row):
            yield self.take(rows[some])


@singledispatch
def copy_block(X: Array, rows: np.ndarray | None, columns: np.ndarray | None) -> Array:
    rows = np.arange(X.shape[0]) if rows is None else rows
    if not sparse.issparse(X):
        return np.asarray(X[rows if columns is None else np.ix_(rows, columns)], dtype=np.float64)
    stored, offsets = take_runs(X.indptr, rows)
    parts = X.data[stored].astype(np.float64, copy=False), X.indices[stored], offsets
    block = sparse.csr_array(parts, shape=(len(rows), X.shape[1]))
    block = block if columns is None else block[:, columns]
    block.sum_duplicates()
    block.eliminate_zeros()
    return block


class Candidates(NamedTuple):
    """Each sample's K candidates among ``n_labels``, and the (n, K, F) evidence for them."""

    labels: Array
    evidence: Array
    n_labels: int

    def take(self, samples: np.ndarray) -> "Candidates":
        return Candidates(self.labels[samples], self.evidence[samples], self.n_labels)


class Trainable(NamedTuple):
    """An ``encoder`` that a network trains. It makes these ``columns`` from raw ``samples``.

    ``rows`` has the position among those of each row of the matrix.
    """

    encoder: Any
    samples: Any
    columns: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class Inputs:
    """One matrix; or one per view, with ``present`` (n, views); or instances, with ``offsets``.

    Attributes
    ----------
    original : any or None
        ``X`` as the user gave it, for a learner of their own.
    is_encoded : bool
        Whether missing values, categories or unused columns make it differ from ``original``.
    candidates : Candidates or None
        With these, a learner's columns are each row's candidates and not the labels.
    unread : Unread or None
        What ``X`` holds in the columns that the model leaves out.
    trainable : sequence of Trainable
        The encoders behind some of the columns, if a network is to train them.
    tuned : Inputs or None
        In a blend, the features of the encoders that it trains, which only one network reads.
    """

    parts: list[Matrix]
    present: Array | None = None
    offsets: Array | None = None
    original: Any = None
    is_encoded: bool = False
    candidates: Candidates | None = None
    unread: Unread | None = None
    trainable: Sequence[Trainable] = ()
    tuned: "Inputs | None" = None

    @property
    def kind(self) -> str:
        if self.offsets is not None:
            return "bags"
        return "matrix" if self.present is None else "views"

    def __len__(self) -> int:
        return num_samples(self.source) if self.offsets is None else len(self.offsets) - 1

    @property
    def source(self) -> Array:
        """The one matrix that holds all the views or instances."""
        return self.parts[0].source

    @property
    def data(self) -> Array:
        """The matrix, or the bags."""
        return self.source if self.offsets is None else Bags(self.source, self.offsets)

    @property
    def cells_per_sample(self) -> int:
        return cells_per_row(self.source) * self.source.shape[0] // len(self)

    def take(self, samples: np.ndarray) -> "Inputs":
        rows, offsets = (
            (samples, None) if self.offsets is None else take_runs(self.offsets, samples)
        )
        source = safe_indexing(self.source, rows)
        present = None if self.present is None else self.present[samples]
        candidates = self.candidates and self.candidates.take(samples)
        parts = [Matrix(source, part.columns) for part in self.parts]
        trainable = [part._replace(rows=part.rows[rows]) for part in self.trainable]
        tuned = self.tuned and self.tuned.take(samples)
        return Inputs(
            parts, present, offsets, candidates=candidates, trainable=trainable, tuned=tuned
        )

    def take_with_original(self, samples: np.ndarray) -> "Inputs":
        original = None if self.original is None else safe_indexing(self.original, samples)
        return replace(self.take(samples), original=original, is_encoded=self.is_encoded)

    def blockwise(self, function: Callable[..., Array], *aligned: Array) -> Array:
        """Return ``function(self, *aligned)``, which is given mapped samples a few at a time."""
        step = self.parts[0].is_mapped and rows_in_memory(self.cells_per_sample) // 4
        if not step or len(self) <= step:
            return function(self, *aligned)
        for start in range(0, len(self), step):
            samples = np.arange(start, min(start + step, len(self)))
            found = function(self.take_with_original(samples), *(part[samples] for part in aligned))
            if start == 0:
                result = np.empty((len(self), *found.shape[1:]), found.dtype)
            result[samples] = found
        return result

    def truncated(self, width: int | None) -> "Inputs":
        """Return the first ``width`` columns. Further training may have brought later ones."""
        if width is None or width == self.source.shape[1]:
            return self
        source = select_columns(self.source, np.arange(width))
        columns = (p.columns for p in self.parts)
        parts = [Matrix(source, own if own is None else own[own < width]) for own in columns]
        return replace(self, parts=parts)

    def one_instance_a_bag(self) -> "Inputs":
        """Return the instances of these bags, each as a bag of its own."""
        tuned = self.tuned and self.tuned.one_instance_a_bag()
        offsets = np.arange(self.source.shape[0] + 1)
        return replace(self, offsets=offsets, original=self.source, tuned=tuned)

    def sizes(self, samples: np.ndarray) -> np.ndarray:
        """Return how many matrix rows each sample has."""
        if self.offsets is None:
            return np.ones(len(samples), dtype=np.int64)
        return self.offsets[samples + 1] - self.offsets[samples]

    def matrix_rows(self, samples: np.ndarray) -> np.ndarray:
        """Return the rows of the parts that hold these samples."""
        return samples if self.offsets is None else take_runs(self.offsets, samples)[0]


@singledispatch
def no_columns(source: Array, inputs: Inputs) -> Array:
    """Return an array with a row for each sample, and no columns."""
    return np.empty((len(inputs), 0))


@singledispatch
def unchecked_inputs(X: Any) -> Inputs:
    """Wrap ``X`` for an estimator that only hands its rows to another."""
    return Inputs([Matrix(indexable(X)[0])])
