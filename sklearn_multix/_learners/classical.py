"""Methods that fit all rows at once, so that each adds only its mathematics."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.containers import check_table
from .._data.folds import FoldPlan
from .._data.identifiers import check_identifiers
from .._data.inputs import Inputs, Matrix, read_used
from .._data.labels import Labels
from .._data.mapped import is_mapped
from .._data.targets import TargetTable
from .._data.used import used_of
from .._memory import check_fits
from .._model.classifier import Classifier
from .._model.parameters import FRACTION, MAX_SEED, estimator_class
from .._model.routing import Router
from .._model.task import Examples, HeldOut, Task
from .._sklearn import StrOptions, check_method_params, fit_context
from ..metrics._thresholds import OBJECTIVES

FEWER_ROWS = (
    "Fit it on a sample of the rows, or use ColumnBundleClassifier, which reads them in batches."
)
FEWER_LABELS = (
    "Use fewer labels or features, or give a sparse y to MultixClassifier or "
    "ColumnBundleClassifier."
)

_SHARED_PARAMETERS = """threshold : float, array-like, dict or str
        A label is predicted when its score is above this. "auto" is 0.5 for probabilities and 0
        for decision values; "f1_micro", "f1_macro" and "f1_samples" tune it.
    validation_fraction : float, default=0.2
        The share of rows that a first fit holds out to tune ``threshold``. A second uses all.
    random_state : int, RandomState or None, default=None
        Seeds the held-out rows, every draw, and each ``random_state`` inside that is None."""


class Size(NamedTuple):
    """Of a fit. ``n_cells`` are those that ``X`` stores, and ``bag_sizes`` are 1 for a matrix."""

    n_rows: int
    n_features: int
    n_labels: int
    n_cells: int
    bag_sizes: np.ndarray


@estimator_class
class Baseline(Classifier):
    """A subclass writes ``_fit`` and ``_scores``.

    Those hooks see a label matrix in which every column has a positive and a negative, and rows
    of positive weight. A 1-d ``y`` arrives as one column a class, or as one column if binary.
    """

    threshold: Any = 0.0
    validation_fraction: float = 0.2
    random_state: Any = None

    _parameter_constraints = {
        "threshold": [Real, "array-like", Mapping, StrOptions({"auto", *OBJECTIVES})],
        "validation_fraction": [FRACTION],
        "random_state": ["random_state"],
    }
    _shared_docs = {"shared_parameters": _SHARED_PARAMETERS}
    _refuses_idle_threshold = False

    def _fit(self, X: Any, labels: Labels, weights: np.ndarray, seed: int) -> Any:
        raise NotImplementedError

    def _scores(self, X: Any) -> np.ndarray:
        """(n, learned labels): probabilities, or values that are positive where one is likely."""
        raise NotImplementedError

    def _forget(self, seed: int) -> None:
        """Set what must exist even if no label can be learned."""

    def _gives_probabilities(self) -> bool:
        return False

    def _large_arrays(self, size: Size) -> dict[str, float]:
        """About how many float64 the fit holds at its peak, by the way to hold fewer."""
        return {FEWER_ROWS: size.n_cells + 2 * size.n_rows * size.n_labels}

    @property
    def used_features_(self) -> np.ndarray:
        """The columns of ``X`` that are read: all, unless it is wide and many are never used."""
        check_is_fitted(self)
        used = used_of(self)
        return np.arange(self.n_features_in_) if used is None else used["columns"]

    def _read_inputs(self, X: Any, *, reset: bool, truth: Any = None) -> Inputs:
        finite = "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True
        options = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": finite}
        if is_mapped(X) and X.dtype != np.float64:
            check_fits(8 * X.size, f"Reading X into {type(self).__name__}", FEWER_ROWS)
        check_table(X, self)
        header, X = X, validate_data(self, X, reset=reset, **options)
        if reset:
            check_identifiers(X, header)
        return Inputs([Matrix(read_used(self, X, None, reset=reset, truth=truth)[0])])

    @available_if(lambda self: not self._gives_probabilities())
    def decision_function(self, X: Any) -> np.ndarray:
        """The score of each label or class: positive where it is likely, but no probability.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Samples, as in ``fit``.

        Returns
        -------
        ndarray of shape (n_samples, n_labels), (n_samples, n_classes) or (n_samples,)
            The last after a fit to a binary 1-d ``y``.
        """
        response = self._respond(self._inputs_of(X))
        return response[:, 1] if self._n_implied else response

    def _learn(self, task: Task) -> HeldOut | None:
        self._check_fits(task)
        seed = check_random_state(self.random_state).randint(MAX_SEED)
        rows, judged = np.flatnonzero(task.training.targets.weights), task.validation
        if judged is None and task.needs_held_out:
            (fold,) = task.folds.held_out(self.validation_fraction, 1, seed)
            self._fit_rows(task, np.setdiff1d(rows, fold), seed)
            held_out = self._judge(task.training.take(fold), fold)
            self._fit_rows(task, rows, seed)
            return held_out
        self._fit_rows(task, rows, seed)
        return None if judged is None else self._judge(judged, np.arange(len(judged.inputs)))

    def _check_fits(self, task: Task) -> None:
        inputs, targets = task.training
        X, rows = inputs.parts[0].source, np.flatnonzero(targets.weights)
        # A user's estimator may be given anything, such as texts.
        is_matrix = sparse.issparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2)
        width, n_cells = (X.shape[1], X.size) if is_matrix else (0, 0)
        size = Size(len(rows), width, targets.values.shape[1], n_cells, inputs.sizes(rows))
        arrays = self._large_arrays(size)
        check_fits(
            8 * sum(arrays.values()),
            f"{type(self).__name__} on {size.n_rows:,} rows, {width:,} features and "
            f"{size.n_labels:,} labels",
            max(arrays, key=arrays.__getitem__),
        )

    def _judge(self, examples: Examples, rows: np.ndarray) -> HeldOut:
        return HeldOut(rows, self._respond(examples.inputs), examples.targets)

    def _fit_rows(self, task: Task, rows: np.ndarray, seed: int) -> Any:
        """Give a constant to the labels that lack a positive or a negative, and learn the rest."""
        training = task.training
        inputs, targets = training.take(rows) if len(rows) < len(training.inputs) else training
        labels = self._labels_of(targets).take(np.s_[:, self._n_implied :])
        positives, observed = labels.positive.sum(axis=0), labels.observed.sum(axis=0)
        overall = (positives.sum() + 0.5) / (observed.sum() + 1)
        self.label_priors_ = np.where(observed > 0, (positives + 0.5) / (observed + 1), overall)
        self.learned_labels_ = np.flatnonzero((positives > 0) & (positives < observed))
        self._forget(seed)
        if len(self.learned_labels_) == 0:
            return None
        labels = labels.take(np.s_[:, self.learned_labels_])
        return self._fit(inputs.data, labels, targets.weights, seed, **self._fit_params(task, rows))

    def _labels_of(self, targets: TargetTable) -> Labels:
        return targets.labels

    def _fit_params(self, task: Task, rows: np.ndarray) -> dict[str, Any]:
        """Further keywords of ``_fit``, for these rows."""
        return {}

    def _constant_scores(self, n_rows: int) -> np.ndarray:
        priors = self.label_priors_ if self._gives_probabilities() else 2 * self.label_priors_ - 1
        return np.tile(priors, (n_rows, 1))

    def _respond(self, inputs: Inputs) -> np.ndarray:
        learned: Any = 0
        if len(self.learned_labels_):
            learned = inputs.blockwise(lambda some: self._scores(some.data))
        return self._all_columns(learned, len(inputs))

    def _all_columns(self, learned: Any, n_rows: int) -> np.ndarray:
        scores = self._constant_scores(n_rows)
        scores[:, self.learned_labels_] = learned
        if self._n_implied:
            return np.hstack([2 * self._neutral - scores, scores])
        return self._head.join(scores) if self._gives_probabilities() else scores


class MetaBaseline(Router, Baseline):
    """A baseline that fits clones of ``_member()``. Its ``_fit`` takes their ``params``."""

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
        **params: Any,
    ) -> Self:
        """Learn from the observed cells of ``y``.

        Parameters
        ----------
        X, y, sample_weight, groups, X_val, y_val
            As in :meth:`sklearn_multix.ColumnBundleClassifier.fit`.
        **params
            Passed or routed to the estimator inside; those with one entry a row follow the rows.

        Returns
        -------
        self
        """
        return self._run(X, y, sample_weight, groups, X_val, y_val, params=params)

    def _fit_params(self, task: Task, rows: np.ndarray) -> dict[str, Any]:
        return check_method_params(task.training.targets.weights, self._member_params(task), rows)


@estimator_class
class SelfValidating(Baseline):
    """A baseline whose one fit also scores held-out rows. It writes ``_fit_and_validate``.

    In a blend, labels may be soft and cells weighted. Then ``labels`` holds floats: ``observed``
    multiplies the row's weight in each cell, and ``positive`` is the part of it that is a 1.
    """

    # It holds nothing out beforehand, so this is no parameter.
    validation_fraction: ClassVar[float] = 0.0  # type: ignore[misc]

    _scales_features = True
    _shared_docs = {
        "shared_parameters": re.sub(r" +validation_fraction.*\n.*\n", "", _SHARED_PARAMETERS)
    }

    def _fit_and_validate(
        self,
        X: Any,
        labels: Labels,
        weights: np.ndarray,
        seed: int,
        folds: FoldPlan,
        deadline: float,
    ) -> np.ndarray:
        """Each row's ``_scores`` from a model without its group, or NaN."""
        raise NotImplementedError

    def _labels_of(self, targets: TargetTable) -> Labels:
        if targets.is_boolean and targets.emphasis is None:
            return targets.labels
        factors = targets.factors.astype(np.float32)
        return Labels(factors * targets.values, factors)

    def _fit(self, X: Any, labels: Labels, weights: np.ndarray, seed: int, **context: Any) -> Any:
        return self._fit_and_validate(X, labels, weights, seed, **context)

    def _fit_params(self, task: Task, rows: np.ndarray) -> dict[str, Any]:
        folds = task.folds if len(rows) == len(task.training.inputs) else task.folds.take(rows)
        return {"folds": folds, "deadline": task.deadline}

    def _learn(self, task: Task) -> HeldOut | None:
        if task.validation is not None:
            return super()._learn(task)
        self._check_fits(task)
        targets, seed = (
            task.training.targets,
            check_random_state(self.random_state).randint(MAX_SEED),
        )
        rows = np.flatnonzero(targets.weights)
        scores = self._fit_rows(task, rows, seed)
        response = self._all_columns(0 if scores is None else scores, len(rows))
        scored = ~np.isnan(response).any(axis=1)
        return HeldOut(rows[scored], response[scored], targets.take(rows[scored]))
