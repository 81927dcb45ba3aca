"""Which instances and views a prediction rests on.

Scores and contributions come from running the fitted network on altered batches.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.special import logit
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from .._data.ramps import with_ramps
from .._data.scaling import Scaling
from ..nn import BagBatch, SparseRows, ViewBatch
from ..nn._pieces import Pieces


class AttentionMixin:
    """Gives a bundle over bags or views ``attention_weights``."""

    def attention_weights(self: Any, X: Any) -> np.ndarray | list[np.ndarray]:
        """Each instance's or view's share in the pooling, averaged over members and layers.

        With ``pooling="attention"`` these are the softmax weights. With "max" they are the shares
        of units in which each is the largest, and with "mean" they are equal. All labels share
        them; :func:`~sklearn_multix.inspection.explain` gives the credit for one label.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_views), or list of ndarray of shape (n_instances,)
            A sample's weights add up to one. Views are in the order of ``views_``, and an absent
            one gets zero.
        """
        inputs = self._inputs_of(X)
        if inputs.kind == "matrix":
            raise ValueError("This model has no views. Fit it with views=... to compare them.")
        if self._state["architecture"]["n_layers"] == 1:
            raise ValueError("A bundle of one layer pools nothing. Fit it with n_layers=2 or more.")

        def shares(network: Any, batch: ViewBatch | BagBatch) -> Tensor:
            if isinstance(batch, BagBatch) and isinstance(batch.instances, Pieces):
                return network.input_bundle.shares(batch.instances)
            central, columns, groups = network.input_bundle.enter(batch)
            bundle = network.input_bundle.bundle
            layers = zip(bundle.steps(), bundle.states(central, columns, groups), strict=False)
            found = [layer._shares(state, groups).mean((0, -1)) for layer, (_, state) in layers]
            return torch.stack(found).mean(0)

        weights = np.concatenate(self._evaluate(inputs, shares))
        return weights if inputs.offsets is None else np.split(weights, inputs.offsets[1:-1])


class InstanceScoresMixin:
    """Gives a network over bags ``instance_scores``."""

    def instance_scores(self: Any, X: Any) -> list[np.ndarray]:
        """Which instances carry which label: the probabilities of each, alone in a bag.

        This suits labels that one instance can cause. A model that has seen only large bags
        still ranks the instances, but its scores for them are not calibrated.

        Parameters
        ----------
        X : sequence of bags
            As in :meth:`fit`.

        Returns
        -------
        list of ndarray of shape (n_instances, n_outputs)
            One array a bag. The columns are those of :meth:`predict_proba`, side by side if it
            gives a list.
        """
        bags = self._inputs_of(X)
        scores = self._scores(replace(bags, offsets=np.arange(bags.offsets[-1] + 1)))
        probabilities = self._outputs.probabilities(scores, self._state["link"])
        return np.split(probabilities, bags.offsets[1:-1])


class ViewContributionsMixin:
    """Gives a network over views ``view_contributions``."""

    def view_contributions(self: Any, X: Any) -> np.ndarray:
        """How far each view moves each output's log-odds, compared with a blank view.

        A blank view holds the training means where the model centres the features, and zeros
        where it does not. Views that repeat each other each contribute little.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_views, n_outputs)
            Positive where the view speaks for the output, and zero where it is absent. Views are
            in the order of ``views_``. Outputs are the columns of :meth:`predict_proba`, side by
            side if it gives a list.
        """
        check_is_fitted(self)
        if self.views_ is None:
            raise ValueError("This model has no views. Fit it with views=... to compare them.")

        def whole_and_blanked(network: nn.Module, batch: ViewBatch) -> Tensor:
            batches = [
                batch,
                *(_blank(batch, *pair) for pair in enumerate(self._state["scalings"])),
            ]
            return torch.stack([network(altered).mean(0) for altered in batches], dim=1)

        scores = np.concatenate(self._evaluate(self._inputs_of(X), whole_and_blanked))
        flat = self._outputs.probabilities(scores.reshape(-1, scores.shape[2]), self._state["link"])
        log_odds = logit(flat).reshape(scores.shape)
        return log_odds[:, :1] - log_odds[:, 1:]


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
