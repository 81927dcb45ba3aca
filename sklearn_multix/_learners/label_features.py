"""Probabilities that also weigh what the labels mean.

The evidence for a cell is how well its row matches the label's name or description. Without text
to match, it is how likely the row's similar labels are. Two logistic models of held-out cells,
each shared by all labels, weigh that evidence. One joins it with a learner's log-odds. The other
reads it alone, and answers for a label that has no positive example.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._data.inputs import Inputs
from .._data.label_features import LabelFeatures
from .._data.matrices import Array
from .._heads.base import Head
from .._stored import stored
from .added import WithAddedLabels
from .base import HeldOut, Learned, Predictor, Task, find, innermost
from .cells import CellSample
from .logistic import weighted_sum

_MOST_CELLS, _MOST_NEGATIVES, _CELLS_A_BLOCK = 2**22, 2**16, 2**18
_FEWEST_POSITIVES = 10
# Chance alone lowers a log loss by a half for each coefficient, and cells of one row go together.
_GAIN_A_TERM = 1.5


@stored("with_label_features")
class WithLabelFeatures:
    """Refines the scores of ``inner``, which may lack the last labels if they have no example.

    Attributes
    ----------
    counts : ndarray of shape (2, n_labels)
        The weight of each label's known negatives and positives.
    means, spreads : ndarray of shape (n_kinds, n_labels)
        Of each kind of evidence.
    joined, alone : ndarray or None
        The two models' coefficients, or None if held-out cells showed no use for one.
    offsets : ndarray of shape (n_labels,)
        Lowers what ``alone`` gives for a label that is known to be absent from many rows.
    """

    inner: Predictor
    head: Head
    features: LabelFeatures
    counts: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    joined: np.ndarray | None = None
    alone: np.ndarray | None = None
    offsets: np.ndarray | float = 0.0

    def scores(self, inputs: Inputs) -> Array:
        step, n_labels = 1 + _CELLS_A_BLOCK // self.head.n_columns, self.head.n_columns
        own = self.inner.scores(inputs)
        if (n_own := n_scored(self.inner)) < n_labels:
            own = own[:, np.arange(n_labels).clip(max=n_own - 1)]
        if self.joined is None and self.counts[1].all():
            return own
        if not isinstance(own, np.ndarray) or len(own) <= step:
            return self.refined(own, self.evidence(inputs, own))
        blocks = np.array_split(np.arange(len(own)), 1 + len(own) // step)
        return np.vstack(
            [self.refined(own[b], self.evidence(inputs.take(b), own[b])) for b in blocks]
        )

    def evidence(self, inputs: Inputs, own: Array) -> list[Array]:
        if self.features.matches:
            return [match.scores(inputs) for match in self.features.matches]
        embeddings, priors = self.features.embeddings, self.counts[1] / self.counts.sum(0).clip(1)
        surprises = (own - priors) * (self.counts[1] > 0)
        return [surprises @ embeddings @ embeddings.T - surprises * (embeddings**2).sum(axis=1)]

    def terms(self, own: Array, evidence: list[Array]) -> tuple[list[Array], list[Array]]:
        """Return the terms of the learner's scores, and those of the evidence."""
        logits, positives = logit(own.clip(1e-6, 1 - 1e-6)), self.counts[1].clip(1)
        found = []
        for kind, mean, spread in zip(evidence, self.means, self.spreads, strict=True):
            centred = kind - mean
            row = centred.mean(axis=1, keepdims=True), centred.max(axis=1, keepdims=True)
            found += [kind, centred, centred / spread, *row]
        return [logits, logits / np.sqrt(positives), np.log(positives), 1.0], found

    def refined(self, own: Array, evidence: list[Array]) -> Array:
        of_learner, of_evidence = self.terms(own, evidence)
        if self.joined is not None:
            own = expit(weighted_sum([*of_learner, *of_evidence], self.joined))
        if self.alone is not None and not self.counts[1].all():
            logits = weighted_sum([1.0, *of_evidence], self.alone) + self.offsets
            own = np.where(self.counts[1] > 0, own, expit(logits))
        return self.head.normalise(own.clip(1e-12, 1 - 1e-12))

    def grown(
        self, inner: Predictor, head: Head, features: Any, counts: np.ndarray | int
    ) -> "WithLabelFeatures":
        """Return it around a learner that has seen further cells, with any new labels of theirs."""
        widths = (0, 0), (0, head.n_columns - self.counts.shape[1])
        # A first description brings a kind of evidence that no held-out cell has weighed.
        n_kinds = len(self.features.matches)
        features = replace(features, matches=features.matches[-n_kinds:] if n_kinds else [])
        means, spreads = (np.pad(part, widths, "median") for part in (self.means, self.spreads))
        counts = counts + np.pad(self.counts, widths)
        model = WithLabelFeatures(inner, head, features, counts, means, spreads)
        offsets = np.pad(np.broadcast_to(self.offsets, self.counts.shape[1]), widths[1])
        return replace(model, joined=self.joined, alone=self.alone, offsets=offsets)


