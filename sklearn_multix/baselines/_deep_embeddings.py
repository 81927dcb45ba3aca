"""CPLST and FaIE with a network in place of their ridge regression."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._data.mapped import rows_in_memory
from .._data.scaling import apply_scaling, fit_scaling
from .._data.typical import subsample
from .._learners.base import Examples
from .._learners.label_space import latent_count, mean_filled, positive_rates
from .._learners.network.defaults import Problem, Settings
from .._learners.network.outputs import Target
from .._model.parameters import estimator_class
from ..nn import SparseRows
from ..nn._layers import Features
from ..nn._sparse import sparse_product
from ._embeddings import Embedding, cplst_embedding, faie_embedding
from ._feedforward import FeedForward, Perceptron, PerceptronDesign
from ._networks import COSTS_ONLY
from ._ridge import Design


class CodeRegressor(Perceptron):
    """Predicts codes, and scores (M, B, n_outputs) from them through a fixed decoder.

    ``decoder`` is the matrix above a last row of offsets, as little-endian float32. Unlike
    arrays, bytes let two architectures be compared.
    """

    def __init__(self, *, n_outputs: int, decoder: bytes, **shape: Any) -> None:
        matrix = np.frombuffer(decoder, dtype="<f4").reshape(-1, n_outputs).astype(np.float32)
        super().__init__(n_outputs=len(matrix) - 1, **shape)
        self.decoder: Tensor
        self.register_buffer("decoder", torch.from_numpy(matrix), persistent=False)

    def codes(self, x: Features) -> Tensor:
        return super().forward(x)

    def decode(self, codes: Tensor) -> Tensor:
        decoder = self.decoder.to(codes.dtype)
        return codes @ decoder[:-1] + decoder[-1]

    def forward(self, x: Features) -> Tensor:
        return self.decode(self.codes(x))


class EmbeddingDesign(PerceptronDesign):
    """Regresses the codes of a linear method, which ``embed`` finds with the ``named`` settings."""

    module = CodeRegressor
    arguments = ("n_layers", "decoder")
    activation = "leaky_relu"

    def __init__(self, embed: Callable[..., Embedding], *named: str) -> None:
        self.embed, self.named, self.settled = embed, named, ("latent_size", "l2_penalty", *named)

    def gives_logits(self, settings: Settings) -> bool:
        return False

    def prepare(self, examples: Examples, params: Settings, earlier: Settings | None) -> Settings:
        """Fit the linear method's encoder and decoder, on the features as the network sees them."""
        targets, rows, matrix = examples.targets, examples.targets.rows, examples.inputs.parts[0]
        if earlier is not None:
            # The features that joined since count for nothing in the codes.
            known = earlier["encoder"]["from_features"]
            known = np.pad(known, ((0, len(known) and matrix.width - len(known)), (0, 0)))
            return earlier | {"encoder": earlier["encoder"] | {"from_features": known}}
        if matrix.is_mapped:
            rows = subsample(rows, rows_in_memory(matrix.cells_per_row + targets.values.shape[1]))
        labels, weights = targets.labels.take(rows), targets.weights[rows]
        n_labels, positives = labels.positive.shape[1], labels.positive.sum(axis=0)
        learned = np.flatnonzero((positives > 0) & (positives < labels.observed.sum(axis=0)))
        if len(learned) == 0:
            raise ValueError(
                "Nothing to embed: no label or class has both a positive and a negative."
            )
        labels = labels.take(np.s_[:, learned])
        X = apply_scaling(matrix.take(rows), fit_scaling(matrix, rows, params["scaling"]))
        embedding = self.embed(
            Design(X, weights, params["l2_penalty"]),
            2 * mean_filled(labels, weights) - 1,
            latent_count(params["latent_size"], len(learned)),
            *(params[name] for name in self.named),
        )
        decoder = np.zeros((len(embedding.decoder) + 1, n_labels), dtype="<f4")
        decoder[:, learned] = np.vstack([embedding.decoder, embedding.decoder_offset])
        encoder = {
            "learned": learned,
            "rates": positive_rates(labels, weights).astype(np.float32),
            "from_signs": embedding.from_signs.astype(np.float32),
            "from_features": embedding.from_features.astype(np.float32),
            "offset": embedding.code_offset.astype(np.float32),
        }
        return {"decoder": decoder.tobytes(), "encoder": encoder}

    def loss(
        self, module: Any, batch: Any, target: Target, problem: Problem, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        codes = module.codes(batch)
        errors = codes - _true_codes(settings["encoder"], batch, target.positive, target.observed)
        return target.mean(errors.square().sum(-1)), module.decode(codes.detach())


def _true_codes(arrays: dict[str, Any], x: Features, positive: Tensor, observed: Tensor) -> Tensor:
    """Return the regression targets of a batch, as (B, latent_size)."""
    encoder = {name: torch.tensor(part, device=positive.device) for name, part in arrays.items()}
    known, learned = observed[:, encoder["learned"]] > 0, positive[:, encoder["learned"]]
    signs = 2 * torch.where(known, learned, encoder["rates"]) - 1
    codes = signs @ encoder["from_signs"] + encoder["offset"]
    if not len(encoder["from_features"]):
        return codes
    if isinstance(x, SparseRows):
        return codes + sparse_product(x, encoder["from_features"][None], False)[0]
    return codes + x @ encoder["from_features"]


@estimator_class
class DeepEmbedding(FeedForward):
    """Base of the deep embeddings."""

    latent_size: float = 0.8
    l2_penalty: float | str = "auto"

    _parameter_constraints = COSTS_ONLY


@estimator_class
class DeepCPLST(DeepEmbedding):
    """:class:`CPLST`'s codes, predicted by a leaky ReLU network trained on squared error.

    The decoded scores are always calibrated, and ``class_weight`` takes only a dict.

    Parameters
    ----------
    latent_size : int or float
        Dimensions of the label code: a count, or a share of the labels.
    l2_penalty : float or "auto"
        The penalty of the ridge regression that chooses the codes.
    hidden_size : int
        The width of every hidden layer.
    n_layers : int
        The hidden layers.
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    Notes
    -----
    The C2AE paper gives no sizes, so they are chosen here. Codes come from the scaled features.
    """

    _design = EmbeddingDesign(cplst_embedding)


@estimator_class
class DeepFaIE(DeepEmbedding):
    """:class:`FaIE`'s codes, predicted by a leaky ReLU network trained on squared error.

    The decoded scores are always calibrated, and ``class_weight`` takes only a dict.

    Parameters
    ----------
    latent_size : int or float
        Dimensions of the label code: a count, or a share of the labels.
    predictability : float
        As in :class:`FaIE`.
    l2_penalty : float or "auto"
        The penalty of the ridge regression that chooses the codes.
    hidden_size : int
        The width of every hidden layer.
    n_layers : int
        The hidden layers.
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    Notes
    -----
    The C2AE paper gives no sizes, so they are chosen here. Codes come from the scaled features.
    """

    predictability: float = 0.1

    _design = EmbeddingDesign(faie_embedding, "predictability")
