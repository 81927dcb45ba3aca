"""A fitted network, given columns that no earlier row used. Their weights start at zero."""

from dataclasses import replace

import numpy as np

from ..._data.scaling import scaled_width, with_columns
from ..._memory import check_fits
from ...nn._layers import FeatureLayer
from ...nn._random import Unset
from .design import MODULES
from .predictor import Network

# Training holds six copies of each weight.
_BYTES_A_WEIGHT = 24


def widened(network: Network, widths: list[int]) -> Network:
    """Return it for views of these ``widths``. What each "auto" means stays as it was."""
    before = [len(scaling["scale"]) for scaling in network.scalings]
    if not (counts := np.subtract(widths, before)).any():
        return network
    scalings = list(map(with_columns, network.scalings, counts))
    sizes = list(map(scaled_width, scalings))
    shapes = {"widths": sizes, "n_features": sum(sizes)}
    architecture = {key: shapes.get(key, value) for key, value in network.architecture.items()}
    module = MODULES[network.module](**architecture, random=Unset())
    check_fits(
        _BYTES_A_WEIGHT * sum(weight.numel() for weight in module.parameters()),
        f"Training on the {sum(widths):,} features that are in use by now",
        "Start again with a lower n_members or hidden_size, or hash to fewer columns.",
    )

    def wider(name: str, array: np.ndarray) -> np.ndarray:
        """Insert weights for new features.

        A layer reads the features and then their piecewise-linear codes, once or for each summary
        of a bag.
        """
        old, new = network.weights[name].shape, module.get_parameter(name).shape
        if old == new or array.shape[:2] != old[:2]:
            return array
        layer = module.get_submodule(name.rpartition(".")[0])
        view = layer.view if isinstance(layer, FeatureLayer) else 0
        at = np.arange(before[view], array.shape[1] + 1, sizes[view] - counts[view])
        return np.insert(array, at.repeat(counts[view]), 0, axis=1)

    def all_wider(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: wider(name, array) for name, array in arrays.items()}

    if (momentum := network.training["momentum"]) is not None:
        pairs = zip(network.weights, momentum["optimizer"], strict=True)
        moments = [{key: wider(name, array) for key, array in own.items()} for name, own in pairs]
        momentum = {**momentum, "weights": all_wider(momentum["weights"]), "optimizer": moments}
    return replace(
        network,
        architecture=architecture,
        weights=all_wider(network.weights),
        scalings=scalings,
        training={**network.training, "momentum": momentum},
        built={},
    )
