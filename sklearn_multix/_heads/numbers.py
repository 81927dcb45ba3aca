"""Numbers: one standardised column a target, and squared error."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from .._data.censoring import split_bounds, within_bounds
from .._data.labels import cells_and_missing, label_names
from .._data.mapped import is_mapped, rowwise
from .._data.targets import TargetTable
from .._stored import stored
from .base import Head


@stored("number_head")
class NumberHead(Head):
    """The head of regression targets.

    Codes are the numbers, with NaN for unknown. A constant target has a ``scale`` of zero.

    If some are only bounds, the codes are complex, and the imaginary part is the cell's side. So
    the side stays with its number wherever rows are taken.
    """

    centre: Any = 0.0
    scale: Any = 1.0
    is_flat: bool = False

    kind = "continuous"

    @classmethod
    def read(cls, y: Any, classes: Any = None) -> tuple[Head, np.ndarray]:
        advice = "For classes, use a classifier or MixedColumnBundle."
        numbers, sides = rowwise(lambda rows: read_measurements(rows, advice), y)
        numbers = numbers + 1j * sides if sides.any() else numbers
        codes = numbers.reshape(len(numbers), -1) if len(numbers) else numbers[:, None]
        return cls(None, label_names(y), is_flat=numbers.ndim == 1), codes

    def encode(self, y: Any) -> np.ndarray:
        codes = super().encode(y)
        if codes.shape[1] != np.size(self.centre):
            raise ValueError(
                f"y has {codes.shape[1]} target(s), but the model has {np.size(self.centre)}."
            )
        return codes

    def measured(self, codes: np.ndarray, weights: np.ndarray) -> Head:
        centre, scale = moments(codes.real, weights)
        return replace(self, centre=centre, scale=scale)

    @property
    def class_counts(self) -> list[int]:
        return []

    @property
    def n_columns(self) -> int:
        return np.size(self.centre)

    @property
    def cut_columns(self) -> np.ndarray:
        return np.arange(0)

    @property
    def is_number(self) -> np.bool_:
        return np.True_

    def columns(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        observed = ~np.isnan(codes)
        values = (codes.real - self.centre) / np.where(self.scale, self.scale, 1)
        return np.where(observed, values, 0), observed

    def table(self, codes: np.ndarray, weights: np.ndarray) -> TargetTable:
        table = super().table(codes, weights)
        return table._replace(sides=codes.imag.astype(np.int8)) if np.iscomplexobj(codes) else table

    def inverse_transform(self, targets: TargetTable) -> np.ndarray:
        y = self.decide(targets.values)
        return np.where(targets.observed.reshape(y.shape), y, np.nan)

    def loss(self, logits: Any, values: Any, weights: Any) -> Any:
        return ((logits - values).square() * weights).sum(-1) / 2

    def link(self, weights: np.ndarray) -> np.ndarray:
        return np.zeros(weights.shape[1])

    def inverse_link(self, logits: np.ndarray) -> np.ndarray:
        return logits

    def decide(self, scores: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        return self._shaped(self.centre + self.scale * scores)

    def deviations(self, spreads: np.ndarray) -> Any:
        """Return the standard deviations of the scores, in the units and shape of ``predict``."""
        return self._shaped(self.scale * spreads)

    def score(self, y: Any, predicted: np.ndarray, weights: np.ndarray) -> float:
        """Return the mean over targets of R2 on their known cells."""
        codes = self.encode(y)
        truth = codes.real
        predicted = within_bounds(predicted.reshape(truth.shape), truth, codes.imag)
        pairs = zip(truth.T, predicted.T, ~np.isnan(truth.T), strict=True)
        scores = [
            r2_score(column[known], guess[known], sample_weight=weights[known])
            for column, guess, known in pairs
            if known.sum() > 1
        ]
        if not scores:
            raise ValueError("No target has two known cells in y, so there is nothing to score.")
        return float(np.mean(scores))

    def for_transformers(self, codes: np.ndarray) -> np.ndarray:
        return self._shaped(super().for_transformers(codes.real))

    def _shaped(self, columns: np.ndarray) -> np.ndarray:
        return columns[:, 0] if self.is_flat else columns


def read_numbers(y: Any, advice: str) -> np.ndarray:
    """Return ``y`` as floats in its own shape, with NaN for unknown. A bound is refused."""
    numbers, sides = read_measurements(y, advice)
    _refuse_bounds(sides)
    return numbers


def read_measurements(y: Any, advice: str) -> tuple[np.ndarray, np.ndarray]:
    """Return ``y`` as floats with NaN for unknown, and the side of each that is a bound."""
    cells, missing = cells_and_missing(y)
    if cells.ndim not in (1, 2) or 0 in cells.shape[1:]:
        raise ValueError(
            f"y needs one row per sample and one column per target; got {cells.shape}."
        )
    if cells.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    names, numbers = label_names(y), np.full(cells.shape, np.nan)
    sides = np.zeros(cells.shape, dtype=np.int8)
    parts = (np.atleast_2d(part.T) for part in (cells, missing, numbers, sides))
    for position, (column, unknown, out, side) in enumerate(zip(*parts, strict=True)):
        name = position if names is None else names[position]
        out[~unknown], side[~unknown] = _measurements(column[~unknown], name, advice)
    return numbers, sides


def column_of_numbers(known: np.ndarray, name: Any, advice: str) -> np.ndarray:
    numbers, sides = _measurements(known, name, advice)
    _refuse_bounds(sides)
    return numbers


def _refuse_bounds(sides: np.ndarray) -> None:
    if sides.any():
        raise ValueError(
            "y holds bounds such as '<0.1', which only the regressors learn. Use MultixRegressor, "
            "or write those cells as NaN."
        )


def _measurements(known: np.ndarray, name: Any, advice: str) -> tuple[np.ndarray, np.ndarray]:
    if known.dtype.kind in "mM":
        raise ValueError(f"Column {name!r} of y holds times. Turn them into numbers.")
    try:
        numbers, sides = split_bounds(known)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {name!r} of y must hold numbers, or NaN for unknown ({error}). {advice}"
        ) from None
    if (np.abs(numbers) > 1e150).any():
        raise ValueError(
            f"Input y contains infinity in column {name!r}, or a value too large to square. "
            "Use NaN for unknown, or rescale it."
        )
    return numbers, sides


def moments(numbers: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted mean and standard deviation of each column's known cells."""
    if is_mapped(numbers) and numbers.shape[1] > 1:
        weights = np.broadcast_to(weights.reshape(len(numbers), -1), numbers.shape)
        found = np.hstack(list(map(moments, numbers.T[:, :, None], weights.T)))
        return found[0], found[1]
    weights = ~np.isnan(numbers) * weights.reshape(len(numbers), -1)
    shares = weights / np.where(weights.any(axis=0), weights.sum(axis=0), 1)
    # Measured from one of its own values, a constant column has exactly no spread.
    origin = np.nan_to_num(numbers[weights.argmax(axis=0), np.arange(numbers.shape[1])])
    offsets = np.where(weights > 0, numbers - origin, 0)
    mean = (shares * offsets).sum(axis=0)
    return origin + mean, np.sqrt((shares * (offsets - mean) ** 2).sum(axis=0))
