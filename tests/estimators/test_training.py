"""Schedules, callbacks, resuming and devices."""

import pickle

import numpy as np
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import Pipeline
from skorch.callbacks import (
    Callback,
    EarlyStopping,
    EpochScoring,
    GradientNormClipping,
    LRScheduler,
)

from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, MultiInstanceCLB
from sklearn_multix.metrics import get_scorer


class Recorder(Callback):
    def __init__(self):
        self.batches = []

    def on_batch_end(self, net, batch=None, training=None, **_):
        if training:
            self.batches.append(batch[0])


def column(model, key):
    return [epoch[key] for epoch in model.history_]


@pytest.mark.parametrize("weight_averaging", [True, False])
def test_early_stopping_restores_the_best_weights(make, data, weight_averaging):
    X, Y = data
    options = {"learning_rate": 0.05, "patience": 5, "weight_averaging": weight_averaging}
    model = make(max_epochs=300, calibrate=False, **options)
    model.fit(X[:40], Y[:40], X_val=X[40:], y_val=Y[40:])
    losses = column(model, "valid_loss")
    assert np.argmin(losses) + 1 < model.n_iter_ < 300
    p, known = model.predict_proba(X[40:]), Y[40:] >= 0
    log_loss = -np.log(np.where(Y[40:] == 1, p, 1 - p))[known].sum() / known.any(axis=1).sum()
    assert log_loss == pytest.approx(min(losses), rel=1e-4)


def test_without_early_stopping_all_rows_train_for_max_epochs(make, data):
    recorder = Recorder()
    model = make(early_stopping=False, max_epochs=3, patience=1, callbacks=[recorder])
    model.fit(data[0], data[1].clip(0))
    assert model.n_iter_ == 3 and "valid_loss" not in model.history_[0]
    assert sum((rows.weights > 0).sum().item() for rows in recorder.batches) == 3 * 2 * 120


def test_members_hold_out_different_rows(make, data):
    recorder = Recorder()
    make(n_members=5, max_epochs=1, callbacks=[recorder]).fit(data[0], data[1].clip(0))
    held_out = torch.cat([rows.weights == 0 for rows in recorder.batches], dim=1)
    assert (held_out.sum(0) == 1).all() and (held_out.sum(1) == 24).all()


def test_the_papers_schedule_halves_after_ten_idle_epochs_and_ends_at_the_fourth(data):
    # Steps this small leave the weights, and so the loss, exactly as they were.
    model = ColumnBundleClassifier.from_paper(learning_rate=1e-30, n_layers=2, random_state=0)
    rates = np.array(column(model.fit(*data), "learning_rate")) / 1e-30
    assert_allclose(rates, np.repeat([1, 1 / 2, 1 / 4, 1 / 8], [11, 10, 10, 10]))


@pytest.mark.parametrize("estimator", [ColumnBundleClassifier, MultiInstanceCLB, C2AEClassifier])
def test_from_paper_learns_from_raw_features_and_takes_overrides(estimator, data):
    X, Y = 1000 + data[0] * np.geomspace(1e-3, 1e3, data[0].shape[1]), data[1]
    options = {"max_epochs": 25, "batch_size": 32, "learning_rate": 0.003, "hidden_size": 32}
    model = estimator.from_paper(random_state=0, **options).fit(X, Y)
    assert model.get_params().items() >= {**options, "n_members": 1}.items()
    assert get_scorer("roc_auc")(model, X, Y) > 0.7


@pytest.mark.parametrize("optimizer", ["adam", "rmsprop", "sgd", torch.optim.Adagrad])
def test_optimizers_lower_the_loss(optimizer, data):
    options = {"max_epochs": 10, "dropout": 0, "input_dropout": 0, "weight_decay": 0}
    model = ColumnBundleClassifier(optimizer=optimizer, n_members=1, random_state=0, **options)
    losses = column(model.fit(*data), "train_loss")
    assert losses[-1] < losses[0]


def test_skorch_callbacks(make, data):
    callbacks = [
        GradientNormClipping(1.0),
        LRScheduler("StepLR", step_size=1, gamma=0.5),
        EpochScoring(get_scorer("roc_auc"), name="auc", lower_is_better=False),
        EarlyStopping(patience=2, threshold=0.9),
    ]
    model = make(callbacks=callbacks, learning_rate=0.04, max_epochs=50).fit(*data)
    assert column(model, "learning_rate") == [0.04, 0.02, 0.01]
    assert 0.5 < model.history_[-1]["auc"] <= 1


