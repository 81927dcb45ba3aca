"""Whole fits on a pretended GPU, which refuses what a real one would.

torch's fake tensors hold no values, and in a CPU build their autograd aborts. So here the tensors
are real and on the CPU, and a mark on their storage says that they are on the card.
"""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse
from skorch.callbacks import EpochScoring, GradientNormClipping
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import sklearn_multix as multix
from sklearn_multix import baselines
from sklearn_multix.inspection import explain

PROPERTIES = {"device": torch.device("cuda"), "is_cpu": False, "is_cuda": True}
# torch 2.5 lets a scalar on the CPU into these, but not into addcmul, for one.
TAKE_SCALARS = {
    "add",
    "sub",
    "mul",
    "div",
    "truediv",
    "where",
    "masked_fill",
    "fill",
    "foreach_mul",
}
CROSS = {"copy", "set", "has_compatible_shallow_copy_type", "parse_to"}


def on_card(tensor):
    return getattr(tensor.untyped_storage(), "on_card", False)


def mark(results):
    for tensor in tree_leaves(results):
        if isinstance(tensor, Tensor):
            tensor.untyped_storage().on_card = True
    return results


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.on_card = torch.device(device).type == "cuda"
        return generator


class PretendCuda(TorchFunctionMode):
    n_on_card = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        if name == "__get__" and func.__self__.__name__ in PROPERTIES and on_card(args[0]):
            return PROPERTIES[func.__self__.__name__]
        if name in ("numpy", "__array__") and on_card(args[0]):
            raise TypeError("A tensor on the card cannot become an array.")
        if name == "pin_memory":
            return args[0]
        if name in ("to", "cpu"):
            return self._move(func, *args, **kwargs)
        if name.strip("_") in CROSS:
            return func(*args, **kwargs)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
        if name in ("__getitem__", "__setitem__") and on_card(args[0]):
            tensors = tensors[:1]
        elif name.strip("_") in TAKE_SCALARS:
            tensors = [tensor for tensor in tensors if tensor.ndim or on_card(tensor)]
        places = set(map(on_card, tensors))
        if kwargs.get("device") is not None:
            places, kwargs["device"] = {torch.device(kwargs["device"]).type == "cuda"}, "cpu"
        if kwargs.get("generator") is not None:
            places = (places or {False}) | {kwargs["generator"].on_card}
        if len(places) > 1:
            raise RuntimeError(f"{name} was given tensors on two devices.")
        self.n_on_card += True in places
        results = func(*args, **kwargs)
        return mark(results) if True in places else results

    def _move(self, func, tensor, *args, **kwargs):
        device, dtype, *_ = torch._C._nn._parse_to(*(args or [None] * (not kwargs)), **kwargs)
        to_card = on_card(tensor) and func.__name__ == "to"
        if args and isinstance(args[0], Tensor):
            to_card = on_card(args[0])
        elif device is not None:
            to_card = device.type == "cuda"
        moved = tensor.to(dtype or tensor.dtype, copy=to_card != on_card(tensor))
        return mark(moved) if to_card else moved


@pytest.fixture
def card(monkeypatch):
    mode, backward = PretendCuda(), BackwardCFunction.apply

    def checked_backward(ctx, *gradients):
        if not mode.n_on_card:
            return backward(ctx, *gradients)
        with mode:
            return backward(ctx, *mark(gradients))

    monkeypatch.setattr(BackwardCFunction, "apply", checked_backward)
    monkeypatch.setattr(torch, "Generator", Generator)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _=None: (2**32, 2**32))
    return mode


RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 6))
CSR = sparse.random_array((40, 60), density=0.05, random_state=0, format="csr")
BAGS = [RNG.normal(size=(1 + i % 4, 6)) for i in range(40)]
SPARSE_BAGS = [CSR[i % 37 : i % 37 + 1 + i % 3] for i in range(40)]
Y = (X[:, :4] > 0).astype(int)
UNKNOWN = np.where(RNG.random(Y.shape) < 0.2, -1, Y)
CLASSES = Y[:, :2] + Y[:, 2:]
VIEWS = {"views": [2, 4]}
Bundle, Bags = multix.ColumnBundleClassifier, multix.MultiInstanceCLB
WATCHED = [EpochScoring("f1_micro"), GradientNormClipping(1.0)]

