from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from skorch.callbacks import Callback

from sklearn_multix.baselines import BPMLL, BPNN, DNNBCE, WARP

PLAIN = {"early_stopping": False, "weight_averaging": False, "scaling": None, "random_state": 0}


def row_losses(model, scores, Y):
    positive, observed = torch.tensor(Y != 0).double(), torch.tensor(Y >= 0).double()
    target = SimpleNamespace(positive=positive, observed=observed, cell_weights=observed)
    target.mean = lambda losses: losses
    return model._design.loss(lambda batch: scores, None, target, None, {})[0]


def by_loops(row_loss, scores, Y):
    return [
        [row_loss(s[y == 1], s[y == 0]) for s, y in zip(member, Y, strict=True)]
        for member in scores
    ]


@pytest.fixture
def ranked():
    rng = np.random.default_rng(0)
    Y = rng.integers(-1, 2, size=(12, 6))
    Y[:3] = [[1], [0], [-1]]
    return rng.normal(size=(2, 12, 6)), Y


def test_dnnbce_without_hidden_layers_is_logistic_regression(make_problem):
    X, Y = make_problem(n_rows=200, n_features=2, n_labels=2, hidden=0.3)
    model = DNNBCE(n_layers=0, batch_size=200, learning_rate=0.2, max_epochs=250, **PLAIN)
    for y, found in zip(Y.T, model.fit(X, Y).predict_proba(X).T, strict=True):
        oracle = LogisticRegression(C=1e12, tol=1e-8).fit(X[y >= 0], y[y >= 0])
        assert_allclose(found, oracle.predict_proba(X)[:, 1], atol=2e-3)


def test_bpmll_loss_equals_the_double_loop(ranked):
    def row_loss(positives, negatives):
        pairs = [np.exp(np.tanh(q) - np.tanh(p)) for p in positives for q in negatives]
        return np.mean(pairs) if pairs else 0

    scores, Y = ranked
    assert_allclose(row_losses(BPMLL(), torch.tensor(scores), Y), by_loops(row_loss, scores, Y))


def test_warp_loss_equals_loops(ranked):
    def row_loss(positives, negatives):
        total = 0
        for p in positives:
            if violations := [1 - p + q for q in negatives if 1 - p + q > 0]:
                total += sum(1 / (i + 1) for i in range(len(violations))) * np.mean(violations)
        return total

    scores, Y = ranked
    assert_allclose(row_losses(WARP(), torch.tensor(scores), Y), by_loops(row_loss, scores, Y))


def test_warp_loss_is_zero_exactly_when_every_margin_holds():
    scores = torch.tensor([[[1, 2, 0, 9], [0.99, 2, 0, 9]]], dtype=torch.float64)
    assert_allclose(row_losses(WARP(), scores, np.array([[1, 1, 0, -1]] * 2)), [[0, 0.01]])


@pytest.mark.parametrize("model", [BPMLL(), WARP()])
def test_one_label_cannot_be_ranked(make_problem, model):
    X, Y = make_problem(n_labels=1, hidden=0.2)
    with pytest.raises(ValueError, match="no pairs to rank"):
        model.fit(X, Y)


class Steps(Callback):
    """Records the weights before each step, and its row."""

    seen = []

    def on_batch_begin(self, net, batch=None, **_):
        weights = [weight.detach()[0].double().numpy() for weight in net.module_.parameters()]
        self.seen.append((weights, batch[0].features.numpy().copy(), batch[1].numpy().copy()))


def test_bpnn_on_mekas_schedule_equals_backpropagation_by_hand(make_problem):
    X, Y = make_problem(n_rows=12, hidden=0.3)
    Steps.seen.clear()
    meka = {"batch_size": 1, "learning_rate": 0.1, "max_epochs": 1, **PLAIN}
    BPNN(optimizer=partial(torch.optim.SGD, momentum=0.1), callbacks=[Steps()], **meka).fit(X, Y)
    weights, changes = Steps.seen[0][0], [0] * 4
    assert len(Steps.seen) == 12
    for found, x, y in Steps.seen:
        for weight, expected in zip(found, weights, strict=True):
            assert_allclose(weight, expected, atol=1e-6)
        W1, b1, W2, b2 = weights
        hidden = expit(x @ W1 + b1)
        output = expit(hidden @ W2 + b2)
        at_output = (y >= 0) * (y - output) * output * (1 - output)
        at_hidden = at_output @ W2.T * hidden * (1 - hidden)
        descents = x.T @ at_hidden, at_hidden, hidden.T @ at_output, at_output
        changes = [0.1 * new + 0.1 * old for new, old in zip(descents, changes, strict=True)]
        weights = [weight + change for weight, change in zip(weights, changes, strict=True)]
