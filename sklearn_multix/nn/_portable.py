"""A user's torch module as plain values, which a model file can hold without pickled code."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._duck import as_numpy
from .._stored import restores


def plain_module(module: nn.Module) -> dict[str, Any]:
    """Return the classes and attributes of the module and its parts. Tied weights stay tied."""
    tensors: dict[Tensor, int] = {}
    blank = vars(nn.Module())

    def plain(value: Any) -> Any:
        if isinstance(value, nn.Module):
            state = {k: v for k, v in vars(value).items() if k not in blank or v or k == "training"}
            return {"_class": type(value), "_state": plain(state)}
        if isinstance(value, Tensor):
            return {"_tensor": tensors.setdefault(value, len(tensors))}
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return type(value)(map(plain, value)) if type(value) in (list, tuple) else value

    tree = plain(module)
    arrays = [(as_numpy(t), isinstance(t, nn.Parameter), t.requires_grad) for t in tensors]
    return {"_kind": "torch_module", "tree": tree, "arrays": arrays}


@restores("torch_module")
def _module(tree: Any, arrays: list[tuple[np.ndarray, bool, bool]]) -> nn.Module:
    tensors = [
        nn.Parameter(torch.tensor(array), trains) if is_weight else torch.tensor(array)
        for array, is_weight, trains in arrays
    ]

    def built(value: Any) -> Any:
        if type(value) is not dict:
            return type(value)(map(built, value)) if type(value) in (list, tuple) else value
        if "_tensor" in value:
            return tensors[value["_tensor"]]
        if "_class" not in value:
            return {key: built(item) for key, item in value.items()}
        module = nn.Module.__new__(value["_class"])
        nn.Module.__init__(module)
        vars(module).update(built(value["_state"]))
        return module

    return built(tree)
