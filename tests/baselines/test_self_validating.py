"""The blend's own learners, against brute force and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from sklearn_multix._data.matrices import as_dense
from sklearn_multix._learners import kernel_ridge, prototypes, set_kernel, trees
from sklearn_multix._learners.spaces import place, spaces_for
from sklearn_multix._model.estimator import fitted_model
from sklearn_multix.baselines import (
    PrototypeKernelRidge,
    SetKernelRidge,
    SketchedForest,
    TunedKernelRidge,
    TunedLinearSVM,
)
from tests.internals import fit_encoder, inputs_of, predictor_of, task_of


def held_out_scores(model, X, Y, weights=None, groups=None):
    task = replace(task_of(model, X, Y, weights, groups), needs_held_out=True)
    found = model._learner(task.head)(task).held_out
    return found.scores[np.argsort(found.rows)]


@pytest.mark.parametrize("groups", [np.arange(60), np.arange(60) // 3, np.arange(60) ** 2 // 900])
@pytest.mark.parametrize("n_landmarks", ["auto", 12])
def test_kernel_ridge_leaves_out_as_a_refit_would(make_problem, groups, n_landmarks, monkeypatch):
    monkeypatch.setattr(kernel_ridge, "_BLOCK_ROWS", 25)
    X, Y = make_problem(n_rows=60)
    weights, model = (
        np.linspace(0.5, 1.5, 60),
        TunedKernelRidge(n_landmarks=n_landmarks, random_state=0),
    )
    found = held_out_scores(model, X, Y, weights, groups)
    fitted = predictor_of(model.fit(X, Y, weights, groups=groups))
    kernel = fitted.geometry.kernel_to(fitted.landmarks, fitted.kernels)
    K = kernel(X) @ np.linalg.solve(kernel(fitted.landmarks), kernel(X).T)
    rates = np.average(Y, axis=0, weights=weights)

    def refit(train):
        ridge = KernelRidge(model.penalty_, kernel="precomputed")
        ridge.fit(K[np.ix_(train, train)], Y[train] - rates, weights[train])
        return 2 * (ridge.predict(K[:, train]) + rates) - 1

    assert_allclose(model.decision_function(X), refit(groups >= 0), atol=1e-5)
    for group in set(groups):
        assert_allclose(found[groups == group], refit(groups != group)[groups == group], atol=1e-5)


def test_distances_between_bags_follow_their_definitions():
    rng = np.random.default_rng(0)
    bags = [rng.normal(size=(size, 3)) for size in (1, 4, 2, 5)]
    geometry, stacked = set_kernel.BagGeometry(), fit_encoder(SetKernelRidge(), bags)[1].data
    for kernel in geometry.candidates(stacked):
        placed = [place(bag, kernel["space"]) for bag in bags]
        pairs = [[cdist(a, b, "sqeuclidean") for b in placed] for a in placed]
        if "inner_gamma" in kernel:
            means = np.array(
                [[np.exp(-kernel["inner_gamma"] * d).mean() for d in row] for row in pairs]
            )
            expected = 1 - means / np.sqrt(np.outer(means.diagonal(), means.diagonal()))
        else:
            expected = [[d.min(0).mean() + d.min(1).mean() for d in row] for row in pairs]
        given = geometry.place(kernel, stacked)
        assert_allclose(geometry.distances(kernel, given, given), expected, atol=1e-9)


def test_nearness_to_prototypes_follows_its_definitions(monkeypatch):
    monkeypatch.setattr(set_kernel, "_PAIRS_A_BLOCK", 300)
    monkeypatch.setattr(prototypes, "_MOST_INSTANCES", 70)
    rng = np.random.default_rng(0)
    bags = [rng.normal(size=(size, 3)) for size in (1, 4, 90, 2, 5, 60)]
    model = PrototypeKernelRidge(random_state=0).fit(bags, [0, 1] * 3)
    instances, offsets = model.prototypes_
    assert sorted(np.diff(offsets)) == [1, 2, 4, 5, 29, 29]
    described = fitted_model(model).predictor.inner.described(inputs_of(model, bags).data).data
    raw = np.hsplit(np.hsplit(described, 2)[1], [len(instances)])
    columns = dict(zip(("raw, instances", "raw, bags"), raw, strict=True))
    typical = cdist(instances, instances, "sqeuclidean").mean()
    for row, bag in enumerate(bags):
        distances = cdist(bag, instances) / typical**0.5
        assert_allclose(columns["raw, instances"][row], np.exp(-(distances**2)).max(axis=0))
        expected = [part.min(axis=1).mean() for part in np.hsplit(distances, offsets[1:-1])]
        assert_allclose(-columns["raw, bags"][row], expected, atol=1e-4)


def test_prototypes_find_one_telling_instance_in_a_bag():
    rng, y = np.random.default_rng(0), np.arange(120) % 2
    bags = rng.normal(scale=3, size=(120, 12, 4))
    bags[y == 1, 0] = 1 + 0.1 * rng.normal(size=(60, 4))
    model = PrototypeKernelRidge(random_state=0).fit(bags[:80], y[:80])
    assert model.score(bags[80:], y[80:]) > 0.7


@pytest.mark.parametrize("splitter", ["random", "best"])
def test_the_forests_arrays_answer_as_its_trees_do(make_problem, splitter, monkeypatch):
    grown = []

    class Recorded(trees.DecisionTreeRegressor):
        def fit(self, X, y, weights, check_input):
            grown.append((self, weights))
            return super().fit(X, y, weights)

    monkeypatch.setattr(trees, "DecisionTreeRegressor", Recorded)
    X, Y = make_problem(n_rows=90, n_labels=15, hidden=0.3)
    model = SketchedForest(n_estimators=5, splitter=splitter).fit(X[:60], Y[:60])
    votes = np.zeros((30, 60))
    for tree, weights in grown:
        together = (tree.apply(X[60:])[:, None] == tree.apply(X[:60])) * weights
        votes += together / together.sum(axis=1, keepdims=True)
    positive, known = Y[:60] == 1, Y[:60] >= 0
    expected = (votes @ positive + positive.sum(0) / known.sum(0) / 2) / (votes @ known + 0.5)
    assert_allclose(model.predict_proba(X[60:]), expected, atol=1e-6)


def test_the_linear_model_is_linear_svc_on_sublinear_tf_idf(make_problem):
    rng = np.random.default_rng(0)
    X, Y = rng.poisson(0.1, (80, 100)).astype(float), make_problem(hidden=0.3)[1]
    X, Y = X[labelled := (Y >= 0).any(axis=1)], Y[labelled]
    Z, known = TfidfTransformer(sublinear_tf=True).fit_transform(X), Y[:, 0] >= 0
    assert_allclose(place(X, spaces_for(X)["tf-idf"]).toarray(), Z.toarray(), atol=1e-6)
    expected = LinearSVC(C=0.7).fit(Z[known], Y[known, 0]).decision_function(Z)
    assert_allclose(TunedLinearSVM(C=0.7).fit(X, Y).decision_function(X)[:, 0], expected, atol=0.02)


@pytest.mark.parametrize("rate", [0.1, 5])
def test_relevance_stretches_features_by_their_correlation_on_the_known_rows(make_problem, rate):
    X = np.random.default_rng(0).poisson(rate, (80, 30)).astype(float)
    Y = make_problem(hidden=0.3)[1]
    model, known = TunedLinearSVM(C=0.2, relevance=True).fit(X, Y), Y[:, 0] >= 0
    Z = as_dense(place(X, predictor_of(model).space))
    Z /= np.sqrt(np.square(Z).sum(axis=1).mean())
    explained = np.array([np.corrcoef(z, Y[known, 0])[0, 1] ** 2 for z in Z[known].T])
    Z *= np.sqrt(0.25 + explained / np.average(explained, weights=np.square(Z[known]).sum(axis=0)))
    expected = LinearSVC(C=0.2).fit(Z[known], Y[known, 0]).decision_function(Z)
    assert_allclose(model.decision_function(X)[:, 0], expected, atol=0.02)


@pytest.mark.parametrize(
    "model",
    [
        TunedKernelRidge(),
        SketchedForest(n_estimators=40),
        TunedLinearSVM(),
        TunedLinearSVM(relevance=True),
        PrototypeKernelRidge(),
    ],
)
def test_held_out_scores_know_nothing_of_their_group(model):
    rng, groups = np.random.default_rng(0), np.arange(240) // 4
    X = rng.normal(size=(60, 80))[groups] + 0.01 * rng.normal(size=(240, 80))
    Y = rng.integers(2, size=(60, 3))[groups]
    model.set_params(random_state=0)
    assert roc_auc_score(Y, held_out_scores(model, X, Y)) > 0.9
    assert roc_auc_score(Y, held_out_scores(model, X, Y, groups=groups)) < 0.62
