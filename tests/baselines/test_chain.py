import heapq
import tracemalloc
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import ClassifierChain
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_multix.baselines import ProbabilisticClassifierChain as Chain
from tests.internals import predictor_of, with_changes

BASES = [None, GaussianNB(), DecisionTreeClassifier(max_depth=3, random_state=0)]


def joint_by_loops(chain, X):
    """Every label vector, in column order, and its probability for each row."""
    vectors = np.array(list(product([0, 1], repeat=len(chain.order_))))
    joint = np.ones((len(X), len(vectors)))
    for index, vector in enumerate(vectors):
        for link, member in enumerate(chain.estimators_):
            inputs = np.hstack([X, np.tile(vector[:link], (len(X), 1))])
            joint[:, index] *= member.predict_proba(inputs)[:, vector[link]]
    return vectors[:, np.argsort(chain.order_)], joint


def f1_table(vectors):
    sizes = np.add.outer(vectors.sum(axis=1), vectors.sum(axis=1))
    return np.where(sizes == 0, 1, 2 * vectors @ vectors.T / np.maximum(sizes, 1))


def children(chain, x, prefix, probability):
    branches = chain.estimators_[len(prefix)].predict_proba([[*x, *prefix]])[0]
    return [(probability * branches[bit], (*prefix, bit)) for bit in (0, 1)]


def epsilon_search(chain, x, epsilon):
    queue, dead_ends = [(-1.0, ())], []
    while queue:
        negated, prefix = heapq.heappop(queue)
        if len(prefix) == len(chain.estimators_):
            return prefix
        likely = [child for child in children(chain, x, prefix, -negated) if child[0] >= epsilon]
        for probability, child in likely:
            heapq.heappush(queue, (-probability, child))
        if not likely:
            dead_ends.append((-negated, prefix))
    finished = []
    for probability, prefix in dead_ends:
        while len(prefix) < len(chain.estimators_):
            probability, prefix = max(children(chain, x, prefix, probability))
        finished.append((probability, prefix))
    return max(finished)[1]


def beam_search(chain, x, width):
    beam = [(1.0, ())]
    for _ in chain.estimators_:
        longer = [child for p, prefix in beam for child in children(chain, x, prefix, p)]
        beam = sorted(longer, reverse=True)[:width]
    return beam[0][1]


@pytest.mark.parametrize("base", BASES)
def test_exact_inference_equals_enumeration(make_problem, base):
    X, Y = make_problem(hidden=0.2)
    chain = Chain(base, order=[2, 0, 3, 1]).fit(X, Y)
    vectors, joint = joint_by_loops(chain, X)
    assert_allclose(chain.predict_proba(X), joint @ vectors, atol=1e-12)
    assert_array_equal(chain.predict(X), chain.predict_proba(X) > 0.5)
    for loss, value in [("subset", joint), ("f1", joint @ f1_table(vectors))]:
        predicted = chain.set_params(loss=loss).predict(X)
        chosen = (predicted[:, None] == vectors).all(axis=2)
        assert_allclose(value[chosen], value.max(axis=1))


def test_f1_decisions_count_labels_that_are_always_present(make_problem):
    X, Y = make_problem()
    chain = Chain(loss="f1").fit(X, np.c_[Y, np.ones((len(Y), 2)), np.zeros(len(Y))])
    vectors, joint = joint_by_loops(chain, X)
    vectors = np.c_[vectors, np.tile([1, 1, 0], (len(vectors), 1))]
    assert_array_equal(chain.predict(X), vectors[(joint @ f1_table(vectors)).argmax(axis=1)])


def test_beam_of_one_is_the_greedy_chain(make_problem):
    X, Y = make_problem(n_labels=6)
    order = [5, 1, 0, 3, 2, 4]
    greedy = ClassifierChain(LogisticRegression(max_iter=1000), order=order).fit(X, Y)
    chain = Chain(order=order, inference="beam", beam_width=1).fit(X, Y)
    assert_array_equal(chain.predict(X), greedy.predict(X))


def test_searches_equal_their_textbook_forms(make_problem):
    X, Y = make_problem(n_labels=7)
    X = np.random.default_rng(0).normal(size=X.shape)  # Uninformative, so that the search matters.
    chain = Chain(inference="beam", beam_width=2).fit(X, Y)
    X = X[:20]
    assert_array_equal(chain.predict(X), [beam_search(chain, x, 2) for x in X])
    found = []
    for epsilon in (0.5, 0.1, 0.02):
        found.append(chain.set_params(inference="epsilon", epsilon=epsilon).predict(X))
        assert_array_equal(found[-1], [epsilon_search(chain, x, epsilon) for x in X])
    assert (found[0] != found[-1]).any()
    mode = chain.set_params(inference="exact", loss="subset").predict(X)
    assert_array_equal(chain.set_params(inference="epsilon", epsilon=0).predict(X), mode)
    assert_array_equal(chain.set_params(inference="beam", beam_width=128).predict(X), mode)


