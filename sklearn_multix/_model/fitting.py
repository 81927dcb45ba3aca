"""The one fit, and the update that goes on from it. Every estimator runs them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from .._candidates.learner import add_references
from .._data.containers import unmasked
from .._data.encoder import InputEncoder, InputOptions
from .._data.folds import FoldPlan, check_groups
from .._data.idle import has_known_target, rows_to_keep, take_rows
from .._data.inputs import Inputs
from .._data.label_features import LabelFeatures
from .._data.labels import label_names
from .._data.mapped import mapped_like
from .._data.matrices import Array
from .._data.missingness import KnownTargets
from .._data.samples import renumbered
from .._data.seen import Seen, hash_rows
from .._data.summary import summarise_inputs, with_later_rows
from .._data.weights import check_weights, reorder_weights, weighs_cells
from .._heads import Head, LabelHead
from .._learners.added import AddingLabels
from .._learners.base import Examples, Learned, Learner, Task, check_none_changed, draw_seed
from .._learners.censoring import Censoring
from .._learners.chance import warn_if_no_better_than_priors
from .._learners.label_features import WithLabelFeatures, fit_label_features, without_label_features
from .._learners.progress import Progress
from .._sklearn import check_method_params
from .decision import Decision, DecisionOptions
from .fitted import FittedModel
from .meanings import Meanings
from .reporting import fit_report
from .targets import TargetOptions

# The rest of a time budget is for weighing the learners and tuning the thresholds.
_SHARE_FOR_LEARNER = 0.9


@dataclass(frozen=True)
class Plan:
    """What an estimator's parameters ask of a fit.

    Attributes
    ----------
    name : str
        The estimator's class, for messages.
    learner : callable
        Gives the learner for a head.
    describes_data : bool
        Whether to learn what ``explain``, ``novelty`` and ``known=`` need.
    reads_all_rows : bool
        Whether rows that weigh zero or have no known label reach the learner at all.
    """

    name: str
    inputs: InputOptions
    targets: TargetOptions
    decisions: DecisionOptions
    learner: Callable[[Head], Learner]
    random_state: Any = None
    time_budget: float | None = None
    describes_data: bool = False
    reads_all_rows: bool = False
    label_features: Any = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        *,
        classes: Any = None,
        earlier: FittedModel | None = None,
        streams: bool = False,
        params: dict[str, Any] | None = None,
        progress: Progress | None = None,
    ) -> FittedModel:
        """Return a new model, which may go on from an ``earlier`` one."""
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together: pass both X_val and y_val, or neither.")
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        if earlier is None:
            head, codes = self.targets.read(
                y, classes, has_cell_weights=weighs_cells(sample_weight)
            )
        else:
            self._check_unchanged(earlier)
            head, codes = self.targets.read_later(earlier.head, y)
            sample_weight = reorder_weights(sample_weight, y, head.names)
        needs_held_out, params = self.decisions.needs_held_out(head), params or {}
        X, groups = unmasked(X), check_groups(groups, codes.shape[0])
        weights = check_weights(sample_weight, codes, head.names)
        if (rows := None if self.reads_all_rows else rows_to_keep(X, codes, weights)) is not None:
            params = check_method_params(weights, params, rows)
            X, groups, codes, weights = (take_rows(p, rows) for p in (X, groups, codes, weights))
        meanings = earlier.meanings if earlier else Meanings.read(self.label_features, head)
        progress = progress or Progress()
        with (
            renumbered(None if rows is None else rows.item),
            progress.stage("reading the features"),
        ):
            if earlier is None:
                known = KnownTargets(head, codes, weights)
                phrases = meanings.phrases(head) if meanings else ()
                encoder, inputs, features = self.inputs.fit(self.name, X, known, phrases)
                head = head.measured(codes, weights)
            else:
                encoder, inputs, features = earlier.encoder.to_train_further().read_more(X)
        task = self.task(encoder.for_training(X, inputs), head, codes, weights, groups, earlier)
        if X_val is not None:
            truth = head.encode(y_val) if earlier else head.encode_held_out(y_val)
            held = encoder.for_training(X_val, encoder.transform(X_val))
            given = self._examples(held, head, truth, np.ones(truth.shape[0]))
            task = replace(task, validation=given)
        task = replace(task, needs_held_out=needs_held_out, streams=streams, params=params)
        task = replace(task, progress=progress)

        task = replace(task, label_features=_label_features(meanings, head, encoder))
        learned = Censoring(self.learner(head))(task)
        if task.training.inputs.trainable and not streams:
            # What follows reads the features, which training has changed.
            encoder, inputs, features = encoder.read_more(X)
            task = task.with_inputs(inputs, None if X_val is None else encoder.transform(X_val))
            task = replace(task, label_features=_label_features(meanings, head, encoder))
        with progress.stage("tuning the decisions"):
            predictor, held_out = self._with_label_features(task, learned, earlier)
            if held_out is not None and not (streams or head.is_sparse):
                warn_if_no_better_than_priors(held_out)
            kept = earlier.decision if earlier and streams else Decision({})
            decision, summaries = self.decisions.fit(task, held_out, kept, self.describes_data), []
            if earlier is not None:
                summaries = with_later_rows(
                    earlier.summaries, features, task.folds, streams=streams
                )
            elif self.describes_data:
                summaries = [summarise_inputs(features, task.folds)]
        seen = _seen(inputs, task, earlier)
        model = FittedModel(encoder, predictor, head, decision, summaries, meanings, seen)
        if progress.title and not streams:
            progress.write(fit_report(model, held_out, self.decisions.thresholds(head, decision)))
        return model

    def update(
        self,
        model: FittedModel,
        learner: Learner,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        label_features: Any,
    ) -> FittedModel:
        """Return a model that has also learned these rows, and any new labels in ``y``.

        The ``learner`` absorbs more rows of the columns that the model has.
        """
        plan, head, decision = self, model.head, model.decision
        self._check_unchanged(model)
        if isinstance(head, LabelHead):
            head, codes = head.with_labels_of(y, needs_examples=not model.reads_meanings)
            plan = replace(self, targets=self.targets.grown(len(head.classes)))
            head, codes = plan.targets.applied(head, codes)
            decision = decision.grown(len(head.classes))
        else:
            codes = head.encode(y)
        X, groups = unmasked(X), check_groups(groups, codes.shape[0])
        weights = check_weights(sample_weight, codes, head.names)
        if (rows := rows_to_keep(X, codes, weights)) is not None:
            X, groups, codes, weights = (take_rows(p, rows) for p in (X, groups, codes, weights))
        if label_features is not None and model.meanings is None:
            raise ValueError("The model was fitted without label_features, so it takes none now.")
        meanings = model.meanings and model.meanings.extended(label_features, head)
        with renumbered(None if rows is None else rows.item):
            encoder, inputs, features = model.encoder.read_more(X)
        # New labels may come with nothing but their meanings.
        is_named_only = (
            head.n_columns > model.head.n_columns and not has_known_target(codes, weights).any()
        )
        if is_named_only and isinstance(model.predictor, WithLabelFeatures):
            named = _label_features(meanings, head, encoder)
            predictor = model.predictor.grown(model.predictor.inner, head, named, 0)
            summaries, seen = model.summaries, model.seen
            return FittedModel(encoder, predictor, head, decision, summaries, meanings, seen)
        task = plan.task(encoder.for_training(X, inputs), head, codes, weights, groups, model)
        task = replace(task, label_features=_label_features(meanings, head, encoder))
        if head.is_sparse:
            names, given = head.names, label_names(y)
            absent = names is not None and given is not None and ~np.isin(names, given)
            learned = add_references(task, absent)
        else:
            learned = self._with_label_features(task, Censoring(AddingLabels(learner))(task), model)
        summaries = with_later_rows(model.summaries, features, task.folds)
        seen = _seen(inputs, task, model)
        return FittedModel(encoder, learned.predictor, head, decision, summaries, meanings, seen)

    def _with_label_features(
        self, task: Task, learned: Learned, earlier: FittedModel | None
    ) -> Learned:
        """Weigh the labels' features on held-out rows, or else as the ``earlier`` model did."""
        if task.label_features is None or task.head.is_sparse:
            return learned
        if (
            learned.held_out is None
            and earlier
            and isinstance(earlier.predictor, WithLabelFeatures)
        ):
            new = task.head, task.label_features, task.training.targets.counts
            return Learned(earlier.predictor.grown(learned.predictor, *new))
        # Where "auto" thresholds are not tuned, the user's costs tilt the probabilities.
        return fit_label_features(task, learned, keeps_tilt=not self.decisions.tunes_auto)

    def task(
        self,
        inputs: Inputs,
        head: Head,
        codes: Array,
        weights: np.ndarray,
        groups: np.ndarray | None,
        earlier: FittedModel | None,
    ) -> Task:
        """Return the learner's task for these encoded rows."""
        training, seed = self._examples(inputs, head, codes, weights), self.random_state
        return Task(
            training,
            head,
            FoldPlan(*training, check_groups(groups, len(inputs))),
            int(seed) if isinstance(seed, Integral) else draw_seed(seed),
            start=earlier and without_label_features(earlier.predictor),
            deadline=time.monotonic() + _SHARE_FOR_LEARNER * (self.time_budget or np.inf),
            thresholds_for=partial(self.decisions.thresholds_for, head),
        )

    def _examples(self, inputs: Inputs, head: Head, codes: Array, weights: np.ndarray) -> Examples:
        if len(inputs) != codes.shape[0]:
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"X has {len(inputs)} and y has {codes.shape[0]}."
            )
        targets = self.targets.table(head, mapped_like(inputs.source, codes), weights, self.name)
        if len(targets.rows) == 0:
            raise ValueError("No row has both a non-zero sample weight and an observed label.")
        return Examples(inputs, targets)

    def _check_unchanged(self, model: FittedModel) -> None:
        changed = self.targets.changed_since(model.head, model.n_candidates)
        check_none_changed(changed + ["views"] * (not model.encoder.has_views(self.inputs.views)))


def _seen(inputs: Inputs, task: Task, earlier: FittedModel | None) -> Seen | None:
    """Return the hashes of the training rows, or None if those of earlier rows are lacking."""
    if earlier and earlier.seen is None:
        return None
    return hash_rows(inputs, task.training.targets.rows, earlier.seen if earlier else None)


def _label_features(
    meanings: Meanings | None, head: Head, encoder: InputEncoder
) -> LabelFeatures | None:
    return None if meanings is None else meanings.features(head, encoder.raw)
