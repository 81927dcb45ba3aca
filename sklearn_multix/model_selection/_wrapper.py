"""What the wrappers share: they learn something from a classifier's held-out scores."""

from dataclasses import field, replace
from functools import singledispatch
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_scalar, get_tags

from .._data.encoder import InputOptions
from .._data.inputs import Inputs
from .._data.labels import cells_and_missing, with_names
from .._data.lists import tags_to_matrix
from .._data.matrices import Array
from .._data.sparse_labels import SparseTargets
from .._duck import shape_of
from .._heads import Head, LabelHead
from .._learners.base import HeldOut, Learned, Learner, Task
from .._model.classifier import Classifier
from .._model.estimator import Estimator, learned_attribute
from .._model.parameters import estimator_class
from .._model.routing import Router, weight_params
from .._model.targets import TargetOptions
from .._sklearn import HasMethods, Interval, RealNotInt, fit_context
from .._stored import stored
from .._unwrap import final_estimator, n_candidates
from ..metrics._responses import SCORE_METHODS, first_method, label_response
from ._fitting import check_takes_unknown, label_options, private_clone, settings
from ._predict import predict_folds
from ._split import Fold, make_folds


@stored("wrapped")
class Wrapped:
    """Scores with a ``method`` of any fitted classifier. Two classes have no ``n_labels``."""

    estimator: Any
    method: str
    n_labels: int | None

    relating = None

    @classmethod
    def of(cls, estimator: Any, head: Head) -> "Wrapped":
        n_labels = len(head.classes) if isinstance(head, LabelHead) else None
        return cls(estimator, first_method(estimator, SCORE_METHODS), n_labels)

    @property
    def size(self) -> int | None:
        return n_candidates(self.estimator)

    def scores(self, inputs: Inputs) -> Array:
        return wrapped_scores(inputs.source, self)

    def candidates(self, inputs: Inputs, at_least: int = 0) -> tuple[Array, Array]:
        check_scalar(at_least, "k", Integral, max_val=self.size)
        return wrapped_candidates(inputs.source, self)


@singledispatch
def wrapped_scores(X: Any, model: Wrapped) -> Array:
    """Return a column for each label or class."""
    if model.n_labels is None:
        found = np.asarray(getattr(model.estimator, model.method)(X))
        found = np.column_stack([-found, found]) if found.size == len(found) else found
    else:
        found = label_response(model.estimator, model.method, X, model.n_labels)
    if np.isnan(found).any():
        raise ValueError(f"The estimator's {model.method} gave NaN.")
    return found.astype(np.float64, copy=False)


@singledispatch
def wrapped_candidates(X: Any, model: Wrapped) -> tuple[Array, Array]:
    """Return each row's labels and their scores. A search may have settled on scoring them all."""
    found = label_response(model.estimator, model.method, X, model.n_labels or 0, dense=False)
    if not sparse.issparse(found):
        return np.indices(found.shape)[1], found
    return found.indices.reshape(-1, model.size), found.data.reshape(-1, model.size)


def estimator_has(method: str) -> Any:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


