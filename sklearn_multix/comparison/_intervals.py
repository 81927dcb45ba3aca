"""Intervals on a mean over folds: from the folds' spread, or from reweighting the test rows."""

from collections.abc import Iterator
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy import stats

from ._statistics import FEWEST_FOLDS

CONFIDENCE = 0.95
FEWEST_RESAMPLES = 20


class Sampling(NamedTuple):
    """How the folds were drawn, which is what an interval must know besides their scores.

    A unit is what is drawn independently: a row, or a group. Only tested ones are counted.
    """

    test_to_train: float
    n_resamples: int
    is_grouped: bool
    n_units: int
    units_by_fold: np.ndarray

    def describe(self) -> str:
        if self.n_resamples:
            units = "groups" if self.is_grouped else "rows"
            source = f"{self.n_resamples} resamples of the test {units}"
            return f"{CONFIDENCE:.0%} interval for these fitted models, from {source}"
        whole = " of whole groups" * self.is_grouped
        return f"{CONFIDENCE:.0%} corrected t interval over the folds{whole}"

    @np.errstate(divide="ignore", invalid="ignore")
    def intervals(self, scores: np.ndarray, resampled: np.ndarray, confidence: float) -> np.ndarray:
        """Return the mean of each column of ``scores``, and the two ends of its t interval.

        ``scores`` is (folds, columns), with NaN in the folds that a column leaves out, and
        ``resampled`` is (folds, resamples, columns). The standard error is the bootstrap's if there
        are resamples, and otherwise Nadeau and Bengio's. Where there is none, the ends are NaN.
        """
        if not isinstance(confidence, Real) or not 0 < confidence < 1:
            raise ValueError(f"confidence must be a probability such as 0.95; got {confidence!r}.")
        is_scored = ~np.isnan(scores)
        k = is_scored.sum(axis=0)
        mean = np.nansum(scores, axis=0) / k
        if self.n_resamples:
            n = self.units_by_fold[:, None]
            # Under these weights a mean of n units has (n - 1) / (n + 1) of its unbiased variance.
            inflated = np.sqrt((n + 1) / (n - 1))[:, None] * resampled
            error = (inflated.sum(axis=0, where=is_scored[:, None]) / k).std(axis=0, ddof=1)
            of_units = np.minimum(((n - 1) * is_scored).sum(axis=0), self.n_units - 1)
            freedom = 1 / (1 / of_units + 1 / (self.n_resamples - 1))
        else:
            freedom = np.where(k >= FEWEST_FOLDS, k - 1, np.nan)
            variance = np.nansum((scores - mean) ** 2, axis=0) / freedom
            error = np.sqrt(variance * (1 / k + self.test_to_train))
        # A score that never varies gives no estimate of the noise, rather than certainty.
        error = np.where(error > 1e-9 * np.abs(mean), error, np.nan)
        half = stats.t.ppf((1 + confidence) / 2, freedom) * error
        return np.column_stack([mean, mean - half, mean + half])


def resampling_weights(ids: np.ndarray, n_resamples: int, seed: int) -> Iterator[np.ndarray]:
    """Yield the Bayesian bootstrap's weights, under which a rare label never leaves a fold.

    A unit weighs the same for every model and in every fold that tests it. So differences are
    paired, and repeating the folds does not pass for more data.
    """
    rng = np.random.default_rng([seed % 2**32, 1])
    return (rng.exponential(size=ids.max() + 1)[ids] for _ in range(n_resamples))
