"""Learning later rows without the earlier ones, by keeping a model of each batch."""

from dataclasses import dataclass, replace

import numpy as np

from ..base import Learned, Task, innermost
from .learner import BlendLearner
from .predictors import Pooled

# Each later model is kept whole and runs in every prediction, so their number is bounded.
_FEWEST_ROWS, _MOST_LATER_MODELS = 10, 20


@dataclass(frozen=True)
class Pooling:
    """Goes on from ``task.start`` by adding what ``inner`` learns from the task's rows alone."""

    inner: BlendLearner

    def __call__(self, task: Task) -> Learned:
        pooled = task.start if isinstance(task.start, Pooled) else Pooled(task.start, [])
        rows, folds = task.training.targets.rows, task.folds
        if len(pooled.later) >= _MOST_LATER_MODELS:
            raise ValueError(
                f"This blend has been updated with rows {len(pooled.later)} times, which is its "
                "limit, since it keeps a model of each batch. Fit it again on all the rows, or use "
                "a network such as ColumnBundleClassifier, which takes any number of updates."
            )
        if len(rows) < _FEWEST_ROWS or not folds.can_hold_out:
            raise ValueError(
                f"A blend needs {_FEWEST_ROWS} labelled rows, in at least two groups, to learn "
                f"more of the targets that it has; got {len(rows)} row(s) in "
                f"{len(np.unique(folds.groups[rows]))} group(s). Gather more rows for one update, "
                "or use a network such as ColumnBundleClassifier. To add a label, give only its "
                "column."
            )
        # The encoders stay as they are, since the earlier members read them.
        task = task.with_inputs(replace(task.training.inputs, tuned=None), None)
        earlier = sum(innermost(part).counts.sum() for part in (pooled.inner, *pooled.later))
        share = min(1, task.training.targets.counts.sum() / earlier)
        proven = frozenset(member.name for member in innermost(pooled.inner).members)
        learner = replace(self.inner, share=share, proven=proven if share < 1 else frozenset())
        predictor = learner(replace(task, start=None)).predictor
        return Learned(replace(pooled, later=[*pooled.later, predictor]))
