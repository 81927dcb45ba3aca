"""Pooling over more instances than fit in memory, a piece at a time, and exactly.

Each part of a bag is pooled, and then the parts are. The backward pass computes a piece's states
again rather than keep them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ._groups import Ragged, bag_groups
from ._layers import Features
from ._random import RandomSource


class Piece(NamedTuple):
    """Some ``rows`` of a batch: whole ``bags`` or a part of one, with so many instances of each."""

    rows: slice
    bags: slice
    sizes: Tensor

    @property
    def groups(self) -> Ragged:
        return bag_groups(self.sizes, self.rows.stop - self.rows.start)


# The states (M, I, k) of a piece's instances and, for attention, their scores (M, I, 1).
States = Callable[[Piece], tuple[Tensor, Any]]


@dataclass(frozen=True)
class Pieces:
    """The instances of bags of these ``sizes``. ``read`` makes those of one piece."""

    read: Callable[[Piece], Features]
    plan: list[Piece]
    sizes: Tensor

    def __len__(self) -> int:
        return self.plan[-1].rows.stop

    def whole(self) -> Features:
        return self.read(Piece(slice(0, len(self)), slice(0, len(self.sizes)), self.sizes))

    @cached_property
    def parts(self) -> Ragged:
        """Which bag each part that :meth:`gather` lists belongs to."""
        counts = torch.zeros_like(self.sizes)
        for piece in self.plan:
            counts[piece.bags] += 1
        return Ragged(counts, sum(len(piece.sizes) for piece in self.plan))

    def gather(
        self, function: Callable[[Piece], Tensor], random: RandomSource | None = None
    ) -> Tensor:
        """Stack ``function`` of each piece as (M, parts, k).

        Any draws must come from ``random``.
        """

        def draws() -> tuple[Any, Any]:
            if random is None:
                return nullcontext(), nullcontext()
            generator = random.generator(self.sizes.device)
            return nullcontext(), _rewound(generator, generator.get_state())

        def recomputed(piece: Piece) -> Tensor:
            # The context holds the kernel's settings, such as its precision.
            job = partial(copy_context().run, function, piece)
            return checkpoint(job, use_reentrant=False, preserve_rng_state=False, context_fn=draws)

        run = recomputed if torch.is_grad_enabled() else function
        return torch.cat([run(piece) for piece in self.plan], dim=1)

    def mean(self, means: Tensor) -> Tensor:
        """Return each bag's mean, from the means of its parts."""
        sizes = torch.cat([piece.sizes for piece in self.plan])
        return self.parts.total(means * sizes[:, None]) / self.sizes[:, None]

    def pool(self, states_of: States, pooling: str, random: RandomSource | None = None) -> Tensor:
        """Pool each bag to (M, B, k), by "mean", "max", "log_mean_exp" or "attention"."""

        def of_parts(piece: Piece) -> Tensor:
            (states, scores), groups = states_of(piece), piece.groups
            if pooling == "attention":
                pooled = groups.total(groups.softmax(scores) * states)
                return torch.cat([pooled, groups.log_total_exp(scores)], dim=-1)
            if pooling == "log_mean_exp":
                return groups.log_total_exp(states)
            return groups.mean(states) if pooling == "mean" else groups.maximum(states)

        found, parts = self.gather(of_parts, random), self.parts
        if pooling == "attention":
            return parts.total(parts.softmax(found[..., -1:]) * found[..., :-1])
        if pooling == "log_mean_exp":
            return parts.log_total_exp(found) - self.sizes[:, None].to(found.dtype).log()
        return self.mean(found) if pooling == "mean" else parts.maximum(found)

    def shares(self, states_of: States, pooling: str) -> Tensor:
        """Return each instance's share in :meth:`pool`, averaged over members and units."""

        def rivals(piece: Piece) -> tuple[Tensor, None]:
            return states_of(piece)[pooling == "attention"], None

        top = self.pool(rivals, "max")

        def weights(piece: Piece) -> Tensor:
            gaps = rivals(piece)[0] - piece.groups.spread(top[:, piece.bags])
            if pooling == "attention":
                return gaps.exp()
            return (gaps == 0).to(gaps.dtype) if pooling == "max" else torch.ones_like(gaps)

        totals = self.parts.total(self.gather(lambda piece: piece.groups.total(weights(piece))))
        shares = (
            weights(piece) / piece.groups.spread(totals[:, piece.bags]) for piece in self.plan
        )
        return torch.cat([part.mean((0, -1)) for part in shares])


@contextmanager
def _rewound(generator: torch.Generator, earlier: Tensor) -> Iterator[None]:
    now = generator.get_state()
    generator.set_state(earlier)
    try:
        yield
    finally:
        generator.set_state(now)
