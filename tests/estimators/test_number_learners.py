"""The formulas of the learners for numbers, each against a model that is fitted the slow way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from sklearn_multix import MultixRegressor
from sklearn_multix._learners import matern, relevance, ridge, trees
from tests.internals import predictor_of

RNG = np.random.default_rng(0)
Z, Y, WEIGHTS = RNG.normal(size=(30, 3)), RNG.normal(size=(30, 2)), RNG.uniform(0.5, 2, 30)
GROUPS, SETTING = RNG.integers(12, size=30), np.array([-1, 0.3, 0.5, -0.2, 0])
GRAM = Matern(np.sqrt(5) / relevance.gains_of(SETTING), nu=2.5)(Z)


def test_the_objective_is_a_gaussian_likelihood_and_its_gradient_its_slope():
    value, gradient = relevance.negative_log_likelihood(SETTING, Z, Y, WEIGHTS)
    covariance = GRAM + np.diag(np.exp(SETTING[0]) / WEIGHTS)
    amplitudes = (Y * np.linalg.solve(covariance, Y)).mean(axis=0)
    pairs = zip(amplitudes, Y.T, strict=True)
    expected = -sum(multivariate_normal(cov=a * covariance).logpdf(y) for a, y in pairs)
    assert value + Y.size / 2 * np.log(2 * np.pi * np.e / 30) == pytest.approx(expected)
    slope = approx_fprime(
        SETTING, lambda s: relevance.negative_log_likelihood(s, Z, Y, WEIGHTS)[0], 1e-6
    )
    assert_allclose(gradient, slope, atol=1e-3)


@pytest.mark.parametrize("n_landmarks", [30, 29])
def test_the_kernel_leaves_groups_out_as_refitting_does(n_landmarks):
    weights = np.append(WEIGHTS[:29], 0)
    dual, held_out = matern._solve(SETTING, Z, Y, weights, GROUPS, np.arange(n_landmarks))

    def refit(rows):
        oracle = KernelRidge(np.exp(SETTING[0]), kernel="precomputed")
        return oracle.fit(GRAM[rows][:, rows], Y[rows], weights[rows]).predict(GRAM[:, rows])

    assert_allclose(GRAM[:, :n_landmarks] @ dual, refit(weights > 0), atol=1e-6)
    for group in GROUPS[:4]:
        inside = (group == GROUPS) & (weights > 0)
        assert_allclose(held_out[inside], refit(group != GROUPS)[inside], atol=1e-6)


@pytest.mark.parametrize("X", [Z, sparse.csr_array(RNG.poisson(0.5, (30, 50)) * 1.0)])
def test_ridge_leaves_groups_out_as_refitting_does(X):
    coef, intercept, held_out = ridge._exact(X, Y, WEIGHTS, np.array([2.0]), GROUPS)
    oracle, inside = Ridge(2.0, tol=1e-10), GROUPS[0] == GROUPS
    assert_allclose(X @ coef + intercept, oracle.fit(X, Y, WEIGHTS).predict(X), atol=1e-6)
    expected = oracle.fit(X[~inside], Y[~inside], WEIGHTS[~inside]).predict(X[inside])
    assert_allclose(held_out[inside], expected, atol=1e-6)


def test_ridge_for_large_data_holds_out_one_fold(monkeypatch):
    X = sparse.csr_array(np.random.default_rng(0).poisson(0.2, (300, 20)) * 1.0)
    targets, model = X[:, :2].toarray() + np.tile(Y, (10, 1)) / 10, MultixRegressor(["linear"])
    exact = model.set_params(random_state=0).fit(X, targets).score(X, targets)
    monkeypatch.setattr(ridge, "_MOST_EXACT_SIDE", 5)
    assert model.fit(X, targets).score(X, targets) == pytest.approx(exact, abs=0.03)
    assert exact > 0.85


def test_each_targets_kernel_finds_its_own_features():
    X = np.random.default_rng(0).normal(size=(150, 5))
    targets = np.column_stack([np.sin(2 * X[:, 0]), np.abs(X[:, 3])]) + np.tile(Y, (5, 1)) / 10
    [member] = predictor_of(MultixRegressor(["kernel"], random_state=0).fit(X, targets)).members
    gains = [kernel["gains"] for kernel in member.predictor.inner.kernels]
    assert [own.argmax() for own in gains] == [0, 3]
    assert all(own.max() > 5 * np.median(own) for own in gains)


def test_rows_reach_the_leaves_that_scikit_learn_finds():
    grower, new = trees.Grower(Z), np.random.default_rng(1).normal(size=(40, 3))
    grown = trees.Trees.of([grower.grow(Y, WEIGHTS, max_depth=depth)[0] for depth in (1, 2)])
    leaves = trees.leaves(new, grown)
    expected = [DecisionTreeRegressor(max_depth=d).fit(Z, Y, WEIGHTS).apply(new) for d in (1, 2)]
    assert_allclose(leaves.indices.reshape(40, 2), np.column_stack(expected) + grown.roots)
