"""Layers for an ensemble that trains as one network.

Every parameter and activation has the M members on its first axis. No layer stores M, so a
slice of the parameters is a smaller ensemble. Layers compute in the precision of their input.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ._product import affine
from ._random import RandomSource
from ._sparse import SparseRows

Features = Tensor | SparseRows


class Dense(nn.Module):
    """``x @ weight + bias`` for each member, giving (M, B, n_out).

    ``x`` is (M, B, n_in), or one batch for all members: (B, n_in), dense or sparse.

    Parameters
    ----------
    n_members, n_in, n_out : int
        The shape of the weights.
    random : RandomSource
        Draws the initial weights.
    bias : bool, default=True
        Whether there is a bias, which starts at zero.
    deviation : float, default=None
        Standard deviation of the initial weights; Glorot's by default.
    """

    def __init__(
        self,
        n_members: int,
        n_in: int,
        n_out: int,
        random: RandomSource,
        *,
        bias: bool = True,
        deviation: float | None = None,
    ) -> None:
        super().__init__()
        self.weight = random.weights(n_members, n_in, n_out, deviation=deviation)
        self.bias = nn.Parameter(torch.zeros(n_members, 1, n_out)) if bias else None
        self.sparse_gradient = False

    def forward(self, x: Features) -> Tensor:
        if isinstance(x, SparseRows):
            product = x.times(self.weight, self.sparse_gradient)
            return product if self.bias is None else product + self.bias
        if x.ndim == 2:
            x = x.expand(len(self.weight), -1, -1)
        return affine(x, self.weight, self.bias)


class FeatureLayer(Dense):
    """A layer that reads the features of one ``view``, which training may treat specially."""

    def __init__(self, *args: Any, view: int = 0, **options: Any) -> None:
        super().__init__(*args, **options)
        self.view = view


class LinearPath(FeatureLayer):
    """A shortcut from the features to the logits, which starts at zero."""

    def __init__(self, *args: Any, view: int = 0) -> None:
        super().__init__(*args, view=view, bias=False, deviation=0.0)


class Dropout(nn.Module):
    """Dropout of dense or sparse input, drawn from a private source.

    Parameters
    ----------
    rate : float
        The share of values dropped in training.
    random : RandomSource
        Draws the masks.
    """

    def __init__(self, rate: float, random: RandomSource) -> None:
        super().__init__()
        self.rate = rate
        self.random = random

    def mask(self, like: Tensor) -> Tensor:
        """Return the factors that a tensor of this shape would be multiplied by."""
        if self.training and self.rate:
            return self.random.keep_mask(like, self.rate)
        return torch.ones_like(like)

    def forward(self, x: Features) -> Features:
        if not (self.training and self.rate):
            return x
        return x.scaled(self.mask(x.values)) if isinstance(x, SparseRows) else x * self.mask(x)


def highway(state: Tensor, candidate_and_gate: Tensor) -> Tensor:
    """Return ``sigmoid(gate) * relu(candidate) + (1 - sigmoid(gate)) * state``.

    The last axis of ``candidate_and_gate`` is twice as wide as that of ``state``.
    """
    candidate, gate = candidate_and_gate.chunk(2, dim=-1)
    return state.lerp(candidate.relu(), gate.sigmoid())


def close_gates(layer: Dense, width: int, n_layers: int) -> None:
    """Start the gates at -0.1 a layer, so that a deep stack first carries its input through."""
    assert layer.bias is not None
    layer.bias.data.unflatten(-1, (-1, 2, width))[..., 1, :] = -0.1 * n_layers
