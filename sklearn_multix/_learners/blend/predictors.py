"""A fitted blend, and the predictors that hold one."""

from typing import Protocol

import numpy as np

from ..._data.flat import Flattening, flatten
from ..._data.inputs import Inputs, no_columns, unchecked_inputs
from ..._data.matrices import Array, may_any
from ..._stored import stored
from ..base import Predictor, innermost


class Combiner(Protocol):
    """How a blend turns its members' scores into its own."""

    def combine(self, scores: list[Array], empty: Array) -> Array:
        """Return the blend of the ``scores``.

        There may be none, so ``empty`` gives the number of rows.
        """


def inputs_for(reads: str, inputs: Inputs, flat: Inputs) -> Inputs:
    """Return what a member ``reads``.

    That is the views or bags ("parts"), one matrix of them ("flat"), the user's own ``X``
    ("original"), that ``X`` unless it had to be encoded ("table"), or the features of the encoders
    that it trains ("tuned").
    """
    if reads == "tuned":
        assert inputs.tuned is not None
        return inputs.tuned
    if reads in ("parts", "flat"):
        return inputs if reads == "parts" else flat
    return unchecked_inputs(
        inputs.data if reads == "table" and inputs.is_encoded else inputs.original
    )


@stored("member")
class Member:
    """A learner's predictor in a blend. Scores that are ``margins`` are moved onto 0 to 1."""

    name: str
    predictor: Predictor
    reads: str
    margins: bool

    def scores(self, inputs: Inputs, flat: Inputs) -> Array:
        return self.as_shares(self.predictor.scores(inputs_for(self.reads, inputs, flat)))

    def as_shares(self, scores: Array) -> Array:
        return (1 + scores) / 2 if self.margins else scores


@stored("blend")
class Blend:
    """The ``members`` that count. ``counts`` are the ``TargetTable.counts`` that they learned."""

    members: list[Member]
    combiner: Combiner
    flattening: Flattening
    counts: np.ndarray
    leaderboard: list[dict[str, str | float]]

    def scores(self, inputs: Inputs) -> Array:
        inputs = inputs.truncated(self.flattening["width"])
        flat = flatten(inputs, self.flattening)
        scores = [member.scores(inputs, flat) for member in self.members]
        return self.combiner.combine(scores, no_columns(inputs.source, inputs))


@stored("stand_in")
class WithStandIn:
    """Lets the ``other`` predictor answer for a row that lacks views that were ``usual``.

    A blend is weighed on rows with those views, and most of its members read means in their place.
    The other's share grows with each usual view that is absent, and is all when only one is left.
    """

    inner: Predictor
    other: Predictor
    usual: np.ndarray

    def scores(self, inputs: Inputs) -> Array:
        scores, present = self.inner.scores(inputs), inputs.present
        if present is None or not may_any(lacking := self.usual & ~present):
            return scores
        share = (lacking.sum(axis=1, keepdims=True) / (len(self.usual) - 1)).clip(None, 1)
        return (1 - share) * scores + share * self.other.scores(inputs)


@stored("pooled")
class Pooled:
    """Averages ``inner`` with the predictors of ``later`` rows, by their shares of known cells."""

    inner: Predictor
    later: list[Predictor]

    def scores(self, inputs: Inputs) -> Array:
        parts = [self.inner, *self.later]
        cells = np.array([innermost(part).counts.sum(axis=0) for part in parts])
        cells[0] += 1e-9
        pairs = zip(parts, cells / cells.sum(axis=0), strict=True)
        return sum(part.scores(inputs) * share for part, share in pairs)
