"""Data and surroundings that must not switch a network off."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import average_precision_score, roc_auc_score

from sklearn_multix import ColumnBundleClassifier
from sklearn_multix._data.inputs import Matrix
from sklearn_multix._data.scaling import apply_scaling, fit_scaling
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.nn import _kernel


def scaled(X, rows):
    matrix = Matrix(X)
    block = apply_scaling(matrix.take(rows), fit_scaling(matrix, np.arange(X.shape[0]), "auto"))
    return block.toarray() if sparse.issparse(block) else block


@pytest.mark.parametrize("wild", [9999, -1e12])
@pytest.mark.parametrize("n_wild", [1, 10])
@pytest.mark.parametrize("kind", ["normal", "binary", "mostly zero"])
def test_wild_values_leave_the_other_rows_scaled_as_they_were(kind, n_wild, wild):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 30))
    X = {"normal": X, "binary": 1.0 * (X > 0), "mostly zero": X * (X > 1.3)}[kind]
    spoiled, rest = X.copy(), np.arange(n_wild, 1000)
    spoiled[:n_wild, 0] = wild
    assert_allclose(scaled(spoiled, rest), scaled(X, rest), atol=0.06)


def test_a_dense_column_beside_words_is_standardised():
    rng = np.random.default_rng(0)
    age = rng.normal(50, 10, size=(600, 1))
    X = sparse.hstack([age, sparse.random_array((600, 300), density=0.05, random_state=0)], "csr")
    z = (age[:, 0] - age.mean()) / age.std()
    for container in (X, X.toarray()):
        assert_allclose(scaled(container, np.arange(600))[:, 0], z / np.sqrt(1 + z**2 / 9))


def test_a_scarcely_known_label_ranks_as_well_as_its_own_model(make):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 20))
    truth = np.column_stack([X[:, :3] > 0, X[:, 10] > 1.6]).astype(int)
    Y = truth[:600].copy()
    known = np.concatenate([np.flatnonzero(Y[:, 3] == value)[:20] for value in (0, 1)])
    Y[np.setdiff1d(np.arange(600), known), 3] = -1
    ours, own = (
        m.fit(X[:600], Y).predict_proba(X[600:])[:, 3] for m in (make(), BinaryRelevance())
    )
    precision = [average_precision_score(truth[600:, 3], p) for p in (ours, own)]
    assert precision[0] > precision[1] - 0.08 and (ours > 0.5).mean() < 0.3


def test_a_scarcely_known_label_learns_from_a_label_that_it_resembles():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 60))
    score = X.sum(axis=1)
    truth = np.column_stack([score > 0, X[:, 0] > 0, score > 2]).astype(int)
    Y = truth[:600].copy()
    Y[40:, 2] = -1
    ours, own = (
        roc_auc_score(truth[600:, 2], m.fit(X[:600], Y).predict_proba(X[600:])[:, 2])
        for m in (ColumnBundleClassifier(n_members=2, random_state=0), BinaryRelevance())
    )
    assert ours > own + 0.05


def test_partial_fit_learns_hashed_features_that_come_late():
    rng = np.random.default_rng(0)

    def chunk(first_word):
        y = rng.integers(2, size=200)
        words = np.column_stack(
            [first_word + 2 * rng.integers(10, size=200) + y, rng.integers(500, size=200)]
        )
        return sparse.csr_array((np.ones(400), words.ravel(), np.arange(201) * 2), (200, 2**16)), y

    model = ColumnBundleClassifier(hidden_size=8, n_members=1, random_state=0)
    for first_word in (1000, 2000, 2000, 2000, 2000):
        model.partial_fit(*chunk(first_word))
    X, y = chunk(2000)
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.98


def test_partial_fit_weighs_one_chunk_against_another(make, data):
    X, y = data[0], data[0][:, 0] > 0
    model = make(learning_rate=0.02)
    for _ in range(8):
        model.partial_fit(X, y, sample_weight=np.full(120, 100.0))
        model.partial_fit(X, ~y, sample_weight=np.ones(120))
    for _ in range(4):
        model.partial_fit(X, ~y, sample_weight=np.ones(120))
    assert model.score(X, y) > 0.9


def test_small_chunks_after_a_fit_barely_move_it(make, data):
    X, Y = data
    model = make(max_epochs=40, threshold="f1_micro").fit(X, Y)
    before, thresholds = model.predict_proba(X), model.thresholds_
    for start in range(0, 20, 4):
        model.partial_fit(X[start : start + 4], Y[start : start + 4])
    assert 0 < np.abs(model.predict_proba(X) - before).mean() < 0.01
    assert_allclose(model.thresholds_, thresholds)


@pytest.mark.parametrize(
    ("first", "change"),
    [
        ({"views": [2, 4]}, {"views": [3, 3]}),
        ({"views": [2, 4]}, {"views": None}),
        ({}, {"views": [3, 3]}),
        ({}, {"scaling": None}),
        ({}, {"target_type": "multiclass-multioutput"}),
    ],
)
def test_further_training_refuses_what_it_would_ignore(data, first, change):
    model = ColumnBundleClassifier(max_epochs=1, n_members=1, warm_start=True, **first).fit(*data)
    for train in (model.set_params(**change).fit, model.partial_fit):
        with pytest.raises(ValueError, match=f"{next(iter(change))}.* changed"):
            train(*data)


def test_the_optimizer_can_change_between_chunks(make, data):
    model = make()
    for optimizer in ("adamw", "rmsprop", "adam", torch.optim.Adagrad, "sgd"):
        model.set_params(optimizer=optimizer).partial_fit(*data)
    assert model.history_[-1]["train_loss"] < model.history_[0]["train_loss"]


@contextmanager
def double_by_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "mode",
    [
        torch.no_grad,
        torch.inference_mode,
        lambda: torch.autocast("cpu"),
        lambda: torch.device("meta"),
        double_by_default,
    ],
)
def test_torchs_global_modes_change_nothing(make, data, mode):
    with mode():
        found = make().fit(*data).partial_fit(*data).predict_proba(data[0])
    assert_allclose(found, make().fit(*data).partial_fit(*data).predict_proba(data[0]), atol=1e-6)


def test_a_kernel_that_fails_to_load_leaves_the_torch_path(data, monkeypatch):
    def broken(name):
        raise ImportError("libgomp.so.1: cannot open shared object file")

    model = ColumnBundleClassifier(max_epochs=2, n_members=1, random_state=0)
    expected = model.fit(*data).predict_proba(data[0])
    monkeypatch.setattr(_kernel, "build", broken)
    monkeypatch.setattr(_kernel, "instruction_sets", _kernel.instruction_sets.__wrapped__)
    assert _kernel.instruction_sets() == ()
    assert_allclose(model.fit(*data).predict_proba(data[0]), expected, atol=1e-4)
