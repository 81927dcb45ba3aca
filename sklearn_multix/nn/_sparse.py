"""Batches of sparse rows, and their product with the weights of every member."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import embedding_bag


@dataclass(frozen=True)
class SparseRows:
    """A matrix in compressed rows, which the networks take in place of a dense batch.

    Parameters
    ----------
    offsets : int64 Tensor of shape (n_rows + 1,)
        Where each row starts in ``columns`` and ``values``.
    columns : int64 Tensor of shape (n_stored,)
        The column of each stored value. Repeats within a row add up.
    values : Tensor of shape (n_stored,)
        The stored values.
    """

    offsets: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def from_scipy(cls, matrix: Any) -> "SparseRows":
        """Copy a SciPy sparse matrix."""
        matrix = matrix.tocsr()
        return cls(
            torch.tensor(matrix.indptr, dtype=torch.int64),
            torch.tensor(matrix.indices, dtype=torch.int64),
            torch.tensor(matrix.data),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of rows, as the first size of a tensor gives it."""
        return (len(self),)

    def times(self, weight: Tensor, sparse_gradient: bool) -> Tensor:
        """Multiply by each member's weights: (M, n_features, k) gives (M, n_rows, k)."""
        return sparse_product(self, weight, sparse_gradient)

    def bag_means(self, bags: Any) -> "SparseRows":
        """Return a row for each of the ``Ragged`` bags, which is the mean of its instances."""
        # A bag's instances are adjacent, so dropping the boundaries between them adds them up.
        ends = torch.nn.functional.pad(bags.sizes.cumsum(0), (1, 0))
        values = self.values / bags.sizes[bags.bag_of[self.rows]]
        return SparseRows(self.offsets[ends], self.columns, values)

    def to(self, device: torch.device) -> "SparseRows":
        """Return the same rows on ``device``."""
        return SparseRows(*(part.to(device) for part in (self.offsets, self.columns, self.values)))

    def scaled(self, factors: Tensor) -> "SparseRows":
        """Return the same pattern, with each stored value multiplied by its factor."""
        return replace(self, values=self.values * factors)

    @cached_property
    def rows(self) -> Tensor:
        """The row of each stored value."""
        return torch.repeat_interleave(self.offsets.diff(), output_size=len(self.values))

    @cached_property
    def by_column(self) -> tuple[Tensor, Tensor, Tensor]:
        columns, order = self.columns.sort(stable=True)
        return columns, self.rows[order], self.values[order]


def sparse_product(x: SparseRows, weight: Tensor, sparse_gradient: bool) -> Tensor:
    """Return ``x @ weight[m]`` for each member: (B, d) and (M, d, k) give (M, B, k).

    A sparse gradient holds only the features that occur in ``x``.
    """
    # Each row is summed on its own, so single precision is already independent of the batch.
    return _SparseProduct.apply(weight, x, sparse_gradient).to(x.values.dtype)


def _sum_rows(tables: Tensor, indices: Tensor, starts: Tensor, values: Tensor) -> Tensor:
    members, size, width = tables.shape
    steps = torch.arange(members, device=tables.device)[:, None]
    sums = embedding_bag(
        (indices + steps * size).flatten(),
        tables.detach().reshape(-1, width),
        (starts + steps * len(indices)).flatten(),
        mode="sum",
        per_sample_weights=values.to(tables.dtype).repeat(members),
    )
    return sums.view(members, len(starts), width)


class _SparseProduct(torch.autograd.Function):
    """The gradient is the same sum over the transpose, far faster than embedding_bag's own."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, x: SparseRows, sparse_gradient: bool) -> Tensor:
        ctx.x, ctx.shape, ctx.sparse_gradient = x, weight.shape, sparse_gradient
        return _sum_rows(weight, x.columns, x.offsets[:-1], x.values)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None, None]:
        columns, rows, values = ctx.x.by_column
        members, n_features, _ = ctx.shape
        if ctx.sparse_gradient:
            features = columns.unique_consecutive()
        else:
            features = torch.arange(n_features, device=columns.device)
        gradient = _sum_rows(d_out, rows, torch.searchsorted(columns, features), values)
        if ctx.sparse_gradient:
            cells = torch.cartesian_prod(torch.arange(members, device=columns.device), features)
            gradient = torch.sparse_coo_tensor(
                cells.T.contiguous(),
                gradient.flatten(0, 1),
                ctx.shape,
                check_invariants=False,
                is_coalesced=True,
            )
        return gradient, None, None
