import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sklearn_multix import (
    ColumnBundleClassifier,
    ColumnBundleRegressor,
    MultixClassifier,
    load,
    save,
)
from sklearn_multix._model.estimator import fitted_model
from tests.internals import inputs_of, shrink_networks

SMALL = {"hidden_size": 16, "n_members": 1, "max_epochs": 15, "learning_rate": 0.03}


@pytest.fixture
def table():
    """One label is that a number is missing, and the other a category."""
    rng = np.random.default_rng(0)
    gap, kind = rng.random(120) < 0.4, rng.choice([*"abc"], 120)
    X = pd.DataFrame({"size": np.where(gap, np.nan, rng.normal(size=120)), "kind": kind})
    return X, np.column_stack([gap, kind == "b"])


def test_networks_learn_from_gaps_and_categories(make, table):
    X, Y = table
    model = make(**SMALL).fit(X, Y)
    assert model.score(X, Y) > 0.95
    assert_allclose(model.predict_proba(X[:1]), model.predict_proba(X)[:1], atol=1e-9)


def test_a_regressor_learns_them_and_is_saved_with_its_encoder(table, tmp_path):
    X, y = table[0], table[1] @ [3.0, 1.0]
    model = ColumnBundleRegressor(**SMALL, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(X), model.predict(X))


def test_every_learner_of_a_blend_gets_what_it_can_read(table):
    X, Y = table
    picks = make_column_transformer((OneHotEncoder(), ["kind"]))
    own = [("plain", LogisticRegression()), ("picks", make_pipeline(picks, LogisticRegression()))]
    model = MultixClassifier(["kernel", *own], random_state=0).fit(X, Y)
    assert [entry["status"] for entry in model.leaderboard_] == ["fitted"] * 3
    assert model.score(X, Y) == 1


def test_a_weak_view_alone_is_not_trusted_like_all():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = rng.normal(size=(400, 3)) + np.outer(y, [6, 6, 1])
    alone = np.where([False, False, True], X, np.nan)

    def loss(rate):
        model = ColumnBundleClassifier(views=[1, 1, 1], view_dropout=rate, **SMALL, random_state=0)
        return -np.log(model.fit(X, y).predict_proba(alone)[np.arange(400), y]).mean()

    assert loss(0.5) < np.log(2) < loss(0.0)
    assert ColumnBundleClassifier.from_paper().view_dropout == 0


def test_a_blend_leans_on_its_network_for_absent_views(data, monkeypatch):
    X, Y = data
    shrink_networks(monkeypatch, **SMALL)
    model = MultixClassifier(["kernel", "network"], views=[2, 2, 2], random_state=0)
    model.fit(X[:60], Y[:60])
    rows = np.tile(X[0], (3, 1))
    rows[1, :2] = rows[2, :4] = np.nan
    both, shares = fitted_model(model).predictor, np.array([[0], [0.5], [1]])
    blend, network = (part.scores(inputs_of(model, rows)) for part in (both.inner, both.other))
    assert_allclose(model.predict_proba(rows), shares * network + (1 - shares) * blend)
