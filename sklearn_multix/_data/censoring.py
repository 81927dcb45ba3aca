"""Measurements that are known only as a bound, such as ``<0.1``.

A cell's *side* is -1 if its true value is below the number, 1 if it is above, and 0 if it is exact.
"""

import re

import numpy as np

# Laboratories put a word for "not detected" or "below the limit" before the sign.
_BOUND = re.compile(r"\s*+(?:n\.?d\.?|b[dq]l|blq)?\s*+([<>≤≥])=?\s*+(\S++)\s*+", re.IGNORECASE)


def split_bound(cell: str) -> tuple[str, int]:
    """Return the part of a cell that should be a number, and its side."""
    if match := _BOUND.fullmatch(cell):
        return match[2], -1 if match[1] in "<≤" else 1
    return cell, 0


def split_bounds(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return numbers and sides. Raise ValueError or TypeError for a cell that is neither kind."""
    sides = np.zeros(cells.shape, dtype=np.int8)
    if cells.dtype.kind in "OU":
        cells = cells.astype(object)
        for at, cell in enumerate(cells.flat):
            if isinstance(cell, str):
                cells.flat[at], sides.flat[at] = split_bound(cell)
    return cells.astype(np.float64), sides


def within_bounds(predicted: np.ndarray, numbers: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Return each prediction as it would have been recorded, so that it can be scored.

    One that lies on the right side of its cell's bound moves onto it, and has no error. The others
    are clipped to a censored column's range, as in Powell's estimator. Otherwise the exact cells,
    which are not a fair sample, would favour a model that never predicts beyond the limit.
    """
    low = np.where((sides < 0).any(axis=0), np.fmin.reduce(numbers, initial=np.inf), -np.inf)
    high = np.where((sides > 0).any(axis=0), np.fmax.reduce(numbers, initial=-np.inf), np.inf)
    return np.where(sides * np.sign(predicted - numbers) > 0, numbers, predicted.clip(low, high))


def with_bounds(numbers: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Invert :func:`split_bounds`. Without any bound, the numbers stay floats."""
    is_bound = (sides != 0) & ~np.isnan(numbers)
    if not is_bound.any():
        return numbers
    cells, pairs = numbers.astype(object), zip(numbers[is_bound], sides[is_bound], strict=True)
    cells[is_bound] = [f"{'<' if side < 0 else '>'}{number.item()!r}" for number, side in pairs]
    return cells
