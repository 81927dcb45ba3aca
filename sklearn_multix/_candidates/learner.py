"""Learning very many labels: another learner sees only each row's shortlist of candidates.

Its columns are then the places on the shortlist, so it trains, validates and blends as it would on
a small label matrix.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.folds import FoldPlan, check_groups
from .._data.inputs import Candidates
from .._data.matrices import scattered
from .._data.sparse_labels import SparseTargets
from .._data.typical import subsample
from .._heads import LabelHead
from .._learners.base import Examples, HeldOut, Learned, Learner, Task, find
from .._learners.chance import warn_if_no_better_than_priors
from .predictor import Shortlisted
from .related import fit_relating
from .searcher import cross_fitted, find_candidates, index_rows

_MOST_ROWS_TO_RELATE = 2000
# No label that is off a row's shortlist is likelier than this, and every label on it is.
_MOST_UNLISTED = 1e-3


@dataclass(frozen=True)
class Shortlisting:
    """Gives ``inner`` so many candidates a row. "auto" is four a positive, from 64 to 256."""

    inner: Learner
    size: int | str

    def __call__(self, task: Task) -> Learned:
        inputs, targets = task.training.inputs, _sparse(task.training)
        earlier = find(task.start, Shortlisted)
        size = earlier.size if earlier else self._size(targets)
        searcher, rows, pool = index_rows(earlier.searcher if earlier else None, inputs, targets)
        share = len(rows) / searcher["n_rows"]
        matches = task.label_features.matches if task.label_features else []
        where = task.folds, rows, size, task.deadline, matches
        rows, candidates = cross_fitted(searcher, pool, *where)
        judged = task.training.take(rows)
        unlisted = share * _unlisted_chances(_sparse(judged), candidates)
        unlisted += (1 - share) * (earlier.unlisted if earlier else 0)
        training, given = _narrowed(judged, candidates), None
        if task.validation is not None:
            judged = task.validation
            candidates = find_candidates(searcher, judged.inputs, size, matches)
            given = _narrowed(judged, candidates)
        groups = None if task.folds.given_groups is None else task.folds.given_groups[rows]
        # A scoring callback sees places, and so gets the labels' usual threshold.
        usual = np.median(np.asarray(task.thresholds_for(None)), keepdims=True)
        on_places = replace(
            task,
            training=training,
            head=LabelHead(task.head.classes[:size]),
            folds=FoldPlan(*training, check_groups(groups, len(rows))),
            validation=given,
            start=earlier.inner if earlier else None,
            label_features=None,
            thresholds_for=lambda _: usual,
        )
        inner, held_out = self.inner(on_places)
        relating = earlier.relating if earlier and task.streams else None
        model = Shortlisted(inner, searcher, size, unlisted, relating, matches)
        if held_out is None:
            return Learned(model)
        if not task.streams:
            warn_if_no_better_than_priors(held_out)
        truth, labels = _sparse(judged).take(held_out.rows), candidates.labels[held_out.rows]
        chances = model.floored(held_out.scores)
        some = subsample(np.arange(len(labels)), min(_MOST_ROWS_TO_RELATE, 1 + len(inputs) // 4))
        others = targets.take(
            np.setdiff1d(targets.rows, [] if given else rows[held_out.rows[some]])
        )
        relating = fit_relating(others, truth.take(some), labels[some], chances[some])
        scores: Any = scattered(chances, labels, candidates.n_labels), truth
        return Learned(replace(model, relating=relating), HeldOut(held_out.rows, *scores))

    def _size(self, targets: SparseTargets) -> int:
        size, (n_rows, n_labels) = self.size, targets.codes.shape
        if size == "auto":
            size = 16 * np.clip(
                np.ceil(np.count_nonzero(targets.codes.data == 1) / n_rows / 4), 4, 16
            )
        return int(min(size, n_labels))


def add_references(task: Task, absent: np.ndarray | bool) -> Learned:
    """Go on from ``task.start``: the rows become evidence, which its learner knows how to weigh.

    That holds for new labels too. ``absent`` marks the labels that the rows have no column for.
    """
    model, targets = task.earlier(Shortlisted), _sparse(task.training)
    searcher = index_rows(model.searcher, task.training.inputs, targets, absent)[0]
    unlisted = np.pad(model.unlisted, (0, targets.codes.shape[1] - len(model.unlisted)), "median")
    named = task.label_features
    matches = named.matches[-len(model.matches) :] if named and model.matches else []
    return Learned(replace(model, searcher=searcher, unlisted=unlisted, matches=matches))


def _sparse(examples: Examples) -> SparseTargets:
    assert isinstance(examples.targets, SparseTargets)
    return examples.targets


def _narrowed(examples: Examples, candidates: Candidates) -> Examples:
    inputs = replace(examples.inputs, candidates=candidates)
    return Examples(inputs, _sparse(examples).at(candidates.labels))


def _unlisted_chances(targets: SparseTargets, candidates: Candidates) -> np.ndarray:
    """Take half from each label's own misses, and half from the mean."""
    hits = targets.at(candidates.labels).values * targets.weights[:, None]
    found = np.bincount(candidates.labels.ravel(), hits.ravel(), candidates.n_labels)
    missed = (targets.weights @ targets.positive - found).clip(0) / targets.weights.sum()
    chances = (missed + missed.mean()) / 2 + 1e-12
    return chances * _MOST_UNLISTED / (chances + _MOST_UNLISTED)
