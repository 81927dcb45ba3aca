"""Held-out scores for a learner that gives none itself."""

from dataclasses import dataclass

import numpy as np

from .base import HeldOut, Learned, Learner, Task


@dataclass(frozen=True)
class HoldingOut:
    """Fits ``inner`` on all the rows, and scores the user's validation rows if there are any.

    Otherwise, if held-out scores are needed and ``inner`` gives none, it also fits ``inner``
    without each of ``n_folds`` folds, each a ``fraction`` of the rows.
    """

    inner: Learner
    n_folds: int = 5
    fraction: float = 0.2

    def __call__(self, task: Task) -> Learned:
        learned = predictor, held_out = self.inner(task)
        if task.validation is not None:
            inputs, targets = task.validation
            held_out = HeldOut(np.arange(len(inputs)), predictor.scores(inputs), targets)
            return Learned(predictor, held_out)
        if held_out is not None or not task.needs_held_out:
            return learned
        inputs, targets = task.training
        folds, scores = task.folds.held_out(self.fraction, self.n_folds, task.seed), []
        for fold in folds:
            task.check_time()
            rest = task.take(np.setdiff1d(np.arange(len(inputs)), fold))
            scores.append(self.inner(rest).predictor.scores(inputs.take(fold)))
        rows = np.concatenate(folds)
        return Learned(predictor, HeldOut(rows, np.vstack(scores), targets.take(rows)))
