"""How alike a model finds its labels."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from sklearn.preprocessing import normalize
from sklearn.utils import check_scalar

from .._data.labels import Labels, check_labels
from .._data.targets import MULTILABEL
from .._learners.base import innermost
from .._model.estimator import fitted_model
from ._drawing import MOST_NAMES, name_ticks, new_axes
from ._models import as_fitted_labels, names_of, position_of, positions_of, unwrap


def nearest_labels(
    estimator: Any, label: Any, *, top_k: int = 5, label_names: Any = None
) -> list[tuple[Any, float]]:
    """Return the labels closest to one label, by the cosine of their vectors.

    In a :class:`~sklearn_multix.C2AEClassifier`, a label's vector is the direction in the latent
    space that raises its score. In a Column Bundle it is the label's weights on the central
    column, or with ``central_readout=False``, as in the paper, its row of ``label_embeddings_``.

    Parameters
    ----------
    estimator : estimator
        One of those models, fitted to a label matrix. It may be in a Pipeline or a search.
    label : str or int
        A name or a position.
    top_k : int, default=5
        How many labels to return, at most.
    label_names : sequence, default=None
        By default the columns of the DataFrame seen in fit, or else positions.

    Returns
    -------
    list of (name, float)
        The nearest first.

    Examples
    --------
    >>> from sklearn_multix import C2AEClassifier
    >>> X = np.random.default_rng(0).normal(size=(300, 3))
    >>> model = C2AEClassifier(n_members=1, max_epochs=20, random_state=0)
    >>> model = model.fit(X, X[:, [0, 1, 2, 0]] > 0.5)
    >>> nearest_labels(model, "sea", label_names=["sea", "car", "dog", "beach"])[0][0]
    'beach'
    """
    check_scalar(top_k, "top_k", Integral, min_val=1)
    vectors = _label_vectors(estimator)
    names = names_of(estimator, len(vectors), label_names)
    position = position_of(label, names)
    similarities = vectors @ vectors[position]
    order = np.argsort(-similarities, kind="stable")
    return [(names[i], float(similarities[i])) for i in order[order != position][:top_k]]


class LabelSimilarityDisplay:
    """The similarity of a model's label vectors, beside the correlation of the labels.

    Parameters
    ----------
    similarity, correlation : ndarray of shape (n_labels, n_labels)
        From -1 to 1. NaN marks a pair of labels that do not both vary where both are known.
    label_names : sequence
        The name of each row and column.

    Attributes
    ----------
    ax_ : pair of matplotlib Axes
        The similarity and the correlation.
    figure_ : matplotlib Figure
        The figure of the axes.
    images_ : list of matplotlib AxesImage
        The two matrices.
    """

    def __init__(self, similarity: np.ndarray, correlation: np.ndarray, label_names: Any) -> None:
        self.similarity = similarity
        self.correlation = correlation
        self.label_names = label_names

    @classmethod
    def from_estimator(
        cls, estimator: Any, Y: Any, *, labels: Any = None, label_names: Any = None, ax: Any = None
    ) -> Self:
        """Compare the vectors of :func:`nearest_labels` with the labels' co-occurrence.

        Parameters
        ----------
        estimator : estimator
            A C2AE or a Column Bundle, fitted to a label matrix.
        Y : array-like of shape (n_samples, n_labels)
            Each pair is correlated over the rows where both are known.
        labels : list of str or int, default=None
            The labels to show, in order. By default all; more than 30 are ordered so that
            correlated ones are adjacent, and only some are named.
        label_names : sequence, default=None
            In the order of the fit. By default the columns of a DataFrame, or else positions.
        ax : pair of matplotlib Axes, default=None
            By default a new figure's.

        Returns
        -------
        LabelSimilarityDisplay
        """
        vectors = _label_vectors(estimator)
        truth = check_labels(as_fitted_labels(estimator, Y, len(vectors)))
        names = names_of(estimator, len(vectors), label_names, Y)
        shown = np.arange(len(names)) if labels is None else positions_of(labels, names)
        correlation = _correlation(truth.take(np.s_[:, shown]))
        if labels is None and len(shown) > MOST_NAMES:
            distances = 1 - np.nan_to_num(correlation[np.triu_indices(len(shown), 1)])
            shown = leaves_list(linkage(distances, "average"))
            correlation = correlation[np.ix_(shown, shown)]
        similarity = vectors[shown] @ vectors[shown].T
        return cls(similarity, correlation, [names[i] for i in shown]).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw both matrices. Each has its own colour scale, set by the pairs of distinct labels.

        Parameters
        ----------
        ax : pair of matplotlib Axes, default=None
            By default a new figure's.

        Returns
        -------
        self
        """
        n_labels = len(self.label_names)
        if ax is None:
            ax = new_axes(12.5, 6, 2) if n_labels > 12 else new_axes(10, 4.6, 2)
        if np.shape(ax) != (2,):
            raise ValueError("ax is a pair of Axes here, as from pyplot.subplots(1, 2).")
        self.ax_, self.figure_, self.images_ = ax, ax[0].figure, []
        panels = {
            "Similarity in the model": self.similarity,
            "Correlation in the data": self.correlation,
        }
        for axes, (title, matrix) in zip(ax, panels.items(), strict=True):
            pairs = np.where(np.eye(n_labels, dtype=bool), np.nan, matrix)
            limit = np.quantile(np.abs(np.nan_to_num(pairs)), 0.995) or 1
            self.images_.append(axes.imshow(pairs, cmap="RdBu_r", vmin=-limit, vmax=limit))
            axes.set(title=title, xlabel="Label", ylabel="Label", facecolor="0.75")
            name_ticks(axes.xaxis, self.label_names, rotation=90)
            name_ticks(axes.yaxis, self.label_names)
            self.figure_.colorbar(self.images_[-1], ax=axes, shrink=0.7)
        return self


