"""Pretrained models as torch modules from a batch of tensors to embeddings of unit length."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize


class TextBackbone(nn.Module):
    """A sentence-transformers model, with its own pooling."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        found = self.model({"input_ids": ids, "attention_mask": mask})
        return normalize(found["sentence_embedding"].float())


class ImageBackbone(nn.Module):
    """A transformer's first token beside its mean patch, or the mean of a convolution's map."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        # CLIP and its kin also hold a model of text.
        self.model = dict(model.named_children()).get("vision_model", model)

    def forward(self, pixels: Tensor) -> Tensor:
        states = self.model(pixel_values=pixels).last_hidden_state.float()
        if states.ndim == 4:
            return normalize(states.mean((2, 3)))
        return normalize(torch.cat([states[:, 0], states[:, 1:].mean(1)], dim=1))
