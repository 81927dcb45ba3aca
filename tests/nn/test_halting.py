"""Adaptive depth against a loop over members, samples and mini-columns that really halts."""

import pytest
import torch

from sklearn_multix.nn import RandomSource
from sklearn_multix.nn._bundle import Bundle, BundleShape
from sklearn_multix.nn._groups import Grid, Ragged

M, H, D, LAYERS = 2, 5, 3, 5


def draw(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def make(n_columns=None, adaptive=True):
    shape = BundleShape(M, H, D, LAYERS, True, "mean", 0.0, adaptive)
    bundle = Bundle(shape, n_columns, RandomSource()).double()
    if adaptive:
        bundle.halting.weight.data = 2 * draw(*bundle.halting.weight.shape)
        bundle.halting.bias.data += 1 + 0.3 * draw(*bundle.halting.bias.shape)
    return bundle


def gated(state, both):
    gate = both[len(state) :].sigmoid()
    return gate * both[: len(state)].relu() + (1 - gate) * state


def literal(bundle, m, central, columns):
    """One sample's last states, its columns' layers, and its depth. ``columns`` is a dict."""
    layer, halting = bundle.layers[0], bundle.halting
    budgets, layers, depth = dict.fromkeys(columns, 1.0), dict.fromkeys(columns, 1), 1.0
    own = {i: 0 if layer.shared else i for i in columns}
    for _ in range(LAYERS - 1):
        for i in list(budgets):
            logit = halting.weight[m, own[i]] @ columns[i] + halting.bias[m, own[i], 0]
            budgets[i] = budgets[i] - 2 / (1 + (-logit).exp())
            if budgets[i] <= 0:
                del budgets[i]
        if not budgets:
            break
        drive = central @ layer.central.weight[m, :H] + layer.central.bias[m, 0]
        for i, h in columns.items():
            drive = drive + h @ layer.central.weight[m, H:].split(D)[own[i]] / len(columns)
        broadcast = central @ layer.broadcast.weight[m] + layer.broadcast.bias[m, 0]
        for i, budget in budgets.items():
            W = layer.column_weight[m] if layer.shared else layer.column_weight[m, i]
            moved = gated(columns[i], columns[i] @ W + broadcast.split(2 * D)[own[i]])
            columns[i] = budget * moved + (1 - budget) * columns[i]
            layers[i] += 1
        share = sum(budgets.values()) / len(columns)
        central, depth = share * gated(central, drive) + (1 - share) * central, depth + share
    return central, columns, layers, depth


@pytest.mark.parametrize("kind", ["shared", "unshared", "bags"])
def test_states_depths_and_gradients(kind):
    bundle, central = make(3 if kind == "unshared" else None), draw(M, 4, H, seed=1)
    if kind == "bags":
        groups, columns = Ragged(torch.tensor([1, 4, 2, 3]), 10), draw(M, 10, D, seed=2)
        places = [{i: (i,) for i in part.tolist()} for part in torch.arange(10).split([1, 4, 2, 3])]
    else:
        present = torch.tensor([[1, 1, 1], [1, 0, 1], [0, 0, 0], [1, 1, 1]]).bool()
        groups, columns = Grid(present), draw(M, 4, 3, D, seed=2)
        places = [{i: (row, i) for i in range(3) if present[row, i]} for row in range(4)]
    states = list(bundle.states(central, columns, groups))
    counts, depths = bundle.halting.count([h for _, h in states]), bundle.halting.collect()
    found, expected, seen = [], [], set()
    for m in range(M):
        for row, place in enumerate(places):
            start = {i: columns[m][at] for i, at in place.items()}
            top, last, layers, depth = literal(bundle, m, central[m, row], start)
            assert layers == {i: counts[m][at] for i, at in place.items()}
            seen |= set(layers.values())
            found += [states[-1][0][m, row], depths[m, row, None]]
            found += [states[-1][1][m][at] for at in place.values()]
            expected += [top, depth * top.new_ones(1), *last.values()]
    assert {1, LAYERS} < seen
    found, expected = torch.cat(found), torch.cat(expected)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(x.sin().sum(), [*bundle.parameters()]) for x in (found, expected))
    )


@pytest.mark.parametrize(("bias", "layer"), [(-50.0, -1), (50.0, 0)])
def test_the_extremes_are_fixed_depths(bias, layer):
    adaptive, start = make(), (draw(M, 4, H), draw(M, 4, 3, D), Grid())
    adaptive.halting.bias.data[:] = bias
    fixed = list(make(adaptive=False).states(*start))
    torch.testing.assert_close(adaptive(*start), fixed[layer])
