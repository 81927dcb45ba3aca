import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score

from sklearn_multix import MultiInstanceCLB


def make_bags(n=60, seed=0, density=1.0):
    rng = np.random.default_rng(seed)
    shapes = [(size, 5) for size in rng.integers(1, 9, n)]
    bags = [rng.normal(size=shape) * (rng.random(shape) < density) for shape in shapes]
    return bags, np.array([bag[:, :3].max(axis=0) > 1 for bag in bags]).astype(int)


def bundle(**options):
    small = {"hidden_size": 16, "n_members": 2, "max_epochs": 3, "random_state": 0}
    return MultiInstanceCLB(**{**small, **options})


@settings(max_examples=3)
@pytest.mark.parametrize("pooling", ["mean", "max", "attention"])
@given(seed=st.integers(0, 2**16))
def test_neither_instance_order_nor_batch_company_matters(pooling, seed):
    bags, Y = make_bags(seed=seed)
    model = bundle(pooling=pooling).fit(bags, Y)
    expected = model.predict_proba(bags)
    shuffled = [np.random.default_rng(seed).permutation(bag) for bag in bags]
    assert_allclose(model.predict_proba(shuffled), expected, atol=1e-12)
    assert_allclose(model.predict_proba([bags[7], np.ones((500, 5))])[0], expected[7], atol=1e-12)
    assert_allclose(model.fit(shuffled, Y).predict_proba(bags), expected, atol=1e-4)


@pytest.mark.parametrize("density", [0.08, 1.0])
def test_every_container_agrees(density):
    bags, Y = make_bags(density=density)
    expected = bundle().fit(bags, Y).predict_proba(bags)
    for given_bags in (
        pd.Series(bags, index=range(100, 160)),
        pd.Series(bags).to_numpy(),
        [bag.tolist() for bag in bags],
        [sparse.csr_array(bag) for bag in bags],
    ):
        assert_allclose(bundle().fit(given_bags, Y).predict_proba(given_bags), expected, atol=1e-6)


def test_arrays_are_bags_of_one_size():
    cube = np.random.default_rng(0).normal(size=(30, 4, 5))
    model = bundle().fit(cube, np.arange(30) % 2)
    assert_array_equal(model.predict_proba(cube), model.predict_proba(list(cube)))
    assert_array_equal(model.predict_proba(cube[:, 0]), model.predict_proba(cube[:, :1]))


def test_one_instance_can_decide_a_bag():
    bags, Y = make_bags(n=240)
    model = MultiInstanceCLB(n_members=1, max_epochs=30, random_state=0)
    assert cross_val_score(model, bags, Y[:, 0], cv=2).mean() > 0.85


@pytest.mark.parametrize(
    ("bag", "message"),
    [
        (np.empty((0, 5)), "Bag 4 is empty"),
        ([], "Bag 4 is empty"),
        (np.ones((2, 3)), "Bag 4 has 3 features"),
        (np.ones(5), "Bag 4 has shape"),
        (np.full((2, 5), np.inf), "infinity"),
    ],
)
def test_bad_bags(bag, message):
    bags, Y = make_bags()
    bags[4] = bag
    with pytest.raises(ValueError, match=message):
        bundle().fit(bags, Y)
