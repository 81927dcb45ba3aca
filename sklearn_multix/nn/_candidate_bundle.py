"""A bundle with one mini-column for each candidate label of a sample."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ._bundle import Bundle, BundleShape
from ._groups import Grid
from ._layers import Dense, Features
from ._random import RandomSource
from ._sparse import SparseRows, sparse_product
from ._stack import can_fuse, fused_bundle


class CandidateBatch(NamedTuple):
    """Any batch, with candidate ``labels`` (B, K) and their ``evidence`` (B, K, F)."""

    inputs: Any
    labels: Tensor
    evidence: Tensor


class LabelTable(nn.Module):
    """A row of weights for each label, which starts at zero. Labels that came later have none."""

    sparse_gradient = False

    def __init__(self, n_members: int, n_labels: int, width: int, random: RandomSource) -> None:
        super().__init__()
        self.weight = random.weights(n_members, n_labels, width, deviation=0.0)

    def forward(self, labels: Tensor, dtype: torch.dtype) -> Tensor:
        """Look up (B, K) labels, and return their vectors as (M, B, K, width)."""
        flat, n_labels = labels.flatten(), self.weight.shape[1]
        if not self.training:
            is_known = (labels < n_labels)[..., None]
            return self.weight[:, labels.clamp(max=n_labels - 1)].to(dtype) * is_known
        offsets = torch.arange(len(flat) + 1, device=flat.device)
        one_hot = SparseRows(offsets, flat.clamp(max=n_labels - 1), (flat < n_labels).to(dtype))
        return sparse_product(one_hot, self.weight, self.sparse_gradient).unflatten(1, labels.shape)


class CandidateBundle(nn.Module):
    """From features x and K candidates to their logits (M, B, K).

    A mini-column starts from its candidate's evidence e_i, in place of a label embedding, which a
    label with three positives could not learn. Only the readout R has a row for each label::

        c = relu(W x)        h_i = relu(A e_i + V c)
        logit_i = Z . top(h_i) + a . e_i + R[label_i] . c

    Dropout acts on the readout alone, since the rest is small and shared by all the cells.
    """

    def __init__(
        self,
        shape: BundleShape,
        n_features: int,
        n_labels: int,
        n_evidence: int,
        random: RandomSource,
        reader: type[Dense] = Dense,
    ) -> None:
        super().__init__()
        M, H, D = shape.n_members, shape.hidden_size, shape.column_size
        self.read = reader(M, n_features, H, random, deviation=(2 / (n_features + H)) ** 0.5)
        self.readout = LabelTable(M, n_labels, H, random)
        self.evidence_to_column = Dense(M, n_evidence, D, random)
        self.central_to_column = Dense(M, H, D, random, bias=False, deviation=0.01)
        self.bundle = Bundle(shape, None, random)
        self.head = random.weights(M, D, 1)
        self.evidence_head = nn.Parameter(torch.zeros(M, n_evidence, 1))
        # Most candidates are wrong.
        self.head_bias = nn.Parameter(torch.full((M, 1, 1), -2.0))

    def forward(self, x: Features, labels: Tensor, evidence: Tensor) -> Tensor:
        central, cells = self.read(x).relu(), evidence.flatten(0, 1)
        rows = self.readout(labels, central.dtype)
        own = (rows * self.bundle.dropout(central)[:, :, None]).sum(-1)
        start = self.evidence_to_column(cells).unflatten(1, labels.shape)
        shift, head = self.central_to_column(central), self.head.to(cells.dtype).mT[:, None]
        if can_fuse(self.bundle, central):
            head = head.expand_as(start)
            _, shared = fused_bundle(self.bundle, central, start, shift, head, drops=False)
        else:
            first = (start + shift[:, :, None]).relu()
            *_, (_, columns) = self.bundle.states(central, first, Grid())
            shared = (columns * head).sum(-1)
        direct = cells @ self.evidence_head.to(cells.dtype) + self.head_bias
        return own + shared + direct.view(own.shape)
