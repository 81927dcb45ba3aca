"""CPLST and FaIE with a network in place of their ridge regression."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from .._data.inputs import Inputs
from .._data.mapped import rows_in_memory
from .._data.scaling import apply_scaling, fit_scaling
from .._data.targets import TargetTable
from .._data.typical import spaced
from .._learners.network.defaults import Problem, Settings
from .._learners.network.outputs import Target
from .._model.parameters import (
    COUNT,
    NON_NEGATIVE,
    SHARE,
    estimator_class,
)
from ..nn import SparseRows
from ..nn._layers import Features
from ..nn._sparse import sparse_product
from ._embeddings import Embedding, cplst_embedding, faie_embedding
from ._feedforward import FeedForward, Perceptron
from ._label_space import latent_count, mean_filled, positive_rates
from ._networks import COSTS_ONLY
from ._ridge import L2_PENALTY, Design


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


@estimator_class
class DeepEmbedding(FeedForward):
    """Base of the deep embeddings, which differ in ``_embed``."""

    latent_size: float = 0.8
    l2_penalty: float | str = "auto"

    _parameter_constraints = {
        **COSTS_ONLY,
        "latent_size": [COUNT, SHARE],
        "l2_penalty": L2_PENALTY,
    }
    _network = CodeRegressor
    _prepared_from: ClassVar[tuple[str, ...]] = ("latent_size", "l2_penalty")
    _activation = "leaky_relu"

    def _embed(self, design: Design, signs: np.ndarray, size: int) -> Embedding:
        raise NotImplementedError

    def _scores_are_logits(self) -> bool:
        return False

    def _prepare(self, inputs: Inputs, targets: TargetTable) -> None:
        """Fit the linear method's encoder and decoder, on the features as the network sees them."""
        rows, matrix = targets.rows, inputs.parts[0]
        if matrix.is_mapped:
            rows = spaced(rows, rows_in_memory(matrix.cells_per_row + targets.values.shape[1]))
        labels, weights = targets.labels.take(rows), targets.weights[rows]
        n_labels, positives = labels.positive.shape[1], labels.positive.sum(axis=0)
        learned = np.flatnonzero((positives > 0) & (positives < labels.observed.sum(axis=0)))
        if len(learned) == 0:
            raise ValueError(
                "Nothing to embed: no label or class has both a positive and a negative."
            )
        labels = labels.take(np.s_[:, learned])
        X = apply_scaling(matrix.take(rows), fit_scaling(matrix, rows, self.scaling))
        embedding = self._embed(
            Design(X, weights, self.l2_penalty),
            2 * mean_filled(labels, weights) - 1,
            latent_count(self.latent_size, len(learned)),
        )
        decoder = np.zeros((len(embedding.decoder) + 1, n_labels), dtype="<f4")
        decoder[:, learned] = np.vstack([embedding.decoder, embedding.decoder_offset])
        self._decoder = decoder.tobytes()
        self._encoder: dict[str, Any] = {
            "learned": learned,
            "rates": positive_rates(labels, weights).astype(np.float32),
            "from_signs": embedding.from_signs.astype(np.float32),
            "from_features": embedding.from_features.astype(np.float32),
            "offset": embedding.code_offset.astype(np.float32),
        }

    def _widen(self, inputs: Inputs) -> None:
        super()._widen(inputs)
        if n_known := len(matrix := self._encoder["from_features"]):
            matrix = np.pad(matrix, ((0, inputs.parts[0].width - n_known), (0, 0)))
            self._encoder = {**self._encoder, "from_features": matrix}

    def _architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        shape = super()._architecture(problem, settings)
        return {**shape, "decoder": self._decoder}

    def _codes(self, x: Features, positive: Tensor, observed: Tensor) -> Tensor:
        """The regression targets of a batch, as (B, latent_size)."""
        encoder = {
            name: torch.tensor(part, device=positive.device) for name, part in self._encoder.items()
        }
        known, learned = observed[:, encoder["learned"]] > 0, positive[:, encoder["learned"]]
        signs = 2 * torch.where(known, learned, encoder["rates"]) - 1
        codes = signs @ encoder["from_signs"] + encoder["offset"]
        if not len(encoder["from_features"]):
            return codes
        if isinstance(x, SparseRows):
            return codes + sparse_product(x, encoder["from_features"][None], False)[0]
        return codes + x @ encoder["from_features"]

    def _objective(
        self, network: Any, batch: Any, target: Target, problem: Problem, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        codes = network.codes(batch)
        errors = codes - self._codes(batch, target.positive, target.observed)
        return target.mean(errors.square().sum(-1)), network.decode(codes.detach())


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

    def _embed(self, design: Design, signs: np.ndarray, size: int) -> Embedding:
        return cplst_embedding(design, signs, size)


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

    _parameter_constraints = {
        "predictability": [NON_NEGATIVE],
    }
    _prepared_from = (*DeepEmbedding._prepared_from, "predictability")

    def _embed(self, design: Design, signs: np.ndarray, size: int) -> Embedding:
        return faie_embedding(design, signs, size, self.predictability)
