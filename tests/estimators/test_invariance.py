"""What must not change a result."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_validate

from sklearn_multix._learners.network import batches

seeds = st.integers(0, 2**16)
quick = settings(max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture])


def outcome(model, X, Y, **fit_params):
    model.fit(X, Y, **fit_params)
    return np.vstack([model.predict_proba(X), model.thresholds_])


@quick
@given(seed=seeds)
def test_spelling_of_unknown_and_values_under_a_mask(make, data, seed):
    X, Y = data
    rng = np.random.default_rng(seed)
    unknown = (Y == -1) | (rng.random(Y.shape) < 0.2)
    Y = np.where(unknown, -1, Y)
    spellings = [
        np.where(unknown, np.nan, Y),
        np.where(unknown, None, Y).tolist(),
        pd.DataFrame(Y == 1).astype("boolean").mask(unknown),
        np.ma.array(np.where(unknown, rng.integers(-5, 5, Y.shape), Y), mask=unknown),
        sparse.coo_array(Y),
    ]
    model = make(threshold="f1_macro", class_weight="log", max_epochs=2)
    expected = outcome(model, X, Y)
    for spelled in spellings:
        assert_array_equal(outcome(model, X, spelled), expected)


@quick
@pytest.mark.parametrize("density", [0.05, 0.2, 0.9])
@given(seed=seeds, form=st.sampled_from([sparse.csr_array, sparse.csc_matrix, sparse.coo_array]))
def test_dense_and_sparse_agree(make, data, density, seed, form):
    X = sparse.random_array((120, 40), density=density, random_state=seed).toarray()
    assert_allclose(outcome(make(), form(X), data[1]), outcome(make(), X, data[1]), atol=1e-6)


def test_one_seed_gives_one_result_under_threads(make, data):
    def probabilities(n_jobs):
        with parallel_config(backend="threading"):
            fits = cross_validate(make(), *data, cv=4, n_jobs=n_jobs, return_estimator=True)
        return [model.predict_proba(data[0]) for model in fits["estimator"]]

    assert_array_equal(probabilities(2), probabilities(1))
    assert not np.allclose(outcome(make(), *data), outcome(make(random_state=1), *data))


def test_global_state_and_inputs_are_left_alone(make, data):
    X, Y = (array.copy() for array in data)
    before = torch.get_rng_state(), np.random.get_state()[1:3], torch.get_num_threads()
    make().fit(X, Y).predict(X)
    assert torch.equal(torch.get_rng_state(), before[0])
    np.testing.assert_equal(np.random.get_state()[1:3], before[1])
    assert torch.get_num_threads() == before[2]
    np.testing.assert_equal((X, Y), data)


def test_rows_without_weight_or_labels_change_nothing(make, data):
    X, Y = data
    more_X = np.vstack([X, 50 * X[:20]])
    expected = make().fit(X, Y).predict_proba(X)
    unlabelled = make().fit(more_X, np.vstack([Y, np.full((20, 4), -1)]))
    unweighted = make().fit(more_X, np.vstack([Y, Y[20:40]]), np.arange(140) < 120)
    assert_allclose(unlabelled.predict_proba(X), expected, atol=1e-6)
    assert_allclose(unweighted.predict_proba(X), expected, atol=1e-6)


def test_units_of_the_features(make, data):
    X, Y = data
    rescaled = X * [1e-6, 1, 1e6, 3, 1, 1] + [0, 1.7e9, 0, -40, 0, 0]
    assert_allclose(outcome(make(), rescaled, Y), outcome(make(), X, Y), atol=1e-4)


def test_chunks_of_a_prediction(make, data, monkeypatch):
    model = make().fit(*data)
    expected = model.predict_proba(data[0])
    monkeypatch.setattr(batches, "_CHUNK_CELLS", 1000)
    assert_allclose(model.predict_proba(data[0]), expected, atol=1e-12)


@pytest.mark.parametrize("density", [0.05, 1.0])
def test_memory_mapped_features(make, data, density, tmp_path):
    X = sparse.random_array((120, 40), density=density, random_state=0).toarray()
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_array_equal(outcome(make(), mapped, data[1]), outcome(make(), X, data[1]))
