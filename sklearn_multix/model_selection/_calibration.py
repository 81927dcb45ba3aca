"""Each label's scores mapped to probabilities, learnt out of fold."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression

from .._data.inputs import Inputs
from .._model.parameters import estimator_class
from .._model.task import Task
from .._sklearn import StrOptions
from ._wrapper import OutOfFoldWrapper

_TINY = 1e-7


@estimator_class
class CalibratedLabels(OutOfFoldWrapper):
    """Any multi-label classifier, with probabilities calibrated label by label.

    Parameters
    ----------
    estimator : estimator
        Has ``predict_proba`` or ``decision_function``. One that is wrapped in a
        ``FrozenEstimator`` is not refitted, and all the rows given to ``fit`` are held out.
    method : {"sigmoid", "isotonic"}, default="sigmoid"
        "sigmoid" fits a logistic curve to each label's scores or log-odds, drawn towards the
        curve of all labels together, so that rare labels stay sensible. "isotonic" fits any
        rising curve and needs more rows; a label with one observed class keeps the sigmoid.
    threshold : float or array-like of shape (n_labels,), default=0.5
        ``predict`` gives the labels whose probability is strictly above it.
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
    slopes_, intercepts_ : ndarray of shape (n_labels,)
        The logistic curves.
    isotonic_curves_ : list of ndarray of shape (2, n_knots) or None
        Each label's scores and probabilities, or None where the logistic curve is used.
    thresholds_ : ndarray of shape (n_labels,)
        ``threshold``, one a label.
    response_method_ : str
        The method whose scores are calibrated: ``predict_proba`` if there is one.
    classes_, label_names_ : ndarray of shape (n_labels,)
        The labels' positions, and the columns of a DataFrame ``y`` (or None).

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> from sklearn.linear_model import RidgeClassifier
    >>> X, Y = make_multilabel_classification(random_state=0)
    >>> CalibratedLabels(RidgeClassifier()).fit(X, Y).predict_proba(X).shape
    (100, 5)
    """

    method: str = "sigmoid"
    threshold: Any = 0.5

    _parameter_constraints = {
        "method": [StrOptions({"sigmoid", "isotonic"})],
        "threshold": [Real, "array-like"],
    }

    def _respond(self, inputs: Inputs, method: str | None = None) -> np.ndarray:
        scores = self._unbounded(super()._respond(inputs))
        probabilities = expit(scores * self.slopes_ + self.intercepts_)
        for label, curve in enumerate(self.isotonic_curves_):
            if curve is not None:
                probabilities[:, label] = np.interp(scores[:, label], curve[0], curve[1])
        return probabilities.clip(_TINY, 1 - _TINY)

    def _unbounded(self, scores: np.ndarray) -> np.ndarray:
        scores = scores.astype(np.float64)
        if self.response_method_ == "predict_proba":
            return logit(scores.clip(_TINY, 1 - _TINY))
        return scores

    def _tune_decisions(self, held_out: Any, task: Task) -> None:
        super()._tune_decisions(None, task)
        scores, labels, weights = (
            held_out.response,
            held_out.targets.labels,
            held_out.targets.weights,
        )
        cells = np.broadcast_arrays(self._unbounded(scores), labels.positive, weights[:, None])
        counted = labels.observed & (cells[2] > 0)
        pooled, truth, pooled_weights = (part[counted] for part in cells)
        if not len(pooled) or not np.isfinite(pooled).all():
            raise ValueError("Calibration needs finite scores for some observed, held-out cells.")
        # In standard units the pull towards the shared curve is the same for every model.
        centre = np.average(pooled, weights=pooled_weights)
        spread = np.sqrt(np.average((pooled - centre) ** 2, weights=pooled_weights)) or 1.0
        shared = _fit_sigmoid((pooled - centre) / spread, truth, pooled_weights, np.zeros(2))

        sigmoids, self.isotonic_curves_ = [], []
        for label, rows in enumerate(counted.T):
            score, truth, weight = (part[rows, label] for part in cells)
            sigmoids.append(_fit_sigmoid((score - centre) / spread, truth, weight, shared))
            isotonic = self.method == "isotonic" and truth.any() and not truth.all()
            self.isotonic_curves_.append(_fit_isotonic(score, truth, weight) if isotonic else None)
        slopes, intercepts = np.transpose(sigmoids)
        self.slopes_ = slopes / spread
        self.intercepts_ = intercepts - self.slopes_ * centre


def _fit_sigmoid(
    scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Slope and intercept of a logistic regression with a unit Gaussian prior around ``prior``."""

    def loss(curve: np.ndarray) -> tuple[float, np.ndarray]:
        logits, pull = curve[0] * scores + curve[1], curve - prior
        errors = weights * (expit(logits) - truth)
        value = weights @ (np.logaddexp(0, logits) - truth * logits) + pull @ pull / 2
        return value, np.array([errors @ scores, errors.sum()]) + pull

    # A negative slope would turn a label's ranking upside down on the evidence of a few rows.
    return minimize(loss, prior, jac=True, bounds=[(0, None), (None, None)], tol=1e-10).x


def _fit_isotonic(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # So many rows cannot show that a probability is nearer to 0 or 1 than this.
    margin = 0.5 / (len(scores) + 1)
    curve = IsotonicRegression(y_min=margin, y_max=1 - margin).fit(scores, truth, weights)
    return np.array([curve.X_thresholds_, curve.y_thresholds_])
