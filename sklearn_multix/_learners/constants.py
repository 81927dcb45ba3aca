"""Target columns that do not vary get a constant, so that a learner sees only those that do."""

from dataclasses import dataclass, replace

import numpy as np

from .._data.inputs import Inputs, no_columns
from .._data.matrices import Array, put_columns
from .._heads import Head
from .._stored import stored
from .base import Examples, HeldOut, Learned, Learner, Predictor, Task


@stored("constants")
class WithConstants:
    """A predictor for targets of which some never vary.

    ``inner`` scores the ``columns``, and the others get their ``constants``.

    Both leave out the first of two classes, which follows from the second. ``inner`` is None if no
    column varies. ``margins`` says that the scores are positive for yes, and not probabilities.
    """

    inner: Predictor | None
    columns: np.ndarray
    constants: np.ndarray
    head: Head
    margins: bool

    def scores(self, inputs: Inputs) -> Array:
        if self.inner is None:
            return self.completed(no_columns(inputs.source, inputs))
        return self.completed(inputs.blockwise(self.inner.scores))

    def completed(self, learned: Array) -> Array:
        """Return the scores of all the head's columns, given those of the learned ones."""
        scores = put_columns(learned, self.columns, self.constants)
        if self.head.n_implied:
            return np.hstack([-scores if self.margins else 1 - scores, scores])
        return scores if self.margins else self.head.normalise(scores)


@dataclass(frozen=True)
class OnVaryingColumns:
    """Gives ``inner`` rows of positive weight, and only the target columns that vary among them.

    For labels, each of those has a positive and a negative. Two classes arrive as one column.
    """

    inner: Learner
    margins: bool = False

    def __call__(self, task: Task) -> Learned:
        head, whole = task.head, task.training.targets
        targets = whole.of_columns(np.s_[head.n_implied :])
        rows = targets.rows
        if head.is_number.all():
            constants = np.zeros(targets.values.shape[1])
            columns = np.flatnonzero(targets.values[rows].any(axis=0))
        else:
            rows = np.flatnonzero(targets.weights)
            labels = replace(task, training=Examples(task.training.inputs, targets)).arrays[1]
            positives, observed = (part[rows].sum(axis=0) for part in labels)
            overall = (positives.sum() + 0.5) / (observed.sum() + 1)
            priors = np.where(observed > 0, (positives + 0.5) / (observed + 1), overall)
            constants = 2 * priors - 1 if self.margins else priors
            columns = np.flatnonzero((positives > 0) & (positives < observed))
        predictor = WithConstants(None, columns, constants.astype(float), head, self.margins)
        held_out: HeldOut | None = HeldOut(np.arange(len(rows)), np.empty((len(rows), 0)), targets)
        if len(columns):
            varying = Examples(task.training.inputs, targets.of_columns(columns))
            rows = varying.targets.rows if head.is_number.all() else rows
            inner, held_out = self.inner(
                replace(task, training=varying, columns=columns).take(rows)
            )
            predictor = replace(predictor, inner=inner)
        if held_out is None:
            return Learned(predictor)
        rows = rows[held_out.rows]
        return Learned(
            predictor, HeldOut(rows, predictor.completed(held_out.scores), whole.take(rows))
        )
