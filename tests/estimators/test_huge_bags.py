import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from torch.utils._python_dispatch import TorchDispatchMode

from sklearn_multix import MultiInstanceCLB, MultiInstanceRegressor
from sklearn_multix._data.bags import summarise
from sklearn_multix._learners.network import huge_bags
from sklearn_multix.baselines import (
    AttentionMIL,
    MINet,
    PrototypeKernelRidge,
    SetKernelRidge,
)
from sklearn_multix.inspection import explain
from sklearn_multix.nn._pieces import Pieces
from tests.internals import predictor_of

SMALL = {"hidden_size": 8, "n_members": 2, "max_epochs": 1, "calibrate": False, "random_state": 0}
# Plain descent shows any error in a gradient's size, which Adam would hide.
EXACT = {
    **SMALL,
    "optimizer": "sgd",
    "learning_rate": 0.5,
    "batch_size": 4,
    "early_stopping": False,
}


def uneven_bags(width=5, density=1.0):
    rng = np.random.default_rng(0)
    shapes = [(size, width) for size in (1, 70, 3, 4, 33, 2, 9, 1)]
    bags = [rng.normal(size=shape) * (rng.random(shape) < density) for shape in shapes]
    return bags if density == 1 else list(map(sparse.csr_array, bags)), np.arange(8) % 2


def cut_small(monkeypatch, cells=1000):
    monkeypatch.setattr(huge_bags, "_BATCH_CELLS", 0)
    monkeypatch.setattr(huge_bags, "_PIECE_CELLS", cells)


def outputs(model, bags):
    return getattr(model, "predict_proba", model.predict)(bags)


def needles(n_bags, seed, size=5000):
    rng = np.random.default_rng(seed)
    bags, y = rng.normal(size=(n_bags, size, 2)), np.arange(n_bags) % 2
    bags[y == 1, rng.integers(size, size=n_bags // 2), 0] = 9
    return bags, y


@pytest.mark.parametrize(
    "model",
    [
        MultiInstanceCLB(**EXACT, column_size=4, input_dropout=0.2),
        MultiInstanceCLB(**EXACT, column_size=4, n_layers=1, bag_extremes=False),
        MultiInstanceRegressor(**EXACT, column_size=4, n_layers=3, pooling="mean"),
        *(MINet(**EXACT, dropout=0.0, n_layers=2, pooling=p) for p in ("max", "log_mean_exp")),
        AttentionMIL(**EXACT, dropout=0.0, n_layers=2, attention_size=4),
    ],
)
def test_pieces_train_and_predict_as_whole_batches_do(model, monkeypatch):
    bags, y = uneven_bags()
    whole = clone(model).fit(bags, y)
    expected = outputs(whole, bags)
    cut_small(monkeypatch)
    assert_allclose(outputs(whole, bags), expected, atol=1e-12)
    for name, weight in predictor_of(clone(model).fit(bags, y)).weights.items():
        assert_allclose(weight, predictor_of(whole).weights[name], atol=1e-5, err_msg=name)


def test_sparse_gradients_add_up_over_pieces(monkeypatch):
    bags, y = uneven_bags(width=5000, density=0.002)
    model = MultiInstanceCLB(**SMALL, column_size=4, input_dropout=0.0, batch_size=4)
    expected = model.fit(bags, y).predict_proba(bags)
    cut_small(monkeypatch)
    assert_allclose(model.fit(bags, y).predict_proba(bags), expected, atol=1e-5)
    dropped = model.set_params(input_dropout=0.5).fit(bags, y).predict_proba(bags)
    assert 1e-5 < np.abs(dropped - expected).max() < 0.5


@pytest.mark.parametrize("pooling", ["mean", "max", "attention"])
def test_attention_weights_in_pieces(pooling, monkeypatch):
    bags, y = uneven_bags()
    model = MultiInstanceCLB(**SMALL, column_size=4, n_layers=3, pooling=pooling).fit(bags, y)
    expected = np.concatenate(model.attention_weights(bags))
    cut_small(monkeypatch)
    monkeypatch.setattr(Pieces, "whole", None)
    assert_allclose(np.concatenate(model.attention_weights(bags)), expected, atol=1e-12)


class LargestTensor(TorchDispatchMode):
    cells = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.cells = max(self.cells, result.numel() if isinstance(result, torch.Tensor) else 0)
        return result


def test_no_tensor_holds_the_states_of_a_whole_bag():
    bags, y = needles(2, 0, size=20_000)
    model = MultiInstanceCLB(n_members=1, column_size=512, max_epochs=1, random_state=0)
    with LargestTensor() as largest:
        model.fit(bags, y, X_val=bags[:1], y_val=y[:1])
        explain(model, bags[1:], max_evals=1)
    assert largest.cells < 20_000 * 512 / 4


def test_one_instance_in_5000_is_learned_and_found():
    options = {"column_size": 8, "hidden_size": 16, "n_members": 1, "learning_rate": 0.03}
    model = MultiInstanceCLB(**options, max_epochs=15, random_state=0).fit(*needles(24, 0))
    bags, y = needles(10, 1)
    assert model.score(bags, y) == 1
    assert model.instance_scores(bags[1:2])[0][:, 1].argmax() == bags[1, :, 0].argmax()


def test_the_first_fit_settles_what_auto_means():
    model = MultiInstanceCLB(column_size=4, max_epochs=1, warm_start=True, random_state=0)
    chosen = model.fit(*needles(4, 0, size=500)).auto_params_
    assert (chosen["n_members"], chosen["batch_size"]) == (3, 8)
    assert model.fit(*needles(4, 0, size=5)).auto_params_ == chosen
    assert clone(model).fit(*needles(4, 0, size=499)).auto_params_["n_members"] == 8


@pytest.mark.parametrize("kind", [SetKernelRidge, PrototypeKernelRidge])
def test_kernels_cut_bags_exactly(kind, monkeypatch):
    bags, y = uneven_bags()

    def scores():
        return kind(random_state=0).fit(bags, y).decision_function(bags)

    expected = scores()
    monkeypatch.setattr("sklearn_multix._learners.set_kernel._PAIRS_A_BLOCK", 2500)
    assert_allclose(scores(), expected, atol=1e-6)


def test_a_wide_sparse_bag_is_summarised_without_being_made_dense():
    bag = sparse.diags_array([1.0, -2.0], offsets=[0, 1], shape=(5000, 20_000), format="csr")
    tracemalloc.start()
    mean, low, high = summarise(bag, np.array([0, 5000])).toarray().reshape(3, -1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e7
    assert_allclose([mean[:2], low[:2], high[:2]], [[1 / 5000, -1 / 5000], [0, -2], [1, 1]])
    assert not np.any([mean[5001:], low[5001:], high[5001:]])
