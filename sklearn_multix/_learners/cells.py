"""Logistic models that all labels share, fitted quickly on a sample of the known cells."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from .._data.matrices import Array
from .._data.targets import TargetTable
from .logistic import log_loss

_PENALTY = 0.3


class CellSample(NamedTuple):
    """The ``chosen`` cells. Positives and negatives each weigh as all of their kind do."""

    chosen: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, targets: TargetTable, most: int) -> "CellSample":
        """Draw about so many positives at most, and as many negatives."""
        weights, is_positive = targets.weights[:, None] * targets.factors, targets.values > 0
        n_known, n_positive = np.count_nonzero(weights), np.count_nonzero(weights * is_positive)
        shares = np.where(is_positive, most / (n_positive or 1), most / (n_known - n_positive or 1))
        chosen = (weights > 0) & (np.random.default_rng(0).random(weights.shape) < shares)
        own = weights[chosen] / shares[chosen].clip(max=1) * (n_known / (weights.sum() or 1))
        return cls(chosen, targets.values[chosen].astype(float), own)

    def fit(self, terms: list[Array]) -> tuple[np.ndarray, float]:
        """Return a coefficient for each term, and the log loss. One term is the constant 1.0."""
        X = np.column_stack([np.broadcast_to(t, self.chosen.shape)[self.chosen] for t in terms])
        means, scales = X.mean(axis=0), X.std(axis=0)
        scales = np.where(scales > 1e-9, scales, np.inf)
        X, n = (X - means) / scales, len(X)
        # A soft cell is an example of both classes.
        shares = np.concatenate([self.weights * (1 - self.truth), self.weights * self.truth])
        used = np.flatnonzero(shares)
        # If no term varies, Newton's line search may start at the optimum, and then warns.
        solver = "newton-cholesky" if X.any() else "lbfgs"
        model = LogisticRegression(C=1 / _PENALTY, solver=solver, tol=1e-6)
        model.fit(X[used % n], used // n, shares[used])
        coef = model.coef_[0] / scales
        constant = next(at for at, term in enumerate(terms) if isinstance(term, float))
        coef[constant] = model.intercept_[0] - coef @ means
        return coef, log_loss(model.decision_function(X), self.truth, self.weights)
