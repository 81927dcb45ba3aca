"""Bundles with one mini-column per view or instance (Column Bundle, Fig. 2b, eqs. 8-9)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ._bundle import Bundle, BundleShape
from ._groups import Grid, Groups, Ragged, bag_groups
from ._layers import Dropout, FeatureLayer, Features
from ._pieces import Piece, Pieces
from ._random import RandomSource
from ._sparse import SparseRows

# Sparse pieces share a table of draws, as one for each bag and feature might not fit. It is prime.
_N_DRAWS = 1_000_003


class ViewBatch(NamedTuple):
    """Samples seen through several views.

    Attributes
    ----------
    views : list of Tensor or SparseRows, each of shape (n_samples, width)
        The features. Those of an absent view may be any finite numbers.
    present : bool Tensor of shape (n_samples, n_views)
        Which views each sample has.
    """

    views: list[Features]
    present: Tensor


class BagBatch(NamedTuple):
    """Bags, stacked without padding.

    Attributes
    ----------
    instances : Tensor or SparseRows of shape (n_instances, n_features)
        The instances, bag after bag. The estimators pass very many as pieces, made on demand.
    sizes : int64 Tensor of shape (n_bags,)
        The number of instances in each bag.
    """

    instances: Features | Pieces
    sizes: Tensor


def drop_features(batch: BagBatch, dropout: Dropout) -> BagBatch:
    """Drop a feature from all of a bag's instances or none, whatever their order."""
    x = batch.instances
    if not (dropout.training and dropout.rate):
        return batch
    if isinstance(x, Pieces):
        return batch._replace(instances=_drop_from_pieces(x, dropout))
    bag_of = torch.repeat_interleave(batch.sizes, output_size=len(x))
    if isinstance(x, SparseRows):
        _, draw = (x.columns * len(batch.sizes) + bag_of[x.rows]).unique(return_inverse=True)
        return batch._replace(instances=x.scaled(dropout.mask(x.values)[draw]))
    keep = dropout.mask(x.new_empty(len(batch.sizes), x.shape[1]))
    return batch._replace(instances=x * keep[bag_of])


def _drop_from_pieces(pieces: Pieces, dropout: Dropout) -> Pieces:
    """Drop features from pieces by masks drawn once, since a piece is read several times."""
    like, n_bags = pieces.read(pieces.plan[0]), len(pieces.sizes)
    if isinstance(like, SparseRows):
        keep = dropout.mask(like.values.new_empty(_N_DRAWS))
    else:
        keep = dropout.mask(like.new_empty(n_bags, like.shape[1]))

    def read(piece: Piece) -> Features:
        x, bag_of = pieces.read(piece), piece.bags.start + piece.groups.bag_of
        if isinstance(x, SparseRows):
            return x.scaled(keep[(x.columns * n_bags + bag_of[x.rows]) % _N_DRAWS])
        return x * keep[bag_of]

    return replace(pieces, read=read)


def drop_views(batch: ViewBatch, dropout: Dropout) -> ViewBatch:
    """In a share of the samples, hide any number of the views, but never the last one.

    Each such sample draws its own rate. At one fixed rate, a view among many is never seen alone.
    """
    present = batch.present
    if not (dropout.training and dropout.rate):
        return batch
    device, (n_samples, n_views) = present.device, present.shape
    generator = dropout.random.generator(device)
    draws = torch.rand(n_samples, n_views + 2, generator=generator, device=device)
    ranks, level, chance = draws.split([n_views, 1, 1], dim=1)
    # The root favours high rates: few views are the hard case.
    cut = level.sqrt().minimum((ranks * present).amax(dim=1, keepdim=True))
    return batch._replace(present=present & ((ranks >= cut) | (chance >= dropout.rate)))


class ViewBundle(nn.Module):
    """``c = relu(mean_i U_i x_i)`` and ``h_i = relu(W_i x_i)``, over the views that are present."""

    def __init__(
        self, shape: BundleShape, widths: Sequence[int], shared: bool, random: RandomSource
    ) -> None:
        super().__init__()
        self.sizes = [shape.hidden_size, shape.column_size]
        self.reads = nn.ModuleList(
            FeatureLayer(shape.n_members, width, sum(self.sizes), random, view=view)
            for view, width in enumerate(widths)
        )
        self.bundle = Bundle(shape, None if shared else len(widths), random)

    def enter(self, batch: ViewBatch) -> tuple[Tensor, Tensor, Groups]:
        """Return the first central (M, B, H) and mini-column (M, B, C, D) states."""
        reads = [read(view) for read, view in zip(self.reads, batch.views, strict=True)]
        to_central, to_column = torch.stack(reads, dim=2).split(self.sizes, dim=-1)
        groups = Grid(batch.present)
        return groups.mean(to_central).relu(), to_column.relu(), groups

    def forward(self, batch: ViewBatch) -> Tensor:
        return self.bundle.last_central(*self.enter(batch))


# At full size, three summaries of every feature drown out what the mini-columns find.
_SUMMARY_GAIN = 0.15


