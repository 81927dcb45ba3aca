"""Bags of instances, stacked into one matrix with the offsets of the bags."""

import math
from collections.abc import Callable, Iterator
from functools import singledispatch
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._duck import has_shape, is_frame
from .bag_files import BagFile
from .mapped import in_file
from .matrices import Array, in_blocks

_MOST_DENSE_CELLS = 2**22


class Bags(NamedTuple):
    """Bags of instances, stacked in one matrix.

    Bag ``i`` is ``instances[offsets[i]:offsets[i + 1]]``, dense or CSR.
    """

    instances: Array
    offsets: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)


@in_blocks.register
def _in_blocks_of_bags(X: Bags, function: Callable[[Bags], Array], n_rows: int) -> Array:
    if not isinstance(X.offsets, np.ndarray) or len(X.sizes) <= n_rows:
        return function(X)
    spans = (X.offsets[start : start + n_rows + 1] for start in range(0, len(X.sizes), n_rows))
    return np.vstack([function(Bags(X.instances[s[0] : s[-1]], s - s[0])) for s in spans])


def offsets_of(sizes: Any) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def take_runs(offsets: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions in the chosen runs, one run after another, and the runs' new offsets."""
    starts = offsets[runs]
    sizes = offsets[runs + 1] - starts
    packed = offsets_of(sizes)
    return np.repeat(starts - packed[:-1], sizes) + np.arange(packed[-1]), packed


def cut_bags(offsets: np.ndarray, most: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield pieces of at most ``most`` instances. Each is some whole bags, or a part of one.

    A piece is its bags, and the offsets of their instances in it among all the instances.
    """
    bag = 0
    while bag < len(offsets) - 1:
        end = int(np.searchsorted(offsets, offsets[bag] + most, "right")) - 1
        if end > bag:
            yield slice(bag, end), offsets[bag : end + 1]
        else:
            end, size = bag + 1, offsets[bag + 1] - offsets[bag]
            n_parts = math.ceil(size / most)
            for part in range(n_parts):
                yield slice(bag, end), offsets[bag] + size * np.array([part, part + 1]) // n_parts
        bag = end


@singledispatch
def bag_means(instances: Array, offsets: np.ndarray) -> Array:
    """Return the mean of each bag's instances, which is sparse if they are."""
    shares = np.repeat(1 / np.diff(offsets), np.diff(offsets))
    return sparse.csr_array((shares, np.arange(len(shares)), offsets)) @ instances


@singledispatch
def summarise(instances: Array, offsets: np.ndarray) -> Array:
    """Return a row per bag: the mean, minimum and maximum of its instances. Sparse if they are."""
    bags = (instances[start:stop] for start, stop in pairwise(offsets))
    if sparse.issparse(instances):
        return sparse.vstack([sparse.csr_matrix(_summary(bag)) for bag in bags], format="csr")
    return np.array([_summary(bag) for bag in bags])


def _summary(bag: Any) -> np.ndarray:
    if not sparse.issparse(bag):
        return np.concatenate([bag.mean(0), bag.min(0), bag.max(0)])
    if math.prod(bag.shape) <= _MOST_DENSE_CELLS:
        return _summary(bag.toarray())
    extremes = (ends.toarray().ravel() for ends in (bag.min(0), bag.max(0)))
    return np.concatenate([np.ravel(bag.mean(0)), *extremes])


def is_bag_sequence(X: Any) -> bool:
    """Return whether ``X`` is a sequence of 2-d bags or a 3-d array, rather than one matrix."""
    if sparse.issparse(X) or is_frame(X) or not hasattr(X, "__len__"):
        return False
    if isinstance(X, np.ndarray) and (X.dtype != object or X.ndim != 1):
        return X.ndim == 3
    return any(sparse.issparse(bag) or np.ndim(bag) == 2 for bag in X)


def stack_bags(X: Any) -> tuple[Bags, Any]:
    """Stack a sequence of bags without checking their cells, and also return the first bag."""
    bags = [bag if has_shape(bag) else np.asarray(bag) for bag in X]
    if not bags:
        raise ValueError("X holds no bags.")
    for index, bag in enumerate(bags):
        _check_shape(bag, index, bags[0])
    if any(sparse.issparse(bag) for bag in bags):
        stacked = sparse.vstack(
            [bag if sparse.issparse(bag) else sparse.csr_array(np.asarray(bag)) for bag in bags],
            format="csr",
        )
    elif isinstance(X, np.ndarray) and X.ndim == 3:
        stacked = X.reshape(-1, X.shape[2])
    elif isinstance(bags[0], BagFile):
        kind = np.result_type(np.asarray(bags[0]), np.float32)
        stacked = in_file(np.asarray(bag, kind) for bag in bags)
    else:
        stacked = np.concatenate([np.asarray(bag) for bag in bags])
    return Bags(stacked, offsets_of([bag.shape[0] for bag in bags])), bags[0]


def _check_shape(bag: Any, index: int, first: Any) -> None:
    if bag.shape[:1] == (0,):
        raise ValueError(f"Bag {index} is empty. Drop it and its label, or give it an instance.")
    if len(bag.shape) != 2:
        raise ValueError(
            f"Bag {index} has shape {bag.shape}, but a bag is 2-d: (instances, features). "
            "Reshape a single instance with bag.reshape(1, -1)."
        )
    if bag.shape[1] != first.shape[1]:
        raise ValueError(
            f"Bag {index} has {bag.shape[1]} features, but bag 0 has {first.shape[1]}. "
            "Every instance needs the same features."
        )
    named = is_frame(bag) and is_frame(first)
    if named and list(bag.columns) != list(first.columns):
        raise ValueError(f"Bag {index} names its columns differently from bag 0; reorder them.")
