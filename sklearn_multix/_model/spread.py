"""How large a prediction's error is likely to be.

A ridge regression of the held-out errors' logarithms, on the predictions and the features, gives
the shape. Each target is then scaled so that 90% of its held-out errors lie within 1.645 spreads,
as in split conformal prediction with normalised residuals.
"""

from typing import Any, TypedDict

import numpy as np
from scipy.special import ndtri
from sklearn.linear_model import RidgeCV

from .._data.flat import Flattening, fit_flattening, flatten
from .._data.inputs import Inputs, as_dense
from .task import HeldOut

_COVERAGE, _FEWEST_ROWS, _MOST_ROWS, _MOST_FEATURES = 0.9, 6, 4000, 50
_PENALTIES = np.logspace(0, 5, 11)


class Spread(TypedDict):
    """``features`` are the columns read. ``knots`` are theirs, then the predictions'."""

    flattening: Flattening
    features: np.ndarray
    knots: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray


def fit_spread(inputs: Inputs, held_out: HeldOut) -> Spread | None:
    some = np.unique(held_out.rows, return_index=True)[1]
    some = some[:: 1 + len(some) // _MOST_ROWS]
    if len(some) < _FEWEST_ROWS:
        return None
    response, targets = held_out.response[some], held_out.targets.take(some)
    inputs, errors = inputs.take(held_out.rows[some]), np.abs(response - targets.values)
    flattening = fit_flattening(inputs)
    X = flatten(inputs, flattening).data
    features = _most_used(X)
    columns = _columns(X, features, response)
    knots = np.quantile(columns, [0.02, 0.25, 0.5, 0.75, 0.98], axis=0)
    ramps = _ramps(columns, knots)
    coef, intercept = np.zeros((errors.shape[1], len(features) + 1, 4)), np.zeros(errors.shape[1])
    for target, known in enumerate(targets.observed.T):
        # A target without enough errors keeps the spread of its own values.
        if known.sum() >= _FEWEST_ROWS // 2:
            terms = ramps[known][:, [*range(len(features)), len(features) + target]]
            coef[target], intercept[target] = _fit_target(terms, errors[known, target])
    return Spread(
        flattening=flattening, features=features, knots=knots, coef=coef, intercept=intercept
    )


def spreads(model: Spread, inputs: Inputs, response: np.ndarray) -> np.ndarray:
    X, coef, n = flatten(inputs, model["flattening"]).data, model["coef"], len(model["features"])
    ramps = _ramps(_columns(X, model["features"], response), model["knots"])
    of_features = np.einsum("nfk,tfk->nt", ramps[:, :n], coef[:, :n], optimize=True)
    return np.exp(of_features + (ramps[:, n:] * coef[:, n]).sum(axis=2) + model["intercept"])


def _fit_target(ramps: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, float]:
    """``ramps`` is (rows, features and then the prediction, 4)."""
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


def _most_used(X: Any) -> np.ndarray:
    """Chosen without a look at the errors, which would flatter the left-out fit."""
    used = np.asarray((X != 0).sum(axis=0)).ravel()
    return np.sort(np.argsort(-used, kind="stable")[:_MOST_FEATURES])


def _columns(X: Any, features: np.ndarray, response: np.ndarray) -> np.ndarray:
    return np.hstack([as_dense(X[:, features]), response])


def _ramps(columns: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(rows, columns, 4): how far each value has climbed from one knot to the next."""
    widths = np.diff(knots, axis=0).T
    return ((columns[:, :, None] - knots[:-1].T) / np.where(widths, widths, np.inf)).clip(0, 1)
