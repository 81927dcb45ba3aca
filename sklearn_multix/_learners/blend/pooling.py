"""Learning later rows without the earlier ones.

A blend that rests on linear models, as one of text does, moves their weights. Kernels and trees
cannot take in more rows, so any other blend keeps a model of each batch.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..._data.flat import flatten
from ..._data.inputs import Inputs
from ..base import Examples, Learned, Predictor, Task, find, innermost, with_fields
from ..constants import WithConstants
from ..linear_svm import LinearSVM, with_later_rows
from .learner import BlendLearner
from .predictors import Blend, Member, Pooled

# Each later model is kept whole and runs in every prediction, so their number is bounded.
_FEWEST_ROWS, _MOST_LATER_MODELS = 10, 20


@dataclass(frozen=True)
class BlendUpdate:
    """Goes on from ``task.start``. ``inner`` learns the model of a batch, if one is needed."""

    inner: BlendLearner

    def __call__(self, task: Task) -> Learned:
        assert task.start is not None
        if (flat := self._for_linear_members(task)) is not None:
            return Learned(_moved(task, flat))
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

    def _for_linear_members(self, task: Task) -> Inputs | None:
        """Return the flat inputs, if linear members that can learn them hold half the weight."""
        (inputs, targets), blend = task.training, find(task.start, Blend)
        if blend is None or find(task.start, Pooled) is not None or not targets.is_boolean:
            return None
        # They have no weights for a column that only the later rows use, such as a hashed word.
        how = blend.flattening
        if how["used"] is not None or how["width"] != inputs.source.shape[1]:
            return None
        wanted = self.inner.candidates(task, flat := flatten(inputs, how))
        linear = {member.name for member in blend.members if _is_linear(member)} & wanted.keys()
        weights = (float(row["weight"]) for row in blend.leaderboard if row["learner"] in linear)
        return flat if sum(weights) >= 0.5 else None


def _is_linear(member: Member) -> bool:
    return member.reads == "flat" and find(member.predictor, LinearSVM) is not None


def _moved(task: Task, flat: Inputs) -> Predictor:
    """Return the blend with its linear members trained further, and weighed as they were."""
    targets, blend = task.training.targets, task.earlier(Blend)

    def moved(member: Member) -> Member:
        own: Any = find(member.predictor, WithConstants)
        later = Examples(flat, targets.of_columns(own.columns + task.head.n_implied))
        n_earlier = blend.counts.sum(axis=0).max()
        svm = with_later_rows(own.inner, replace(task, training=later), n_earlier)
        return replace(member, predictor=with_fields(member.predictor, WithConstants, inner=svm))

    members = [moved(member) if _is_linear(member) else member for member in blend.members]
    return with_fields(task.start, Blend, members=members, counts=blend.counts + targets.counts)
