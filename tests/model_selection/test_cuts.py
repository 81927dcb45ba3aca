from itertools import product

import numpy as np
import pytest
from scipy import stats

from sklearn_multix.model_selection import _cuts
from sklearn_multix.model_selection._cuts import RankedCells, choose_thresholds
from sklearn_multix.model_selection._mean_test import positive_mean_p_value


def ranked(scores, truth, worst=1):
    units = np.repeat(np.arange(len(scores)), scores.shape[1])
    return RankedCells(scores.ravel(), truth.ravel(), units, worst)


@pytest.mark.parametrize(
    ("right", "n", "goal"), [(2, 2, 0.2), (22, 22, 0.9), (95, 100, 0.9), (90_200, 100_000, 0.9)]
)
def test_on_two_values_the_test_is_the_binomial_one(right, n, goal):
    values = (np.arange(n) < right) - goal
    expected = stats.binom.sf(right - 1, n, goal)
    assert positive_mean_p_value(values, -goal) == pytest.approx(expected, rel=1e-6)


def test_the_p_value_is_the_chance_that_a_reweighted_sum_is_not_positive():
    rng = np.random.default_rng(0)
    values = rng.normal(0.5, 1, 20)
    sums = rng.exponential(size=(100_000, 21)) @ np.append(values, -3)
    assert positive_mean_p_value(values, -3) == pytest.approx(np.mean(sums <= 0), abs=0.004)
    twice = positive_mean_p_value(np.tile(values, 2), -3)
    assert positive_mean_p_value(values, -3, repeats=2) == pytest.approx(twice)
    assert positive_mean_p_value(np.ones(2000), -900) == pytest.approx((1 + 1 / 900) ** -2000)


@pytest.mark.parametrize("chances", [(0.05, 0.9, 0.05), (0.3, 0.3, 0.4), (0.5, 0.45, 0.05)])
def test_over_every_sample_a_mean_of_zero_is_rejected_no_more_than_the_risk(chances):
    values = np.array([0, 1, 3]) - np.dot(chances, [0, 1, 3])
    samples = [(a, b, 20 - a - b) for a, b in product(range(21), repeat=2) if a + b <= 20]
    p_values = np.array([positive_mean_p_value(values.repeat(n), values[0]) for n in samples])
    likelihoods = stats.multinomial.pmf(samples, 20, chances)
    for risk in (0.05, 0.1, 0.3):
        assert 0 < likelihoods[p_values <= risk].sum() <= risk


@pytest.mark.parametrize("decimals", [1, 2, 9])
def test_the_searches_find_what_testing_every_depth_finds(decimals):
    rng = np.random.default_rng(0)
    scores = rng.random((150, 3)).round(decimals)
    cells = ranked(scores, rng.random(scores.shape) < scores)
    starts, level, expected = _cuts._starts(cells, 0.7, 0.1), 0, []
    for at, depth in enumerate(cells.depths):
        level += 0.1 / len(starts) * (at in starts)
        if level and cells.precision_p_value(0.7, depth, depth) <= level:
            expected.append(depth)
        else:
            level = 0
    assert expected and _cuts._precision_depths(cells, 0.7, 0.1).tolist() == expected
    expected = [depth for depth in cells.depths[:-1] if cells.recall_p_value(0.7, depth) <= 0.1]
    assert expected and _cuts._recall_depths(cells, 0.7, 0.1).tolist() == expected


def test_cells_that_rise_and_fall_together_keep_the_joint_guarantee():
    # A label is as likely as its uniform score, so a threshold t has a precision of (1 + t) / 2
    # and a recall of 1 - t^2. Each row holds one cell three times.
    rng, missed, widths = np.random.default_rng(0), 0, []
    for _ in range(100):
        scores = rng.random((1500, 1))
        cells = ranked(scores.repeat(3, 1), (rng.random((1500, 1)) < scores).repeat(3, 1))
        lower, upper = choose_thresholds(cells, {"precision": 0.8, "recall": 0.9}, 0.1, "rows")
        missed += upper < 0.6 or lower > 0.1**0.5
        widths.append(upper - lower)
    assert 8 < missed <= 20
    assert np.mean(widths) < 0.6 - 0.1**0.5 + 0.1


def test_a_precision_just_short_of_the_goal_everywhere_is_seldom_passed():
    rng = np.random.default_rng(0)
    draws = (ranked(rng.random((300, 1)), rng.random((300, 1)) < 0.799) for _ in range(200))
    assert np.mean([len(_cuts._precision_depths(cells, 0.8, 0.1)) > 0 for cells in draws]) <= 0.1


def test_errors_at_the_very_top_do_not_end_the_search():
    scores = np.linspace(1, 0, 2000)[:, None]
    _, upper = choose_thresholds(
        ranked(scores, (scores > 0.5) & (scores < 0.99)), {"precision": 0.9}, 0.1, "rows"
    )
    assert 0.45 < upper < 0.5


def test_a_threshold_parts_neighbouring_floats():
    scores = np.array([[np.nextafter(1, 2)], [np.nextafter(np.nextafter(1, 2), 2)], [1]])
    cells = ranked(scores, scores > 0)
    assert [(scores > cells.threshold(depth)).sum() for depth in cells.depths] == [1, 2, 3]
