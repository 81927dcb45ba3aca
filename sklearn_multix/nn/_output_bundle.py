"""A bundle with one mini-column per output (Column Bundle, Fig. 2a)."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from ._bundle import Bundle, BundleShape
from ._groups import Grid
from ._layers import Dense, Features
from ._random import RandomSource
from ._stack import can_fuse, fused_bundle


class OutputBundle(nn.Module):
    """From features x to the top central state (M, B, H) and the columns' logits (M, B, O).

    The first layer is eqs. 5-6 for unshared columns, or eqs. 10-11 with label embeddings E::

        c = relu(W x)                         h_i = relu(V_i x)
        c = relu(W x + mean_i U E_i)          h_i = relu(W' E_i + V x)

    A label's logit is ``Z . h_i``, and a class's is ``Q_k . h_i`` for the column of its output.
    ``class_counts`` is empty for a label matrix, ``embedding_size=None`` leaves the columns
    unshared, and ``shared_head`` gives all labels the paper's one Z and bias. ``reader`` is
    the class of the layer that reads x.
    """

    column_of_class: Tensor

    def __init__(
        self,
        shape: BundleShape,
        n_features: int,
        n_outputs: int,
        class_counts: Sequence[int],
        embedding_size: int | None,
        shared_head: bool,
        random: RandomSource,
        reader: type[Dense] = Dense,
    ) -> None:
        super().__init__()
        M, H, D = shape.n_members, shape.hidden_size, shape.column_size
        self.shape = shape
        self.n_columns = len(class_counts) or n_outputs
        self.shared = embedding_size is not None
        n_read = H + (D if self.shared else self.n_columns * D)
        self.read = reader(M, n_features, n_read, random, deviation=(2 / (n_features + H)) ** 0.5)
        if embedding_size is not None:
            self.embeddings = random.weights(M, self.n_columns, embedding_size, deviation=0.5)
            self.embedding_to_central = Dense(M, embedding_size, H, random, bias=False)
            self.embedding_to_column = Dense(M, embedding_size, D, random, bias=False)
        self.bundle = Bundle(shape, None if self.shared else self.n_columns, random)
        n_heads = 1 if shared_head and not class_counts else n_outputs
        self.head = random.weights(M, n_heads, D, deviation=(1 if shared_head else 0.1) / D**0.5)
        self.head_bias = nn.Parameter(torch.zeros(M, 1, n_heads)) if shared_head else None
        counts = torch.tensor(class_counts, dtype=torch.int64)
        self.register_buffer("column_of_class", torch.repeat_interleave(counts), persistent=False)

    def start_from(self, features: Tensor) -> None:
        """Move the label embeddings towards (labels, k) ``features``, so that like labels meet."""
        if self.shared and len(features) > 1:
            size = min(self.embeddings.shape[-1], features.shape[1])
            own, given = self.embeddings.data[..., :size], features[:, :size]
            own.lerp_(given * own.std() / given.std().clamp(min=1e-6), 0.5).mul_(2**0.5)

    def forward(self, x: Features) -> tuple[Tensor, Tensor]:
        central, start, shift = self._enter(x)
        head = self.head.to(central.dtype)
        if start is not None and self._is_sigmoid and can_fuse(self.bundle, central):
            central, logits = fused_bundle(
                self.bundle, central, start, shift, head.expand_as(start)
            )
        else:
            central, columns = self.bundle(central, self._first_columns(start, shift), Grid())
            if not self._is_sigmoid:
                columns = columns[:, :, self.column_of_class]
            logits = (columns * head[:, None]).sum(-1)
        return central, logits if self.head_bias is None else logits + self.head_bias

    def states(self, x: Features) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the central (M, B, H) and mini-column (M, B, C, D) states of each layer."""
        central, start, shift = self._enter(x)
        return self.bundle.states(central, self._first_columns(start, shift), Grid())

    @property
    def _is_sigmoid(self) -> bool:
        return len(self.column_of_class) == 0

    def _enter(self, x: Features) -> tuple[Tensor, Tensor | None, Tensor]:
        """Return the first central state, and the columns' inputs from the embeddings and x."""
        read = self.read(x)
        H = self.shape.hidden_size
        central, shift = read.split([H, read.shape[-1] - H], dim=-1)
        if not self.shared:
            return central.relu(), None, shift
        embeddings = self.embeddings.to(read.dtype)
        central = central + self.embedding_to_central(embeddings.mean(1, keepdim=True))
        return central.relu(), self.embedding_to_column(embeddings), shift

    def _first_columns(self, start: Tensor | None, shift: Tensor) -> Tensor:
        if start is None:
            return shift.unflatten(-1, (self.n_columns, -1)).relu()
        return (start[:, None] + shift[:, :, None]).relu()
