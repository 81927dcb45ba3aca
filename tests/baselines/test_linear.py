import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import Lasso, LinearRegression

from sklearn_multix.baselines import LEML, LLSF


def centred(X, Y):
    known = np.ma.masked_equal(Y, -1)
    return X - X.mean(axis=0), (known - known.mean(axis=0)).filled(0)


def test_leml_without_a_penalty_truncates_least_squares(make_problem):
    X, Y = make_problem(n_labels=6)
    S = 2 * Y - 1
    U, values, Vt = np.linalg.svd(LinearRegression().fit(X, S).predict(X) - S.mean(axis=0))
    expected = U[:, :2] * values[:2] @ Vt[:2] + S.mean(axis=0)
    model = LEML(latent_size=2, l2_penalty=1e-9).fit(X, Y)
    assert_allclose(model.decision_function(X), expected, atol=1e-6)


def test_leml_minimises_its_objective_over_the_observed_cells(make_problem):
    X, Y = make_problem(hidden=0.4)
    # The features are centred on the rows that have a known label.
    labelled = (Y >= 0).any(axis=1)
    Xc, Yc = X - X[labelled].mean(axis=0), centred(X, Y)[1]

    def objective(flat):
        A, B = flat[:10].reshape(5, 2), flat[10:].reshape(4, 2)
        return ((2 * Yc - Xc @ A @ B.T)[Y >= 0] ** 2).sum() + 5 * flat @ flat

    best = minimize(objective, np.random.default_rng(0).normal(size=18)).x
    model = LEML(latent_size=2, l2_penalty=5, max_iter=100).fit(X, Y)
    assert_allclose(model.coef_, best[10:].reshape(4, 2) @ best[:10].reshape(5, 2).T, atol=1e-4)


def test_llsf_without_correlations_is_the_lasso(make_problem):
    X, Y = make_problem()
    lasso = Lasso(alpha=4 / len(X), tol=1e-12).fit(X, Y)
    model = LLSF(correlation_penalty=0, l1_penalty=4).fit(X, Y)
    assert (model.coef_ == 0).any()
    assert_allclose(model.decision_function(X), 2 * lasso.predict(X) - 1, atol=1e-6)


def test_llsf_meets_the_optimality_conditions_with_more_features_than_rows(make_problem):
    X, Y = make_problem(n_rows=30, n_features=40, hidden=0.2)
    Xc, Yc = centred(X, Y)
    R = np.zeros((4, 4))
    for i, j in np.ndindex(R.shape):
        first, second = Y[(Y[:, [i, j]] >= 0).all(axis=1)][:, [i, j]].T
        R[i, j] = 1 - first @ second / np.sqrt(first.sum() * second.sum())
    R -= np.linalg.eigvalsh(R)[0] * np.eye(4)
    W = LLSF(correlation_penalty=3, l1_penalty=0.5, max_iter=2000).fit(X, Y).coef_.T / 2
    gradient = Xc.T @ ((Xc @ W - Yc) * (Y >= 0)) + 3 * W @ R
    assert_allclose(gradient[W != 0], -0.5 * np.sign(W[W != 0]), atol=1e-4)
    assert np.abs(gradient[W == 0]).max() <= 0.5
