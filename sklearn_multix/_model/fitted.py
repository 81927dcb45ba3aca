"""Everything that a fit learned, as one value that never changes."""

from typing import Any, cast

import numpy as np

from .._data.encoder import InputEncoder
from .._data.inputs import Inputs
from .._data.labels import UNKNOWN
from .._data.matrices import Array, may_any, scattered
from .._data.seen import Seen
from .._data.summary import Summary
from .._heads import Head
from .._learners.base import CandidateScorer, Part, Predictor, find
from .._learners.label_features import WithLabelFeatures
from .._stored import stored
from .decision import Decision, Rule
from .meanings import Meanings


@stored("model")
class FittedModel:
    """The ``encoder`` reads ``X``, and the ``predictor`` scores the ``head``'s columns.

    The ``decision`` turns scores into predictions, and the ``summaries`` describe the training
    inputs for explanations. The ``meanings`` are what is known of the labels, and ``seen``
    recognises the training rows.
    """

    encoder: InputEncoder
    predictor: Predictor
    head: Head
    decision: Decision
    summaries: list[Summary]
    meanings: Meanings | None = None
    seen: Seen | None = None

    def part(self, kind: type[Part]) -> Part:
        """Return the predictor of this class, however deep inside the others it is."""
        if (found := find(self.predictor, kind)) is None:
            raise AttributeError("The model did not learn this, since none of its targets varies.")
        return found

    @property
    def scorer(self) -> CandidateScorer:
        """The predictor, where the head is sparse."""
        return cast(CandidateScorer, self.predictor)

    def scores(self, inputs: Inputs, known: Array | None = None) -> Array:
        """Return a probability, margin or standardised number for each of the head's columns.

        ``known`` is a label matrix. Its 1s and 0s come back as given, and inform the other labels.
        """
        head, predict = self.head, self.predictor.scores
        scores = head.adjust(predict(inputs) if head.is_sparse else inputs.blockwise(predict))
        if known is None or not may_any(known != UNKNOWN):
            return scores
        if not self.takes_known:
            raise ValueError(
                "How labels inform each other is learned by the networks and blends, on held-out "
                "rows, and this model has not learned it. Fit one of those with early stopping on, "
                "or with X_val and y_val."
            )
        informer: Any = self.predictor if head.is_sparse else self.decision.conditioning
        scores = np.where(known == UNKNOWN, informer.conditioned(scores, known), known)
        return scores if head.hierarchy is None else head.hierarchy.make_consistent(scores)

    @property
    def takes_known(self) -> bool:
        informs = self.scorer.relating if self.head.is_sparse else self.decision.conditioning
        return informs is not None

    @property
    def reads_meanings(self) -> bool:
        """Whether it can score a label that has no example."""
        if isinstance(self.predictor, WithLabelFeatures):
            return self.predictor.alone is not None
        return self.head.is_sparse and bool(self.scorer.matches)

    @property
    def n_candidates(self) -> int | None:
        """The labels that are scored for each row, unless all are."""
        return self.scorer.size if self.head.is_sparse else None

    def decide(self, inputs: Inputs, rule: Rule, known: Array | None = None) -> Array:
        """Return a classifier's predictions, which are CSR if only candidates were scored."""
        if known is not None or not self.head.is_sparse:
            return rule.decide(self.head, self.scores(inputs, known), known)
        labels, scores = self.scorer.candidates(inputs, rule.fewest)
        return scattered(rule.among(labels, scores), labels, len(self.head.classes))

    def predict_numbers(self, inputs: Inputs, return_std: bool) -> Any:
        """Return the predictions of a head that has numbers, with their deviations if asked."""
        head: Any = self.head
        scores = self.scores(inputs)
        if not return_std:
            return head.decide(scores)
        return head.decide(scores), head.deviations(self.spreads(inputs, scores))

    def spreads(self, inputs: Inputs, scores: Array) -> Array:
        """Return the standard deviation of each of these scores that is a number."""
        if self.decision.spread is None:
            raise ValueError(
                "return_std needs a numeric target and held-out rows to learn the errors from, "
                "and the last fit had too few. Use early_stopping=True, or pass X_val and y_val."
            )
        numbers = scores[:, np.flatnonzero(self.head.number_columns)]
        return inputs.blockwise(self.decision.spread.of, numbers)
