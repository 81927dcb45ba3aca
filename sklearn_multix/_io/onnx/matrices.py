"""Dense or sparse features in a graph, and the bags that their rows form."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from scipy import sparse

from ..._data.matrices import as_dense
from .values import Value, arange, as_value, for_each, scatter, tile_rows

_MOST_DENSE_CELLS, _MOST_UNPACKED_CELLS = 2**14, 2**23


class Runs(NamedTuple):
    """Consecutive runs of rows, such as bags, lined up as (runs, the longest)."""

    sizes: Any
    positions: Any
    present: Any

    @classmethod
    def of(cls, sizes: Any) -> "Runs":
        steps = arange(sizes.max())
        present = steps < sizes[:, None]
        # A short run repeats its first row, which leaves its extremes as they are.
        return cls(sizes, (sizes.cumsum() - sizes)[:, None] + steps * present, present)

    def rows_of(self, run: Value) -> Any:
        return self.positions[run][0] + arange(self.sizes[run])

    def mean(self, rows: Value) -> Any:
        return (rows[self.positions] * self.present[..., None]).sum(1) / self.sizes[:, None]


@dataclass(frozen=True, eq=False)
class Rows(NDArrayOperatorsMixin):
    """A matrix. A sparse one has the ``columns`` of its ``values``, and pads its rows with 0.

    ``@`` keeps it sparse. Any other arithmetic makes it a dense :class:`Value`.
    """

    values: Any
    width: int
    columns: Any = None

    dtype = np.dtype(np.float64)

    @property
    def shape(self) -> tuple[None, int]:
        return None, self.width

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        return ufunc(*(x.dense().values if isinstance(x, Rows) else x for x in inputs))

    def __matmul__(self, matrix: Any) -> Any:
        return self.times(matrix)

    def __getitem__(self, key: tuple[slice, Any]) -> "Rows":
        """Take some columns, as ``X[:, columns]``."""
        return self.narrowed(np.arange(self.width)[key[1]])

    @classmethod
    def compressed(cls, sizes: Any, columns: Any, values: Any, width: int) -> "Rows":
        """Build the matrix from the number of values in each row, and those values in order."""
        runs = Runs.of(sizes)
        # One more place keeps the arrays from being empty.
        places = np.hstack([np.where(runs.present, runs.positions, -1), sizes[:, None] * 0 - 1])
        values, columns = (np.concatenate([part, [0]])[places] for part in (values, columns))
        return cls(values, width, columns)

    def holding(self, values: Any) -> "Rows":
        """Return it with other values. What a sparse matrix does not store stays 0."""
        is_dense = self.columns is None
        return replace(self, values=values if is_dense else np.where(self.values == 0, 0, values))

    def take(self, rows: Value) -> "Rows":
        return Rows(
            self.values[rows], self.width, None if self.columns is None else self.columns[rows]
        )

    def per_cell(self, of_columns: np.ndarray) -> Any:
        """Line up an entry for each column with the ``values``."""
        return of_columns if self.columns is None else as_value(of_columns)[self.columns]

    def dense(self) -> "Rows":
        if self.columns is None:
            return self
        zeros = tile_rows(np.zeros(self.width, self.values.dtype), self.values.size_of(0))
        return Rows(scatter(zeros, self.columns, self.values, "add"), self.width)

    def sparse(self) -> "Rows":
        if self.columns is not None:
            return self
        stored = self.values.astype(bool)
        cells = np.flatnonzero(stored)
        values = self.values.reshape(-1)[cells]
        return Rows.compressed(stored.sum(1), cells % self.width, values, self.width)

    def narrowed(self, columns: np.ndarray) -> "Rows":
        if len(columns) == self.width and np.array_equal(columns, np.arange(self.width)):
            return self
        if self.columns is None:
            return Rows(self.values[:, columns], len(columns))
        if self.width < _MOST_DENSE_CELLS + 16 * len(columns):
            moved = np.full(self.width, -1, dtype=np.int32)
            moved[columns] = np.arange(len(columns))
            found = self.per_cell(moved).astype(np.int64)
        else:
            order, given = np.argsort(columns), self.columns.astype(np.float64)
            known = columns[order].astype(np.float64)
            at = searchsorted(np.less, known[:, None], given).clip(None, len(known) - 1)
            found = np.where(as_value(known)[at] == given, as_value(order)[at], -1)
        return Rows(np.where(found < 0, 0, self.values), len(columns), found.clip(0))

    def times(self, matrix: Any, dtype: Any = np.float64) -> Any:
        """Return the dense product with a constant, which may be sparse too."""
        if sparse.issparse(matrix) and not matrix.nnz:
            return tile_rows(np.zeros(matrix.shape[1], dtype), self.values.size_of(0))
        n_cells = np.prod(matrix.shape)
        if not sparse.issparse(matrix) or n_cells <= _MOST_DENSE_CELLS + 4 * matrix.nnz:
            table = as_value(as_dense(matrix))
        elif n_cells <= min(_MOST_UNPACKED_CELLS, 40 * matrix.nnz):
            table = _unpacked(sparse.coo_array(matrix))
        else:
            return _times_sparse(self.sparse(), sparse.csr_array(matrix)).astype(dtype)
        values, columns = self.values.astype(dtype), self.columns
        if columns is None:
            return values @ table.astype(dtype)
        return for_each(values.size_of(0), lambda i: values[i] @ table[columns[i]].astype(dtype))


def _unpacked(matrix: Any) -> Any:
    """Return a constant that is sparse in the file, and becomes dense as the runtime loads it."""
    zeros = tile_rows(np.zeros(matrix.shape[1], matrix.dtype), as_value(np.array(matrix.shape[0])))
    places = as_value((matrix.row * matrix.shape[1] + matrix.col).astype(np.int32)).astype(np.int64)
    return scatter(zeros.reshape(-1), places, as_value(matrix.data), "add").reshape(*matrix.shape)


def _times_sparse(x: Rows, matrix: Any) -> Any:
    offsets, targets, entries = map(as_value, (matrix.indptr, matrix.indices, matrix.data))

    def product(row: Value) -> Any:
        values, columns = x.values[row], x.columns[row]
        starts = offsets[columns].astype(np.int64)
        sizes = (offsets[columns + 1] - starts) * values.astype(bool)
        # With these columns' entries end to end, the count of ends so far tells each one's owner.
        ends, steps = sizes.cumsum(), arange(sizes.sum() + 1)
        owners = scatter(steps * 0, ends, ends * 0 + 1, "add").cumsum()[:-1]
        places = steps[:-1] + (starts + sizes - ends)[owners]
        zeros = np.zeros(matrix.shape[1], values.dtype)
        return scatter(zeros, targets[places], values[owners] * entries[places], "add")

    return for_each(x.values.size_of(0), product)


def searchsorted(precedes: np.ufunc, known: np.ndarray, x: Any, columns: Any = None) -> Any:
    """Count the values of each sorted column of ``known`` that precede ``x``'s, by halving.

    ``columns`` says which to search for each value, unless that is the value's own column.
    """
    length = 2 ** len(known).bit_length()
    padded = np.pad(known.T, [(0, 0), (0, length - len(known))], constant_values=np.inf)
    found = starts = length * (np.arange(len(padded)) if columns is None else columns)
    table = as_value(padded.ravel())
    while length := length // 2:
        found = found + length * precedes(table[found + (length - 1)], x)
    return found - starts
