"""Whether it says anything about the targets that a feature is missing."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

# Gives the value of each cell of the targets, and whether it is known.
Truth = Callable[[], tuple[np.ndarray, np.ndarray]]

_CHANCE = 0.01
_MOST_CELLS = 2**23


def tells(gaps: np.ndarray, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """For each column of ``gaps``, whether it follows some target by more than chance would."""
    rows = np.flatnonzero(observed.any(axis=1))
    rows = rows[:: 1 + len(rows) * values.shape[1] // _MOST_CELLS]
    gaps, values, observed = gaps[rows], values[rows], observed[rows]
    gaps = gaps - gaps.mean(axis=0)
    values = observed * (values - (values * observed).sum(0) / observed.sum(0).clip(1))
    # The second estimate keeps one meeting of a rare gap and a rare label from counting as proof.
    variance = np.maximum(
        np.outer(gaps.var(axis=0), np.square(values).sum(axis=0)),
        np.square(gaps).T @ np.square(values),
    )
    limit = ndtri(_CHANCE / 2 / values.shape[1]) ** 2
    return (np.square(gaps.T @ values) > limit * variance).any(axis=1)
