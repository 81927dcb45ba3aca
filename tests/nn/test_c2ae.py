"""C2AE and the losses against literal loops."""

import itertools

import pytest
import torch

from sklearn_multix import C2AEClassifier
from sklearn_multix._heads import LabelHead
from sklearn_multix._learners.network.defaults import Problem
from sklearn_multix._learners.network.outputs import Target
from sklearn_multix.nn import (
    C2AE,
    alignment_loss,
    class_cross_entropy,
    encode_missing_labels,
    label_cross_entropy,
    pairwise_ranking_loss,
)

Y = torch.tensor(
    [[1, 0, 0, 1, 0], [1, -1, 0, 0, -1], [1, 1, 1, -1, 1], [0, 0, -1, 0, 0], [-1, -1, -1, -1, -1]]
)
OBSERVED = (Y >= 0).double()
# Ones under the mask must not matter.
POSITIVE = (Y != 0).double()


def random(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator, dtype=torch.float64, requires_grad=True)


def assert_same(actual, expected, *inputs):
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(
            torch.autograd.grad(value.sum(), inputs, retain_graph=True, materialize_grads=True)
            for value in (actual, expected)
        )
    )


def literal_ranking(scores, y):
    pairs = list(itertools.product(torch.where(y == 1)[0], torch.where(y == 0)[0]))
    return sum(((scores[q] - scores[p]).exp() / len(pairs) for p, q in pairs), 0 * scores.sum())


def literal_likelihood(logits, y):
    terms = (
        z.sigmoid() if value else 1 - z.sigmoid()
        for z, value in zip(logits[y >= 0], y[y >= 0], strict=True)
    )
    return -sum((term.log() for term in terms), 0 * logits.sum())


def literal_alignment(zx, zy, weight):
    n, size = zx.shape
    loss = sum((a - b).square().sum() for a, b in zip(zx, zy, strict=True)) / n
    for code, i, j in itertools.product((zx, zy), range(size), range(size)):
        loss = loss + weight * (sum(z[i] * z[j] for z in code) / n - int(i == j)) ** 2
    return loss


@pytest.mark.parametrize(
    ("loss", "literal"),
    [(pairwise_ranking_loss, literal_ranking), (label_cross_entropy, literal_likelihood)],
)
def test_row_losses(loss, literal):
    scores = random(5, 5)
    expected = torch.stack([literal(row, y) for row, y in zip(scores, Y, strict=True)])
    assert_same(loss(scores, POSITIVE, OBSERVED), expected, scores)


def test_class_cross_entropy_skips_an_unknown_output():
    logits = random(2, 5)
    positive = torch.tensor([[0, 1, 0, 0, 1], [1, 0, 1, 0, 0]]).double()
    observed = torch.tensor([[1, 1, 1, 1, 1], [0, 0, 1, 1, 1]]).double()
    odds = logits.exp()
    first = odds[0, 1] / odds[0, :2].sum() * odds[0, 4] / odds[0, 2:].sum()
    expected = -torch.stack([first, odds[1, 2] / odds[1, 2:].sum()]).log()
    assert_same(class_cross_entropy(logits, positive, observed, [2, 3]), expected, logits)


def test_ranking_loss_is_finite_and_still_teaches_for_huge_scores():
    scores = (1e4 * (1 - 2 * POSITIVE)).float().requires_grad_()
    loss = pairwise_ranking_loss(scores, POSITIVE.float(), OBSERVED.float())
    loss.sum().backward()
    assert loss.isfinite().all() and scores.grad.isfinite().all()
    assert scores.grad[0, 0] < 0 < scores.grad[0, 1]


def test_alignment_matches_loops_and_ignores_batch_size():
    zx, zy = random(6, 3), random(6, 3, seed=1)
    expected = literal_alignment(zx, zy, 0.5)
    assert_same(alignment_loss(zx, zy, 0.5), expected, zx, zy)
    assert_same(alignment_loss(zx.repeat(4, 1), zy.repeat(4, 1), 0.5), expected, zx, zy)


def test_alignment_leaves_out_rows_without_a_share():
    zx, zy = random(6, 3), random(6, 3, seed=1)
    shares = torch.tensor([0.25, 0.25, 0.25, 0.25, 0, 0]).double()
    assert_same(alignment_loss(zx, zy, 2, shares), literal_alignment(zx[:4], zy[:4], 2), zx, zy)


def test_encoding_of_missing_labels():
    expected = [
        [1, -2 / 3, -2 / 3, 1, -2 / 3],
        [1, 0, -1 / 2, -1 / 2, 0],
        [1, 1, 1, 0, 1],
        [0, 0, 0, 0, 0],
        [0, 0, 0, 0, 0],
    ]
    encoded = encode_missing_labels(POSITIVE, OBSERVED)
    torch.testing.assert_close(encoded, torch.tensor(expected, dtype=torch.float64))


@pytest.mark.parametrize("feature_loss", [0.0, 3.0])
def test_whole_objective(feature_loss):
    net, x = C2AE(4, 5, 3, n_members=2, hidden_size=6).double(), random(5, 4)

    def through(stack, m, row):
        *hidden, last = (layer for layer in stack if hasattr(layer, "weight"))
        for layer in hidden:
            row = row @ layer.weight[m] + layer.bias[m, 0]
            row = torch.maximum(row, 0.1 * row)
        return row @ last.weight[m] + last.bias[m, 0]

    def literal(m):  # eq. 1
        zx = torch.stack([through(net.feature_encoder, m, row) for row in x])
        encoded = encode_missing_labels(POSITIVE, OBSERVED)
        zy = torch.stack([through(net.label_encoder, m, row) for row in encoded])
        loss = literal_alignment(zx, zy, 0.5)
        for row, y in enumerate(Y):
            ranking = literal_ranking(through(net.decoder, m, zy[row]), y)
            likelihood = literal_likelihood(through(net.decoder, m, zx[row]), y)
            loss = loss + (7 * ranking + feature_loss * likelihood) / len(Y)
        return loss

    for weight in net.parameters():
        weight.data += 0.1 * random(*weight.shape).detach()
    target = Target(
        POSITIVE, OBSERVED, OBSERVED, torch.full((2, 5), 0.2, dtype=x.dtype), LabelHead(range(5))
    )
    problem = Problem("matrix", 5, [4], False, 5, [], has_unknown=True)
    settings = {"feature_loss": feature_loss, "alpha": 7, "orthogonality": 0.5}
    losses, _ = C2AEClassifier._design.loss(net, x, target, problem, settings)
    assert_same(losses, torch.stack([literal(0), literal(1)]), *net.parameters())
