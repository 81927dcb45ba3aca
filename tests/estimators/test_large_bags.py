"""The default blend on bags whose label comes from a few of their instances."""

import numpy as np
from sklearn.metrics import roc_auc_score

from sklearn_multix import MultixClassifier


def test_two_telling_instances_are_found_among_others_of_many_kinds():
    rng, y = np.random.default_rng(0), np.arange(160) % 2
    # Each bag has its own offset and mixture of kinds, which swamp any summary of it.
    kinds = rng.normal(size=(6, 64))
    bags = np.array([kinds[rng.choice(6, 20, p=rng.dirichlet(np.ones(6)))] for _ in y])
    bags += rng.normal(size=bags.shape) + 0.4 * rng.normal(size=(160, 1, 64))
    bags[y == 1, :2] += rng.choice([-0.8, 0.8], 64)
    model = MultixClassifier(random_state=0).fit(bags[:60], y[:60])
    assert model.leaderboard_[0]["learner"] == "network"
    assert roc_auc_score(y[60:], model.predict_proba(bags[60:])[:, 1]) > 0.95