def n_scored(predictor: Predictor) -> int:
    added = find(predictor, WithAddedLabels)
    n_own = innermost(predictor).counts.shape[1]
    return max(n_own, int(added.columns.max()) + 1) if added else n_own


def without_label_features(predictor: Predictor) -> Predictor:
    return predictor.inner if isinstance(predictor, WithLabelFeatures) else predictor


def fit_label_features(task: Task, learned: Learned, *, keeps_tilt: bool) -> Learned:
    """Return what was ``learned`` as it is, unless its held-out cells gain from the evidence.

    With ``keeps_tilt``, the evidence moves the learner's log-odds without calibrating them anew.
    """
    inner, held_out = learned
    if held_out is None or task.label_features is None:
        return learned
    inputs, counts = (task.validation or task.training).inputs, task.training.targets.counts
    rows, own, targets = held_out.distinct(_MOST_CELLS // held_out.scores.shape[1])
    model = WithLabelFeatures(inner, task.head, task.label_features, counts, counts, counts)
    evidence = model.evidence(inputs.take(rows), own)
    means = np.array([kind.mean(axis=0) for kind in evidence])
    spreads = np.array([kind.std(axis=0) + 0.3 * kind.std() + 1e-9 for kind in evidence])
    model = replace(model, means=means, spreads=spreads)
    of_learner, of_evidence = model.terms(own, evidence)
    cells = CellSample.of(targets.without(counts.min(axis=0) == 0), _MOST_NEGATIVES)
    if np.count_nonzero(cells.truth) < _FEWEST_POSITIVES:
        return learned
    joined, without = _compare(cells, of_learner, of_evidence)
    if joined is not None and keeps_tilt:
        joined[: len(without)] += np.eye(len(without))[0] - without
    # The match of a common label with all the rows must not pass for evidence.
    alone = _compare(cells, [1.0], of_evidence, [logit((counts[1] + 0.5) / (counts.sum(0) + 1))])[0]
    if joined is None and alone is None:
        return learned
    model = replace(model, joined=joined, alone=alone)
    if alone is not None:
        # The posterior mean of a label's rate, over what the evidence expects, after no positive.
        expected = expit(weighted_sum([1.0, *of_evidence], alone)).mean(axis=0) * counts[0]
        model = replace(model, offsets=-np.log1p(expected))
    rows, own, targets = held_out
    scores = model.refined(own, model.evidence(inputs.take(rows), own))
    return Learned(model, HeldOut(rows, scores, targets))


def _compare(
    cells: CellSample, base: list[Array], more: list[Array], control: Sequence[Array] = ()
) -> tuple[np.ndarray | None, np.ndarray]:
    """Return the coefficients of both lists of terms, if ``more`` pay; and those of ``base``.

    They must pay beside the ``control`` terms too, which get no coefficient in the end.
    """
    (without, before), (found, after) = (cells.fit([*base, *t, *control]) for t in ([], more))
    if before - after <= _GAIN_A_TERM * len(more):
        return None, without
    return cells.fit([*base, *more])[0] if control else found, without
