"""Kernel ridge regression on distances between bags."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from .._data.bags import take_runs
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

    def _read_inputs(self, X: Any, *, reset: bool, codes: Any = None) -> Inputs:
        return check_bag_inputs(self, X, reset=reset, dtype=np.float64)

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
        gamma, found = kernel.get("inner_gamma"), []
        for pairs, offsets in squared_distances(A, a, B):
            starts = offsets[:-1]
            if gamma is None:
                there = np.add.reduceat(np.minimum.reduceat(pairs, b[:-1], axis=1), starts)
                back = np.add.reduceat(np.minimum.reduceat(pairs, starts), b[:-1], axis=1)
                found.append(there / np.diff(offsets)[:, None] + back / np.diff(b))
            else:
                np.exp(np.multiply(pairs, -gamma, out=pairs), out=pairs)
                found.append(np.add.reduceat(np.add.reduceat(pairs, b[:-1], axis=1), starts))
        if gamma is None:
            return np.vstack(found)
        return 1 - np.vstack(found) / np.outer(lengths_of_a, lengths_of_b)


def squared_distances(A: Any, offsets: np.ndarray, B: Any) -> Iterator[tuple[Any, np.ndarray]]:
    """From the instances of a few bags of ``A`` at a time to all of ``B``, with their offsets."""
    block_of = offsets[:-1] * B.shape[0] // _PAIRS_A_BLOCK
    for bags in np.split(np.arange(len(block_of)), np.flatnonzero(np.diff(block_of)) + 1):
        ends = offsets[bags[0] : bags[-1] + 2]
        yield euclidean_distances(A[ends[0] : ends[-1]], B, squared=True), ends - ends[0]


def _lengths(instances: Any, offsets: np.ndarray, gamma: float) -> np.ndarray:
    """The length of each bag's sum in the kernel's feature space."""
    sums = []
    for start, stop in pairwise(offsets):
        products = as_dense(instances[start:stop] @ instances[start:stop].T)
        squares = products.diagonal()
        sums.append(np.exp(-gamma * (squares + squares[:, None] - 2 * products).clip(0)).sum())
    return np.sqrt(sums)
