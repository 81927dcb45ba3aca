"""Random numbers that leave torch's global generator alone, so that threads cannot race."""

import math

import torch
from torch import Tensor, nn


class RandomSource:
    """The private source of a network's initial weights and dropout masks.

    Parameters
    ----------
    seed : int, default=0
        Networks built from sources with the same seed are equal.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self._generators: dict[torch.device, torch.Generator] = {}

    def generator(self, device: torch.device) -> torch.Generator:
        """Return the generator for ``device``."""
        if device not in self._generators:
            self._generators[device] = torch.Generator(device).manual_seed(self.seed)
        return self._generators[device]

    def weights(self, *shape: int, deviation: float | None = None) -> nn.Parameter:
        """Return uniform weights, by default with Glorot's variance for the last two sizes."""
        if deviation is None:
            deviation = math.sqrt(2 / (shape[-2] + shape[-1]))
        bound = math.sqrt(3) * deviation
        # Single precision draws the same numbers whatever the default type is.
        draws = torch.empty(shape, dtype=torch.float32)
        draws.uniform_(-bound, bound, generator=self.generator(draws.device))
        return nn.Parameter(draws.to(torch.get_default_dtype()))

    def keep_mask(self, like: Tensor, rate: float) -> Tensor:
        """Return zeros at the given rate, and ``1 / (1 - rate)`` elsewhere."""
        # Four 16-bit draws from each 64-bit one: the generator is the slow part of dropout.
        words = torch.empty((like.numel() + 3) // 4, dtype=torch.int64, device=like.device)
        words.random_(-(2**63), None, generator=self.generator(like.device))
        draws = words.view(torch.int16)[: like.numel()].view(like.shape).to(like.dtype)
        return draws.ge_(round(rate * 2**16) - 2**15).div_(1 - rate)


class Unset(RandomSource):
    """Skips initialisation, for a network whose weights are about to be supplied."""

    def weights(self, *shape: int, deviation: float | None = None) -> nn.Parameter:
        return nn.Parameter(torch.empty(shape))
