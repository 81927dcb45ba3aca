"""Which mini-columns belong to which sample: a fixed number each, or a bag of any size."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor


class Groups(ABC):
    """Reductions from the states of mini-columns to one (M, B, k) value a sample."""

    @abstractmethod
    def total(self, states: Tensor) -> Tensor: ...

    @abstractmethod
    def maximum(self, states: Tensor) -> Tensor: ...

    @abstractmethod
    def spread(self, values: Tensor) -> Tensor:
        """Return each sample's value, lined up with its mini-columns."""

    @abstractmethod
    def shares(self, weights: Tensor) -> Tensor:
        """Scale non-negative weights to add up to one within each sample."""

    @abstractmethod
    def mean(self, states: Tensor) -> Tensor: ...

    def softmax(self, scores: Tensor) -> Tensor:
        # The clamp only touches absent columns, whose scores the maximum leaves out.
        return self.shares((scores - self.spread(self.maximum(scores.detach()))).clamp(max=0).exp())


class Grid(Groups):
    """States are (M, B, C, k). ``present`` (B, C) leaves columns out; none at all pool to zero."""

    def __init__(self, present: Tensor | None = None) -> None:
        self.present = None if present is None else present[..., None]

    def total(self, states: Tensor) -> Tensor:
        return states.sum(2)

    def maximum(self, states: Tensor) -> Tensor:
        if self.present is None:
            return states.amax(2)
        largest = states.masked_fill(~self.present, -torch.inf).amax(2)
        return largest.masked_fill(~self.present.any(1), 0)

    def spread(self, values: Tensor) -> Tensor:
        return values[:, :, None]

    def shares(self, weights: Tensor) -> Tensor:
        if self.present is not None:
            weights = weights * self.present
        total = weights.sum(2, keepdim=True)
        return weights / total.masked_fill(total == 0, 1)

    def mean(self, states: Tensor) -> Tensor:
        if self.present is None:
            return states.mean(2)
        return self.total(states * self.shares(torch.ones_like(states[:1, :, :, :1])))


class Ragged(Groups):
    """States are (M, I, k), bag after bag with no padding. ``sizes`` (B,) adds up to I."""

    def __init__(self, sizes: Tensor, n_instances: int) -> None:
        self.sizes = sizes
        if torch.compiler.is_compiling():
            # ONNX cannot repeat, so an instance's bag is the number of bags that end before it.
            ends = sizes.new_zeros(n_instances + 1).scatter(0, sizes.cumsum(0), sizes.sign())
            self.bag_of = ends.cumsum(0)[:n_instances]
        else:
            self.bag_of = torch.repeat_interleave(sizes, output_size=n_instances)

    def _index(self, like: Tensor) -> Tensor:
        return self.bag_of[:, None].expand(len(like), -1, like.shape[-1])

    def _zeros(self, like: Tensor) -> Tensor:
        return like.new_zeros(len(like), self.sizes.shape[0], like.shape[-1])

    def total(self, states: Tensor) -> Tensor:
        return self._zeros(states).scatter_add(1, self._index(states), states)

    def maximum(self, states: Tensor) -> Tensor:
        # Starting from zeros would hand part of the gradient to the start when the maximum is 0.
        lowest = self._zeros(states).fill_(-torch.inf)
        return lowest.scatter_reduce(1, self._index(states), states, "amax")

    def spread(self, values: Tensor) -> Tensor:
        return values.gather(1, self._index(values))

    def shares(self, weights: Tensor) -> Tensor:
        return weights / self.spread(self.total(weights))

    def mean(self, states: Tensor) -> Tensor:
        return self.total(states) / self.sizes[:, None]

    def log_total_exp(self, states: Tensor) -> Tensor:
        largest = self.maximum(states.detach())
        return largest + self.total((states - self.spread(largest)).exp()).log()


def bag_groups(sizes: Tensor, n_instances: int) -> Ragged:
    """Return the quickest groups for bags of these sizes. An export takes any number of bags."""
    is_one = not torch.compiler.is_compiling() and len(sizes) == 1
    return (OneBag if is_one else Ragged)(sizes, n_instances)


class OneBag(Ragged):
    """Plain reductions, which are several times as fast as scattered ones."""

    def total(self, states: Tensor) -> Tensor:
        return states.sum(1, keepdim=True)

    def maximum(self, states: Tensor) -> Tensor:
        return states.amax(1, keepdim=True)

    def spread(self, values: Tensor) -> Tensor:
        return values.expand(-1, len(self.bag_of), -1)
