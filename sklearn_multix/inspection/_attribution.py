"""Pictures of which instances and views carry which labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree

from .._data.targets import MULTICLASS
from ._drawing import MOST_NAMES, height_for, name_ticks, new_axes, one_sample, shown_labels
from ._models import output_names, positions_of, require_model, unwrap

_MOST_PIXELS = 2000


@dataclass(eq=False, repr=False)
class InstanceScoresDisplay:
    """Which instances of one bag carry which label.

    Parameters
    ----------
    scores : ndarray of shape (n_instances, n_labels)
        Probabilities, from :meth:`~sklearn_multix.MultiInstanceCLB.instance_scores`.
    instance_names, label_names : sequence
        The name of each instance and of each label.
    coordinates : ndarray of shape (n_instances, 2), default=None
        Where each instance lies, as x and y. With these, the first label is drawn as a heat map.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    image_ : matplotlib AxesImage
        The matrix, or the heat map.
    """

    scores: np.ndarray
    instance_names: Any
    label_names: Any
    coordinates: Any = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        sample: int = 0,
        coordinates: Any = None,
        labels: Any = None,
        label_names: Any = None,
        ax: Any = None,
    ) -> Self:
        """Score the instances of one bag.

        Parameters
        ----------
        estimator : estimator
            A :class:`~sklearn_multix.MultiInstanceCLB`, or a blend that was fitted on bags. It may
            be in a Pipeline or a search.
        X : sequence of bags
            Whatever the estimator takes. Instances that are strings are named by their text.
        sample : int, default=0
            The position in ``X`` of the bag to show.
        coordinates : array-like of shape (n_instances, 2), default=None
            The x and y of that bag's instances, such as the corners of a slide's tiles. With these
            one label is drawn as a heat map: the first of ``labels``, or else the second of two
            classes, or the label with the highest score.
        labels : list of str or int, default=None
            The labels to show. By default the 30 with the highest scores, or all.
        label_names : sequence, default=None
            By default the classes, or the columns of the DataFrame seen in fit, or positions.
        ax : matplotlib Axes, default=None
            By default a new figure's.

        Returns
        -------
        InstanceScoresDisplay
        """
        one = one_sample(X, sample)
        model, transformed = unwrap(estimator, one)
        require_model(model, "instance_scores", "a MultiInstanceCLB or a MultixClassifier")
        (scores,) = model.instance_scores(transformed)
        bag = next(iter(one))
        is_text = isinstance(bag, list | tuple) and isinstance(bag[0], str)
        instances = list(bag) if is_text else [f"instance {i}" for i in range(len(scores))]
        names = output_names(estimator, scores.shape[1], label_names)
        if coordinates is not None:
            is_binary = model.target_type_ == MULTICLASS and len(names) == 2
            usual = 1 if is_binary else scores.max(axis=0).argmax()
            at = usual if labels is None else positions_of(labels, names)[0]
            return cls(scores[:, [at]], instances, [names[at]], coordinates).plot(ax)
        shown, title = shown_labels(labels, names, scores.max(axis=0), ", highest score first")
        display = cls(scores[:, shown], instances, [names[i] for i in shown]).plot(ax)
        display.ax_.set_xlabel(title)
        return display

    def plot(self, ax: Any = None) -> Self:
        """Draw the scores.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default a new figure's.

        Returns
        -------
        self
        """
        if self.coordinates is None:
            names, meaning = (self.instance_names, self.label_names), "Probability, if alone"
            self.image_ = _draw_matrix(ax, self.scores, *names, 1, meaning)
            self.image_.axes.set(xlabel="Label", ylabel="Instance")
        else:
            self.image_ = _draw_map(ax, self.scores[:, 0], self.coordinates, self.label_names[0])
        self.ax_, self.figure_ = self.image_.axes, self.image_.figure
        return self


class ViewContributionDisplay:
    """How much each view matters to each label.

    Parameters
    ----------
    contributions : ndarray of shape (n_views, n_labels)
        The mean size of :meth:`~sklearn_multix.ColumnBundleClassifier.view_contributions`.
    view_names, label_names : sequence
        The name of each view and of each label.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    image_ : matplotlib AxesImage
        The matrix.
    """

    def __init__(self, contributions: np.ndarray, view_names: Any, label_names: Any) -> None:
        self.contributions = contributions
        self.view_names = view_names
        self.label_names = label_names

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, *, labels: Any = None, label_names: Any = None, ax: Any = None
    ) -> Self:
        """Average the size of each view's contribution over some samples.

        Parameters
        ----------
        estimator : estimator
            A :class:`~sklearn_multix.ColumnBundleClassifier` fitted with ``views``. It may be in
            a Pipeline or a search.
        X : array-like of length n_samples
            Whatever the estimator takes. A view counts as zero where it is absent.
        labels : list of str or int, default=None
            The labels to show. By default the 30 that the views move most, or all.
        label_names : sequence, default=None
            By default the classes, or the columns of the DataFrame seen in fit, or positions.
        ax : matplotlib Axes, default=None
            By default a new figure's.

        Returns
        -------
        ViewContributionDisplay
        """
        model, X = unwrap(estimator, X)
        require_model(model, "view_contributions", "a ColumnBundleClassifier with views")
        sizes = np.abs(model.view_contributions(X)).mean(axis=0)
        names = output_names(estimator, sizes.shape[1], label_names)
        shown, title = shown_labels(labels, names, sizes.sum(axis=0), ", most moved first")
        display = cls(sizes[:, shown], list(model.views_), [names[i] for i in shown]).plot(ax)
        display.ax_.set_xlabel(title)
        return display

    def plot(self, ax: Any = None) -> Self:
        """Draw the contributions.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default a new figure's.

        Returns
        -------
        self
        """
        meaning = "Mean shift in log-odds"
        self.image_ = _draw_matrix(
            ax, self.contributions, self.view_names, self.label_names, None, meaning
        )
        self.image_.axes.set(xlabel="Label", ylabel="View")
        self.ax_, self.figure_ = self.image_.axes, self.image_.figure
        return self


def _draw_map(ax: Any, scores: np.ndarray, coordinates: Any, label: Any) -> Any:
    """Draw each instance as a square as wide as the usual gap between them, with y downwards."""
    places = np.asarray(coordinates, dtype=float)
    if places.shape != (len(scores), 2) or not np.isfinite(places).all():
        raise ValueError(
            f"coordinates needs an x and a y for each of the {len(scores)} instances; got shape "
            f"{places.shape}."
        )
    gaps = KDTree(distinct := np.unique(places, axis=0)).query(distinct, 2, p=np.inf)[0][:, 1]
    side = max(np.median(gaps) if len(gaps) > 1 else 1, np.ptp(places, axis=0).max() / _MOST_PIXELS)
    low = places.min(axis=0)
    columns, rows = np.rint((places - low) / side).astype(int).T
    grid = np.full((rows.max() + 1, columns.max() + 1), np.nan)
    np.fmax.at(grid, (rows, columns), scores)
    (left, top), ax = low - side / 2, new_axes(6, 5) if ax is None else ax
    extent = left, left + side * grid.shape[1], top + side * grid.shape[0], top
    image = ax.imshow(grid, cmap="viridis", vmin=0, vmax=1, extent=extent, interpolation="nearest")
    ax.set(xlabel="x", ylabel="y")
    bar = ax.figure.colorbar(image, ax=ax)
    bar.set_label(f"Probability of {label}, if alone", parse_math=False)
    return image


def _draw_matrix(
    ax: Any, values: np.ndarray, rows: Any, labels: Any, limit: float | None, meaning: str
) -> Any:
    if ax is None:
        ax = new_axes(5.5 + 0.15 * min(len(labels), MOST_NAMES), 0.6 + height_for(len(rows)))
    image = ax.imshow(
        values, cmap="Blues", vmin=0, vmax=limit, aspect="auto", interpolation="nearest"
    )
    name_ticks(ax.yaxis, rows)
    name_ticks(ax.xaxis, labels, rotation=45, ha="right", rotation_mode="anchor")
    ax.figure.colorbar(image, ax=ax, label=meaning)
    return image
