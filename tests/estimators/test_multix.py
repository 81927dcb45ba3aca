"""The blend: what it takes, how it weighs, and what it survives."""

import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, precision_recall_curve, roc_auc_score
from sklearn.svm import LinearSVC

from sklearn_multix import ColumnBundleClassifier, MultixClassifier, MultixRegressor, load, save
from sklearn_multix._data.targets import TargetTable
from sklearn_multix._heads import LabelHead
from sklearn_multix._learners import forest
from sklearn_multix._learners.blend.labels import Cells, LabelCombiner
from sklearn_multix.baselines import MLkNN
from sklearn_multix.estimators import _roster
from tests.internals import shrink_networks

QUICK = ["kernel", "linear"]


@pytest.fixture(autouse=True)
def small_learners(monkeypatch):
    shrink_networks(monkeypatch, hidden_size=8, max_epochs=3)
    monkeypatch.setattr(forest, "_MOST_TREES", 24)


def blend_of(scores, Y, known=True):
    """The blend's probabilities for these rows, and each learner's loss."""
    targets = TargetTable(Y & known, np.ones_like(Y) & known, np.ones(len(Y)))
    head = LabelHead(range(Y.shape[1]))
    combiner, weights, losses = LabelCombiner.of(head, targets).fitted(scores, targets)
    return combiner.combine([scores[k] for k in np.flatnonzero(weights)], Y[:, :0]), losses


def board(model):
    return {entry["learner"]: entry for entry in model.leaderboard_}


@pytest.mark.parametrize("kind", ["dense", "sparse", "views", "bags", "sparse bags"])
def test_every_learner_takes_every_kind_of_input(data, kind):
    X, Y = data
    gappy = X.copy()
    gappy[::5, 4:] = np.nan
    given = {
        "dense": pd.DataFrame(X),
        "sparse": sparse.csr_array(X * (X > 0.4)),
        "views": gappy,
        "bags": [np.tile(row, (1 + i % 3, 1)) for i, row in enumerate(X)],
        "sparse bags": [sparse.csr_array([row * (row > 0.4), 0 * row]) for row in X],
    }[kind]
    names = [
        n for n, entry in _roster.FOR_LABELS.items() if "bags" in kind or entry.reads != "bags"
    ]
    model = MultixClassifier(names, views=[4, 2] if kind == "views" else None, random_state=0).fit(
        given, Y
    )
    assert {entry["status"] for entry in model.leaderboard_} == {"fitted"}
    assert len(model.leaderboard_) == len(names)
    assert sum(entry["weight"] for entry in model.leaderboard_) == pytest.approx(1)
    assert model.score(given, Y) > 0.65


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classes_and_outputs_get_probabilities_that_sum_to_one(data, n_classes):
    X = data[0]
    y = np.array(list("abc"))[X[:, :n_classes].argmax(axis=1)]
    learners = [*QUICK, ("svm", LinearSVC())]
    model = MultixClassifier(learners, random_state=0).fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) > 0.9 and board(model)["svm"]["status"] == "fitted"
    outputs = np.column_stack([y, X[:, 4] > 0])
    model.set_params(target_type="multiclass-multioutput").fit(X, outputs)
    assert_allclose([part.sum(axis=1) for part in model.predict_proba(X)], 1)
    assert model.score(X, outputs) > 0.85 and board(model)["svm"]["status"] == "fitted"


def test_a_seed_fixes_the_result_whatever_the_threads_and_the_masked_values(data):
    X, Y = data
    expected = MultixClassifier(random_state=0).fit(X, Y).predict_proba(X)
    masked = np.ma.array(np.abs(Y), mask=Y < 0)
    assert_array_equal(
        MultixClassifier(n_jobs=2, random_state=0).fit(X, masked).predict_proba(X), expected
    )


def test_learners_that_run_side_by_side_are_named_as_they_go(data, capsys):
    MultixClassifier(QUICK, n_jobs=2, verbose=1).fit(*data)
    err = capsys.readouterr().err
    assert all(f"fitting {name}" in err for name in QUICK)


