"""Whether it says anything about the targets that a feature is missing."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from .idle import teaches

_CHANCE = 0.01
_MOST_CELLS = 2**23


class Truth(NamedTuple):
    """What a fit knows as it reads ``X``: a head, its codes, and the user's weights."""

    head: Any
    codes: Any
    weights: np.ndarray

    def counted(self, n_rows: int, offsets: np.ndarray | None = None) -> np.ndarray | None:
        """Which rows of ``X``, or of its bags, teach anything. None stands for all."""
        counts: Any = teaches(self.codes, self.weights)
        # The fit goes on to name two lengths that differ, or to say that no row is left.
        if len(counts) != (n_rows if offsets is None else len(offsets) - 1) or counts.all():
            return None
        return counts.repeat(1 if offsets is None else np.diff(offsets)) if counts.any() else None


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
