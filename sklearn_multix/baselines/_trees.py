"""Trees kept as plain arrays, end to end, in which a leaf has a negative feature."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._data.inputs import as_dense

CELLS_A_BLOCK = 2**21


def descend(
    X: Any, roots: np.ndarray, features: np.ndarray, cuts: np.ndarray, children: np.ndarray
) -> Iterator[np.ndarray]:
    """The (rows, trees) leaves of a few rows at a time. All go down together, level by level."""
    n_trees = len(roots)
    step = 1 + CELLS_A_BLOCK // max(X.shape[1], n_trees)
    for start in range(0, X.shape[0], step):
        block = as_single(X[start : start + step])
        nodes = np.tile(roots, len(block))
        moving = np.arange(len(nodes))
        # No path is longer than the table, even in a damaged file.
        for _ in features:
            moving = moving[features[nodes[moving]] >= 0]
            if len(moving) == 0:
                break
            at = nodes[moving]
            right = block[moving // n_trees, features[at]] > cuts[at]
            nodes[moving] = children[at, right.astype(int)]
        yield nodes.reshape(len(block), -1)


def by_leaf(leaves: np.ndarray, values: np.ndarray, n_nodes: int) -> Any:
    """From (rows, trees) to a sparse (rows, nodes)."""
    rows, trees = np.nonzero(values)
    cells = values[rows, trees], (rows, leaves[rows, trees])
    return sparse.csr_array(cells, (len(leaves), n_nodes))


def as_single(X: Any) -> np.ndarray:
    """Dense, in the precision that scikit-learn's trees cut in."""
    return as_dense(X).clip(-3e38, 3e38).astype(np.float32)
