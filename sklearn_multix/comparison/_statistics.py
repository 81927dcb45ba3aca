"""Tests of whether models differ: over the folds of one data set, or over data sets."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import stats

ALPHA = 0.05
FEWEST_FOLDS = 3


class TooLittleEvidenceError(ValueError):
    """There are too few models, folds or data sets for a test."""


class PairTest(NamedTuple):
    model_a: str
    model_b: str
    difference: float
    t: float
    p_value: float
    p_holm: float


class RankTest(NamedTuple):
    """Whether models rank differently across data sets.

    Attributes
    ----------
    test : str
        "Friedman"; or "Wilcoxon" for two models.
    statistic, p_value : float
        Of the hypothesis that all the models do equally well.
    mean_ranks : dict of str to float
        1 is the best.
    critical_difference : float
        Nemenyi's: mean ranks further apart differ at the 5% level. NaN for two models.
    n_datasets : int
        The data sets on which every one of these models has a score.
    """

    test: str
    statistic: float
    p_value: float
    mean_ranks: dict[str, float]
    critical_difference: float
    n_datasets: int


def corrected_t_tests(scores: dict[str, np.ndarray], test_to_train: float) -> list[PairTest]:
    """Run Nadeau and Bengio's two-sided test on each pair, which allows for overlapping folds."""
    scores = _complete(scores)
    n_folds = len(next(iter(scores.values())))
    if n_folds < FEWEST_FOLDS:
        raise TooLittleEvidenceError(
            f"Too few folds to test the differences: there are {n_folds}, and it "
            f"takes {FEWEST_FOLDS}."
        )
    pairs = list(combinations(scores, 2))
    differences = np.array([scores[a] - scores[b] for a, b in pairs])
    means = differences.mean(axis=1)
    errors = differences.std(axis=1, ddof=1) * np.sqrt(1 / n_folds + test_to_train)
    # The same gap in every fold gives no estimate of the noise, rather than certainty.
    t = np.where(differences.any(axis=1), np.nan, 0.0)
    np.divide(means, errors, out=t, where=errors > 1e-9 * np.abs(means))
    p_values = 2 * stats.t.sf(np.abs(t), n_folds - 1)
    rows = np.column_stack([means, t, p_values, holm(p_values)]).tolist()
    return [PairTest(*pair, *row) for pair, row in zip(pairs, rows, strict=True)]


def holm(p_values: np.ndarray) -> np.ndarray:
    """Return Holm's adjusted p-values. NaN counts as a test, and stays NaN."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]


def mean_ranks(scores: dict[str, np.ndarray]) -> dict[str, float]:
    """Return each model's rank among those with complete scores, averaged over the data sets."""
    scores = _complete(scores, fewest=0)
    ranks = stats.rankdata(-np.array(list(scores.values())), axis=0)
    return {model: float(row.mean()) for model, row in zip(scores, ranks, strict=True)}


def best_first(means: dict[str, float]) -> list[str]:
    return sorted(means, key=lambda name: np.inf if np.isnan(means[name]) else -means[name])


def rank_test(scores: dict[str, np.ndarray]) -> RankTest:
    """Run the tests that Demšar (2006) recommends, on one score per model and data set."""
    scores = _complete(scores)
    table = np.array(list(scores.values()))
    k, n = table.shape
    # Wilcoxon's test cannot reach 5% on five; Friedman's approximation is unsound below five.
    fewest = 6 if k == 2 else 5
    if n < fewest:
        raise TooLittleEvidenceError(
            f"Too few data sets to test the ranks: {n}, and it takes {fewest}. Folds do not count; "
            "significance_by_dataset() has the tests within each set."
        )
    if k == 2:
        return RankTest("Wilcoxon", *_wilcoxon(table[0] - table[1]), mean_ranks(scores), np.nan, n)
    statistic, p_value = (0, 1) if (table == table[0]).all() else stats.friedmanchisquare(*table)
    gap = stats.studentized_range.ppf(1 - ALPHA, k, np.inf) * np.sqrt(k * (k + 1) / (12 * n))
    return RankTest("Friedman", float(statistic), float(p_value), mean_ranks(scores), float(gap), n)


def _wilcoxon(differences: np.ndarray) -> tuple[float, float]:
    """Return the smaller signed-rank sum, and its two-sided p-value. Zeros are left out."""
    # Rounded, so that the error of a subtraction does not break a tie.
    gaps = differences.round(10)
    gaps = gaps[gaps != 0]
    if len(gaps) < 2:
        return 0.0, 1.0
    # SciPy's exact distribution holds only without ties. Doubled, tied ranks are whole numbers.
    ranks = (2 * stats.rankdata(np.abs(gaps))).astype(int)
    smaller = min(ranks[gaps > 0].sum(), ranks[gaps < 0].sum())
    chances = np.eye(1, smaller + 1)[0]
    for rank in ranks:
        chances[rank:] += chances[:-rank].copy()
        chances /= 2
    return float(smaller / 2), min(1.0, 2 * float(chances.sum()))


def alike_spans(result: RankTest) -> list[tuple[float, float]]:
    """Return the widest ranges of mean rank within which the test tells no two models apart."""
    ranks = np.sort(list(result.mean_ranks.values()))
    if result.p_value >= ALPHA:
        return [(ranks[0], ranks[-1])]
    if result.test == "Wilcoxon":
        return []
    ends = np.searchsorted(ranks, ranks + result.critical_difference, side="right") - 1
    widest = np.diff(ends, prepend=0) > 0
    return [(ranks[i], ranks[end]) for i, end in enumerate(ends) if widest[i] and end > i]


def _complete(scores: dict[str, np.ndarray], fewest: int = 2) -> dict[str, np.ndarray]:
    """Return the models that have every score."""
    complete = {model: values for model, values in scores.items() if np.isfinite(values).all()}
    if len(complete) < fewest:
        raise TooLittleEvidenceError("A test needs two models with complete scores.")
    return complete
