"""What every classical baseline promises."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import f1_score, roc_auc_score

from sklearn_multix import baselines
from sklearn_multix.baselines import CPLST, BinaryRelevance, MLkNN

# Settings that keep a fit quick, and that reach the random and iterative parts on small data.
SETTINGS = {
    "SketchedForest": {"n_estimators": 12},
    "LEML": {"max_iter": 3},
    "SLEEC": {"cluster_size": 30, "n_members": 2, "latent_size": 3, "max_iter": 3},
    "ProbabilisticClassifierChain": {"inference": "monte_carlo", "order": "random", "n_draws": 50},
}
CLASSICAL = [name for name in baselines.__all__ if name not in baselines._NETWORKS]
every_baseline = pytest.mark.parametrize(
    "model",
    [getattr(baselines, n)(random_state=0, **SETTINGS.get(n, {})) for n in CLASSICAL],
    ids=CLASSICAL,
)
few_seeds = given(seed=st.integers(0, 2**16), hidden=st.floats(0.1, 0.6))


def scores(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X)


@every_baseline
@settings(max_examples=2)
@few_seeds
def test_the_spelling_of_unknown_and_the_value_under_a_mask_change_nothing(
    make_problem, model, seed, hidden
):
    X, Y = make_problem(hidden=hidden, seed=seed)
    unknown, noise = Y == -1, np.random.default_rng(seed).integers(3, size=Y.shape)
    model = clone(model).set_params(threshold="f1_macro")
    expected = clone(model).fit(X, Y)
    for spelled in (
        np.where(unknown, np.nan, Y),
        pd.DataFrame(Y).astype("Int8").mask(unknown),
        np.ma.array(np.where(unknown, noise, Y), mask=unknown),
    ):
        assert_array_equal(scores(model.fit(X, spelled), X), scores(expected, X))
        assert_array_equal(model.thresholds_, expected.thresholds_)


@every_baseline
@settings(max_examples=3)
@few_seeds
def test_dense_and_sparse_agree(make_problem, model, seed, hidden):
    X, Y = make_problem(n_features=8, hidden=hidden, seed=seed)
    X[X < 0.5] = 0
    expected = scores(clone(model).fit(X[:60], Y[:60]), X[60:])
    fitted = clone(model).fit(sparse.coo_array(X[:60]), Y[:60])
    for X_new in (sparse.csc_matrix(X[60:]), X[60:]):
        assert_allclose(scores(fitted, X_new), expected, atol=1e-5)


@every_baseline
def test_one_random_state_gives_one_result_under_threads(make_problem, model):
    X, Y = make_problem(hidden=0.3)
    Y[:, :2] = Y[:, :2].clip(0)
    expected = scores(clone(model).fit(X, Y), X)
    threaded = clone(model).set_params(**({"n_jobs": 2} if hasattr(model, "n_jobs") else {}))
    with parallel_config("threading"):
        assert_array_equal(scores(threaded.fit(X, Y), X), expected)


@every_baseline
def test_it_learns_from_partly_known_labels(make_problem, model):
    X, Y = make_problem(n_rows=400)
    partial = make_problem(n_rows=400, hidden=0.4)[1]
    model = clone(model).set_params(**({"cluster_size": 150} if "SLEEC" in repr(model) else {}))
    predicted = scores(model.fit(X[:300], partial[:300]), X[300:])
    assert roc_auc_score(Y[300:], predicted) > 0.75
    assert_array_equal(model.predict(X[300:]), predicted > model.thresholds_)
    assert hasattr(model, "predict_proba") != hasattr(model, "decision_function")


@every_baseline
def test_constant_labels_keep_their_column_and_change_no_other(make_problem, model):
    X, Y = make_problem(hidden=0.2)
    constants = np.tile([0, 1, -1], (len(Y), 1))
    model = clone(model).set_params(**({"order": None} if hasattr(model, "order") else {}))
    expected = scores(model.fit(X, Y), X)
    with pytest.warns(UserWarning, match="never observed"):
        model.fit(X, np.hstack([constants, Y]))
    assert_allclose(scores(model, X)[:, 3:], expected, atol=1e-8)
    assert not np.ptp(scores(model, X)[:, :3], axis=0).any()
    assert_array_equal(model.predict(X)[:, :2], constants[:, :2])
    assert_array_equal(model.fit(X, constants[:, :2]).predict(X), constants[:, :2])


@every_baseline
def test_a_row_of_zero_weight_is_left_out_and_other_weights_count(make_problem, model):
    X, Y = make_problem(hidden=0.2)
    weights = np.random.default_rng(0).integers(4, size=len(X))
    kept = weights > 0
    weighted = scores(clone(model).fit(X, Y, weights), X)
    assert_allclose(weighted, scores(clone(model).fit(X[kept], Y[kept], weights[kept]), X))
    assert not np.allclose(weighted, scores(clone(model).fit(X[kept], Y[kept]), X))


@every_baseline
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("X", [np.eye(2), np.ones((50, 3)), np.repeat(np.eye(2), 25, axis=0)])
def test_tiny_constant_and_duplicated_rows_give_finite_scores(model, X):
    Y = np.tile([[1, 0, 1], [0, 1, -1]], (len(X) // 2, 1))
    fitted = clone(model).fit(X, Y)
    assert np.isfinite(scores(fitted, np.vstack([X, 1e6 * X]))).all()


@every_baseline
def test_the_fitted_state_is_plain(make_problem, model):
    X, Y = make_problem(hidden=0.2)
    model = clone(model).fit(sparse.csr_array(X), Y)
    saved = skops.io.dumps(model)
    needed = skops.io.get_untrusted_types(data=saved)
    assert sum(name.startswith("sklearn_multix") for name in needed) == 1
    for loaded in (skops.io.loads(saved, trusted=needed), pickle.loads(pickle.dumps(model))):
        assert_array_equal(scores(loaded, X), scores(model, X))


@pytest.mark.parametrize("model", [BinaryRelevance(), CPLST()])
def test_a_threshold_tuned_on_given_rows_is_the_best_for_them(make_problem, model):
    X, Y = make_problem(n_rows=70)
    model.set_params(threshold="f1_micro").fit(X[:60], Y[:60], X_val=X[60:], y_val=Y[60:])
    values = scores(model, X[60:])
    best = max(f1_score(Y[60:].ravel(), values.ravel() >= cut) for cut in values.ravel())
    assert f1_score(Y[60:], model.predict(X[60:]), average="micro") == pytest.approx(best)


def test_tuning_holds_rows_out_and_then_refits_on_all(make_problem):
    X, Y = make_problem(n_rows=600)
    Y *= np.random.default_rng(0).random(Y.shape) < 0.4  # So that 0.5 is far too high.
    tuned = MLkNN(threshold="f1_micro", random_state=0).fit(X[:400], Y[:400])
    fixed = MLkNN().fit(X[:400], Y[:400])
    assert_array_equal(tuned.predict_proba(X), fixed.predict_proba(X))
    tuned_f1, fixed_f1 = (
        f1_score(Y[400:], model.predict(X[400:]), average="micro") for model in (tuned, fixed)
    )
    assert tuned_f1 > fixed_f1 + 0.1


def test_thresholds_apply_per_label_and_to_a_binary_target(make_problem):
    X, Y = make_problem()
    model = BinaryRelevance(threshold=[0.1, 0.5, 0.7, 0.9]).fit(X, Y)
    assert_array_equal(model.predict(X), model.predict_proba(X) > [0.1, 0.5, 0.7, 0.9])
    y = np.where(Y[:, 0], "yes", "no")
    model.set_params(threshold="f1_micro").fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:])
    assert_array_equal(model.predict(X) == "yes", model.predict_proba(X)[:, 1] > model.thresholds_)


@pytest.mark.parametrize(
    ("params", "change", "message"),
    [
        ({"threshold": [0.1, 0.2]}, {}, "there are 4 labels"),
        ({"threshold": "f2"}, {}, "'threshold' parameter"),
        ({"latent_size": 1.5}, {}, "'latent_size' parameter"),
        ({}, {"y": np.eye(79, 4)}, "X has 80 and y has 79"),
        ({}, {"y": 2 * np.eye(80, 4)}, "target_type"),
        ({}, {"sample_weight": -np.ones(80)}, "negative"),
        ({}, {"X_val": np.ones((2, 5))}, "both X_val and y_val"),
        ({"threshold": "f1_micro"}, {"X_val": np.eye(5), "y_val": np.eye(5)}, "y has 5 labels"),
    ],
)
def test_bad_input_is_named(make_problem, params, change, message):
    X, Y = make_problem()
    with pytest.raises(ValueError, match=message):
        CPLST(**params).fit(**{"X": X, "y": Y, **change})
