"""The responses of the wrappers in ``model_selection``."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from ...model_selection import CalibratedLabels, GuaranteedLabels, TunedLabelThresholds
from ...model_selection._calibration import _TINY
from .features import Batch
from .learners import answer, respond
from .matrices import searchsorted, with_columns
from .values import as_value


@respond.register
def _passed_on(model: GuaranteedLabels | TunedLabelThresholds, batch: Batch) -> Any:
    return answer(model.estimator_, batch)


@respond.register
def _calibrated(model: CalibratedLabels, batch: Batch) -> Any:
    scores = answer(model.estimator_, batch)
    if model.response_method_ == "predict_proba":
        scores = logit(scores.clip(_TINY, 1 - _TINY))
    found = expit(scores * model.slopes_ + model.intercepts_)
    labels = np.flatnonzero([curve is not None for curve in model.isotonic_curves_])
    if len(labels):
        curves: Any = [model.isotonic_curves_[label] for label in labels]
        stepped = _interpolate(scores[:, labels], curves)
        found = with_columns(found, labels, stepped, len(model.slopes_))
    return found.clip(_TINY, 1 - _TINY)


def _interpolate(x: Any, curves: list[np.ndarray]) -> Any:
    """``np.interp`` of each column. A level stretch is exact, since a threshold may equal it."""
    length = 1 + max(curve.shape[1] for curve in curves)
    padded = [np.pad(curve, [(0, 0), (0, length - curve.shape[1])], "edge") for curve in curves]
    knots, heights = np.stack(padded, axis=1)
    widths = np.diff(knots)
    slopes = np.diff(heights) / np.where(widths, widths, np.inf)
    at = searchsorted(np.less_equal, knots.T[1:-1], x) + (length - 1) * np.arange(len(curves))
    start, height, slope = (
        as_value(p.ravel())[at] for p in (knots[:, :-1], heights[:, :-1], slopes)
    )
    return height + slope * (x - start).clip(0)
