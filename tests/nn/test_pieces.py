import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_multix._data.bags import cut_bags, offsets_of
from sklearn_multix.nn import BagBatch, RandomSource
from sklearn_multix.nn._bundle import BundleShape
from sklearn_multix.nn._input_bundles import BagBundle, drop_features
from sklearn_multix.nn._layers import Dropout
from sklearn_multix.nn._pieces import Piece, Pieces


@pytest.mark.parametrize("adaptive_depth", [False, True])
@pytest.mark.parametrize("pooling", ["mean", "max", "attention"])
def test_pieces_give_the_scores_and_gradients_of_the_whole(pooling, adaptive_depth):
    sizes = torch.tensor([1, 9, 2, 1])
    x = torch.tensor(np.random.default_rng(0).normal(size=(13, 3)))
    plan = [
        Piece(slice(ends[0], ends[-1]), bags, torch.tensor(np.diff(ends)))
        for bags, ends in cut_bags(offsets_of(sizes.numpy()), 4)
    ]
    shape = BundleShape(2, 6, 5, 4, True, pooling, 0.2, adaptive_depth)

    def results(instances):
        network = BagBundle(shape, 3, True, random := RandomSource(0)).double()
        batch = drop_features(BagBatch(instances, sizes), Dropout(0.3, random))
        scores, halting = network(batch), network.bundle.halting
        (scores.square().sum() + (halting.collect().sum() if halting else 0)).backward()
        return [scores, *(weight.grad for weight in network.parameters())]

    torch.testing.assert_close(results(Pieces(lambda p: x[p.rows], plan, sizes)), results(x))


@pytest.mark.parametrize("most", [1, 4, 7, 100])
def test_pieces_cover_every_instance_once(most):
    sizes = [1, 9, 3, 4, 20, 2]
    pieces = list(cut_bags(offsets_of(sizes), most))
    owners = [np.repeat(np.arange(6)[bags], np.diff(ends)) for bags, ends in pieces]
    assert_array_equal(np.concatenate(owners), np.repeat(np.arange(6), sizes))
    assert_array_equal(np.concatenate([np.arange(e[0], e[-1]) for _, e in pieces]), np.arange(39))
    assert max(map(len, owners)) <= most


def test_the_backward_pass_repeats_the_dropout_and_leaves_its_stream_alone():
    dropout, weight = Dropout(0.5, RandomSource(0)), torch.ones(1, 6, 50, requires_grad=True)
    plan = [Piece(slice(at, at + 3), slice(0, 1), torch.tensor([3])) for at in (0, 3)]
    pieces = Pieces(None, plan, torch.tensor([6]))
    pooled = pieces.pool(lambda p: (dropout(weight[:, p.rows]), None), "mean", dropout.random)
    generator = dropout.random.generator(weight.device)
    before = generator.get_state()
    pooled.sum().backward()
    assert_allclose(weight.grad.sum(1), pooled.detach()[:, 0], rtol=1e-6)
    assert generator.get_state().equal(before)
