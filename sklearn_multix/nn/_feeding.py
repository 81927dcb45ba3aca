"""Running an encoder on raw samples while it trains."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from . import _kernel
from ._random import RandomSource

# Lower layers hold what any task needs, so training them gains little.
_FROZEN_SHARE = 1 / 3
_MOST_CACHED_BYTES = 2**30


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return _kernel.uses_bfloat16()


class Feed:
    """Gives the ``module``'s features for any rows. ``take`` gives its arguments as arrays."""

    def __init__(self, module: nn.Module, take: Callable[..., Any], lengths: np.ndarray) -> None:
        self.module, self.take, self.lengths = module, take, lengths

    def __call__(self, rows: np.ndarray, device: torch.device, random: RandomSource) -> Tensor:
        arguments = [torch.tensor(array, device=device) for array in self.take(rows)]
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
            return self._run(rows, arguments, random).float()

    def _run(self, rows: np.ndarray, arguments: list[Tensor], random: RandomSource) -> Tensor:
        with _PrivateDropout(random):
            return self.module(*arguments)


class _PrivateDropout(TorchFunctionMode):
    """Draws a module's dropout from the fit's own generator, so that its seed fixes the result."""

    _OF_CHANNELS = (functional.dropout1d, functional.dropout2d, functional.dropout3d)

    def __init__(self, random: RandomSource) -> None:
        super().__init__()
        self.random = random

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_dropout = func is functional.dropout or func in self._OF_CHANNELS
        if not (is_dropout and kwargs["training"] and 0 < kwargs["p"] < 1):
            return func(*args, **kwargs)
        x = args[0]
        like = x if func is functional.dropout else x[:, :, *[slice(1)] * (x.ndim - 2)]
        return x * self.random.keep_mask(like.detach(), kwargs["p"])


class Tunable(nn.Module):
    """A pretrained ``backbone`` in which only the upper layers train.

    Its layers are its largest ``ModuleList``. Dropout stays off, and batch statistics fixed. The
    embeddings come out as ``(embedding - centre) * gain``.
    """

    centre: Tensor
    gain: Tensor

    def __init__(self, backbone: nn.Module, n_features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(n_features))
        self.register_buffer("gain", torch.ones(1))
        self.backbone = backbone.eval()
        lists = {n: m for n, m in backbone.named_modules() if isinstance(m, nn.ModuleList)}
        sizes = {name: sum(w.numel() for w in part.parameters()) for name, part in lists.items()}
        self.path = max(sizes, key=sizes.__getitem__, default=None)
        layers = lists[self.path] if self.path else nn.ModuleList([backbone])
        self.n_frozen = int(_FROZEN_SHARE * len(layers))
        first = next(layers[self.n_frozen].parameters())
        trains = False
        for weight in backbone.parameters():
            weight.requires_grad_(trains := trains or weight is first)
        self.width = max(min(w.shape[:2]) for w in layers[-1].parameters() if w.ndim > 1)

    def train(self, mode: bool = True) -> Self:
        return self

    def forward(self, *arguments: Tensor) -> Tensor:
        return (self.backbone(*arguments) - self.centre) * self.gain

    @property
    def layers(self) -> Any:
        return self.backbone.get_submodule(self.path or "")

    @contextmanager
    def above(self, states: Tensor) -> Iterator[None]:
        """Skip the frozen layers, whose output is known to be these ``states``."""
        layers, path = self.layers, str(self.path)
        hook = layers[self.n_frozen].register_forward_pre_hook(lambda _, a: (states, *a[1:]))
        self.backbone.set_submodule(path, layers[self.n_frozen :])
        try:
            yield
        finally:
            self.backbone.set_submodule(path, layers)
            hook.remove()


class FeedOfUpperLayers(Feed):
    """Keeps what a transformer's frozen layers make of each row, so that they run once."""

    module: Tunable

    def __init__(self, module: Tunable, take: Callable[..., Any], lengths: np.ndarray) -> None:
        super().__init__(module, take, lengths)
        self.states: dict[int, Tensor] = {}
        self.room = _MOST_CACHED_BYTES if module.n_frozen else 0
        self.is_checked = False

    def _run(self, rows: np.ndarray, arguments: list[Tensor], random: RandomSource) -> Tensor:
        if all(row in self.states for row in rows.tolist()):
            return self._from_states(rows, arguments)
        if self.room <= 0:
            return self.module(*arguments)
        seen: list[Any] = []
        layer = self.module.layers[self.module.n_frozen]
        with layer.register_forward_pre_hook(lambda _, given: seen.extend(given[:1])):
            found = self.module(*arguments)
        # Only a sequence of tokens is kept. A map of pixels is larger than it is costly.
        self.room *= len(seen) == 1 and seen[0].ndim == 3
        for row, states in zip(rows.tolist(), seen[0] if self.room else (), strict=False):
            is_text = len(arguments) > 1
            self.states[row] = states.detach()[: self.lengths[row] if is_text else None].half()
            self.room -= self.states[row].nbytes
        if self.states and not self.is_checked:
            self._check(rows, arguments, found)
        return found

    def _from_states(self, rows: np.ndarray, arguments: list[Tensor]) -> Tensor:
        states = nn.utils.rnn.pad_sequence([self.states[row] for row in rows.tolist()], True)
        with self.module.above(states.float()):
            return self.module(*arguments)

    @torch.no_grad()
    def _check(self, rows: np.ndarray, arguments: list[Tensor], found: Tensor) -> None:
        """Check that the layers can run apart.

        A model that hands on more than states must run whole.
        """
        try:
            self.is_checked = (
                self._from_states(rows, arguments) - found
            ).abs().mean().item() < 0.02
        except (IndexError, RuntimeError, TypeError, ValueError):
            self.is_checked = False
        if not self.is_checked:
            self.states, self.room = {}, 0
