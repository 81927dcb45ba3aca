from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr, logsumexp, softmax
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer

from sklearn_multix._model.estimator import fitted_model
from sklearn_multix.baselines import MultimodalDBM
from sklearn_multix.baselines import _boltzmann as boltzmann
from sklearn_multix.baselines._boltzmann import Batch, State

QUICK = {"pathway_size": 8, "joint_size": 8, "n_layers": 2, "max_epochs": 2, "random_state": 0}
# Two views with two units in each of x, a and b, and one joint unit.
ALL = np.array(list(product([0.0, 1.0], repeat=13)))
X0, A0, B0, X1, A1, B1, Z = (slice(start, start + 2) for start in range(0, 13, 2))


def tiny_machine(seed=0, scale=1.0):
    rng = np.random.default_rng(seed)
    pathways = [
        {
            "units": "binary",
            "weights": [scale * rng.normal(size=shape) for shape in [(2, 2), (2, 2), (2, 1)]],
            "biases": list(scale * rng.normal(size=(3, 2))),
        }
        for _ in range(2)
    ]
    return {"pathways": pathways, "joint_bias": scale * rng.normal(size=1)}


def as_state(units):
    layers = [[units[:, part] for part in view] for view in ([X0, A0, B0], [X1, A1, B1])]
    return State(layers, units[:, Z])


def as_units(state):
    return np.hstack([*state.layers[0], *state.layers[1], state.joint])


def as_batch(units):
    return Batch([units[:, X0], units[:, X1]], [np.ones((len(units), 1))] * 2)


def minus_energy(machine, units):
    state = as_state(units)
    total = state.joint @ machine["joint_bias"]
    for view, path in enumerate(machine["pathways"]):
        stack = state.stack(view)
        for level, (W, bias) in enumerate(zip(path["weights"], path["biases"], strict=True)):
            total += np.einsum("ni,ij,nj->n", stack[level], W, stack[level + 1])
            total += stack[level] @ bias
    return total


def given(units, known):
    return (ALL[:, known] == units[known]).all(axis=1)


def test_a_sweep_uses_the_conditionals_that_enumeration_gives():
    machine, rng = tiny_machine(), np.random.default_rng(0)
    units = ALL[rng.integers(len(ALL))].copy()
    batch, layers = as_batch(units[None]), [A0, B0, A1, B1, Z]

    def check_and_draw(probabilities):
        layer = layers.pop(0)
        alike = ALL[given(units, np.delete(np.arange(13), layer))]
        assert_allclose(probabilities[0], softmax(minus_energy(machine, alike)) @ alike[:, layer])
        units[layer] = rng.integers(2, size=probabilities.shape[1])
        return units[None, layer].copy()

    inputs = [x @ p["weights"][0] for x, p in zip(batch.views, machine["pathways"], strict=True)]
    boltzmann.sweep(machine, as_state(units[None].copy()), inputs, batch.present, check_and_draw)
    assert not layers


def test_gibbs_chains_reach_the_machines_distribution():
    machine, rng = tiny_machine(), np.random.default_rng(0)
    start = np.zeros((5000, 13))
    chains = as_state(start)
    for _ in range(20):
        chains = boltzmann.gibbs_step(machine, chains, as_batch(start), rng)
    drawn, exact = as_units(chains), softmax(minus_energy(machine, ALL))
    assert_allclose(drawn.T @ drawn / len(drawn), ALL.T * exact @ ALL, atol=0.025)


@pytest.mark.parametrize("seed", range(3))
def test_the_mean_field_bound_never_falls_and_stays_a_bound(seed):
    machine, units = tiny_machine(seed, scale=2.0), ALL[[1234 * (seed + 1)]]
    bounds = []
    for n_sweeps in range(8):
        means = as_units(boltzmann.mean_field(machine, as_batch(units), n_sweeps))
        bounds.append(minus_energy(machine, means)[0] + (entr(means) + entr(1 - means)).sum())
    assert (np.diff(bounds) > -1e-12).all() and bounds[-1] > bounds[0]
    assert bounds[-1] <= logsumexp(minus_energy(machine, ALL[given(units[0], np.r_[X0, X1])]))


def test_joint_training_follows_the_datas_moments_less_the_machines():
    before, machine = tiny_machine(scale=0.5), tiny_machine(scale=0.5)
    batch, rng = as_batch(np.repeat([ALL[0], ALL[-1]], 200, axis=0)), np.random.default_rng(0)
    data = as_units(boltzmann.mean_field(machine, batch, 3))
    exact = softmax(minus_energy(machine, ALL))
    centre = data.mean(axis=0)
    products = np.cov(data.T, bias=True) - (ALL - centre).T * exact @ (ALL - centre)
    boltzmann.train_jointly(machine, [batch] * 100, [[1e-5] * 3] * 2, 3, rng)
    # The steps add up to a change of energy, which is linear and quadratic in the centred units.
    expected = (ALL - centre) @ (centre - exact @ ALL)
    for layers in [(X0, A0, B0, Z), (X1, A1, B1, Z)]:
        for lower, upper in pairwise(layers):
            below, above = (ALL - centre)[:, lower], (ALL - centre)[:, upper]
            expected += np.einsum("ni,ij,nj->n", below, products[lower, upper], above)
    found = 1e3 * (minus_energy(machine, ALL) - minus_energy(before, ALL))
    assert expected.std() > 0.08
    assert_allclose(found - found.mean(), expected - expected.mean(), atol=0.02)


def test_drawn_documents_keep_their_length():
    data, rng = np.float32([[3, 0, 40], [0, 0, 0], [0, 1, 0]]), np.random.default_rng(0)
    mean = boltzmann.visible_mean("counts", rng.standard_normal((3, 3), np.float32), data)
    assert_array_equal(boltzmann.draw("counts", mean, rng).sum(axis=1), [43, 0, 1])


def test_each_view_gets_the_units_that_suit_it(make_problem):
    X, Y = make_problem()
    words = np.where(Y[:, 0], [f"w{i % 9} w{i % 9} yes" for i in range(len(X))], "no")
    table = pd.DataFrame({"size": X[:, 0], "stars": X[:, 1].round(), "on": Y[:, 1], "text": words})
    parts = [(name, "passthrough", [name]) for name in ("size", "stars", "on")]
    views = ColumnTransformer([*parts, ("text", CountVectorizer(), "text")])
    model = MultimodalDBM(views=views, **QUICK).fit(table, Y)
    assert model.visible_units_ == ["gaussian", "gaussian", "binary", "counts"]
    assert np.isfinite(model.predict_proba(table)).all()


def test_an_absent_view_takes_its_pathway_out(make_problem):
    X, Y = make_problem()
    X[::3, 2:] = np.nan
    model = MultimodalDBM(views=[2, 3], **QUICK).fit(X, Y)
    before = model.predict_proba(X)
    for weight in fitted_model(model).predictor.machine["pathways"][1]["weights"]:
        weight += 1
    unchanged = (model.predict_proba(X) == before).all(axis=1)
    assert_array_equal(unchanged, np.isnan(X[:, 2]))
    with pytest.raises(ValueError, match="absent from every training row"):
        model.fit(X[::3], Y[::3])


def test_a_diverging_machine_is_named(make_problem):
    with pytest.raises(ValueError, match="Lower machine_rate"):
        MultimodalDBM(machine_rate=1e6, **QUICK).fit(*make_problem())
