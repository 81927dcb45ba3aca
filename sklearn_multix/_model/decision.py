"""From scores to predictions: thresholds, bounds on a row's labels, and known labels."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.exceptions import NotFittedError

from .._data.labels import UNKNOWN
from .._data.matrices import Array, best_first, look_up, put_columns
from .._data.sparse_labels import SparseTargets
from .._data.weights import by_label
from .._duck import is_keyed
from .._heads import Head, LabelHead
from .._learners.base import HeldOut, Task
from .._stored import stored
from ..metrics._thresholds import (
    OBJECTIVES,
    best_sparse_thresholds,
    best_thresholds,
    check_thresholds,
)
from .conditioning import Conditioning, fit_conditioning
from .spread import Spread, fit_spread
from .targets import padded


@stored("decision")
class Decision:
    """What held-out scores taught. ``thresholds`` go by :func:`threshold_key`."""

    thresholds: dict[str, np.ndarray]
    conditioning: Conditioning | None = None
    spread: Spread | None = None

    def grown(self, n_labels: int) -> "Decision":
        """Return it for so many labels, of which the added ones get the usual thresholds."""
        thresholds = {key: padded(cuts, n_labels) for key, cuts in self.thresholds.items()}
        conditioning = self.conditioning and self.conditioning.grown(n_labels)
        return replace(self, thresholds=thresholds, conditioning=conditioning)


class Rule(Protocol):
    """What ``predict`` applies to the scores."""

    @property
    def fewest(self) -> int:
        """The labels that each row gets at least."""

    def decide(self, head: Head, scores: Array, known: Array | None) -> Array:
        """Return the predictions, given a score for each of the head's columns."""

    def among(self, labels: Array, scores: Array) -> Array:
        """Return the prediction for each of the rows' candidate ``labels``."""


class Thresholding(NamedTuple):
    """Predicts the labels above their ``thresholds``, but no fewer or more than the ``bounds``."""

    thresholds: Array
    bounds: tuple[int, int] | None

    @property
    def fewest(self) -> int:
        return self.bounds[0] if self.bounds else 0

    def decide(self, head: Head, scores: Array, known: Array | None) -> Array:
        thresholds = self.thresholds
        if known is not None:
            thresholds = np.where(known == UNKNOWN, thresholds, np.where(known == 1, -1.0, 2.0))
        chosen = head.decide(scores, thresholds)
        if self.bounds is None:
            return chosen
        order = head.of_labels("min_labels").ranked(scores + 2 * chosen, self.bounds[1])
        chosen = self._bounded(chosen, order, self.bounds)
        return chosen if known is None else np.where(known == UNKNOWN, chosen, known)

    def among(self, labels: Array, scores: Array) -> Array:
        chosen = (scores > look_up(labels, self.thresholds)).astype(np.int64)
        if self.bounds is None:
            return chosen
        return self._bounded(chosen, best_first(scores + 2 * chosen, self.bounds[1]), self.bounds)

    @staticmethod
    def _bounded(chosen: Array, order: Array, bounds: tuple[int, int]) -> Array:
        places = (order * 0 + 1).cumsum(axis=1)
        wanted = places <= chosen.sum(axis=1, keepdims=True).clip(*bounds)
        return put_columns(wanted.astype(np.int64), order, chosen * 0)


