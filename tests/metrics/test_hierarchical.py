import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline

from sklearn_multix import compare, metrics
from sklearn_multix.metrics import get_scorer, get_scorer_names

NAMES = list("abcdef")
PARENTS = {"b": "a", "c": "a", "d": ["b", "c"], "f": "e"}
ABOVE = {"a": "a", "b": "ab", "c": "ac", "d": "abcd", "e": "e", "f": "ef"}
rng = np.random.default_rng(0)


def closure(row, value=1):
    return {
        up for name, cell in zip(NAMES, row, strict=True) if cell == value for up in ABOVE[name]
    }


FULL = np.array([[name in closure(row) for name in NAMES] for row in rng.random((40, 6)) < 0.25])
TRUTH = pd.DataFrame(np.where(rng.random(FULL.shape) < 0.3, -1, FULL), columns=NAMES)
PREDICTED = (rng.random(FULL.shape) < 0.3).astype(int)
WEIGHTS = rng.random(40)


def by_sets(weights):
    hits = predicted = true = 0
    for row, guess, weight in zip(TRUTH.to_numpy(), PREDICTED, weights, strict=True):
        zeros = {name for name, cell in zip(NAMES, row, strict=True) if cell == 0}
        known = closure(row) | {name for name in NAMES if zeros & set(ABOVE[name])}
        hits += weight * len(closure(guess) & closure(row))
        predicted += weight * len(closure(guess) & known)
        true += weight * len(closure(row))
    return {
        "precision": hits / predicted,
        "recall": hits / true,
        "f1": 2 * hits / (predicted + true),
    }


class Lookup(BaseEstimator):
    accepts_unknown_labels = True

    def __init__(self, hierarchy=None):
        self.hierarchy = hierarchy

    def fit(self, rows, y):
        self.label_names_ = getattr(y, "columns", None)
        return self

    def predict(self, rows):
        return PREDICTED[rows]


@pytest.mark.parametrize("measure", ["precision", "recall", "f1"])
def test_equals_a_loop_over_sets_of_ancestors(measure):
    metric, expected = getattr(metrics, f"hierarchical_{measure}_score"), by_sets(WEIGHTS)[measure]
    by_position = {1: 0, 2: 0, 3: [1, 2], 5: 4}
    for truth, hierarchy in ((TRUTH, PARENTS), (TRUTH.to_numpy(), by_position)):
        found = metric(truth, PREDICTED, hierarchy=hierarchy, sample_weight=WEIGHTS)
        assert found == pytest.approx(expected)

    rows, name = np.arange(40), f"hierarchical_{measure}"
    assert name in get_scorer_names("hierarchical")
    model = make_pipeline(Lookup(PARENTS)).fit(rows, TRUTH)
    assert get_scorer(name)(model, rows, TRUTH.to_numpy(), WEIGHTS) == pytest.approx(expected)
    given = get_scorer(name, hierarchy=PARENTS)
    assert given(Lookup(), rows, TRUTH, WEIGHTS) == pytest.approx(expected)


def test_a_comparison_finds_the_hierarchy_and_the_names():
    rows = np.arange(40)
    model, cv = make_pipeline(Lookup(PARENTS)), [(rows[:10], rows[10:])]
    result = compare(model, rows, TRUTH, cv=cv, scoring="hierarchical_f1", verbose=0)
    assert result.scores.hierarchical_f1[0] == pytest.approx(by_sets(rows >= 10)["f1"])


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="contradicts"):
        metrics.hierarchical_f1_score([[0, 1]], [[1, 1]], hierarchy={1: 0})
    with pytest.raises(ValueError, match="only 0 and 1"):
        metrics.hierarchical_f1_score([[1, 0]], [[0.9, 0.2]], hierarchy={1: 0})
    with pytest.raises(ValueError, match="no hierarchy"):
        get_scorer("hierarchical_f1")(Lookup(), np.arange(40), TRUTH)
