"""The ``lasso`` parameter: penalties that let a network ignore features."""

from collections.abc import Sequence
from typing import Any

import torch
from skorch.callbacks import Callback
from torch import Tensor

from ...nn._layers import FeatureLayer, LinearPath

# A feature's hidden weights serve every label at once, so they bear a higher price.
_GROUP_FACTOR = 3.0


class Lasso(Callback):
    """Adds the gradient of ``strength * (sum |linear weights| + 3 * sum_f |hidden weights of f|)``.

    ``gaps`` has, for each view, the mean number of steps between two that hold a feature. A sparse
    gradient visits a feature only in those steps, and charges it for the ones in between.
    """

    def __init__(self, layers: Sequence[FeatureLayer], strength: float, gaps: list[Tensor]) -> None:
        self.layers, self.strength, self.gaps = layers, strength, gaps

    @torch.no_grad()
    def on_grad_computed(self, *_: Any, **__: Any) -> None:
        for layer in self.layers:
            weights, gradient = layer.weight.detach(), layer.weight.grad
            if gradient is None:
                continue
            price: Tensor | float = 1.0
            if is_sparse := gradient.is_sparse:
                member, feature = gradient._indices()
                weights = weights.flatten(0, 1).index_select(0, member * weights.shape[1] + feature)
                gradient, price = gradient._values(), self.gaps[layer.view][feature, None]
            if isinstance(layer, LinearPath):
                signs = weights.sign()
                gradient.add_(signs.mul_(price) if is_sparse else signs, alpha=self.strength)
            else:
                factor = _GROUP_FACTOR * price / (weights.norm(dim=-1, keepdim=True) + 1e-6)
                gradient.addcmul_(weights, factor, value=self.strength)
