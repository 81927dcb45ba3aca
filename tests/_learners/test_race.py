"""Which learners a blend tries, finishes and keeps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

import sklearn_multix
from sklearn_multix import MultixClassifier
from sklearn_multix._learners.base import Learned
from sklearn_multix._learners.dual_descent import DualDescent
from sklearn_multix._learners.gram import inner_products
from sklearn_multix._learners.leave_out import solve_exactly
from sklearn_multix._stored import stored
from sklearn_multix.estimators import _roster

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 4))
Y = (RNG.random((600, 2)) < expit(3 * X[:, :2] + 3 * X[:, 2:3])).astype(int)


@stored("test_columns")
class Columns:
    columns: list
    ballast: np.ndarray

    def scores(self, inputs):
        return expit(3 * inputs.data[:, self.columns])


def statuses(monkeypatch, base=(0, 1), **entries):
    """Each entry is the columns that it reads, its cost and its trial's, and its size in bytes."""
    calls = []

    def entry(name, columns, cost=0, trial_cost=0, size=0):
        def learner(stage):
            predictor = Columns(list(columns), np.zeros(size, "u1"))
            return lambda task: calls.append((stage, name)) or Learned(predictor)

        def seconds(shape):
            return cost * shape.allowance, trial_cost * shape.allowance

        return _roster.Entry(learner("whole"), trial=learner("trial"), seconds=seconds)

    roster = {name: entry(name, *own) for name, own in {"linear": (base,), **entries}.items()}
    monkeypatch.setattr(_roster, "FOR_LABELS", roster)
    model = MultixClassifier(random_state=0).fit(X, Y)
    stages = {name: sorted({s for s, n in calls if n == name}) for name in entries}
    return [
        (e["status"], stages[e["learner"]])
        for n in entries
        for e in model.leaderboard_
        if e["learner"] == n
    ]


def test_a_costly_learner_is_finished_only_if_its_trial_helps(monkeypatch):
    assert statuses(monkeypatch, helps=((2, 2), 3, 1), noise=((3, 3), 3, 1)) == [
        ("fitted", ["trial", "whole"]),
        ("dropped after a trial", ["trial"]),
    ]


@pytest.mark.parametrize(("cost", "status"), [(20, "fitted"), (400, "dropped after a trial")])
def test_the_gain_that_a_learner_must_show_is_in_proportion_to_its_time(monkeypatch, cost, status):
    assert statuses(monkeypatch, helps=((2, 2), cost, 1))[0][0] == status


def test_a_slow_trial_is_made_only_if_nothing_else_has_learned(monkeypatch):
    slow = (2, 2), 100, 20
    assert statuses(monkeypatch, slow=slow) == [("too slow for this data", [])]
    assert statuses(monkeypatch, base=(3, 3), slow=slow) == [("fitted", ["trial", "whole"])]


def test_size_is_paid_for_only_by_gain(monkeypatch):
    found = statuses(monkeypatch, helps=((2, 2), 0, 0, 10**7), copy=((0, 1), 0, 0, 10**7))
    assert [status for status, _ in found] == ["fitted", "dropped for its size"]


def test_a_small_later_batch_fits_only_the_learners_that_were_kept(monkeypatch):
    statuses(monkeypatch, noise=((3, 3), 3, 1))
    model = MultixClassifier(random_state=0).fit(X[:300], Y[:300])
    for rows, raced in ((np.s_[500:], {"linear"}), (np.s_[200:], {"linear", "noise"})):
        (later,) = sklearn_multix.update(model, X[rows], Y[rows])._model.predictor.later
        assert {entry["learner"] for entry in later.leaderboard} == raced


def test_inner_products_of_common_and_rare_columns():
    A, B = (
        RNG.random((n, 500)) * (RNG.random((n, 500)) < np.geomspace(1, 1e-3, 500)) for n in (90, 70)
    )
    assert_allclose(inner_products(sparse.csr_array(A), sparse.csr_array(B)), A @ B.T)
    assert_allclose(inner_products(*[sparse.csr_array(A)] * 2), A @ A.T)


@pytest.mark.parametrize(("width", "density"), [(300, 0.2), (200, 0.015), (5, 1), (400, 1)])
def test_dual_descent_finds_liblinears_weights(width, density):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(200, width)) * (rng.random((200, width)) < density)
    rows /= np.sqrt(width * density)
    signs = np.sign(rows @ rng.normal(size=(width, 2)) + rng.normal(size=(200, 2)) - 1)
    costs = rng.integers(3, size=(200, 2)) / 2
    descent = DualDescent(sparse.csr_array(rows) if density < 1 else rows, 1e-4, lambda: None)
    coef, intercept = descent.weights(dual := descent.solve(signs, costs))
    for at in range(2):
        known = costs[:, at] > 0
        oracle = LinearSVC(tol=1e-8).fit(rows[known], signs[known, at], costs[known, at])
        assert_allclose(coef[at], oracle.coef_[0], atol=2e-3)
        assert intercept[at] == pytest.approx(oracle.intercept_[0], abs=2e-3)
    assert_allclose(descent.scores(np.arange(9), dual), rows[:9] @ coef.T + intercept, atol=1e-4)


def test_an_exact_kernel_leaves_each_group_out_as_a_refit_would():
    rows, y, weights = X[:30], Y[:30] - 0.5, RNG.random(30) + 0.5
    groups = np.minimum(np.arange(30), np.arange(30) // 3 + 12)
    dual, held_out = solve_exactly(rbf_kernel(rows), y, 0.3 / weights, groups)
    oracle = KernelRidge(0.3, kernel="rbf")
    assert_allclose(dual, oracle.fit(rows, y, weights).dual_coef_)
    for out in groups == np.unique(groups)[:, None]:
        expected = oracle.fit(rows[~out], y[~out], weights[~out]).predict(rows[out])
        assert_allclose(held_out[out], expected)


def test_many_weights_are_pruned_without_moving_the_scores(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    words = sparse.csr_array((rng.random((300, 1500)) < 0.5 / np.arange(1, 1501) ** 0.6) * 1.0)
    y = words[:, 5:9].toarray().astype(int)
    whole = MultixClassifier(["linear"], random_state=0).fit(words, y)
    monkeypatch.setattr("sklearn_multix._learners.linear_svm._FEW_WEIGHTS", 0)
    pruned = MultixClassifier(["linear"], random_state=0).fit(words, y)
    assert pruned._model.predictor.members[0].predictor.inner.coef.nnz < 0.9 * 4 * 1500
    assert_allclose(pruned.predict_proba(words), whole.predict_proba(words), atol=0.02)
    sklearn_multix.export_onnx(pruned, tmp_path / "model.onnx")
    served = sklearn_multix.load_onnx(tmp_path / "model.onnx")
    assert_array_equal(served.predict(words), pruned.predict(words))
