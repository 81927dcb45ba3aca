"""Each label's scores mapped to probabilities, learnt out of fold."""

from collections.abc import Iterator
from functools import singledispatch
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression

from .._data.inputs import Inputs
from .._data.labels import UNKNOWN
from .._data.matrices import Array, look_up, put_columns, stored_rows
from .._learners.base import Learned, Task
from .._model.estimator import fitted_attribute
from .._model.parameters import estimator_class
from .._sklearn import StrOptions
from .._stored import stored
from ..metrics._cells import cells_at
from ._wrapper import OutOfFoldWrapper, Wrapped

_TINY = 1e-7
_MOST_STEPS, _SMALLEST_GAIN = 200, 1e-14


@stored("calibrated")
class Calibrated:
    """Passes each label's log-odds or margins through a logistic curve, or its own ``curves``."""

    inner: Wrapped
    slopes: np.ndarray
    intercepts: np.ndarray
    curves: list[np.ndarray | None]

    relating = None

    @property
    def size(self) -> int | None:
        return self.inner.size

    def scores(self, inputs: Inputs) -> Array:
        scores = self.inner.scores(inputs)
        if not self.size:
            return self._calibrated(np.arange(len(self.slopes)), scores)
        labels, probabilities = self.candidates(inputs)
        return put_columns(probabilities, labels, scores)

    def candidates(self, inputs: Inputs, at_least: int = 0) -> tuple[Array, Array]:
        labels, scores = self.inner.candidates(inputs, at_least)
        return labels, self._calibrated(labels, scores)

    def _calibrated(self, labels: Array, scores: Array) -> Array:
        scores = _unbounded(scores, self.inner.method)
        found = expit(scores * look_up(labels, self.slopes) + look_up(labels, self.intercepts))
        if (has_curve := np.array([curve is not None for curve in self.curves])).any():
            curves = [np.zeros((2, 1)) if curve is None else curve for curve in self.curves]
            found = np.where(look_up(labels, has_curve), interpolate(scores, labels, curves), found)
        return found.clip(_TINY, 1 - _TINY)


@singledispatch
def interpolate(scores: Array, labels: Array, curves: list[np.ndarray]) -> Array:
    """Read each score off its label's curve, which is a row of scores and a row of values."""
    found = np.empty(scores.size)
    for label, cells in _by_label(np.broadcast_to(labels, scores.shape).ravel()):
        found[cells] = np.interp(scores.flat[cells], *curves[label])
    return found.reshape(scores.shape)


@estimator_class
class CalibratedLabels(OutOfFoldWrapper):
    """Any multi-label classifier, with probabilities calibrated label by label.

    Of a model that scores only some candidate labels for each row, those are calibrated, and the
    other labels keep its own small probabilities.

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
        ``threshold``, one per label.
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

    slopes_ = fitted_attribute(lambda model: model.part(Calibrated).slopes)
    intercepts_ = fitted_attribute(lambda model: model.part(Calibrated).intercepts)
    isotonic_curves_ = fitted_attribute(lambda model: model.part(Calibrated).curves)

    def _gives_probabilities(self) -> bool:
        return True

    def _learn(self, task: Task) -> Learned:
        inner, held_out = super()._learn(task)
        assert isinstance(inner, Wrapped)
        labels, scores, truth, weights = _scored_cells(held_out)
        scores, n_labels = _unbounded(scores.astype(float), inner.method), task.head.n_columns
        if not len(scores) or not np.isfinite(scores).all():
            raise ValueError("Calibration needs finite scores for some observed, held-out cells.")
        # In standard units the pull towards the shared curve is the same for every model.
        centre = np.average(scores, weights=weights)
        spread = np.sqrt(np.average((scores - centre) ** 2, weights=weights)) or 1.0
        cells = (scores - centre) / spread, truth, weights
        shared = _fit_sigmoids(np.zeros_like(labels), *cells, np.zeros((2, 1)))
        slopes, intercepts = _fit_sigmoids(labels, *cells, shared.repeat(n_labels, axis=1))
        slopes, curves = slopes / spread, list[Any]([None] * n_labels)
        for label, own in _by_label(labels) if self.method == "isotonic" else ():
            if truth[own].any() and not truth[own].all():
                curves[label] = _fit_isotonic(scores[own], truth[own], weights[own])
        return Learned(Calibrated(inner, slopes, intercepts - slopes * centre, curves))


def _unbounded(scores: Array, method: str) -> Array:
    return logit(scores.clip(_TINY, 1 - _TINY)) if method == "predict_proba" else scores


def _scored_cells(held_out: Any) -> tuple[np.ndarray, ...]:
    """Return the label, score, truth and weight of each observed cell that has a score and a
    weight.
    """
    response, targets = held_out.scores, held_out.targets
    if sparse.issparse(response):
        rows, labels, scores = stored_rows(response), response.indices, response.data
        codes = cells_at(targets.codes, rows, labels)
    else:
        rows, labels = np.indices(response.shape, dtype=np.int32).reshape(2, -1)
        scores, codes = response.ravel(), targets.matrix.ravel()
    counted = (codes != UNKNOWN) & (targets.weights > 0)[rows]
    return labels[counted], scores[counted], codes[counted] == 1, targets.weights[rows[counted]]


def _by_label(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each label that occurs, with the positions where it does."""
    order = np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    return zip(present, np.split(order, starts[1:]), strict=True)


def _fit_sigmoids(
    labels: np.ndarray,
    scores: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    priors: np.ndarray,
) -> np.ndarray:
    """Fit each label's logistic slope and intercept, under unit Gaussian priors around ``priors``.

    All the labels take Newton's steps together, and one whose loss rose goes back halfway.
    """
    curves, steps = priors.copy(), np.zeros_like(priors)
    losses = np.full(priors.shape[1], np.inf)

    def by_label(values: np.ndarray) -> np.ndarray:
        return np.bincount(labels, weights * values, len(losses))

    for _ in range(_MOST_STEPS):
        tried = curves - steps
        logits, pull = tried[0][labels] * scores + tried[1][labels], tried - priors
        found = by_label(np.logaddexp(0, logits) - truth * logits) + (pull**2).sum(axis=0) / 2
        better = found <= losses
        curves[:, better], losses[better] = tried[:, better], found[better]

        chances = expit(logits)
        errors, bends = chances - truth, chances * (1 - chances)
        gradient = np.array([by_label(errors * scores), by_label(errors)]) + pull
        a, b, c = by_label(bends * scores**2) + 1, by_label(bends * scores), by_label(bends) + 1
        # A negative slope would turn a label's ranking upside down on the evidence of a few rows.
        of_slope = np.minimum((c * gradient[0] - b * gradient[1]) / (a * c - b**2), tried[0])
        steps = np.where(better, [of_slope, (gradient[1] - b * of_slope) / c], steps / 2)
        moving = np.abs(gradient * steps).sum(axis=0) > _SMALLEST_GAIN * (1 + found)
        if not moving.any():
            break
        # A label that has settled keeps no cells, and so no step of its can count as better.
        losses[~moving], steps[:, ~moving], kept = -np.inf, 0, moving[labels]
        if not kept.all():
            labels, scores, truth, weights = (
                part[kept] for part in (labels, scores, truth, weights)
            )
    return curves


def _fit_isotonic(scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> np.ndarray:
    # So many rows cannot show that a probability is nearer to 0 or 1 than this.
    margin = 0.5 / (len(scores) + 1)
    curve = IsotonicRegression(y_min=margin, y_max=1 - margin).fit(scores, truth, weights)
    return np.array([curve.X_thresholds_, curve.y_thresholds_])