def test_the_blend_finds_the_true_probabilities_and_ignores_noise():
    rng = np.random.default_rng(0)
    first, second, noise = rng.normal(size=(3, 4000, 3))
    truth = expit(1.5 * first + second - 1)
    Y = rng.random(truth.shape) < truth
    blended, losses = blend_of([expit(first), 0.5 + second / 8, expit(noise)], Y)
    assert np.abs(blended - truth).mean() < 0.02
    alone = (
        LogisticRegression()
        .fit(first.reshape(-1, 1), Y.ravel())
        .predict_proba(first.reshape(-1, 1))
    )
    assert losses[0] == pytest.approx(log_loss(Y.ravel(), alone), abs=2e-3)
    assert losses[0] < losses[1] < losses[2]


def test_each_label_gets_the_learner_that_knows_it():
    rng = np.random.default_rng(0)
    signal, noise = 2 * rng.normal(size=(2, 3000, 2))
    truth = expit(signal - [0, 2])
    Y, known = rng.random(truth.shape) < truth, rng.random(truth.shape) < 0.8
    scores = [expit(np.where(knows, signal, noise)) for knows in ([1, 0], [0, 1])]
    assert np.abs(blend_of(scores, Y, known)[0] - truth).mean() < 0.04


def test_the_fit_for_each_label_is_a_penalised_logistic_regression():
    rng = np.random.default_rng(0)
    terms, weights = rng.normal(size=(2, 200, 3)), rng.random((200, 3))
    Y, known = rng.random((200, 3)) < expit(3 * terms[0]), rng.random((200, 3)) < 0.7
    cells = Cells(known, Y[known].astype(float), weights[known])
    found = cells.fit_each_label(list(terms), np.zeros(Y.shape), 2)
    for label, rows in enumerate(known.T):
        oracle = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8)
        oracle.fit(terms[:, rows, label].T, Y[rows, label], weights[rows, label])
        assert_allclose(found[:, label], oracle.coef_[0], atol=1e-3)
    from_a_mistake = cells.fit_each_label([1.0], np.full(Y.shape, -15.0), 1e-3)
    rates = np.average(Y, axis=0, weights=weights * known)
    assert_allclose(expit(from_a_mistake[0] - 15), rates, atol=1e-3)


class Broken(LogisticRegression):
    def fit(self, X, y):
        raise MemoryError("no room")


def test_a_learner_that_fails_is_named_and_left_out(data):
    X, Y = data
    with pytest.warns(UserWarning, match="'mine' failed.*no room"):
        model = MultixClassifier([*QUICK, ("mine", Broken())], random_state=0).fit(X, Y)
    assert_array_equal(
        model.predict_proba(X), MultixClassifier(QUICK, random_state=0).fit(X, Y).predict_proba(X)
    )


def test_a_blend_with_no_learner_left_gives_each_cause(data):
    model = MultixClassifier([("mine", Broken()), "network"], time_budget=1.5)
    message = "(?s)other learners.*time_budget.*'mine'.*no room.*'network': out of time"
    with pytest.raises(ValueError, match=message):
        model.fit(*data)
    assert not hasattr(model, "leaderboard_")


@pytest.mark.parametrize("blend", [MultixClassifier, MultixRegressor])
def test_a_budget_too_short_for_any_learner_is_refused(data, blend):
    with pytest.raises(ValueError, match="Raise time_budget"):
        blend(time_budget=1e-9).fit(*data)


@pytest.mark.parametrize("validation", [False, True])
def test_a_users_learners_join_the_blend(data, validation):
    X, Y = data
    given = {"X_val": X[80:], "y_val": Y[80:]} if validation else {}
    learners = ["network", "forest", ("logistic", LogisticRegression()), ("knn", MLkNN())]
    model = MultixClassifier(learners, threshold="f1_micro", random_state=0).fit(
        X[:80], Y[:80], **given
    )
    assert board(model)["logistic"]["weight"] > 0.1 and model.thresholds_[0] != 0.5
    assert {entry["status"] for entry in model.leaderboard_} == {"fitted"}


