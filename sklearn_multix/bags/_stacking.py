"""Bags of any container as one table of instances, and back."""

from itertools import chain, pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._data.bags import is_bag_sequence, offsets_of
from .._duck import is_frame


def as_indexable(table: Any) -> Any:
    """Return an array, CSR matrix or narwhals frame, to be indexed by row and column number."""
    if isinstance(table, nw.DataFrame) or nw.dependencies.is_into_dataframe(table):
        return nw.from_native(table, eager_only=True)
    return table.tocsr() if sparse.issparse(table) else np.asarray(table)


def as_native(table: Any) -> Any:
    return nw.to_native(table, pass_through=True)


def stack_instances(X: Any) -> tuple[Any, np.ndarray]:
    """Return all instances in one container of the bags' own type, and the bags' offsets."""
    if sparse.issparse(X) or is_frame(X):
        return X, np.arange(X.shape[0] + 1)
    bags = list(X)
    if not bags:
        raise ValueError("X holds no bags.")
    for index, bag in enumerate(bags):
        if isinstance(bag, str) or not hasattr(bag, "__len__"):
            raise ValueError(
                f"Bag {index} is one {type(bag).__name__}, but a bag is a sequence of instances. "
                "Split each text into a list of sentences, or each sample into rows."
            )
    sizes = [bag.shape[0] if sparse.issparse(bag) else len(bag) for bag in bags]
    if 0 in sizes:
        raise ValueError(
            f"Bag {sizes.index(0)} is empty. Drop it and its label, or give it an instance."
        )
    first = bags[0]
    if not is_frame(first) and isinstance(next(iter(first)), str | bytes | dict):
        return list(chain.from_iterable(bags)), offsets_of(sizes)
    if not is_bag_sequence(bags):
        return np.asarray(X), np.arange(len(bags) + 1)
    return _stack_matrices([as_indexable(bag) for bag in bags]), offsets_of(sizes)


def _stack_matrices(bags: list[Any]) -> Any:
    named = all(is_frame(bag) for bag in bags)
    for index, bag in enumerate(bags):
        if bag.shape[1:] != bags[0].shape[1:] or (named and bag.columns != bags[0].columns):
            raise ValueError(
                f"Bag {index}, of shape {bag.shape}, has other columns than bag 0, of shape "
                f"{bags[0].shape}. Every instance needs the same features."
            )
    if named:
        return nw.maybe_reset_index(nw.concat(bags)).to_native()
    bags = [bag.to_numpy() if is_frame(bag) else bag for bag in bags]
    if any(sparse.issparse(bag) for bag in bags):
        return sparse.vstack([sparse.csr_matrix(bag) for bag in bags], format="csr")
    return np.concatenate(bags)


def split_instances(instances: Any, offsets: np.ndarray) -> list[Any]:
    instances = as_indexable(instances)
    if instances.shape[0] != offsets[-1]:
        raise ValueError(
            f"The transformer returned {instances.shape[0]} rows for {offsets[-1]} instances. "
            "It must keep one row per instance."
        )
    return [as_native(instances[start:end]) for start, end in pairwise(offsets.tolist())]


def for_each_instance(y: Any, offsets: np.ndarray) -> Any:
    if y is None:
        return None
    y = as_indexable(y)
    if y.shape[0] != len(offsets) - 1:
        raise ValueError(f"X holds {len(offsets) - 1} bags, but y has {y.shape[0]} rows.")
    return as_native(y[np.repeat(np.arange(y.shape[0]), np.diff(offsets))])
