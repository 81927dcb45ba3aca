"""Learning later rows and labels without the earlier rows.

Whatever an update teaches counts by its share of the cells seen so far, so a few rows cannot undo
what many have taught.
"""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._data.folds import FoldPlan, check_groups
from .._data.inputs import Inputs
from .._data.summary import with_later_rows
from .._data.targets import TargetTable
from .._heads import LabelHead
from .added import AddedLabels, fit_added, with_added
from .estimator import Estimator
from .task import Examples, Task

# Each later model is kept whole and runs in every prediction, so their number is bounded.
_FEWEST_ROWS, _MOST_LATER_MODELS = 10, 20


class Growing(Estimator):
    """``_later`` pairs models of later rows with the weight of their known cells, by column."""

    _added: AddedLabels | None = None
    _later: tuple[tuple[Estimator, np.ndarray], ...] = ()

    @property
    def _learner_counts(self) -> np.ndarray:
        """``TargetTable.counts`` of what ``_respond`` has learned from."""
        return self._counts

    def _absorb(self, task: Task) -> None:
        """Learn further rows of the learner's own columns. By default, a model of them joins."""
        _check_can_join(task.folds, len(self._later))
        model = clone(self)
        model._set_head(self._head.first(task.training.targets.values.shape[1]))
        model._learn(Task(task.training, task.folds, needs_held_out=True))
        self._later = (*self._later, (model, task.training.targets.counts.sum(axis=0)))

    def _pooled(self, inputs: Inputs) -> np.ndarray:
        response = self._respond(inputs)
        if not self._later:
            return response
        parts = [response, *(model._respond(inputs) for model, _ in self._later)]
        return np.einsum("mnc,mc->nc", parts, self._pooling_shares)

    @property
    def _pooling_shares(self) -> np.ndarray:
        """(models, columns): the share of the known cells of this model, then of each later one."""
        cells = [self._learner_counts.sum(axis=0) + 1e-9, *(cells for _, cells in self._later)]
        return cells / np.sum(cells, axis=0)

    def _answer(self, inputs: Inputs) -> np.ndarray:
        return inputs.blockwise(self._answer_block)

    def _answer_block(self, inputs: Inputs) -> np.ndarray:
        response = self._pooled(inputs)
        if self._added is not None:
            response = with_added(self._added, inputs, response)
        return self._head.finish(response)

    def _read_targets(self, y: Any, classes: Any, sample_weight: Any = None) -> np.ndarray:
        self._added, self._later = None, ()
        return super()._read_targets(y, classes, sample_weight)

    def _update(self, X: Any, codes: Any, sample_weight: Any, groups: Any, names: Any) -> None:
        """``codes`` are for the head, which has grown already. ``y`` had the columns ``names``."""
        self._validate_params()
        inputs, targets = self._examples(X, codes, sample_weight)
        groups, columns = check_groups(groups, len(codes)), self._columns_to_add(targets)
        n_own = self._learner_counts.shape[1]
        own = targets.without(np.isin(np.arange(targets.values.shape[1]), columns))
        own = own.of_columns(np.s_[:n_own])
        if len(own.rows):
            folds = FoldPlan(inputs, own, groups)
            self._absorb(Task(Examples(inputs, own), folds, resumes=True))
        if len(columns):
            self._added = fit_added(self._added, columns, inputs, self._pooled(inputs), targets)
        self._summaries = with_later_rows(self._summaries, X, FoldPlan(inputs, targets, groups))

    def _columns_to_add(self, targets: TargetTable) -> np.ndarray:
        """Those added before, the new ones, and any that was a constant but is one no longer."""
        earlier = np.arange(0) if self._added is None else self._added["columns"]
        if not isinstance(self._head, LabelHead):
            return earlier
        counts = self._learner_counts
        is_new = np.ones(targets.values.shape[1], dtype=bool)
        varies = ~self._head.constant(counts + targets.counts[:, : counts.shape[1]])
        is_new[: counts.shape[1]] = self._head.constant(counts) & varies
        return np.append(earlier, np.setdiff1d(np.flatnonzero(is_new), earlier))


def _check_can_join(folds: FoldPlan, n_later: int) -> None:
    """Raise unless these rows can become one more model, so that none is ever left unlearned."""
    if n_later >= _MOST_LATER_MODELS:
        raise ValueError(
            f"This blend has been updated with rows {n_later} times, which is its limit, since it "
            "keeps a model of each batch. Fit it again on all the rows, or use a network such as "
            "ColumnBundleClassifier, which takes any number of updates."
        )
    if len(rows := folds.targets.rows) < _FEWEST_ROWS or not folds.can_hold_out:
        raise ValueError(
            f"A blend needs {_FEWEST_ROWS} labelled rows, in at least two groups, to learn more of "
            f"the targets that it has; got {len(rows)} row(s) in "
            f"{len(np.unique(folds.groups[rows]))} group(s). Gather more rows for one update, or "
            "use a network such as ColumnBundleClassifier. To add a label, give only its column."
        )
