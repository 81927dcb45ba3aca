"""An estimator's answer. Each kind registers its ``_respond`` with :func:`respond`."""

from functools import singledispatch
from typing import Any

import numpy as np
from scipy.special import expit

from ..._learners.network.estimator import Network
from ..._learners.network.outputs import _SMALLEST_PROBABILITY
from ..._learners.network.scarce import scarce_columns, widened
from ..._model.added import AddedLabels
from ...model_selection._wrapper import Wrapper
from .features import Batch, flattened, read_inputs, scaled
from .heads import finished, inverse_link
from .matrices import with_columns
from .networks import NETWORKS, network_scores


def refusal(model: Any) -> ValueError:
    return ValueError(
        f"{type(model).__name__} cannot be exported. export_onnx takes the Column Bundles, "
        "C2AEClassifier and the blends, also in Pipelines, searches and this package's wrappers. "
        "Serve this model with sklearn_multix.save and load, or try skl2onnx on another library's."
    )


def answer(model: Any, batch: Batch) -> Any:
    """The scores that predictions rest on, from the graph's inputs."""
    if isinstance(model, Wrapper):
        return finished(model._head, respond(model, batch))
    if getattr(model, "shortlist_", None):
        raise ValueError(
            "This model searches for a shortlist of labels, which an ONNX graph cannot do. "
            "Serve it with sklearn_multix.save and load, or fit it with shortlist=None."
        )
    batch = read_inputs(model, batch)
    response = respond(model, batch)
    if later := getattr(model, "_later", ()):
        parts = [response, *(respond(other, batch) for other, _ in later)]
        response = sum(map(np.multiply, parts, model._pooling_shares))
    if getattr(model, "_added", None) is not None:
        response = _with_added(model._added, batch, response, model._learner_counts.shape[1])
    return finished(model._head, response)


def _with_added(model: AddedLabels, batch: Batch, response: Any, n_own: int) -> Any:
    rows, coef = flattened(batch, model["flattening"]).rows, model["coef"]
    of_labels = coef[rows.width :].toarray()
    logits = rows.times(coef[: rows.width]) + np.sqrt(response) @ of_labels[:-1] + of_labels[-1]
    source = np.arange(max(n_own, model["columns"].max() + 1))
    source[model["columns"]] = n_own + np.arange(len(model["columns"]))
    return np.hstack([response, expit(logits.clip(-27, 27))])[:, source]


@singledispatch
def respond(model: Any, batch: Batch) -> Any:
    raise refusal(model)


@respond.register
def _network(model: Network, batch: Batch) -> Any:
    if type(model)._network not in NETWORKS:
        raise refusal(model)
    state, outputs = model._state, model._outputs
    head = outputs.head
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
    for part, scaling in zip(batch.parts, map(widened, scalings), strict=True):
        logits = logits + scaled(part, scaling).times(model["coef"][start : start + part.width])
        start += part.width
    return expit((logits if batch.bags is None else batch.bags.mean(logits)).clip(-27, 27))
