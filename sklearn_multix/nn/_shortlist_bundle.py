"""A bundle with one mini-column for each candidate label of a sample."""

from typing import Any, NamedTuple

from torch import Tensor, nn


class ShortlistBatch(NamedTuple):
    """Any batch, with candidate ``labels`` (B, K) and their ``evidence`` (B, K, F)."""

    inputs: Any
    labels: Tensor
    evidence: Tensor


class LabelTable(nn.Module):
    """A row of weights for each label."""

    sparse_gradient = False