def test_sampling_approaches_exact_inference(make_problem):
    X, Y = make_problem(n_labels=6)
    chain = Chain(random_state=0).fit(X, Y)
    exact = chain.predict_proba(X)
    assert_allclose(chain.set_params(inference="monte_carlo").predict_proba(X), exact, atol=0.005)
    for loss in ("subset", "f1"):
        sampled = chain.set_params(inference="monte_carlo", loss=loss).predict(X)
        assert (sampled == chain.set_params(inference="exact").predict(X)).mean() > 0.99


def test_sampling_is_unbiased_even_with_few_draws(make_problem):
    X, Y = make_problem()
    chain = Chain().fit(X, Y)
    exact = chain.predict_proba(X[:10])
    chain.set_params(inference="monte_carlo", n_draws=3)
    estimates = []
    for seed in range(200):
        estimates.append(with_changes(chain, seed=seed).predict_proba(X[:10]))
    assert np.abs(estimates[0] - exact).max() > 0.01
    assert_allclose(np.mean(estimates, axis=0), exact, atol=0.01)


@pytest.mark.parametrize("inference", ["beam", "epsilon"])
def test_searches_still_give_true_marginals(make_problem, inference):
    X, Y = make_problem()
    chain = Chain(inference=inference, beam_width=1, epsilon=0.5).fit(X, Y)
    vectors, joint = joint_by_loops(chain, X)
    assert_allclose(chain.predict_proba(X), joint @ vectors)


@pytest.mark.parametrize("loss", ["hamming", "subset", "f1"])
@pytest.mark.parametrize("inference", ["exact", "beam", "epsilon", "monte_carlo"])
def test_a_row_does_not_depend_on_its_batch(make_problem, inference, loss):
    X, Y = make_problem(n_labels=11, hidden=0.2)
    chain = Chain(inference=inference, loss=loss, n_draws=20, random_state=0)
    chain.fit(X, Y).set_params(n_jobs=2)
    rows = [71, 3, 40]
    assert_array_equal(chain.predict(X[rows]), chain.predict(X)[rows])
    assert_allclose(chain.predict_proba(X[rows]), chain.predict_proba(X)[rows], atol=1e-12)


def test_unknown_predecessors_take_the_earlier_links_probabilities(make_problem):
    X, Y = make_problem(n_labels=5)
    Y[:20, 1], Y[10:30, 2], Y[50:60, 4] = -1, -1, -1
    inputs = X
    for y, link in zip(Y.T, Chain().fit(X, Y).estimators_, strict=True):
        expected = LogisticRegression(max_iter=1000).fit(inputs[y >= 0], y[y >= 0])
        assert_allclose(link.coef_, expected.coef_, atol=1e-8)
        inputs = np.c_[inputs, np.where(y >= 0, y, expected.predict_proba(inputs)[:, 1])]


def test_any_base_sees_sparse_and_missing_features(make_problem):
    X, Y = make_problem(hidden=0.2)
    chain = Chain(DecisionTreeClassifier(max_depth=2), random_state=0)
    dense = chain.fit(X, Y).predict_proba(X)
    assert_allclose(chain.fit(sparse.csr_array(X), Y).predict_proba(sparse.csr_array(X)), dense)
    X[::5, 0] = np.nan
    chain = Chain(HistGradientBoostingClassifier(max_iter=2)).fit(X, Y)
    assert np.isfinite(chain.predict_proba(X)).all()


def test_exact_inference_takes_bounded_memory(make_problem):
    X, Y = make_problem(n_rows=2000, n_labels=10)
    chain = Chain(loss="f1").fit(X[:100], Y[:100])
    tracemalloc.start()
    chain.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * 2**10 * 8  # One float for each row and vector.


def test_a_long_chain_does_not_underflow():
    rng = np.random.default_rng(0)
    chain = Chain(inference="beam", beam_width=1).fit(np.zeros((4, 1)), [[0], [1], [1], [1]])
    chain = predictor_of(chain)
    links = [LogisticRegression() for _ in range(1500)]
    biases = rng.choice([-0.1, 0.1], size=len(links))
    for position, link in enumerate(links):
        link.coef_, link.intercept_ = np.zeros((1, 1 + position)), biases[[position]]
    chain = replace(chain, members=links, order=np.arange(len(links)))
    assert_array_equal(chain.best_sets(np.zeros((1, 1)), "subset", 0)[0], biases > 0)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"inference": "exact"}, "too many combinations"),
        ({"inference": "epsilon", "epsilon": 0}, "too many combinations"),
        ({"order": [0, 0, 1]}, "each label column"),
        ({"estimator": LinearSVC()}, "predict_proba"),
    ],
)
def test_bad_parameters_are_named(make_problem, params, message):
    with pytest.raises(ValueError, match=message):
        Chain(**params).fit(*make_problem(n_labels=21))
