"""The Canonical Correlated AutoEncoder as a classifier."""

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from torch import Tensor

from .._data.encoder import InputOptions
from .._learners.base import innermost
from .._learners.network.defaults import NETWORK_RULES, Problem, Settings
from .._learners.network.design import Design
from .._learners.network.outputs import Target
from .._model.classifier import Classifier
from .._model.network import NetworkEstimator, network_and_inputs
from .._model.parameters import AUTO, COUNT, NON_NEGATIVE, SHARE, estimator_class
from .._model.targets import TargetOptions
from .._raw.choosing import RawOptions
from .._sklearn import StrOptions
from ..nn import C2AE, alignment_loss, encode_missing_labels, pairwise_ranking_loss

_PAPER = {
    "hidden_size": 512,
    "label_features": None,
    "threshold": 0.5,
    "n_layers": 2,
    "latent_size": 0.8,
    "alpha": 50.0,
    "orthogonality": 0.5,
    "feature_loss": 0.0,
    "linear_path": False,
    "lasso": 0.0,
    "n_bins": 0,
    "dropout": 0.0,
    "input_dropout": 0.0,
    "optimizer": "rmsprop",
    "learning_rate": 1e-3,
    "weight_decay": 0.0,
    "schedule": "constant",
    "patience": 20,
    "weight_averaging": False,
    "batch_size": 500,
    "max_epochs": 500,
    "validation_fraction": 1 / 6,
    "n_members": 1,
}


