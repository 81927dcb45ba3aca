"""Each head's loss against SciPy's distributions, a cell at a time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax, xlogy
from scipy.stats import bernoulli, norm

from sklearn_multix._heads import LabelHead, MixedHead, NumberHead, SoftHead

rng = np.random.default_rng(0)
GAPS = rng.random((20, 3)) < 0.3
WEIGHTS = rng.random((20, 3))


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    rng.bit_generator.state = np.random.default_rng(1).bit_generator.state


def loss_of(head, codes, logits):
    values, observed = head.columns(codes)
    parts = logits, values.astype(float), observed * head.per_column(WEIGHTS)
    return head.loss(*map(torch.tensor, parts)).numpy()


def gaussian(numbers, means):
    """Of the standardised numbers, without the constant."""
    standard = (numbers - np.nanmean(numbers, axis=0)) / np.nanstd(numbers, axis=0)
    return norm.logpdf(0) - norm.logpdf(standard, means)


def test_numbers():
    y = np.where(GAPS, np.nan, rng.normal(size=(20, 3)) * [1, 1e6, 1e-6] - 1)
    (head, codes), logits = NumberHead.read(y), rng.normal(size=(20, 3))
    head = head.measured(codes, np.ones(20))
    expected = np.nansum(WEIGHTS * gaussian(y, logits), axis=1)
    np.testing.assert_allclose(loss_of(head, codes, logits), expected)


def test_fractions():
    y, logits = np.where(GAPS, np.nan, rng.integers(5, size=(20, 3)) / 4), rng.normal(size=(20, 3))
    cells = -xlogy(y, expit(logits)) - xlogy(1 - y, expit(-logits))
    np.testing.assert_allclose(
        loss_of(*SoftHead.read(y), logits), np.nansum(WEIGHTS * cells, axis=1)
    )


@pytest.mark.parametrize("size", [1, 10])
def test_labels_of_which_only_some_are_recorded(size):
    y, recall = rng.integers(2, size=(20, 3)), np.array([0.2, 0.7, 1.0])
    logits = size * rng.uniform(-1.5, 1.5, size=(20, 3))
    head, codes = LabelHead.read(np.where(GAPS, -1, y))
    head = replace(head, recall=recall)
    cells = -bernoulli.logpmf(y, recall * expit(logits))
    expected = (WEIGHTS * cells * ~GAPS).sum(axis=1)
    np.testing.assert_allclose(loss_of(head, codes, logits), expected, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(head.adjust(head.inverse_link(logits)), expit(logits), atol=1e-6)


def test_a_mixture():
    kinds, flags, numbers = rng.integers(3, size=20), rng.integers(2, size=20), rng.normal(size=20)
    y = pd.DataFrame({"kind": np.array(list("abc"))[kinds], "size": numbers, "flag": flags})
    (head, codes), logits = MixedHead.read(y.mask(GAPS)), rng.normal(size=(20, 6))
    cells = [
        -np.log(softmax(logits[:, :3], axis=1)[range(20), kinds]),
        gaussian(np.where(GAPS[:, 1], np.nan, numbers), logits[:, 3]),
        -bernoulli.logpmf(flags, expit(logits[:, 5] - logits[:, 4])),
    ]
    expected = np.where(GAPS, 0, WEIGHTS * np.column_stack(cells)).sum(axis=1)
    np.testing.assert_allclose(loss_of(head.measured(codes, np.ones(20)), codes, logits), expected)
