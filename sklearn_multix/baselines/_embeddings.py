"""Label embeddings: compress the labels to a code, regress the code, and decode linearly."""

from dataclasses import field, replace
from typing import Any, NamedTuple

import numpy as np

from .._data.encoder import InputOptions
from .._data.inputs import Inputs
from .._data.matrices import Array
from .._learners.base import Learned, Predictor, Task
from .._learners.label_space import latent_count, mean_filled, top_eigenpairs
from .._learners.ridge import Linear
from .._learners.sizes import FEWER_LABELS, FEWER_ROWS, Size
from .._model.estimator import fitted_attribute
from .._model.parameters import estimator_class
from .._sklearn import HasMethods
from .._stored import stored
from ._base import MetaBaseline
from ._members import fit_member
from ._ridge import Design


class Embedding(NamedTuple):
    """Linear maps from a row's ±1 labels and features to its code, and from a code to scores.

    ``from_features`` has no rows if the labels alone give the code.
    """

    from_signs: np.ndarray
    from_features: np.ndarray
    code_offset: np.ndarray
    decoder: np.ndarray
    decoder_offset: np.ndarray


def cplst_embedding(design: Design, signs: np.ndarray, size: int) -> Embedding:
    _, directions = top_eigenpairs(design.correlate(signs).T @ design.solve(signs), size)
    mean = np.average(signs, axis=0, weights=design.weights)
    return Embedding(directions, np.empty((0, size)), -mean @ directions, directions.T, mean)


def faie_embedding(
    design: Design, signs: np.ndarray, size: int, predictability: float
) -> Embedding:
    # FaIE's n x n matrix is B B' for B = [S, Xc R], so its eigenvectors follow from B' B.
    total, n_labels = design.weights.sum(), signs.shape[1]
    weighted = design.weights[:, None] * signs
    scale = predictability * total
    R = np.sqrt(scale) * design.whitening(signs)
    cross = R.T @ design.correlate(signs)
    predicted = scale * np.eye(R.shape[1]) - design.penalty * R.T @ R
    gram = np.block([[signs.T @ weighted, cross.T], [cross, predicted]])
    values, vectors = top_eigenpairs(gram, size)
    nonzero = values > 1e-10 * values[0]
    # Codes of unit mean square, rather than unit length, suit any regressor.
    vectors = vectors[:, nonzero] * np.sqrt(total / values[nonzero])
    from_signs, from_features = vectors[:n_labels], R @ vectors[n_labels:]
    decoder = (signs @ from_signs + design.apply(from_features)).T @ weighted / total
    offset = -design.mean @ from_features
    return Embedding(from_signs, from_features, offset, decoder, np.zeros(n_labels))


@stored("regressed_codes")
class RegressedCodes:
    regressor: Any

    def scores(self, inputs: Inputs) -> np.ndarray:
        return self.regressor.predict(inputs.data).reshape(len(inputs), -1)


@stored("decoded")
class Decoded:
    """Maps the codes that ``inner`` predicts to scores."""

    inner: Predictor
    decoder: np.ndarray
    offset: np.ndarray

    def scores(self, inputs: Inputs) -> Array:
        return self.inner.scores(inputs) @ self.decoder + self.offset


