"""Predicting the rest of a row's labels from those that are known already."""

from typing import Any

import numpy as np

from .._data.inputs import Inputs
from .._data.labels import UNKNOWN
from .._heads import LabelHead
from .classifier import Classifier
from .conditioning import Conditioning, conditioned, fit_conditioning
from .task import HeldOut, Task


class TakesKnown(Classifier):
    _conditioning: Conditioning | None = None

    def _tune_decisions(self, held_out: HeldOut | None, task: Task) -> None:
        super()._tune_decisions(held_out, task)
        if held_out is not None and isinstance(self._head, LabelHead):
            self._conditioning = fit_conditioning(held_out, self._head, task.deadline)
        elif not task.streams:
            self._conditioning = None

    def _read_known(self, known: Any, n_rows: int) -> np.ndarray | None:
        if known is None:
            return None
        cells = self._head.of_labels("known").encode_known(known)
        if len(cells) != n_rows:
            raise ValueError(f"known has {len(cells)} rows, but X has {n_rows}.")
        return cells

    def _given(self, inputs: Inputs, known: np.ndarray | None) -> np.ndarray:
        probabilities, head = self._answer(inputs), self._head
        if known is None or (known == UNKNOWN).all():
            return probabilities
        if (informed := self._conditioned(probabilities, known)) is None:
            raise ValueError(
                "How labels inform each other is learned on held-out rows, and this model's fit "
                "had none, or was made by an older release. Fit it again with early stopping on, "
                "or with X_val and y_val."
            )
        probabilities = np.where(known == UNKNOWN, informed, known)
        if hierarchy := getattr(head, "hierarchy", None):
            probabilities = hierarchy.cohere(probabilities)
        return probabilities

    def _conditioned(self, probabilities: np.ndarray, known: np.ndarray) -> np.ndarray | None:
        model = self._conditioning
        return None if model is None else conditioned(model, probabilities, known)
