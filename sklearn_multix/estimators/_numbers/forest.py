"""Extra trees that split on all targets at once, and answer with their leaves' known cells."""

import time
from typing import Any

import numpy as np

from ..._data.folds import FoldPlan
from ..._data.targets import TargetTable
from ..._learners.number_ensemble import State
from ...baselines._label_space import sketch
from ...baselines._trees import by_leaf
from .trees import Grower, joined, leaves_of
from .weights import cell_weights, importance

_IN_BAG, _SKETCH_SIZE, _FEWEST_TREES, _MOST_TREES, _ROWS_A_BLOCK = 0.8, 12, 32, 200, 8192


def fit_forest(
    X: Any, targets: TargetTable, folds: FoldPlan, seed: int, deadline: float
) -> tuple[State, np.ndarray]:
    """A row's held-out prediction is that of the trees that grew without its group."""
    rng, grower, (n, width) = np.random.default_rng(seed), Grower(X, seed), X.shape
    cells, groups = cell_weights(targets), folds.groups
    weights = cells.mean(axis=1)
    # At this scale, a split sees each cell about as its weight asks, and an unknown one not at all.
    to_split = targets.values * cells / weights[:, None] * np.sqrt(importance(targets))
    tried = int(np.clip(0.5 * width, min(width, 4), 4 * width**0.5))
    options = {"splitter": "random", "max_features": tried, "min_samples_leaf": 1 + n // 8000}
    trees, leaves, shares = [], [], []
    for _ in range(int(np.clip(2e7 / (n * tried), _FEWEST_TREES, _MOST_TREES))):
        in_bag = (rng.random(groups.max() + 1) < _IN_BAG)[groups]
        in_bag |= not in_bag.any()
        tree, leaf = grower.grow(sketch(to_split, _SKETCH_SIZE, rng), in_bag * weights, **options)
        trees.append(tree)
        leaves.append(leaf)
        shares.append(in_bag / np.bincount(leaf, in_bag * weights)[leaf])
        if time.monotonic() > deadline:
            break
    state = {"form": "forest", **joined(trees), "sums": cells * targets.values, "weights": cells}
    leaf, share = np.column_stack(leaves) + state["roots"], np.column_stack(shares)
    n_nodes = len(state["features"])
    state["members"] = by_leaf(leaf, share.astype(np.float32), n_nodes).T.tocsr()
    blocks = np.array_split(np.arange(n), 1 + n // _ROWS_A_BLOCK)
    out_of_bag = (by_leaf(leaf[rows], 1.0 * (share[rows] == 0), n_nodes) for rows in blocks)
    return state, np.vstack([_means(state, leaves) for leaves in out_of_bag])


def predict_forest(state: State, X: Any) -> np.ndarray:
    return np.vstack([_means(state, leaves) for leaves in leaves_of(state, X)])


def _means(state: State, leaves: Any) -> np.ndarray:
    neighbours = leaves @ state["members"]
    # Where no neighbour is known, the answer is the target's mean.
    return neighbours @ state["sums"] / (neighbours @ state["weights"] + 1e-3)
