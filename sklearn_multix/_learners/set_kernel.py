"""Kernel ridge regression on distances between bags."""

from collections.abc import Iterator
from functools import singledispatch
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

from .._data.bags import cut_bags, take_runs
from .._data.matrices import Array, as_dense
from .._stored import stored
from .base import Learned, Task
from .kernel_ridge import Geometry, Kernel, KernelRidge, fit_kernel_ridge
from .sizes import Size
from .spaces import n_values, place, spaces_for, squared_distances

_INSTANCE_BANDWIDTHS = (1.0, 4.0, 16.0)
_PAIRS_A_BLOCK = 2**22


class BagGeometry(Geometry):
    """The distance between two bags' kernel means, or from each instance to the other's nearest."""

    def take(self, X: Any, rows: np.ndarray) -> Any:
        # A plain pair, because the landmarks are saved.
        members, offsets = take_runs(X[1], rows)
        return X[0][members], offsets

    def seconds_a_pair(self, X: Any) -> float:
        return X.sizes.mean() ** 2 * (1e-8 + 3e-11 * n_values(X.instances) / X.sizes.sum())

    def candidates(self, X: Any) -> list[Kernel]:
        spaces = spaces_for(X.instances)
        name = "unit" if "unit" in spaces else "scaled"
        some = place(X.instances[:: 1 + X.instances.shape[0] // 500], spaces[name])
        typical = squared_distances(some, some).mean() or 1.0
        means: list[Kernel] = [
            {"name": f"{name}, kernel mean at {width:g}", "inner_gamma": width / typical}
            for width in _INSTANCE_BANDWIDTHS
        ]
        return [
            {**kernel, "space": spaces[name]} for kernel in (*means, {"name": f"{name}, nearest"})
        ]

    def place(self, kernel: Kernel, X: Any) -> Any:
        instances, gamma = place(X[0], kernel["space"]), kernel.get("inner_gamma")
        return instances, X[1], None if gamma is None else bag_lengths(instances, X[1], gamma)

    def distances(self, kernel: Kernel, A: Any, B: Any) -> Array:
        (A, a, lengths_of_a), (B, b, lengths_of_b) = A, B
        if (gamma := kernel.get("inner_gamma")) is None:
            return nearest_distances(A, a, B, b)
        return 1 - kernel_sums(A, a, B, b, gamma) / (lengths_of_a[:, None] * lengths_of_b)


@stored("set_kernel_ridge")
class SetKernelRidge(KernelRidge):
    """A fitted kernel ridge regression on bags.

    Its ``landmarks`` are a pair: the instances of some bags, and their offsets.
    """

    geometry = BagGeometry()


def fit_set_kernel_ridge(task: Task, n_landmarks: Any = "auto") -> Learned:
    sizes = task.training.inputs.data.sizes
    # One bag is compared with itself, or with all those that choose the kernel, at once.
    others = max(2 * int(sizes.max()), int(sizes.mean() * min(len(sizes), 60)))
    way_out = "Sample the instances of the largest bags, or use MultiInstanceCLB."
    Size.of(task).check("SetKernelRidge", {way_out: 2 * int(sizes.max()) * others})
    return fit_kernel_ridge(task, n_landmarks, SetKernelRidge)


@singledispatch
def kernel_sums(A: Array, a: Any, B: Array, b: np.ndarray, gamma: float) -> Array:
    """Sum the Gaussian kernel over the instance pairs of each bag of ``A`` and each of ``B``."""
    found = np.zeros((len(a) - 1, len(b) - 1))
    for bags, pairs, starts in instance_distances(A, a, B):
        np.exp(np.multiply(pairs, -gamma, out=pairs), out=pairs)
        found[bags] += np.add.reduceat(np.add.reduceat(pairs, b[:-1], axis=1), starts)
    return found


@singledispatch
def nearest_distances(A: Array, a: Any, B: Array, b: np.ndarray) -> Array:
    """Average the squared distance to the other bag's nearest instance, and add both ways."""
    there, back = np.zeros((2, len(a) - 1, len(b) - 1))
    last, nearest = None, np.array(np.inf)
    for bags, pairs, starts in instance_distances(A, a, B):
        there[bags] += np.add.reduceat(np.minimum.reduceat(pairs, b[:-1], axis=1), starts)
        so_far, last = nearest if bags == last else np.inf, bags
        nearest = np.minimum(so_far, np.minimum.reduceat(pairs, starts))
        back[bags] = np.add.reduceat(nearest, b[:-1], axis=1)
    return there / np.diff(a)[:, None] + back / np.diff(b)


def instance_distances(A: Any, offsets: np.ndarray, B: Any) -> Iterator[tuple[slice, Any, Any]]:
    """Yield a few bags of ``A`` or a part of one, their squared distances, and their starts."""
    for bags, ends in cut_bags(offsets, 1 + _PAIRS_A_BLOCK // B.shape[0]):
        yield bags, squared_distances(A[ends[0] : ends[-1]], B), ends[:-1] - ends[0]


@singledispatch
def bag_lengths(instances: Array, offsets: Any, gamma: float) -> Array:
    """Return the length of each bag's sum in the kernel's feature space."""
    sums = np.zeros(len(offsets) - 1)
    for index, (start, stop) in enumerate(pairwise(offsets.tolist())):
        bag, size = instances[start:stop], stop - start
        squares = row_norms(bag, squared=True)
        for rows in gen_batches(size, 1 + _PAIRS_A_BLOCK // size):
            distances = squares + squares[rows, None] - 2 * as_dense(bag[rows] @ bag.T)
            sums[index] += np.exp(-gamma * distances.clip(0)).sum()
    return np.sqrt(sums)
