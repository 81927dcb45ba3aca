import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import check_cv

from sklearn_multix.model_selection import (
    MultilabelStratifiedGroupKFold,
    MultilabelStratifiedKFold,
    _stratification,
    train_test_split,
)


def tagged(n_rows, n_labels, n_topics=20):
    """Each topic has three words and three labels. A few cells are unknown or stray positives."""
    rng = np.random.default_rng(0)
    topics, rows = rng.integers(0, n_topics, n_rows), np.repeat(np.arange(n_rows), 4)
    columns = (3 * topics[:, None] + np.arange(4)).astype(np.int32)
    columns[:, 3] = rng.integers(3 * n_topics, n_labels, n_rows)
    values = rng.choice([1, 0, -1], size=columns.shape, p=[0.85, 0.1, 0.05])
    values[:, 3] *= rng.random(n_rows) < 0.2
    Y = sparse.csr_array((values.ravel(), (rows, columns.ravel())), shape=(n_rows, n_labels))
    columns[:, 3] = 3 * n_topics + rng.integers(0, 40, n_rows)
    X = sparse.csr_array((rng.uniform(0.5, 1, len(rows)), (rows, columns.ravel())))
    Y.eliminate_zeros()
    return X, Y


@contextmanager
def less_than(n_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < n_bytes
    finally:
        tracemalloc.stop()


def test_splitters_never_make_the_labels_dense(monkeypatch):
    monkeypatch.setattr(_stratification, "_MAX_ROUNDS", 2)
    (X, Y), groups = tagged(1000, 100_000), np.arange(1000) // 4
    with less_than(1000 * 100_000 / 5):
        folds = [test for _, test in MultilabelStratifiedKFold(2).split(X, Y)]
        grouped = [test for _, test in MultilabelStratifiedGroupKFold(2).split(X, Y, groups)]
        _, _, train, test = train_test_split(X, Y, test_size=0.5, random_state=0)
    assert sparse.issparse(test) and test.shape == (500, 100_000)
    for first, second in ((Y[folds[0]], Y[folds[1]]), (train, test)):
        assert abs((first == 1).sum(axis=0) - (second == 1).sum(axis=0)).max() <= 3
    assert not set(groups[grouped[0]]) & set(groups[grouped[1]])


def test_sparse_and_dense_products_give_the_same_folds(monkeypatch):
    X, Y = tagged(200, 500)
    folds = []
    for share, y in ((0, Y.toarray()), (1, Y)):
        monkeypatch.setattr(_stratification, "_THIN", share)
        folds.append([test.tolist() for _, test in MultilabelStratifiedKFold(2).split(X, y)])
    assert folds[0] == folds[1]


def test_scikit_learn_cannot_make_folds_of_every_sparse_y_with_unknown_cells():
    # Which is why the manual passes a splitter. It goes by the first row.
    Y = sparse.csr_array(np.diag([1, -1, 1, 1]))
    with pytest.raises((TypeError, ValueError)):
        list(check_cv(2, Y, classifier=True).split(Y, Y))
    assert len(list(check_cv(2, abs(Y), classifier=True).split(Y, Y))) == 2
