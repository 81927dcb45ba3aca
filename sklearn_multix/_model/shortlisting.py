"""Very many labels: the learner sees only each row's few candidates.

Its columns are then the places on the shortlist, so it trains, validates and blends as it would on
a small label matrix. This file turns the labels into those places.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._data.folds import FoldPlan, check_groups
from .._data.inputs import Shortlist
from .._data.labels import dense_bytes
from .._data.sparse_labels import SparseTargets, scattered, suits_a_shortlist
from .._data.summary import with_later_rows
from .._data.typical import spaced
from .._data.weights import weighs_cells
from .._heads import LabelHead, ShortlistHead
from .._memory import check_fits
from .._shortlist.related import fit_relating
from .._shortlist.shortlister import cross_fitted, remember, shortlist_for
from ..metrics._thresholds import OBJECTIVES, best_sparse_thresholds
from .chance import warn_if_no_better_than_priors
from .parameters import AUTO, COUNT, estimator_class
from .shortlist_answers import ShortlistAnswers
from .task import Examples, HeldOut, Task

_PARAMETER = """shortlist : int, "auto" or None
        How many candidate labels are scored for each row, so that the cost does not follow the
        number of labels and ``y`` stays sparse. "auto" is 64 or more for a large label matrix that
        is mostly 0, and otherwise None, which scores every label."""

_MOST_ROWS_TO_RELATE = 2000
# No label that is off a row's shortlist is likelier than this, and every label on it is.
_MOST_UNLISTED = 1e-3


@estimator_class
class Shortlisting(ShortlistAnswers):
    """A classifier with the ``shortlist`` parameter."""

    shortlist: int | str | None = "auto"

    _parameter_constraints = {"shortlist": [COUNT, AUTO, None]}
    _shared_docs = {"shortlist_parameter": _PARAMETER}

    def _obstacles(self) -> list[str]:
        """The parameters whose values need every label."""
        names = "hierarchy", "label_weight", "label_recall"
        found = [name for name in names if getattr(self, name) is not None]
        is_labels = getattr(self, "target_type", "auto") in ("auto", "multilabel")
        return found if is_labels else [*found, "target_type"]

    def _read_targets(self, y: Any, classes: Any, sample_weight: Any = None) -> Any:
        self._shortlister = self._relating = None
        size = self.shortlist
        obstacles = self._obstacles() + ["sample_weight on cells"] * weighs_cells(sample_weight)
        if size == "auto" and obstacles and sparse.issparse(y):
            check_fits(
                dense_bytes(y),
                f"Scoring every label, as {obstacles[0]} asks,",
                "Leave that out, and a shortlist will keep y sparse.",
            )
        if size is None or (size == "auto" and (obstacles or not suits_a_shortlist(y))):
            return super()._read_targets(y, classes, sample_weight)
        if obstacles:
            raise ValueError(
                f"shortlist={size} scores only some labels, but {obstacles[0]} needs them all. "
                "Leave it out, or set shortlist=None."
            )
        head, codes = ShortlistHead.read(y)
        head.check_learnable(codes)
        self._added, self._later, self._conditioning = None, (), None
        self._set_head(head.of_size(size, codes))
        return codes

    def _read_later_targets(self, y: Any) -> Any:
        if self._shortlister is None:
            return super()._read_later_targets(y)
        if changed := self._obstacles() + ["shortlist"] * (
            self.shortlist not in ("auto", self.shortlist_)
        ):
            raise ValueError(
                f"{changed} changed since the last fit, which made shortlists. Restore them, or "
                "call fit with warm_start=False."
            )
        return self._head.encode(y)

    def _fit_task(self, task: Task) -> None:
        if self.shortlist_ is None:
            super()._fit_task(task)
            return
        rows, shortlist = self._remember(task)
        judged = task.training.take(rows)
        training, given = _narrowed(judged, shortlist), None
        if task.validation is not None:
            judged, size = task.validation, self.shortlist_
            shortlist = shortlist_for(self._shortlister, judged.inputs, size)
            given = _narrowed(judged, shortlist)
        groups = None if task.folds.given_groups is None else task.folds.given_groups[rows]
        folds = FoldPlan(*training, check_groups(groups, len(rows)))
        held_out = self._learn(replace(task, training=training, folds=folds, validation=given))
        if held_out is not None:
            if not task.streams:
                warn_if_no_better_than_priors(held_out)
            scored = rows[:0] if given else rows[held_out.rows]
            self._tune_on_places(held_out, shortlist, judged.targets, task.training.targets, scored)
        elif not task.streams or not task.resumes:
            self._thresholds, self._relating = {}, None
        if (fixed := self.thresholds_) is not None:
            self.thresholds_ = fixed

    def _remember(self, task: Task) -> tuple[np.ndarray, Shortlist]:
        """Index the task's rows, and give those that will train the learner their shortlists."""
        targets: Any = task.training.targets
        self._shortlister, rows, pool = remember(self._shortlister, task.training.inputs, targets)
        share, size = len(rows) / self._shortlister["n_rows"], self._head_state["size"]
        rows, shortlist = cross_fitted(
            self._shortlister, pool, task.folds, rows, size, task.deadline
        )
        unlisted = _unlisted_chances(targets.take(rows), shortlist)
        self._unlisted = share * unlisted + (1 - share) * (self._unlisted if task.resumes else 0)
        return rows, shortlist

    def _tune_on_places(
        self, held_out: HeldOut, shortlist: Shortlist, judged: Any, training: Any, scored: Any
    ) -> None:
        """``scored`` are the rows of ``training`` in ``held_out``: none if it is of others."""
        truth, labels = judged.take(held_out.rows), shortlist.labels[held_out.rows]
        chances = self._lifted(held_out.response)
        scores = scattered(chances, labels, shortlist.n_labels)
        self._thresholds = {
            objective: best_sparse_thresholds(scores, truth.codes, objective, truth.weights)
            for objective in OBJECTIVES
        }
        some = spaced(
            np.arange(len(labels)), min(_MOST_ROWS_TO_RELATE, 1 + len(training.weights) // 4)
        )
        others = training.take(np.setdiff1d(training.rows, scored[some[: len(scored)]]))
        self._relating = fit_relating(others, truth.take(some), labels[some], chances[some])

    def _thresholds_for(self, held_out: HeldOut | None) -> np.ndarray | None:
        if self._shortlister is None:
            return super()._thresholds_for(held_out)
        # A scoring callback sees places, and so the labels' usual threshold.
        return np.median(np.asarray(self._fixed_thresholds()), keepdims=True)

    def _grow(self, head: LabelHead, codes: np.ndarray) -> np.ndarray:
        if self._shortlister is not None:
            self._unlisted = np.pad(
                self._unlisted, (0, codes.shape[1] - len(self.classes_)), "median"
            )
        return super()._grow(head, codes)

    def _update(self, X: Any, codes: Any, sample_weight: Any, groups: Any, names: Any) -> None:
        """The rows become evidence, which the learner knows how to weigh, for new labels too."""
        if self._shortlister is None:
            super()._update(X, codes, sample_weight, groups, names)
            return
        self._validate_params()
        self._admit_columns(X)
        targets: Any
        inputs, targets = self._examples(X, codes, sample_weight)
        folds = FoldPlan(inputs, targets, check_groups(groups, len(inputs)))
        absent: Any = False
        if names is not None and self.label_names_ is not None:
            given = set(names)
            absent = [name not in given for name in self.label_names_]
        self._shortlister = remember(self._shortlister, inputs, targets, absent)[0]
        self._summaries = with_later_rows(self._summaries, X, folds)


def _narrowed(examples: Examples, shortlist: Shortlist) -> Examples:
    targets: Any = examples.targets
    return Examples(replace(examples.inputs, shortlist=shortlist), targets.at(shortlist.labels))


def _unlisted_chances(targets: SparseTargets, shortlist: Shortlist) -> np.ndarray:
    """Half from each label's own misses, and half from the mean."""
    hits = targets.at(shortlist.labels).values * targets.weights[:, None]
    found = np.bincount(shortlist.labels.ravel(), hits.ravel(), shortlist.n_labels)
    missed = (targets.weights @ targets.positive - found).clip(0) / targets.weights.sum()
    chances = (missed + missed.mean()) / 2 + 1e-12
    return chances * _MOST_UNLISTED / (chances + _MOST_UNLISTED)
