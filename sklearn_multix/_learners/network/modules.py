"""The torch module of a fitted network."""

import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from ...nn._layers import FeatureLayer
from ...nn._random import Unset
from .devices import send

# Weights up to this size are kept in the precision of prediction, rather than cast on each call.
_MOST_CAST = 2**23

# Outside the estimators, so that predicting changes no attribute and none of this is saved.
_BUILT: weakref.WeakKeyDictionary[Any, tuple[Any, Any, nn.Module]] = weakref.WeakKeyDictionary()


def fitted_module(build: Callable[..., nn.Module], state: Any, device: torch.device) -> nn.Module:
    module = build(**state["architecture"], random=Unset())
    weights = {name: send(array, device) for name, array in state["weights"].items()}
    module.load_state_dict(weights, assign=True)
    return module.to(device).eval()


def shared_module(
    owner: Any, build: Callable[..., nn.Module], state: Any, device: torch.device
) -> nn.Module:
    """Built once for each fit, and only read, so that any number of threads may predict with it."""
    kept = _BUILT.get(owner)
    if kept is None or kept[0] is not state["weights"] or kept[1] != device:
        module = fitted_module(build, state, device)
        for layer in module.modules() if device.type == "cpu" else ():
            # Sparse rows read few weights, and take them in single precision.
            if isinstance(layer, FeatureLayer) and state["scalings"][layer.view]["sparse"]:
                continue
            for weight in layer.parameters(recurse=False):
                weight.data = weight.data.double() if weight.numel() <= _MOST_CAST else weight.data
        kept = _BUILT[owner] = state["weights"], device, module
    return kept[2]
