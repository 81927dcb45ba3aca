"""Trees as plain arrays. A prediction is a sum over a row's leaves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeRegressor

from ..._learners.number_ensemble import State
from ...baselines._spaces import n_values
from ...baselines._trees import as_single, by_leaf, descend


class Grower:
    """Grows trees on one ``X``, which it checks and arranges once."""

    def __init__(self, X: Any, seed: int) -> None:
        self.random = np.random.RandomState(seed)
        n_cells = X.shape[0] * X.shape[1]
        if sparse.issparse(X) and (n_values(X) < 0.02 * n_cells or n_cells > 2**26):
            X = sparse.csr_matrix(X, dtype=np.float32)
            self.by_row = sparse.csr_matrix((X.data, X.indices, X.indptr), X.shape)
            self.by_column = self.by_row.tocsc()
        else:
            self.by_row = as_single(X)
            self.by_column = np.asfortranarray(self.by_row)

    def grow(self, Y: np.ndarray, weights: np.ndarray, **options: Any) -> tuple[Any, np.ndarray]:
        """A tree, and the leaf of each row."""
        model = DecisionTreeRegressor(random_state=self.random, **options)
        with config_context(skip_parameter_validation=True):
            tree = model.fit(self.by_column, Y, weights, check_input=False).tree_
        children = tree.children_left, tree.children_right
        return np.column_stack([tree.feature, tree.threshold, *children]), tree.apply(self.by_row)


def joined(trees: list[np.ndarray]) -> State:
    """The nodes of all trees, end to end. A leaf has a negative feature."""
    sizes, table = [len(tree) for tree in trees], np.vstack(trees)
    roots = np.cumsum([0, *sizes[:-1]])
    return {
        "roots": roots,
        "features": table[:, 0].astype(np.int32),
        "cuts": table[:, 1].copy(),
        "children": (table[:, 2:] + np.repeat(roots, sizes)[:, None]).astype(np.int32),
    }


def leaves_of(state: State, X: Any) -> Iterator[Any]:
    """For a few rows at a time, a sparse (rows, nodes) with a 1 at each tree's leaf."""
    arrays = (state[key] for key in ("roots", "features", "cuts", "children"))
    for leaves in descend(X, *arrays):
        yield by_leaf(leaves, np.ones(leaves.shape), len(state["features"]))
