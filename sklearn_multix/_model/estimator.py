"""The one fit. Every estimator of the package runs it, and differs in ``_learn``."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from .._data.containers import unmasked
from .._data.folds import FoldPlan, check_groups
from .._data.gaps import Truth
from .._data.idle import rows_to_keep, take_rows
from .._data.inputs import Inputs, admit_columns, check_matrix_inputs
from .._data.mapped import beside
from .._data.summary import Summary, summarise_inputs, with_later_rows
from .._data.targets import TargetTable
from .._data.used import Used
from .._data.weights import by_row, check_weights, following_labels, per_label
from .._heads import HEADS, Head, ShortlistHead, check_classes_are_meant, read_targets
from .._memory import TooLargeError
from .._sklearn import check_method_params, check_sample_weight, fit_context, num_samples
from .chance import warn_if_no_better_than_priors
from .migrations import FORMAT, migrate
from .packing import packed, unpacked
from .task import Examples, HeldOut, Task


class Estimator(BaseEstimator):
    """A learner is a subclass that writes ``_learn`` and ``_respond``."""

    __metadata_request__fit = {"groups": True}
    # What inspection.explain and novelty know of the training inputs.
    _keeps_summaries = False
    _summaries: Sequence[Summary] = ()
    _head_state: Mapping[str, Any] = {}
    # Whether the learner reads ``TargetTable.emphasis``. If not, weights on cells are refused.
    _weighs_cells = False
    # Whether rows that weigh zero or have no known label reach the learner at all.
    _reads_all_rows = False
    # Whether the unused columns of a wide X are left out as it is read, and those that are not.
    _skips_unused = True
    _used: Used | None = None

    def _learn(self, task: Task) -> HeldOut | None:
        """Train, and keep the result in plain attributes."""
        raise NotImplementedError

    def _respond(self, inputs: Inputs) -> np.ndarray:
        """A score for each sample and each of the head's columns."""
        raise NotImplementedError

    def _answer(self, inputs: Inputs) -> np.ndarray:
        """The scores that predictions rest on."""
        return self._head.finish(self._respond(inputs))

    def _read_head(self, y: Any, classes: Any) -> tuple[Head, np.ndarray]:
        head, codes = read_targets(y, kind := getattr(self, "target_type", "auto"), classes)
        if kind == "auto" and classes is None:
            check_classes_are_meant(y, head)
        return head, codes

    def _read_inputs(self, X: Any, *, reset: bool, truth: Any = None) -> Inputs:
        return check_matrix_inputs(self, X, reset=reset, truth=truth)

    def _widen(self, inputs: Inputs) -> None:
        """Make room for the columns that have joined these inputs, after all the others."""

    def _plan_decisions(self) -> bool:
        """Check how scores will become predictions, and say if that takes held-out scores."""
        return False

    def _tune_decisions(self, held_out: HeldOut | None, task: Task) -> None:
        """Learn how scores become predictions."""

    @fit_context(prefer_skip_nested_validation=False)
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Learn from the observed cells of ``y``. A fit that fails leaves the model as it was.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            One entry a sample.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Classes, or a label matrix of 1, 0 and unknown (-1, NaN, None or masked). For a
            regressor, numbers, of which NaN is unknown.
        sample_weight : array-like of shape (n_samples,) or (n_samples, n_labels), default=None
            Non-negative weights of rows, or of cells. Whatever weighs zero is left out altogether.
        groups : array-like of shape (n_samples,), default=None
            Rows with one id, such as a patient's, are held out together. So are identical rows.
        X_val, y_val : array-like, default=None
            Rows for early stopping, calibration and thresholds, in place of held-out ones.

        Returns
        -------
        self
        """
        resumes = getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()
        return self._run(X, y, sample_weight, groups, X_val, y_val, resumes=resumes)

    def _run(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        X_val: Any = None,
        y_val: Any = None,
        *,
        classes: Any = None,
        resumes: bool = False,
        **options: Any,
    ) -> Self:
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together: pass both X_val and y_val, or neither.")
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        with self._unchanged_on_error():
            if resumes:
                codes = self._read_later_targets(y)
                sample_weight = following_labels(sample_weight, y, self.label_names_)
            else:
                codes = self._read_targets(y, classes, sample_weight)
            needs_held_out = self._plan_decisions()
            X, groups = unmasked(X), check_groups(groups, codes.shape[0])
            weights = check_weights(sample_weight, codes, self.label_names_)
            if not self._reads_all_rows and (rows := rows_to_keep(X, codes, weights)) is not None:
                options["params"] = check_method_params(weights, options.get("params", {}), rows)
                X, groups = take_rows(X, rows), take_rows(groups, rows)
                codes, weights = codes[rows], weights[rows]
            if resumes:
                self._admit_columns(X)
            training = self._examples(X, codes, weights, reset=not resumes)
            folds = FoldPlan(*training, check_groups(groups, codes.shape[0]))
            encode = self._head.encode if resumes else self._head.encode_held_out
            given = None if X_val is None else self._examples(X_val, encode(y_val))
            task = Task(training, folds, given, needs_held_out, resumes, **options)
            self._fit_task(task)
            if self._keeps_summaries:
                self._summaries = (
                    with_later_rows(self._summaries, X, folds, streams=task.streams)
                    if resumes
                    else [summarise_inputs(X, folds)]
                )
        return self

    def _fit_task(self, task: Task) -> None:
        self._conclude(self._learn(task), task)

    def _conclude(self, held_out: HeldOut | None, task: Task) -> None:
        if held_out is not None:
            if not task.streams:
                warn_if_no_better_than_priors(held_out)
            held_out = held_out._replace(response=self._head.finish(held_out.response))
        self._tune_decisions(held_out, task)

    @property
    def _head(self) -> Head:
        classes = getattr(self, "classes_", None)
        kind = ShortlistHead if "size" in self._head_state else HEADS[self.target_type_]
        return kind(classes, self.label_names_, **self._head_state)

    def _set_head(self, head: Head) -> None:
        self.target_type_, self.label_names_, self._head_state = head.kind, head.names, head.state
        if head.classes is not None:
            self.classes_ = head.classes

    def _read_targets(self, y: Any, classes: Any, sample_weight: Any = None) -> np.ndarray:
        head, codes = self._read_head(y, classes)
        head.check_learnable(codes)
        self._set_head(head)
        return codes

    def _read_later_targets(self, y: Any) -> np.ndarray:
        return self._head.encode(y)

    def _admit_columns(self, X: Any) -> None:
        """Read from now on the columns that these further rows are the first to use."""
        if self._used is not None and admit_columns(self, self._inputs_of(X)):
            self._widen(self._inputs_of(X))

    def _examples(
        self, X: Any, codes: np.ndarray, sample_weight: Any = None, *, reset: bool = False
    ) -> Examples:
        weights = check_weights(sample_weight, codes, self.label_names_)
        inputs = self._read_inputs(
            unmasked(X), reset=reset, truth=Truth(self._head, codes, weights)
        )
        if len(inputs) != codes.shape[0]:
            raise ValueError(
                "Found input variables with inconsistent numbers of samples: "
                f"X has {len(inputs)} and y has {codes.shape[0]}."
            )
        if reset:
            self._set_head(self._head.measured(codes, weights))
        if (given := getattr(self, "label_weight", None)) is not None:
            by_label = per_label("label_weight", given, codes.shape[1], self.label_names_)
            weights = weights.reshape(codes.shape[0], -1) * by_label
        targets = self._table(beside(inputs.parts[0].source, codes), weights)
        if len(targets.rows) == 0:
            raise ValueError("No row has both a non-zero sample weight and an observed label.")
        return Examples(inputs, targets)

    def _table(self, codes: np.ndarray, weights: np.ndarray) -> TargetTable:
        head = self._head
        if weights.ndim == 1:
            return head.table(codes, weights)
        table = head.table(codes, np.ones(len(codes))).weighted(head.spread(weights))
        if table.emphasis is not None and not self._weighs_cells:
            raise ValueError(
                f"This {type(self).__name__} cannot weigh the cells of a row differently. Pass one "
                "weight a row, or use ColumnBundleClassifier or MultixClassifier."
            )
        return table

    def _score(self, predicted: Any, y: Any, sample_weight: Any) -> float:
        check_consistent_length(predicted, y)
        y, sample_weight = by_row(y, sample_weight)
        weights = check_sample_weight(sample_weight, np.empty(num_samples(predicted)))
        return self._head.score(y, predicted, weights)

    def _inputs_of(self, X: Any) -> Inputs:
        """``X`` for a fitted model."""
        check_is_fitted(self)
        return self._read_inputs(unmasked(X), reset=False)

    @contextmanager
    def _unchanged_on_error(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except BaseException as error:
            self.__dict__.clear()
            self.__dict__.update(before)
            if isinstance(error, MemoryError) and not isinstance(error, TooLargeError):
                raise TooLargeError(
                    f"{type(self).__name__} ran out of memory. Fit it on fewer rows, features or "
                    f"labels, or pass X and y as sparse or memory-mapped arrays. {error}"
                ) from error
            raise

    def __sklearn_is_fitted__(self) -> bool:
        return "target_type_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**packed(super().__getstate__()), "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(unpacked(migrate(state)))
