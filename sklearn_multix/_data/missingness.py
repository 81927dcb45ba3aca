"""Whether it says anything about the targets that a feature is missing."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from .idle import has_known_target
from .matrices import Array

if TYPE_CHECKING:
    from .._heads import Head

_CHANCE = 0.01
_MOST_CELLS = 2**23


class KnownTargets(NamedTuple):
    """What a fit knows as it reads ``X``: a head, its codes, and the user's weights."""

    head: "Head"
    codes: Array
    weights: np.ndarray

    def counted(self, n_rows: int, offsets: np.ndarray | None = None) -> np.ndarray | None:
        """Return which rows of ``X``, or instances of its bags, count in the fit; None for all."""
        counts: Any = has_known_target(self.codes, self.weights)
        # The fit goes on to name two lengths that differ, or to say that no row is left.
        if len(counts) != (n_rows if offsets is None else len(offsets) - 1) or counts.all():
            return None
        return counts.repeat(1 if offsets is None else np.diff(offsets)) if counts.any() else None


def is_informative(missing: np.ndarray, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Return whether each column of ``missing`` correlates with a target by more than chance."""
    rows = np.flatnonzero(observed.any(axis=1))
    rows = rows[:: 1 + len(rows) * values.shape[1] // _MOST_CELLS]
    missing, values, observed = missing[rows], values[rows], observed[rows]
    missing = missing - missing.mean(axis=0)
    values = observed * (values - (values * observed).sum(0) / observed.sum(0).clip(1))
    # The second estimate keeps one meeting of a rare gap and a rare label from counting as proof.
    variance = np.maximum(
        np.outer(missing.var(axis=0), np.square(values).sum(axis=0)),
        np.square(missing).T @ np.square(values),
    )
    limit = ndtri(_CHANCE / 2 / values.shape[1]) ** 2
    return (np.square(missing.T @ values) > limit * variance).any(axis=1)
