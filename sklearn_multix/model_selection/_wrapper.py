"""What the wrappers share: they learn something from a classifier's held-out scores."""

from dataclasses import field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import MetaEstimatorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_scalar, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._data.inputs import Inputs, unchecked_inputs
from .._data.labels import UNKNOWN, cells_and_missing, in_order
from .._data.lists import following
from .._data.sparse_labels import SparseTargets, with_values
from .._data.targets import MULTILABEL
from .._data.weights import weighs_cells
from .._heads import Head, ShortlistHead
from .._model.classifier import Classifier
from .._model.label_options import LabelOptions, dense_prediction
from .._model.parameters import estimator_class
from .._model.routing import Router, weight_params
from .._model.task import HeldOut, Task
from .._sklearn import HasMethods, Interval, RealNotInt, fit_context
from .._unwrap import final_estimator, shortlisted
from ..metrics._responses import (
    first_method,
    fitted_label_names,
    keeps_labels_sparse,
    label_response,
)
from ..metrics._thresholds import best_sparse_thresholds
from ._fitting import check_takes_unknown, is_frozen, private_clone, settings, with_names
from ._predict import predict_folds
from ._split import Fold, make_folds

SCORE_METHODS = ("predict_proba", "decision_function")


@estimator_class
class Wrapper(MetaEstimatorMixin, Router, Classifier):
    """Responds as the classifier inside it does.

    If that one makes shortlists, the labels and the held-out scores are CSR, and a label that is
    off a row's shortlist is never predicted.
    """

    estimator: Any = field(kw_only=False)

    _passes_labels_on = _reads_all_rows = True
    _overrides = ("min_labels", "max_labels")
    _parameter_constraints = {
        "estimator": [HasMethods(["fit", method]) for method in SCORE_METHODS],
    }

    def _member(self) -> Any:
        return self.estimator

    def _read_targets(self, y: Any, classes: Any, sample_weight: Any = None) -> Any:
        self._check_overrides()
        if (names := self._frozen_names()) is not None:
            y = in_order(following(y, names), names)
        if weighs_cells(sample_weight) or not keeps_labels_sparse(self.estimator, y):
            return super()._read_targets(y, classes, sample_weight)
        head, codes = ShortlistHead.read(y)
        head.check_learnable(codes)
        self._set_head(self._named(head))
        return codes

    def _read_head(self, y: Any, classes: Any) -> tuple[Head, np.ndarray]:
        """Its own thresholds and curves must keep to the hierarchy of the model inside."""
        (head, codes), inner = super()._read_head(y, classes), final_estimator(self.estimator)
        head = self._named(head)
        if isinstance(inner, LabelOptions) and inner.hierarchy is not None:
            return head.of_labels("hierarchy").under(inner.hierarchy, codes)
        return head, codes

    def _frozen_names(self) -> np.ndarray | None:
        return fitted_label_names(self.estimator) if is_frozen(self.estimator) else None

    def _named(self, head: Head) -> Head:
        """A frozen model's labels keep their names, whether or not ``y`` has any."""
        names = self._frozen_names()
        if names is None or head.kind != MULTILABEL:
            return head
        if len(names) != len(head.classes):
            raise ValueError(f"y has {len(head.classes)} labels, but the model has {len(names)}.")
        return replace(head, names=names)

    def _check_overrides(self) -> None:
        for name in self._overrides:
            if settings(self.estimator, name):
                raise ValueError(
                    f"{type(self).__name__} works on the recorded labels with rules of its own, "
                    f"which would undo the estimator's {name}. Leave one of the two out."
                )
        own = getattr(final_estimator(self.estimator), "hierarchy", None)
        if any(other is not own for other in settings(self.estimator, "hierarchy")):
            raise ValueError(
                f"{type(self).__name__} must know the hierarchy before the search runs. Set it on "
                f"the estimator and not in the grid, or put the search around the wrapper."
            )

    def _fit_arguments(self, task: Task) -> tuple[Any, dict[str, Any]]:
        """The label matrix and the keywords for the estimator's ``fit``."""
        targets: Any = task.training.targets
        if isinstance(targets, SparseTargets):
            Y, weights = targets.codes, None if (targets.weights == 1).all() else targets.weights
        else:
            Y, weights = targets.matrix, targets.given_weights
        return Y, weight_params(self.estimator, weights) | self._member_params(task)

    def _read_inputs(self, X: Any, *, reset: bool, truth: Any = None) -> Inputs:
        return unchecked_inputs(X)

    def _respond(self, inputs: Inputs, method: str | None = None) -> np.ndarray:
        method = method or self.response_method_
        return label_response(self.estimator_, method, inputs.data, len(self.classes_))

    def _shortlist_scores(self, X: Any) -> Any:
        """The estimator's own, as CSR."""
        method, n_labels = self.response_method_, len(self.classes_)
        return sparse.csr_array(label_response(self.estimator_, method, X, n_labels, dense=False))

    def _sparse_proba(self, X: Any) -> Any:
        return self._shortlist_scores(X)

    def _sparse_predict(self, X: Any) -> Any:
        scores = self._sparse_proba(X)
        chosen = with_values(scores, self._decide_stored(scores))
        chosen.eliminate_zeros()
        return chosen

    def _decide_stored(self, scores: Any) -> np.ndarray:
        thresholds: Any = self.thresholds_
        return (scores.data > thresholds[scores.indices]).astype(np.int64)

    def _chosen(self, X: Any) -> Any:
        """The predictions, dense or CSR."""
        return self._sparse_predict(X) if self.shortlist_ else self._decide(self._inputs_of(X))

    def predict(self, X: Any) -> Any:
        """The labels above their thresholds.

        Parameters
        ----------
        X : array-like of length n_samples
            Whatever the estimator takes.

        Returns
        -------
        ndarray of shape (n_samples, n_labels)
            A ``csr_array`` if the estimator has ``sparse_output=True``.
        """
        chosen = self._chosen(X)
        if getattr(final_estimator(self), "sparse_output", False):
            return sparse.csr_array(chosen)
        return dense_prediction(chosen)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        chosen = self._chosen(X)
        if isinstance(self._head, ShortlistHead):
            # A cell left for review must equal no true label, not even an unknown one.
            chosen = sparse.csr_array(chosen)
            chosen.data[chosen.data == UNKNOWN] = 2
        return self._score(chosen, y, sample_weight)

    score.__doc__ = Classifier.score.__doc__

    @available_if(lambda self: self._gives_probabilities())
    def predict_top_k(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's likeliest labels, best first.

        Parameters
        ----------
        X : array-like of length n_samples
            Whatever the estimator takes.
        k : int
            How many; with a shortlist, no more than it holds.

        Returns
        -------
        indices, probabilities : ndarray of shape (n_samples, k)
            The labels' columns, and their probabilities.
        """
        size, head = self.shortlist_, self._head.of_labels("predict_top_k")
        check_scalar(k, "k", Integral, min_val=1, max_val=size or len(head.classes))
        if size:
            stored = self._sparse_proba(X)
            labels, chances = stored.indices.reshape(-1, size), stored.data.reshape(-1, size)
            best = np.argsort(-chances, axis=1, kind="stable")[:, :k]
            indices = np.take_along_axis(labels, best, axis=1).astype(np.int64)
        else:
            chances = self._answer(self._inputs_of(X))
            indices = best = head.ranked(chances)[:, :k]
        return indices, np.take_along_axis(chances, best, axis=1)

    @property
    def shortlist_(self) -> int | None:
        """The estimator's number of candidates for each row, or None if it scores every label."""
        check_is_fitted(self)
        return getattr(shortlisted(self.estimator_), "shortlist_", None)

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
        is_matrix = len(getattr(following(y, None), "shape", ())) == 2
        if y is not None and not is_matrix and cells_and_missing(y)[0].ndim == 1:
            raise ValueError(
                f"{type(self).__name__} needs a label matrix. For a 1-d target, scikit-learn has "
                "TunedThresholdClassifierCV and CalibratedClassifierCV."
            )
        return self._run(X, y, sample_weight, groups, params=params)

    def _learn(self, task: Task) -> HeldOut:
        inputs, targets = task.training
        X, (Y, params) = inputs.data, self._fit_arguments(task)
        check_takes_unknown(self.estimator, Y)
        folds = self._folds(task, Y)
        Y = with_names(self.estimator, Y, self.label_names_)
        scores = predict_folds(
            self.estimator, X, Y, folds, SCORE_METHODS, params, self.n_jobs, sparse.issparse(Y)
        )
        self.estimator_ = private_clone(self.estimator)
        self.estimator_.fit(X, Y, **params)
        self.response_method_ = first_method(self.estimator_, SCORE_METHODS)
        rows = np.concatenate([test for _, test in folds])
        return HeldOut(rows, scores, targets.take(rows))

    def _conclude(self, held_out: Any, task: Task) -> None:
        if sparse.issparse(held_out.response):
            self._tune_decisions(held_out, task)
        else:
            super()._conclude(held_out, task)

    def _tuned(self, held_out: Any, objective: str) -> np.ndarray:
        if not sparse.issparse(held_out.response):
            return super()._tuned(held_out, objective)
        codes, weights = held_out.targets
        return best_sparse_thresholds(held_out.response, codes, objective, weights)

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
