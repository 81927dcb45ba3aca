"""A user's torch module as the encoder."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from torch import nn
from torch.utils.data import TensorDataset

import sklearn_multix
from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    ColumnBundleRegressor,
    MultiInstanceCLB,
    MultixClassifier,
    compare,
    update,
)
from sklearn_multix.inspection import explain
from tests._raw.samples import seeded, signals, spike_finder, trained_steps

X, Y = signals(150)
NEW, NEW_Y = signals(60, seed=1)
QUICK = {"max_epochs": 15, "hidden_size": 16, "learning_rate": 0.01, "random_state": 0}


class Halved(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = (seeded(nn.Linear(16, 16))[0] for _ in range(2))
        self.second.weight, self.gain = self.first.weight, nn.Parameter(torch.tensor(0.5))

    def forward(self, x):
        return self.gain * self.second(self.first(x).relu()).flatten(1)


def bundle(**params):
    return ColumnBundleClassifier(**{"encoder": spike_finder(), **QUICK, **params})


def weights(module):
    return torch.cat([w.detach().flatten() for w in module.parameters()])


@pytest.mark.parametrize("kind", [ColumnBundleClassifier, C2AEClassifier])
def test_a_copy_of_the_module_is_trained_end_to_end(kind):
    # Its first features are the same for every row, so only training can make them tell.
    blind = seeded(*spike_finder(), nn.Linear(24, 24))
    blind[-1].weight.data.zero_()
    before, state = weights(blind), torch.get_rng_state()
    model = kind(encoder=blind, **QUICK).fit(X, Y)
    assert model.score(NEW, NEW_Y) > 0.9
    assert torch.equal(weights(blind), before) and torch.equal(torch.get_rng_state(), state)
    assert_array_equal(clone(model).fit(X, Y).predict_proba(NEW), model.predict_proba(NEW))
    assert not np.allclose(model.thresholds_, 0.5)


def test_held_out_rows_and_unknown_cells_never_reach_the_encoder():
    seen = []

    class Spy(nn.Linear):
        def forward(self, x):
            seen.extend(x[:, 0].tolist() * self.training)
            return super().forward(x)

    rows = np.column_stack([np.arange(150.0), X[:, 0, :3]])
    hidden = np.where(np.arange(150)[:, None] < 10, -1, Y)
    bundle(encoder=Spy(4, 2), n_members=4, validation_fraction=0.25, max_epochs=1).fit(rows, hidden)
    assert len(seen) == 105 and min(seen) >= 10


@pytest.mark.parametrize(
    "convert",
    [
        torch.tensor,
        lambda x: torch.tensor(x, requires_grad=True).bfloat16(),
        lambda x: list(torch.tensor(x).half()),
        lambda x: TensorDataset(torch.tensor(x), torch.zeros(len(x))),
        list,
    ],
)
def test_samples_come_in_any_container(convert):
    coarse = np.round(X * 16) / 16
    expected = bundle(max_epochs=2).fit(coarse, Y).predict_proba(coarse)
    model = bundle(max_epochs=2).fit(convert(coarse), torch.tensor(Y).bfloat16())
    assert_array_equal(model.predict_proba(convert(coarse)), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_tensors_of_any_float_type_are_a_plain_matrix_too(dtype):
    data = np.round(X[:, :, 0] * 16) / 16, Y, np.arange(150) % 4 + 1.0
    tensors = [torch.tensor(part, dtype=dtype, requires_grad=True) for part in data]
    for model in MultixClassifier(["kernel"], random_state=0), bundle(encoder=None, max_epochs=1):
        expected = model.fit(*data).predict_proba(data[0]), model.score(*data)
        assert_allclose(model.fit(*tensors).predict_proba(tensors[0]), expected[0], atol=1e-4)
        assert model.score(*tensors) == expected[1]


def test_searches_and_comparisons_take_arrays_and_datasets():
    grid = {"encoder": [seeded(nn.Flatten(), nn.Linear(32, 1)), spike_finder()]}
    search = GridSearchCV(bundle(), grid, cv=2).fit(X, Y)
    assert search.best_index_ == 1
    assert cross_val_score(bundle(), TensorDataset(torch.tensor(X)), Y, cv=2).min() > 0.7
    assert not compare({"cnn": bundle(max_epochs=1)}, X, Y, cv=2).failures


def test_each_view_has_its_own_module_and_may_be_absent():
    table = X.reshape(150, 32).copy()
    table[::5, :16] = np.nan
    one = seeded(nn.Unflatten(1, (1, 16)), nn.Conv1d(1, 4, 1), nn.MaxPool1d(16), nn.Flatten())
    views = {"left": slice(16), "right": slice(16, 32)}
    model = bundle(encoder={"left": one, "right": one}, views=views, max_epochs=30).fit(table, Y)
    assert (model.predict(NEW.reshape(60, 32)) == NEW_Y).mean() > 0.9
    left, right = (weights(step.module) for step in trained_steps(model))
    assert not torch.allclose(left, right)
    assert_array_equal(model.attention_weights(table[:1]), [[0, 1]])


@pytest.mark.parametrize(
    "model", [MultiInstanceCLB(**QUICK), MultixClassifier(["linear"], random_state=0)], ids=type
)
def test_the_module_reads_each_instance_of_a_bag(model):
    rng = np.random.default_rng(0)
    picks = [rng.integers(150, size=rng.integers(1, 4)) for _ in range(120)]
    bags, y = [X[at] for at in picks], np.array([Y[at, 0].any() for at in picks])
    model.set_params(encoder=spike_finder()).fit(bags[:90], y[:90], groups=np.arange(90) // 3)
    assert model.score(bags[90:], y[90:]) > 0.85
    (scores,) = model.instance_scores([NEW])
    assert scores[NEW_Y[:, 0] == 1, 1].mean() > scores[NEW_Y[:, 0] == 0, 1].mean() + 0.3
    assert len(explain(model, [NEW[:3]], by="instance")[0].names) == 3


def test_a_blend_adds_a_network_that_trains_the_module():
    blind = seeded(*spike_finder(), nn.Linear(24, 24))
    blind[-1].weight.data.zero_()
    model = MultixClassifier(["linear"], encoder=blind, random_state=0).fit(X, Y)
    assert model.leaderboard_[0]["learner"] == "encoder"
    assert model.score(NEW, NEW_Y) > 0.9
    assert update(model, X[:40], Y[:40]).score(NEW, NEW_Y) > 0.85


def test_partial_fit_trains_the_encoder_further_and_update_does_not():
    model = bundle().partial_fit(X, Y)
    (first,) = trained_steps(model)
    before = weights(first.module)
    assert torch.equal(weights(trained_steps(update(model, X, Y))[0].module), before)
    assert not torch.equal(weights(trained_steps(model.partial_fit(X, Y))[0].module), before)
    assert torch.equal(weights(first.module), before)


def test_a_regressor_and_its_intervals_follow_the_trained_features():
    model = ColumnBundleRegressor(encoder=spike_finder(), **QUICK).fit(X, X.max(axis=2))
    mean, std = model.predict(NEW, return_std=True)
    assert np.abs(mean - NEW.max(axis=2)).mean() < 0.5
    assert (np.abs(mean - NEW.max(axis=2)) < 1.645 * std).mean() > 0.7


def test_training_in_bfloat16(monkeypatch):
    types, module = set(), spike_finder()
    module[0].register_forward_hook(lambda layer, _, found: types.add(found.dtype))
    monkeypatch.setattr("sklearn_multix.nn._feeding.has_fast_bfloat16", lambda device: True)
    assert bundle(encoder=module).fit(X, Y).score(NEW, NEW_Y) > 0.9
    assert types == {torch.bfloat16, torch.float32}


def test_it_saves_and_exports():
    model = bundle(max_epochs=2).fit(X, Y)
    sklearn_multix.save(model, "model.multix")
    loaded = sklearn_multix.load("model.multix")
    assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    assert_array_equal(loaded.fit(X, Y).predict_proba(NEW), model.predict_proba(NEW))
    sklearn_multix.export_onnx(model, "model.onnx")
    served = sklearn_multix.load_onnx("model.onnx")
    assert_allclose(served.predict_proba(NEW), model.predict_proba(NEW), atol=1e-4)


def test_a_users_own_class_must_be_trusted_and_keeps_its_tied_weights():
    model = bundle(encoder=Halved(), max_epochs=1).fit(X, Y)
    with pytest.raises(ValueError, match=r"trusted=\['[\w.]*Halved'\]"):
        sklearn_multix.save(model, "model.multix")
    sklearn_multix.save(model, "model.multix", trusted=[Halved])
    loaded = sklearn_multix.load("model.multix", trusted=[Halved])
    assert loaded.encoder.first.weight is loaded.encoder.second.weight
    assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({"encoder": nn.Linear(16, 2)}, X, r"must give \(rows, features\)"),
        ({"encoder": nn.Linear(5, 2)}, X, r"cannot read a batch of shape \(1, 2, 16\)"),
        ({}, [*X[1:], X[0, :, :5]], r"Row 149 of X has shape \(2, 5\)"),
        ({}, np.where(X[7, 0, 0] == X, np.nan, X), "Row 7 of X holds NaN"),
        ({"shortlist": 1}, X, "an encoder that trains needs them all"),
    ],
)
def test_bad_input_names_the_cause(params, data, message):
    with pytest.raises(ValueError, match=message):
        bundle(**params).fit(data, Y)


def test_the_optimisers_own_parameters_are_searchable():
    made = []

    def optimizer(groups, **options):
        made.append(options["betas"])
        return torch.optim.Adam(groups, **options)

    model = bundle(encoder=None, optimizer=optimizer, max_epochs=1)
    grid = {"optimizer__betas": [(0.5, 0.9), (0.8, 0.99)]}
    search = GridSearchCV(model, grid, cv=2).fit(X[:, 0], Y)
    assert set(made) == {(0.5, 0.9), (0.8, 0.99)}
    assert search.best_estimator_.get_params()["optimizer__betas"] == made[-1]
