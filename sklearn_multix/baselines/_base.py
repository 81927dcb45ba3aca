"""The bases of the methods that fit all rows at once, so that each adds only its mathematics."""

import re
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._data.encoder import InputOptions
from .._heads import Head
from .._learners.base import Learned, Learner, Task
from .._learners.constants import OnVaryingColumns, WithConstants
from .._learners.sizes import FEWER_ROWS, Size
from .._learners.validation import HoldingOut
from .._model.classifier import Classifier
from .._model.estimator import fitted_attribute, fitted_model
from .._model.fitted import FittedModel
from .._model.parameters import BY_LABEL, FRACTION, estimator_class
from .._model.routing import Router
from .._sklearn import StrOptions, fit_context
from ..metrics._thresholds import OBJECTIVES

_SHARED_PARAMETERS = """threshold : float, array-like, dict or str
        A label is predicted when its score is above this. "auto" is 0.5 for probabilities and 0
        for decision values; "f1_micro", "f1_macro" and "f1_samples" tune it.
    validation_fraction : float, default=0.2
        The share of rows that a second fit holds out to tune ``threshold``.
    random_state : int, RandomState or None, default=None
        Seeds the held-out rows, every draw, and each ``random_state`` inside that is None."""

BAGS = InputOptions("bags", dtype="float64")
# The ``n_iter_`` of a method that always takes ``max_iter`` steps.
ALL_STEPS = property(lambda estimator: fitted_model(estimator) and estimator.max_iter)


def _priors(model: FittedModel) -> np.ndarray:
    constants = model.part(WithConstants).constants
    return (1 + constants) / 2 if model.part(WithConstants).margins else constants


def _used_features(model: FittedModel) -> np.ndarray:
    used = model.encoder.used
    return np.arange(model.encoder.n_features or 0) if used is None else used["columns"]


@estimator_class
class Baseline(Classifier):
    """The base of the classical methods.

    A subclass writes ``_learn``, whose predictor gives margins unless it says otherwise.

    Its task has a label matrix in which every column has a positive and a negative, and rows of
    positive weight. A 1-d ``y`` arrives as one column per class, or as one column if binary.
    """

    threshold: Any = 0.0
    validation_fraction: float = 0.2
    random_state: Any = None

    _parameter_constraints = {
        "threshold": [Real, *BY_LABEL, StrOptions({"auto", *OBJECTIVES})],
        "validation_fraction": [FRACTION],
    }
    _shared_docs = {"shared_parameters": _SHARED_PARAMETERS}
    _reads = InputOptions(nan="refuse", dtype="float64")

    label_priors_ = fitted_attribute(_priors)
    learned_labels_ = fitted_attribute(lambda model: model.part(WithConstants).columns)
    used_features_ = fitted_attribute(_used_features)

    def _learn(self, task: Task) -> Learned:
        raise NotImplementedError

    def _gives_probabilities(self) -> bool:
        return False

    def _large_arrays(self, size: Size) -> dict[str, float]:
        """Return about how many float64 the fit holds at its peak, by the way to hold fewer."""
        return {FEWER_ROWS: size.n_cells + 2 * size.n_rows * size.n_labels}

    def _learner(self, head: Head) -> Learner:
        varying = OnVaryingColumns(self._learn, margins=not self._gives_probabilities())

        def learn(task: Task) -> Learned:
            size = Size.of(task)
            size.check(type(self).__name__, self._large_arrays(size))
            return HoldingOut(varying, 1, self.validation_fraction)(task)

        return learn

    @available_if(lambda self: not self._gives_probabilities())
    def decision_function(self, X: Any) -> np.ndarray:
        """Return each label's or class's score: positive where it is likely, but no probability.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Samples, as in ``fit``.

        Returns
        -------
        ndarray of shape (n_samples, n_labels), (n_samples, n_classes) or (n_samples,)
            The last after a fit to a binary 1-d ``y``.
        """
        scores = np.asarray(self.predict_scores(X))
        return scores[:, 1] if self._model.head.n_implied else scores


class MetaBaseline(Router, Baseline):
    """A baseline that fits clones of ``_member()``, to which it hands the task's ``params``."""

    def _learner(self, head: Head) -> Learner:
        learner = super()._learner(head)
        return lambda task: learner(replace(task, params=self._member_params(task)))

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
            Passed or routed to the estimator inside; those with one entry per row follow the rows.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups, X_val, y_val, params=params)


@estimator_class
class SelfValidating(Baseline):
    """A learner of the blend as an estimator. It scales ``X``, and scores held-out rows itself."""

    # It holds nothing out beforehand, so this is no parameter.
    validation_fraction: ClassVar[float] = 0.0  # type: ignore[misc]

    _scales_features = True
    _shared_docs = {
        "shared_parameters": re.sub(r" +validation_fraction.*\n.*\n", "", _SHARED_PARAMETERS)
    }
