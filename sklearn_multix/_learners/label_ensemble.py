"""The blend of learners for labels and classes."""

from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from .._data.inputs import Inputs
from .._data.targets import TargetTable
from .._data.weights import per_label
from .._model.classifier import Classifier
from .._model.task import HeldOut, Task
from .blend import Blend, blended, fit_blend
from .ensemble import MOST_CELLS, Ensemble
from .foreign import fit_foreign, foreign_scores


class LabelEnsemble(Ensemble, Classifier):
    """Its learners' scores are near 0 for absent and 1 for present."""

    label_weight: Any
    _loss = "log_loss"

    def _fit_learner(
        self, model: Any, is_foreign: bool, task: Task, seed: int
    ) -> tuple[Any, HeldOut]:
        if is_foreign:
            return fit_foreign(model, self._head, task, seed, self._column_weights())
        model, held_out = super()._fit_learner(model, is_foreign, task, seed)
        return model, held_out._replace(response=_as_shares(model, held_out.response))

    def _column_weights(self) -> Any:
        if self.label_weight is None:
            return 1.0
        head = self._head
        n_outputs = len(head.class_counts) or len(head.classes)
        return head.spread(per_label("label_weight", self.label_weight, n_outputs, head.names))

    def _learner_scores(self, model: Any, is_foreign: bool, inputs: Inputs) -> np.ndarray:
        if is_foreign:
            return foreign_scores(model, inputs.data)
        return _as_shares(model, model._respond(inputs))

    def _fit_blend(self, scores: list[np.ndarray], truth: TargetTable) -> tuple[np.ndarray, Any]:
        blend, losses = fit_blend(scores, truth, self._priors[self._varying])
        weights, kept = blend["weights"], np.flatnonzero(blend["weights"])
        curves, context = blend["curves"][kept], blend["context"]
        self._blend = Blend(curves=curves, weights=weights[kept], context=context)
        return weights, losses

    @property
    def _priors(self) -> np.ndarray:
        return (self._counts[1] + 0.5) / (self._counts.sum(axis=0) + 1)

    @property
    def _varying(self) -> np.ndarray:
        """The columns to blend: not the constant ones, nor the first of two classes."""
        columns = np.flatnonzero(self._counts.min(axis=0) > 0)
        return columns[columns >= self._n_implied]

    def _blended(self, scores: list[np.ndarray], n_rows: int) -> np.ndarray:
        columns, priors = self._varying, self._priors
        probabilities = np.tile(priors, (n_rows, 1))
        for rows in gen_batches(n_rows, 1 + MOST_CELLS // len(priors)) if scores else ():
            parts = [part[rows, columns].astype(float) for part in scores]
            probabilities[rows, columns] = blended(self._blend, parts, priors[columns])
        if self._n_implied:
            probabilities[:, 0] = 1 - probabilities[:, 1]
        return self._head.join(probabilities).clip(1e-12, 1 - 1e-12)

    def _judged(self, targets: TargetTable) -> TargetTable:
        return targets.without(self._head.constant(self._counts))

    def _tuned(self, held_out: HeldOut, objective: str) -> np.ndarray:
        tuned, columns = super()._tuned(held_out, objective), self._head.cut_columns
        targets = held_out.targets.of_columns(columns)
        if objective != "f1_micro" or not targets.values.any():
            return tuned
        # Calibrated probabilities are best cut at half of the best F1 (Lipton et al., 2014), which
        # is far steadier than the cut that happened to reach it.
        worth = self._head.worth(targets)
        positive = targets.values if worth is None else worth
        predicted = held_out.response[:, columns] > tuned
        kinds = predicted * positive, predicted, positive
        hits, *totals = (targets.weights @ (targets.factors * cells).sum(axis=1) for cells in kinds)
        return np.where(targets.observed.any(axis=0), min(hits / sum(totals), 0.5), 0.5)


def _as_shares(model: Any, response: np.ndarray) -> np.ndarray:
    return response if model._gives_probabilities() else (1 + response) / 2
