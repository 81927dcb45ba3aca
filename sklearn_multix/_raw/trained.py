"""The encoders that a network trains: a user's torch module, or a pretrained model.

Each is a private copy that one fit trains in place, before the fitted model is handed out.
"""

import copy
import math
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from .._duck import by_position
from .._stored import stored
from ..datasets._batching import ArrayBatcher, Batcher, encode_all
from ..datasets._encoder import PretrainedEncoder, backbone_of
from ..nn import _portable  # noqa: F401
from ..nn._feeding import Feed, FeedOfUpperLayers, Tunable

# A step size that suits models of 384 units. Wider ones need less.
_RATE_AT_384 = 2.5e-4
_FEWEST_STEPS, _EPOCHS = 300, (3, 10)


@stored("torch_encoder")
class TorchEncoder:
    """A ``module`` from a batch to (rows, features). Its ``batcher`` follows the first samples."""

    module: nn.Module
    batcher: ArrayBatcher

    @classmethod
    def of(cls, module: nn.Module, X: Any) -> "TorchEncoder":
        return cls(copy.deepcopy(module).cpu().float().eval(), ArrayBatcher.like(X))

    def reads(self, X: Any) -> bool:
        """Return whether the module takes the items of ``X`` as samples."""
        try:
            self._run(*self.batcher([by_position(X)[0]]).take(np.arange(1)))
        except ValueError:
            return False
        return True

    def transform(self, X: Any) -> np.ndarray:
        batches = self.batcher(X)
        # A first batch gives the width, even if its sample is missing.
        width = self._run(*batches.take(np.arange(1))).shape[1]
        return encode_all(batches, self._run, width, self.batcher.missing)

    fit_transform = transform

    def feed(self, X: Any) -> Feed:
        return Feed(self.module, *self.batcher(X))

    def schedule(self, n_steps: int) -> None:
        """Return None, since it trains at the network's own rate and for as many epochs."""

    def finish(self) -> None:
        self.module.cpu().eval().zero_grad()

    def _run(self, batch: np.ndarray) -> np.ndarray:
        try:
            found = _evaluate(self.module, batch)
        except (IndexError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(
                f"The encoder cannot read a batch of shape {batch.shape} and type {batch.dtype}: "
                f"{error}"
            ) from error
        if found.ndim != 2 or len(found) != len(batch):
            raise ValueError(
                f"The encoder turns a batch of shape {batch.shape} into {found.shape}, but must "
                "give (rows, features). End it with a pooling layer or torch.nn.Flatten()."
            )
        return found


@stored("tuned_encoder")
class TunedEncoder:
    """A ``pretrained`` encoder in which these ``weights`` have changed.

    Its embeddings are centred and scaled, so that the first ones had a mean variance of 1.
    """

    pretrained: PretrainedEncoder
    weights: dict[str, np.ndarray]
    built: list[tuple[Batcher, Tunable]] = field(default_factory=list, repr=False)

    def parts(self) -> tuple[Batcher, Tunable]:
        if not self.built:
            batcher, shared = backbone_of(self.pretrained)
            device = next(shared.parameters()).device
            module = Tunable(copy.deepcopy(shared), self.pretrained.n_features_out_)
            module = module.to(device, torch.float32)
            weights = {name: torch.tensor(array) for name, array in self.weights.items()}
            if strangers := module.load_state_dict(weights, strict=False).unexpected_keys:
                raise ValueError(
                    f"The encoder {self.pretrained.model!r} no longer has the weights "
                    f"{strangers[:3]}. Install the libraries of the fit, or fit again."
                )
            self.built.append((batcher, module))
        return self.built[0]

    def fit_transform(self, X: Any) -> np.ndarray:
        """Return the standardised embeddings, which before any training are those of the cache."""
        embeddings = self.pretrained.fit_transform(X)
        present = embeddings.any(axis=1, keepdims=True)
        centre = embeddings.sum(axis=0) / np.float32(max(present.sum(), 1))
        centred = (embeddings - centre) * present
        gain = 1 / np.sqrt(np.square(centred).mean(keepdims=True)[0].clip(1e-8))
        self.weights.update(centre=centre, gain=gain)
        return centred * gain

    def transform(self, X: Any) -> np.ndarray:
        (batcher, module), source = self.parts(), self.pretrained
        run = partial(_evaluate, module)
        return encode_all(batcher(X), run, source.n_features_out_, 0.0, source.batch_size)

    def feed(self, X: Any) -> Feed:
        batcher, module = self.parts()
        return FeedOfUpperLayers(module, *batcher(X))

    def schedule(self, n_steps: int) -> tuple[float, int]:
        """Return the learning rate and the number of epochs, given the steps of one epoch."""
        rate = _RATE_AT_384 * min(1, 384 / self.parts()[1].width) ** 2.3
        n_epochs = int(np.clip(math.ceil(_FEWEST_STEPS / n_steps), *_EPOCHS)) - (n_steps > 500)
        return self.pretrained.learning_rate or rate, self.pretrained.n_epochs or n_epochs

    def finish(self) -> None:
        module = self.parts()[1]
        module.zero_grad()
        trained = ((name, w) for name, w in module.named_parameters() if w.requires_grad)
        self.weights.update((name, w.detach().cpu().numpy()) for name, w in trained)


def torch_parts(step: Any) -> tuple[Batcher, nn.Module] | None:
    """Return a step's batcher and a copy of its module on the CPU, if it runs on torch."""
    if isinstance(step, TorchEncoder):
        return step.batcher, step.module
    if not isinstance(step, TunedEncoder | PretrainedEncoder):
        return None
    batcher, module = step.parts() if isinstance(step, TunedEncoder) else backbone_of(step)
    return batcher, copy.deepcopy(module).cpu().float().eval()


def _evaluate(module: nn.Module, *arrays: np.ndarray) -> np.ndarray:
    device = next((weight.device for weight in module.parameters()), None)
    with torch.no_grad():
        found = module(*(torch.tensor(array, device=device) for array in arrays))
    if not isinstance(found, torch.Tensor):
        raise TypeError(f"it gives a {type(found).__name__}, and not a tensor")
    return found.float().cpu().numpy()
