"""Very many labels: the learner sees only each row's few candidates.

Its columns are then the places on the shortlist, so it trains, validates and blends as it would on
a small label matrix. This file turns the labels into those places, and the places back into labels.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from .._data.folds import FoldPlan, check_groups
from .._data.inputs import Inputs, Shortlist
from .._data.sparse_labels import SparseTargets, scattered, suits_a_shortlist
from .._data.summary import with_later_rows
from .._data.typical import spaced
from .._heads import Head, LabelHead, ShortlistHead
from .._memory import check_fits
from .._shortlist.related import fit_relating, related
from .._shortlist.shortlister import cross_fitted, remember, shortlist_for
from ..metrics._thresholds import OBJECTIVES, best_sparse_thresholds
from .chance import warn_if_no_better_than_priors
from .label_options import LabelOptions
from .parameters import AUTO, COUNT, estimator_class
from .task import Examples, HeldOut, Task

_PARAMETER = """shortlist : int, "auto" or None
        How many candidate labels are scored for each row, so that the cost does not follow the
        number of labels and ``y`` stays sparse. "auto" is 64 or more for a large label matrix that
        is mostly 0, and otherwise None, which scores every label."""

_ROWS_AT_ONCE, _MOST_ROWS_TO_RELATE = 4096, 2000
# No label that is off a row's shortlist is likelier than this, and every label on it is.
_MOST_UNLISTED = 1e-3


@estimator_class
class Shortlisting(LabelOptions):
    """``_unlisted`` is each label's probability in a row whose shortlist lacks it."""

    shortlist: int | str | None = "auto"

    _parameter_constraints = {"shortlist": [COUNT, AUTO, None]}
    _shared_docs = {"shortlist_parameter": _PARAMETER}
    _shortlister: Any = None
    _relating: np.ndarray | None = None

    @property
    def shortlist_(self) -> int | None:
        """The number of candidates for each row, or None if every label is scored."""
        check_is_fitted(self)
        return self._head_state.get("size")

    def _obstacles(self) -> list[str]:
        """The parameters whose values need every label."""
        given = ("hierarchy", "label_weight", "label_recall")
        is_labels = getattr(self, "target_type", "auto") in ("auto", "multilabel")
        return [name for name in given if getattr(self, name) is not None] + (
            [] if is_labels else ["target_type"]
        )

    def _read_targets(self, y: Any, classes: Any, sample_weight: Any = None) -> Any:
        self._shortlister, size = None, self.shortlist
        obstacles = self._obstacles() + ["sample_weight on cells"] * (np.ndim(sample_weight) > 1)
        if size is None or (size == "auto" and (obstacles or not suits_a_shortlist(y))):
            return super()._read_targets(y, classes, sample_weight)
        if obstacles:
            raise ValueError(
                f"shortlist={size} scores only some labels, but {obstacles[0]} needs them all. "
                "Leave it out, or set shortlist=None."
            )
        head: Any
        head, codes = ShortlistHead.read(y)
        if size == "auto":
            size = 16 * int(np.clip(np.ceil((codes.data == 1).sum() / codes.shape[0] / 4), 4, 16))
        head.check_learnable(codes)
        self._added, self._later, self._conditioning = None, (), None
        self._set_head(replace(head, size=min(size, codes.shape[1])))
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

    @property
    def _head(self) -> Head:
        if "size" not in self._head_state:
            return super()._head
        return ShortlistHead(self.classes_, self.label_names_, **self._head_state)

    def _fit_task(self, task: Task) -> None:
        if (size := self.shortlist_) is None:
            return super()._fit_task(task)
        targets: Any
        inputs, targets = task.training
        self._shortlister, rows, pool = remember(self._shortlister, inputs, targets)
        rows, shortlist = cross_fitted(self._shortlister, pool, task.folds, rows, size)
        del pool
        judged: Any = task.training.take(rows)
        training, given = _narrowed(judged, shortlist), None
        if not (task.streams and task.resumes):
            self._unlisted = _unlisted_chances(judged.targets, shortlist)
        if task.validation is not None:
            judged = task.validation
            shortlist = shortlist_for(self._shortlister, judged.inputs, size)
            given = _narrowed(judged, shortlist)
        groups = None if task.folds.given_groups is None else task.folds.given_groups[rows]
        folds = FoldPlan(*training, check_groups(groups, len(rows)))
        held_out = self._learn(replace(task, training=training, folds=folds, validation=given))
        if held_out is not None:
            if not task.streams:
                warn_if_no_better_than_priors(held_out)
            used = rows[:0] if given else rows[held_out.rows]
            self._tune_on_places(held_out, shortlist.labels, judged.targets, targets, used)
        elif not task.streams or not task.resumes:
            self._thresholds, self._relating = {}, None
        if (fixed := self.thresholds_) is not None:
            self.thresholds_ = fixed
        return None

    def _tune_on_places(
        self, held_out: HeldOut, labels: np.ndarray, judged: Any, training: Any, used: Any
    ) -> None:
        """``used`` are the rows of ``training`` that ``held_out`` scores, if any."""
        truth, labels = judged.take(held_out.rows), labels[held_out.rows]
        chances = self._lifted(held_out.response)
        scores = scattered(chances, labels, len(self.classes_))
        self._thresholds = {
            objective: best_sparse_thresholds(scores, truth.codes, objective, truth.weights)
            for objective in OBJECTIVES
        }
        some = spaced(np.arange(len(labels)), _MOST_ROWS_TO_RELATE)
        others = training.take(np.setdiff1d(training.rows, used[some[: len(used)]]))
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
            return super()._update(X, codes, sample_weight, groups, names)
        self._validate_params()
        targets: Any
        inputs, targets = self._examples(X, codes, sample_weight)
        folds = FoldPlan(inputs, targets, check_groups(groups, len(inputs)))
        absent: Any = False
        if names is not None and self.label_names_ is not None:
            given = set(names)
            absent = [name not in given for name in self.label_names_]
        self._shortlister = remember(self._shortlister, inputs, targets, absent)[0]
        self._summaries = with_later_rows(self._summaries, X, folds)
        return None

    def _conditioned(self, probabilities: np.ndarray, known: np.ndarray) -> np.ndarray | None:
        if self._shortlister is None or self._relating is None:
            return super()._conditioned(probabilities, known)
        return related(
            self._relating, self._shortlister["index"]["votes"] > 0, probabilities, known
        )

    def _lifted(self, response: np.ndarray) -> np.ndarray:
        least = self._unlisted.max()
        return np.hypot(response, 1.001 * least) / np.hypot(1, 1.001 * least)

    def _listed(self, inputs: Inputs, at_least: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Each row's candidates and their probabilities, best first, and others to make up."""
        size = self._head_state["size"]
        width = max(size, at_least)
        labels, chances = np.empty((len(inputs), width), np.int32), np.empty((len(inputs), width))
        spare = np.argsort(-self._unlisted, kind="stable")[:width] if width > size else None
        for block in gen_batches(len(inputs), _ROWS_AT_ONCE):
            some = inputs.take(np.arange(block.start, block.stop))
            shortlist = shortlist_for(self._shortlister, some, size)
            found = self._lifted(self._respond(replace(some, shortlist=shortlist)))
            order = np.lexsort([shortlist.labels, -found])
            labels[block, :size] = np.take_along_axis(shortlist.labels, order, axis=1)
            chances[block, :size] = np.take_along_axis(found, order, axis=1)
        if spare is not None:
            for row in labels:
                row[size:] = spare[~np.isin(spare, row[:size])][: width - size]
            chances[:, size:] = self._unlisted[labels[:, size:]]
        return labels, chances

    def _top(self, inputs: Inputs, k: int) -> tuple[np.ndarray, np.ndarray]:
        if self._shortlister is None:
            return super()._top(inputs, k)
        labels, chances = self._listed(inputs, k)
        return labels[:, :k].astype(np.int64), chances[:, :k].copy()

    def _answer(self, inputs: Inputs) -> np.ndarray:
        if self._shortlister is None:
            return super()._answer(inputs)
        shape = len(inputs), len(self.classes_)
        check_fits(
            8 * shape[0] * shape[1],
            f"A probability for each of {shape[0]:,} rows and {shape[1]:,} labels",
            "Use predict_top_k, or pass fewer rows at a time.",
        )
        probabilities = np.tile(self._unlisted, (len(inputs), 1))
        np.put_along_axis(probabilities, *self._listed(inputs), axis=1)
        return probabilities

    def _chosen(self, inputs: Inputs, known: Any = None) -> Any:
        if self._shortlister is None or known is not None:
            return super()._chosen(inputs, known)
        bounds = self._bounds()
        labels, chances = self._listed(inputs, bounds[0] if bounds else 0)
        chosen = chances > np.asarray(self.thresholds_)[labels]
        if bounds is not None:
            labels = np.take_along_axis(labels, np.argsort(~chosen, kind="stable"), axis=1)
            chosen = np.arange(labels.shape[1]) < chosen.sum(axis=1, keepdims=True).clip(*bounds)
        return scattered(chosen.astype(np.int64), labels, len(self.classes_))

    def _sparse_predict(self, X: Any) -> sparse.csr_array:
        return sparse.csr_array(self._chosen(self._inputs_of(X)))

    def _sparse_proba(self, X: Any) -> sparse.csr_array:
        labels, chances = self._listed(self._inputs_of(X))
        return scattered(chances, labels, len(self.classes_))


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
