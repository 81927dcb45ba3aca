"""Regression trees, kept as plain arrays so that they can be saved and exported."""

from functools import singledispatch
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from .._data.matrices import Array, as_dense
from .._stored import stored
from .spaces import n_values

CELLS_A_BLOCK = 2**21


@stored("trees")
class Trees:
    """The nodes of several trees, end to end. A leaf has a negative feature."""

    roots: np.ndarray
    features: np.ndarray
    cuts: np.ndarray
    children: np.ndarray

    @classmethod
    def of(cls, grown: list[np.ndarray]) -> "Trees":
        sizes, table = [len(tree) for tree in grown], np.vstack(grown)
        roots = np.cumsum([0, *sizes[:-1]])
        children = table[:, 2:] + np.repeat(roots, sizes)[:, None]
        features, cuts = table[:, 0].astype(np.int32), table[:, 1].astype(np.float32)
        # Trees read single precision, in which rounding a cut down changes no comparison.
        cuts = np.where(cuts > table[:, 1], np.nextafter(cuts, np.float32(-np.inf)), cuts)
        return cls(roots, features, cuts, children.astype(np.int32))

    def rows_a_block(self, X: Array) -> int:
        return 1 + CELLS_A_BLOCK // max(X.shape[1], len(self.roots))


def features_to_try(width: int) -> int:
    """Return how many of the features a split for numeric targets draws."""
    return int(np.clip(0.5 * width, min(width, 4), 4 * width**0.5))


class Grower:
    """Grows trees on one ``X``, which it checks and arranges once."""

    def __init__(self, X: Array) -> None:
        n_cells = X.shape[0] * X.shape[1]
        if n_values(X) < 0.02 * n_cells or (n_cells > 2**26 and sparse.issparse(X)):
            X = sparse.csr_matrix(X, dtype=np.float32)
            self.by_row = sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape)
            self.by_column = self.by_row.tocsc()
        else:
            self.by_row = _as_single(X)
            self.by_column = np.asfortranarray(self.by_row)

    def grow(self, Y: np.ndarray, weights: np.ndarray, **options: Any) -> tuple[Any, np.ndarray]:
        """Return a tree's table of nodes, and the leaf of each row."""
        with config_context(skip_parameter_validation=True):
            model = DecisionTreeRegressor(**options)
            tree = model.fit(self.by_column, Y, weights, check_input=False).tree_
        children = tree.children_left, tree.children_right
        return np.column_stack([tree.feature, tree.threshold, *children]), tree.apply(self.by_row)


@singledispatch
def leaves(X: Array, trees: Trees) -> Array:
    """Return a sparse (rows, nodes) with a 1 at each tree's leaf. All descend together."""
    block, features, n_trees = _as_single(X), trees.features, len(trees.roots)
    nodes = np.tile(trees.roots, len(block))
    moving = np.arange(len(nodes))
    # No path is longer than the table, even in a damaged file.
    for _ in features:
        moving = moving[features[nodes[moving]] >= 0]
        if len(moving) == 0:
            break
        at = nodes[moving]
        right = block[moving // n_trees, features[at]] > trees.cuts[at]
        nodes[moving] = trees.children[at, right.astype(int)]
    return by_leaf(nodes.reshape(-1, n_trees), np.ones((len(block), n_trees)), len(features))


def by_leaf(leaves: np.ndarray, values: np.ndarray, n_nodes: int) -> sparse.csr_array:
    """Spread values from (rows, trees) over a sparse (rows, nodes)."""
    rows, trees = np.nonzero(values)
    cells = values[rows, trees], (rows, leaves[rows, trees])
    return sparse.csr_array(cells, (len(leaves), n_nodes))


def _as_single(X: Array) -> np.ndarray:
    """Return ``X`` as a dense array, in the precision that scikit-learn's trees split in."""
    return as_dense(X).clip(-3e38, 3e38).astype(np.float32)
