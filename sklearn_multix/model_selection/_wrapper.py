"""What the wrappers share: they learn something from a classifier's held-out scores."""

from dataclasses import field
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from .._data.inputs import Inputs, unchecked_inputs
from .._data.labels import cells_and_missing
from .._heads import Head
from .._model.classifier import Classifier
from .._model.label_options import LabelOptions
from .._model.parameters import estimator_class
from .._model.routing import Router, weight_params
from .._model.task import HeldOut, Task
from .._sklearn import HasMethods, Interval, RealNotInt, fit_context
from .._unwrap import final_estimator
from ..metrics._inputs import check_same_names
from ..metrics._responses import first_method, fitted_label_names, label_response
from ._fitting import check_takes_unknown, with_names
from ._predict import predict_folds
from ._split import Fold, make_folds

SCORE_METHODS = ("predict_proba", "decision_function")


@estimator_class
class Wrapper(MetaEstimatorMixin, Router, Classifier):
    """Responds as the classifier inside it does."""

    estimator: Any = field(kw_only=False)

    _passes_labels_on = True
    _overrides = ("min_labels", "max_labels")
    _parameter_constraints = {
        "estimator": [HasMethods(["fit", method]) for method in SCORE_METHODS],
    }

    def _member(self) -> Any:
        return self.estimator

    def _read_head(self, y: Any, classes: Any) -> tuple[Head, np.ndarray]:
        """Its own thresholds and curves must keep to the hierarchy of the model inside."""
        (head, codes), inner = super()._read_head(y, classes), final_estimator(self.estimator)
        for name in self._overrides:
            if getattr(inner, name, None) is not None:
                raise ValueError(
                    f"{type(self).__name__} works on the recorded labels with rules of its own, "
                    f"which would undo the estimator's {name}. Leave one of the two out."
                )
        if isinstance(inner, LabelOptions) and inner.hierarchy is not None:
            return head.of_labels("hierarchy").under(inner.hierarchy, codes)
        return head, codes

    def _read_inputs(self, X: Any, *, reset: bool, codes: Any = None) -> Inputs:
        return unchecked_inputs(X)

    def _respond(self, inputs: Inputs, method: str | None = None) -> np.ndarray:
        method = method or self.response_method_
        return label_response(self.estimator_, method, inputs.data, len(self.classes_))

    @property
    def n_features_in_(self) -> int:
        """The number of features that the estimator saw."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the features that the estimator saw."""
        return self.estimator_.feature_names_in_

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
    _overrides = (*Wrapper._overrides, "label_recall")  # type: ignore[assignment]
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
        y : array-like of shape (n_samples, n_labels)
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
        if y is not None and cells_and_missing(y)[0].ndim == 1:
            raise ValueError(
                f"{type(self).__name__} needs a label matrix. For a 1-d target, scikit-learn has "
                "TunedThresholdClassifierCV and CalibratedClassifierCV."
            )
        return self._run(X, y, sample_weight, groups, params=params)

    def _learn(self, task: Task) -> HeldOut:
        inputs, targets = task.training
        X, Y = inputs.data, targets.matrix
        check_takes_unknown(self.estimator, Y)
        params = weight_params(self.estimator, targets.given_weights) | self._member_params(task)
        folds = self._folds(task, Y)
        Y = with_names(self.estimator, Y, self.label_names_)
        scores = predict_folds(self.estimator, X, Y, folds, SCORE_METHODS, params, self.n_jobs)
        self.estimator_ = clone(self.estimator)
        self.estimator_.fit(X, Y, **params)
        self.response_method_ = first_method(self.estimator_, SCORE_METHODS)
        rows = np.concatenate([test for _, test in folds])
        return HeldOut(rows, np.concatenate(scores), targets.take(rows))

    def _folds(self, task: Task, Y: np.ndarray) -> list[Fold]:
        if isinstance(self.estimator, FrozenEstimator):
            check_same_names(fitted_label_names(self.estimator), self.label_names_)
            return [(np.arange(len(Y)),) * 2]
        groups = task.folds.given_groups
        if isinstance(self.cv, Integral | float) and task.folds.groups.max() + 1 < len(Y):
            groups = task.folds.groups
        return make_folds(self.cv, task.training.inputs.data, Y, groups, self.random_state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags
