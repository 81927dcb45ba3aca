"""Each network's graph against the network itself."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    ColumnBundleRegressor,
    MixedColumnBundle,
    MultiInstanceCLB,
    MultiInstanceRegressor,
)
from sklearn_multix._model.estimator import fitted_model
from tests.internals import predictor_of

QUICK = {
    "max_epochs": 2,
    "hidden_size": 8,
    "n_members": 2,
    "learning_rate": 0.03,
    "random_state": 0,
}
# Where the layers are beside the point, fewer of them export sooner.
SHALLOW = QUICK | {"n_layers": 1}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 6)) * [1, 10, 0.1, 1, 1, 1]
Y = (X[:, :4] > 0).astype(int)
WORDS = RNG.poisson(0.05, size=(80, 60)).astype(float)
WORDS[:, 0], WORDS[0, 1:] = 40 + X[:, 1], 0
SIZES = RNG.integers(1, 7, 80)
BAGS = [row + RNG.normal(size=(size, 6)) for row, size in zip(X, SIZES, strict=True)]
SPARSE_BAGS = [sparse.csr_array(RNG.poisson(0.05, size=(size, 60))) for size in SIZES]


def with_gaps(X, absent):
    X = X.copy()
    X[1::7, -1], X[::5, absent] = np.nan, np.nan
    X[3] = np.nan
    return X


@pytest.mark.parametrize(
    ("pooling", "shared"), [("mean", True), ("max", True), ("max", False), ("attention", False)]
)
def test_views_and_labels_under_each_pooling(agrees, pooling, shared):
    features = with_gaps(X, slice(2))
    # Tracing is slow, so only the default pooling gets a third layer.
    options = {"n_layers": 2 + (pooling == "mean"), "central_readout": shared}
    model = ColumnBundleClassifier(
        views=[2, 4], pooling=pooling, share_columns=shared, linear_path=True, **options, **QUICK
    )
    agrees(model.fit(features, Y), features)


@pytest.mark.parametrize(
    ("bags", "options"),
    [
        (BAGS, {}),
        (
            BAGS,
            {"pooling": "attention", "bag_extremes": False, "n_layers": 3, "share_layers": False},
        ),
        (SPARSE_BAGS, {"pooling": "mean"}),
    ],
)
def test_bags(agrees, bags, options):
    model = MultiInstanceCLB(**options, **QUICK).fit(bags, Y)
    served = agrees(model, bags, sparse=bags is SPARSE_BAGS)
    # A matrix is bags of one instance.
    found = served.predict_proba(bags[1])
    np.testing.assert_allclose(found, model.predict_proba(bags[1]), atol=1e-5)


@pytest.mark.parametrize("as_sparse", [False, True])
def test_mostly_zero_views_with_a_dense_column(agrees, as_sparse):
    features = WORDS.copy()
    features[::9, 50:] = np.nan
    model = ColumnBundleClassifier(views=[50, 10], **SHALLOW).fit(sparse.csr_array(features), Y)
    assert all(scaling["sparse"] for scaling in predictor_of(model).scalings)
    features[2, 0] = np.nan
    served = agrees(model, sparse.csr_array(features), sparse=as_sparse)
    nothing = np.zeros((1, 60))
    np.testing.assert_allclose(served.predict_proba(nothing), model.predict_proba(nothing), 1e-5)


@pytest.mark.parametrize("features", [X, sparse.csr_matrix(WORDS)], ids=["dense", "sparse"])
def test_c2ae(agrees, features):
    model = C2AEClassifier(threshold="f1_macro", linear_path=True, **QUICK)
    agrees(model.fit(features, Y), features)


def test_categories_and_gaps(agrees):
    table = pd.DataFrame(with_gaps(X, 0), columns=list("abcdef"))
    table["colour"] = np.where(Y[:, 0], "red", np.where(Y[:, 1], "blue", None))
    model = ColumnBundleClassifier(**SHALLOW).fit(table, Y)
    table.loc[1, "colour"] = "unseen"
    agrees(model, table)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (Y[:, 0] == 1, {"threshold": 0.45}),
        (np.array(["a", "b", "c"])[Y[:, :2].sum(axis=1)], {"class_weight": "log"}),
        (Y.cumsum(axis=1) * 3, {"target_type": "multiclass-multioutput"}),
        (
            pd.DataFrame({"a": Y[:, 0], "b": ["x", "y"] * 40}),
            {"target_type": "multiclass-multioutput"},
        ),
        (RNG.random((80, 1)), {"target_type": "soft"}),
        (np.column_stack([Y, np.zeros(80)]), {"label_recall": 0.6, "max_labels": 2}),
        (Y.cumprod(axis=1)[:, ::-1], {"hierarchy": {0: 1, 1: [2, 3]}, "threshold": [0, 1, 0, 0]}),
        (Y.cumprod(axis=1)[:, ::-1], {"hierarchy": {0: 1, 1: 2}, "min_labels": 3}),
    ],
)
def test_each_kind_of_target(agrees, y, options):
    agrees(ColumnBundleClassifier(**options, **SHALLOW).fit(X, y), X)


@pytest.mark.parametrize(
    ("kind", "features"), [(ColumnBundleClassifier, X), (MultiInstanceCLB, BAGS)]
)
def test_the_side_model_of_a_scarce_label(agrees, kind, features):
    labels = Y.copy()
    labels[20:, 3] = -1
    model = kind(**SHALLOW).fit(features, labels)
    assert fitted_model(model).predictor.columns.tolist() == [3]
    agrees(model, features)


def test_numbers_and_their_deviations(agrees):
    flat = agrees(ColumnBundleRegressor(**QUICK).fit(X, X[:, 0] + 5), X)
    assert list(flat.outputs(X)) == ["predictions", "std"]
    agrees(MultiInstanceRegressor(**SHALLOW).fit(BAGS, X[:, 2:4]), BAGS)


def test_mixed_targets(agrees):
    y = pd.DataFrame({"on": Y[:, 0] > 0, "size": X[:, 3], "site": ["a", "b", "c", "c"] * 20})
    served = agrees(MixedColumnBundle(**QUICK).fit(X, y), X)
    assert list(served.outputs(X)) == ["probabilities", "labels", "predictions", "std"]
