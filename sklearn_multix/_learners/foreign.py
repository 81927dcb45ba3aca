"""A user's own estimator as a learner: its held-out scores come from cross-validation."""

import time
from typing import Any

import numpy as np

from .._heads import Head
from .._model.routing import group_params, weight_params
from .._model.task import HeldOut, Task
from .._unwrap import final_estimator
from ..model_selection._fitting import fit_on_rows


def fit_foreign(estimator: Any, head: Head, task: Task, seed: int) -> tuple[Any, HeldOut]:
    """One that cannot take several outputs of classes learns each class as a label."""
    inputs, targets = task.training
    y = head.spell(targets)
    is_understood = getattr(final_estimator(estimator), "target_type", None) == head.kind
    if y.ndim == 2 and not (is_understood or head.is_number.all()):
        y = targets.matrix
    weights = targets.given_weights
    params = weight_params(estimator, weights) | group_params(estimator, task.folds.given_groups)

    def fit(rows: np.ndarray) -> Any:
        if time.monotonic() > task.deadline:
            raise TimeoutError
        return fit_on_rows(estimator, inputs.data, y, rows, params)

    if task.validation is not None:
        fitted, (given, truth) = fit(targets.rows), task.validation
        return fitted, HeldOut(np.arange(len(given)), foreign_scores(fitted, given.data), truth)
    folds = task.folds.held_out(0.2, 5, seed)
    scores = [
        foreign_scores(fit(np.setdiff1d(targets.rows, f)), inputs.take(f).data) for f in folds
    ]
    rows = np.concatenate(folds)
    return fit(targets.rows), HeldOut(rows, np.vstack(scores), targets.take(rows))


def foreign_scores(fitted: Any, X: Any) -> np.ndarray:
    """A column for each of the head's, near 0 for absent and 1 for present."""
    if hasattr(fitted, "predict_proba"):
        found = fitted.predict_proba(X)
        return np.hstack(found) if isinstance(found, list) else found
    margins = fitted.decision_function(X)
    return (1 + (np.column_stack([-margins, margins]) if margins.ndim == 1 else margins)) / 2
