"""Kernel ridge regression on distances between bags."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

from .._data.bags import cut_bags, take_runs
from .._data.inputs import Inputs, as_dense, check_bag_inputs
from .._learners.classical import Size
from .._model.inputs import TakesBags
from .._model.parameters import estimator_class
from ._kernel_ridge import Kernel, TunedKernelRidge
from ._spaces import n_values, place, spaces_for

_INSTANCE_BANDWIDTHS = (1.0, 4.0, 16.0)
_PAIRS_A_BLOCK = 2**22


@estimator_class
class SetKernelRidge(TakesBags, TunedKernelRidge):
    """:class:`TunedKernelRidge` for bags.

    It tries the distance between the bags' normalised kernel means (Gärtner et al., 2002) at
    three widths, and the mean distance from an instance to the other bag's nearest.

    Parameters
    ----------
    n_landmarks : int or "auto", default="auto"
        The bags that span the kernel. "auto" takes all, unless they hold too many instances.
    {shared_parameters}

    Attributes
    ----------
    kernels_, penalty_, dual_coef_
        As in :class:`TunedKernelRidge`.
    """

    def _read_inputs(self, X: Any, *, reset: bool, truth: Any = None) -> Inputs:
        return check_bag_inputs(self, X, reset=reset, dtype=np.float64, truth=truth)

    def _large_arrays(self, size: Size) -> dict[str, float]:
        largest = int(size.bag_sizes.max())
        # One bag is compared with itself, or with all those that choose the kernel, at once.
        others = max(2 * largest, int(size.bag_sizes.mean() * min(size.n_rows, 60)))
        way_out = "Sample the instances of the largest bags, or use MultiInstanceCLB."
        return {**super()._large_arrays(size), way_out: 2 * largest * others}

    def _take(self, X: Any, rows: np.ndarray) -> Any:
        # A plain pair, because the landmarks are saved.
        members, offsets = take_runs(X[1], rows)
        return X[0][members], offsets

    def _seconds_a_pair(self, X: Any) -> float:
        return X.sizes.mean() ** 2 * (1e-8 + 3e-11 * n_values(X.instances) / X.sizes.sum())

    def _candidates(self, X: Any) -> list[Kernel]:
        spaces = spaces_for(X.instances)
        name = "unit" if "unit" in spaces else "scaled"
        some = place(X.instances[:: 1 + X.instances.shape[0] // 500], spaces[name])
        typical = euclidean_distances(some, squared=True).mean() or 1.0
        means: list[Kernel] = [
            {"name": f"{name}, kernel mean at {width:g}", "inner_gamma": width / typical}
            for width in _INSTANCE_BANDWIDTHS
        ]
        return [
            {**kernel, "space": spaces[name]} for kernel in (*means, {"name": f"{name}, nearest"})
        ]

    def _place(self, kernel: Kernel, X: Any) -> Any:
        instances, gamma = place(X[0], kernel["space"]), kernel.get("inner_gamma")
        return instances, X[1], None if gamma is None else _lengths(instances, X[1], gamma)

    def _distances(self, kernel: Kernel, A: Any, B: Any) -> np.ndarray:
        (A, a, lengths_of_a), (B, b, lengths_of_b) = A, B
        gamma, found = kernel.get("inner_gamma"), np.zeros((len(a) - 1, len(b) - 1))
        back, last, nearest = np.zeros_like(found), None, np.array(np.inf)
        for bags, pairs, starts in squared_distances(A, a, B):
            if gamma is None:
                found[bags] += np.add.reduceat(np.minimum.reduceat(pairs, b[:-1], axis=1), starts)
                so_far, last = nearest if bags == last else np.inf, bags
                nearest = np.minimum(so_far, np.minimum.reduceat(pairs, starts))
                back[bags] = np.add.reduceat(nearest, b[:-1], axis=1)
            else:
                np.exp(np.multiply(pairs, -gamma, out=pairs), out=pairs)
                found[bags] += np.add.reduceat(np.add.reduceat(pairs, b[:-1], axis=1), starts)
        if gamma is None:
            return found / np.diff(a)[:, None] + back / np.diff(b)
        return 1 - found / np.outer(lengths_of_a, lengths_of_b)


def squared_distances(A: Any, offsets: np.ndarray, B: Any) -> Iterator[tuple[slice, Any, Any]]:
    """A few bags of ``A`` or a part of one, their distances to all of ``B``, and their starts."""
    for bags, ends in cut_bags(offsets, 1 + _PAIRS_A_BLOCK // B.shape[0]):
        yield bags, euclidean_distances(A[ends[0] : ends[-1]], B, squared=True), ends[:-1] - ends[0]


def _lengths(instances: Any, offsets: np.ndarray, gamma: float) -> np.ndarray:
    """The length of each bag's sum in the kernel's feature space."""
    sums = np.zeros(len(offsets) - 1)
    for index, (start, stop) in enumerate(pairwise(offsets.tolist())):
        bag, size = instances[start:stop], stop - start
        squares = row_norms(bag, squared=True)
        for rows in gen_batches(size, 1 + _PAIRS_A_BLOCK // size):
            distances = squares + squares[rows, None] - 2 * as_dense(bag[rows] @ bag.T)
            sums[index] += np.exp(-gamma * distances.clip(0)).sum()
    return np.sqrt(sums)
