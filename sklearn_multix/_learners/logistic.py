"""Penalised logistic regression with offsets, which scikit-learn's lacks."""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from .._data.matrices import Array


def weighted_sum(terms: list[Array], coefficients: np.ndarray) -> Array:
    return sum(c * term for c, term in zip(coefficients, terms, strict=True))


def log_loss(logits: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """Return the weighted sum of the cells' negative log-likelihoods."""
    return float((weights * (np.logaddexp(0, logits) - truth * logits)).sum(dtype=np.float64))


def fit_logistic(
    X: Array,
    truth: np.ndarray,
    weights: np.ndarray,
    start: np.ndarray,
    *,
    offsets: np.ndarray | float = 0.0,
    penalty: float = 1.0,
    units: np.ndarray | float = 1.0,
    scale: float = 1.0,
    **options: Any,
) -> np.ndarray:
    """Minimise the log loss of ``offsets + X @ coef``, plus ``penalty * |coef - start|² / 2``.

    ``X`` is a matrix or a ``LinearOperator``, and ``start`` may have a column for each label. The
    search moves in ``units`` of the coefficients, and on the loss times ``scale``. The ``options``
    go to SciPy's L-BFGS-B.
    """

    def coefficients(steps: np.ndarray) -> np.ndarray:
        return steps.reshape(start.shape).astype(start.dtype) * units

    def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        coef = coefficients(steps)
        logits, away = offsets + X @ coef, coef - start
        loss = log_loss(logits, truth, weights) + penalty * np.square(away).sum() / 2
        gradient = X.T @ (weights * (expit(logits) - truth)) + penalty * away
        return scale * loss, scale * (gradient * units).ravel()

    first = (start / np.where(units, units, 1)).ravel().astype(float)
    return coefficients(
        minimize(loss_and_gradient, first, jac=True, method="L-BFGS-B", **options).x
    )
