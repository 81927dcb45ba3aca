"""Each kind of y, with its probabilities, thresholds and score."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import f1_score

from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, MultiInstanceCLB


def test_label_matrix(make, data):
    X, Y = data
    model = make(max_epochs=15, learning_rate=0.03).fit(X, pd.DataFrame(Y, columns=list("abcd")))
    predicted = model.predict(X)
    assert_array_equal(predicted, model.predict_proba(X) > model.thresholds_)
    assert (predicted == Y)[Y >= 0].mean() > 0.82
    assert model.label_names_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="differ from the labels"):
        model.score(X, pd.DataFrame(Y, columns=list("dcbz")))


def test_score_is_subset_accuracy_over_observed_cells(make, data):
    X, Y = data
    model = make().fit(X, Y)
    truth = model.predict(X[:4])
    truth[0, 0] ^= 1
    truth[1, 1:] = truth[2] = -1
    assert model.score(X[:4], truth) == pytest.approx(2 / 3)
    assert model.score(X[:4], truth, sample_weight=[2, 1, 9, 1]) == pytest.approx(0.5)


@pytest.mark.parametrize("classes", [[-1, 1], ["ash", "elm", "oak"]])
def test_classes(make, data, classes):
    X = data[0]
    y = np.array(classes)[X[:, : len(classes)].argmax(axis=1)]
    model = make(max_epochs=15, learning_rate=0.03).fit(X, y)
    assert model.classes_.tolist() == classes
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, y) > 0.8


@pytest.mark.parametrize("estimator", [ColumnBundleClassifier, MultiInstanceCLB])
def test_several_multi_class_outputs(estimator, data):
    X = data[0]
    y = pd.DataFrame({"tree": np.array(["ash", "elm", "oak"])[X[:, :3].argmax(axis=1)]})
    y["sign"] = np.where(X[:, 4] > 0, 1, -1)
    partly = y.mask(np.random.default_rng(0).random(y.shape) < 0.2)
    model = estimator(target_type="multiclass-multioutput", n_members=2, random_state=0)
    model.set_params(hidden_size=32, max_epochs=20, learning_rate=0.02)
    assert [p.shape for p in model.fit(X, partly).predict_proba(X)] == [(120, 3), (120, 2)]
    assert (model.predict(X) == y.to_numpy()).mean() > 0.8
    assert model.score(X, partly) > 0.7


def test_constant_labels_keep_their_columns(make, data):
    X, Y = data
    Y = np.column_stack([Y, np.tile([0, 1, -1], (120, 1))])
    with pytest.warns(UserWarning, match=r"never observed.*\[6\]"):
        model = make(threshold="f1_micro").fit(X, Y)
    probabilities = model.predict_proba(X)[:, 4:]
    assert (probabilities == probabilities[0]).all()
    assert (model.predict(X)[:, 4:] == [0, 1, 0]).all()


def test_probabilities_never_reach_zero_or_one(make, data):
    X, Y = data
    probabilities = make(scaling=None).fit(X, Y).predict_proba(1e6 * X)
    assert probabilities.min() > 0 and probabilities.max() < 1


@pytest.fixture(scope="module")
def rare():
    """Rare labels whose true probabilities are known."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4))
    truth = expit(1.5 * X[:, :3] - [3, 2, 1])
    return X, (rng.random(truth.shape) < truth).astype(int), truth


@pytest.mark.parametrize("class_weight", ["log", "balanced"])
def test_class_weights_are_undone(rare, class_weight):
    X, Y, truth = rare
    options = {
        "calibrate": False,
        "dropout": 0,
        "input_dropout": 0,
        "n_members": 1,
        "max_epochs": 12,
    }
    model = ColumnBundleClassifier(class_weight=class_weight, random_state=0, **options).fit(X, Y)
    assert np.abs(model.predict_proba(X) - truth).mean() < 0.03


def test_ranking_scores_become_probabilities(rare):
    X, Y, truth = rare
    model = C2AEClassifier.from_paper(hidden_size=32, max_epochs=30, random_state=0).fit(X, Y)
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.mean(axis=0), truth.mean(axis=0), atol=0.04)
    assert np.abs(probabilities - truth).mean() < np.abs(truth.mean(axis=0) - truth).mean()


def test_sample_weights_move_the_probabilities(make, data):
    X = np.tile(data[0], (2, 1))
    y = np.repeat([0, 1], 120)
    model = make(max_epochs=20, early_stopping=False).fit(X, y, np.where(y, 4, 1))
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("average", ["micro", "macro", "samples"])
def test_thresholds_are_tuned_on_the_validation_rows(rare, average):
    X, Y, _ = rare
    model = ColumnBundleClassifier(threshold=f"f1_{average}", max_epochs=3, random_state=0)
    model.fit(X[:500], Y[:500], X_val=X[500:1000], y_val=Y[500:1000])
    probabilities = model.predict_proba(X[500:1000])

    def f1(threshold):
        return f1_score(Y[500:1000], probabilities > threshold, average=average, zero_division=0)

    assert f1(model.thresholds_) >= max(map(f1, np.linspace(0.05, 0.95, 19))) - 0.01


def test_given_thresholds(make, data):
    X, Y = data
    thresholds = [0.1, 0.3, 0.5, 0.9]
    model = make(threshold=thresholds).fit(X, Y)
    assert_array_equal(model.predict(X), model.predict_proba(X) > thresholds)
    binary = make(threshold=0.2).fit(X, X[:, 0] > 1)
    assert_array_equal(binary.predict(X), binary.predict_proba(X)[:, 1] > 0.2)


@pytest.mark.parametrize("n_rows", [2, 9, 12])
def test_tiny_data_trains(make, n_rows):
    X = np.linspace(-1, 1, n_rows)[:, None]
    Y = np.hstack([X > 0, X < 0])
    model = make(threshold="f1_micro", max_epochs=50, learning_rate=0.02, n_members="auto").fit(
        X, Y
    )
    assert model.predict([[-1], [1]]).tolist() == [[0, 1], [1, 0]]


def test_nearly_unlabelled_data_trains(make):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    Y = np.where(rng.random(X.shape) < 0.04, X > 0, -1)
    model = make(max_epochs=50, learning_rate=0.02, n_members="auto").fit(X, Y)
    assert (model.predict(X) == (X > 0)).mean() > 0.8
