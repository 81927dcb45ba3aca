"""Each kind of estimator's ``_respond``."""

from functools import singledispatch
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..._learners.network.estimator import Network
from ..._learners.network.outputs import _SMALLEST_PROBABILITY
from ..._learners.network.scarce import scarce_columns
from ...model_selection import CalibratedLabels, GuaranteedLabels, TunedLabelThresholds
from ...model_selection._calibration import _TINY
from ...model_selection._wrapper import Wrapper
from .features import Batch, read_inputs, scaled
from .heads import finished, inverse_link
from .matrices import with_columns
from .networks import NETWORKS, network_scores
from .values import as_value


def refusal(model: Any) -> ValueError:
    return ValueError(
        f"{type(model).__name__} cannot be exported. export_onnx takes the Column Bundles, "
        "C2AEClassifier and the blends, also in Pipelines, searches and this package's wrappers. "
        "Serve this model with sklearn_multix.save and load, or try skl2onnx on another library's."
    )


def answer(model: Any, batch: Batch) -> Any:
    """The scores that predictions rest on, from the graph's inputs."""
    inputs = batch if isinstance(model, Wrapper) else read_inputs(model, batch)
    return finished(model._head, respond(model, inputs))


@singledispatch
def respond(model: Any, batch: Batch) -> Any:
    raise refusal(model)


@respond.register
def _network(model: Network, batch: Batch) -> Any:
    if type(model)._network not in NETWORKS:
        raise refusal(model)
    state, head, outputs = model._state, model._head, model._outputs
    scores = network_scores(model, list(map(scaled, batch.parts, state["scalings"])), batch)
    found = inverse_link(head, state["link"]["slope"] * scores + state["link"]["offset"])
    if (constant := head.constant(outputs.counts)).any():
        found = np.where(constant, outputs.frequencies[1], found)
    margin = np.where(head.is_number, -np.inf, _SMALLEST_PROBABILITY)
    found = found.clip(margin, 1 - margin)
    if (scarce := state["scarce"]) is None:
        return found
    still = np.flatnonzero(scarce_columns(state["counts"])[scarce["columns"]])
    answers = _scarce_probabilities(scarce, batch, state["scalings"])[:, still]
    return with_columns(found, scarce["columns"][still], answers, outputs.counts.shape[1])


def _scarce_probabilities(model: Any, batch: Batch, scalings: list[Any]) -> Any:
    logits, start = model["intercept"], 0
    for part, s in zip(batch.parts, scalings, strict=True):
        wider: Any = {**s, "limit": s["limit"] and 4 * s["limit"], "ramps": s["ramps"][:, :0]}
        logits = logits + scaled(part, wider).times(model["coef"][start : start + part.width])
        start += part.width
    return expit((logits if batch.bags is None else batch.bags.mean(logits)).clip(-27, 27))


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
        curves = [model.isotonic_curves_[label] for label in labels]
        stepped = _interpolate(scores[:, labels], curves)
        found = with_columns(found, labels, stepped, len(model.slopes_))
    return found.clip(_TINY, 1 - _TINY)


def _interpolate(x: Any, curves: list[np.ndarray]) -> Any:
    """``np.interp`` of each column, as the sum of its curve's ramps."""
    length = 1 + max(curve.shape[1] for curve in curves)
    padded = [np.pad(curve, [(0, 0), (0, length - curve.shape[1])], "edge") for curve in curves]
    knots, heights = np.stack(padded, axis=1)
    widths = np.diff(knots)
    climbed = ((x[..., None] - knots[:, :-1]) / np.where(widths, widths, np.inf)).clip(0, 1)
    return as_value(heights[:, 0]) + (climbed * np.diff(heights)).sum(-1)