@estimator_class
class LabelEmbedding(MetaBaseline):
    """Base of the embeddings, which differ in ``_embed``."""

    regressor: Any = field(default=None, kw_only=False)
    latent_size: float = 0.8
    l2_penalty: float | str = "auto"

    _parameter_constraints = {"regressor": [HasMethods(["fit", "predict"]), None]}

    decoder_ = fitted_attribute(lambda model: model.part(Decoded).decoder)

    def _embed(self, design: Design, signs: np.ndarray, size: int) -> Embedding:
        raise NotImplementedError

    def _input_options(self) -> InputOptions:
        return replace(self._reads, skips_unused=self.regressor is None)

    def _large_arrays(self, size: Size) -> dict[str, float]:
        return {
            FEWER_ROWS: 2 * size.n_cells + 4 * size.n_rows * size.n_labels,
            FEWER_LABELS: (3 * size.n_features + 4 * size.n_labels) * size.n_labels,
        }

    def _member(self) -> Any:
        return self.regressor

    def _learn(self, task: Task) -> Learned:
        X, labels, weights = task.arrays
        design = Design(X, weights, self.l2_penalty)
        signs = 2 * mean_filled(labels, weights) - 1
        embedding = self._embed(design, signs, latent_count(self.latent_size, signs.shape[1]))
        codes = signs @ embedding.from_signs + embedding.code_offset
        if len(embedding.from_features):
            codes += X @ embedding.from_features
        inner: Predictor
        if self.regressor is None:
            encoder = design.solve(codes)
            inner = Linear(encoder.T, design.intercept(codes, encoder))
        else:
            y = codes[:, 0] if codes.shape[1] == 1 else codes
            inner = RegressedCodes(
                fit_member(self.regressor, X, y, weights, task.seed, task.params)
            )
        return Learned(Decoded(inner, embedding.decoder, embedding.decoder_offset))


@estimator_class
class CPLST(LabelEmbedding):
    """Conditional principal label space transformation (Chen and Lin, 2012).

    The code is the projection of the centred labels on the directions that ridge regression
    predicts best. An unknown cell counts as its label's mean.

    Parameters
    ----------
    regressor : multi-output regressor, default=None
        Predicts the codes from the features. None is ridge regression.
    latent_size : int or float, default=0.8
        Dimensions of the label code: a count, or a share of the labels.
    l2_penalty : float or "auto", default="auto"
        Ridge penalty. "auto" follows the number and the scale of the features.
    {shared_parameters}

    Attributes
    ----------
    decoder_ : ndarray of shape (latent_size, n_learned_labels)
        Maps codes to scores.

    Notes
    -----
    Checked against ``hsuantien/mlc_lsdr``. ``l2_penalty="auto"`` is the summed variance of the
    features, each capped at the 90th percentile of them. The reference programs fix it at 0.1 or 1,
    which overfits when the features are nearly as many as the rows.

    Examples
    --------
    >>> X = [[-2.0], [-1.0], [1.0], [2.0]]
    >>> Y = [[1, 0], [1, -1], [-1, 1], [0, 1]]
    >>> CPLST(latent_size=1).fit(X, Y).predict([[-3.0], [3.0]]).tolist()
    [[1, 0], [0, 1]]
    """

    def _embed(self, design: Design, signs: np.ndarray, size: int) -> Embedding:
        return cplst_embedding(design, signs, size)


@estimator_class
class FaIE(LabelEmbedding):
    """Feature-aware implicit label space encoding (Lin, Ding, Hu and Wang, 2014).

    With ±1 labels ``S`` and the ridge hat matrix ``H``, the codes are the top eigenvectors of
    ``S S' + predictability * n_samples * H``. An unknown cell counts as its label's mean.

    Parameters
    ----------
    regressor : multi-output regressor, default=None
        Predicts the codes from the features. None is ridge regression.
    latent_size : int or float, default=0.8
        Dimensions of the label code: a count, or a share of the labels.
    predictability : float, default=0.1
        How much it counts that the features predict the codes, against the codes recovering the
        labels.
    l2_penalty : float or "auto", default="auto"
        Ridge penalty. "auto" follows the number and the scale of the features.
    {shared_parameters}

    Attributes
    ----------
    decoder_ : ndarray of shape (latent_size, n_learned_labels)
        Maps codes to scores.

    Notes
    -----
    Checked against ``hsuantien/mlc_lsdr``. Unlike there, ``predictability`` is multiplied by the
    row count, without which it has almost no effect, and the penalty is as in :class:`CPLST`.
    Beyond 2,048 features, codes are sought only among the labels and their ridge predictions.
    """

    predictability: float = 0.1

    def _embed(self, design: Design, signs: np.ndarray, size: int) -> Embedding:
        return faie_embedding(design, signs, size, self.predictability)
