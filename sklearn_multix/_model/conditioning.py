"""How a row's known labels move its others, learned from a model's held-out scores.

With z the model's logits, p its probabilities, and k over the row's known labels::

    logit P(y_j) = z_j + sum_{k != j} W_kj (y_k - p_k)

A known label speaks only as far as it surprises the model, so nothing known moves nothing. Held-out
rows are what show those surprises at their true size: a network that is shown labels in training
has learned its rows too well to need them.
"""

import time
from typing import Any, TypedDict

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from .._data.labels import UNKNOWN
from .._heads import LabelHead
from .task import HeldOut

# The precision of a Gaussian prior on each entry of W.
_PENALTY = 1.0
_MOST_INFORMANTS, _MOST_CELLS, _MOST_STEPS = 256, 2**21, 30


class Conditioning(TypedDict):
    """``weights`` is W, with a row for each of the ``informants``."""

    informants: np.ndarray
    weights: np.ndarray


def fit_conditioning(held_out: HeldOut, head: LabelHead, deadline: float) -> Conditioning:
    some = np.unique(held_out.rows, return_index=True)[1]
    some = some[:: 1 + len(some) * held_out.response.shape[1] // _MOST_CELLS]
    targets = held_out.targets.take(some)
    p = held_out.response[some].clip(1e-6, 1 - 1e-6).astype(np.float32)
    worth = head.worth(targets)
    truth = (targets.values if worth is None else worth).astype(np.float32)
    informants = np.argsort(-truth.sum(axis=0), kind="stable")[:_MOST_INFORMANTS]
    context = _surprises(informants, p, truth, targets.observed)
    cell_weights = (targets.factors * targets.weights[:, None]).astype(np.float32)
    cell_weights /= targets.weights.mean() or 1
    allowed = informants[:, None] != np.arange(p.shape[1])
    # Rare and common labels converge together once each weight is in units of its curvature.
    curvatures = np.square(context).T @ (cell_weights * p * (1 - p))
    units, offsets = (allowed / np.sqrt(curvatures + _PENALTY)).astype(np.float32), logit(p)

    def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scaled.reshape(units.shape).astype(np.float32) * units
        logits = offsets + context @ weights
        losses = cell_weights * (np.logaddexp(0, logits) - truth * logits)
        gradient = context.T @ (cell_weights * (expit(logits) - truth)) + _PENALTY * weights
        pull = (_PENALTY * weights**2).sum() / 2
        return losses.sum(dtype=np.float64) + pull, (gradient * units).ravel()

    def stop_in_time(intermediate_result: object) -> None:
        if time.monotonic() > deadline:
            raise StopIteration

    options = {"ftol": 1e-4, "maxiter": _MOST_STEPS, "maxcor": 5}
    start = np.zeros(units.size)
    found = minimize(
        loss_and_gradient,
        start,
        jac=True,
        method="L-BFGS-B",
        options=options,
        callback=stop_in_time,
    )
    weights = (found.x.reshape(units.shape) * units).astype(np.float32)
    return Conditioning(informants=informants, weights=weights)


def conditioned(model: Conditioning, probabilities: np.ndarray, known: np.ndarray) -> np.ndarray:
    """``known`` is a label matrix. No cell's probability reads that cell's own value."""
    context = _surprises(model["informants"], probabilities, known, known != UNKNOWN)
    return expit(logit(probabilities) + context @ model["weights"]).clip(1e-12, 1 - 1e-12)


def _surprises(informants: np.ndarray, p: np.ndarray, y: np.ndarray, known: np.ndarray) -> Any:
    return (y[:, informants] - p[:, informants]) * known[:, informants]
