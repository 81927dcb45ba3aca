import torch

from sklearn_multix.nn import RandomSource, ViewBatch
from sklearn_multix.nn._input_bundles import drop_views
from sklearn_multix.nn._layers import Dropout


def kept(present, dropout):
    return drop_views(ViewBatch([], present), dropout).present


def test_a_sample_keeps_some_of_its_own_views():
    present = torch.rand(500, 4, generator=torch.Generator().manual_seed(0)) < 0.5
    left = kept(present, Dropout(0.9, RandomSource()))
    assert (left <= present).all() and (left.any(1) == present.any(1)).all()
    assert (left != present).any()
    assert kept(present, Dropout(0.9, RandomSource()).eval()) is present


def test_the_numbers_of_views_left_follow_the_closed_form():
    left = kept(torch.ones(40_000, 3, dtype=torch.bool), Dropout(0.5, RandomSource()))
    # At a rate with density 2r, 0 to 3 views are left with chances 0.4, 0.3, 0.2 and 0.1.
    expected = torch.tensor([0, 0.5 * 0.7, 0.5 * 0.2, 0.5 + 0.5 * 0.1])
    assert torch.allclose(left.sum(1).bincount() / len(left), expected, atol=0.01)
    assert left.float().mean(0).std() < 0.01
