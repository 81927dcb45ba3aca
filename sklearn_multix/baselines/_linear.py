"""Linear models of all the labels at once, fitted to the observed cells."""

from typing import Any

import numpy as np
from scipy import linalg

from .._learners.base import Learned, Task
from .._learners.label_space import (
    label_cosines,
    latent_count,
    mean_filled,
    positive_rates,
    top_eigenpairs,
)
from .._learners.ridge import Linear
from .._learners.sizes import FEWER_LABELS, FEWER_ROWS, Size
from .._model.estimator import learned_attribute
from .._model.parameters import AUTO, NON_NEGATIVE, estimator_class
from ._base import ALL_STEPS, Baseline
from ._ridge import Design
from ._solvers import solve_positive_definite

# Each alternation starts from the last, so a rough solution is enough.
_INNER_SOLVE: dict[str, Any] = {"rtol": 1e-6, "max_steps": 10}


@estimator_class
class LinearBaseline(Baseline):
    """Base of the models whose score is ``X @ coef_.T + intercept_``."""

    coef_ = learned_attribute("coef", by_feature=True)
    intercept_ = learned_attribute("intercept")
    n_iter_ = ALL_STEPS

    def _large_arrays(self, size: Size) -> dict[str, float]:
        return {
            FEWER_ROWS: 2 * size.n_cells + 5 * size.n_rows * size.n_labels,
            FEWER_LABELS: (6 * size.n_features + 4 * size.n_labels) * size.n_labels,
        }


def _on_sign_scale(design: Design, coefficients: np.ndarray, rates: np.ndarray) -> Learned:
    """Turn the (features, labels) coefficients of centred 0/1 labels into those of ±1 scores."""
    return Learned(Linear(2 * coefficients.T, 2 * (rates - design.mean @ coefficients) - 1))


@estimator_class
class LEML(LinearBaseline):
    """Low-rank empirical risk minimisation (Yu, Jain, Kar and Dhillon, 2014).

    Minimises the squared error of ``X A B'`` on the observed ±1 cells, plus
    ``l2_penalty * (|A|^2 + |B|^2)``, by alternating between the two factors.

    Parameters
    ----------
    latent_size : int or float, default=0.8
        Rank of the coefficients: a count, or a share of the labels.
    l2_penalty : float or "auto", default="auto"
        Ridge penalty. "auto" follows the number and the scale of the features.
    max_iter : int, default=20
        Alternations.
    {shared_parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_learned_labels, n_features)
        ``B A'``.
    intercept_ : ndarray of shape (n_learned_labels,)
        Added to the scores.

    Notes
    -----
    Checked against ``AnthonyMRios/leml``, a third party's, but for the form with unknown cells.
    This one has an intercept and starts from :class:`CPLST`'s solution. ``l2_penalty="auto"`` is
    ``0.1 * sqrt(n_samples * penalty)``, with the penalty of that class.
    """

    latent_size: float = 0.8
    l2_penalty: float | str = "auto"
    max_iter: int = 20

    def _learn(self, task: Task) -> Learned:
        X, labels, weights = task.arrays
        design, rates = Design(X, weights, self.l2_penalty), positive_rates(labels, weights)
        if self.l2_penalty == "auto":
            # This penalty acts on singular values, not their squares, so it grows as noise does.
            design.penalty = 0.1 * np.sqrt(design.penalty * weights.sum())
        targets = 2 * (mean_filled(labels, weights) - rates)  # 0 in the unknown cells
        size = latent_count(self.latent_size, len(rates))
        _, B = top_eigenpairs(design.correlate(targets).T @ design.solve(targets), size)
        A = design.solve(targets @ B)
        for _ in range(self.max_iter):
            B = _update_label_factor(design, labels.observed, targets, A, B)
            A = _update_feature_factor(design, labels.observed, targets, A, B)
        return _on_sign_scale(design, A @ B.T / 2, rates)


def _update_feature_factor(
    design: Design, observed: np.ndarray, targets: np.ndarray, A: np.ndarray, B: np.ndarray
) -> np.ndarray:
    def normal_matrix(A: np.ndarray) -> np.ndarray:
        return design.correlate((design.apply(A) @ B.T * observed) @ B) + design.penalty * A

    diagonal = np.outer(design.variance, design.weights @ observed @ B**2) + design.penalty
    right_side = design.correlate(targets @ B)
    return solve_positive_definite(
        normal_matrix, right_side, start=A, diagonal=diagonal, **_INNER_SOLVE
    )


def _update_label_factor(
    design: Design, observed: np.ndarray, targets: np.ndarray, A: np.ndarray, B: np.ndarray
) -> np.ndarray:
    codes = design.apply(A)
    weighted = design.weights[:, None] * codes

    def normal_matrix(B: np.ndarray) -> np.ndarray:
        return (codes @ B.T * observed).T @ weighted + design.penalty * B

    diagonal = observed.T @ (weighted * codes) + design.penalty
    return solve_positive_definite(
        normal_matrix, targets.T @ weighted, start=B, diagonal=diagonal, **_INNER_SOLVE
    )


@estimator_class
class LLSF(LinearBaseline):
    """Learning label-specific features (Huang, Li, Huang and Wu, 2015).

    Minimises half the squared error of ``X W`` on the observed 0/1 cells, plus
    ``correlation_penalty / 2 * tr(W R W')`` and ``l1_penalty * |W|_1``. ``R`` is one minus the
    cosine between labels, shifted to be positive semi-definite so that a minimum exists.

    Parameters
    ----------
    correlation_penalty : float or "auto", default="auto"
        Keeps unrelated labels from sharing features. "auto" follows the scale of the features.
    l1_penalty : float, default=0.1
        Makes each label use few features.
    max_iter : int, default=100
        Accelerated proximal gradient steps, starting from ridge regression.
    {shared_parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_learned_labels, n_features)
        ``2 W'``, because scores are on the ±1 scale.
    intercept_ : ndarray of shape (n_learned_labels,)
        Added to the scores.

    Notes
    -----
    Checked against copies of the authors' code. The 100 steps and penalties of 0.1 are from scripts
    that call it; the authors' own defaults are unconfirmed. The shift of ``R``, the intercept and
    "auto", which is as in :class:`CPLST`, are departures.
    """

    correlation_penalty: float | str = "auto"
    l1_penalty: float = 0.1
    max_iter: int = 100

    _parameter_constraints = {
        "correlation_penalty": [NON_NEGATIVE, AUTO],
        "l1_penalty": [NON_NEGATIVE],
    }

    def _learn(self, task: Task) -> Learned:
        X, labels, weights = task.arrays
        design, rates = Design(X, weights, "auto"), positive_rates(labels, weights)
        targets = mean_filled(labels, weights) - rates
        unrelated = 1 - label_cosines(labels, weights)
        lowest, highest = linalg.eigvalsh(unrelated)[[0, -1]]
        automatic = isinstance(self.correlation_penalty, str)
        strength: Any = design.penalty if automatic else self.correlation_penalty
        coupling = strength * (unrelated - lowest * np.eye(len(rates)))
        step = 1 / (design.largest_curvature() + strength * (highest - lowest) or 1)

        W = ahead = design.solve(targets)
        momentum = 1.0
        for _ in range(self.max_iter):
            residuals = (design.apply(ahead) - targets) * labels.observed
            moved = ahead - step * (design.correlate(residuals) + ahead @ coupling)
            previous, W = W, np.sign(moved) * (np.abs(moved) - step * self.l1_penalty).clip(0)
            last, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum**2)) / 2
            ahead = W + (last - 1) / momentum * (W - previous)
        return _on_sign_scale(design, W, rates)
