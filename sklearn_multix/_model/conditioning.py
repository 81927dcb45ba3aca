"""How a row's known labels move its others, learned from a model's held-out scores.

With z the model's logits, p its probabilities, and k over the row's known labels::

    logit P(y_j) = z_j + sum_{k != j} W_kj (y_k - p_k)

A known label speaks only as far as it surprises the model, so nothing known moves nothing. Held-out
rows are what show those surprises at their true size: a network that is shown labels in training
has learned its rows too well to need them.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from .._data.labels import UNKNOWN
from .._data.matrices import Array
from .._heads import LabelHead
from .._learners.base import HeldOut
from .._learners.logistic import fit_logistic
from .._stored import stored

# The precision of a Gaussian prior on each entry of W.
_PENALTY = 1.0
_MOST_INFORMANTS, _MOST_CELLS, _MOST_STEPS = 256, 2**21, 30


@stored("conditioning")
class Conditioning:
    """A model of how a row's known labels move its other probabilities.

    ``weights`` is W, with a row for each of the ``informants``.
    """

    informants: np.ndarray
    weights: np.ndarray

    def conditioned(self, probabilities: Array, known: Array) -> Array:
        """Adjust each probability by the other labels of its row in the label matrix ``known``."""
        context = _surprises(self.informants, probabilities, known, known != UNKNOWN)
        return expit(logit(probabilities) + context @ self.weights).clip(1e-12, 1 - 1e-12)

    def grown(self, n_labels: int) -> "Conditioning":
        """Return it for so many labels, of which the added ones are moved by none."""
        n_new = n_labels - self.weights.shape[1]
        return replace(self, weights=np.pad(self.weights, ((0, 0), (0, n_new))))


def fit_conditioning(held_out: HeldOut, head: LabelHead) -> Conditioning:
    _, scores, targets = held_out.distinct(_MOST_CELLS // held_out.scores.shape[1])
    p = scores.clip(1e-6, 1 - 1e-6).astype(np.float32)
    expected = head.expected_positives(targets)
    truth = (targets.values if expected is None else expected).astype(np.float32)
    informants = np.argsort(-truth.sum(axis=0), kind="stable")[:_MOST_INFORMANTS]
    context = _surprises(informants, p, truth, targets.observed)
    cell_weights = (targets.factors * targets.weights[:, None]).astype(np.float32)
    cell_weights /= targets.weights.mean() or 1
    allowed = informants[:, None] != np.arange(p.shape[1])
    # Rare and common labels converge together once each weight is in units of its curvature.
    curvatures = np.square(context).T @ (cell_weights * p * (1 - p))
    units = (allowed / np.sqrt(curvatures + _PENALTY)).astype(np.float32)
    weights = fit_logistic(
        *(context, truth, cell_weights, np.zeros_like(units)),
        offsets=logit(p),
        penalty=_PENALTY,
        units=units,
        options={"ftol": 1e-4, "maxiter": _MOST_STEPS, "maxcor": 5},
    )
    return Conditioning(informants, weights)


def _surprises(informants: np.ndarray, p: Array, y: Array, known: Array) -> Array:
    return (y[:, informants] - p[:, informants]) * known[:, informants]
