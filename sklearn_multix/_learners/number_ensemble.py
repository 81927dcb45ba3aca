"""The blend of learners for numbers."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from .._data.inputs import Inputs
from .._data.targets import TargetTable
from .._model.regressor import Regressor
from .._model.task import HeldOut, Task
from .ensemble import Ensemble
from .foreign import fit_foreign_numbers, foreign_numbers
from .number_blend import fit_number_blend

State = dict[str, Any]


class NumberEnsemble(Ensemble, Regressor):
    """A learner is an estimator, or a function of ``X``, targets, folds, seed and deadline.

    A function sees only the rows and targets that teach. It gives a plain state, whose "form" names
    the entry of ``_forms`` that predicts from it, and each row's held-out prediction, or NaN.
    """

    _loss = "rrmse"
    _forms: ClassVar[Mapping[str, Callable[[State, Any], np.ndarray]]]

    def _fit_learner(
        self, model: Any, is_foreign: bool, task: Task, seed: int
    ) -> tuple[Any, HeldOut]:
        if is_foreign:
            return fit_foreign_numbers(model, self._head, task, seed)
        if not callable(model):
            return super()._fit_learner(model, is_foreign, task, seed)
        inputs, targets = task.training
        rows = targets.of_columns(self._varying).rows if len(self._varying) else targets.rows
        folds = task.folds if len(rows) == len(inputs) else task.folds.take(rows)
        X = inputs.data if len(rows) == len(inputs) else inputs.take(rows).data
        taught = targets.take(rows).of_columns(self._varying)
        state, found = {"form": "mean"}, np.zeros((len(rows), 0))
        if len(self._varying):
            state, found = model(X, taught, folds, seed, task.deadline)
        if task.validation is not None:
            given, truth = task.validation
            scores = self._learner_scores(state, False, given)
            return state, HeldOut(np.arange(len(given)), scores, truth)
        scored = ~np.isnan(found).any(axis=1)
        return state, HeldOut(
            rows[scored], self._widened(found[scored]), targets.take(rows[scored])
        )

    def _learner_scores(self, model: Any, is_foreign: bool, inputs: Inputs) -> np.ndarray:
        if is_foreign:
            return foreign_numbers(self._head, model, inputs.data)
        if not isinstance(model, dict):
            return model._respond(inputs)
        if len(self._varying) == 0:
            return self._widened(np.zeros((len(inputs), 0)))
        return self._widened(self._forms[model["form"]](model, inputs.data))

    @property
    def _varying(self) -> np.ndarray:
        return self._learned

    def _learn(self, task: Task) -> HeldOut | None:
        targets = task.training.targets
        if len(targets.rows) == 1 and task.validation is None:
            raise ValueError("A blend holds rows out, so it cannot learn from 1 sample. Give more.")
        self._learned = np.flatnonzero(targets.values[targets.rows].any(axis=0))
        return super()._learn(task)

    def _fit_blend(self, scores: list[np.ndarray], truth: TargetTable) -> tuple[np.ndarray, Any]:
        weights, losses = fit_number_blend(scores, truth)
        self._blend = self._widened(weights[weights.any(axis=1)])
        return weights.mean(axis=1), losses

    def _blended(self, scores: list[np.ndarray], n_rows: int) -> np.ndarray:
        parts = (self._blend[k] * part for k, part in enumerate(scores))
        return sum(parts, self._widened(np.zeros((n_rows, 1))))

    def _widened(self, learned: np.ndarray) -> np.ndarray:
        """With zeros for the targets that are constant or never known."""
        columns = np.zeros((len(learned), np.size(self._head_state["scale"])))
        columns[:, self._varying] = learned
        return columns
