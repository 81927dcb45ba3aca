"""The recurrent core of a Column Bundle (Pham, Tran and Venkatesh, eqs. 1-4)."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ._groups import Groups
from ._halting import Halting
from ._layers import Dense, Dropout, close_gates, highway
from ._product import affine
from ._random import RandomSource


@dataclass(frozen=True)
class BundleShape:
    """The sizes and options that input and output bundles have in common."""

    n_members: int
    hidden_size: int
    column_size: int
    n_layers: int
    share_layers: bool
    pooling: str
    dropout: float
    adaptive_depth: bool = False


class BundleLayer(nn.Module):
    """One simultaneous update of the central column c and the mini-columns h_i.

    Each column is a highway unit, whose candidate (eqs. 1, 2) and gate (eqs. 3, 4) come from::

        central:  W c + sum_i U_i (a_i * h_i)
        mini:     W_i h_i + V_i c

    The paper's mean is a_i = 1/C. Max pooling gives each unit to the column where it is largest,
    and attention is a_i = softmax_i(w . tanh(A h_i)). ``n_columns=None`` shares U, W and V.
    """

    def __init__(self, shape: BundleShape, n_columns: int | None, random: RandomSource) -> None:
        super().__init__()
        M, H, D = shape.n_members, shape.hidden_size, shape.column_size
        self.pooling = shape.pooling
        self.shared = n_columns is None
        C = n_columns or 1
        self.central = Dense(M, H + C * D, 2 * H, random, deviation=(H + D / 2) ** -0.5)
        self.broadcast = Dense(M, H, C * 2 * D, random, deviation=(H + D) ** -0.5)
        self.column_weight = random.weights(M, *([] if self.shared else [C]), D, 2 * D)
        close_gates(self.central, H, shape.n_layers)
        close_gates(self.broadcast, D, shape.n_layers)
        if self.pooling == "attention":
            self.attention_hidden = Dense(M, D, D, random)
            self.attention_score = Dense(M, D, 1, random, bias=False)

    def forward(self, central: Tensor, columns: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
        return (
            self.next_central(central, self.pool(columns, groups)),
            self.next_columns(central, columns, groups),
        )

    def pool(self, columns: Tensor, groups: Groups) -> Tensor:
        """Return what U multiplies: the pooled state, or all the weighted states side by side."""
        if self.shared and self.pooling != "attention":
            return groups.mean(columns) if self.pooling == "mean" else groups.maximum(columns)
        weighted = self.shares(columns, groups) * columns
        return groups.total(weighted) if self.shared else weighted.flatten(2)

    def shares(self, columns: Tensor, groups: Groups) -> Tensor:
        if self.pooling == "attention":
            scores = self.attention_score(self.attention_hidden(columns.flatten(1, -2)).tanh())
            return groups.softmax(scores.view(*columns.shape[:-1], 1))
        if self.pooling == "max":
            largest = columns == groups.spread(groups.maximum(columns))
            return groups.shares(largest.to(columns.dtype))
        return groups.shares(torch.ones_like(columns[..., :1]))

    def next_central(self, central: Tensor, pooled: Tensor) -> Tensor:
        return highway(central, self.central(torch.cat([central, pooled], dim=-1)))

    def next_columns(self, central: Tensor, columns: Tensor, groups: Groups) -> Tensor:
        weight, drive = self.column_weight, self.broadcast(central)
        if self.shared:
            own = affine(columns.flatten(1, -2), weight, None).view(*columns.shape[:-1], -1)
            return highway(columns, own + groups.spread(drive))
        own = torch.einsum("mbci,mcio->mbco", columns, weight.to(columns.dtype))
        return highway(columns, own + drive.view(own.shape))


class Bundle(nn.Module):
    """Layers 2 to T of a bundle, tied or untied, with dropout before and after them.

    The mini-columns of a sample share a dropout mask, so it does not depend on their order.
    """

    def __init__(self, shape: BundleShape, n_columns: int | None, random: RandomSource) -> None:
        super().__init__()
        self.n_steps = shape.n_layers - 1
        n_distinct = min(1, self.n_steps) if shape.share_layers else self.n_steps
        self.layers = nn.ModuleList(
            BundleLayer(shape, n_columns, random) for _ in range(n_distinct)
        )
        self.dropout = Dropout(shape.dropout, random)
        self.halting = (
            Halting(shape.n_members, n_columns, shape.column_size, shape.n_layers)
            if shape.adaptive_depth and self.n_steps
            else None
        )

    def steps(self) -> list[BundleLayer]:
        layers = [layer for layer in self.layers if isinstance(layer, BundleLayer)]
        return [layers[step % len(layers)] for step in range(self.n_steps)]

    def states(
        self, central: Tensor, columns: Tensor, groups: Groups
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the central and mini-column states of layers 1 to T."""
        yield central, columns
        if self.halting is not None:
            yield from self._until_halted(self.halting, central, columns, groups)
            return
        for layer in self.steps():
            central, columns = layer(central, columns, groups)
            yield central, columns

    def _until_halted(
        self, halting: Halting, central: Tensor, columns: Tensor, groups: Groups
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the states.

        The central column moves by its mini-columns' mean budget, and so halts with the last of
        them.
        """
        budget, depth = torch.ones_like(columns[..., :1]), torch.ones_like(central[..., :1])
        for layer in self.steps():
            budget = halting(budget, columns)
            if torch.compiler.is_compiling() or budget.any():
                mean = groups.mean(budget)
                to_central, to_columns = layer(central, columns, groups)
                central, columns = central.lerp(to_central, mean), columns.lerp(to_columns, budget)
                depth = depth + mean
            yield central, columns
        halting.charge(depth[..., 0])

    def forward(self, central: Tensor, columns: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
        if self.n_steps:
            central, columns = self._drop(central, columns, groups)
            central, columns = deque(self.states(central, columns, groups), maxlen=1).pop()
        return self._drop(central, columns, groups)

    def last_central(self, central: Tensor, columns: Tensor, groups: Groups) -> Tensor:
        """Return the central state of ``forward``, without the last mini-columns, which it never
        reads.
        """
        if self.halting is not None or not self.n_steps:
            return self(central, columns, groups)[0]
        (central, columns), (*lower, last) = self._drop(central, columns, groups), self.steps()
        for layer in lower:
            central, columns = layer(central, columns, groups)
        central = last.next_central(central, last.pool(columns, groups))
        return self._drop(central, columns, groups)[0]

    def _drop(self, central: Tensor, columns: Tensor, groups: Groups) -> tuple[Tensor, Tensor]:
        if not (self.training and self.dropout.rate):
            return central, columns
        keep = self.dropout.mask(central.new_empty(*central.shape[:2], columns.shape[-1]))
        return self.dropout(central), columns * groups.spread(keep)
