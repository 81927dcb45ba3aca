"""From a learner's scores to predictions."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._data.inputs import Inputs
from .._data.weights import by_label
from .._heads import LabelHead
from ..metrics._thresholds import OBJECTIVES, best_thresholds, check_thresholds
from .estimator import Estimator
from .migrations import threshold_key
from .stacking import StackingMixin
from .task import HeldOut, Task


class Classifier(StackingMixin, ClassifierMixin, Estimator):
    """Responds with probabilities, or with values that are positive where a label is likely."""

    threshold: Any
    _thresholds: Mapping[str, np.ndarray] = {}
    _refuses_idle_threshold = True
    # Whether "auto" is tuned on a label matrix, by a fit that holds rows out anyway.
    _tunes_auto = False

    def _gives_probabilities(self) -> bool:
        return True

    def _decide(self, inputs: Inputs) -> np.ndarray:
        return self._head.decide(self._answer(inputs), self.thresholds_)

    def predict(self, X: Any) -> np.ndarray:
        """The labels above their thresholds, or the likeliest classes.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            Samples, as in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_labels)
        """
        return self._decide(self._inputs_of(X))

    @available_if(lambda self: self._gives_probabilities())
    def predict_proba(self, X: Any) -> np.ndarray | list[np.ndarray]:
        """The probability of each label or class.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            Samples, as in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_labels) or (n_samples, n_classes), or list of ndarray
            A list has one array for each multi-class output.
        """
        response = self._answer(self._inputs_of(X))
        return self._head.arrange(response)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy; for several labels, the share of rows whose observed cells are all right.

        Parameters
        ----------
        X : array-like
            Samples, as in ``fit``.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            True targets. Unknown cells, and rows without an observed one, are left out.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row.

        Returns
        -------
        float
        """
        return self._score(self.predict(X), y, sample_weight)

    @property
    def thresholds_(self) -> np.ndarray | None:
        """What ``predict`` applies, one a label; None where it picks the likeliest class.

        They follow the parameter, so ``set_params`` changes them without another fit.
        """
        check_is_fitted(self)
        key = threshold_key(self._threshold)
        if key not in self._thresholds and self._tuned_for in self._thresholds:
            return self._thresholds[self._tuned_for]
        if key in self._thresholds and len(self._head.cut_columns):
            return self._thresholds[key]
        fixed = self._fixed_thresholds()
        if fixed is not None and key in OBJECTIVES:
            raise NotFittedError(
                f"Thresholds for {key!r} are tuned on held-out rows, and the last fit had none. "
                "Fit again, pass X_val and y_val, or set a number."
            )
        return fixed

    @thresholds_.setter
    def thresholds_(self, thresholds: Any) -> None:
        self._thresholds = {**self._thresholds, threshold_key(self._threshold): thresholds}

    @property
    def _tuned_for(self) -> str:
        """The objective that "auto" stands for, or else the key of the parameter as it is."""
        key = threshold_key(self._threshold)
        is_tuned = key == "auto" and self._tunes_auto and isinstance(self._head, LabelHead)
        return "f1_micro" if is_tuned else key

    @property
    def _threshold(self) -> Any:
        return self.threshold

    @property
    def _n_implied(self) -> int:
        """The leading columns that need no model: of two classes, the first."""
        return int(self._head.cut_columns[:1].sum())

    @property
    def _neutral(self) -> float:
        return 0.5 if self._gives_probabilities() else 0.0

    def _fixed_thresholds(self) -> np.ndarray | None:
        """``threshold``, checked against the head. A name stands at neutral."""
        threshold, n_labels = self._threshold, len(self._head.cut_columns)
        if isinstance(threshold, str) and threshold not in ("auto", *OBJECTIVES):
            raise ValueError(
                f"threshold must be a number, 'auto' or one of {OBJECTIVES}; got {threshold!r}."
            )
        if n_labels == 0:
            if np.ndim(threshold) or threshold not in ("auto", self._neutral):
                problem = (
                    f"threshold={threshold!r} needs a label matrix or a binary y. With more "
                    "classes the likeliest is predicted: leave threshold at its default."
                )
                if self._refuses_idle_threshold:
                    raise ValueError(problem)
                warnings.warn(problem, stacklevel=4)
            return None
        given = by_label("threshold", threshold, n_labels, self.label_names_, self._neutral)
        fixed = check_thresholds(self._neutral if isinstance(given, str) else given, n_labels)
        if self._gives_probabilities() and ((fixed < 0) | (fixed > 1)).any():
            raise ValueError(
                f"Thresholds are probabilities, from 0 to 1; got threshold={threshold!r}."
            )
        return fixed

    def _plan_decisions(self) -> bool:
        return self._fixed_thresholds() is not None and threshold_key(self._threshold) in OBJECTIVES

    def _tune_decisions(self, held_out: HeldOut | None, task: Task) -> None:
        if held_out is not None and len(self._head.cut_columns):
            self._thresholds = {name: self._tuned(held_out, name) for name in OBJECTIVES}
        elif not task.streams or not task.resumes:
            self._thresholds = {}
        if (fixed := self.thresholds_) is not None:
            self.thresholds_ = fixed

    def _thresholds_for(self, held_out: HeldOut | None) -> np.ndarray | None:
        """Those that a fit would end with, given these held-out scores."""
        fixed = self._fixed_thresholds()
        if held_out is None or fixed is None or self._tuned_for not in OBJECTIVES:
            return fixed
        response = self._head.finish(held_out.response)
        return self._tuned(held_out._replace(response=response), self._tuned_for)

    def _tuned(self, held_out: HeldOut, objective: str) -> np.ndarray:
        columns, neutral = self._head.cut_columns, self._neutral
        targets = held_out.targets.of_columns(columns)
        tuned = best_thresholds(
            held_out.response[:, columns],
            targets.labels,
            objective,
            targets.given_weights,
            fallback=neutral,
            expected_positives=self._head.worth(targets),
        )
        # A low threshold would otherwise predict a label that is a constant for every row.
        return np.where(targets.observed.any(axis=0), tuned, neutral)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
