"""How a row's known positives move its other labels, among too many for a weight on each pair.

A label's ``relatedness`` is its mean rate among the rows that have one of those positives. A
logistic model of held-out rows, shared by all labels, joins that with the model's own log-odds.
"""

from functools import singledispatch

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from .._data.matrices import Array, as_dense, may_any
from .._data.sparse_labels import SparseTargets, values_at, where_stored

# In rows: how far the rates beside a rare label are drawn towards zero.
SMOOTHING = 3.0
_UNCHANGED = np.array([1.0, 0.0, 0.0, 0.0])


def fit_relating(
    others: SparseTargets, held_out: SparseTargets, labels: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    """Fit the coefficients, by revealing half of the labels of the held-out rows."""
    is_revealed = np.random.default_rng(0).random(held_out.codes.shape[1]) < 0.5
    positive, places = held_out.positive, held_out.at(labels)
    known = where_stored(positive, is_revealed[positive.indices])
    cells = places.observed & ~is_revealed[labels] & (np.diff(known.indptr) > 0)[:, None]
    if min(places.values[cells].sum(), (~places.values[cells]).sum()) < 20:
        return _UNCHANGED
    relatedness = values_at(relatedness_to(known, others.positive), labels)
    terms = np.column_stack(_terms(chances[cells], relatedness[cells]))
    weights = np.broadcast_to(places.weights[:, None], cells.shape)[cells]
    model = LogisticRegression(solver="newton-cholesky")
    model.fit(terms, places.values[cells], weights / weights.mean())
    return np.append(model.coef_, model.intercept_)


def related(coefficients: np.ndarray, positive: Array, probabilities: Array, known: Array) -> Array:
    """Adjust the probabilities by the positives in ``known``, which is a dense label matrix.

    The labels of the references are in ``positive``.
    """
    if not may_any(informed := (known == 1).any(axis=1, keepdims=True)):
        return probabilities
    terms = *_terms(probabilities, as_dense(relatedness_to(known == 1, positive))), 1
    logits = sum(c * term for c, term in zip(coefficients, terms, strict=True))
    return np.where(informed, expit(logits).clip(1e-12, 1 - 1e-12), probabilities)


@singledispatch
def relatedness_to(known: Array, positive: sparse.csr_array) -> Array:
    """Return each label's mean rate among the references that have a row's ``known`` labels."""
    known = sparse.csr_array(known)
    informants = np.unique(known.indices)
    rows_with = positive[:, informants].T.astype(np.float32)
    rates = sparse.diags_array(1 / (rows_with.sum(axis=1) + SMOOTHING)) @ rows_with @ positive
    shares = sparse.diags_array(1 / np.diff(known.indptr).clip(1)) @ known[:, informants]
    return sparse.csr_array(shares @ rates)


def _terms(chances: Array, relatedness: Array) -> list[Array]:
    return [logit(chances), np.log1p(100 * relatedness), np.log1p(5 * relatedness)]
