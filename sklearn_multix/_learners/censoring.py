"""Learning numbers of which some are known only as a bound, by Tobit's censored likelihood.

A first model learns the exact cells. For each target, the truth is then taken to be normal around
``a + b * score`` with deviation ``s``, and these three maximise the censored likelihood of cells
that did not train that model. The final model learns each bound as its expected true value, which
makes this one step of expectation-maximisation from a good start.
"""

import time
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr
from scipy.stats import norm, truncnorm

from .._data.targets import TargetTable
from .base import Examples, HeldOut, Learned, Learner, Task


@dataclass(frozen=True)
class Censoring:
    """Gives ``inner`` exact numbers alone. Without any bound, it only calls ``inner``."""

    inner: Learner

    def __call__(self, task: Task) -> Learned:
        parts = [task.training] if task.validation is None else [task.training, task.validation]
        if not task.head.is_number.all() or all(part.targets.sides is None for part in parts):
            return self.inner(task)
        exact = [Examples(inputs, _exact_cells(targets)) for inputs, targets in parts]
        # A model that is trained further has not seen these rows, and needs no first fit.
        first, held_out = task.start, None
        if first is None:
            if len(exact[0].targets.rows) < 2:
                raise ValueError("y needs exact values in at least two rows, beside its bounds.")
            halfway = (time.monotonic() + task.deadline) / 2
            first, held_out = self.inner(replace(_on(task, *exact), deadline=halfway))
        scores = [np.array(inputs.blockwise(first.scores), dtype=float) for inputs, _ in parts]
        scores = [part[:, : task.training.targets.values.shape[1]] for part in scores]
        tobits = _fit_tobits(scores[-1], parts[-1].targets, held_out)
        completed = [
            Examples(inputs, _completed(targets, own, tobits))
            for (inputs, targets), own in zip(parts, scores, strict=True)
        ]
        predictor, held_out = self.inner(_on(task, *completed))
        if held_out is not None:
            # Errors from an expected value would be too small, and so would the intervals.
            rows, rng = held_out.rows, np.random.default_rng(task.seed)
            drawn = _completed(parts[-1].targets.take(rows), scores[-1][rows], tobits, rng)
            values = np.where(held_out.targets.observed, drawn.values, 0)
            held_out = held_out._replace(targets=held_out.targets._replace(values=values))
        return Learned(predictor, held_out)


def _on(task: Task, training: Examples, validation: Examples | None = None) -> Task:
    folds = replace(task.folds, targets=training.targets)
    return replace(task, training=training, validation=validation, folds=folds)


def _sides(targets: TargetTable) -> np.ndarray:
    return targets.observed * (0 if targets.sides is None else targets.sides)


def _exact_cells(targets: TargetTable) -> TargetTable:
    return targets.without(_sides(targets) != 0)._replace(sides=None)


def _fit_tobits(scores: np.ndarray, targets: TargetTable, held_out: HeldOut | None) -> np.ndarray:
    """Return ``a``, ``b`` and ``s``, each with an entry for every target."""
    sides, weights = _sides(targets), targets.weights[:, None] * targets.factors
    weights = weights / weights[weights > 0].mean()
    if held_out is not None:
        # The held-out exact cells stand for all the exact ones. No bound trained the model.
        scores, is_held = scores.copy(), np.zeros((len(scores), 1))
        scores[held_out.rows], is_held[held_out.rows] = held_out.scores, 1
        whole, held = ((weights * (sides == 0) * share).sum(axis=0) for share in (1, is_held))
        weights = weights * np.where(sides == 0, is_held * whole / held.clip(1e-12), 1)
    columns = zip(scores.T, targets.values.T, sides.T, weights.T, strict=True)
    return np.column_stack([fit_tobit(*column) for column in columns])


def fit_tobit(scores: np.ndarray, y: np.ndarray, sides: np.ndarray, weights: np.ndarray) -> list:
    """Return the likeliest ``a``, ``b`` and ``s`` for standardised numbers ``y``."""
    if not sides.any():
        return [0.0, 1.0, 1.0]

    def loss(params: np.ndarray) -> float:
        a, b, log_s = params
        z = (y - a - b * scores) / np.exp(log_s)
        cells = np.where(sides == 0, z**2 / 2 + log_s, -log_ndtr(-sides * z))
        # One cell's worth of prior keeps a target that has only bounds finite.
        return float(weights @ cells + (a**2 + (b - 1) ** 2 + log_s**2) / 2) / (1 + weights.sum())

    bounds = [(None, None), (0, None), (-7, 3)]
    a, b, log_s = minimize(loss, [0, 1, 0], method="L-BFGS-B", bounds=bounds).x
    return [a, b, np.exp(log_s)]


def _completed(
    targets: TargetTable,
    scores: np.ndarray,
    tobits: np.ndarray,
    rng: np.random.Generator | None = None,
) -> TargetTable:
    """Put each bound's expected true value in its place, or with ``rng`` a draw of that value."""
    cells = rows, columns = np.nonzero(_sides(targets))
    (a, b, s), side, values = tobits[:, columns], _sides(targets)[cells], targets.values.copy()
    mean = a + b * scores[rows, columns]
    z = side * (values[cells] - mean) / s
    if rng is None:
        beyond = np.exp(norm.logpdf(z) - log_ndtr(-z))
    else:
        beyond = truncnorm.ppf(rng.random(len(z)), z, np.inf)
    values[cells] = mean + side * s * beyond
    return targets._replace(values=values, sides=None)
