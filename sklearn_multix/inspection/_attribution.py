"""Pictures of which instances and views carry which labels."""

from typing import Any, Self

import numpy as np

from ._drawing import MOST_NAMES, height_for, name_ticks, new_axes, one_sample, shown_labels
from ._models import output_names, require_model, unwrap


class InstanceScoresDisplay:
    """Which instances of one bag carry which label.

    Parameters
    ----------
    scores : ndarray of shape (n_instances, n_labels)
        Probabilities, from :meth:`~sklearn_multix.MultiInstanceCLB.instance_scores`.
    instance_names, label_names : sequence
        The name of each instance and of each label.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    image_ : matplotlib AxesImage
        The matrix.
    """

    def __init__(self, scores: np.ndarray, instance_names: Any, label_names: Any) -> None:
        self.scores = scores
        self.instance_names = instance_names
        self.label_names = label_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        sample: int = 0,
        labels: Any = None,
        label_names: Any = None,
        ax: Any = None,
    ) -> Self:
        """Score the instances of one bag.

        Parameters
        ----------
        estimator : estimator
            A fitted :class:`~sklearn_multix.MultiInstanceCLB`. It may be in a Pipeline or a search.
        X : sequence of bags
            Whatever the estimator takes. Instances that are strings are named by their text.
        sample : int, default=0
            The position in ``X`` of the bag to show.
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
        require_model(model, "instance_scores", "a MultiInstanceCLB")
        (scores,) = model.instance_scores(transformed)
        bag = next(iter(one))
        is_text = isinstance(bag, list | tuple) and isinstance(bag[0], str)
        instances = list(bag) if is_text else [f"instance {i}" for i in range(len(scores))]
        names = output_names(estimator, scores.shape[1], label_names)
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
        self.image_ = _draw_matrix(
            ax, self.scores, self.instance_names, self.label_names, 1, "Probability, if alone"
        )
        self.image_.axes.set(xlabel="Label", ylabel="Instance")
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
