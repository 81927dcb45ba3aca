"""Iterative stratification: deal rows into parts so that each gets its share of every label.

The imbalance is the chi-squared distance between the parts' counts and their shares of the totals.
Rows are dealt rarest label first (Sechidis, Tsoumakas and Vlahavas, 2011), each to the part where
it adds least imbalance. Swapping rows between parts then lowers it further and keeps the sizes.
"""

from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import UNKNOWN
from .._data.matrices import membership
from .._data.sparse_labels import where_stored

_SWAP_CANDIDATES = 128
_MAX_ROUNDS = 60
# Below this share of stored cells, a sparse product is the faster one.
_THIN = 0.03


def stratified_parts(
    codes: Any, units: np.ndarray, sizes: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """Return the part of each row.

    Units (0, 1, ...) stay whole, and parts come near their ``sizes``.
    """
    if units.max() + 1 == len(units):
        return _stratify_rows(codes, sizes, rng)
    return _stratify_groups(codes, units, sizes / sizes.sum(), rng)


def _stratify_rows(codes: Any, sizes: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Return the part of each row, with exactly ``sizes[part]`` rows in each, for sparse labels."""
    traits = _weighted(_traits(codes))
    rarest = traits.max(axis=1).toarray().ravel() if traits.shape[1] else np.zeros(sizes.sum())
    order = np.lexsort((rng.random_sample(len(rarest)), -rarest))
    shares = sizes / sizes.sum()
    return _swap(traits, _deal(traits, order, shares, sizes, rng), shares, rng)


def _stratify_groups(
    codes: Any, groups: np.ndarray, shares: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """Return each row's part, such that a group (0, 1, ...) stays whole and no part is empty."""
    n = len(groups)
    if groups.max() + 1 < len(shares):
        raise ValueError(f"{groups.max() + 1} group(s) cannot fill {len(shares)} parts.")
    counts = _weighted(membership(groups) @ _traits(codes))
    # Sizes cannot be exact, so they are one more trait, as heavy as all the others together.
    sizes = np.bincount(groups)[:, None] * np.sqrt(max(counts.shape[1], 1) / n)
    traits = sparse.hstack([counts, sparse.csr_array(sizes)], format="csr")
    order = np.argsort(-traits.power(2).sum(axis=1) * rng.uniform(0.5, 1, len(sizes)))
    unlimited = np.full(len(shares), len(sizes))
    parts = _deal(traits, order, shares, unlimited, rng)
    # A small part may be worth less than any group, and then takes the smallest that can be spared.
    for empty in np.setdiff1d(np.arange(len(shares)), parts):
        spare = np.flatnonzero(np.bincount(parts)[parts] > 1)
        parts[spare[sizes[spare].argmin()]] = empty
    return _swap(traits, parts, shares, rng)[groups]


def _traits(codes: Any) -> sparse.csr_array:
    """Return each label's two rarer states of positive, negative and unknown; sizes settle the
    third.
    """
    stored = [where_stored(codes, codes.data == code) for code in (UNKNOWN, 1)]
    counts = np.array([state.sum(axis=0) for state in stored])
    counts = np.vstack([codes.shape[0] - counts.sum(axis=0), counts])
    is_trait = (counts.argmax(axis=0) != np.arange(3)[:, None]) & (counts > 0)
    negative, *others = map(np.flatnonzero, is_trait)
    # Where 0 is not the commonest state, most of the column is stored anyway.
    parts = [sparse.csr_array(codes[:, negative].toarray() == 0)]
    parts += [state[:, columns] for state, columns in zip(stored, others, strict=True)]
    return sparse.hstack(parts, format="csr", dtype=np.float64)


def _weighted(traits: sparse.csr_array) -> sparse.csr_array:
    """Scale the columns so that squared distances are chi-squared distances."""
    traits.data /= np.sqrt(traits.sum(axis=0))[traits.indices]
    return traits


def _deal(
    traits: sparse.csr_array,
    order: np.ndarray,
    shares: np.ndarray,
    room: np.ndarray,
    rng: np.random.RandomState,
) -> np.ndarray:
    held = np.zeros((traits.shape[1], len(shares)))
    filled = np.zeros(len(shares))
    parts = np.empty(len(order), dtype=np.intp)
    jitter = rng.random_sample(len(shares)) / 2
    for row in order:
        cells = slice(traits.indptr[row], traits.indptr[row + 1])
        columns, values = traits.indices[cells], traits.data[cells]
        cost = (2 * values @ held[columns] + values @ values) / shares
        cost[filled == room] = np.inf
        # Ties go to the emptiest part.
        parts[row] = part = np.lexsort(((filled + jitter) / shares, cost))[0]
        held[columns, part] += values
        filled[part] += 1
    return parts


def _swap(
    traits: sparse.csr_array, parts: np.ndarray, shares: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    members = [np.flatnonzero(parts == part) for part in range(len(shares))]
    idle_rounds = 0
    for _ in range(_MAX_ROUNDS):
        shuffled = rng.permutation(len(shares))
        swaps = sum(
            _swap_between(traits, members[a], members[b], shares[a], shares[b], rng)
            for a, b in zip(shuffled[::2], shuffled[1::2], strict=False)
        )
        idle_rounds = 0 if swaps else idle_rounds + 1
        if idle_rounds == 5:
            break
    for part, rows in enumerate(members):
        parts[rows] = part
    return parts


def _swap_between(
    traits: sparse.csr_array,
    first: np.ndarray,
    second: np.ndarray,
    first_share: float,
    second_share: float,
    rng: np.random.RandomState,
) -> int:
    """Exchange rows of ``first`` and ``second`` in place while that helps; return how many."""
    both = traits[np.concatenate([first, second])]
    signs = np.repeat([1 / first_share, -1 / second_share], [len(first), len(second)])
    # How much each row carries of what the first part has in excess.
    excess = both @ (signs @ both) / (1 / first_share + 1 / second_share)
    leaving = _candidates(excess[: len(first)], rng)
    entering = _candidates(-excess[len(first) :], rng)
    chosen, split = np.concatenate([leaving, len(first) + entering]), len(leaving)
    overlap, excess = _overlaps(both[chosen]), excess[chosen]
    norms = overlap.diagonal() / 2
    distance = norms[:split, None] + norms[split:] - overlap[:split, split:]
    swaps = 0
    while True:
        # Rounding keeps the choice among equal swaps independent of the BLAS.
        change = (distance - excess[:split, None] + excess[split:]).round(10)
        i, j = divmod(int(change.argmin()), len(entering))
        if change[i, j] >= 0:
            return swaps
        first[leaving[i]], second[entering[j]] = second[entering[j]], first[leaving[i]]
        excess += overlap[split + j] - overlap[i]
        distance[i] = distance[:, j] = np.inf
        swaps += 1


def _overlaps(rows: sparse.csr_array) -> np.ndarray:
    if rows.nnz < _THIN * rows.shape[0] * rows.shape[1]:
        return (rows @ rows.T).toarray()
    dense = rows.toarray()
    return dense @ dense.T


def _candidates(urge: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Return the rows that most want to move, and as many at random to pair with them."""
    shuffled = rng.permutation(len(urge))
    keenest = shuffled[np.argsort(-urge[shuffled], kind="stable")[: _SWAP_CANDIDATES // 2]]
    return rng.permutation(np.union1d(keenest, shuffled[: _SWAP_CANDIDATES // 2]))