def test_ctrl_c_is_not_swallowed(make, data):
    class CtrlC(Callback):
        def on_batch_end(self, net, **_):
            raise KeyboardInterrupt

    model = make(callbacks=[EarlyStopping(), CtrlC()])
    with pytest.raises(KeyboardInterrupt):
        model.fit(*data)
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("verbose", [0, 1])
def test_progress_bar(make, data, verbose, capsys):
    make(verbose=verbose).fit(*data)
    out, err = capsys.readouterr()
    assert out == "" and ("epoch 4 of at most 4, train_loss" in err if verbose else err == "")


def test_validation_rows_can_be_routed(make, data):
    X, Y = data
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline([("net", make().set_fit_request(X_val=True, y_val=True))])
        pipeline.fit(X[:80], Y[:80], X_val=X[80:], y_val=Y[80:])
    direct = make().fit(X[:80], Y[:80], X_val=X[80:], y_val=Y[80:])
    assert_array_equal(pipeline.predict_proba(X), direct.predict_proba(X))


def test_warm_start(make, data):
    model = make(warm_start=True, learning_rate=0.01).fit(*data).fit(*data)
    losses = column(model, "valid_loss")
    assert column(model, "epoch") == list(range(1, 9)) and losses[4] < losses[0]
    with pytest.raises(ValueError, match="hidden_size"):
        model.set_params(hidden_size=8).fit(*data)
    assert model.predict(data[0]).shape == (120, 4)


def test_partial_fit_learns_and_survives_pickling(make, data):
    X, Y = data
    Y[:40, 3] = 0
    model = make(learning_rate=0.02)
    for rows in np.split(np.arange(120), 3) * 8:
        model.partial_fit(X[rows], Y[rows])
    assert get_scorer("roc_auc")(model, X, Y) > 0.8
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(*(m.partial_fit(X, Y).predict_proba(X) for m in (model, restored)))


def test_partial_fit_keeps_the_optimizer_state(data):
    # With one batch an epoch and no noise, a stream of the same chunk is an ordinary fit.
    options = {"dropout": 0, "input_dropout": 0, "lasso": 0, "batch_size": 120, "random_state": 0}
    whole = ColumnBundleClassifier(early_stopping=False, max_epochs=5, **options).fit(*data)
    stream = ColumnBundleClassifier(**options)
    for _ in range(5):
        stream.partial_fit(*data)
    assert_allclose(stream.predict_proba(data[0]), whole.predict_proba(data[0]), atol=1e-4)


def test_partial_fit_learns_features_and_classes_that_come_late():
    X = np.repeat(np.eye(20)[:3], 30, axis=0)
    y = np.repeat(["a", "b", "c"], 30)
    model = ColumnBundleClassifier(n_members=1, learning_rate=0.02, random_state=0)
    model.partial_fit(X[:30], y[:30], classes=["a", "b", "c"])
    for _ in range(15):
        model.partial_fit(X, y)
    assert model.score(X, y) == 1
    with pytest.raises(ValueError, match="'d'"):
        model.partial_fit(X[:1], ["d"])


def test_a_wide_vocabulary_trains_through_sparse_gradients():
    rng = np.random.default_rng(0)
    Y = rng.integers(2, size=(300, 3))
    # Only the columns in use count towards the width.
    X = sparse.hstack([Y, sparse.random_array((300, 20_000), density=1e-3, random_state=0)])
    layouts = set()

    class Layouts(Callback):
        def on_grad_computed(self, net, named_parameters, **_):
            layouts.update(w.grad.layout for _, w in named_parameters if w.grad is not None)

    options = {"hidden_size": 16, "n_members": 2, "max_epochs": 20, "learning_rate": 0.02}
    model = ColumnBundleClassifier(callbacks=[Layouts()], random_state=0, **options).fit(X, Y)
    assert torch.sparse_coo in layouts and model.score(X, Y) > 0.9


def test_the_fitted_state_holds_neither_torch_nor_skorch(make, data):
    saved = pickle.dumps(make().fit(*data))
    assert b"torch" not in saved and b"skorch" not in saved


def test_a_model_from_a_gpu_predicts_without_it(make, data):
    model = make().fit(*data)
    expected = model.predict_proba(data[0])
    assert_allclose(model.set_params(device="cuda:99").predict_proba(data[0]), expected, atol=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("density", [0.05, 1.0])
def test_cuda_agrees_with_the_cpu(make, data, density):
    X = sparse.random_array((120, 40), density=density, random_state=0)
    fits = [make(dropout=0, input_dropout=0, device=d).fit(X, data[1]) for d in ("cuda", "cpu")]
    assert_allclose(*(model.predict_proba(X) for model in fits), atol=1e-3)
