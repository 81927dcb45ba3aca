"""Piecewise-linear codes of numbers (Gorishniy et al., 2022), for cuts as sharp as a tree's."""

import numpy as np

_MOST_RAMPS, _FEWEST_BINS, _MOST_BINS = 550, 4, 16


def auto_bins(n_rows: int, n_features: int) -> int:
    """Return the bins per feature: many if features are few, but no more in all than rows."""
    n_bins = min(_MOST_BINS, min(_MOST_RAMPS, n_rows) // n_features)
    return n_bins if n_bins >= _FEWEST_BINS else 0


def fit_ramps(sample: np.ndarray, columns: np.ndarray, n_bins: int) -> np.ndarray:
    """Return the column, start and end of each bin between distinct quantiles, as three rows."""
    ramps = [np.empty((3, 0))]
    ranks = np.quantile(np.arange(len(sample)), np.linspace(0, 1, n_bins + 1), method="lower")
    for column in columns:
        edges = np.unique(np.sort(sample[:, column])[ranks.astype(int)])
        # A column of two values is its own code.
        if len(edges) > 2:
            ramps.append(np.array([np.full(len(edges) - 1, column), edges[:-1], edges[1:]]))
    return np.hstack(ramps)


def with_ramps(block: np.ndarray, ramps: np.ndarray) -> np.ndarray:
    """Return the block beside its codes, each rising from -0.5 to 0.5 across its bin."""
    columns, starts, ends = ramps
    codes = ((block[:, columns.astype(int)] - starts) / (ends - starts)).clip(0, 1)
    return np.hstack([block, codes - 0.5])
