"""Known labels, and models that score only each row's candidates."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_multix import ColumnBundleClassifier, MultixClassifier, export_onnx
from sklearn_multix.baselines import BinaryRelevance

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4))
HIDDEN = RNG.random(400) < 0.5
Y = pd.DataFrame({"a": HIDDEN, "b": HIDDEN ^ (RNG.random(400) < 0.1), "c": HIDDEN & (X[:, 0] > 0)})
Y = Y.astype(int)


@pytest.mark.parametrize("hierarchy", [None, {"c": "a"}])
def test_known_labels_inform_the_others(agrees, hierarchy):
    model = MultixClassifier(["linear"], hierarchy=hierarchy, random_state=0).fit(X, Y)
    served = agrees(model, X)
    some = Y.where(RNG.random(Y.shape) < 0.4)
    words, cells = some.replace({1: "yes", 0: "no"}), sparse.csr_array(some.fillna(-1).to_numpy())
    tags = pd.Series([list(Y.columns[row == 1]) for row in Y.to_numpy()])
    for known in (Y[["c", "a"]], some.to_numpy(), words, cells, tags):
        assert_allclose(served.predict_proba(X, known), model.predict_proba(X, known), atol=1e-5)
        assert_array_equal(served.predict(X, known=known), model.predict(X, known))
    assert (served.predict(X, known=Y[["a"]])[:, 1] == Y["b"]).mean() > 0.8


def test_a_parent_is_ranked_before_a_child_that_is_as_likely(agrees):
    twins = pd.DataFrame({"child": X[:, 0] > 0, "parent": X[:, 0] > 0})
    model = MultixClassifier(["linear"], hierarchy={"child": "parent"}).fit(X, twins)
    indices, probabilities = agrees(model, X).predict_top_k(X, 2)
    assert (probabilities[:, 0] == probabilities[:, 1]).any() and (indices == [1, 0]).all()


def test_containers_are_read_as_the_model_reads_them(agrees):
    holes = RNG.random(X.shape) < 0.2
    model = MultixClassifier(["linear"]).fit(np.where(holes, np.nan, X), X[:, :2] > 0)
    masked = np.ma.masked_array(X, holes)
    served = agrees(model, masked)
    for rows in list(masked), torch.tensor(X, requires_grad=True), torch.tensor(X).bfloat16():
        assert_allclose(served.predict_proba(rows), model.predict_proba(rows), atol=1e-5)
    for rows, message in (np.zeros((2, 4), "M8[D]"), "dates or times"), (X + 1j, "complex"):
        with pytest.raises(ValueError, match=message):
            served.predict(rows)


def test_bad_known_labels_are_refused(agrees):
    served = agrees(MultixClassifier(["linear"], hierarchy={"c": "a"}).fit(X, Y), X)
    for known, message in [
        (Y[:5], "known has 5 rows"),
        (Y.add_prefix("x"), "no labels"),
        (Y[["a", "a"]], "two columns of the same name"),
        (2 * Y, r"holds 1, 0 and -1 \(unknown\)"),
        (Y.assign(a=0, c=1), "contradict the hierarchy"),
    ]:
        with pytest.raises(ValueError, match=message):
            served.predict_proba(X, known)
    with pytest.raises(ValueError, match="takes no known labels"):
        agrees(BinaryRelevance().fit(X, Y), X).predict(X, known=Y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_shortlist_is_searched_in_front_of_the_graph(agrees, tmp_path, form):
    topics = RNG.normal(size=(40, 12))
    rows = RNG.normal(size=(300, 12))
    labels = (rows @ topics.T > 5).astype(int)
    rows = form(rows * (np.abs(rows) > 0.5))
    model = ColumnBundleClassifier(shortlist=8, max_epochs=2, hidden_size=8, random_state=0)
    model.set_params(n_layers=1, n_members=2).fit(rows, labels)
    with pytest.raises(ValueError, match="training_rows=True"):
        export_onnx(model, tmp_path / "refused.onnx")
    served = agrees(model, rows[:50], training_rows=True)
    for found, expected in zip(
        served.predict_top_k(rows[:50], 3), model.predict_top_k(rows[:50], 3), strict=True
    ):
        assert_allclose(found, expected, atol=1e-5)
    known = np.where(RNG.random((50, 40)) < 0.5, labels[:50], -1)
    found = served.predict_proba(rows[:50], known)
    assert_allclose(found, model.predict_proba(rows[:50], known), atol=1e-5)
