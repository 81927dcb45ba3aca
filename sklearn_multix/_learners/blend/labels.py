"""Probabilities from several learners' scores, by four small logistic models.

The first puts each learner's scores on the scale of log-odds, and the second weighs the learners.
The third lets each label depart from those weights as far as its own cells bear out. The fourth
lets a cell see the rest of its row, since most rows have a few labels rather than none.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from ..._data.matrices import Array, in_blocks, put_columns
from ..._data.targets import TargetTable
from ..._heads import Head
from ..._stored import stored
from ..logistic import fit_logistic, log_loss, weighted_sum

MOST_CELLS = 2**19
# How hard coefficients are drawn to where they start, in cells' worth of evidence.
_PULL_TO_EQUAL, _PULL_TO_SHARED, _PULL_TO_NO_CONTEXT = 40.0, 20.0, 10.0


@stored("label_combiner")
class LabelCombiner:
    """Blends the ``columns`` that vary, and gives the others their ``priors``.

    The members' scores are near 0 for absent and 1 for present. ``curves`` is (members, terms,
    labels), or (members, terms) if all labels share them.
    """

    head: Head
    priors: np.ndarray
    columns: np.ndarray
    curves: np.ndarray
    weights: np.ndarray
    context: np.ndarray

    loss = "log_loss"

    @classmethod
    def of(cls, head: Head, targets: TargetTable) -> "LabelCombiner":
        """Return the combiner of no members."""
        counts, none = targets.counts, np.empty(0)
        columns = np.flatnonzero(counts.min(axis=0) > 0)
        priors = (counts[1] + 0.5) / (counts.sum(axis=0) + 1)
        return cls(head, priors, columns[columns >= head.n_implied], none, none, none)

    def fitted(
        self, scores: list[np.ndarray], targets: TargetTable
    ) -> tuple["LabelCombiner", np.ndarray, list[float]]:
        """Return the combiner of the learners that count, and each learner's weight and loss."""
        curves, weights, context, losses = _fit(scores, targets, self.priors[self.columns])
        kept = np.flatnonzero(weights)
        combiner = replace(self, curves=curves[kept], weights=weights[kept], context=context)
        return combiner, weights, losses

    def combine(self, scores: list[Array], empty: Array) -> Array:
        priors = self.priors[self.columns]
        columns = self.columns[: len(self.columns) * bool(scores)]

        def of_block(blended: Array, *parts: Array) -> Array:
            if parts:
                varying = [part[:, columns].astype(float) for part in parts]
                logits = weighted_sum(_log_odds(varying, self.curves, priors), self.weights)
                blended = expit(weighted_sum(_context_terms(logits, priors), self.context))
            found = put_columns(blended, columns, self.priors)
            if self.head.n_implied:
                found = np.hstack([1 - found[:, 1:], found[:, 1:]])
            return self.head.normalise(found).clip(1e-12, 1 - 1e-12)

        return in_blocks(empty, of_block, 1 + MOST_CELLS // len(self.priors), *scores)


class Cells(NamedTuple):
    """The known cells of the held-out rows, end to end."""

    known: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    def fit(self, terms: list, start: np.ndarray, n_positive: int, pull: float) -> np.ndarray:
        """Fit logistic coefficients, penalised towards ``start``.

        The first ``n_positive`` of them cannot be negative.
        """
        X = np.array([np.broadcast_to(term, self.known.shape)[self.known] for term in terms])
        bounds = [(0, None)] * n_positive + [(None, None)] * (len(X) - n_positive)
        options: Any = {"penalty": pull, "scale": 1 / len(self.truth), "bounds": bounds}
        return fit_logistic(X.T, self.truth, self.weights, start, tol=1e-8, **options)

    def fit_each_label(self, terms: list, logits: np.ndarray, pull: float) -> np.ndarray:
        """Fit a correction to each label's logits, and return its (terms, labels) coefficients."""
        X = np.stack([np.broadcast_to(term, logits.shape).T for term in terms], axis=1)
        truth, weights = np.zeros((2, *logits.shape))
        truth[self.known], weights[self.known] = self.truth, self.weights
        found, ridge = np.zeros(X.shape[:2]), pull * np.eye(len(terms))
        for _ in range(30):
            p = expit(logits.T + np.einsum("lt,ltn->ln", found, X))
            gradient = np.einsum("ltn,ln->lt", X, weights.T * (p - truth.T)) + pull * found
            hessian = (X * (weights.T * p * (1 - p))[:, None]) @ X.swapaxes(1, 2) + ridge
            step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
            # Newton's step overshoots from a confident mistake, so no logit moves by more than 2.
            moves = np.abs(np.einsum("lt,ltn->ln", step, X) * self.known.T).max(axis=1)
            found -= step / np.maximum(moves / 2, 1)[:, None]
            if moves.max() < 0.05:
                break
        return found.T


def _fit(scores: list[np.ndarray], targets: TargetTable, priors: np.ndarray) -> tuple[Any, ...]:
    """Return the curves, the weights, the context's coefficients, and each learner's log loss."""
    known = targets.observed
    weights = (targets.weights[:, None] * targets.factors)[known]
    cells = Cells(known, targets.values[known].astype(float), weights / weights.mean())
    start = np.array([0.5, 0.25, 0.25, 0, 0])
    curves = np.array([cells.fit(_curve_terms(s, priors), start, 3, 1) for s in scores])
    logits = _log_odds(scores, curves, priors)
    losses = [log_loss(alone[known], *cells[1:]) / known.sum() for alone in logits]
    equal = np.append(np.full(len(scores), 1 / len(scores)), 0)
    shares = cells.fit([*logits, 1.0], equal, len(scores), _PULL_TO_EQUAL)[:-1]
    if len(priors) > 1 and (kept := np.flatnonzero(shares)).size:
        own, offsets = _label_weights(cells, [logits[k] for k in kept], shares[kept], priors)
        # Each label's weights and offset become part of its curves, whose last term is constant.
        curves = np.repeat(curves[..., None], len(priors), axis=2)
        curves[kept] *= (own / shares[kept, None])[:, None]
        curves[:, -1] += offsets / shares.sum()
        logits = _log_odds(scores, curves, priors)
    terms = _context_terms(weighted_sum(logits, shares), priors)
    context = cells.fit(terms, np.eye(len(terms))[0], 1, _PULL_TO_NO_CONTEXT)
    return curves, shares, context, losses


def _label_weights(
    cells: Cells, logits: list[np.ndarray], shares: np.ndarray, priors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (learners, labels) weights, and each label's offset.

    They first follow the label's frequency, which pools the evidence of rare labels: a learner
    that is good for the common ones may be poor for these. Then they follow the label's own cells.
    """
    pooled = weighted_sum(logits, shares)
    terms = [*(alone - pooled / shares.sum() for alone in logits), 1.0]
    commonness = logit(priors) - np.average(logit(priors), weights=priors)
    trends = [pooled, 1.0, *(term * commonness for term in (pooled, *terms))]
    found = cells.fit(trends, np.eye(len(trends))[0], 1, _PULL_TO_SHARED)
    gains, moves = found[0] + found[2] * commonness, np.outer(found[3:], commonness)
    moves += cells.fit_each_label(terms, weighted_sum(trends, found), _PULL_TO_SHARED)
    gains = gains - moves[:-1].sum(axis=0) / shares.sum()
    return np.outer(shares, gains) + moves[:-1], found[1] + moves[-1]


def _log_odds(scores: list[np.ndarray], curves: np.ndarray, priors: np.ndarray) -> list:
    return [weighted_sum(_curve_terms(s, priors), c) for s, c in zip(scores, curves, strict=True)]


def _curve_terms(scores: np.ndarray, priors: np.ndarray) -> list:
    """Return rising functions of a score, to suit a probability, a regression or a margin."""
    odds = [logit(scores.clip(floor, 1 - floor)) for floor in (1e-5, 0.02)]
    return [4 * (scores.clip(-2, 3) - 0.5), *odds, logit(priors), 1.0]


def _context_terms(logits: np.ndarray, priors: np.ndarray) -> list:
    if len(priors) == 1:
        return [logits, 1.0]
    top = logits.max(axis=1, keepdims=True)
    total = top + np.log(np.exp(logits - top).sum(axis=1, keepdims=True))
    # The cell's share of its row is nearly 1 for the top label, and moves smoothly past a tie.
    return [logits, top, total, np.exp(logits - total), logit(priors), 1.0]
