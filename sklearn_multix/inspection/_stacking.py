"""Calibrate any model's out-of-fold scores, each label with the help of the others' scores.

With z the logits after one logistic curve for all labels, p their probabilities, and o an offset::

    logit P(y_j) = o_j + b_j + a_j (z_j - mean z_j) + sum_k V_kj (p_k - mean p_k)

A penalty pulls b, a and V to zero, so a label with little data keeps its offset.
"""

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression, ridge_regression

from .._data.labels import UNKNOWN

# The standard deviations of the Gaussian priors on b and a. That on each entry of V is 1.
_BIAS_SCALE, _SLOPE_SCALE = 0.6, 0.3
# Only the commonest labels inform the others, which keeps the cost linear beyond this many.
_MOST_INFORMANTS = 256
_MOST_CALIBRATION_CELLS = 2**20


def as_logits(probabilities: np.ndarray) -> np.ndarray:
    """Return finite logits. The 0 and 1 of a forest count as just beyond its other answers."""
    nearest_end = np.minimum(probabilities, 1 - probabilities)
    margin = max(nearest_end.min(where=nearest_end > 0, initial=0.02) / 2, 1e-6)
    return logit(np.clip(probabilities, margin, 1 - margin, dtype=np.float64))


def stacked_probabilities(offsets: np.ndarray, logits: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Correct each cell's offset by its row's ``logits``. The known cells of ``Y`` teach."""
    p, corrected = expit(logits), offsets.copy()
    informants = np.argsort(-(Y == 1).sum(axis=0), kind="stable")[:_MOST_INFORMANTS]
    shared = np.column_stack([np.full(len(p), _BIAS_SCALE), (p - p.mean(axis=0))[:, informants]])
    for label in np.flatnonzero((Y != UNKNOWN).any(axis=0)):
        known, own = Y[:, label] != UNKNOWN, logits[:, label]
        features = np.column_stack([shared, _SLOPE_SCALE * (own - own.mean())])
        # The corrections are small, so one Newton step of the logistic regression is enough.
        expected = expit(offsets[known, label])
        variances = (expected * (1 - expected)).clip(1e-12)
        residuals = (Y[known, label] - expected) / variances
        weights = ridge_regression(features[known], residuals, alpha=1, sample_weight=variances)
        corrected[:, label] += features @ weights
    return expit(corrected)


def shared_calibration(scores: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Return logits from one logistic curve of a cell's score and its label's prior."""
    priors = logit(((Y == 1).sum(axis=0) + 0.5) / ((Y != UNKNOWN).sum(axis=0) + 1))
    cells = np.flatnonzero(Y != UNKNOWN)
    if len(cells) > _MOST_CALIBRATION_CELLS:
        cells = np.random.default_rng(0).choice(cells, _MOST_CALIBRATION_CELLS, replace=False)
    inputs = np.column_stack([scores.flat[cells], priors[cells % len(priors)]])
    # One neutral cell of each value, for rows that happen to hold only one.
    link = LogisticRegression(max_iter=1000).fit(
        np.vstack([inputs, np.zeros((2, 2))]), np.append(Y.flat[cells], [0, 1])
    )
    return link.coef_[0, 0] * scores + link.coef_[0, 1] * priors + link.intercept_[0]
