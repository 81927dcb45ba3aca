"""A user's own estimator as a learner of a blend."""

from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.utils import get_tags

from .._data.inputs import Inputs
from .._data.matrices import Array, put_columns
from .._data.targets import TargetTable
from .._data.weights import per_label
from .._duck import gives_probabilities
from .._heads import NumberHead
from .._learners.base import Learned, Task
from .._learners.blend.running import Candidate
from .._learners.validation import HoldingOut
from .._model.estimator import Estimator
from .._model.parameters import seeded_clone
from .._model.routing import group_params, weight_params
from .._stored import stored
from .._unwrap import final_estimator
from ..model_selection._fitting import fit_on_rows


@stored("foreign_classifier")
class ForeignClassifier:
    estimator: Any

    def scores(self, inputs: Inputs) -> Array:
        found = classifier_scores(inputs.data, self.estimator)
        return found if gives_probabilities(self.estimator) else (1 + found) / 2


@stored("foreign_regressor")
class ForeignRegressor:
    """The ``estimators`` predict the ``columns`` side by side, in the units of the user's ``y``."""

    estimators: list[Any]
    columns: np.ndarray
    head: NumberHead

    def scores(self, inputs: Inputs) -> Array:
        centre, scale = self.head.centre, self.head.scale
        found = np.hstack([regressor_predictions(inputs.data, one) for one in self.estimators])
        return (put_columns(found, self.columns, centre) - centre) / np.where(scale, scale, 1)


@singledispatch
def classifier_scores(X: Any, estimator: Any) -> Array:
    """Return a probability or a margin for each label or class."""
    if gives_probabilities(estimator):
        found = estimator.predict_proba(X)
        return np.hstack(found) if isinstance(found, list) else found
    margins = estimator.decision_function(X)
    return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins


@singledispatch
def regressor_predictions(X: Any, estimator: Any) -> Array:
    found = np.asarray(estimator.predict(X), dtype=float)
    return found.reshape(len(found), -1)


@dataclass(frozen=True)
class ForeignLearner:
    """Fits clones of the ``estimator``. ``label_weight`` is among the task's weights already."""

    estimator: Any
    label_weight: Any = None

    def __call__(self, task: Task) -> Learned:
        task.check_time()
        estimator = seeded_clone(self.estimator, task.random_state)
        if isinstance(task.head, NumberHead):
            return Learned(self._fit_regressor(estimator, task, task.head))
        return Learned(ForeignClassifier(self._fit_classifier(estimator, task)))

    def _fit_classifier(self, estimator: Any, task: Task) -> Any:
        """Fit a classifier. If it cannot take several outputs of classes, each class is a label."""
        (inputs, targets), head, final = task.training, task.head, final_estimator(estimator)
        y, weights = head.inverse_transform(targets), targets.given_weights
        if final.target_type != head.kind and y.ndim == 2:
            if (targets.values != targets.labels.positive).any():
                raise ValueError(
                    "it cannot learn soft labels. Use a learner by name, or one that has "
                    "target_type='soft'."
                )
            y = targets.matrix
        names = head.names if head.kind in ("multilabel", "soft") else None
        if "label_weight" not in final.get_params():
            weights = self._row_weights(task)
        elif weights is not None and weights.ndim == 2 and y.shape != weights.shape:
            weights = weights[:, np.cumsum([0, *head.class_counts[:-1]])]
        params = _params(estimator, weights, task)
        return fit_on_rows(estimator, inputs.data, y, targets.rows, params, names)

    def _row_weights(self, task: Task) -> np.ndarray | None:
        """Return a weight for each row, without ``label_weight``, for a learner that cannot weigh
        cells.
        """
        head, given = task.head, 1 if self.label_weight is None else self.label_weight
        n_outputs = len(head.class_counts) or len(head.classes)
        by_column = head.per_column(per_label("label_weight", given, n_outputs, head.names))
        own: TargetTable = task.training.targets.weighted(1 / np.where(by_column, by_column, 1))
        if own.emphasis is not None and not np.allclose(own.emphasis[own.observed], 1, rtol=1e-4):
            raise ValueError(
                "it cannot weigh the cells of a row differently. Pass one weight per row, or use a "
                "learner by name or a ColumnBundleClassifier."
            )
        return None if np.allclose(own.weights[own.rows], 1) else own.weights

    def _fit_regressor(self, estimator: Any, task: Task, head: NumberHead) -> ForeignRegressor:
        """Fit a regressor of this package to all targets, or another's to each on its known rows.

        They see ``y`` in its own units, on which a loss such as Poisson's depends.
        """
        (inputs, targets), y = task.training, head.inverse_transform(task.training.targets)
        if isinstance(final_estimator(estimator), Estimator):
            params = _params(estimator, targets.given_weights, task)
            fitted = fit_on_rows(estimator, inputs.data, y, targets.rows, params)
            return ForeignRegressor([fitted], np.arange(head.n_columns), head)
        cells, models = targets.weights[:, None] * targets.factors, []
        for target in (columns := np.flatnonzero(cells.any(axis=0))):
            task.check_time()
            rows = np.flatnonzero(weights := cells[:, target])
            # Equal weights differ by the rounding of TargetTable.emphasis.
            is_even = np.ptp(weights[rows]) <= 1e-5 * weights.max()
            params = _params(estimator, None if is_even else weights, task)
            models.append(
                fit_on_rows(estimator, inputs.data, y.reshape(len(y), -1)[:, target], rows, params)
            )
        return ForeignRegressor(models, columns, head)


def foreign_candidate(estimator: Any, kind: str, label_weight: Any) -> Candidate:
    """Return the estimator as a blend's learner, for inputs of this ``kind``."""
    reads = "flat"
    if kind == "bags" and get_tags(final_estimator(estimator)).input_tags.three_d_array:
        reads = "original"
    elif kind == "matrix":
        # One that picks its own columns, or has its own encoder, wants X as it came.
        picks = any(isinstance(part, ColumnTransformer) for part in estimator.get_params().values())
        encodes = isinstance(estimator, Estimator) and estimator._reads.nan == "encode"  # noqa: SLF001
        reads = "original" if picks or encodes else "table"
    return Candidate(HoldingOut(ForeignLearner(estimator, label_weight)), reads)


def _params(estimator: Any, weights: Any, task: Task) -> dict[str, Any]:
    return weight_params(estimator, weights) | group_params(estimator, task.folds.given_groups)
