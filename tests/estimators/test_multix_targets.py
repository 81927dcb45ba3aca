"""Soft labels and weights on cells reach every learner of the blend, or are refused aloud."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from sklearn_multix import ColumnBundleClassifier, MultixClassifier
from sklearn_multix._learners import forest
from sklearn_multix.estimators._roster import FOR_LABELS

CLASSICAL = [name for name in FOR_LABELS if name != "network"]
TINY = {"hidden_size": 4, "n_members": 1, "max_epochs": 1}
X = np.random.default_rng(0).normal(size=(80, 1))

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows")


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(forest, "_MOST_TREES", 24)


def as_bags(X):
    return [np.tile(row, (2, 1)) for row in X]


def statuses(model):
    return {entry["status"] for entry in model.leaderboard_}


@pytest.mark.parametrize("learner", CLASSICAL)
def test_fractions_that_all_round_to_zero_are_learned(learner):
    Y = 0.45 * expit(np.hstack([2 * X, -X]))
    model = MultixClassifier([learner], target_type="soft", random_state=0)
    model.fit(as_bags(X), np.where(np.arange(80)[:, None] % 8 == [0, 1], np.nan, Y))
    assert np.abs(model.predict_proba(as_bags(X)) - Y).mean() < 0.03


@pytest.mark.parametrize("learner", CLASSICAL)
def test_weights_on_cells_tilt_each_label_its_own_way(learner):
    twice = X.repeat(2, axis=0)
    first = np.arange(160)[:, None] % 2 == [0, 0]
    Y, weights = first == (twice > 0), np.where(first == [True, False], 9, 1)
    model = MultixClassifier([learner], random_state=0).fit(as_bags(twice), Y, weights)
    assert_allclose(model.predict_proba(as_bags([[1], [-1]])), [[0.9, 0.1], [0.1, 0.9]], atol=0.12)


def test_the_threshold_is_half_of_the_best_weighted_f1_of_the_fractions():
    Y, weights = expit(np.hstack([2 * X, -X]) - 1), np.array([1, 5])
    model = MultixClassifier(["kernel"], target_type="soft", threshold="f1_micro")
    model.set_params(label_weight=weights).fit(X[:40], Y[:40], X_val=X[40:], y_val=Y[40:])
    found = model.predict_proba(X[40:])
    scores = [
        2 * (weights * Y[40:] * (found >= cut)).sum() / (weights * (Y[40:] + (found >= cut))).sum()
        for cut in found.ravel()
    ]
    assert_allclose(model.thresholds_, max(scores) / 2, rtol=1e-4)


def test_a_users_learner_says_what_it_cannot_take():
    model, Y = MultixClassifier([("mine", LogisticRegression())]), expit(np.hstack([X, -X]))
    with pytest.raises(ValueError, match=r"'mine': failed.*cannot weigh the cells"):
        model.fit(X, Y > 0.5, sample_weight=Y)
    with pytest.raises(ValueError, match=r"'mine': failed.*cannot learn soft labels"):
        model.set_params(target_type="soft").fit(X, Y)
    model.set_params(learners=[("mine", ColumnBundleClassifier(target_type="soft", **TINY))])
    assert statuses(model.fit(X, Y, sample_weight=Y)) == {"fitted"}


@pytest.mark.parametrize("kind", ["multilabel", "multiclass-multioutput"])
def test_label_weight_alone_suits_a_users_learner(kind):
    Y = np.hstack([X > 0, X > 1]) * np.where(np.arange(80)[:, None] % 8 == [0, 1], np.nan, 1)
    bundle = ColumnBundleClassifier(target_type=kind, **TINY)
    learners = [("takes no weights", KNeighborsClassifier()), ("bundle", bundle)]
    model = MultixClassifier(learners, target_type=kind, label_weight=[1, 3], random_state=0)
    assert statuses(model.fit(X, Y)) == {"fitted"} and model.score(X, Y) > 0.9
