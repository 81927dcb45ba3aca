"""A bundle whose depth varies by sample: the cost of a layer, and the layers that were used."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._learners.network.defaults import Problem, Settings
from .._learners.network.estimator import Network
from .._learners.network.outputs import Target
from .._model.parameters import NON_NEGATIVE, estimator_class
from ..nn._halting import Halting


@estimator_class
class AdaptiveDepth(Network):
    adaptive_depth: bool = False
    ponder_cost: float = 1e-3

    _parameter_constraints = {"adaptive_depth": ["boolean"], "ponder_cost": [NON_NEGATIVE]}

    def layers_used(self, X: Any) -> dict[str, Any]:
        """How many layers each mini-column takes for each sample, averaged over the members.

        A sample's central column goes on until the last of its mini-columns has halted. Without
        ``adaptive_depth``, they all take ``n_layers``.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            As in :meth:`fit`.

        Returns
        -------
        dict
            "inputs", for views or bags: an array (n_samples, n_views) with 0 for an absent view,
            or a list of arrays (n_instances,). "outputs", for a matrix or several targets: an
            array (n_samples, n_targets).
        """
        if getattr(self, "shortlist_", None):
            raise ValueError(
                "Under a shortlist the labels have no mini-columns of their own. "
                "Fit with shortlist=None to see their layers."
            )
        inputs, used = self._inputs_of(X), dict[str, Any]()
        for side in ("input", "output"):
            if any(name.startswith(f"{side}_bundle.") for name in self._state["weights"]):
                chunks = self._evaluate(inputs, partial(_layers_taken, side))
                used[f"{side}s"] = np.concatenate(chunks)
        if inputs.present is not None:
            used["inputs"] *= inputs.present
        if inputs.offsets is not None:
            used["inputs"] = np.split(used["inputs"], inputs.offsets[1:-1])
        return used

    def _objective(
        self, network: Any, batch: Any, target: Target, problem: Problem, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        losses, scores = super()._objective(network, batch, target, problem, settings)
        # A row's loss is a sum over its targets, so the cost is too.
        cost = self.ponder_cost * (len(problem.class_counts) or problem.n_outputs)
        for part in network.modules() if self.adaptive_depth else ():
            if isinstance(part, Halting):
                losses = losses + cost * target.mean(part.collect())
        return losses, scores

    def _check_unchanged(self, architecture: dict[str, Any]) -> None:
        # A model of an earlier release does not record that its depth is fixed.
        self._state["architecture"].setdefault("adaptive_depth", False)
        super()._check_unchanged(architecture)


def _layers_taken(side: str, network: Any, batch: Any) -> Tensor:
    columns = network.hidden_states(batch)[f"{side}_columns"]
    halting = getattr(network, f"{side}_bundle").bundle.halting
    if halting is None:
        return torch.full_like(columns[0][0, ..., 0], len(columns))
    return halting.count(columns).mean(0)
