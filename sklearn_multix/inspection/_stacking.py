"""From a model's scores for a row to each label's probability given the row's other labels.

With z the calibrated logits, p their probabilities and r = y - p on known cells (else 0)::

    logit P(y_j) = z_j + b_j + a_j (z_j - mean z_j) + sum_k V_kj (p_k - mean p_k)
                   + sum_{k != j} W_kj r_k

A known label speaks only as far as it surprises the model, and the penalty pulls every term
to zero, so a label with little data keeps the model's own opinion.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from .._data.labels import Labels

# The precisions of Gaussian priors on b, on a, and on each entry of V and W.
BIAS_PENALTY, SLOPE_PENALTY, PAIR_PENALTY = 3.0, 10.0, 1.0
# Only the commonest labels inform the others, which keeps the cost linear beyond this many.
_MOST_INFORMANTS = 512
_LABELS_AT_ONCE = 64
_MOST_CALIBRATION_CELLS = 2**20


def as_logits(probabilities: np.ndarray) -> np.ndarray:
    """Finite logits. The 0 and 1 of a forest count as just beyond its other answers."""
    nearest_end = np.minimum(probabilities, 1 - probabilities)
    margin = max(nearest_end.min(where=nearest_end > 0, initial=0.02) / 2, 1e-6)
    return logit(np.clip(probabilities, margin, 1 - margin, dtype=np.float64))


def condition_on_labels(
    scores: np.ndarray, labels: Labels, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """Learn from the ``train`` rows, and give the probabilities of the ``test`` rows' cells.

    ``scores`` must be out of fold. No cell's probability reads that cell's own value.
    """
    taught = labels.take(train)
    logits = calibrated_logits(scores, taught, train)
    probabilities = expit(logits)
    informants = np.argsort(-taught.positive.sum(axis=0), kind="stable")[:_MOST_INFORMANTS]
    surprises = ((labels.positive - probabilities) * labels.observed)[:, informants]
    opinions = probabilities[:, informants] - probabilities[np.ix_(train, informants)].mean(axis=0)
    context = np.hstack([np.ones((len(scores), 1)), opinions, surprises])
    spreads = logits - logits[train].mean(axis=0)
    training_context, test_context = context[train], context[test]

    conditioned = logits[test]
    for start in range(0, scores.shape[1], _LABELS_AT_ONCE):
        block = np.arange(scores.shape[1])[start : start + _LABELS_AT_ONCE]
        allowed = np.ones((context.shape[1], len(block)), dtype=bool)
        allowed[-len(informants) :] = informants[:, None] != block
        cells = np.ix_(train, block)
        slopes, weights = _fit(
            logits[cells], spreads[cells], training_context, allowed, labels.take(cells)
        )
        conditioned[:, block] += slopes * spreads[np.ix_(test, block)] + test_context @ weights
    return expit(conditioned)


def calibrated_logits(scores: np.ndarray, taught: Labels, train: np.ndarray) -> np.ndarray:
    """One logistic link for all labels, from a cell's score and its label's prior."""
    priors = logit((taught.positive.sum(axis=0) + 0.5) / (taught.observed.sum(axis=0) + 1))
    cells = np.flatnonzero(taught.observed)
    if len(cells) > _MOST_CALIBRATION_CELLS:
        cells = np.random.default_rng(0).choice(cells, _MOST_CALIBRATION_CELLS, replace=False)
    rows, columns = np.divmod(cells, scores.shape[1])
    inputs = np.column_stack([scores[train[rows], columns], priors[columns]])
    # One neutral cell of each value, for rows that happen to hold only one.
    link = LogisticRegression(max_iter=1000).fit(
        np.vstack([inputs, np.zeros((2, 2))]), np.append(taught.positive[rows, columns], [0, 1])
    )
    return link.coef_[0, 0] * scores + link.coef_[0, 1] * priors + link.intercept_[0]


def _fit(
    offsets: np.ndarray,
    spreads: np.ndarray,
    context: np.ndarray,
    allowed: np.ndarray,
    labels: Labels,
) -> tuple[np.ndarray, np.ndarray]:
    """Penalised logistic regressions side by side: a (labels,) and (b, V, W) (context, labels)."""
    penalties = np.r_[SLOPE_PENALTY, BIAS_PENALTY, [PAIR_PENALTY] * (len(allowed) - 1)][:, None]
    variances = labels.observed * expit(offsets) * expit(-offsets)
    curvatures = np.vstack([(variances * spreads**2).sum(axis=0), (context**2).T @ variances])
    # Rare and common labels converge together once each weight is in units of its curvature.
    units = np.vstack([np.ones(allowed.shape[1]), allowed]) / np.sqrt(curvatures + penalties)
    known = np.flatnonzero(labels.observed)
    truth = labels.positive.ravel()[known]

    def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scaled.reshape(units.shape) * units
        logits = (offsets + weights[0] * spreads + context @ weights[1:]).ravel()[known]
        errors = np.zeros(offsets.shape)
        errors.flat[known] = expit(logits) - truth
        loss = np.logaddexp(0, np.where(truth, -logits, logits)).sum()
        gradient = np.vstack([(errors * spreads).sum(axis=0), context.T @ errors])
        pull = penalties * weights
        return loss + (pull * weights).sum() / 2, ((gradient + pull) * units).ravel()

    found = minimize(
        loss_and_gradient, np.zeros(units.size), jac=True, method="L-BFGS-B", options={"ftol": 1e-6}
    )
    weights = found.x.reshape(units.shape) * units
    return weights[0], weights[1:]
