"""The warning for a fit that learned nothing."""

import warnings

import numpy as np

from .base import HeldOut


def warn_if_no_better_than_priors(held_out: HeldOut) -> None:
    """Warn unless the held-out scores follow their targets by more than chance."""
    rows, found, targets = held_out.distinct(2**20 // held_out.scores.shape[1])
    n_known = targets.observed.sum(axis=0).clip(1)

    def centred(cells: np.ndarray) -> np.ndarray:
        cells = np.where(targets.observed, cells, 0.0)
        return targets.observed * (cells - cells.sum(axis=0) / n_known)

    scores, values = centred(found), centred(targets.values)
    by_chance = np.sqrt(np.square(scores).sum(axis=0) @ (np.square(values).sum(axis=0) / n_known))
    if len(rows) >= 30 and (scores * values).sum() <= 2 * by_chance + 1e-9 * len(rows):
        warnings.warn(
            "On held-out rows, the model does no better than ignoring the features. Check "
            "that the features are read as you mean them, and that X and y are in the same order.",
            stacklevel=5,
        )
