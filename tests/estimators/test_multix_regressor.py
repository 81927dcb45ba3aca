"""The blend for numbers: what it takes, how it weighs, and what it survives."""

import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_multix import ColumnBundleRegressor, MultixRegressor, load, save
from sklearn_multix._data.targets import TargetTable
from sklearn_multix._learners import boosting, forest
from sklearn_multix._learners.blend.numbers import _fit as fit_number_blend
from sklearn_multix.estimators._roster import FOR_NUMBERS
from tests.internals import shrink_networks

CLASSICAL = ["linear", "extra_trees", "kernel", "boosting"]


@pytest.fixture(autouse=True)
def small_learners(monkeypatch):
    shrink_networks(monkeypatch, hidden_size=8, max_epochs=2, n_members=5)
    monkeypatch.setattr(forest, "_MOST_TREES", 32)
    monkeypatch.setattr(boosting, "_MOST_ROUNDS", 6)
    monkeypatch.setattr(boosting, "_RATE", 0.5)


@pytest.fixture
def numbers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 3))
    Y = np.column_stack([np.sin(X[:, 0]) + X[:, 1], 5000 + 1000 * X[:, 2]])
    Y += rng.normal(size=Y.shape) * [0.1, 100]
    Y[::4, 0] = Y[1::5, 1] = np.nan
    return X, Y


def statuses(model):
    return {entry["learner"]: entry["status"] for entry in model.leaderboard_}


@parametrize_with_checks(
    [MultixRegressor(["linear"])],
    expected_failed_checks=lambda _: dict.fromkeys(
        (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")),
        "repeating a row changes the scaling, and what is left out with it",
    ),
)
@pytest.mark.filterwarnings("ignore:On held-out rows")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", ["frame", "sparse", "views", "bags"])
def test_every_learner_takes_every_kind_of_input(numbers, kind):
    X, Y = numbers
    gappy = X.copy()
    gappy[::9, 2:] = np.nan
    given = {
        "frame": pd.DataFrame(gappy)
        .assign(kind=pd.Categorical(["a", "b"] * 45))
        .rename(columns=str),
        "sparse": sparse.csr_array(np.hstack([X, np.eye(90)[:, :20]])),
        "views": gappy,
        "bags": [np.tile(row, (1 + i % 3, 1)) for i, row in enumerate(X)],
    }[kind]
    model = MultixRegressor(
        [*FOR_NUMBERS, ("mine", KNeighborsRegressor())],
        views=[2, 1] if kind == "views" else None,
        random_state=0,
    ).fit(given, Y)
    assert set(statuses(model).values()) == {"fitted"} and len(statuses(model)) == 6
    assert sum(entry["weight"] for entry in model.leaderboard_) == pytest.approx(1)
    assert model.score(given, Y) > 0.85


@pytest.mark.parametrize("learner", CLASSICAL)
def test_a_learner_saves_and_never_sees_a_cell_of_no_weight(numbers, learner, tmp_path):
    X, Y = numbers
    model = MultixRegressor([learner], random_state=0).fit(X, Y)
    assert model.score(X, Y) > 0.7
    save(model, tmp_path / "model")
    expected = load(tmp_path / "model").predict(X, return_std=True)
    model.fit(X, np.nan_to_num(Y, nan=1e6), sample_weight=1.0 * ~np.isnan(Y))
    assert_allclose(model.predict(X, return_std=True), expected)


@pytest.mark.parametrize("learner", [*CLASSICAL, ("mine", LinearRegression())])
@pytest.mark.filterwarnings("ignore:On held-out rows")
def test_weights_on_cells_tilt_each_target_its_own_way(learner):
    X = np.random.default_rng(0).normal(size=(50, 1)).repeat(2, axis=0)
    up = np.arange(100)[:, None] % 2 == [0, 0]
    Y, weights = np.where(up, X, -X), np.where(up == [True, False], 19, 1)
    model = MultixRegressor([learner], random_state=0).fit(X, Y, sample_weight=weights)
    assert_allclose(model.predict([[0.7]]), [[0.63, -0.63]], atol=0.2)


@pytest.mark.parametrize("learner", [*CLASSICAL, ("mine", KNeighborsRegressor(1))])
def test_groups_are_held_out_whole(learner):
    rng, groups = np.random.default_rng(0), np.arange(120) // 4
    X, y = rng.normal(size=(30, 4))[groups] + rng.normal(size=(120, 4)) / 100, rng.normal(size=30)
    with pytest.warns(UserWarning, match="no better than"):
        model = MultixRegressor([learner], random_state=0).fit(X, y[groups], groups=groups)
    assert model.leaderboard_[0]["rrmse"] > 0.9


def test_validation_rows_weigh_the_learners_and_size_the_intervals():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2100, 2))
    y = X[:, 0] + rng.normal(size=2100) * np.exp(X[:, 1] / 2) / 4
    model = MultixRegressor(["linear", "extra_trees", ("mine", LinearRegression())], random_state=0)
    model.fit(X[:100], y[:100], X_val=X[100:1100], y_val=y[100:1100])
    assert model.leaderboard_[-1]["learner"] == "extra_trees"
    mean, std = model.predict(X[1100:], return_std=True)
    assert np.mean(np.abs(mean - y[1100:]) < 1.645 * std) == pytest.approx(0.9, abs=0.03)
    assert np.corrcoef(np.log(std), X[1100:, 1])[0, 1] > 0.8


