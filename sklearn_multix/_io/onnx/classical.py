"""The scores of the baselines that ``MultixClassifier`` blends."""

from functools import singledispatch
from typing import Any

import numpy as np

from ..._data.used import kept
from ..._learners.classical import Baseline
from ...baselines import (
    BinaryRelevance,
    PrototypeKernelRidge,
    SetKernelRidge,
    SketchedForest,
    TunedKernelRidge,
    TunedLinearSVM,
)
from ...baselines._set_kernels import _lengths
from ...baselines._spaces import place
from .features import Batch
from .foreign import converted_score
from .geometry import city_block_distances, for_each_bag, leaves, placed, squared_distances
from .heads import joined
from .learners import refusal, respond
from .matrices import Rows, with_columns
from .values import gram, reduce_runs, tile_rows


@respond.register
def _baseline(model: Baseline, batch: Batch) -> Any:
    constants, learned = model._constant_scores(1)[0], model.learned_labels_
    if len(learned):
        found = with_columns(constants, learned, scores(model, batch), len(constants))
    else:
        found = tile_rows(constants, batch.n_samples)
    if model._n_implied:
        return np.hstack([2 * model._neutral - found, found])
    return joined(model._head, found) if model._gives_probabilities() else found


@singledispatch
def scores(model: Any, batch: Batch) -> Any:
    """As ``_scores``."""
    raise refusal(model)


@scores.register
def _linear(model: TunedLinearSVM, batch: Batch) -> Any:
    return placed(batch, model._space).times(kept(model, "coef_").T) + model.intercept_


@scores.register
def _forest(model: SketchedForest, batch: Batch) -> Any:
    reached = leaves(batch.rows, model._roots, model._features, model._cuts, model._children)
    neighbours = Rows(reached.times(model._members), model._members.shape[1])
    known = neighbours.values.sum(1, keepdims=True)
    if model._unknown.nnz:
        known -= neighbours.times(model._unknown)
    return (neighbours.times(model._positive) + model.rates_ / 2) / (known + 0.5)


@scores.register
def _kernel_ridge(model: TunedKernelRidge, batch: Batch) -> Any:
    def distances(kernel: Any) -> Any:
        A, B = placed(batch, kernel["space"]), place(model.landmarks_, kernel["space"])
        return city_block_distances(A, B) if kernel.get("l1") else squared_distances(A, B)

    return _ridge(model, distances)


@scores.register
def _set_kernel_ridge(model: SetKernelRidge, batch: Batch) -> Any:
    def distances(kernel: Any) -> Any:
        B, bounds = place(model.landmarks_[0], kernel["space"]), model.landmarks_[1]
        gamma = kernel.get("inner_gamma")

        def of_bag(A: Rows) -> Any:
            pairs = squared_distances(A, B)
            if gamma is None:
                back = reduce_runs("add", pairs.min(0), bounds) / np.diff(bounds)
                return reduce_runs("min", pairs, bounds).mean(0) + back
            x = A.dense().values
            squares = (x * x).sum(1)
            own = np.exp(-gamma * (squares + squares[:, None] - 2 * gram(x)).clip(0)).sum()
            shared = reduce_runs("add", np.exp(-gamma * pairs).sum(0), bounds)
            return 1 - shared / (np.sqrt(own) * _lengths(B, bounds, gamma))

        return for_each_bag(placed(batch, kernel["space"]), batch, of_bag)

    return _ridge(model, distances)


@scores.register
def _prototype_kernel_ridge(model: PrototypeKernelRidge, batch: Batch) -> Any:
    instances, bounds = model.prototypes_

    def distances(kernel: Any) -> Any:
        name, kind = kernel["name"].split(", ")
        space, landmarks = model._spaces[name], model._place(kernel, model.landmarks_)

        def of_bag(A: Rows) -> Any:
            pairs = squared_distances(A, place(instances, space)) / model._typical[name]
            if kind == "instances":
                return np.exp(-pairs.min(0))
            return -np.sqrt(reduce_runs("min", pairs, bounds).clip(1e-10)).mean(0)

        described = for_each_bag(placed(batch, space), batch, of_bag)
        return squared_distances(Rows(described, landmarks.shape[1]), landmarks)

    return _ridge(model, distances)


def _ridge(model: TunedKernelRidge, distances: Any) -> Any:
    total = sum(np.exp(-kernel["gamma"] * distances(kernel)) for kernel in model.kernels_)
    return 2 * (total / len(model.kernels_) @ model.dual_coef_ + model.rates_) - 1


@scores.register
def _binary_relevance(model: BinaryRelevance, batch: Batch) -> Any:
    members = [kept(model, "estimators_")[label] for label in model.learned_labels_]
    return np.hstack([converted_score(member, batch.rows) for member in members])