@dataclass(frozen=True)
class DecisionOptions:
    """A classifier's parameters of those names, and:

    Attributes
    ----------
    margins : bool
        Whether the scores are positive where a label is likely, and not probabilities.
    tunes_auto : bool
        Whether "auto" is tuned for micro-F1 on a label matrix, if rows are held out anyway.
    is_calibrated : bool
        Whether the probabilities can be trusted to place the threshold for micro-F1.
    """

    threshold: Any = "auto"
    min_labels: int | None = None
    max_labels: int | None = None
    sparse_output: bool = False
    margins: bool = False
    tunes_auto: bool = False
    is_calibrated: bool = False

    @property
    def neutral(self) -> float:
        return 0.0 if self.margins else 0.5

    def needs_held_out(self, head: Head) -> bool:
        """Check the options against the head, and say whether a threshold must be tuned."""
        self.bounds(head)
        if self.sparse_output:
            head.of_labels("sparse_output")
        return self.fixed(head) is not None and threshold_key(self.threshold) in OBJECTIVES

    def thresholds(self, head: Head, decision: Decision) -> np.ndarray | None:
        """Return one threshold per label, or None where the likeliest class is predicted."""
        key, learned = threshold_key(self.threshold), decision.thresholds
        if (
            len(head.cut_columns)
            and (found := learned.get(key, learned.get(self._objective(head)))) is not None
        ):
            return found
        if (fixed := self.fixed(head)) is not None and key in OBJECTIVES:
            raise NotFittedError(
                f"Thresholds for {key!r} are tuned on held-out rows, and the last fit had none. "
                "Fit again, pass X_val and y_val, or set a number."
            )
        return fixed

    def bounds(self, head: Head) -> tuple[int, int] | None:
        if self.min_labels is None and self.max_labels is None:
            return None
        n_labels = len(head.of_labels("min_labels or max_labels").classes)
        least, most = self.min_labels or 0, min(self.max_labels or n_labels, n_labels)
        if least > most:
            raise ValueError(
                f"min_labels={least} is above max_labels={self.max_labels} or the {n_labels} "
                "labels that there are. Lower it."
            )
        return least, most

    def fixed(self, head: Head) -> np.ndarray | None:
        """Return ``threshold``, checked against the head. A name stands at neutral."""
        threshold, n_labels = self.threshold, len(head.cut_columns)
        if n_labels == 0:
            if np.ndim(threshold) or threshold not in ("auto", self.neutral):
                raise ValueError(
                    f"threshold={threshold!r} needs a label matrix or a binary y. With more "
                    "classes the likeliest is predicted: leave threshold at its default."
                )
            return None
        if isinstance(threshold, str) and threshold not in ("auto", *OBJECTIVES):
            raise ValueError(
                f"threshold must be a number, 'auto' or one of {OBJECTIVES}; got {threshold!r}."
            )
        given = by_label("threshold", threshold, n_labels, head.names, self.neutral)
        fixed = check_thresholds(self.neutral if isinstance(given, str) else given, n_labels)
        if not self.margins and ((fixed < 0) | (fixed > 1)).any():
            raise ValueError(
                f"Thresholds are probabilities, from 0 to 1; got threshold={threshold!r}."
            )
        return fixed

    def thresholds_for(self, head: Head, held_out: HeldOut | None) -> np.ndarray | None:
        """Return those that a fit would end with, given a learner's held-out scores."""
        fixed, objective = self.fixed(head), self._objective(head)
        if held_out is None or fixed is None or objective not in OBJECTIVES:
            return fixed
        return self._tuned(head, held_out._replace(scores=head.adjust(held_out.scores)), objective)

    def fit(
        self, task: Task, held_out: HeldOut | None, kept: Decision, describes: bool
    ) -> Decision:
        """Learn from the held-out scores, or else return what is ``kept`` from earlier chunks.

        ``describes`` also learns how the labels inform each other.
        """
        head, decision = task.head, kept
        if held_out is not None:
            decision = Decision({})
            if not head.is_sparse:
                held_out = held_out._replace(scores=head.adjust(held_out.scores))
            if len(head.cut_columns):
                decision = Decision(
                    {name: self._tuned(head, held_out, name) for name in OBJECTIVES}
                )
            if describes and isinstance(head, LabelHead) and not head.is_sparse:
                decision = replace(decision, conditioning=fit_conditioning(held_out, head))
            if head.is_number.any():
                inputs = (task.validation or task.training).inputs
                decision = replace(decision, spread=fit_spread(inputs, held_out, head))
        return self.with_thresholds(decision, self.thresholds(head, decision))

    def with_thresholds(self, decision: Decision, thresholds: np.ndarray | None) -> Decision:
        """Return a decision in which these thresholds go with the present ``threshold``."""
        own = {} if thresholds is None else {threshold_key(self.threshold): thresholds}
        return replace(decision, thresholds=decision.thresholds | own)

    def _objective(self, head: Head) -> str:
        """Return the objective that "auto" stands for, or else the parameter's own key."""
        key = threshold_key(self.threshold)
        is_tuned = key == "auto" and self.tunes_auto and isinstance(head, LabelHead)
        return "f1_micro" if is_tuned else key

    def _tuned(self, head: Head, held_out: HeldOut, objective: str) -> np.ndarray:
        if isinstance(held_out.targets, SparseTargets):
            codes, weights = held_out.targets
            return best_sparse_thresholds(held_out.scores, codes, objective, weights)
        columns = head.cut_columns
        scores, targets = held_out.scores[:, columns], held_out.targets.of_columns(columns)
        expected, labels = head.expected_positives(targets), targets.labels
        options: Any = {"fallback": self.neutral, "expected_positives": expected}
        tuned: Any = best_thresholds(scores, labels, objective, targets.given_weights, **options)
        if self.is_calibrated and objective == "f1_micro" and targets.values.any():
            # Calibrated probabilities are best cut at half of the best F1 (Lipton et al., 2014),
            # which is far steadier than the cut that happened to reach it.
            positive, predicted = targets.values if expected is None else expected, scores > tuned
            kinds = predicted * positive, predicted, positive
            hits, *totals = (targets.weights @ (targets.factors * k).sum(axis=1) for k in kinds)
            tuned = min(hits / sum(totals), 0.5)
        # A low threshold would otherwise predict a label that is a constant for every row.
        return np.where(targets.observed.any(axis=0), tuned, self.neutral)


def threshold_key(threshold: Any) -> str:
    """Return where a model keeps the thresholds that go with this value of its parameter."""
    if isinstance(threshold, str):
        return threshold
    is_named = is_keyed(threshold)
    return repr(list(threshold.items()) if is_named else np.asarray(threshold).tolist())
