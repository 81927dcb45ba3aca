import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logit, softmax
from sklearn.metrics import roc_auc_score

from sklearn_multix import ColumnBundleClassifier, MultiInstanceCLB
from sklearn_multix.datasets import load_digit_tags
from tests.internals import predictor_of

SMALL = {"hidden_size": 16, "n_members": 2, "max_epochs": 3, "random_state": 0}


def mostly_zero(n_rows):
    return sparse.random(n_rows, 40, density=0.05, format="csr", random_state=0)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", ["dense", "sparse", "frame"])
def test_an_instance_scores_as_a_bag_of_one(container, data):
    X, Y = data
    X = {"dense": X, "sparse": mostly_zero(120), "frame": pd.DataFrame(X, columns=list("abcdef"))}[
        container
    ]
    bags = [X[start : start + 1 + start % 4] for start in range(100)]
    model = MultiInstanceCLB(**SMALL).fit(bags, Y[:100])
    scores = model.instance_scores(bags)
    assert [found.shape for found in scores] == [(bag.shape[0], 4) for bag in bags]
    for bag, found in zip(bags[:8], scores, strict=False):
        singles = [bag[row : row + 1] for row in range(bag.shape[0])]
        np.testing.assert_allclose(found, model.predict_proba(singles), atol=1e-6)


def test_instance_scores_find_the_digits():
    digits = load_digit_tags("bags")
    model = MultiInstanceCLB(n_members=1, max_epochs=15, random_state=0)
    scores = model.fit(digits.data[:450], digits.target[:450]).instance_scores(digits.data[450:])
    assert roc_auc_score(np.vstack(digits.instance_labels[450:]), np.vstack(scores)) > 0.9


@pytest.mark.parametrize("target", ["labels", "classes"])
def test_a_view_contributes_its_difference_from_the_mean(target, data):
    X, Y = data
    y = Y if target == "labels" else X[:, :3].argmax(axis=1)
    model = ColumnBundleClassifier(views=[2, 4], **SMALL).fit(X, y)
    means = X[(Y >= 0).any(axis=1) | (target == "classes")].mean(axis=0)
    contributions = model.view_contributions(X)
    for view, columns in enumerate(model.views_.values()):
        blank = X.copy()
        blank[:, columns] = means[columns]
        expected = logit(model.predict_proba(X)) - logit(model.predict_proba(blank))
        np.testing.assert_allclose(contributions[:, view], expected, atol=1e-6)


def test_a_sparse_view_contributes_its_difference_from_zero(data):
    X, Y = mostly_zero(120), data[1]
    model = ColumnBundleClassifier(views=[15, 25], **SMALL).fit(X, Y)
    blank = X.multiply(np.arange(40) >= 15).tocsr()
    expected = logit(model.predict_proba(X)) - logit(model.predict_proba(blank))
    np.testing.assert_allclose(model.view_contributions(X)[:, 0], expected, atol=1e-6)


def test_an_absent_view_contributes_nothing(data):
    X, Y = data
    X[:10, :2] = np.nan
    contributions = ColumnBundleClassifier(views=[2, 4], **SMALL).fit(X, Y).view_contributions(X)
    assert not contributions[:10, 0].any() and contributions[10:].all()


def test_contributions_need_views(data):
    with pytest.raises(ValueError, match="no views"):
        ColumnBundleClassifier(**SMALL).fit(*data).view_contributions(data[0])


def test_attention_is_the_softmax_of_the_paper_written_out(data):
    X, Y = data
    bags = [X[start : start + 1 + start % 4] for start in range(100)]
    model = MultiInstanceCLB(pooling="attention", scaling=None, **SMALL).fit(bags, Y[:100])
    weights = {
        name.removeprefix("input_bundle.").removeprefix("bundle.layers.0."): array
        for name, array in predictor_of(model).weights.items()
    }
    for bag, found in zip(bags[:8], model.attention_weights(bags), strict=False):
        columns = (bag @ weights["read_instance.weight"] + weights["read_instance.bias"]).clip(0)
        hidden = columns @ weights["attention_hidden.weight"] + weights["attention_hidden.bias"]
        scores = (np.tanh(hidden) @ weights["attention_score.weight"])[..., 0]
        np.testing.assert_allclose(found, softmax(scores, axis=1).mean(axis=0), atol=1e-6)


@pytest.mark.parametrize("pooling", ["mean", "max", "attention"])
def test_the_views_that_are_present_share_the_pooling(pooling, data):
    X, Y = data
    X[:10, :2] = np.nan
    model = ColumnBundleClassifier(views=[2, 2, 2], pooling=pooling, n_layers=3, **SMALL)
    weights = model.fit(X, Y).attention_weights(X)
    assert weights.shape == (120, 3) and not weights[:10, 0].any()
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert np.allclose(weights[10:], 1 / 3) == (pooling == "mean")


def test_attention_needs_something_pooled(data):
    with pytest.raises(ValueError, match="no views"):
        ColumnBundleClassifier(**SMALL).fit(*data).attention_weights(data[0])
    with pytest.raises(ValueError, match="n_layers=2"):
        MultiInstanceCLB(n_layers=1, **SMALL).fit(*data).attention_weights(data[0])
