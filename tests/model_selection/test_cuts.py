from contextlib import suppress
from itertools import product

import numpy as np
import pytest

from sklearn_multix.model_selection import _cuts
from sklearn_multix.model_selection._cuts import HeldOutScores, choose_cuts, within_cap
from sklearn_multix.model_selection._mean_test import proves_positive_mean


@pytest.fixture(autouse=True)
def no_advice(monkeypatch):
    """Advice takes most of the time of a refusal."""
    monkeypatch.setattr(_cuts, "_advice", lambda *_: "refused")


def cuts(scores, truth, goals, risk=0.1, average="micro", units=None, originals=None):
    units = np.arange(len(truth)) if units is None else units
    originals = units if originals is None else originals
    held_out = HeldOutScores(
        scores, truth.astype(int), truth.sum(axis=1), truth.shape[1], units, originals, average
    )
    return choose_cuts(held_out, goals, risk, "rows")


def achieved(scores, truth, found, average):
    """The precision and the recall of some cuts, by their definitions."""
    given = scores > found.upper
    if found.max_labels is not None:
        given &= (scores[:, None, :] >= scores[:, :, None]).sum(axis=2) <= found.max_labels

    def share(right, at_stake):
        right, at_stake = right.sum(axis=1), at_stake.sum(axis=1)
        if average == "micro":
            return right.sum() / at_stake.sum()
        return np.mean(right[at_stake > 0] / at_stake[at_stake > 0])

    kept = scores > found.lower
    return {"precision": share(given & truth, given), "recall": share(kept & truth, truth)}


def uneven_rows(rng):
    """Labels are as likely as their scores, which rise and fall together within a row."""
    scores = rng.random((3000, 4)) ** rng.choice([0.3, 3], (3000, 1))
    return scores, rng.random((3000, 1)) < scores


def rare_full_rows(rng, are_true):
    """Rows have one clear label. One in 200 has twenty, which are all missed or all wrong."""
    truth = np.eye(20, dtype=bool)[rng.integers(20, size=3000)]
    scores = np.where(truth, 0.5, 0) + rng.random(truth.shape) / 2
    scores[:15], truth[:15] = rng.random((15, 20)) / 10 + (0 if are_true else 0.9), are_true
    return scores, truth


@pytest.mark.parametrize(
    ("population", "goals", "average", "n_rows", "least_proven"),
    [
        (uneven_rows, {"precision": 0.75, "recall": 0.9}, "micro", 400, 35),
        (uneven_rows, {"precision": 0.75, "recall": 0.9}, "samples", 400, 35),
        (lambda rng: rare_full_rows(rng, False), {"precision": 0.93}, "micro", 150, 35),
        (lambda rng: rare_full_rows(rng, True), {"recall": 0.93}, "micro", 150, 0),
        (lambda rng: rare_full_rows(rng, True), {"recall": 0.93}, "samples", 150, 35),
    ],
)
def test_goals_are_missed_no_more_often_than_the_risk(
    population, goals, average, n_rows, least_proven
):
    rng, missed = np.random.default_rng(0), []
    scores, truth = population(rng)
    for rows in rng.integers(len(truth), size=(50, n_rows)):
        with suppress(ValueError):
            found = cuts(scores[rows], truth[rows], goals, average=average)
            shares = achieved(scores, truth, found, average)
            missed.append(any(shares[name] < goal for name, goal in goals.items()))
    # A risk of 0.1 gives more than 9 misses in 50 draws with a chance of 2.5%.
    assert sum(missed) <= 9 and len(missed) >= least_proven


@pytest.mark.parametrize("chances", [(0.05, 0.9, 0.05), (0.3, 0.3, 0.4), (0.5, 0.45, 0.05)])
@pytest.mark.parametrize("risk", [0.05, 0.3])
def test_over_every_sample_a_mean_of_zero_passes_no_more_often_than_the_risk(chances, risk):
    values = np.array([0, 1, 3]) - np.dot(chances, [0, 1, 3])
    samples = np.array(list(product(range(3), repeat=9))).T
    batches, guess = np.split(values[samples], [1, 4]), np.full((1, samples.shape[1]), 0.3)
    passed = proves_positive_mean(batches, 9, values[0], risk, guess)
    assert 0 < np.array(chances)[samples].prod(axis=0)[passed].sum() <= risk


def test_a_precision_just_short_of_the_goal_everywhere_is_seldom_passed():
    rng, passed = np.random.default_rng(0), 0
    for _ in range(60):
        with suppress(ValueError):
            cuts(rng.random((300, 1)), rng.random((300, 1)) < 0.799, {"precision": 0.8})
            passed += 1
    assert passed <= 6


def test_errors_at_the_very_top_do_not_end_the_search():
    scores = np.linspace(1, 0, 4000)[:, None]
    assert 0.45 < cuts(scores, (scores > 0.5) & (scores < 0.99), {"precision": 0.9}).upper < 0.5


def test_hard_rows_that_recur_count_each_time():
    # Of the rows, a fifth are missed. Of the distinct rows, only one in eighty is.
    originals = np.append(np.arange(800), 800 + np.arange(200) % 10)
    scores = np.append(np.linspace(0.5, 1, 800), np.linspace(0.1, 0.2, 10))[originals, None]
    found = cuts(scores, scores > 0, {"recall": 0.85}, originals=originals)
    assert np.mean(scores > found.lower) > 0.85


def test_each_group_weighs_the_same():
    # One group holds half of the rows, and they are all missed.
    groups = np.arange(400).clip(max=200)
    scores = np.where(groups < 200, 0.5, 0)[:, None] + np.linspace(0.4, 0, 400)[:, None]
    assert cuts(scores, scores >= 0, {"recall": 0.8}, average="samples", units=groups).lower > 0.7


def test_a_tie_for_the_last_place_is_outside_the_cap():
    scores = np.array([[3, 1, 2, 0], [3, 2, 2, 0], [1, 1, 1, 1]])
    assert within_cap(scores, 2).tolist() == [[1, 0, 1, 0], [1, 0, 0, 0], [0, 0, 0, 0]]
