import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize

from sklearn_multix._candidates import index as index_module
from sklearn_multix._candidates import references, search
from sklearn_multix._candidates.index import unit_rows
from sklearn_multix._candidates.largest import largest, pruned
from sklearn_multix._candidates.searcher import cross_fitted, find_candidates, index_rows
from sklearn_multix._candidates.words import as_words
from sklearn_multix._data.folds import FoldPlan
from sklearn_multix._data.inputs import Inputs, Matrix
from sklearn_multix._data.sparse_labels import SparseTargets, as_sparse_labels


def fitted(X, Y, earlier=None, weights=None):
    weights = np.ones(Y.shape[0]) if weights is None else weights
    examples = Inputs([Matrix(X)]), SparseTargets(as_sparse_labels(Y), weights)
    return *index_rows(earlier, *examples), examples


def documents(n_rows=120, n_words=90, n_labels=25):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, n_words)) * (rng.random((n_rows, n_words)) < 0.08)
    return X, (rng.random((n_rows, n_labels)) < 0.1).astype(int)


@pytest.mark.parametrize("k", [1, 3, 40])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_largest_is_a_stable_sort(k, container):
    rng = np.random.default_rng(0)
    cells = rng.integers(1, 6, (50, 40)) * (rng.random((50, 40)) < rng.random((50, 1)))
    order = np.argsort(-cells, kind="stable")[:, :k]
    expected = np.take_along_axis(cells, order, axis=1)
    columns, values = largest(container(cells.astype(np.float32)), k)
    assert_array_equal(values, expected)
    assert_array_equal(columns[values > 0], order[values > 0])
    kept = np.zeros_like(cells)
    np.put_along_axis(kept, order, expected, axis=1)
    assert_array_equal(pruned(sparse.csr_array(cells.astype(np.float32)), k).toarray(), kept)


def test_the_tables_follow_their_definitions_however_they_are_cut(monkeypatch):
    monkeypatch.setattr(index_module, "_PRODUCTS_AT_ONCE", 50)
    X, Y = documents()
    weights = np.random.default_rng(1).random(len(X)) + 0.5
    shortlister, _, pool, _ = fitted(X, Y, weights=weights)
    index, weights = shortlister["index"], weights / weights.mean()
    rows = unit_rows(pool.words, index["vocabulary"]).toarray()
    assert_allclose(np.linalg.norm(rows, axis=1), X.any(axis=1), atol=1e-6)
    sums = rows.T @ (weights[:, None] * Y)
    assert_allclose(index["centroids"].toarray(), normalize(sums, axis=0), atol=1e-6)
    totals = weights @ rows + 5 * rows[rows > 0].mean()
    assert_allclose(index["chances"].toarray(), sums / totals[:, None], atol=1e-6)


def test_the_neighbours_of_words_are_those_of_brute_force():
    shortlister, _, pool, _ = fitted(*documents())
    rows = unit_rows(pool.words, shortlister["index"]["vocabulary"])
    found, cosines = search._neighbours(shortlister["index"], rows, pool.directions)
    truth = cosine_similarity(rows)
    assert_allclose(cosines[:, :20], -np.sort(-truth)[:, :20], atol=1e-6)
    assert_allclose(np.take_along_axis(truth, found, 1)[cosines > 0], cosines[cosines > 0], 1e-5)


def test_dense_rows_find_nearly_all_their_true_neighbours():
    X = np.random.default_rng(0).normal(size=(1500, 12))
    shortlister, _, pool, _ = fitted(X * np.logspace(-3, 3, 12) + 7, X > 1)
    rows = unit_rows(pool.words[:100], shortlister["index"]["vocabulary"])
    found, _ = search._neighbours(shortlister["index"], rows, pool.directions[:100])
    truth = np.argsort(np.square(X[:100, None] - X).sum(-1))[:, :5]
    assert (
        np.mean([np.isin(near, some[:16]) for near, some in zip(truth, found, strict=True)]) > 0.9
    )


def test_counts_are_weighed_by_rarity_but_tf_idf_is_not_weighed_twice():
    rng = np.random.default_rng(0)
    counts = sparse.csr_array(rng.random((600, 300)) < np.geomspace(0.3, 0.005, 300)) * 1.0

    def rare_over_common(X):
        gains = fitted(X, np.eye(600, 3))[0]["index"]["vocabulary"]["gains"]
        return gains[-50:].mean() / gains[:50].mean()

    assert rare_over_common(counts) > 2
    assert rare_over_common(TfidfTransformer().fit_transform(counts)) < 1.1


def test_a_measurement_beside_words_does_not_drown_them():
    X, Y = documents()
    shortlister, _, pool, _ = fitted(np.column_stack([X, np.full(len(X), 1e6)]), Y)
    rows = unit_rows(pool.words, shortlister["index"]["vocabulary"]).toarray()
    assert np.median(rows[:, -1]) < 0.5


def test_negative_values_are_words_of_their_own():
    words = as_words(Matrix(np.array([[1.0, 0, 0], [-1, 0, 0]])), np.arange(2), None).words
    assert (words @ words.T).toarray()[0, 1] == 0


def test_a_shortlist_has_distinct_labels_even_for_an_empty_row():
    X, Y = documents()
    X[0] = 0
    labels = find_candidates(fitted(X, Y)[0], Inputs([Matrix(X)]), 20).labels
    assert all(len(set(row)) == 20 for row in labels)
    assert_array_equal(labels[0], np.argsort(-Y.sum(axis=0), kind="stable")[:20])


@pytest.mark.parametrize("grouped", [False, True])
def test_no_row_or_group_gives_evidence_for_itself(grouped):
    # Each pair of rows alone has one word and one label.
    pairs = np.arange(200) // 2
    X = np.eye(100)[pairs] * np.linspace(0.5, 1, 200)[:, None]
    shortlister, rows, pool, examples = fitted(X, np.eye(100)[pairs])
    folds = FoldPlan(*examples, pairs if grouped else None)
    rows, shortlist = cross_fitted(shortlister, pool, folds, rows, 1)
    assert len(rows) == 200
    found = np.mean(shortlist.labels[:, 0] == pairs)
    assert found < 0.02 if grouped else found > 0.7


def test_repeated_rows_count_once_and_the_references_are_bounded(monkeypatch):
    X, Y = documents()
    once = fitted(X, Y)[0]
    assert len(fitted(X[:50], Y[:50], once)[0]["references"]["keys"]) == len(X)
    monkeypatch.setattr(references, "_MOST_ROWS", 70)
    halves = (X[:60], Y[:60]), (X[60:], Y[60:])
    forth, back = (fitted(*b, fitted(*a)[0])[0] for a, b in (halves, halves[::-1]))
    assert len(forth["references"]["keys"]) == 70
    assert set(forth["references"]["keys"]) == set(back["references"]["keys"])


def test_unknown_cells_do_not_count_against_a_label():
    X, Y = documents(2000)
    hidden = Y.copy()
    hidden[::2, :10] = -1
    whole, half = (fitted(X, labels)[0]["index"]["counts"][:10].sum() for labels in (Y, hidden))
    assert half == pytest.approx(whole, rel=0.1)
