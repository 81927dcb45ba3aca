"""A fitted network, given columns that no earlier row used. Their weights start at zero."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import nn

from ..._data.scaling import scaled_width, with_columns
from ..._data.used import with_zero_rows
from ..._memory import check_fits
from ...nn._random import Unset

# Training holds six copies of each weight.
_BYTES_A_WEIGHT = 24


def widened_state(build: Callable[..., nn.Module], state: Any, widths: list[int]) -> Any:
    """For views of these ``widths``. The "problem" stays, and with it what each "auto" means."""
    before = [len(scaling["scale"]) for scaling in state["scalings"]]
    counts = np.subtract(widths, before)
    scalings = list(map(with_columns, state["scalings"], counts))
    sizes = list(map(scaled_width, scalings))
    shapes = {"widths": sizes, "n_features": sum(sizes)}
    architecture = {key: shapes.get(key, value) for key, value in state["architecture"].items()}
    network = build(**architecture, random=Unset())
    check_fits(
        _BYTES_A_WEIGHT * sum(weight.numel() for weight in network.parameters()),
        f"Training on the {sum(widths):,} features that are in use by now",
        "Start again with a lower n_members or hidden_size, or hash to fewer columns.",
    )

    def wider(name: str, array: np.ndarray) -> np.ndarray:
        """A layer reads the features and then their ramps, once or for each summary of a bag."""
        old, new = state["weights"][name].shape, network.get_parameter(name).shape
        if old == new or array.shape[:2] != old[:2]:
            return array
        view = getattr(network.get_submodule(name.rpartition(".")[0]), "view", 0)
        at = np.arange(before[view], array.shape[1] + 1, sizes[view] - counts[view])
        return np.insert(array, at.repeat(counts[view]), 0, axis=1)

    def all_wider(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: wider(name, array) for name, array in arrays.items()}

    momentum, scarce = state["momentum"], state["scarce"]
    if momentum is not None:
        pairs = zip(state["weights"], momentum["optimizer"], strict=True)
        moments = [{key: wider(name, array) for key, array in own.items()} for name, own in pairs]
        momentum = {**momentum, "weights": all_wider(momentum["weights"]), "optimizer": moments}
    if scarce is not None:
        scarce = {**scarce, "coef": with_zero_rows(scarce["coef"], np.cumsum(before), counts)}
    return {
        **state,
        "architecture": architecture,
        "weights": all_wider(state["weights"]),
        "scalings": scalings,
        "momentum": momentum,
        "scarce": scarce,
    }