class C2AEDesign(Design):
    module = C2AE
    settled = ("n_bins",)
    rules = NETWORK_RULES | {
        "latent_size": lambda problem, _: 32,
        "feature_loss": lambda problem, _: 100.0,
        "lasso": lambda _, settings: settings["feature_loss"],
    }

    def architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        if not self.gives_logits(settings) and problem.n_outputs == 1:
            raise ValueError("One label has no pairs to rank. Set feature_loss above 0.")
        latent_size = settings["latent_size"]
        if not isinstance(latent_size, Integral):
            latent_size = math.ceil(round(latent_size * problem.n_outputs, 6))
        names = ("n_members", "hidden_size", "n_layers", "dropout", "input_dropout", "linear_path")
        sizes = {"n_features": problem.n_features, "n_labels": problem.n_outputs}
        return {**sizes, "latent_size": latent_size, **{name: settings[name] for name in names}}

    def gives_logits(self, settings: Settings) -> bool:
        return settings["feature_loss"] != 0

    def loss(
        self, module: C2AE, batch: Any, target: Target, problem: Problem, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        positive, observed = target.positive, target.observed
        feature_code, scores = module.code_and_scores(batch)
        labels = encode_missing_labels(positive, observed) if problem.has_unknown else positive
        label_code = module.label_encoder(labels)
        ranking = pairwise_ranking_loss(module.decoder(label_code), positive, observed)
        row_losses = settings["alpha"] * ranking
        if settings["feature_loss"]:
            row_losses = row_losses + settings["feature_loss"] * target.cross_entropy(scores)
        # The codes' second moments are compared with the identity, so their shares must sum to 1.
        total = target.shares.sum(-1)
        shares = target.shares / total.clamp(min=1e-30)[:, None]
        alignment = alignment_loss(feature_code, label_code, settings["orthogonality"], shares)
        return total * alignment + target.mean(row_losses), scores


@estimator_class
class C2AEClassifier(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, NetworkEstimator, Classifier
):
    """Encodes features and labels into one latent space, and decodes labels from it.

    The loss is ``alignment + alpha * ranking + feature_loss * cross_entropy``. The first pulls a
    row's feature code and label code together and decorrelates both, the second ranks known
    positives above known negatives in the decoded label code, and the third, which the paper does
    not have, scores the decoded feature code.

    Parameters
    ----------
    {encoder_parameters}
    hidden_size : int or "auto"
        The width of every hidden layer.
    n_layers : int
        The hidden layers of the feature encoder.
    latent_size : int, float or "auto"
        The width of the codes, or a share of the number of labels.
    alpha : float
        The weight of the mean ranking loss. The paper sums that loss over batches of 500, so its
        alpha is this one divided by 500.
    orthogonality : float
        The weight of the decorrelation terms: the paper's lambda.
    feature_loss : float or "auto"
        The weight of the cross-entropy. At zero the scores only rank, and are always calibrated.
    linear_path : bool or "auto"
        Whether a linear function of the features is added to the scores. It trains through
        ``feature_loss`` alone.
    lasso : float or "auto"
        As in :class:`ColumnBundleClassifier`. "auto" keeps it in step with ``feature_loss``.
    n_bins : int or "auto"
        As in :class:`ColumnBundleClassifier`.
    target_type : {"auto", "soft"}
        "soft" takes labels that are probabilities, with NaN for unknown.
    {label_parameters}
    {label_features}
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    References
    ----------
    Yeh, Wu, Ko and Wang (2017). Learning Deep Latent Spaces for Multi-Label Classification.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(random_state=0)
    >>> model = C2AEClassifier(latent_size=4, max_epochs=5, n_members=1, random_state=0).fit(X, Y)
    >>> model.predict(X).shape, model.transform(X).shape
    ((100, 5), (100, 4))
    """

    encoder: Any = None
    fine_tune: bool = False
    target_type: str = "auto"
    n_layers: int = 1
    latent_size: int | float | str = "auto"
    alpha: float = 1.0
    orthogonality: float = 0.5
    feature_loss: float | str = "auto"
    linear_path: bool | str = "auto"
    lasso: float | str = "auto"
    n_bins: int | str = "auto"
    hierarchy: Mapping[Any, Any] | None = None
    label_weight: Any = None
    label_recall: Any = None
    label_features: Any = "auto"
    class_weight: str | Mapping[Any, float] | None = None
    threshold: Any = "auto"
    min_labels: int | None = None
    max_labels: int | None = None
    sparse_output: bool = False

    _parameter_constraints = {
        "target_type": [StrOptions({"auto", "soft"})],
        "latent_size": [COUNT, SHARE, AUTO],
        "alpha": [NON_NEGATIVE],
        "orthogonality": [NON_NEGATIVE],
        "feature_loss": [NON_NEGATIVE, AUTO],
        "lasso": [NON_NEGATIVE, AUTO],
    }
    _reads = InputOptions(raw=RawOptions())
    _design = C2AEDesign()

    def _target_options(self) -> TargetOptions:
        # The ranking loss has no term of a single cell.
        return replace(super()._target_options(), weighs_cells=self.feature_loss != 0)

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Return the architecture and loss of Yeh, Wu, Ko and Wang (2017).

        Layers of 512, batches of 500, lambda 0.5, a sixth of the rows for validation, and one
        network trained until it converges. The paper leaves alpha and the latent size open; they
        follow its authors' code. It names only gradient descent, so RMSprop is chosen here. The
        recipe learns little from raw features, so they are scaled unless ``scaling=None``.

        Parameters
        ----------
        **overrides
            Any constructor parameters.

        Returns
        -------
        C2AEClassifier
        """
        return cls(**{**_PAPER, **overrides})

    @classmethod
    def paper_grid(cls) -> dict[str, list[Any]]:
        """Return the search of Yeh, Wu, Ko and Wang (2017), to run on :meth:`from_paper`.

        The paper selects its alpha from [0.1, 10], which is [50, 5000] here because it sums the
        ranking loss over a batch of 500. The range is the paper's; the points within it are not.

        Returns
        -------
        dict of str to list
            A ``param_grid`` for :class:`~sklearn.model_selection.GridSearchCV`.
        """
        return {"alpha": [50.0, 150.0, 500.0, 1500.0, 5000.0]}

    def transform(self, X: Any) -> np.ndarray:
        """Return the latent codes of the features.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            The samples.

        Returns
        -------
        ndarray of shape (n_samples, n_members * latent_size)
            Members learn unrelated axes, so their codes stand side by side.
        """
        network, inputs = network_and_inputs(self, X)
        chunks = network.evaluate(inputs, lambda module, batch: module.feature_encoder(batch))
        return np.concatenate([np.hstack([*codes]) for codes in chunks])

    @property
    def _n_features_out(self) -> int:
        architecture = innermost(self._current.predictor).architecture
        return architecture["n_members"] * architecture["latent_size"]