def test_constant_and_never_known_targets_keep_their_columns(numbers):
    X, Y = numbers
    wide = np.column_stack([np.full(90, 7.0), Y[:, 0], np.full(90, np.nan)])
    model = MultixRegressor([*CLASSICAL, ("mine", LinearRegression())], random_state=0)
    with pytest.warns(UserWarning, match="never observed"):
        predicted = model.fit(X, wide).predict(X)
    assert_array_equal(predicted[:, [0, 2]], np.tile([7, 0], (90, 1)))
    assert_allclose(predicted[:, 1], model.fit(X, Y[:, 0]).predict(X), atol=0.15)
    with pytest.warns(UserWarning, match="no better than"):
        assert_array_equal(model.fit(X, wide[:, 0]).predict(X), 7)


def test_a_users_regressors_see_known_rows_in_their_own_units(numbers):
    X, Y = numbers
    counts = np.exp(X[:, :2]) * np.where(np.isnan(Y), np.nan, 1)
    own = ColumnBundleRegressor(hidden_size=4, n_members=1, max_epochs=1)
    learners = [("poisson", PoissonRegressor(alpha=0)), ("knn", KNeighborsRegressor()), ("b", own)]
    model = MultixRegressor(learners, label_weight=[1, 3], random_state=0).fit(X, counts)
    assert set(statuses(model).values()) == {"fitted"}
    assert_allclose(model.predict(X), np.exp(X[:, :2]), rtol=0.01)


def test_a_learner_that_fails_is_named_and_left_out(numbers):
    X, Y = numbers
    weights, model = np.arange(90), MultixRegressor(["linear", ("knn", KNeighborsRegressor())])
    with pytest.warns(UserWarning, match="'knn' failed.*sample_weight"):
        model.fit(X, Y, sample_weight=weights)
    assert_allclose(model.predict(X), MultixRegressor(["linear"]).fit(X, Y, weights).predict(X))


@pytest.mark.parametrize(
    ("learners", "message"),
    [(["svm"], "'svm'.*'kernel'"), ([("a", LogisticRegression())], "classifier"), ([], "empty")],
)
def test_bad_learners_are_named(numbers, learners, message):
    with pytest.raises(ValueError, match=message):
        MultixRegressor(learners).fit(*numbers)


def test_a_budget_runs_the_cheapest_learners_and_skips_the_rest(numbers, monkeypatch):
    clock, entry = [0.0], FOR_NUMBERS["extra_trees"]

    def slow(*task):
        clock[0] = 100.0
        return entry.learner(*task)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setitem(FOR_NUMBERS, "extra_trees", entry._replace(learner=slow))
    model = MultixRegressor(time_budget=10, random_state=0).fit(*numbers)
    fitted = {name for name, status in statuses(model).items() if status != "out of time"}
    assert fitted == {"linear", "extra_trees"} and model.score(*numbers) > 0.85


def test_each_target_gets_its_own_weights_as_far_as_its_rows_tell():
    rng = np.random.default_rng(0)
    first, second, useless, noise = rng.normal(size=(4, 3000, 3))
    Y, known = first * [0.8, 0.2, 1] + second * [0.2, 0.8, 0] + noise / 2, np.ones((3000, 3), bool)
    known[:, 2] = False
    targets = TargetTable(Y * known, known, np.ones(3000))
    weights, errors = fit_number_blend([first, second, useless], targets)
    assert_allclose(weights, [[0.8, 0.2, 0.5], [0.2, 0.8, 0.5], [0, 0, 0]], atol=0.03)
    assert errors[0] == pytest.approx(np.sqrt(np.square(first - Y).mean(axis=0))[:2].mean())
