"""Decision thresholds tuned on out-of-fold scores."""

from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._model.decision import DecisionOptions
from .._model.parameters import estimator_class
from ..metrics import MaskedScorer
from ..metrics._thresholds import OBJECTIVES
from ._wrapper import OutOfFoldWrapper, estimator_has


@estimator_class
class TunedLabelThresholds(OutOfFoldWrapper):
    """Any multi-label classifier, with the thresholds that maximise F1 on held-out rows.

    Parameters
    ----------
    estimator : estimator
        Has ``predict_proba`` or ``decision_function``. One that is wrapped in a
        ``FrozenEstimator`` is not refitted, and all the rows given to ``fit`` are held out.
    scoring : {"f1_micro", "f1_macro", "f1_samples"}, default="f1_micro"
        "f1_macro" tunes one threshold per label; the others share one between the labels.
    cv : int, float, splitter or list of (train, test), default=5
        A number of stratified folds, or the share of rows to hold out once.
    n_jobs : int, default=None
        Folds fitted in parallel.
    random_state : int, RandomState instance or None, default=None
        Seeds the folds when ``cv`` is a number.

    Attributes
    ----------
    estimator_ : estimator
        Fitted on all rows.
    thresholds_ : ndarray of shape (n_labels,)
        A label is predicted when its score is strictly above its threshold.
    response_method_ : str
        The method whose scores are thresholded: ``predict_proba`` if there is one.
    classes_, label_names_ : ndarray of shape (n_labels,)
        The labels' positions, and the columns of a DataFrame ``y`` (or None).

    Notes
    -----
    Under "f1_macro", a label without a held-out positive gets the threshold of "f1_micro". On
    unknown labels, a model that would learn -1 as a class is refused.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> from sklearn.linear_model import RidgeClassifier
    >>> X, Y = make_multilabel_classification(random_state=0)
    >>> TunedLabelThresholds(RidgeClassifier(), scoring="f1_macro").fit(X, Y).thresholds_.shape
    (5,)
    """

    scoring: Any = "f1_micro"

    _parameter_constraints = {
        "scoring": [str, MaskedScorer],
    }

    @available_if(estimator_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the estimator's scores, of shape (n_samples, n_labels)."""
        return self._decision_values(X)

    def _decision_options(self) -> DecisionOptions:
        objective = self.scoring
        if isinstance(objective, MaskedScorer) and not objective.options:
            objective = objective.name
        if objective not in OBJECTIVES:
            raise ValueError(f"scoring must be one of {OBJECTIVES}; got {self.scoring!r}.")
        return DecisionOptions(objective, margins=not self._gives_probabilities())
