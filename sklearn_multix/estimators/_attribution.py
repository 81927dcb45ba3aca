"""What a fitted Column Bundle does inside, found by running it on whole or altered batches."""

from functools import partial
from typing import Any

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor, nn

from .._data.inputs import Inputs
from .._data.ramps import with_ramps
from .._data.scaling import Scaling
from .._learners.network.predictor import Network, mean_logits
from ..nn import BagBatch, SparseRows, ViewBatch
from ..nn._pieces import Pieces

_NO_VIEWS = "This model has no views. Fit it with views=... to compare them."


def attention_weights(network: Network, inputs: Inputs) -> np.ndarray | list[np.ndarray]:
    if inputs.kind == "matrix":
        raise ValueError(_NO_VIEWS)
    if network.architecture["n_layers"] == 1:
        raise ValueError(
            "A network of one layer has no attention weights. Fit it with n_layers=2 or more."
        )

    def shares(module: Any, batch: ViewBatch | BagBatch) -> Tensor:
        if isinstance(batch, BagBatch) and isinstance(batch.instances, Pieces):
            return module.input_bundle.shares(batch.instances)
        central, columns, groups = module.input_bundle.enter(batch)
        bundle = module.input_bundle.bundle
        layers = zip(bundle.steps(), bundle.states(central, columns, groups), strict=False)
        found = [layer.shares(state, groups).mean((0, -1)) for layer, (_, state) in layers]
        return torch.stack(found).mean(0)

    weights = np.concatenate(network.evaluate(inputs, shares))
    return weights if inputs.offsets is None else np.split(weights, inputs.offsets[1:-1])


def instance_scores(network: Network, bags: Inputs) -> list[np.ndarray]:
    assert bags.offsets is not None
    alone = bags.one_instance_a_bag()
    probabilities = network.probabilities(mean_logits(alone.source, network, alone))
    return np.split(probabilities, bags.offsets[1:-1])


def view_contributions(network: Network, inputs: Inputs) -> np.ndarray:
    if inputs.kind != "views":
        raise ValueError(_NO_VIEWS)

    def whole_and_blanked(module: nn.Module, batch: ViewBatch) -> Tensor:
        batches = [batch, *(_blank(batch, *pair) for pair in enumerate(network.scalings))]
        return torch.stack([module(altered).mean(0) for altered in batches], dim=1)

    logits = np.concatenate(network.evaluate(inputs, whole_and_blanked))
    log_odds = logit(network.probabilities(logits.reshape(-1, logits.shape[2]))).reshape(
        logits.shape
    )
    return log_odds[:, :1] - log_odds[:, 1:]


def layers_used(network: Network, inputs: Inputs) -> dict[str, Any]:
    if network.training["problem"]["n_labels"]:
        raise ValueError(
            "Under a shortlist the labels have no mini-columns of their own. "
            "Fit with shortlist=None to see their layers."
        )
    used: dict[str, Any] = {
        f"{side}s": np.concatenate(network.evaluate(inputs, partial(_layers_taken, side)))
        for side in ("input", "output")
        if any(name.startswith(f"{side}_bundle.") for name in network.weights)
    }
    if inputs.present is not None:
        used["inputs"] *= inputs.present
    if inputs.offsets is not None:
        used["inputs"] = np.split(used["inputs"], inputs.offsets[1:-1])
    return used


def _layers_taken(side: str, module: Any, batch: Any) -> Tensor:
    columns = module.hidden_states(batch)[f"{side}_columns"]
    halting = module.get_submodule(f"{side}_bundle").bundle.halting
    if halting is None:
        return torch.full_like(columns[0][0, ..., 0], len(columns))
    return halting.count(columns).mean(0)


def _blank(batch: ViewBatch, view: int, scaling: Scaling) -> ViewBatch:
    # Marking the view absent would also raise the others' share of the mean, and so credit a
    # useless view with holding them back.
    views, features = list(batch.views), batch.views[view]
    if isinstance(features, SparseRows):
        views[view] = features.scaled(torch.zeros_like(features.values))
    else:
        blank = with_ramps(np.zeros((1, len(scaling["scale"]))), scaling["ramps"])
        views[view] = features.new_tensor(blank).expand_as(features)
    return batch._replace(views=views)
