"""From a network's scores to probabilities: priors, class weights and calibration."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from ..._data.matrices import Array
from ..._data.targets import TargetTable
from ..._heads import Head
from ..base import HeldOut

_SMALLEST_PROBABILITY = 1e-12
_SMALLEST_SLOPE = 0.02
_NEUTRAL = (1.0, 0.0, 0.0, 1.0)


class Target(NamedTuple):
    """What a loss needs to know about a batch of B rows and O outputs.

    Attributes
    ----------
    positive, observed : (B, O)
        The values of a ``TargetTable``, and ones where they are known.
    cell_weights : (B, O)
        ``observed`` times the weights of classes and cells.
    shares : (members, B)
        Each row's share of a member's mean loss: its sample weight, or zero if it is held out.
    """

    positive: Tensor
    observed: Tensor
    cell_weights: Tensor
    shares: Tensor
    head: Head

    def cross_entropy(self, logits: Tensor) -> Tensor:
        """Return the loss of each member and row."""
        return self.head.loss(logits, self.positive, self.cell_weights)

    def mean(self, row_losses: Tensor) -> Tensor:
        """Return the loss of each member."""
        return (row_losses * self.shares).sum(-1)


class Link(TypedDict):
    """The calibration of a network's scores. ``slope * scores + offset`` are logits."""

    slope: Any
    offset: np.ndarray


@dataclass(frozen=True)
class Outputs:
    """What the training labels say about the outputs. ``counts`` are ``TargetTable.counts``."""

    counts: np.ndarray
    head: Head

    @property
    def frequencies(self) -> np.ndarray:
        return (self.counts + 0.5) / (self.counts.sum(axis=0) + 1)

    @property
    def prior_logits(self) -> np.ndarray:
        return self.head.link(self.frequencies)

    def class_weights(self, scheme: Any) -> np.ndarray:
        """Return the weights of negative and positive cells, as two rows.

        A softmax uses the second.
        """
        if scheme is None:
            return np.ones(self.counts.shape)
        if scheme == "log":
            return -np.log(self.frequencies)
        classes, n_rivals = self.head.cell_classes()
        if scheme == "balanced":
            return 1 / (n_rivals * self.frequencies)
        values = list(dict.fromkeys(classes.ravel().tolist()))
        if not set(scheme) <= set(values) or not all(0 < w < np.inf for w in scheme.values()):
            raise ValueError(
                f"class_weight must map classes among {values} to positive numbers; got {scheme}."
            )
        return np.vectorize(lambda value: scheme.get(value, 1), otypes=[float])(classes)

    def probabilities(self, scores: Array, link: Link) -> Array:
        probabilities = self.head.inverse_link(link["slope"] * scores + link["offset"])
        if (constant := self.head.constant(self.counts)).any():
            probabilities = np.where(constant, self.frequencies[1], probabilities)
        margin = np.where(self.head.is_number, -np.inf, _SMALLEST_PROBABILITY)
        return np.minimum(np.maximum(probabilities, margin), 1 - margin)


@dataclass
class Calibrator:
    """Judges scores for fixed ``rows`` by their log loss, and finds the link that minimises it.

    The logits are ``a * (scores - shift) + b * prior_logits + c``, where ``shift`` undoes the
    class weights. Uncalibrated is a = 1 and b = c = 0, which a weak penalty favours. Numbers
    are only multiplied by a slope of their own.
    """

    outputs: Outputs
    class_weight: Any
    rows: np.ndarray
    targets: TargetTable
    enabled: bool

    def __post_init__(self) -> None:
        head = self.outputs.head
        self.targets = self.targets.without(head.constant(self.outputs.counts))
        self.shift = head.link(self.outputs.class_weights(self.class_weight))
        self.neutral = _NEUTRAL[: 3 + head.is_number.any()]
        self.coefficients = np.array(self.neutral)

    def log_loss(self, scores: Tensor) -> float:
        """Return the mean log loss of a row, after a quick calibration on some of the rows."""
        self.fit(scores, max_cells=2**16)
        slope, offset = scores.new_tensor(self._line(self.coefficients))
        step = max(1, 2**20 // scores.shape[1])
        blocks = (slice(start, start + step) for start in range(0, len(scores), step))
        total = sum(self._total(slope * scores[b] + offset, self._truth(b, scores)) for b in blocks)
        return float(total / self.targets.weights.sum())

    def link(self) -> Link:
        slope, offset = self._line(self.coefficients)
        # A dict states costs, which are meant to tilt the predictions.
        tilt = self.shift if isinstance(self.class_weight, Mapping) else 0
        has_numbers = self.outputs.head.is_number.any()
        return Link(slope=slope if has_numbers else float(slope[0]), offset=offset + tilt)

    def held_out(self, scores: Tensor, link: Link) -> HeldOut:
        return HeldOut(self.rows, self.outputs.probabilities(scores.numpy(), link), self.targets)

    def fit(self, scores: Tensor, max_cells: int = 2**21) -> None:
        if not self.enabled or not scores.isfinite().all():
            return
        rows = slice(None, None, 1 + scores.numel() // max_cells)
        sample = scores[rows].double()
        truth, values = self._truth(rows, sample), sample.numpy()

        def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            slope, offset = self._line(coefficients)
            logits = torch.from_numpy(slope * values + offset).requires_grad_()
            loss = self._total(logits, truth)
            # On a few rows, each step of autograd costs more than its arithmetic.
            by_logit = torch.autograd.grad(loss, logits)[0].numpy()
            by_line = np.stack([(by_logit * values).sum(axis=0), by_logit.sum(axis=0)])
            away = coefficients - self.neutral
            gradient = np.einsum("lo,loc->c", by_line, self._basis) + away
            return (loss.item() + away @ away / 2) / len(sample), gradient / len(sample)

        bounds = [(_SMALLEST_SLOPE, None), (None, None), (None, None), (_SMALLEST_SLOPE, None)]
        bounds = bounds[: len(self.neutral)]
        # L-BFGS-B would wake OpenBLAS's threads, which then spin against torch's for an epoch.
        self.coefficients = minimize(
            loss_and_gradient, self.coefficients, method="TNC", jac=True, bounds=bounds, tol=1e-5
        ).x

    @cached_property
    def _basis(self) -> np.ndarray:
        """The outputs' slopes and offsets for a unit of each coefficient, in the last axis."""
        priors = self.outputs.prior_logits
        is_number = np.broadcast_to(self.outputs.head.is_number, priors.shape)
        basis = np.zeros((2, len(priors), len(_NEUTRAL)))
        basis[0, :, 0], basis[0, :, 3] = ~is_number, is_number
        basis[1, :, 0], basis[1, :, 1], basis[1, :, 2] = -self.shift, priors, 1
        basis[1, is_number] = 0
        return basis[..., : len(self.neutral)]

    def _line(self, coefficients: np.ndarray) -> np.ndarray:
        return np.einsum("loc,c->lo", self._basis, coefficients)

    def _truth(self, rows: slice, like: Tensor) -> list[Tensor]:
        targets = self.targets.take(rows)
        return [like.new_tensor(p) for p in (targets.values, targets.factors, targets.weights)]

    def _total(self, logits: Tensor, truth: list[Tensor]) -> Tensor:
        values, factors, weights = truth
        return self.outputs.head.loss(logits, values, factors) @ weights
