"""Gradient boosting with trees that serve all targets at once. Each fold's model has a vote."""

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

_RATE, _DEPTH, _IN_BAG, _LEAF_PENALTY, _SKETCH_SIZE = 0.08, 5, 0.7, 2.0, 8
_MOST_ROUNDS, _PATIENCE, _MOST_ROWS_FOR_FOLDS = 400, 25, 10_000


def fit_boosting(
    X: Any, targets: TargetTable, folds: FoldPlan, seed: int, deadline: float
) -> tuple[State, np.ndarray]:
    """The folds' models grow in step, and each target stops where their held-out error is least."""
    rng, grower, (n, width) = np.random.default_rng(seed), Grower(X, seed), X.shape
    Y, cells, gains = targets.values, cell_weights(targets), np.sqrt(importance(targets))
    weights = cells.mean(axis=1)
    held = folds.held_out(0.2, 5 if n <= _MOST_ROWS_FOR_FOLDS else 1, seed)
    tried = int(np.clip(0.5 * width, min(width, 4), 4 * width**0.5))
    options = {"splitter": "random", "max_features": tried, "max_depth": _DEPTH}
    trees: list[np.ndarray] = []
    residuals, values, rounds = [Y.copy() for _ in held], [], np.zeros(Y.shape[1], dtype=int)
    best, lowest = np.zeros((len(held), *Y.shape)), np.full(Y.shape[1], np.inf)
    for step in range(_MOST_ROUNDS):
        pairs = list(zip(held, residuals, strict=True))
        errors = np.vstack([cells[fold] * left[fold] ** 2 for fold, left in pairs]).sum(axis=0)
        better = errors < lowest * (1 - 1e-4)
        lowest[better], rounds[better] = errors[better], step
        best[:, :, better] = [(Y - left)[:, better] for left in residuals]
        if trees and (step - rounds.max() >= _PATIENCE or time.monotonic() > deadline):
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
    return {"form": "boosting", **joined(trees[:n_trees]), "values": table}, held_out


def predict_boosting(state: State, X: Any) -> np.ndarray:
    return np.vstack([leaves @ state["values"] for leaves in leaves_of(state, X)])
