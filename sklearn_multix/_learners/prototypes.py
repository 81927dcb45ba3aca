"""Kernel ridge regression on how near each bag comes to a few prototype bags."""

import time
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np

from .._data.bags import Bags, offsets_of
from .._data.inputs import Inputs, Matrix
from .._data.matrices import Array, as_matrix
from .._stored import stored
from .base import Learned, Task
from .kernel_ridge import fit_kernel_ridge
from .set_kernel import instance_distances
from .spaces import Space, place, spaces_for, squared_distances

_MOST_BAGS, _FEWEST_INSTANCES, _MOST_INSTANCES = 256, 64, 4000
# Prototype instances are few enough to bound their pairs with bags, and with instances.
_MOST_CELLS, _MOST_PAIRS, _PAIRS_A_SECOND = 4e6, 5e7, 1e7


@stored("prototypes")
class OnPrototypes:
    """A predictor that describes each bag by its distances to some training bags.

    ``inner`` reads each bag's nearness to the ``prototypes``: some instances and their offsets.

    ``typical`` is the mean squared distance between instances in each of the ``spaces``.
    """

    inner: Any
    prototypes: tuple[Array, np.ndarray]
    spaces: dict[str, Space]
    typical: dict[str, float]

    def scores(self, inputs: Inputs) -> Array:
        return self.inner.scores(self.described(inputs.data))

    def described(self, X: Bags) -> Inputs:
        """Give each space a column for each prototype instance, and then for each prototype bag."""
        (instances, bounds), parts = self.prototypes, []
        for name, space in self.spaces.items():
            A, B = place(X.instances, space), place(instances, space)
            to_instances, to_bags = nearness(A, X.offsets, B, bounds, self.typical[name])
            parts += [np.exp(-to_instances), -to_bags]
        width = len(self.spaces) * int(bounds[-1] + len(bounds) - 1)
        return Inputs([Matrix(as_matrix(np.hstack(parts), width))])


def fit_prototype_ridge(task: Task, n_landmarks: Any = "auto") -> Learned:
    X = task.training.inputs.data
    pairs = min(_MOST_PAIRS, _PAIRS_A_SECOND * (task.deadline - time.monotonic()))
    room = min(_MOST_CELLS / len(X.sizes), pairs / X.offsets[-1], _MOST_INSTANCES)
    rng = np.random.default_rng(task.seed)
    instances, bounds = _draw_prototypes(X, int(max(room, _FEWEST_INSTANCES)), rng)
    found, typical = spaces_for(X.instances), {}
    spaces = {"scaled": found["scaled"], "raw": found.get("raw", {"origin": None})}
    for name, space in spaces.items():
        some = place(instances[:: 1 + bounds[-1] // 500], space)
        typical[name] = float(squared_distances(some, some).mean()) or 1.0
    names = [f"{space}, {kind}" for space in spaces for kind in ("instances", "bags")]
    edges = offsets_of([bounds[-1], len(bounds) - 1] * len(spaces))
    candidates = [{"name": name, "columns": edges[i : i + 2]} for i, name in enumerate(names)]
    outer = OnPrototypes(None, (instances, bounds), spaces, typical)
    task = replace(task, training=task.training._replace(inputs=outer.described(X)))
    inner, held_out = fit_kernel_ridge(task, n_landmarks, candidates=candidates)
    return Learned(replace(outer, inner=inner), held_out)


@singledispatch
def nearness(A: Array, a: Any, B: Array, b: np.ndarray, unit: float) -> tuple[Array, Array]:
    """Return each bag's least squared distance to each instance of ``B``, in this ``unit``, and
    its instances' mean distance to each bag of ``B``."""
    to_instances = np.full((len(a) - 1, B.shape[0]), np.inf)
    totals = np.zeros((len(a) - 1, len(b) - 1))
    for bags, pairs, starts in instance_distances(A, a, B):
        pairs /= unit
        to_instances[bags] = np.minimum(to_instances[bags], np.minimum.reduceat(pairs, starts))
        # Without the floor, the root would magnify the rounding in a distance of zero.
        to_bags = np.sqrt(np.minimum.reduceat(pairs, b[:-1], axis=1).clip(1e-10))
        totals[bags] += np.add.reduceat(to_bags, starts)
    return to_instances, totals / np.diff(a)[:, None]


def _draw_prototypes(X: Bags, room: int, rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    """Return the instances of some bags, and their offsets. The largest are thinned to ``room``."""
    chosen = rng.permutation(len(X.sizes))[: min(_MOST_BAGS, 1 + room // 8)]
    totals = np.minimum.outer(np.arange(1, room + 1), X.sizes[chosen]).sum(axis=1)
    cap = np.searchsorted(totals, room, "right")
    runs = [X.offsets[bag] + rng.permutation(X.sizes[bag])[:cap] for bag in chosen]
    return X.instances[np.concatenate(runs)], offsets_of([len(run) for run in runs])