CASES = {
    "dense": (Bundle, X, UNKNOWN, {"class_weight": "log", "callbacks": WATCHED}),
    "sparse": (Bundle, CSR, Y, {"label_weight": [1, 2, 1, 1], "optimizer": "rmsprop"}),
    "unshared": (Bundle, X, Y, {"share_columns": False, "pooling": "max", "optimizer": "sgd"}),
    "views": (Bundle, X, Y, VIEWS | {"pooling": "attention", "optimizer": "adam"}),
    "halting": (Bundle, X, Y, {"adaptive_depth": True, "n_layers": 3}),
    "shortlist": (Bundle, CSR, UNKNOWN, {"shortlist": 3}),
    "classes": (Bundle, X, CLASSES[:, 0], {}),
    "outputs": (Bundle, X, CLASSES, {"target_type": "multiclass-multioutput"}),
    "soft": (Bundle, X, 0.1 + 0.8 * Y, {"target_type": "soft"}),
    "hierarchy": (Bundle, X, np.minimum.accumulate(Y, axis=1), {"hierarchy": {1: 0, 2: 1}}),
    "recall": (Bundle, X, Y, {"label_recall": 0.8}),
    "numbers": (multix.ColumnBundleRegressor, X, X[:, :2], {}),
    "mixed": (
        multix.MixedColumnBundle,
        X,
        pd.DataFrame({"size": X[:, 0], "is_red": X[:, 1] > 0}),
        {},
    ),
    "bags": (Bags, BAGS, Y, {"pooling": "attention"}),
    "sparse bags": (Bags, SPARSE_BAGS, Y, {}),
    "C2AE": (multix.C2AEClassifier, X, UNKNOWN, {}),
    **{name: (getattr(baselines, name), BAGS, Y, {}) for name in ("AttentionMIL", "MINet")},
    "MultimodalDBM": (baselines.MultimodalDBM, X, Y, VIEWS),
    **{
        name: (getattr(baselines, name), X, Y, {})
        for name in baselines._NETWORKS.keys() - {"AttentionMIL", "MINet", "MultimodalDBM"}
    },
}


def small(estimator, **options):
    model, sizes = estimator(random_state=0, **options), {"hidden_size": 8, "n_members": 2}
    sizes |= {"max_epochs": 2, "batch_size": 40}
    return model.set_params(**{name: n for name, n in sizes.items() if name in model.get_params()})


@pytest.mark.parametrize("case", sorted(CASES))
def test_a_fit_on_the_card_predicts_the_same_there_and_on_the_cpu(card, case):
    estimator, features, targets, options = CASES[case]
    model = small(estimator, device="cuda", **options)
    method = "predict" if case in ("numbers", "mixed") else "predict_proba"
    with card:
        there = getattr(model.fit(features, targets), method)(features)
    assert card.n_on_card > 100
    model = pickle.loads(pickle.dumps(model.set_params(device="cpu")))
    here = getattr(model, method)(features)
    assert_allclose(np.asarray(there, float), np.asarray(here, float), atol=1e-4)


@pytest.mark.parametrize("case", ["bags", "sparse bags", "AttentionMIL"])
def test_bags_in_pieces_on_the_card(card, case, monkeypatch):
    for limit in ("_BATCH_CELLS", "_PIECE_CELLS"):
        monkeypatch.setattr(f"sklearn_multix._learners.network.huge_bags.{limit}", 400)
    # A recomputation would run outside the pretence.
    monkeypatch.setattr("sklearn_multix.nn._pieces.checkpoint", lambda compute, **_: compute())
    test_a_fit_on_the_card_predicts_the_same_there_and_on_the_cpu(card, case)


@pytest.mark.parametrize("optimizer", ["adamw", "rmsprop"])
def test_a_stream_resumes_on_the_card(card, optimizer):
    model = small(Bundle, device="cuda", optimizer=optimizer)
    with card:
        model.partial_fit(X, Y).partial_fit(X, Y, X_val=X, y_val=Y)
    assert model.n_iter_ == 2


@pytest.mark.parametrize("case", ["views", "bags", "sparse bags"])
def test_explanations_on_the_card(card, case):
    estimator, features, targets, options = CASES[case]
    model = small(estimator, **options).fit(features, targets)
    methods = ["attention_weights", "view_contributions" if case == "views" else "instance_scores"]
    expected = [np.concatenate(getattr(model, method)(features)) for method in methods]
    model.set_params(device="cuda")
    with card:
        explain(model, features[:2])
        for method, values in zip(methods, expected, strict=True):
            assert_allclose(np.concatenate(getattr(model, method)(features)), values, atol=1e-4)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(2),
        lambda x: x.addcmul_(x, torch.tensor(2.0)),
        lambda x: x[:1].numpy(),
        lambda x: x.normal_(generator=torch.Generator()),
    ],
)
def test_the_pretence_catches_mistakes(card, mistake):
    with card, pytest.raises((RuntimeError, TypeError), match=r"two devices|on the card"):
        mistake(torch.ones(2, device="cuda"))
