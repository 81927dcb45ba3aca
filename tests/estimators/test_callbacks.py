"""Each of skorch's stock callbacks does here what its users expect."""

import pickle
import sys
from unittest.mock import MagicMock

import joblib
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from skorch import callbacks as stock

from sklearn_multix import ColumnBundleClassifier
from sklearn_multix.metrics import get_scorer
from tests.internals import predictor_of


def bundle(*callbacks, **options):
    small = {"hidden_size": 16, "n_members": 2, "max_epochs": 4, "learning_rate": 0.05}
    return ColumnBundleClassifier(callbacks=list(callbacks), random_state=0, **small | options)


def column(model, key):
    return [epoch[key] for epoch in model.history_]


def fit_with_validation(model, X, y):
    return model.fit(X[:60], y[:60], X_val=X[60:], y_val=y[60:])


@pytest.mark.parametrize("early_stopping", [True, False])
@pytest.mark.parametrize("restorer", ["EarlyStopping", "Checkpoint"])
def test_load_best_keeps_the_epoch_that_the_user_monitors(data, tmp_path, restorer, early_stopping):
    def peaks_at_the_third(net, X, y):
        return abs(len(net.history) - 3)

    restore = {
        "EarlyStopping": stock.EarlyStopping("mine", patience=3, load_best=True),
        "Checkpoint": stock.Checkpoint("mine_best", dirname=tmp_path, load_best=True),
    }[restorer]
    scoring = stock.EpochScoring(peaks_at_the_third, name="mine")
    model = bundle(scoring, restore, max_epochs=8, early_stopping=early_stopping, calibrate=False)
    three_epochs = bundle(max_epochs=3, early_stopping=False, calibrate=False)
    found, expected = (
        fit_with_validation(m, *data).predict_proba(data[0]) for m in (model, three_epochs)
    )
    assert_allclose(found, expected, atol=1e-4)


def test_a_users_patience_replaces_the_built_in_one(data):
    model = bundle(stock.EarlyStopping(patience=6, threshold=0.99), patience=1, max_epochs=50)
    assert model.set_params(learning_rate=1e-9).fit(*data).n_iter_ == 7


def test_checkpoints_hold_the_fitted_weights_and_start_another_fit(data, tmp_path):
    best = stock.Checkpoint(dirname=tmp_path / "best", f_pickle="net.pickle")
    last = stock.TrainEndCheckpoint(dirname=tmp_path / "last")
    model = bundle(best, last).fit(*data)
    for path in (tmp_path / "best/params.pt", tmp_path / "last/train_end_params.pt"):
        for name, weight in torch.load(path).items():
            assert_array_equal(weight, predictor_of(model).weights[name])
    for checkpoint in (best, last):
        resumed = bundle(stock.LoadInitState(checkpoint), max_epochs=1).fit(*data)
        assert column(resumed, "train_loss")[-1] < 0.8 * column(model, "train_loss")[0]


@pytest.mark.parametrize("use_caching", [True, False])
@pytest.mark.parametrize(
    ("kind", "scoring", "threshold"),
    [
        ("labels", "f1_micro", 0.2),
        ("labels", "f1_macro", "f1_macro"),
        ("labels", "neg_log_loss", 0.5),
        ("binary", "f1", 0.2),
        ("binary", "roc_auc", 0.5),
        ("classes", "accuracy", 0.5),
        ("classes", "neg_log_loss", 0.5),
    ],
)
def test_epoch_scoring_is_the_score_of_the_fitted_model(
    data, kind, scoring, threshold, use_caching
):
    X, Y = data
    classes = np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)]
    y = {"labels": Y, "binary": (X[:, 0] > 0.5).astype(int), "classes": classes}[kind]
    callback = stock.EpochScoring(scoring, name="score", use_caching=use_caching)
    model = fit_with_validation(bundle(callback, threshold=threshold, early_stopping=False), X, y)
    expected = get_scorer(scoring)(model, X[60:], y[60:])
    assert model.history_[-1]["score"] == pytest.approx(expected, abs=1e-3)


def test_scoring_takes_plain_f1_the_default_and_a_metric(data):
    X, Y = data[0], data[1].clip(0)
    scorings = {"a": "f1", "b": None, "c": metrics.hamming_loss}
    callbacks = [stock.EpochScoring(scoring, name=name) for name, scoring in scorings.items()]
    model = fit_with_validation(bundle(*callbacks, early_stopping=False), X, Y)
    predicted = model.predict(X[60:])
    expected = [
        metrics.f1_score(Y[60:], predicted, average="micro"),
        metrics.accuracy_score(Y[60:], predicted),
        metrics.hamming_loss(Y[60:], predicted),
    ]
    assert [model.history_[-1][name] for name in scorings] == pytest.approx(expected)


@pytest.mark.parametrize("use_caching", [True, False])
@pytest.mark.parametrize("on_train", [True, False])
@pytest.mark.parametrize("kind", [stock.BatchScoring, stock.EpochScoring])
def test_scoring_of_batches_and_of_training_rows(data, kind, on_train, use_caching):
    callback = kind("f1_micro", name="f1", on_train=on_train, use_caching=use_caching)
    assert column(bundle(callback, max_epochs=12).fit(*data), "f1")[-1] > 0.6


