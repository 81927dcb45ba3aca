"""Weighted ridge regression on centred features, which stay sparse if they were."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.linear_model import Ridge
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._data.matrices import as_dense

# Up to this width a features x features matrix is cheaper than an iterative solver.
_MAX_GRAM_FEATURES = 2048


class Design:
    """Centred features ``Xc`` with row weights ``W``, and ``G = Xc' W Xc + penalty I``."""

    def __init__(self, X: Any, weights: np.ndarray, l2_penalty: float | str) -> None:
        self.weights = weights
        if sparse.issparse(X):
            self.mean, self.variance = mean_variance_axis(X, axis=0, weights=weights)
            self._X, self._offset = X, self.mean
        else:
            self.mean = np.average(X, axis=0, weights=weights)
            self._X, self._offset = X - self.mean, np.zeros_like(self.mean)
            self.variance = np.average(self._X**2, axis=0, weights=weights)
        self.penalty = _auto_penalty(self.variance) if isinstance(l2_penalty, str) else l2_penalty
        self._is_wide = X.shape[1] > _MAX_GRAM_FEATURES

    def apply(self, coefficients: np.ndarray) -> np.ndarray:
        """Return ``Xc @ coefficients``."""
        return self._X @ coefficients - self._offset @ coefficients

    def correlate(self, targets: np.ndarray) -> np.ndarray:
        """Return ``Xc' W targets``."""
        weighted = self.weights[:, None] * targets
        return self._X.T @ weighted - np.outer(self._offset, weighted.sum(axis=0))

    def solve(self, targets: np.ndarray) -> np.ndarray:
        """Return the (features, targets) ridge coefficients."""
        if self._is_wide:
            ridge = Ridge(self.penalty, tol=1e-8).fit(self._X, targets, self.weights)
            return ridge.coef_.reshape(targets.shape[1], -1).T
        values, vectors = self._spectrum
        return vectors @ (vectors.T @ self.correlate(targets) / (values + self.penalty)[:, None])

    def intercept(self, targets: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        return np.average(targets, axis=0, weights=self.weights) - self.mean @ coefficients

    def whitening(self, targets: np.ndarray) -> np.ndarray:
        """Return ``R`` with ``R' G R = I``, so that ``Xc R R' Xc' W`` is the hat matrix.

        For wide features ``R`` spans only the directions that predict ``targets``, on which the
        two matrices still agree exactly.
        """
        if not self._is_wide:
            values, vectors = self._spectrum
            return vectors / np.sqrt(values + self.penalty)
        coefficients = self.solve(targets)
        values, vectors = linalg.eigh(coefficients.T @ self.correlate(targets))
        nonzero = values > 1e-8 * abs(values[-1])
        return coefficients @ vectors[:, nonzero] / np.sqrt(values[nonzero])

    def largest_curvature(self) -> float:
        """Return the top eigenvalue of ``Xc' W Xc``."""
        if not self._is_wide:
            return self._spectrum[0][-1]
        if not self.variance.any():
            return 0.0
        n_features = len(self.mean)
        gram = LinearOperator(
            (n_features, n_features), lambda v: self.correlate(self.apply(v.reshape(-1, 1)))
        )
        start = np.random.default_rng(0).normal(size=n_features)
        return eigsh(gram, k=1, v0=start, return_eigenvectors=False)[0]

    @cached_property
    def _spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        gram = self._X.T @ (sparse.diags_array(self.weights) @ self._X)
        gram = as_dense(gram)
        gram -= self.weights.sum() * np.outer(self._offset, self._offset)
        values, vectors = linalg.eigh(gram, driver="evd")
        return values.clip(0), vectors


def _auto_penalty(variances: np.ndarray) -> float:
    # The total variance is the Bayesian choice if the features explain half of the target. The
    # cap keeps a few features in large units from setting the penalty for all.
    varying = variances[variances > 1e-12 * variances.max()]
    return float(varying.clip(max=np.quantile(varying, 0.9)).sum()) if len(varying) else 1.0