def test_a_budget_runs_the_cheapest_learners_and_skips_the_rest(data, monkeypatch):
    clock, entry = [0.0], _roster.FOR_LABELS["extra_trees"]

    def slow(task):
        learned, clock[0] = entry.learner(task), 100.0
        return learned

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setitem(_roster.FOR_LABELS, "extra_trees", entry._replace(learner=slow))
    model = MultixClassifier(time_budget=10, random_state=0).fit(*data)
    assert {name for name, entry in board(model).items() if entry["status"] == "fitted"} == {
        "kernel",
        "linear",
        "extra_trees",
    }
    assert board(model)["network"]["status"] == "out of time" and model.score(*data) > 0.65


@pytest.mark.parametrize(
    ("learners", "message"),
    [
        (["svm"], "'svm'.*'kernel'"),
        (["set_kernel"], "needs bags"),
        (["prototypes"], "needs bags"),
        (QUICK * 2, "two called"),
        ([], "empty"),
    ],
)
def test_bad_learners_are_named(data, learners, message):
    with pytest.raises(ValueError, match=message):
        MultixClassifier(learners).fit(*data)


@pytest.mark.parametrize("value", [np.inf, 1e300])
def test_bad_features_get_the_networks_errors(data, value):
    X, messages = data[0].copy(), []
    X[3, 2] = value
    for model in (MultixClassifier(), ColumnBundleClassifier()):
        with pytest.raises(ValueError) as error:
            model.fit(X, data[1])
        messages.append(str(error.value).replace(type(model).__name__, ""))
    assert messages[0] == messages[1]


@pytest.mark.parametrize(
    "make", [lambda: MultixClassifier(QUICK), lambda: ColumnBundleClassifier(max_epochs=3)]
)
def test_features_that_carry_nothing_draw_a_warning(data, make):
    for X in (np.eye(120), np.ones((120, 3)), np.random.default_rng(1).normal(size=(120, 6))):
        with pytest.warns(UserWarning, match="no better than ignoring the features"):
            make().set_params(random_state=0).fit(X, data[1])


def test_ramps_let_a_network_find_a_narrow_band():
    X = np.random.default_rng(0).normal(size=(1000, 4))
    y = np.abs(X[:, 0] - 0.3) < 0.15
    options = {"hidden_size": 16, "n_members": 1, "max_epochs": 6, "random_state": 0}
    plain, ramped = (
        roc_auc_score(
            y[500:],
            ColumnBundleClassifier(n_bins=n, **options)
            .fit(X[:500], y[:500])
            .predict_proba(X[500:])[:, 1],
        )
        for n in (0, "auto")
    )
    assert ramped > max(0.9, plain + 0.05)


def test_the_tuned_threshold_is_half_of_the_best_held_out_f1(data):
    X, Y = data
    model = MultixClassifier(QUICK, threshold="f1_micro", random_state=0)
    model.fit(X[:30], Y[:30], X_val=X[30:], y_val=Y[30:])
    known = Y[30:] >= 0
    precision, recall, _ = precision_recall_curve(Y[30:][known], model.predict_proba(X[30:])[known])
    assert_allclose(model.thresholds_, (precision * recall / (precision + recall + 1e-12)).max())


def test_empty_columns_of_a_wide_matrix_cost_nothing_and_the_model_saves(data, tmp_path):
    narrow = sparse.csr_matrix(data[0] * (data[0] > 0.4))
    wide = sparse.csr_matrix((narrow.data, narrow.indices * 200_000, narrow.indptr), (120, 2**20))
    expected = MultixClassifier(random_state=0).fit(narrow, data[1]).predict_proba(narrow)
    save(MultixClassifier(random_state=0).fit(wide, data[1]), tmp_path / "model")
    assert_allclose(load(tmp_path / "model").predict_proba(wide), expected)
