"""A user's own estimator as a learner: its held-out scores come from cross-validation."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer

from .._data.targets import TargetTable
from .._heads import Head
from .._model.estimator import Estimator
from .._model.inputs import TakesTables
from .._model.routing import group_params, weight_params
from .._model.task import HeldOut, Task
from .._unwrap import final_estimator
from ..model_selection._fitting import fit_on_rows, with_names


def fit_foreign(
    estimator: Any, head: Head, task: Task, seed: int, label_weight: Any = 1.0
) -> tuple[Any, HeldOut]:
    """One that cannot take several outputs of classes learns each class as a label.

    ``label_weight``, one a column, is among the task's weights already.
    """
    (inputs, targets), final = task.training, final_estimator(estimator)
    y = head.spell(targets)
    weights: Any = targets.given_weights
    if getattr(final, "target_type", None) != head.kind and y.ndim == 2:
        if (targets.values != targets.labels.positive).any():
            raise ValueError(
                "it cannot learn soft labels. Use a learner by name, or one that has "
                "target_type='soft'."
            )
        y = targets.matrix
    if head.kind in ("multilabel", "soft"):
        y = with_names(estimator, y, head.names)
    if not getattr(final, "_weighs_cells", False):
        weights = _row_weights(targets, label_weight)
    elif targets.emphasis is not None and y.shape != targets.values.shape:
        weights = weights[:, np.cumsum([0, *head.class_counts[:-1]])]
    params = _params(estimator, weights, task)
    fit = partial(fit_on_rows, estimator, inputs.data, y, params=params)
    return _cross_fitted(fit, foreign_scores, task, seed)


def _row_weights(targets: TargetTable, label_weight: Any) -> np.ndarray | None:
    """For a learner that cannot weigh cells, in which labels do not compete for attention."""
    own = targets.weighted(1 / np.where(label_weight, label_weight, 1))
    if own.emphasis is not None and not np.allclose(own.emphasis[own.observed], 1, rtol=1e-4):
        raise ValueError(
            "it cannot weigh the cells of a row differently. Pass one weight a row, or use a "
            "learner by name or a ColumnBundleClassifier."
        )
    return None if np.allclose(own.weights[own.rows], 1) else own.weights


def foreign_scores(fitted: Any, X: Any) -> np.ndarray:
    """A column for each of the head's, near 0 for absent and 1 for present."""
    if hasattr(fitted, "predict_proba"):
        found = fitted.predict_proba(X)
        return np.hstack(found) if isinstance(found, list) else found
    margins = fitted.decision_function(X)
    return (1 + (np.column_stack([-margins, margins]) if margins.ndim == 1 else margins)) / 2


def fit_foreign_numbers(estimator: Any, head: Head, task: Task, seed: int) -> tuple[Any, HeldOut]:
    """A regressor of this package learns all targets, and another's one each on its known rows.

    They see ``y`` in its own units, on which a loss such as Poisson's depends.
    """
    inputs, targets = task.training
    y, scores = head.spell(targets), partial(foreign_numbers, head)
    if isinstance(final_estimator(estimator), Estimator):
        params = _params(estimator, targets.given_weights, task)
        fit_all = partial(fit_on_rows, estimator, inputs.data, y, params=params)
        return _cross_fitted(fit_all, scores, task, seed)
    y = y.reshape(len(y), -1)

    def fit_target(target: int, rows: np.ndarray) -> Any:
        _check_time(task)
        weights = targets.weights * targets.factors[:, target]
        if len(rows := rows[weights[rows] > 0]) == 0:
            return None
        params = _params(estimator, None if _is_even(weights[rows]) else weights, task)
        return fit_on_rows(estimator, inputs.data, y[:, target], rows, params)

    def fit(rows: np.ndarray) -> list[Any]:
        return [fit_target(target, rows) for target in range(y.shape[1])]

    return _cross_fitted(fit, scores, task, seed)


def foreign_numbers(head: Head, fitted: Any, X: Any) -> np.ndarray:
    """Standardised, and 0 for a target that had no known row."""
    if isinstance(fitted, list):
        columns = (np.nan if model is None else np.ravel(model.predict(X)) for model in fitted)
        found = np.column_stack(np.broadcast_arrays(*columns))
        is_learned = np.array([model is not None for model in fitted])
    else:
        found, is_learned = fitted.predict(X), np.array(True)
    values, is_number = head.columns(found.reshape(len(found), -1).astype(float))
    return np.where(is_number | ~is_learned, values, np.nan)


def reads_tables(estimator: Any) -> bool:
    """Whether it picks its own columns or has its own encoder, and so wants ``X`` as it came."""
    picks = any(isinstance(part, ColumnTransformer) for part in estimator.get_params().values())
    return picks or isinstance(estimator, TakesTables)


def _is_even(weights: np.ndarray) -> bool:
    """Whether they are equal, but for the rounding of ``TargetTable.emphasis``."""
    return bool(np.ptp(weights) <= 1e-5 * weights.max())


def _params(estimator: Any, weights: Any, task: Task) -> dict[str, Any]:
    return weight_params(estimator, weights) | group_params(estimator, task.folds.given_groups)


def _check_time(task: Task) -> None:
    if time.monotonic() > task.deadline:
        raise TimeoutError


def _cross_fitted(
    fit: Callable[[np.ndarray], Any],
    scores: Callable[[Any, Any], np.ndarray],
    task: Task,
    seed: int,
) -> tuple[Any, HeldOut]:
    inputs, targets = task.training

    def fit_without(fold: Any) -> Any:
        _check_time(task)
        return fit(np.setdiff1d(targets.rows, fold))

    if task.validation is not None:
        fitted, (given, truth) = fit_without([]), task.validation
        return fitted, HeldOut(np.arange(len(given)), scores(fitted, given.data), truth)
    folds = task.folds.held_out(0.2, 5, seed)
    found = [scores(fit_without(fold), inputs.take(fold).data) for fold in folds]
    rows = np.concatenate(folds)
    return fit_without([]), HeldOut(rows, np.vstack(found), targets.take(rows))