class BagBundle(nn.Module):
    """``c = relu(U mean_i x_i)`` and ``h_i = relu(W x_i)``; instances always share parameters.

    With ``extremes``, c also reads each feature's minimum and maximum over a dense bag,
    and all three are scaled down.
    """

    def __init__(
        self, shape: BundleShape, n_features: int, extremes: bool, random: RandomSource
    ) -> None:
        super().__init__()
        self.extremes = extremes
        n_summary = 3 * n_features if extremes else n_features
        self.read_bag = FeatureLayer(shape.n_members, n_summary, shape.hidden_size, random)
        self.read_instance = FeatureLayer(shape.n_members, n_features, shape.column_size, random)
        self.bundle = Bundle(shape, None, random)

    def enter(self, batch: BagBatch) -> tuple[Tensor, Tensor, Groups]:
        """Return the first central (M, B, H) and mini-column (M, I, D) states."""
        x = batch.instances.whole() if isinstance(batch.instances, Pieces) else batch.instances
        groups = bag_groups(batch.sizes, x.shape[0])
        return self.read_bag(self._summary(x, groups)).relu(), self.read_instance(x).relu(), groups

    def _summary(self, x: Features, groups: Ragged) -> Features:
        if isinstance(x, SparseRows):
            if self.extremes:
                raise ValueError("The extremes of a bag need dense instances.")
            return x.bag_means(groups)
        mean = groups.mean(x[None])[0]
        if not self.extremes:
            return mean
        low, high = -groups.maximum(-x[None])[0], groups.maximum(x[None])[0]
        return _SUMMARY_GAIN * torch.cat([mean, low, high], dim=-1)

    def forward(self, batch: BagBatch) -> Tensor:
        if not isinstance(batch.instances, Pieces):
            return self.bundle.last_central(*self.enter(batch))
        # What Bundle.forward computes, with the same dropout draws.
        dropout, central, keep = self.bundle.dropout, self._first_central(batch.instances), None
        mask_shape = (*central.shape[:2], self.read_instance.weight.shape[-1])
        if self.bundle.n_steps:
            keep, central = dropout.mask(central.new_empty(mask_shape)), dropout(central)
        *_, central = self._centrals(batch.instances, central, keep if self.training else None)
        dropout.mask(central.new_empty(mask_shape))
        return dropout(central)

    def shares(self, pieces: Pieces) -> Tensor:
        """Return each instance's share in the pooling, averaged over members, units and layers."""
        centrals = list(self._centrals(pieces, self._first_central(pieces), None))
        found = [
            pieces.shares(partial(self._columns, pieces, centrals[:depth], None), layer.pooling)
            for depth, layer in enumerate(self.bundle.steps())
        ]
        return torch.stack(found).mean(0)

    def _first_central(self, pieces: Pieces) -> Tensor:
        def summary(piece: Piece) -> Any:
            return self._summary(pieces.read(piece), piece.groups)

        if not self.extremes:
            # The layer is affine, so it may read the mean of each part of a bag apart.
            return pieces.mean(pieces.gather(lambda piece: self.read_bag(summary(piece)))).relu()
        mean, low, high = pieces.gather(lambda piece: summary(piece)[None]).chunk(3, dim=-1)
        parts = pieces.mean(mean), -pieces.parts.maximum(-low), pieces.parts.maximum(high)
        return self.read_bag(torch.cat(parts, dim=-1)[0]).relu()

    def _centrals(self, pieces: Pieces, first: Tensor, keep: Tensor | None) -> Iterator[Tensor]:
        """Yield the central state of each layer.

        No mini-column is kept, so each starts from layer 1.
        """
        centrals, depth = [first], torch.ones_like(first[..., :1])
        for layer in self.bundle.steps():
            yield centrals[-1]
            below = pieces, centrals[:-1], keep
            pooled = pieces.pool(partial(self._columns, *below), layer.pooling)
            central = layer.next_central(centrals[-1], pooled)
            if self.bundle.halting is not None:
                budget = pieces.mean(pieces.gather(partial(self._mean_budget, *below)))
                central, depth = centrals[-1].lerp(central, budget), depth + budget
            centrals.append(central)
        if self.bundle.halting is not None:
            self.bundle.halting.charge(depth[..., 0])
        yield centrals[-1]

    def _climb(
        self, pieces: Pieces, centrals: list[Tensor], keep: Tensor | None, piece: Piece
    ) -> tuple[Tensor, Tensor]:
        """Return a piece's mini-columns after these central states, and their budgets."""
        columns, halting = self.read_instance(pieces.read(piece)).relu(), self.bundle.halting
        if keep is not None:
            columns = columns * piece.groups.spread(keep[:, piece.bags])
        budget = torch.ones_like(columns[..., :1])
        for layer, central in zip(self.bundle.steps(), centrals, strict=False):
            moved = layer.next_columns(central[:, piece.bags], columns, piece.groups)
            if halting is not None:
                moved = columns.lerp(moved, budget := halting(budget, columns))
            columns = moved
        return columns, budget if halting is None else halting(budget, columns)

    def _columns(
        self, pieces: Pieces, centrals: list[Tensor], keep: Tensor | None, piece: Piece
    ) -> tuple[Tensor, Tensor | None]:
        """Return a piece's mini-columns after these central states, and their attention scores."""
        columns, _ = self._climb(pieces, centrals, keep, piece)
        layer = self.bundle.steps()[len(centrals)]
        if layer.pooling != "attention":
            return columns, None
        return columns, layer.attention_score(layer.attention_hidden(columns).tanh())

    def _mean_budget(
        self, pieces: Pieces, centrals: list[Tensor], keep: Tensor | None, piece: Piece
    ) -> Tensor:
        return piece.groups.mean(self._climb(pieces, centrals, keep, piece)[1])
