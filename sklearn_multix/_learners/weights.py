"""Which targets can share one least-squares solve."""

import numpy as np

from .._data.targets import TargetTable


def cell_weights(targets: TargetTable) -> np.ndarray:
    """Return weights that are 0 for an unknown cell, and average 1 over a target's known cells."""
    cells = targets.weights[:, None] * targets.factors
    return cells * (targets.observed.sum(axis=0) / cells.sum(axis=0))


def importance(targets: TargetTable) -> np.ndarray:
    """Return what :func:`cell_weights` divides out of each target, such as its ``label_weight``."""
    means = targets.weights @ targets.factors / targets.observed.sum(axis=0)
    return means / means.mean()


def weighed_alike(cells: np.ndarray) -> list[np.ndarray]:
    """Group the columns that are equal, but for rounding."""
    found: list[list[int]] = []
    marks = np.random.default_rng(0).random(len(cells)) @ cells
    for column in np.argsort(marks, kind="stable"):
        if found and np.allclose(cells[:, column], cells[:, found[-1][0]], rtol=1e-5, atol=0):
            found[-1].append(column)
        else:
            found.append([column])
    return [np.sort(columns) for columns in found]
