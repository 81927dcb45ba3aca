"""Probabilities from several learners' scores, by three small logistic models that all cells share.

The first puts each learner's scores on the scale of log-odds, the second weighs the learners, and
the third lets a cell see the rest of its row, since most rows have a few labels rather than none.
"""

from typing import NamedTuple, TypedDict

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp

from .._data.targets import TargetTable

# How hard the weights are drawn towards equality, in cells' worth of evidence.
_PULL_TO_EQUAL = 10.0


class Blend(TypedDict):
    curves: np.ndarray
    weights: np.ndarray
    context: np.ndarray


class Cells(NamedTuple):
    """The known cells of the held-out rows, end to end."""

    known: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    def log_loss(self, logits: np.ndarray) -> float:
        return float(self.weights @ (np.logaddexp(0, logits) - self.truth * logits))

    def fit(self, terms: list, start: np.ndarray, n_positive: int, pull: float) -> np.ndarray:
        """Logistic coefficients, drawn to ``start``. The first ``n_positive`` stay above zero."""
        X = np.array([np.broadcast_to(term, self.known.shape)[self.known] for term in terms])

        def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            logits, away = coefficients @ X, coefficients - start
            value = self.log_loss(logits) + pull * away @ away / 2
            gradient = X @ (self.weights * (expit(logits) - self.truth)) + pull * away
            return value / len(logits), gradient / len(logits)

        bounds = [(0, None)] * n_positive + [(None, None)] * (len(X) - n_positive)
        return minimize(loss, start, jac=True, bounds=bounds, tol=1e-8).x


def fit_blend(
    scores: list[np.ndarray], targets: TargetTable, priors: np.ndarray
) -> tuple[Blend, list[float]]:
    """The blend, and each learner's log loss alone. Scores are near 0 for absent, 1 for present."""
    known = targets.observed
    weights = np.broadcast_to(targets.weights[:, None], known.shape)[known]
    cells = Cells(known, targets.values[known].astype(float), weights / weights.mean())
    curves = [
        cells.fit(_curve_terms(s, priors), np.array([0.5, 0.25, 0.25, 0, 0]), 3, 1) for s in scores
    ]
    logits = [_combine(_curve_terms(s, priors), c) for s, c in zip(scores, curves, strict=True)]
    shares = cells.fit(
        [*logits, 1.0],
        np.append(np.full(len(scores), 1 / len(scores)), 0),
        len(scores),
        _PULL_TO_EQUAL,
    )[:-1]
    terms = _context_terms(_combine(logits, shares) + np.zeros(known.shape), priors)
    context = cells.fit(terms, np.eye(len(terms))[0], 1, _PULL_TO_EQUAL)
    losses = [cells.log_loss(alone[known]) / known.sum() for alone in logits]
    return Blend(curves=np.array(curves), weights=shares, context=context), losses


def blended(blend: Blend, scores: list[np.ndarray], priors: np.ndarray) -> np.ndarray:
    logits = [
        _combine(_curve_terms(s, priors), c) for s, c in zip(scores, blend["curves"], strict=True)
    ]
    return expit(
        _combine(_context_terms(_combine(logits, blend["weights"]), priors), blend["context"])
    )


def _curve_terms(scores: np.ndarray, priors: np.ndarray) -> list:
    """Rising functions of a score, to suit a probability, a regression or a margin."""
    odds = [logit(scores.clip(floor, 1 - floor)) for floor in (1e-5, 0.02)]
    return [4 * (scores.clip(-2, 3) - 0.5), *odds, logit(priors), 1.0]


def _context_terms(logits: np.ndarray, priors: np.ndarray) -> list:
    if logits.shape[1] == 1:
        return [logits, 1.0]
    top, total = logits.max(axis=1, keepdims=True), logsumexp(logits, axis=1, keepdims=True)
    # The cell's share of its row is nearly 1 for the top label, and moves smoothly past a tie.
    return [logits, top, total, np.exp(logits - total), logit(priors), 1.0]


def _combine(terms: list, coefficients: np.ndarray) -> np.ndarray:
    return np.asarray(sum(c * term for c, term in zip(coefficients, terms, strict=True)))