def test_a_monitor_gets_validation_rows_or_says_why_not(data):
    model = bundle(stock.EarlyStopping(), early_stopping=False)
    assert len(column(model.fit(*data), "valid_loss")) == 4
    with pytest.raises(ValueError, match="Pass X_val"):
        model.partial_fit(*data)


def test_parameters_of_callbacks_can_be_set_and_searched(data):
    stopper = stock.EarlyStopping(patience=9, threshold=0.99)
    model = bundle(("es", stopper), stock.EpochTimer, max_epochs=20)
    assert model.set_params(callbacks__es__patience=2).fit(*data).n_iter_ == 3
    assert (model.get_params()["callbacks__es__patience"], stopper.patience) == (2, 9)
    search = GridSearchCV(model, {"callbacks__es__patience": [4]}, cv=2).fit(*data)
    assert search.best_estimator_.n_iter_ == 5
    assert clone(model).set_params(callbacks__es=None, max_epochs=4).fit(*data).n_iter_ == 4
    with pytest.raises(ValueError, match=r"'stop'.*\['es', 'EpochTimer'\]"):
        model.set_params(callbacks__stop__patience=1)


def test_fit_leaves_the_callbacks_as_they_were(data):
    callbacks = [
        stock.EarlyStopping(load_best=True),
        stock.EpochScoring("f1_micro"),
        stock.GradientNormClipping(1),
        stock.LRScheduler("StepLR", step_size=1),
    ]
    before = [joblib.hash(vars(callback)) for callback in callbacks]
    bundle(*callbacks).fit(*data)
    assert [joblib.hash(vars(callback)) for callback in callbacks] == before


@pytest.mark.parametrize(
    "scheduler",
    [
        stock.LRScheduler("StepLR", step_size=2, gamma=0.5),
        stock.LRScheduler("CosineAnnealingLR", T_max=30, step_every="batch"),
        stock.LRScheduler("ReduceLROnPlateau", patience=1, threshold=0.99),
        stock.LRScheduler(stock.WarmRestartLR, base_period=3),
    ],
)
def test_a_schedule_runs_on_across_partial_fit(data, scheduler):
    whole, stream = (
        bundle(scheduler, early_stopping=False, max_epochs=6).fit(*data),
        bundle(scheduler),
    )
    for _ in range(6):
        stream = pickle.loads(pickle.dumps(stream.partial_fit(*data)))
    assert_allclose(column(stream, "learning_rate"), column(whole, "learning_rate"))
    assert len(set(column(stream, "learning_rate"))) > 2


def test_clipping_bounds_sparse_gradients_too(data):
    norms, layouts = [], set()

    class Norms(stock.Callback):
        def on_grad_computed(self, net, named_parameters, **_):
            gradients = [weight.grad for _, weight in named_parameters if weight.grad is not None]
            layouts.update(gradient.layout for gradient in gradients)
            norms.append(torch.cat([g.to_dense().ravel() for g in gradients]).double().norm())

    X = sparse.random_array((120, 20_000), density=3e-3, random_state=0)
    bundle(stock.GradientNormClipping(0.01), Norms(), max_epochs=1, batch_size=16).fit(X, data[1])
    assert torch.sparse_coo in layouts
    assert_allclose(norms, 0.01, rtol=1e-3)


def test_print_log_and_progress_bar_show_every_epoch(data, capsys):
    model = bundle(stock.PrintLog(), stock.ProgressBar(), patience=1, learning_rate=1e-9).fit(*data)
    out, err = capsys.readouterr()
    assert "valid_loss" in out and len(out.splitlines()) == 2 + model.n_iter_ == 4
    assert "/5" in err


def test_callbacks_that_map_parameters(data):
    def first_layer(*callbacks):
        ones = stock.Initializer("*read.weight", fn=torch.nn.init.ones_)
        return predictor_of(bundle(ones, *callbacks).fit(*data)).weights[
            "output_bundle.read.weight"
        ]

    freezer = stock.Freezer("*read.weight")
    assert (first_layer(freezer) == 1).all()
    assert (first_layer(freezer, stock.Unfreezer("*read.weight", at=2)) != 1).any()
    assert (
        first_layer(freezer, stock.ParamMapper("*read.weight", fn=torch.nn.init.zeros_)) == 0
    ).all()


def test_callbacks_with_nothing_to_change(data):
    idle = (
        stock.InputShapeSetter(),
        stock.EpochTimer(),
        stock.PassthroughScoring("train_batch_size", on_train=True),
    )
    assert_array_equal(*(bundle(*c).fit(*data).predict_proba(data[0]) for c in (idle, ())))


@pytest.mark.parametrize(
    "logger",
    [
        stock.TensorBoard,
        stock.SacredLogger,
        stock.NeptuneLogger,
        lambda sink: stock.WandbLogger(sink, save_model=False),
        lambda sink: stock.MlflowLogger(
            sink, sink, create_artifact=False, terminate_after_train=False
        ),
    ],
)
def test_loggers_are_told_the_losses(data, logger, monkeypatch):
    for service in ("neptune", "neptune.utils", "neptune.handler", "neptune.types", "mlflow"):
        monkeypatch.setitem(sys.modules, service, MagicMock(Handler=dict))
    sink = MagicMock()
    model = bundle(logger(sink)).fit(*data)
    assert str(model.history_[-1]["valid_loss"]) in str(sink.mock_calls)
