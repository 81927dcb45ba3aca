"""The states of a Column Bundle, layer by layer."""

from typing import Any, Self

import numpy as np

from .._data.targets import MULTILABEL
from .._learners.base import innermost
from .._model.estimator import fitted_model
from ._drawing import height_for, name_ticks, new_axes, one_sample, shown_labels
from ._models import names_of, require_model, unwrap


class HiddenStatesDisplay:
    """One sample's mini-columns and central column through the layers of a Column Bundle.

    Each row is a column of the network and each block a layer. Darker units are larger.

    Parameters
    ----------
    columns : ndarray of shape (n_layers, n_columns, column_size)
        The states of the mini-columns.
    central : ndarray of shape (n_layers, hidden_size)
        The states of the central column.
    column_names : sequence
        The label, view or instance of each mini-column.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    images_ : list of matplotlib AxesImage
        The central column and the mini-columns.
    """

    def __init__(self, columns: np.ndarray, central: np.ndarray, column_names: Any) -> None:
        self.columns = columns
        self.central = central
        self.column_names = column_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        sample: int = 0,
        bundle: str = "auto",
        labels: Any = None,
        label_names: Any = None,
        ax: Any = None,
    ) -> Self:
        """Run one sample through the first member of a fitted Column Bundle.

        Parameters
        ----------
        estimator : estimator
            A fitted :class:`~sklearn_multix.ColumnBundleClassifier` or
            :class:`~sklearn_multix.MultiInstanceCLB`. It may be in a Pipeline or a search.
        X : array-like of length n_samples
            Whatever the estimator takes.
        sample : int, default=0
            The position in ``X`` to show.
        bundle : {"auto", "input", "output"}, default="auto"
            The input bundle has a mini-column for each instance or present view, and the output
            bundle one for each label. "auto" is the input bundle, if the model has one.
        labels : list of str or int, default=None
            The labels of the output bundle to show. By default the 30 likeliest, or all.
        label_names : sequence, default=None
            By default the columns of the DataFrame seen in fit, or else positions.
        ax : matplotlib Axes, default=None
            By default a new figure's.

        Returns
        -------
        HiddenStatesDisplay
        """
        model, one = unwrap(estimator, one_sample(X, sample))
        require_model(model, "column_size", "a ColumnBundleClassifier or a MultiInstanceCLB")
        states = _first_member_states(model, one)
        present = [side for side in ("input", "output") if f"{side}_central" in states]
        if bundle not in ("auto", *present):
            raise ValueError(f"For this model, bundle is one of {['auto', *present]}.")
        bundle = present[0] if bundle == "auto" else bundle
        central, columns = (states[f"{bundle}_{part}"] for part in ("central", "columns"))
        columns = columns.reshape(len(columns), -1, columns.shape[-1])
        count = columns.shape[1]
        if bundle == "input":
            if labels is not None:
                raise ValueError("labels picks columns of the output bundle: set bundle='output'.")
            has_views = "present" in states
            names = list(model.views_) if has_views else [f"instance {i}" for i in range(count)]
            shown = np.flatnonzero(states.get("present", np.ones(count)))
            if len(shown) == 0:
                raise ValueError(f"Every view is absent in sample {sample}. Choose another.")
            return cls(columns[:, shown], central[:, 0], [names[i] for i in shown]).plot(ax)
        names = names_of(estimator, count, label_names)
        is_labels = model.target_type_ == MULTILABEL
        chances = model.predict_proba(one)[0] if is_labels else np.zeros(count)
        shown, title = shown_labels(labels, names, chances, ", likeliest first" * is_labels)
        display = cls(columns[:, shown], central[:, 0], [names[i] for i in shown]).plot(ax)
        display.ax_.set_ylabel(title)
        return display

    def plot(self, ax: Any = None) -> Self:
        """Draw the states.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default a new figure's.

        Returns
        -------
        self
        """
        n_layers, n_columns, _ = self.columns.shape
        self.ax_ = ax = new_axes(9, height_for(n_columns)) if ax is None else ax
        self.figure_ = ax.figure
        limit = max(np.quantile(part, 0.99) for part in (self.central, self.columns)) or 1
        style = {"cmap": "Blues", "vmin": 0, "vmax": limit, "interpolation": "nearest"}
        thickness = max(1, n_columns / 20)
        top, left, right = -0.5 - 1.3 * thickness, 0.5, n_layers + 0.5
        self.images_ = [
            ax.imshow(rows, extent=(left, right, *span), aspect="auto", **style)
            for rows, span in [
                (self.central.reshape(1, -1), (top + thickness, top)),
                (np.hstack(list(self.columns)), (n_columns - 0.5, -0.5)),
            ]
        ]
        name_ticks(ax.yaxis, self.column_names)
        ax.set_yticks([top + thickness / 2], ["central"], minor=True, style="italic")
        ax.vlines(np.arange(1, n_layers) + 0.5, top, n_columns - 0.5, color="black", lw=0.8)
        ax.set(ylim=(n_columns - 0.5, top), xticks=range(1, n_layers + 1), xlabel="Layer")
        ax.set_ylabel("Column")
        self.figure_.colorbar(self.images_[-1], ax=ax, label="State of a unit")
        return self


def _first_member_states(model: Any, one: Any) -> dict[str, np.ndarray]:
    """Return each entry of ``ColumnBundle.hidden_states``, layers first, and which views are
    present.
    """
    # Completing labels with another model should not have to import torch.
    from ..nn import ViewBatch

    states = {}

    def record(network: Any, batch: Any) -> Any:
        for name, layers in network.hidden_states(batch).items():
            states[name] = np.stack([layer[0].cpu().numpy() for layer in layers])
        if isinstance(batch, ViewBatch):
            states["present"] = batch.present[0].cpu().numpy()
        return layers[-1]

    fitted = fitted_model(model)
    innermost(fitted.predictor).evaluate(fitted.encoder.transform(one), record)
    return states
