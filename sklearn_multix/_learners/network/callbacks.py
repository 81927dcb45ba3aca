"""What happens between batches and epochs."""

import math
from contextlib import ExitStack
from typing import Any

import torch
from skorch.callbacks import Callback
from torch import Tensor

from ..progress import Progress

Weights = dict[str, Tensor]

# The n-th update takes a share of 4 / (4 + n), so the mean rests on the last fifth of training.
_FORGETTING = 4
# Without halving, slighter gains in the loss are not worth more epochs.
_SMALLEST_GAIN = 1e-3


def learned_tensors(module: torch.nn.Module) -> Weights:
    """Return the weights that train, and running statistics such as a batch norm's."""
    buffers = {name: b for name, b in module.named_buffers() if b.is_floating_point()}
    return {name: w for name, w in module.named_parameters() if w.requires_grad} | buffers


class WeightAverage(Callback):
    """A running mean of the weights that forgets in proportion to its age.

    It smooths as a decaying learning rate would, without knowing when training will end. An
    update counts as ``step``, which is below 1 for a chunk that is too small to earn a whole one.
    """

    def __init__(self, weights: Weights, n_updates: float, interval: int, step: float) -> None:
        self.weights, self.n_updates, self.interval, self.step = weights, n_updates, interval, step

    def on_batch_end(self, net: Any, batch: Any = None, training: Any = None, **_: Any) -> None:
        # Counting down makes the last batch of an epoch one of those averaged.
        if training and net.batches_left_ % self.interval == 0:
            share = _FORGETTING / (_FORGETTING + self.n_updates / self.step)
            self.n_updates += self.step
            for name, weight in learned_tensors(net.module_).items():
                self.weights[name].lerp_(weight.detach(), share)

    def exchange(self, module: torch.nn.Module) -> None:
        """Give the module the weights held here, and hold its own."""
        for name, weight in learned_tensors(module).items():
            weight.data, self.weights[name] = self.weights[name], weight.data


class KeepBest(Callback):
    """Ends training with the weights of the epoch with the lowest validation loss."""

    def __init__(self) -> None:
        self.weights: Weights = {}

    def on_epoch_end(self, net: Any, *_: Any, **__: Any) -> None:
        if net.history[-1, "valid_loss_best"]:
            self.weights.clear()
            self.weights |= {n: w.detach().clone() for n, w in learned_tensors(net.module_).items()}

    def on_train_end(self, net: Any, *_: Any, **__: Any) -> None:
        net.module_.load_state_dict(self.weights, strict=False)


class Plateau(Callback):
    """Acts when the loss has not improved for ``patience`` epochs.

    The paper's schedule halves the learning rate each time and ends at the fourth halving.
    Otherwise the first plateau ends training. Nothing ends unless ``may_stop``.
    """

    def __init__(self, patience: int, halving: bool, may_stop: bool) -> None:
        self.patience, self.halving, self.may_stop = patience, halving, may_stop
        self.tolerance = 0 if halving else _SMALLEST_GAIN
        self.best, self.waited, self.n_plateaus = math.inf, 0, 0

    def on_epoch_end(self, net: Any, *_: Any, **__: Any) -> None:
        epoch = net.history[-1]
        loss = epoch.get("valid_loss", epoch["train_loss"])
        self.waited += 1
        if loss < self.best * (1 - self.tolerance):
            self.best, self.waited = loss, 0
        if self.waited < self.patience:
            return
        self.waited = 0
        self.n_plateaus += 1
        net.finished_ = self.may_stop and self.n_plateaus >= (4 if self.halving else 1)
        if self.halving:
            for group in net.optimizer_.param_groups:
                group["lr"] /= 2


class FlushTinyValues(Callback):
    """Zeroes decaying weights and moments before they become denormal, and so slow.

    Momentum needs about 250 steps to fall from the limit to the denormal range.
    """

    def __init__(self) -> None:
        self.n_steps = 0

    def on_batch_end(self, net: Any, batch: Any = None, training: Any = None, **_: Any) -> None:
        self.n_steps += bool(training)
        if not training or self.n_steps % 200:
            return
        for weight, state in net.optimizer_.state.items():
            for values in (weight.detach(), *state.values()):
                if isinstance(values, Tensor) and values.is_cpu and values.ndim:
                    values.masked_fill_(values.abs() < 1e-26, 0)


class Epochs(Callback):
    """Makes each epoch a stage of the fit's ``progress``, and ends training if that is stopped."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.stage = progress, ExitStack()

    def __reduce__(self) -> tuple[Any, ...]:
        # A Checkpoint may pickle the net in the midst of a stage.
        return Epochs, (self.progress,)

    def on_epoch_begin(self, net: Any, *_: Any, **__: Any) -> None:
        last = net.history[-2] if len(net.history) > 1 else {}
        losses = "".join(f", {key}={last[key]:.4g}" for key in last if key.endswith("_loss"))
        detail = f"{len(net.history)} of at most {net.max_epochs}{losses}"
        self.stage.enter_context(self.progress.stage("epoch", detail))

    def on_epoch_end(self, net: Any, *_: Any, **__: Any) -> None:
        self.stage.close()
        net.finished_ |= self.progress.is_stopped
