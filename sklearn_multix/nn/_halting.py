"""How many layers each mini-column of each sample takes: the Column Bundle's last proposal."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Halting(nn.Module):
    """Adaptive computation time (Graves, 2016), made continuous.

    A mini-column has a budget, which its own state spends. A layer moves it only by what is left::

        s_1 = 1        s_t = relu(s_{t-1} - 2 sigmoid(w . h_{t-1} + b))
        h_t = h_{t-1} + s_t (layer(h_{t-1}) - h_{t-1})

    So it halts for good at s = 0, and the sum of s is a depth that has a gradient. Graves halts
    at a threshold and mixes the states afterwards, which lets rounding make a prediction jump.
    The 2 lets one layer spend everything. ``n_columns=None`` shares w and b.
    """

    def __init__(self, n_members: int, n_columns: int | None, width: int, n_layers: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(n_members, n_columns or 1, width))
        # At first each layer spends an equal part, so that all of them learn.
        start = -math.log(2 * n_layers - 1)
        self.bias = nn.Parameter(torch.full((n_members, n_columns or 1, 1), start))
        self._depth: Tensor | None = None

    def forward(self, budget: Tensor, columns: Tensor) -> Tensor:
        """Return s_t from s_{t-1} and h_{t-1}, shaped as the states are but one unit wide."""
        weight, bias = (part.to(columns.dtype) for part in (self.weight, self.bias))
        if columns.ndim == 4:
            weight, bias = weight[:, None], bias[:, None]
        return (budget - 2 * ((columns * weight).sum(-1, keepdim=True) + bias).sigmoid()).relu()

    def count(self, states: Sequence[Tensor]) -> Tensor:
        """Return the layers that each mini-column took, given its states in all of them."""
        taken = budget = torch.ones_like(states[0][..., :1])
        for columns in states[:-1]:
            budget = self(budget, columns)
            taken = taken + (budget > 0)
        return taken[..., 0]

    def charge(self, depth: Tensor) -> None:
        """Keep each member's and sample's mean sum of s for the loss. Prediction writes nothing."""
        if self.training:
            self._depth = depth

    def collect(self) -> Tensor:
        """Return what the last training step was charged, and forget it."""
        depth, self._depth = self._depth, None
        assert depth is not None
        return depth
