"""How large a prediction's error is likely to be.

A ridge regression of the held-out errors' logarithms, on the predictions and the features, gives
the shape. Each target is then scaled so that 90% of its held-out errors lie within 1.645 spreads,
as in split conformal prediction with normalised residuals.
"""

import numpy as np
from scipy.special import ndtri
from sklearn.linear_model import RidgeCV

from .._data.flat import Flattening, fit_flattening, flatten
from .._data.inputs import Inputs
from .._data.matrices import Array, as_dense, take_columns, values_of
from .._heads import Head
from .._learners.base import HeldOut
from .._stored import stored

_COVERAGE, _FEWEST_ROWS, _MOST_ROWS, _MOST_FEATURES = 0.9, 6, 4000, 50
_PENALTIES = np.logspace(0, 5, 11)


@stored("spread")
class Spread:
    """A model of each prediction's standard deviation.

    ``features`` are the columns read. ``knots`` are theirs, then the predictions'.
    """

    flattening: Flattening
    features: np.ndarray
    knots: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray

    def of(self, inputs: Inputs, predictions: Array) -> Array:
        """Return the standard deviation of each of these standardised predictions."""
        X, coef, n = flatten(inputs, self.flattening).source, self.coef, len(self.features)
        ramps = _ramps(_columns(X, self.features, predictions), self.knots)
        of_features = ramps[:, :n].reshape(-1, 4 * n) @ coef[:, :n].reshape(len(coef), -1).T
        return np.exp(of_features + (ramps[:, n:] * coef[:, n]).sum(axis=2) + self.intercept)


def fit_spread(inputs: Inputs, held_out: HeldOut, head: Head) -> Spread | None:
    """Learn from the columns that are numbers. Too few rows give None."""
    rows, scores, targets = held_out.distinct(_MOST_ROWS)
    if len(rows) < _FEWEST_ROWS:
        return None
    predictions, targets = scores[:, head.number_columns], targets.of_columns(head.number_columns)
    inputs, errors = inputs.take(rows), np.abs(predictions - targets.values)
    flattening = fit_flattening(inputs)
    X = flatten(inputs, flattening).data
    features = _most_used(X)
    columns = _columns(X, features, predictions)
    knots = np.quantile(columns, [0.02, 0.25, 0.5, 0.75, 0.98], axis=0)
    ramps = _ramps(columns, knots)
    coef, intercept = np.zeros((errors.shape[1], len(features) + 1, 4)), np.zeros(errors.shape[1])
    for target, known in enumerate(targets.observed.T):
        # A target without enough errors keeps the spread of its own values.
        if known.sum() >= _FEWEST_ROWS // 2:
            terms = ramps[known][:, [*range(len(features)), len(features) + target]]
            coef[target], intercept[target] = _fit_target(terms, errors[known, target])
    return Spread(flattening, features, knots, coef, intercept)


def _fit_target(ramps: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit one target's log error, from ``ramps`` of shape (rows, features + 1, 4)."""
    # The prediction is the likeliest thing for an error to grow with, so it is penalised less.
    gains = np.append(np.ones(ramps.shape[1] - 1), 3)[:, None]
    X, logs = (ramps * gains).reshape(len(ramps), -1), np.log(errors + errors.mean() / 20 + 1e-12)
    ridge = RidgeCV(_PENALTIES).fit(X, logs)
    centred = X - X.mean(axis=0)
    inverse = np.linalg.inv(centred.T @ centred + ridge.alpha_ * np.eye(X.shape[1]))
    leverage = 1 / len(X) + ((centred @ inverse) * centred).sum(axis=1)
    left_out = logs - (logs - ridge.predict(X)) / (1 - leverage)
    ratio = np.quantile(errors / np.exp(left_out), _COVERAGE, method="weibull")
    scale = np.log(max(ratio, 1e-12) / ndtri(0.5 + _COVERAGE / 2))
    return ridge.coef_.reshape(ramps.shape[1:]) * gains, ridge.intercept_ + scale


def _most_used(X: Array) -> np.ndarray:
    """Return the columns with the most non-zeros.

    Choosing them by the errors would flatter the leave-one-out fit.
    """
    used = np.asarray((X != 0).sum(axis=0)).ravel()
    return np.sort(np.argsort(-used, kind="stable")[:_MOST_FEATURES])


def _columns(X: Array, features: np.ndarray, predictions: Array) -> Array:
    return np.hstack([values_of(as_dense(take_columns(X, features))), predictions])


def _ramps(columns: Array, knots: np.ndarray) -> Array:
    """Return how far each value lies between each two neighbouring knots, as (rows, columns, 4)."""
    widths = np.diff(knots, axis=0).T
    return ((columns[:, :, None] - knots[:-1].T) / np.where(widths, widths, np.inf)).clip(0, 1)
