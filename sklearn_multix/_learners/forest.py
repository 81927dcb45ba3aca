"""Trees that split on a sketch of all the targets, and answer with their leaves' known cells."""

import time
from functools import singledispatch
from typing import Any

import numpy as np
from scipy import sparse

from .._data.inputs import Inputs
from .._data.matrices import Array, in_blocks, product
from .._stored import stored
from .base import MAX_SEED, Learned, Task
from .label_space import centred, positive_rates, sketch
from .sizes import FEWER_ROWS, Size
from .trees import CELLS_A_BLOCK, Grower, Trees, by_leaf, features_to_try, leaves
from .weights import cell_weights, importance

_SKETCH_SIZE, _FEWEST_TREES, _MOST_TREES = 12, 24, 200


@stored("forest")
class Forest:
    """A fitted forest.

    ``members`` (nodes, training rows) is each row's share of each leaf.

    A training cell has its weighted value in ``sums``, and one minus its weight in ``unknown``.
    The ``priors`` vote as ``prior_weight`` trees would, so that no answer is undefined.
    """

    trees: Trees
    members: Array
    sums: Array
    unknown: Array
    priors: np.ndarray
    prior_weight: float

    holds_rows = True

    def scores(self, inputs: Inputs) -> Array:
        X, trees = inputs.data, self.trees
        return in_blocks(X, lambda block: self.means(leaves(block, trees)), trees.rows_a_block(X))

    def means(self, reached: Array) -> Array:
        neighbours, total = neighbours_of(reached, self.members)
        known = total - product(neighbours, self.unknown) + self.prior_weight
        return (product(neighbours, self.sums) + self.prior_weight * self.priors) / known


@singledispatch
def neighbours_of(reached: Array, members: Array) -> tuple[Array, Array]:
    """Return the weight of each training row in these leaves, and a column of the totals."""
    neighbours = reached @ members
    return neighbours, neighbours.sum(axis=1)[:, None]


def usual_trees(n_rows: int, width: int, splitter: str, max_features: Any) -> int:
    tried = width**0.5 if max_features == "sqrt" else max_features
    tried *= width if isinstance(max_features, float) else 1
    steps = n_rows * tried * (5 if splitter == "best" else 1)
    return int(np.clip(1.5e7 * max(1, n_rows / 2000) / steps, _FEWEST_TREES, _MOST_TREES))


def fit_label_forest(
    task: Task, n_estimators: Any = "auto", splitter: str = "random", max_features: Any = "sqrt"
) -> Learned:
    """Grow each tree on 70% of the groups, and on its own random projection of the labels."""
    (X, labels, weights), size = task.arrays, Size.of(task)
    n, width = X.shape
    if isinstance(n_estimators, str):
        n_estimators = usual_trees(n, width, splitter, max_features)
    arrays = {
        FEWER_ROWS: size.n_cells + 3 * n * size.n_labels,
        "Lower n_estimators, or fit it on a sample of the rows.": 5 * n * n_estimators,
    }
    size.check("SketchedForest", arrays)
    unknown = ~labels.observed if labels.observed.dtype == bool else 1 - labels.observed
    rates = positive_rates(labels, weights)
    cells = sparse.csr_array(labels.positive), sparse.csr_array(unknown), rates, 0.5
    options = {
        "splitter": splitter,
        "max_features": max_features,
        "min_samples_leaf": 1 + n // 4000,
    }
    taught = weights * labels.observed.any(axis=1)
    return _fit(task, centred(labels, weights), taught, cells, n_estimators, 0.7, options)


def fit_number_forest(task: Task) -> Learned:
    """Grow extra trees, each on 80% of the groups."""
    (n, width), targets = task.training.inputs.data.shape, task.training.targets
    cells = cell_weights(targets)
    weights, sums = cells.mean(axis=1), cells * targets.values
    # At this scale, a split sees each cell about as its weight asks, and an unknown one not at all.
    to_split = sums / weights[:, None] * np.sqrt(importance(targets))
    tried = features_to_try(width)
    options = {"splitter": "random", "max_features": tried, "min_samples_leaf": 1 + n // 8000}
    n_trees = int(np.clip(2e7 / (n * tried), 32, _MOST_TREES))
    relative = sums / weights[:, None], 1 - cells / weights[:, None], np.zeros(sums.shape[1]), 1e-3
    return _fit(task, to_split, weights, relative, n_trees, 0.8, options)


def _fit(
    task: Task,
    to_split: np.ndarray,
    weights: np.ndarray,
    cells: tuple[Array, Array, np.ndarray, float],
    n_trees: int,
    bag_share: float,
    options: dict[str, Any],
) -> Learned:
    """Grow the trees, and score each row by those that grew without its group."""
    rng, groups = np.random.default_rng(task.seed), task.folds.groups
    grower, grown, reached, shares = Grower(task.training.inputs.data), [], [], []
    for _ in range(n_trees):
        in_bag = (rng.random(groups.max() + 1) < bag_share)[groups] * weights
        in_bag = in_bag if in_bag.any() else weights
        seed, Y = rng.integers(MAX_SEED), sketch(to_split, _SKETCH_SIZE, rng)
        tree, leaf = grower.grow(Y, in_bag, random_state=seed, **options)
        grown.append(tree)
        reached.append(leaf)
        shares.append(in_bag / np.bincount(leaf, in_bag)[leaf])
        if time.monotonic() > task.deadline:
            break
    trees = Trees.of(grown)
    leaf, share = np.column_stack(reached) + trees.roots, np.column_stack(shares)
    n_nodes = len(trees.features)
    forest = Forest(trees, by_leaf(leaf, share.astype(np.float32), n_nodes).T.tocsr(), *cells)
    blocks = np.array_split(np.arange(len(leaf)), 1 + leaf.size // CELLS_A_BLOCK)
    out_of_bag = (by_leaf(leaf[rows], 1.0 * (share[rows] == 0), n_nodes) for rows in blocks)
    return Learned(forest, task.held_out(np.vstack(list(map(forest.means, out_of_bag)))))
