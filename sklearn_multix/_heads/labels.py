"""A label matrix: one sigmoid a label."""

import warnings
from typing import Any

import numpy as np
from scipy.special import expit

from .._data.labels import Labels, as_label_matrix, label_names, read_label_subset
from .._data.lists import following
from .._data.targets import MULTILABEL
from .base import Head


class LabelHead(Head):
    kind = MULTILABEL

    @classmethod
    def read(cls, y: Any, classes: Any = None) -> tuple[Head, np.ndarray]:
        codes = as_label_matrix(y) if classes is None else read_label_subset(y)
        if codes.shape[1] == 0:
            raise ValueError("The label matrix has no columns.")
        # Integer classes would make scikit-learn's scorers read one or two labels as binary.
        return cls(np.arange(codes.shape[1]).astype(object), label_names(y)), codes

    def encode(self, y: Any) -> np.ndarray:
        codes = super().encode(following(y, self.names))
        if codes.shape[1] != len(self.classes):
            raise ValueError(
                f"y has {codes.shape[1]} labels (shape {codes.shape}), but the model has "
                f"{len(self.classes)}."
            )
        return codes

    @property
    def class_counts(self) -> list[int]:
        return []

    @property
    def cut_columns(self) -> np.ndarray:
        return np.arange(len(self.classes))

    def columns(self, codes: np.ndarray) -> Labels:
        return Labels.from_matrix(codes)

    def spell(self, cells: np.ndarray) -> np.ndarray:
        return cells

    def cell_classes(self) -> tuple[np.ndarray, Any]:
        return np.tile([[0], [1]], len(self.classes)), 2

    def loss(self, logits: Any, values: Any, weights: Any) -> Any:
        from ..nn import label_cross_entropy  # Only a network should pay for importing torch.

        return label_cross_entropy(logits, values, weights)

    def link(self, weights: np.ndarray) -> np.ndarray:
        return np.log(weights[1] / weights[0])

    def inverse_link(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits)

    def join(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities

    def decide(self, scores: np.ndarray, thresholds: np.ndarray | None) -> np.ndarray:
        return (scores > thresholds).astype(np.int64)

    def arrange(self, probabilities: np.ndarray) -> Any:
        # As in scikit-learn's forests, a list of classes goes with a list of probabilities.
        if isinstance(self.classes, list):
            return [np.column_stack([1 - column, column]) for column in probabilities.T]
        return probabilities

    def constant(self, counts: np.ndarray) -> np.ndarray:
        return counts.min(axis=0) == 0

    def check_learnable(self, codes: np.ndarray) -> None:
        super().check_learnable(codes)
        if not (codes == 0).any():
            warnings.warn(
                "The label matrix has no 0, so every observed label is always predicted. If a "
                "blank means absent, fill it with 0.",
                stacklevel=3,
            )
