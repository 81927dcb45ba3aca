"""Gaffke's test that a mean is positive, which assumes only a floor under the values.

The sample gains one value at the floor, and each value an exponential weight. The p-value is
the chance that the weighted sum is not positive. On two values this is the exact binomial
test, and on many it approaches the t-test (Learned-Miller and Thomas, arXiv:1905.06208).
"""

import numpy as np
from scipy.optimize import brentq

_STEP = 0.02
_NODES = np.arange(_STEP / 2, 10, _STEP)


def positive_mean_p_value(values: np.ndarray, floor: float, repeats: float = 1) -> float:
    """For independent ``values``, each seen ``repeats`` times, and a negative ``floor``."""
    if repeats * values.sum() + floor <= 0:
        return 1.0
    distinct, counts = np.unique(values, return_counts=True)
    scales, shapes = np.append(distinct / -floor, -1), np.append(repeats * counts, 1)

    # The sum has the Laplace transform prod (1 + s scale)^-shape. It is inverted along the
    # vertical line through the saddle point, where the integrand hardly oscillates.
    saddle = brentq(lambda s: shapes @ (scales / (1 + s * scales)) + 1 / s, 1e-12, 1 - 1e-15)
    height = np.exp(-shapes @ np.log1p(saddle * scales)) / saddle
    rates, shapes = np.append(scales / (1 + saddle * scales), 1 / saddle), np.append(shapes, 1)
    width = (shapes @ rates**2) ** -0.5
    tangents = np.outer(width * np.sinh(_NODES), rates)
    integrand = np.exp(-np.log1p(tangents**2) @ shapes / 2) * np.cos(np.arctan(tangents) @ shapes)
    return float(height * width * _STEP / np.pi * (integrand @ np.cosh(_NODES)))
