"""Linear SVMs for many labels and folds at once, by coordinate descent in the dual.

This is liblinear's method for the squared hinge loss (Hsieh et al., 2008). Every fit reads the same
rows, so each step is taken for all of them together, and the work falls to matrix products.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._data.matrices import Array, as_dense
from .gram import inner_products

_ROWS_A_BLOCK, _MOST_GRAM_ROWS = 64, 10_000
# A tighter tolerance is given more epochs.
_EPOCHS_AT_1 = 3


def uses_gram(n_rows: int, n_stored: int) -> bool:
    """Return whether the rows' Gram matrix is quicker to multiply than their stored values."""
    return n_rows <= _MOST_GRAM_ROWS and n_rows**2 < 30 * n_stored


class _Block(NamedTuple):
    """Some ``rows``, and their inner products ``within``.

    ``matrix`` holds their ``columns`` of the features; or, without those, of the Gram matrix.
    """

    rows: np.ndarray
    within: np.ndarray
    matrix: Array
    columns: np.ndarray | slice | None


class DualDescent:
    """Fits SVMs to the rows of ``X``. An intercept is the weight of a feature that is ``bias``."""

    def __init__(
        self, X: Array, tolerance: float, each_epoch: Callable[[], None], bias: float = 1.0
    ) -> None:
        self.tolerance, self.each_epoch, self.bias = tolerance, each_epoch, bias
        self.rng, ones = np.random.default_rng(0), np.full((X.shape[0], 1), bias, np.float32)
        is_sparse = sparse.issparse(X)
        X = sparse.hstack([X, ones], "csr") if is_sparse else np.hstack([X, ones])
        self.X, self.gram, self.fixed = X.astype(np.float32), None, []
        # BLAS multiplies a dense X as quickly as it does a Gram matrix.
        if uses_gram(X.shape[0], X.size if is_sparse else X.size // 30):
            self.gram = inner_products(self.X, self.X, np.float32)
        elif is_sparse:
            self.fixed = [self._sparse_block(rows) for rows in self._shuffled()]

    def solve(self, signs: np.ndarray, costs: np.ndarray, offsets: Any = 0) -> np.ndarray:
        """Return the dual coefficients of an SVM for each column.

        ``costs`` is C times each cell's weight, and 0 leaves the cell out of its column's fit.
        ``offsets`` are added to the cells' margins.
        """
        goals = (signs - offsets).astype(np.float32)
        costs, signs = costs.astype(np.float32), signs.astype(np.float32)
        dual, width = np.zeros_like(signs), self.X.shape[1] * (self.gram is None)
        primal = np.zeros((width, signs.shape[1]), np.float32)
        for _ in range(int(_EPOCHS_AT_1 / self.tolerance**0.7)):
            self.each_epoch()
            largest = 0.0
            for rows, within, matrix, columns in self._blocks():
                old, sign, diagonal = dual[rows], signs[rows], within.diagonal()[:, None]
                read = dual if columns is None else primal[columns]
                steps = 2 * costs[rows] / (1 + 2 * costs[rows] * diagonal)
                # The moves that each row would make, if no other of the block moved.
                wanted = steps * (goals[rows] - matrix @ read + diagonal * old) - old
                lows, highs = (np.where(sign == s, s * np.inf, -old) for s in (-1, 1))
                moves = np.zeros_like(old)
                each_row = zip(within, moves, wanted, steps, lows, highs, strict=True)
                for products, move, alone, step, low, high in each_row:
                    np.minimum(np.maximum(alone - step * (products @ moves), low), high, out=move)
                dual[rows] = old + moves
                if columns is not None:
                    primal[columns] = read + matrix.T @ moves
                largest = max(largest, (np.abs(moves) / np.maximum(steps, 1e-30)).max())
            if largest < self.tolerance:
                break
        return dual

    def scores(self, rows: np.ndarray, dual: np.ndarray) -> np.ndarray:
        return self.X[rows] @ (self.X.T @ dual) if self.gram is None else self.gram[rows] @ dual

    def weights(self, dual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (columns, features) weights, and the intercepts."""
        primal = self.X.T @ dual
        return primal[:-1].T, self.bias * primal[-1].astype(float)

    def _shuffled(self) -> list[np.ndarray]:
        n_rows = self.X.shape[0]
        return np.array_split(self.rng.permutation(n_rows), 1 + n_rows // _ROWS_A_BLOCK)

    def _blocks(self) -> Iterator[_Block]:
        for at in self.rng.permutation(len(self.fixed)):
            yield self.fixed[at]
        for rows in () if self.fixed else self._shuffled():
            if self.gram is None:
                yield _Block(rows, (own := self.X[rows]) @ own.T, own, slice(None))
            else:
                yield _Block(rows, (own := self.gram[rows])[:, rows], own, None)

    def _sparse_block(self, rows: np.ndarray) -> _Block:
        """Keep the columns that these rows use, so that a step's cost ignores the vocabulary's
        size.
        """
        own = self.X[rows]
        columns, places = np.unique(own.indices, return_inverse=True)
        parts = own.data, places.astype(np.int32), own.indptr.astype(np.int32)
        matrix = sparse.csr_array(parts, shape=(len(rows), len(columns)))
        return _Block(rows, as_dense(matrix @ matrix.T), matrix, columns)
