"""Training encoders together with the network that reads their features."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback, LRScheduler
from torch import nn

from ..._data.inputs import Inputs
from ...nn import BagBatch, RandomSource, ViewBatch
from .defaults import Rule
from .devices import send

_BATCH_ROWS, _MOST_INSTANCES = 32, 256
_WARM_UP_SHARE, _WEIGHT_DECAY = 0.1, 0.01
# The members would share the encoder and the held-out rows, and so differ little.
ENCODER_RULES: dict[str, Rule] = {
    "n_members": lambda problem, _: 1,
    "learning_rate": lambda problem, _: 1e-3,
    "input_dropout": lambda problem, _: 0.1,
    "dropout": lambda problem, _: 0.1,
}


def batch_size(inputs: Inputs) -> int:
    """Return a number of samples whose instances an encoder can take at once."""
    n_instances = inputs.source.shape[0] / len(inputs)
    return int(np.clip(_MOST_INSTANCES / n_instances, 2, _BATCH_ROWS))


class LiveFeatures:
    """Puts the encoders' present output into a batch, in place of their first features."""

    def __init__(self, inputs: Inputs, device: torch.device, seed: int) -> None:
        self.inputs, self.device, self.random = inputs, device, RandomSource(seed)
        self.feeds = [part.encoder.feed(part.samples) for part in inputs.trainable]

    @property
    def lengths(self) -> np.ndarray:
        """What each sample costs to encode."""
        pairs = zip(self.feeds, self.inputs.trainable, strict=True)
        lengths, offsets = sum(feed.lengths[part.rows] for feed, part in pairs), self.inputs.offsets
        return np.asarray(lengths if offsets is None else np.add.reduceat(lengths, offsets[:-1]))

    def batches(self, samples: np.ndarray) -> list[np.ndarray]:
        """Cut samples that are only scored into batches of like length."""
        samples = samples[np.argsort(self.lengths[samples], kind="stable")]
        return np.array_split(samples, math.ceil(len(samples) / batch_size(self.inputs)))

    def __call__(self, samples: np.ndarray, batch: Any) -> Any:
        if isinstance(batch, BagBatch):
            return batch._replace(instances=self._replaced(samples, [batch.instances])[0])
        if isinstance(batch, ViewBatch):
            return batch._replace(views=self._replaced(samples, list(batch.views)))
        return self._replaced(samples, [batch])[0]

    def _replaced(self, samples: np.ndarray, views: list[Any]) -> list[Any]:
        for feed, part in zip(self.feeds, self.inputs.trainable, strict=True):
            rows = part.rows[self.inputs.matrix_rows(samples)]
            if len(present := np.flatnonzero(feed.lengths[rows])):
                view, columns = _place(self.inputs, part.columns)
                cells = send(present[:, None], self.device), send(columns, self.device)
                found = feed(rows[present], self.device, self.random)
                views[view] = views[view].index_put(cells, found)
        return views


def _place(inputs: Inputs, columns: np.ndarray) -> tuple[int, np.ndarray]:
    """Return the view that holds these columns, and their positions in it."""
    if inputs.present is None:
        return 0, columns
    owns: list[Any] = [part.columns for part in inputs.parts]
    view = next(view for view, own in enumerate(owns) if columns[0] in own)
    return view, np.flatnonzero(np.isin(owns[view], columns))


class EncoderTraining(Callback):
    """Makes the encoders part of the network and of its optimiser, for as long as it trains.

    A pretrained encoder sets the number of epochs. Over those, every learning rate warms up and
    then falls to zero, unless the user has a schedule of their own.
    """

    def __init__(self, live: LiveFeatures, n_steps: int, settings: Mapping[str, Any]) -> None:
        self.encoders = [part.encoder for part in live.inputs.trainable]
        self.modules = nn.ModuleList(feed.module for feed in live.feeds).to(live.device)
        self.schedules = [encoder.schedule(n_steps) for encoder in self.encoders]
        self.settings, self.step = settings, 0
        n_epochs = max((schedule[1] for schedule in self.schedules if schedule), default=0)
        self.n_epochs = min(n_epochs, settings["max_epochs"])
        self.n_steps = self.n_epochs * n_steps

    def attach(self, network: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        network.add_module("trained_encoders", self.modules.train(network.training))
        own = self.settings["learning_rate"], self.settings["weight_decay"]
        for module, schedule in zip(self.modules, self.schedules, strict=True):
            rate, decay = (schedule[0], _WEIGHT_DECAY) if schedule else own
            for is_matrix in (True, False):
                trained = (w for w in module.parameters() if w.requires_grad)
                if some := [w for w in trained if (w.ndim > 1) == is_matrix]:
                    group = {"params": some, "lr": rate, "weight_decay": decay * is_matrix}
                    optimizer.add_param_group(group)
        self.rates = [group["lr"] for group in optimizer.param_groups]

    def detach(self, network: nn.Module) -> None:
        del network.trained_encoders
        for encoder in self.encoders:
            encoder.finish()

    def on_batch_begin(self, net: Any, batch: Any = None, training: Any = None, **_: Any) -> None:
        if not (training and self.n_steps) or self.settings["schedule"] != "constant":
            return
        if not any(isinstance(callback, LRScheduler) for _, callback in net.callbacks_):
            done = (self.step + 0.5) / self.n_steps
            share = min(done / _WARM_UP_SHARE, (1 - done) / (1 - _WARM_UP_SHARE))
            for group, rate in zip(net.optimizer_.param_groups, self.rates, strict=True):
                group["lr"] = rate * share
        self.step += 1
