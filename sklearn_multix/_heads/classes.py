"""A 1-d ``y``: one softmax. Of two classes, a threshold decides the second."""

from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from .._data.labels import cells_and_missing
from .._data.matrices import Array, look_up
from .._data.targets import MULTICLASS
from .._stored import stored
from .base import Head
from .outputs import OutputsHead, encode_column

_MOST_SINGLE_ROWS = 100


@stored("class_head")
class ClassHead(OutputsHead):
    kind = MULTICLASS

    @classmethod
    def read(cls, y: Any, classes: Any = None) -> tuple[Head, np.ndarray]:
        cells, missing = cells_and_missing(y)
        if missing.any():
            raise ValueError(
                f"Input y contains NaN or another missing value, first in row "
                f"{np.argwhere(missing)[0, 0]}. A 1-d y has no unknown class: drop those rows, or "
                "pass a label matrix."
            )
        codes, classes = encode_column(column_or_1d(cells, warn=True), classes)
        return cls(classes), codes[:, None]

    @property
    def class_counts(self) -> list[int]:
        return [len(self.classes)]

    @property
    def cut_columns(self) -> np.ndarray:
        return np.arange(1, 2) if len(self.classes) == 2 else np.arange(0)

    def decide(self, scores: Array, thresholds: np.ndarray | None) -> Array:
        chosen = scores.argmax(axis=1) if thresholds is None else scores[:, 1] > thresholds
        return look_up(chosen.astype(np.int64), self.classes)

    def format_proba(self, probabilities: np.ndarray) -> Any:
        return probabilities

    def score(self, y: Any, predicted: np.ndarray, weights: np.ndarray) -> float:
        return float(accuracy_score(y, predicted, sample_weight=weights))

    def check_learnable(self, codes: np.ndarray) -> None:
        super().check_learnable(codes)
        if len(self.classes) < 2:
            raise ValueError(f"y holds one class, {self.classes[0]!r}; a classifier needs two.")
        if len(codes) > _MOST_SINGLE_ROWS and np.bincount(codes[:, 0]).max() == 1:
            raise ValueError(
                f"Each of the {len(codes):,} rows of y is a class of its own, as ids are. Pass the "
                "column of classes as y, or use a regressor if these are numbers."
            )

    def for_transformers(self, codes: np.ndarray) -> np.ndarray:
        return codes[:, 0]
