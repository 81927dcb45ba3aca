"""Gradient boosting with trees that serve all targets at once. Each fold's model has a vote."""

import time

import numpy as np

from .._data.inputs import Inputs
from .._data.matrices import Array, in_blocks, product
from .._stored import stored
from .base import Learned, Task
from .label_space import sketch
from .trees import Grower, Trees, by_leaf, features_to_try, leaves
from .weights import cell_weights, importance

_RATE, _DEPTH, _IN_BAG, _LEAF_PENALTY, _SKETCH_SIZE = 0.08, 5, 0.7, 2.0, 8
_MOST_ROUNDS, _PATIENCE, _MOST_ROWS_FOR_FOLDS = 400, 25, 10_000


@stored("boosting")
class Boosting:
    """Fitted gradient-boosted trees.

    ``values`` (nodes, targets) are added up over a row's leaves.
    """

    trees: Trees
    values: np.ndarray

    def scores(self, inputs: Inputs) -> Array:
        X, trees = inputs.data, self.trees
        return in_blocks(X, lambda x: product(leaves(x, trees), self.values), trees.rows_a_block(X))


def fit_boosting(task: Task) -> Learned:
    """Grow a model for each fold in step, and stop each target at its least held-out error."""
    X, targets, seed = task.training.inputs.data, task.training.targets, task.seed
    rng, grower, (n, width) = np.random.default_rng(seed), Grower(X), X.shape
    Y, cells, gains = targets.values, cell_weights(targets), np.sqrt(importance(targets))
    weights = cells.mean(axis=1)
    held = task.folds.held_out(0.2, 5 if n <= _MOST_ROWS_FOR_FOLDS else 1, seed)
    tried = features_to_try(width)
    options = {"splitter": "random", "max_features": tried, "max_depth": _DEPTH}
    options["random_state"] = np.random.RandomState(seed)
    trees: list[np.ndarray] = []
    residuals, values, rounds = [Y.copy() for _ in held], [], np.zeros(Y.shape[1], dtype=int)
    best, lowest = np.zeros((len(held), *Y.shape)), np.full(Y.shape[1], np.inf)
    for step in range(_MOST_ROUNDS):
        pairs = list(zip(held, residuals, strict=True))
        errors = np.vstack([cells[fold] * left[fold] ** 2 for fold, left in pairs]).sum(axis=0)
        better = errors < lowest * (1 - 1e-4)
        lowest[better], rounds[better] = errors[better], step
        best[:, :, better] = [(Y - left)[:, better] for left in residuals]
        if trees and (step - rounds.max() >= _PATIENCE or time.monotonic() > task.deadline):
            break
        # A target that has stopped improving has no say in the splits, and all others an equal one.
        say = gains * (step - rounds < _PATIENCE) / np.sqrt(errors / cells.sum(axis=0) + 1e-9)
        for fold, left in pairs:
            in_bag = rng.random(n) < _IN_BAG
            in_bag[fold] = False
            if not in_bag.any():
                in_bag[np.setdiff1d(np.arange(n), fold)] = True
            slopes = cells * left
            to_split = sketch(slopes / weights[:, None] * say, _SKETCH_SIZE, rng)
            tree, leaf = grower.grow(to_split, in_bag * weights, **options)
            members = by_leaf(leaf[:, None], 1.0 * in_bag[:, None], len(tree)).T
            value = _RATE * (members @ slopes) / (members @ cells + _LEAF_PENALTY)
            left -= value[leaf]
            trees.append(tree)
            values.append(value)
    held_out = np.full(Y.shape, np.nan)
    for fold, predictions in zip(held, best, strict=True):
        held_out[fold] = predictions[fold]
    n_trees = len(held) * int(max(rounds.max(), 1))
    kept = [value * (k // len(held) < rounds) for k, value in enumerate(values[:n_trees])]
    table = (np.vstack(kept) / len(held)).astype(np.float32)
    return Learned(Boosting(Trees.of(trees[:n_trees]), table), task.held_out(held_out))
