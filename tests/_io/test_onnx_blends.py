"""Each learner of the blends, and models that were updated."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_multix import (
    ColumnBundleClassifier,
    ColumnBundleRegressor,
    MultixClassifier,
    MultixRegressor,
    export_onnx,
    update,
)
from sklearn_multix._model.estimator import fitted_model
from sklearn_multix.baselines import (
    BinaryRelevance,
    PrototypeKernelRidge,
    SetKernelRidge,
    TunedKernelRidge,
)
from sklearn_multix.estimators import _roster
from tests.internals import shrink_networks

QUICK = {
    "max_epochs": 3,
    "hidden_size": 8,
    "n_members": 1,
    "n_layers": 1,
    "learning_rate": 0.05,
    "random_state": 0,
}
RNG = np.random.default_rng(0)
# With one decimal, values are tied and are not exact in float32.
X = RNG.normal(size=(60, 4)).round(1)
Y = np.column_stack([X[:, 0] > 0, X[:, 1] > X[:, 2], np.zeros(60)]).astype(int)
Y[::7, 1] = -1
NUMBERS = np.column_stack([X[:, 0] + X[:, 1] ** 2, np.ones(60), X[:, 2]])
NUMBERS[::7, 2] = np.nan
WORDS = sparse.csr_matrix(np.hstack([RNG.poisson(0.02, (60, 400)), X > 0.5]).astype(float))
BAGS = [(row + RNG.normal(size=(1 + at % 4, 4)) / 3).astype(np.float32) for at, row in enumerate(X)]
BAGS = [bag.astype(float) for bag in BAGS]


@pytest.fixture(autouse=True)
def small_learners(monkeypatch):
    shrink_networks(monkeypatch, **QUICK)
    monkeypatch.setattr("sklearn_multix._learners.boosting._MOST_ROUNDS", 5)
    monkeypatch.setattr("sklearn_multix._learners.forest._MOST_TREES", 15)


@pytest.fixture
def agrees(agrees):
    return partial(agrees, training_rows=True)


def fitted(kind, learners, X, y, **options):
    model = kind(learners=learners, random_state=0, **options).fit(X, y)
    assert all(entry["weight"] > 0 for entry in model.leaderboard_)
    return model


@pytest.mark.parametrize("name", _roster.FOR_LABELS)
def test_every_learner_for_labels_exports(agrees, name):
    agrees(fitted(MultixClassifier, [name], BAGS, Y), [bag + 0.125 for bag in BAGS])


@pytest.mark.parametrize("name", _roster.FOR_NUMBERS)
def test_every_learner_for_numbers_exports(agrees, name):
    agrees(fitted(MultixRegressor, [name], X, NUMBERS), X[::-1] * [1, -1, 1, 1], 1e-4)


def test_blends_of_sparse_features(agrees):
    learners = ["kernel", "linear", "extra_trees"]
    model = MultixClassifier(learners=learners, random_state=0).fit(WORDS, Y[:, 0])
    agrees(model, WORDS * 2, sparse=True)
    model = MultixRegressor(learners=learners, random_state=0).fit(WORDS, X[:, 0])
    agrees(model, WORDS * 2)


def test_a_hashed_vocabulary_comes_compressed(agrees):
    wide = sparse.hstack([sparse.csr_matrix((60, 20_000)), WORDS], "csr")
    served = agrees(fitted(MultixClassifier, ["linear"], wide, Y), wide.tocsc())
    assert [given.name for given in served.session.get_inputs()] == ["data", "indices", "indptr"]


def test_the_network_stands_in_for_absent_views(agrees):
    model = MultixRegressor(["linear", "network"], views=[1, 1, 2], random_state=0).fit(X, NUMBERS)
    assert fitted_model(model).predictor.usual.all()
    agrees(model, np.where(X > 0.5, np.nan, X), 1e-4)


def test_a_blend_of_absent_views_and_categories(agrees):
    table = pd.DataFrame(X, columns=list("abcd")).assign(e=np.where(Y[:, 0], "x", "y"))
    table.iloc[::4, :2] = np.nan
    classes = (X[:, 2] > 0) + (X[:, 3] > 0) * 1
    agrees(fitted(MultixClassifier, ["kernel", "network"], table, classes, views=[2, 3]), table)


@pytest.mark.parametrize(
    ("kind", "features"),
    [
        (TunedKernelRidge, X),
        (TunedKernelRidge, WORDS),
        (SetKernelRidge, BAGS),
        (PrototypeKernelRidge, BAGS),
    ],
    ids=["dense", "sparse", "bags", "prototypes"],
)
def test_every_kernel_that_may_be_chosen(agrees, monkeypatch, kind, features):
    monkeypatch.setattr("sklearn_multix._learners.kernel_ridge._KERNELS_KEPT", 99)
    model = kind(random_state=0).fit(features, Y)
    assert len(model.kernels_) > 2
    found = agrees(model, features).outputs(features)["scores"]
    np.testing.assert_allclose(found, model.decision_function(features), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "y", "learner"),
    [
        (MultixClassifier, Y, make_pipeline(StandardScaler(), LogisticRegression())),
        (MultixClassifier, Y[:, 0], LinearSVC()),
        (MultixClassifier, Y, make_pipeline(StandardScaler(), ColumnBundleClassifier(**QUICK))),
        (MultixRegressor, NUMBERS, Ridge()),
        (MultixRegressor, NUMBERS, ColumnBundleRegressor(**QUICK)),
    ],
)
def test_a_learner_of_the_users_own(agrees, kind, y, learner):
    gappy = np.where(X > 1.5, np.nan, X)
    model = kind(learners=[("own", learner)], random_state=0).fit(gappy, y, X_val=X, y_val=y)
    assert model.leaderboard_[0]["weight"] == 1
    agrees(model, gappy)


def test_binary_relevance_through_skl2onnx(agrees, tmp_path):
    agrees(BinaryRelevance(DecisionTreeClassifier(random_state=0)).fit(X, Y), X)
    with pytest.raises(ValueError, match=r"DummyClassifier cannot be exported.*fit without"):
        export_onnx(BinaryRelevance(DummyClassifier()).fit(X, Y), tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "model", [ColumnBundleClassifier(**QUICK), MultixClassifier(["kernel"], random_state=0)]
)
def test_later_rows_and_labels(agrees, model):
    tags = pd.DataFrame(Y[:, :2], columns=["a", "b"]).assign(c=1 * (X[:, 3] > 0))
    grown = update(model.fit(X[:35], tags[["a", "b"]][:35]), X[20:], tags[20:])
    assert agrees(grown, X).label_names_.tolist() == ["a", "b", "c"]


def test_later_rows_of_numbers(agrees):
    model = MultixRegressor(["linear"], random_state=0).fit(X[:35], NUMBERS[:35])
    agrees(update(model, X[20:], NUMBERS[20:]), X, 1e-4)
