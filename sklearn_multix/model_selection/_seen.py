"""Recognising a model's training rows by their content."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import gen_batches

from .._data.bags import is_bag_sequence
from .._data.copies import FEW_COPIES, LARGEST_SHARE, MOST_COPIES_OF_CATEGORIES


def row_hashes(X: Any) -> np.ndarray:
    """Hash each row, text or bag. Saved models hold these hashes, so they must not change."""
    digests = (blake2b(content, digest_size=4).digest() for content in _contents(X))
    return np.frombuffer(b"".join(digests), dtype="<u4")


def unseen_rows(X: Any, trained_on: ArrayLike) -> np.ndarray:
    """Return which rows of ``X`` are no copies of those with these hashes.

    Raise if most are copies.
    """
    kinds, counts = np.unique(trained_on, return_counts=True)
    most = np.clip(LARGEST_SHARE * counts.sum(), FEW_COPIES, MOST_COPIES_OF_CATEGORIES)
    hashes = row_hashes(X)
    # Common cases recur by chance, but the whole training set does not.
    is_same_set = np.array_equal(np.sort(hashes), np.sort(trained_on))
    seen = np.isin(hashes, kinds[counts <= most]) | is_same_set
    if seen.mean() > 0.5:
        raise ValueError(
            f"{seen.sum()} of the {len(seen)} held-out rows are copies of training rows, and "
            "training rows prove nothing. Use rows that the model never saw, or let fit hold "
            "some out."
        )
    return ~seen


def _contents(X: Any) -> Iterator[bytes]:
    """Yield each row as bytes, which do not depend on the container that it came in."""
    if is_bag_sequence(X):
        return (np.sort(row_hashes(bag)).tobytes() for bag in X)
    table = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(table, nw.DataFrame):
        numbers = table.select(nw.selectors.numeric() | nw.selectors.boolean())
        others = table.drop(numbers.columns)
        parts = [_texts(others.iter_rows())] if others.columns else []
        if numbers.columns:
            parts.append(_numbers(numbers.select(nw.all().cast(nw.Float64)).to_numpy()))
        return map(b"".join, zip(*parts, strict=True))
    if sparse.issparse(X):
        return _numbers(X.tocsr())
    # Ragged lists make no array.
    with suppress(ValueError):
        if not (isinstance(X, list) and isinstance(X[0], str)):
            X = np.asarray(X)
            if X.dtype.kind in "biuf":
                return _numbers(X.reshape(len(X), -1))
            X = X.tolist()
    return _texts(X)


def _texts(rows: Iterable[object]) -> Iterator[bytes]:
    return (repr(row).encode() for row in rows)


def _numbers(X: Any) -> Iterator[bytes]:
    """Yield the places and the float32 values of each row's non-zeros."""
    for rows in gen_batches(X.shape[0], 1024):
        with np.errstate(over="ignore"):
            block = sparse.csr_array(X[rows].astype("<f4"))
        block.sum_duplicates()
        block.eliminate_zeros()
        places = block.indices.astype("<i4")
        for start, end in pairwise(block.indptr):
            yield places[start:end].tobytes() + block.data[start:end].tobytes()
