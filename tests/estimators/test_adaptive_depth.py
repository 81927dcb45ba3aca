import pickle

import numpy as np
import pytest
from scipy import sparse

from sklearn_multix import (
    ColumnBundleClassifier,
    ColumnBundleRegressor,
    MultiInstanceCLB,
    load,
    save,
)

SMALL = {"hidden_size": 8, "column_size": 4, "n_members": 2, "n_layers": 5, "random_state": 0}
ADAPTIVE = {**SMALL, "adaptive_depth": True, "learning_rate": 0.05, "max_epochs": 3}


def test_a_dearer_layer_is_used_less_and_samples_differ(data):
    X, Y = data
    options = {**ADAPTIVE, "max_epochs": 8, "early_stopping": False}
    free, dear = (
        ColumnBundleClassifier(ponder_cost=cost, **options).fit(X, Y).layers_used(X)["outputs"]
        for cost in (0, 1)
    )
    assert free.shape == Y.shape
    assert free.std(axis=0).min() > 0
    assert 1 <= dear.mean() < free.mean() - 1


def test_a_sample_is_answered_alike_alone_sparse_and_after_saving(data, tmp_path):
    X, Y = data
    model = ColumnBundleClassifier(**ADAPTIVE).fit(X, Y)
    expected = model.predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(sparse.csr_array(X[7:8])), expected[7:8])
    save(model, tmp_path / "model.multix")
    for copy in (load(tmp_path / "model.multix"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_proba(X), expected)
        np.testing.assert_equal(copy.layers_used(X), model.layers_used(X))


def test_views_and_bags_have_layers_of_their_own(data):
    X, Y = data
    bags = [X[row : row + 1 + row % 3] for row in range(100)]
    used = MultiInstanceCLB(**ADAPTIVE).fit(bags, Y[:100, 0] > 0).layers_used(bags)
    assert list(used) == ["inputs"]
    assert list(map(len, used["inputs"])) == list(map(len, bags))
    X[::4, :2] = np.nan
    used = ColumnBundleRegressor(views=[2, 4], **ADAPTIVE).fit(X, X[:, 3:]).layers_used(X)
    np.testing.assert_array_equal(used["inputs"] == 0, np.isnan(X[:, 1:3]))
    assert used["outputs"].shape == (len(X), 3)


@pytest.mark.parametrize("options", [{"n_layers": 3}, {"n_layers": 1, "adaptive_depth": True}])
def test_a_fixed_depth_is_used_in_full(data, options):
    model = ColumnBundleClassifier(**SMALL | options, max_epochs=1).fit(*data)
    assert (model.layers_used(data[0])["outputs"] == options["n_layers"]).all()


def test_it_cannot_be_switched_on_in_further_training(data):
    model = ColumnBundleClassifier(**SMALL, max_epochs=1).fit(*data)
    with pytest.raises(ValueError, match=r"adaptive_depth.*changed"):
        model.set_params(adaptive_depth=True).partial_fit(*data)
