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
from .._data.gaps import Truth
from .._data.idle import rows_to_keep, take_rows
from .._data.inputs import Inputs
from .._data.labels import label_names
from .._data.mapped import mapped_like
from .._data.summary import summarise_inputs, with_later_rows
from .._data.weights import check_weights, following_labels, weighs_cells
from .._heads import Head, LabelHead
from .._learners.added import AddingLabels
from .._learners.base import Examples, Learner, Task, check_none_changed, draw_seed
from .._learners.chance import warn_if_no_better_than_priors
from .._sklearn import check_method_params
from .decision import Decision, DecisionOptions
from .fitted import FittedModel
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
            sample_weight = following_labels(sample_weight, y, head.names)
        needs_held_out, params = self.decisions.needs_held_out(head), params or {}
        X, groups = unmasked(X), check_groups(groups, codes.shape[0])
        weights = check_weights(sample_weight, codes, head.names)
        if not self.reads_all_rows and (rows := rows_to_keep(X, codes, weights)) is not None:
            params = check_method_params(weights, params, rows)
            X, groups, codes, weights = (take_rows(p, rows) for p in (X, groups, codes, weights))
        if earlier is None:
            encoder, inputs = self.inputs.fit(self.name, X, Truth(head, codes, weights))
            head = head.measured(codes, weights)
        else:
            encoder, inputs = _read_more(earlier.encoder, X)
        task = self.task(inputs, head, codes, weights, groups, earlier)
        if X_val is not None:
            truth = head.encode(y_val) if earlier else head.encode_held_out(y_val)
            given = self._examples(encoder.transform(X_val), head, truth, np.ones(truth.shape[0]))
            task = replace(task, validation=given)
        task = replace(task, needs_held_out=needs_held_out, streams=streams, params=params)

        predictor, held_out = self.learner(head)(task)

        if held_out is not None and not (streams or head.is_sparse):
            warn_if_no_better_than_priors(held_out)
        kept = earlier.decision if earlier and streams else Decision({})
        decision, summaries = self.decisions.fit(task, held_out, kept, self.describes_data), []
        if earlier is not None:
            summaries = with_later_rows(earlier.summaries, X, task.folds, streams=streams)
        elif self.describes_data:
            summaries = [summarise_inputs(X, task.folds)]
        return FittedModel(encoder, predictor, head, decision, summaries)

    def update(
        self, model: FittedModel, learner: Learner, X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> FittedModel:
        """Return a model that has also learned these rows, and any new labels in ``y``.

        The ``learner`` absorbs more rows of the columns that the model has.
        """
        plan, head, decision = self, model.head, model.decision
        self._check_unchanged(model)
        if isinstance(head, LabelHead):
            head, codes = head.with_labels_of(y)
            plan = replace(self, targets=self.targets.grown(len(head.classes)))
            head, codes = plan.targets.applied(head, codes)
            decision = decision.grown(len(head.classes))
        else:
            codes = head.encode(y)
        X, groups = unmasked(X), check_groups(groups, codes.shape[0])
        weights = check_weights(sample_weight, codes, head.names)
        if (rows := rows_to_keep(X, codes, weights)) is not None:
            X, groups, codes, weights = (take_rows(p, rows) for p in (X, groups, codes, weights))
        encoder, inputs = _read_more(model.encoder, X)
        task = plan.task(inputs, head, codes, weights, groups, model)
        if head.is_sparse:
            names, given = head.names, label_names(y)
            absent = names is not None and given is not None and ~np.isin(names, given)
            learned = add_references(task, absent)
        else:
            learned = AddingLabels(learner)(task)
        summaries = with_later_rows(model.summaries, X, task.folds)
        return FittedModel(encoder, learned.predictor, head, decision, summaries)

    def task(
        self,
        inputs: Inputs,
        head: Head,
        codes: Any,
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
            start=earlier and earlier.predictor,
            deadline=time.monotonic() + _SHARE_FOR_LEARNER * (self.time_budget or np.inf),
            thresholds_for=partial(self.decisions.thresholds_for, head),
        )

    def _examples(self, inputs: Inputs, head: Head, codes: Any, weights: np.ndarray) -> Examples:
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


def _read_more(encoder: InputEncoder, X: Any) -> tuple[InputEncoder, Inputs]:
    """Read further training rows, and from now on any columns that they are the first to use."""
    inputs = encoder.transform(X)
    wider = encoder.admitting(inputs)
    return wider, inputs if wider is encoder else wider.transform(X)
