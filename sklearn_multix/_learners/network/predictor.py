"""A fitted network."""

from collections.abc import Callable
from dataclasses import field, replace
from functools import singledispatch
from typing import Any, TypedDict

import numpy as np
import torch
from torch import Tensor, nn

from ..._data.inputs import Inputs
from ..._data.matrices import Array
from ..._data.scaling import Scaling
from ..._heads import Head
from ..._stored import stored
from ...nn._kernel import instruction_sets
from ...nn._layers import FeatureLayer
from ...nn._random import Unset
from .batches import FeatureSource
from .defaults import Problem, Settings
from .design import MODULES
from .devices import choose_device, send, standard_modes
from .huge_bags import in_pieces
from .outputs import Link, Outputs
from .trainer import Arrays, Momentum

# Weights up to this size are kept in the precision of prediction, rather than cast on each call.
_MOST_CAST = 2**23
# Beyond this many, the errors of rounding each weight coarsely cancel in a unit's sum.
_FEW_WEIGHTS = 20_000


class Training(TypedDict):
    """What further training goes on from. ``mean_weight`` is that of the ``n_rows`` so far."""

    n_rows: float
    mean_weight: float
    problem: dict[str, Any]
    settled: Settings
    prepared: Settings
    fold_seed: int
    n_averaged: float
    momentum: Momentum | None
    huge_bags: bool


@stored("network")
class Network:
    """The ``module`` with these arguments and ``weights``, which reads features so scaled.

    ``counts`` are the ``TargetTable.counts`` that it learned, in units of their mean weight.
    """

    module: str
    architecture: dict[str, Any]
    weights: Arrays
    scalings: list[Scaling]
    head: Head
    counts: np.ndarray
    link: Link
    device: str | torch.device
    training: Training
    history: list[dict[str, Any]]
    auto_params: Settings
    # The module is built once and then only read, so any number of threads may predict with it.
    built: dict[Any, tuple[Arrays, nn.Module]] = field(default_factory=dict, repr=False)

    def scores(self, inputs: Inputs) -> Array:
        return self.probabilities(mean_logits(inputs.source, self, inputs))

    def probabilities(self, logits: Array) -> Array:
        return Outputs(self.counts, self.head).probabilities(logits, self.link)

    @standard_modes()
    def evaluate(self, inputs: Inputs, function: Callable[[Any, Any], Tensor]) -> list[np.ndarray]:
        """Return ``function(module, batch)`` for each chunk of the samples."""
        device = choose_device(self.device, required=False)
        # In double precision a result does not depend on the rows that share its chunk.
        dtype = np.float64 if device.type == "cpu" else np.float32
        features = FeatureSource(inputs, self.scalings, device, reuse=False, dtype=dtype)
        # For one sample the weights are best read as they are, which only the kernel can do.
        widens = device.type == "cpu" and not (len(inputs) == 1 and instruction_sets())
        features = in_pieces(features, self.architecture)
        module, n_members = self._shared_module(device, widens), self.architecture["n_members"]
        cells = activations(self.architecture, Problem(**self.training["problem"]))
        chunks = features.chunks(np.arange(len(inputs)), *(n_members * n for n in cells))
        with torch.inference_mode():
            return [function(module, features.take(c)).cpu().double().numpy() for c in chunks]

    def compact(self) -> "Network":
        """Return it in half precision, and with large tables rounded so that they compress."""
        return replace(self, weights={n: _rounded(w) for n, w in self.weights.items()}, built={})

    def build(self, device: torch.device) -> nn.Module:
        """Return a new module that holds the weights."""
        module = MODULES[self.module](**self.architecture, random=Unset())
        weights = {name: send(array, device).float() for name, array in self.weights.items()}
        module.load_state_dict(weights, assign=True)
        return module.to(device).eval()

    def _shared_module(self, device: torch.device, widens: bool) -> nn.Module:
        weights, module = self.built.get((device, widens), (None, None))
        if module is None or weights is not self.weights:
            module = self.build(device)
            for layer in module.modules() if widens else ():
                # Sparse rows read few weights, and take them in single precision.
                if not (isinstance(layer, FeatureLayer) and self.scalings[layer.view]["sparse"]):
                    for own in layer.parameters(recurse=False):
                        own.data = own.data.double() if own.numel() <= _MOST_CAST else own.data
            self.built[device, widens] = self.weights, module
        return module


def _rounded(weights: np.ndarray) -> np.ndarray:
    if weights.size > _FEW_WEIGHTS and (typical := float(np.abs(weights).mean())):
        step = 2.0 ** np.floor(np.log2(typical / 2))
        weights = np.rint(weights / step) * step + 0.0
    return weights.astype(np.float16)


@singledispatch
def mean_logits(source: Array, network: Network, inputs: Inputs) -> Array:
    """Return the mean of the members' logits. The ``source`` of the inputs picks the version."""
    return np.concatenate(network.evaluate(inputs, lambda module, batch: module(batch).mean(0)))


def activations(architecture: dict[str, Any], problem: Problem) -> tuple[int, int]:
    """Return roughly one member's widest activations, for a sample and for a matrix row."""
    hidden, column = architecture.get("hidden_size", 1), architecture.get("column_size", 1)
    # Each candidate brings its own row of readout weights.
    column += hidden if problem.n_labels else 0
    return hidden + problem.n_outputs * column, len(problem.widths) * hidden
