"""Bundles with one mini-column a view or an instance (Column Bundle, Fig. 2b, eqs. 8-9)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ._bundle import Bundle, BundleShape
from ._groups import Grid, Groups, Ragged
from ._layers import Dropout, FeatureLayer, Features
from ._random import RandomSource
from ._sparse import SparseRows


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
        The instances, bag after bag.
    sizes : int64 Tensor of shape (n_bags,)
        The number of instances in each bag.
    """

    instances: Features
    sizes: Tensor


def drop_features(batch: BagBatch, dropout: Dropout) -> BagBatch:
    """Drop a feature from all of a bag's instances or none, whatever their order."""
    x = batch.instances
    if not (dropout.training and dropout.rate):
        return batch
    bag_of = torch.repeat_interleave(batch.sizes, output_size=len(x))
    if isinstance(x, SparseRows):
        _, draw = (x.columns * len(batch.sizes) + bag_of[x.rows]).unique(return_inverse=True)
        return batch._replace(instances=x.scaled(dropout.mask(x.values)[draw]))
    keep = dropout.mask(x.new_empty(len(batch.sizes), x.shape[1]))
    return batch._replace(instances=x * keep[bag_of])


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
        """The first central (M, B, H) and mini-column (M, B, C, D) states."""
        reads = [read(view) for read, view in zip(self.reads, batch.views, strict=True)]
        to_central, to_column = torch.stack(reads, dim=2).split(self.sizes, dim=-1)
        groups = Grid(batch.present)
        return groups.mean(to_central).relu(), to_column.relu(), groups

    def forward(self, batch: ViewBatch) -> Tensor:
        return self.bundle(*self.enter(batch))[0]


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
        """The first central (M, B, H) and mini-column (M, I, D) states."""
        groups = Ragged(batch.sizes, len(batch.instances))
        central = self.read_bag(self._summary(batch.instances, groups)).relu()
        return central, self.read_instance(batch.instances).relu(), groups

    def _summary(self, x: Features, groups: Ragged) -> Features:
        if isinstance(x, SparseRows):
            if self.extremes:
                raise ValueError("The extremes of a bag need dense instances.")
            # A bag's instances are adjacent, so dropping the boundaries between them adds them up.
            ends = torch.nn.functional.pad(groups.sizes.cumsum(0), (1, 0))
            values = x.values / groups.sizes[groups.bag_of[x.rows]]
            return SparseRows(x.offsets[ends], x.columns, values)
        mean = groups.mean(x[None])[0]
        if not self.extremes:
            return mean
        low, high = -groups.maximum(-x[None])[0], groups.maximum(x[None])[0]
        return _SUMMARY_GAIN * torch.cat([mean, low, high], dim=-1)

    def forward(self, batch: BagBatch) -> Tensor:
        return self.bundle(*self.enter(batch))[0]
