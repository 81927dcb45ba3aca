import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sklearn_multix.baselines import HighwayNetwork
from tests.internals import logits_of, predictor_of, with_weights

QUICK = {"hidden_size": 6, "max_epochs": 2, "scaling": None, "random_state": 0}


def by_loops(model, X, n_steps):
    weights = {name: weight[0] for name, weight in predictor_of(model).weights.items()}
    first = (X @ weights["columns.first.weight"] + weights["columns.first.bias"]).clip(0)
    logits = []
    for column, h in enumerate(np.hsplit(first, len(weights["head"]))):
        W, U = np.hsplit(weights["columns.weight"][column], 2)
        b, c = np.hsplit(weights["columns.bias"][column], 2)
        for _ in range(n_steps):
            g = expit(h @ U + c)
            h = g * (h @ W + b).clip(0) + (1 - g) * h
        logits.append(h @ weights["head"][column])
    return np.hstack(logits) + weights["output_bias"]


@pytest.mark.parametrize(("per_label", "n_networks"), [(True, 4), (False, 1)])
def test_it_equals_its_equations_and_closed_gates_leave_one_layer(
    make_problem, per_label, n_networks
):
    X, Y = make_problem(hidden=0.2)
    model = HighwayNetwork(per_label=per_label, **QUICK).fit(X, Y)
    assert len(predictor_of(model).weights["head"][0]) == n_networks
    assert_allclose(logits_of(model, X), by_loops(model, X, n_steps=10))
    predictor_of(model).weights["columns.bias"][..., 6:] = -1e4
    model = with_weights(model, predictor_of(model).weights)
    assert_allclose(logits_of(model, X), by_loops(model, X, n_steps=0))


@pytest.mark.parametrize("n_layers", [2, 11])
def test_the_parameter_count_ignores_depth(make_problem, n_layers):
    model = HighwayNetwork(n_layers=n_layers, **QUICK).fit(*make_problem())
    one_label = (5 + 1) * 6 + 2 * (6 + 1) * 6 + (6 + 1)
    assert sum(weight.size for weight in predictor_of(model).weights.values()) == 4 * one_label


def test_a_labels_network_learns_nothing_from_the_other_labels(make_problem):
    X, Y = make_problem()
    model = HighwayNetwork(early_stopping=False, **QUICK)
    expected = model.fit(X, Y).predict_proba(X)[:, 0]
    Y[:, 1:] = Y[::-1, 1:]
    assert_allclose(model.fit(X, Y).predict_proba(X)[:, 0], expected, atol=1e-6)
