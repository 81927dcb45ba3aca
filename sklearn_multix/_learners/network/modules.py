"""The torch module of a fitted network."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

from ...nn._random import Unset
from .devices import send

# Weights up to these sizes are kept in the precision of prediction, rather than cast on each call.
# Sparse rows read few weights, and take them in single precision.
_MOST_CAST, _MOST_CAST_IF_SPARSE = 2**23, 2**18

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
        is_sparse = any(scaling["sparse"] for scaling in state["scalings"])
        most = (_MOST_CAST_IF_SPARSE if is_sparse else _MOST_CAST) if device.type == "cpu" else 0
        weights = {
            name: array.astype(np.float64) if array.size <= most else array
            for name, array in state["weights"].items()
        }
        module = fitted_module(build, {**state, "weights": weights}, device)
        kept = _BUILT[owner] = state["weights"], device, module
    return kept[2]
