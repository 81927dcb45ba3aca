"""How much each feature matters to a kernel, by a Gaussian process's marginal likelihood.

A setting is one vector: the logarithms of the penalty, of a gain for all features, and then of a
further gain for each. See Rasmussen and Williams (2006), sections 4.2.1 and 5.4.1.
"""

import time
from typing import Any

import numpy as np
from scipy import linalg
from scipy.optimize import minimize
from sklearn.metrics.pairwise import euclidean_distances

from .._data.matrices import Array
from .spaces import squared_distances

_PENALTY_RANGE, _GAIN_RANGE = (np.log(1e-6), np.log(1e3)), (-6.0, 4.0)


def gains_of(setting: np.ndarray) -> Any:
    return np.exp(setting[1] + setting[2:]) if len(setting) > 2 else float(np.exp(setting[1]))


def matern(A: Array, B: Array) -> Array:
    """Return Matérn's kernel of order 5/2: ``(1 + r + r² / 3) exp(-r)`` of the distances ``r``."""
    r = np.sqrt(squared_distances(A, B))
    decay = np.exp(-r)
    r *= 1 + r / 3
    r += 1
    r *= decay
    return r


def invert(kernel: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the inverse and the log-determinant of a positive definite matrix, which it
    overwrites.
    """
    factor = linalg.cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
    log_determinant = 2 * np.log(factor.diagonal()).sum()
    lower = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse, log_determinant


def negative_log_likelihood(
    setting: np.ndarray, Z: Array, Y: np.ndarray, weights: np.ndarray
) -> tuple[float, Any]:
    """Return the negative log-likelihood of ``Y``, each column at its best amplitude, and its
    gradient.
    """
    (n, n_targets), noise, Z = Y.shape, np.exp(setting[0]) / weights, Z * gains_of(setting)
    r = euclidean_distances(Z)
    decay = np.exp(-r)
    squares, slopes = r * r, (1 + r) * decay
    kernel = slopes + squares * decay / 3
    kernel.flat[:: n + 1] += noise
    inverse, log_determinant = invert(kernel)
    dual = inverse @ Y
    fits = (dual * Y).sum(axis=0) + 1e-12
    # Twice the derivative by each entry of the kernel.
    pull = n_targets * inverse - (dual * (n / fits)) @ dual.T
    slopes *= pull
    gradient = [pull.diagonal() @ noise / 2, -np.vdot(slopes, squares) / 6]
    if len(setting) > 2:
        gradient.extend(((slopes @ Z) * Z).sum(axis=0) / 3 - slopes.sum(axis=0) @ (Z * Z) / 3)
    return (n * np.log(fits).sum() + n_targets * log_determinant) / 2, np.array(gradient)


def maximise_likelihood(
    start: np.ndarray,
    samples: list[tuple[Any, np.ndarray, np.ndarray]],
    spread: float,
    n_steps: int,
    deadline: float,
) -> tuple[np.ndarray, float]:
    """Return the setting that is likeliest for these ``(Z, Y, weights)``, and its loss.

    Beforehand, a feature's own log-gain is taken to lie within about ``spread`` of ``start``.
    """
    # Steps of one length suit all the parts once the shared ones, which matter more, are shrunk.
    units = np.r_[0.5, 0.3, np.ones(len(start) - 2)]
    pulls = np.r_[0.02, 0.1, np.full(len(start) - 2, spread**-2)]
    n_cells = sum(Y.size for _, Y, _ in samples)

    def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
        away = step * units
        values, gradients = zip(
            *(negative_log_likelihood(start + away, *s) for s in samples), strict=True
        )
        value, gradient = sum(values) + pulls @ away**2 / 2, sum(gradients) + pulls * away
        return value / n_cells, gradient * units / n_cells

    def stop_when_late(_: Any) -> None:
        if time.monotonic() > deadline:
            raise StopIteration

    limits = np.array([_PENALTY_RANGE, *[_GAIN_RANGE] * (len(start) - 1)])
    limits[1] += start[1]
    found = minimize(
        loss,
        np.zeros(len(start)),
        jac=True,
        bounds=(limits - start[:, None]) / units[:, None],
        callback=stop_when_late,
        options={"maxiter": n_steps, "ftol": 1e-4, "gtol": 1e-4},
    )
    return start + found.x * units, found.fun
