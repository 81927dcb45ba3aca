"""A blend of more memory-mapped rows than a learner could copy.

A network reads them all, in batches, and any other learner gets a sample. Some rows are set aside
first, on which all are weighed.
"""

from dataclasses import replace

import numpy as np

from ..._data.folds import FoldPlan
from ..._data.mapped import rows_in_memory
from ..._data.typical import subsample
from ..base import Examples, Task


def sample_size(folds: FoldPlan) -> int | None:
    """Return how many rows to sample, or None if they are in memory or too few for that to pay."""
    inputs, rows = folds.inputs, folds.targets.rows
    if not inputs.parts[0].is_mapped:
        return None
    size = rows_in_memory(inputs.cells_per_sample + folds.targets.values.shape[1])
    return size if len(rows) > 2 * size else None


def with_rows_aside(task: Task, seed: int) -> tuple[Task, np.ndarray | None]:
    """Hold rows out of a task that will be sampled, and return the task and those rows.

    If the user gave validation rows, or there will be no sample, the rows are None.
    """
    if task.validation is not None or (size := sample_size(task.folds)) is None:
        return task, None
    targets = task.training.targets
    (fold,) = task.folds.held_out(min(0.1, size / len(targets.rows)), 1, seed)
    weights = targets.weights.copy()
    weights[fold] = 0
    training = task.training._replace(targets=targets._replace(weights=weights))
    # A few large groups can make a fold of many rows.
    fold = subsample(fold, size)
    aside = Examples(training.inputs.take_with_original(fold), targets.take(fold))
    return replace(task, training=training, validation=aside), fold


def sampled(task: Task) -> Task:
    if (size := sample_size(task.folds)) is None:
        return task
    rows = subsample(task.training.targets.rows, size)
    return replace(task, training=task.training.take(rows), folds=task.folds.take(rows))
