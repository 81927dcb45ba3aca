"""Highway networks whose layers share their weights (Pham et al., 2016)."""

from typing import Any

import torch
from torch import Tensor, nn

from .._learners.network.defaults import Problem, Settings
from .._model.parameters import estimator_class
from ..nn import RandomSource
from ..nn._layers import Dense, Dropout, Features, highway
from ._networks import BaselineDesign, NetworkBaseline


class HighwayColumns(nn.Module):
    """C unconnected networks on one input, giving states of shape (M, C, B, width).

    ``h = relu(W0 x + b0)``; then, ``n_layers - 1`` times with the same weights,
    ``g = sigmoid(U h + c)`` and ``h = g * relu(W h + b) + (1 - g) * h``.
    """

    def __init__(
        self,
        n_members: int,
        n_columns: int,
        n_features: int,
        width: int,
        n_layers: int,
        dropout: float,
        random: RandomSource,
    ) -> None:
        super().__init__()
        self.width, self.n_steps = width, n_layers - 1
        glorot = (2 / (n_features + width)) ** 0.5
        self.first = Dense(n_members, n_features, n_columns * width, random, deviation=glorot)
        self.weight = random.weights(n_members, n_columns, width, 2 * width, deviation=width**-0.5)
        self.bias = nn.Parameter(torch.zeros(n_members, n_columns, 1, 2 * width))
        self.bias.data[..., width:] = -1
        self.dropout = Dropout(dropout, random)

    def forward(self, x: Features) -> Tensor:
        first = self.dropout(self.first(x).relu())
        states = first.unflatten(-1, (-1, self.width)).transpose(1, 2).flatten(0, 1).contiguous()
        weight, bias = (part.flatten(0, 1).to(states.dtype) for part in (self.weight, self.bias))
        for _ in range(self.n_steps):
            states = highway(states, torch.baddbmm(bias, states, weight))
        states = self.dropout(states) if self.n_steps else states
        return states.unflatten(0, self.weight.shape[:2])


class Highway(nn.Module):
    """Logits (M, B, n_outputs) from one network, or from one per output if ``column_size`` > 0."""

    def __init__(
        self,
        *,
        n_features: int,
        n_outputs: int,
        n_members: int,
        hidden_size: int,
        column_size: int,
        n_layers: int,
        dropout: float,
        input_dropout: float,
        random: RandomSource,
    ) -> None:
        super().__init__()
        n_columns, width = (n_outputs, column_size) if column_size else (1, hidden_size)
        self.input_dropout = Dropout(input_dropout, random)
        self.columns = HighwayColumns(
            n_members, n_columns, n_features, width, n_layers, dropout, random
        )
        self.head = random.weights(n_members, n_columns, width, n_outputs // n_columns)
        self.output_bias = nn.Parameter(torch.zeros(n_members, 1, n_outputs))

    def forward(self, x: Features) -> Tensor:
        states = self.columns(self.input_dropout(x))
        logits = states @ self.head.to(states.dtype)
        return logits.transpose(1, 2).flatten(2) + self.output_bias


class HighwayDesign(BaselineDesign):
    module = Highway
    arguments = ("n_layers",)

    def architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        # Prediction sizes its chunks by column_size, the room that each output takes.
        separate = settings["per_label"] and not problem.class_counts
        column_size = settings["hidden_size"] if separate else 0
        return super().architecture(problem, settings) | {"column_size": column_size}


@estimator_class
class HighwayNetwork(NetworkBaseline):
    """A deep, thin network of gated layers that share their weights, for each label or for all.

    Parameters
    ----------
    per_label : bool
        Whether each column of a label matrix has a network of its own, which learns from the rows
        that observe it. They train side by side and stop together. Classes always share one.
    hidden_size : int
        The width of a network.
    n_layers : int
        The depth, counting the layer that reads the input.
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    Notes
    -----
    Checked against ``trangptm/Column_networks``. With ``per_label``, it holds ``hidden_size``
    weights for each feature and label.
    """

    per_label: bool = True
    hidden_size: int | str = 50
    n_layers: int = 11

    _parameter_constraints = {"per_label": ["boolean"]}
    _design = HighwayDesign()
