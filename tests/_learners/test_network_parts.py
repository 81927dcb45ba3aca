import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_class_weight

from sklearn_multix._data.targets import TargetTable
from sklearn_multix._heads import ClassHead, LabelHead
from sklearn_multix._learners.network.lasso import Lasso
from sklearn_multix._learners.network.optimizers import LazyAdamW
from sklearn_multix._learners.network.outputs import Calibrator, Outputs
from sklearn_multix.nn import RandomSource
from sklearn_multix.nn._layers import FeatureLayer, LinearPath


def test_lazy_adamw_equals_adamw_on_the_rows_it_touches_and_only_decays_the_rest():
    generator = torch.Generator().manual_seed(0)
    lazy, dense = (torch.nn.Parameter(torch.ones(2, 5, 3)) for _ in range(2))
    options = {"lr": 0.01, "weight_decay": 0.01, "fused": True}
    optimizers = LazyAdamW([lazy], **options), torch.optim.AdamW([dense], **options)
    for _ in range(64):
        dense.grad = (
            torch.randn(2, 5, 3, generator=generator) * torch.tensor([1, 0, 1, 0, 0])[:, None]
        )
        lazy.grad = dense.grad.to_sparse(2)
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(lazy, dense, rtol=0, atol=1e-3)
    assert lazy[0, 1, 0].item() == pytest.approx((1 - 1e-4) ** 64, abs=1e-6)


def test_class_weights_match_their_definitions():
    counts = np.array([[9000.0, 7000, 4000], [1000, 3000, 6000]])
    assert_allclose(
        Outputs(counts, LabelHead(np.arange(3))).class_weights("log"),
        np.log(1e4 / counts),
        rtol=1e-3,
    )
    y = np.repeat([0, 1, 2], [1000, 3000, 6000])
    expected = compute_class_weight("balanced", classes=np.arange(3), y=y)
    assert_allclose(
        Outputs(counts, ClassHead(np.arange(3))).class_weights("balanced")[1], expected, rtol=1e-3
    )


def test_calibration_is_a_logistic_regression_on_score_and_prior():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 3))
    Y = (rng.random(scores.shape) < expit(2 * scores - [0, 1, 3])).astype(np.int8)
    targets = TargetTable(Y == 1, Y >= 0, np.ones(5000))
    outputs = Outputs(targets.counts, LabelHead(np.arange(3)))
    calibrator = Calibrator(outputs, None, np.arange(5000), targets, enabled=True)
    calibrator.fit(torch.tensor(scores))
    actual = outputs.probabilities(scores, calibrator.link())
    cells = np.column_stack([scores.ravel(), np.tile(outputs.prior_logits, 5000)])
    expected = LogisticRegression(C=1e6).fit(cells, Y.ravel()).predict_proba(cells)[:, 1]
    assert_allclose(actual.ravel(), expected, atol=5e-3)


@pytest.mark.parametrize("lazy", [False, True])
def test_lasso_adds_the_gradient_of_its_penalty(lazy):
    hidden, linear = (kind(2, 5, 3, RandomSource()) for kind in (FeatureLayer, LinearPath))
    linear.weight.data.copy_(hidden.weight.flip(0))
    # A lazy step holds features 0 and 2, which stand in for 4 and 2 steps.
    gaps = torch.tensor([4.0, 9, 2, 9, 9])
    price = gaps * torch.tensor([1, 0, 1, 0, 0]) if lazy else torch.ones(5)
    penalty = price * (linear.weight.abs().sum(-1) + 3 * hidden.weight.square().sum(-1).sqrt())
    expected = torch.autograd.grad(0.1 * penalty.sum(), [hidden.weight, linear.weight])
    before = torch.ones(2, 5, 3) * (price > 0)[:, None]
    for layer in (hidden, linear):
        layer.weight.grad = before.to_sparse(2) if lazy else before.clone()
    Lasso([hidden, linear], 0.1, [gaps]).on_grad_computed()
    for layer, gradient in zip((hidden, linear), expected, strict=True):
        torch.testing.assert_close(layer.weight.grad.to_dense() - before, gradient)
