"""Kernel ridge regression on how near each bag comes to a few prototype bags."""

import time
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from .._data.bags import Bags, offsets_of
from .._data.folds import FoldPlan
from .._data.inputs import Inputs, check_bag_inputs
from .._data.labels import Labels
from .._model.inputs import TakesBags
from .._model.parameters import estimator_class
from ._kernel_ridge import Kernel, TunedKernelRidge
from ._set_kernels import squared_distances
from ._spaces import place, spaces_for

_MOST_BAGS, _FEWEST_INSTANCES, _MOST_INSTANCES = 256, 64, 4000
# Prototype instances are few enough to bound their pairs with bags, and with instances.
_MOST_CELLS, _MOST_PAIRS, _PAIRS_A_SECOND = 4e6, 5e7, 1e7


@estimator_class
class PrototypeKernelRidge(TakesBags, TunedKernelRidge):
    """:class:`TunedKernelRidge` on a bag's nearness to prototypes drawn from the training bags.

    A bag is described in two ways, each on scaled and on raw features: by its highest similarity
    to each prototype instance (as in MILES, Chen et al., 2006), and by its instances' mean
    distance to each prototype bag (as in MInD, Cheplygina et al., 2015).

    Parameters
    ----------
    n_landmarks : int or "auto", default="auto"
        The bags that span the kernel, as in :class:`TunedKernelRidge`.
    {shared_parameters}

    Attributes
    ----------
    prototypes_ : tuple
        The prototype instances, and the offsets of their bags.
    kernels_, penalty_, dual_coef_
        As in :class:`TunedKernelRidge`.

    Notes
    -----
    Both descriptions are recalled from the literature, and checked against no other program. This
    one samples the instances, and uses kernel ridge in place of SVMs.
    """

    def _read_inputs(self, X: Any, *, reset: bool, truth: Any = None) -> Inputs:
        return check_bag_inputs(self, X, reset=reset, dtype=np.float64, truth=truth)

    def _fit_and_validate(
        self,
        X: Any,
        labels: Labels,
        weights: np.ndarray,
        seed: int,
        folds: FoldPlan,
        deadline: float,
    ) -> np.ndarray:
        pairs = min(_MOST_PAIRS, _PAIRS_A_SECOND * (deadline - time.monotonic()))
        room = min(_MOST_CELLS / len(weights), pairs / X.offsets[-1], _MOST_INSTANCES)
        room = int(max(room, _FEWEST_INSTANCES))
        self.prototypes_ = _draw_prototypes(X, room, np.random.default_rng(seed))
        spaces = spaces_for(X.instances)
        self._spaces = {"scaled": spaces["scaled"], "raw": spaces.get("raw", {"origin": None})}
        self._typical = {}
        for name, space in self._spaces.items():
            some = place(self.prototypes_[0][:: 1 + self.prototypes_[1][-1] // 500], space)
            self._typical[name] = float(euclidean_distances(some, squared=True).mean()) or 1.0
        return super()._fit_and_validate(self._describe(X), labels, weights, seed, folds, deadline)

    def _scores(self, X: Any) -> np.ndarray:
        return super()._scores(self._describe(X))

    def _describe(self, X: Bags) -> np.ndarray:
        """For each space, a column for each prototype instance and then for each prototype bag."""
        return np.hstack([self._nearness(X, name) for name in self._spaces])

    def _nearness(self, X: Bags, name: str) -> np.ndarray:
        prototypes, bounds = self.prototypes_
        A, B = (place(instances, self._spaces[name]) for instances in (X.instances, prototypes))
        to_instances = np.full((len(X.sizes), B.shape[0]), np.inf)
        totals = np.zeros((len(X.sizes), len(bounds) - 1))
        for bags, pairs, starts in squared_distances(A, X.offsets, B):
            pairs /= self._typical[name]
            to_instances[bags] = np.minimum(to_instances[bags], np.minimum.reduceat(pairs, starts))
            # Without the floor, the root would magnify the rounding in a distance of zero.
            to_bags = np.sqrt(np.minimum.reduceat(pairs, bounds[:-1], axis=1).clip(1e-10))
            totals[bags] += np.add.reduceat(to_bags, starts)
        return np.hstack([np.exp(-to_instances), -totals / X.sizes[:, None]])

    def _candidates(self, X: Any) -> list[Kernel]:
        bounds = self.prototypes_[1]
        names = [f"{space}, {kind}" for space in self._spaces for kind in ("instances", "bags")]
        edges = offsets_of([bounds[-1], len(bounds) - 1] * len(self._spaces))
        return [{"name": name, "columns": edges[i : i + 2]} for i, name in enumerate(names)]

    def _place(self, kernel: Kernel, X: Any) -> Any:
        return X[:, slice(*kernel["columns"])]


def _draw_prototypes(X: Bags, room: int, rng: np.random.Generator) -> tuple[Any, np.ndarray]:
    """The instances of some bags, and their offsets. The largest are thinned to ``room``."""
    chosen = rng.permutation(len(X.sizes))[: min(_MOST_BAGS, 1 + room // 8)]
    totals = np.minimum.outer(np.arange(1, room + 1), X.sizes[chosen]).sum(axis=1)
    cap = np.searchsorted(totals, room, "right")
    runs = [X.offsets[bag] + rng.permutation(X.sizes[bag])[:cap] for bag in chosen]
    return X.instances[np.concatenate(runs)], offsets_of([len(run) for run in runs])
