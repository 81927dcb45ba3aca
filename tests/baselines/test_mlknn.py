import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_multix.baselines import MLkNN


def by_loops(X, y, queries, k, s):
    def count(x, skip=None):
        ranked = [i for i in np.argsort(np.linalg.norm(X - x, axis=1)) if i != skip]
        known = [y[i] for i in ranked[:k] if y[i] >= 0]
        return round(k * sum(known) / len(known)) if known else None

    prior = (s + (y == 1).sum()) / (2 * s + (y >= 0).sum())
    seen = [[count(X[i], skip=i) for i in np.flatnonzero(y == b)] for b in (0, 1)]
    for c in map(count, queries):
        no, yes = ((s + b.count(c)) / (s * (k + 1) + len(b) - b.count(None)) for b in seen)
        yield prior if c is None else prior * yes / (prior * yes + (1 - prior) * no)


@pytest.mark.parametrize(("hidden", "k", "s"), [(0, 10, 1.0), (0.6, 3, 0.5)])
def test_equals_naive_loops(make_problem, hidden, k, s):
    X, Y = make_problem(hidden=hidden)
    # A row with no known label is nobody's neighbour.
    rows = np.flatnonzero((Y[:60] >= 0).any(axis=1))
    expected = [list(by_loops(X[rows], y, X[60:], k, s)) for y in Y[rows].T]
    model = MLkNN(n_neighbors=k, smoothing=s).fit(X[:60], Y[:60])
    assert_allclose(model.predict_proba(X[60:]).T, expected)
