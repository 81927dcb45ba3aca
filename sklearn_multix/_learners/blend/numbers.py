"""Numbers from several learners' predictions: a weight for each learner and target, none negative.

A target's weights are drawn towards those that all targets share, and these towards equality.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from ..._data.matrices import Array, put_columns
from ..._data.targets import TargetTable
from ..._heads import Head
from ..._stored import stored

# One over the variance of a weight, before the held-out rows are seen.
_PULL_TO_EQUAL, _PULL_TO_SHARED = 25.0, 50.0


@stored("number_combiner")
class NumberCombiner:
    """Blends numeric predictions.

    ``weights`` is (members, targets). They are 0 but for the ``columns`` that vary.
    """

    columns: np.ndarray
    weights: np.ndarray

    loss = "rrmse"

    @classmethod
    def of(cls, head: Head, targets: TargetTable) -> "NumberCombiner":
        """Return the combiner of no members."""
        varies = targets.values[targets.rows].any(axis=0)
        return cls(np.flatnonzero(varies), np.zeros((0, len(varies))))

    def fitted(
        self, scores: list[np.ndarray], targets: TargetTable
    ) -> tuple["NumberCombiner", np.ndarray, np.ndarray]:
        """Return the combiner of the learners that count, and each learner's weight and loss."""
        weights, losses = _fit(scores, targets)
        kept = put_columns(weights[weights.any(axis=1)], self.columns, self.weights.sum(axis=0))
        return replace(self, weights=kept), weights.mean(axis=1), losses

    def combine(self, scores: list[Array], empty: Array) -> Array:
        zeros = put_columns(empty, self.columns[:0], np.zeros(self.weights.shape[1]))
        return sum(map(np.multiply, scores, self.weights), zeros)


def _fit(scores: list[np.ndarray], targets: TargetTable) -> tuple[np.ndarray, np.ndarray]:
    """Return the (learners, targets) weights, and each learner's mean over targets of the RMSE."""
    cells = targets.weights[:, None] * targets.factors
    known, equal = np.flatnonzero(cells.any(axis=0)), np.full(len(scores), 1 / len(scores))
    importance = cells.sum(axis=0)[known] / (cells > 0).sum(axis=0)[known]
    evidence, errors = [], []
    for target in known:
        table = np.column_stack([part[:, target] for part in (*scores, targets.values)])
        evidence.append(_evidence(table, cells[:, target]))
        squares = np.square(table[:, :-1] - table[:, -1:])
        errors.append(np.sqrt(np.average(squares, axis=0, weights=cells[:, target])))
    pairs = zip(evidence, np.sqrt(importance / importance.mean()), strict=True)
    shared = _solve(np.vstack([part * gain for part, gain in pairs]), equal, _PULL_TO_EQUAL)
    weights = np.tile(shared[:, None], cells.shape[1])
    weights[:, known] = np.column_stack([_solve(own, shared, _PULL_TO_SHARED) for own in evidence])
    return weights, np.average(errors, axis=0, weights=importance)


def _evidence(table: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Reduce ``table`` to a few rows with the same least squares, in units of the noise.

    Its columns are the predictions, and then the truth.

    The noise is measured where the learners disagree, since those rows decide the weights. So a
    few wild values count as the few that they are.
    """
    table = table * np.sqrt(weights / weights.max())[:, None]
    predictions, n_learners = table[:, :-1], table.shape[1] - 1
    errors = table[:, -1] - predictions @ _solve(table, np.full(n_learners, 1 / n_learners), 1e-3)
    at_stake = predictions.var(axis=1) + 1e-12 * (weights > 0)
    noise = np.sqrt(np.average(np.square(errors), weights=at_stake)) + 1e-6
    return np.asarray(np.linalg.qr(table / noise, mode="r"))


def _solve(evidence: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
    rows = np.vstack([evidence, np.sqrt(pull) * np.column_stack([np.eye(len(prior)), prior])])
    return nnls(rows[:, :-1], rows[:, -1], maxiter=100 * len(prior))[0]