@estimator_class
class Wrapper(MetaEstimatorMixin, Router, Classifier):
    """Scores as the classifier inside it does, and keeps the labels sparse if that one does."""

    estimator: Any = field(kw_only=False)

    _reads = InputOptions("any")
    _passes_labels_on = _reads_all_rows = True
    _overrides: ClassVar[tuple[str, ...]] = ("min_labels", "max_labels")
    _parameter_constraints = {
        "estimator": [HasMethods(["fit", method]) for method in SCORE_METHODS],
    }

    estimator_ = learned_attribute("estimator")
    response_method_ = learned_attribute("method")
    n_features_in_ = property(lambda self: self.estimator_.n_features_in_)
    feature_names_in_ = property(lambda self: self.estimator_.feature_names_in_)

    def _learn(self, task: Task) -> Learned:
        raise NotImplementedError

    def _learner(self, head: Head) -> Learner:
        return self._learn

    def _member(self) -> Any:
        return self.estimator

    def _gives_probabilities(self) -> bool:
        return estimator_has("predict_proba")(self)

    @property
    def sparse_output(self) -> bool:  # type: ignore[override]
        return getattr(final_estimator(self), "sparse_output", False)

    def _target_options(self) -> TargetOptions:
        for name in self._overrides:
            if settings(self.estimator, name):
                raise ValueError(
                    f"{type(self).__name__} works on the recorded labels with rules of its own, "
                    f"which would undo the estimator's {name}. Leave one of the two out."
                )
        options = label_options(self.estimator)
        if any(other is not options.hierarchy for other in settings(self.estimator, "hierarchy")):
            raise ValueError(
                f"{type(self).__name__} must know the hierarchy before the search runs. Set it on "
                f"the estimator and not in the grid, or put the search around the wrapper."
            )
        return replace(options, target_type=self.target_type, as_lists=self._is_stacked)

    def _fit_arguments(self, task: Task) -> tuple[Any, dict[str, Any]]:
        """Return the label matrix and the keywords for the estimator's ``fit``."""
        targets: Any = task.training.targets
        if isinstance(targets, SparseTargets):
            Y, weights = targets.codes, None if (targets.weights == 1).all() else targets.weights
        else:
            Y, weights = targets.matrix, targets.given_weights
        return Y, weight_params(self.estimator, weights) | self._member_params(task)

    def _decision_values(self, X: Any) -> np.ndarray:
        head = self._current.head
        if isinstance(head, LabelHead):
            return label_response(self.estimator_, "decision_function", X, len(head.classes))
        return self.estimator_.decision_function(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


@estimator_class
class OutOfFoldWrapper(Wrapper):
    """Learns by cross-validating the classifier inside it."""

    cv: Any = 5
    n_jobs: int | None = None
    random_state: Any = None

    target_type = "multilabel"
    _overrides = ("min_labels", "max_labels", "label_recall")
    _parameter_constraints = {
        "cv": [
            Interval(Integral, 2, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="neither"),
            HasMethods(["split", "get_n_splits"]),
            list,
        ],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
    }

    @fit_context(prefer_skip_nested_validation=False)
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **params: Any
    ) -> Self:
        """Learn from the out-of-fold scores, and fit the estimator on all rows.

        Parameters
        ----------
        X : array-like of length n_samples
            Whatever the estimator takes.
        y : array-like or sparse matrix of shape (n_samples, n_labels)
            1, 0 and unknown.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row, here and in the estimator's ``fit``.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group stay in one fold. So do identical rows, if ``cv`` is a number.
        **params
            Passed or routed to the estimator's ``fit``.

        Returns
        -------
        self
        """
        is_matrix = len(shape_of(tags_to_matrix(y, None))) == 2
        if y is not None and not is_matrix and cells_and_missing(y)[0].ndim == 1:
            raise ValueError(
                f"{type(self).__name__} needs a label matrix. For a 1-d target, scikit-learn has "
                "TunedThresholdClassifierCV and CalibratedClassifierCV."
            )
        return self._fit(X, y, sample_weight, groups, params=params)

    def _learn(self, task: Task) -> Learned:
        inputs, targets = task.training
        X, (Y, params) = inputs.data, self._fit_arguments(task)
        check_takes_unknown(self.estimator, Y)
        folds, names = self._folds(task, Y), task.head.names
        how = SCORE_METHODS, params, self.n_jobs, sparse.issparse(Y)
        scores = predict_folds(self.estimator, X, Y, names, folds, *how)
        fitted, ours = private_clone(self.estimator), isinstance(final_estimator(self), Estimator)
        fitted.fit(X, with_names(Y, names) if ours else Y, **params)
        rows = np.concatenate([test for _, test in folds])
        return Learned(Wrapped.of(fitted, task.head), HeldOut(rows, scores, targets.take(rows)))

    def _folds(self, task: Task, Y: Any) -> list[Fold]:
        if isinstance(self.estimator, FrozenEstimator):
            return [(np.arange(Y.shape[0]),) * 2]
        groups = task.folds.given_groups
        if isinstance(self.cv, Integral | float) and task.folds.groups.max() + 1 < Y.shape[0]:
            groups = task.folds.groups
        return make_folds(self.cv, task.training.inputs.data, Y, groups, self.random_state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags
