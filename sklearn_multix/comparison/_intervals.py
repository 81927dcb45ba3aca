"""Intervals on a mean over folds: from the folds' spread, or from reweighting the test rows."""

from collections.abc import Iterator
from functools import lru_cache
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy import stats

from ._statistics import FEWEST_FOLDS

CONFIDENCE = 0.95
FEWEST_RESAMPLES = 20


class Interval(NamedTuple):
    """The ends are NaN where there is no estimate of the noise."""

    score: float
    low: float
    high: float


class Units(NamedTuple):
    """What is drawn independently: the rows, or their groups. Only tested ones are counted."""

    noun: str
    total: int
    by_fold: np.ndarray


def resampling_weights(ids: np.ndarray, n_resamples: int, seed: int) -> Iterator[np.ndarray]:
    """The Bayesian bootstrap's weights, under which a rare label never vanishes from a fold.

    A unit weighs the same for every model and in every fold that tests it. So differences are
    paired, and repeating the folds does not pass for more data.
    """
    rng = np.random.default_rng([seed % 2**32, 1])
    return (rng.exponential(size=ids.max() + 1)[ids] for _ in range(n_resamples))


def fold_interval(scores: np.ndarray, test_to_train: float, confidence: float) -> Interval:
    """The values that Nadeau and Bengio's corrected t-test would not reject."""
    k = len(scores)
    error = scores.std(ddof=1) * np.sqrt(1 / k + test_to_train) if k >= FEWEST_FOLDS else np.nan
    return _around(scores, error, k - 1, confidence)


def bootstrap_interval(
    scores: np.ndarray, resampled: np.ndarray, units: Units, confidence: float
) -> Interval:
    """A t interval with the bootstrap's standard error. ``resampled`` is (folds, resamples)."""
    n = units.by_fold
    if not len(n) or n.min() < 2:
        return _around(scores, np.nan, 1, confidence)
    # Under these weights a mean of n units has (n - 1) / (n + 1) of its unbiased variance.
    error = (np.sqrt((n + 1) / (n - 1)) @ resampled / len(n)).std(ddof=1)
    of_units = min((n - 1).sum(), units.total - 1)
    return _around(scores, error, 1 / (1 / of_units + 1 / (resampled.shape[1] - 1)), confidence)


def within(interval: Interval, bounds: tuple[float, float]) -> Interval:
    """The interval, cut at the lowest and the highest score that there can be."""
    return Interval(interval.score, *np.clip(interval[1:], *bounds).tolist())


def _around(scores: np.ndarray, error: float, freedom: float, confidence: float) -> Interval:
    if not isinstance(confidence, Real) or not 0 < confidence < 1:
        raise ValueError(f"confidence is a probability such as 0.95; got {confidence!r}.")
    mean = float(scores.mean()) if len(scores) else np.nan
    # A score that never varies gives no estimate of the noise, rather than certainty.
    if not error > 1e-9 * abs(mean):
        return Interval(mean, np.nan, np.nan)
    half = _t_quantile(confidence, freedom) * float(error)
    return Interval(mean, mean - half, mean + half)


@lru_cache
def _t_quantile(confidence: float, freedom: float) -> float:
    """Remembered, since thousands of labels ask for the same few."""
    return float(stats.t.ppf((1 + confidence) / 2, freedom))
