"""Shapley values of a function of subsets, with several outputs."""

from collections.abc import Callable

import numpy as np
from scipy.special import comb
from sklearn.utils import gen_batches

# From (subsets, players) flags of who is in, to (subsets, outputs).
Value = Callable[[np.ndarray], np.ndarray]


def shapley_values(
    value: Value, n_players: int, max_evals: int, batch_size: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the value of no player, each player's share of the rest, and the loss without each.

    Shares are exact if ``max_evals`` covers every subset. Otherwise players join in random orders,
    each also reversed, which is exact for effects of one or two players. Either way they add up.
    """

    def values(subsets: Callable[[np.ndarray], np.ndarray], count: int) -> np.ndarray:
        batches = (np.arange(part.start, part.stop) for part in gen_batches(count, batch_size))
        return np.vstack([value(subsets(numbers[:, None])) for numbers in batches])

    players = np.arange(n_players)
    if 2**n_players <= max(max_evals, 4):
        found = values(lambda number: (number >> players) & 1 == 1, 2**n_players)
        inside = (np.arange(len(found))[:, None] >> players) & 1 == 1
        shares = np.zeros((n_players, found.shape[1]))
        for player in players:
            others = np.flatnonzero(~inside[:, player])
            weights = 1 / (n_players * comb(n_players - 1, inside[others].sum(axis=1)))
            shares[player] = weights @ (found[others + 2**player] - found[others])
        return found[0], shares, found[-1] - found[-1 - 2**players]

    # Everyone but one, then everyone, then nobody.
    ends = values(lambda number: (players != number) & (number <= n_players), n_players + 2)
    rng, n_pairs = np.random.default_rng(seed), max(1, (max_evals - n_players) // (2 * n_players))
    turns = np.array([rng.permutation(n_players) for _ in range(n_pairs)])
    turns, steps = np.vstack([turns, n_players - 1 - turns]), n_players - 1
    between = values(
        lambda number: turns[number[:, 0] // steps] <= number % steps, len(turns) * steps
    )
    shares = np.zeros_like(ends[:-2])
    for turn, path in zip(turns, np.split(between, len(turns)), strict=True):
        shares += np.diff(np.vstack([ends[-1], path, ends[-2]]), axis=0)[turn]
    return ends[-1], shares / len(turns), ends[-2] - ends[:-2]
