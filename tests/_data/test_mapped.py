"""Memory-mapped arrays against the same arrays in memory. Blocks and samples are made tiny."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

from sklearn_multix import (
    ColumnBundleClassifier,
    ColumnBundleRegressor,
    MultixClassifier,
    MultixRegressor,
)
from sklearn_multix._data import mapped
from sklearn_multix._data.folds import FoldPlan
from sklearn_multix._data.labels import as_label_matrix
from tests.internals import inputs_of, task_of

pytestmark = pytest.mark.filterwarnings("ignore:On held-out rows")

QUICK = {"max_epochs": 1, "hidden_size": 8, "n_members": 1, "random_state": 0}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 8))
Y = np.where(RNG.random((400, 4)) < 0.1, -1, X[:, :4] > 0)
GAPS = np.where(RNG.random(X.shape) < 0.1, np.nan, X)
GAPS[::7, :3] = np.nan
WIDE = sparse.csr_array(np.pad(GAPS * (np.abs(X) > 1), ((0, 0), (3000, 0))))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(mapped, "_BLOCK_CELLS", 300)
    monkeypatch.setattr(mapped, "_FEWEST_SAMPLED", 10)
    monkeypatch.setattr(mapped, "_MOST_SAMPLED", 150)


@pytest.fixture
def on_disk(tmp_path):
    def stored(array):
        if sparse.issparse(array):
            parts = tuple(map(stored, (array.data, array.indices, array.indptr)))
            return sparse.csr_array(parts, shape=array.shape)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    return stored


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("features", "y", "views"),
    [(GAPS, Y, [3, 5]), (WIDE, sparse.csr_array(Y), None), (X, X.argmax(axis=1), None)],
)
def test_a_mapped_fit_is_the_fit_in_memory(on_disk, features, y, views):
    model = ColumnBundleClassifier(views=views, threshold=0.5, **QUICK)
    weights = np.arange(400) % 9 > 0
    expected = clone(model).fit(features, y, weights).predict_proba(features)
    features = on_disk(features)
    model.fit(features, on_disk(y), weights)
    assert inputs_of(model, features).parts[0].is_mapped
    np.testing.assert_allclose(model.predict_proba(features), expected, atol=1e-5)


@pytest.mark.usefixtures("small_blocks")
def test_mapped_numbers_give_the_fit_in_memory(on_disk):
    model, y = ColumnBundleRegressor(**QUICK), 5 + 3 * GAPS[:, :4]
    expected = clone(model).fit(X, y).predict(X)
    np.testing.assert_allclose(model.fit(on_disk(X), on_disk(y)).predict(X), expected, atol=1e-5)


@pytest.mark.usefixtures("small_blocks")
def test_errors_in_mapped_labels_are_those_of_the_whole(on_disk):
    wrong = Y.copy()
    wrong[390, 2] = 2
    with pytest.raises(ValueError, match="row 390, column 2"):
        as_label_matrix(on_disk(wrong))
    signs = np.where(Y == 1, 1, -1)
    with pytest.raises(ValueError, match="ambiguous"):
        as_label_matrix(on_disk(signs))
    signs[-1] = 0
    assert np.array_equal(as_label_matrix(on_disk(signs)), signs)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("y", [Y, X.argmax(axis=1)])
def test_labels_stay_out_of_memory_and_few_rows_are_held_out(on_disk, monkeypatch, y):
    monkeypatch.setattr(mapped, "_FEWEST_SCORED", 10)
    monkeypatch.setattr(mapped, "_MOST_SCORED", 25)
    model = ColumnBundleClassifier()
    inputs, targets = task_of(model, on_disk(X), y).training
    assert all(map(mapped.is_mapped, (targets.values, targets.observed, targets.matrix)))
    assert list(map(len, FoldPlan(inputs, targets, None).held_out(0.5, 2, 0))) == [25, 25]


@pytest.mark.usefixtures("small_blocks")
def test_a_blend_gives_learners_that_copy_a_sample(on_disk):
    features = on_disk(X)
    learners = ["linear", ("own", LogisticRegression())]
    model = MultixClassifier(learners, threshold="f1_micro", random_state=0).fit(features, Y)
    assert [row["status"] for row in model.leaderboard_] == ["fitted on 150 rows"] * 2
    found = model.predict_proba(features)
    np.testing.assert_allclose(found, model.predict_proba(X))
    assert roc_auc_score(X[:, :4] > 0, found) > 0.95

    numbers = X[:, 0] + np.exp(X[:, 1] / 2) * RNG.normal(size=400) / 10
    model = MultixRegressor(["linear"], random_state=0).fit(features, numbers)
    found = model.predict(features, return_std=True)
    np.testing.assert_allclose(found, model.predict(X, return_std=True))
    assert r2_score(numbers, found[0]) > 0.9