def _label_vectors(estimator: Any) -> np.ndarray:
    """Return a unit vector for each label, with the members' axes side by side."""
    model, _ = unwrap(estimator)
    params = model.get_params(deep=False)
    if params.keys() & {"orthogonality", "central_readout"} and model.target_type_ == MULTILABEL:
        if "orthogonality" in params:
            return normalize(np.vstack(_latent_directions(model)).T)
        # Beside a head for each label the embeddings have little to learn, and stay near random.
        network = innermost(fitted_model(model).predictor)
        if network.architecture.get("central_readout"):
            return normalize(np.vstack(network.weights["readout.weight"], dtype=float).T)
        if hasattr(model, "label_embeddings_"):
            return normalize(model.label_embeddings_.astype(float))
    raise ValueError(
        f"This {type(model).__name__} has no label vectors. Fit a C2AEClassifier, or a Column "
        "Bundle with central_readout or share_columns, to a label matrix."
    )


def _latent_directions(model: Any) -> Any:
    """Return each score's rise over a unit step on each latent axis, as (members, axes, labels)."""
    # Completing labels with another model should not have to import torch.
    import torch

    network = innermost(fitted_model(model).predictor).build(torch.device("cpu"))
    with torch.no_grad():
        origin = network.label_encoder(torch.zeros(1, len(model.classes_), dtype=torch.float64))
        steps = torch.eye(origin.shape[-1], dtype=torch.float64) / 2
        return (network.decoder(origin + steps) - network.decoder(origin - steps)).numpy()


def _correlation(labels: Labels) -> np.ndarray:
    """Return Pearson's coefficient for each pair of labels, over the rows that observe both."""
    positive, observed = (part.astype(np.float64) for part in labels)
    rows, ones = observed.T @ observed, positive.T @ observed
    variances = ones * (rows - ones)
    with np.errstate(invalid="ignore"):
        ratios = (rows * (positive.T @ positive) - ones * ones.T) / np.sqrt(variances * variances.T)
    return ratios.clip(-1, 1)
