"""Fractional labels, such as the share of annotators who gave a tag: one sigmoid per label."""

from typing import Any

import numpy as np

from .._data.labels import UNKNOWN, cells_and_missing, label_names
from .._data.targets import TargetTable
from .._stored import stored
from .base import Head
from .labels import LabelHead
from .numbers import read_numbers

_ADVICE = "With target_type='soft', a cell is a probability from 0 to 1, or NaN for unknown."


@stored("soft_head")
class SoftHead(LabelHead):
    """The head of labels that are probabilities. Codes are the fractions, with NaN for unknown."""

    kind = "soft"

    @classmethod
    def read(cls, y: Any, classes: Any = None) -> tuple[Head, np.ndarray]:
        if cells_and_missing(y)[0].ndim != 2:
            raise ValueError("Soft labels need a column each. Reshape one with y.reshape(-1, 1).")
        codes = as_soft_labels(y).astype(np.float32)
        return cls(np.arange(codes.shape[1]).astype(object), label_names(y)), codes

    def columns(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.nan_to_num(codes), ~np.isnan(codes)

    def filled(self, codes: np.ndarray) -> np.ndarray:
        if self.hierarchy is None:
            return codes
        # A fraction implies no exact value, but the certain cells do.
        implied = super().filled(np.select([codes == 1, codes == 0], [1, 0], UNKNOWN))
        return np.where(np.isnan(codes) & (implied != UNKNOWN), implied, codes).astype(codes.dtype)

    def inverse_transform(self, targets: TargetTable) -> np.ndarray:
        return targets.cells

    def _comparable(self, y: Any) -> tuple[np.ndarray, np.ndarray]:
        codes = self.encode(y)
        return codes > 0.5, np.isnan(codes)


def as_soft_labels(y: Any) -> np.ndarray:
    """Return a matrix of probabilities, with NaN for unknown."""
    shares, names = read_numbers(y, _ADVICE), label_names(y)
    shares = shares.reshape(len(shares), -1)
    if (outside := (shares < 0) | (shares > 1)).any():
        row, column = np.argwhere(outside)[0].tolist()
        raise ValueError(
            f"Column {column if names is None else names[column]!r} of y is "
            f"{shares[row, column]:g} in row {row}. {_ADVICE} Divide votes by the number of "
            "voters, and turn an unknown -1 into NaN."
        )
    return shares


def majority_vote(shares: np.ndarray) -> np.ndarray:
    """Return soft labels as a label matrix, in which a share above one half is a 1."""
    return np.where(np.isnan(shares), UNKNOWN, shares > 0.5).astype(np.int8)
