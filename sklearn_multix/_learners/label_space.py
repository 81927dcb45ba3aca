"""Views of a partly known label matrix that several baselines start from."""

from math import ceil
from numbers import Integral

import numpy as np
from scipy import linalg

from .._data.labels import Labels


def signs(labels: Labels) -> np.ndarray:
    """Return +1 for a positive, -1 for a negative and 0 for an unknown cell."""
    return 2.0 * labels.positive - labels.observed


def positive_rates(labels: Labels, weights: np.ndarray) -> np.ndarray:
    return weights @ labels.positive / (weights @ labels.observed)


def mean_filled(labels: Labels, weights: np.ndarray) -> np.ndarray:
    return np.where(labels.observed, labels.positive, positive_rates(labels, weights))


def centred(labels: Labels, weights: np.ndarray) -> np.ndarray:
    """Return each cell less its label's mean, and 0 for an unknown cell."""
    return labels.positive - labels.observed * positive_rates(labels, weights)


def sketch(targets: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Return at most ``size`` columns in which the rows are about as far apart."""
    if targets.shape[1] <= size:
        return targets
    return targets @ rng.normal(scale=size**-0.5, size=(targets.shape[1], size))


def label_cosines(labels: Labels, weights: np.ndarray) -> np.ndarray:
    """Return the cosine between each two 0/1 label columns, over the rows that observe both."""
    weighted = labels.positive.T * weights
    lengths = np.sqrt(weighted @ labels.observed)
    norms = lengths * lengths.T
    return np.divide(weighted @ labels.positive, norms, out=np.zeros_like(norms), where=norms > 0)


def latent_count(latent_size: float, n_labels: int) -> int:
    """Return a count or a share of the labels, as a count of at most ``n_labels``."""
    if isinstance(latent_size, Integral):
        return min(int(latent_size), n_labels)
    # Rounding first keeps 0.1 * 30, which is a little over 3, from becoming 4.
    return max(ceil(round(latent_size * n_labels, 9)), 1)


def top_eigenpairs(symmetric: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest eigenpairs first, with signs that do not depend on the LAPACK in use."""
    values, vectors = linalg.eigh(symmetric, driver="evd")
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    return values, vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
