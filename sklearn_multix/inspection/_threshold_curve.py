"""What a threshold trades: precision against recall."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.metrics import precision_recall_curve

from .._data.labels import UNKNOWN, cells_and_missing
from ..comparison._plots import as_text
from ..metrics._cells import Cells
from ..metrics._inputs import check_cells
from ..metrics._responses import SCORE_METHODS, first_method, fitted_label_names, label_response
from ._drawing import new_axes
from ._models import as_fitted_labels, names_of, position_of, unwrap

_MOST_POINTS = 4000


@dataclass(eq=False, repr=False)
class ThresholdCurveDisplay:
    """Precision, recall and F1 against the threshold, for one label or all cells pooled.

    Parameters
    ----------
    thresholds, precision, recall : ndarray of shape (n_thresholds,)
        Rising thresholds, and the results of predicting the scores that reach each.
    chosen : float, default=None
        The model's own threshold, marked by a line.
    name : str, default=None
        The title.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes drawn on.
    figure_ : matplotlib Figure
        Their figure.
    lines_ : list of matplotlib Line2D
        Precision, recall and F1.
    """

    thresholds: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    _: KW_ONLY
    chosen: float | None = None
    name: str | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        Y: Any,
        *,
        label: Any = None,
        label_names: Any = None,
        ax: Any = None,
    ) -> Self:
        """Score some rows, best ones that the model was not fitted on.

        Parameters
        ----------
        estimator : estimator
            Any fitted classifier with ``predict_proba`` or ``decision_function``.
        X : array-like of length n_samples
            Whatever the estimator takes.
        Y : array-like of shape (n_samples, n_labels) or (n_samples,)
            A label matrix, whose unknown cells are left out, or a binary target.
        label : str or int, default=None
            The name or position of one label. By default all cells are pooled (micro average).
        label_names : sequence, default=None
            In the order of the fit. By default the columns of a DataFrame, or else positions.
        ax : matplotlib Axes, default=None
            By default a new figure's.

        Returns
        -------
        ThresholdCurveDisplay
        """
        model, _ = unwrap(estimator, wrappers=False)
        method = first_method(estimator, SCORE_METHODS)
        cells, _ = cells_and_missing(Y)
        if cells.ndim == 1:
            truth, scores = _second_class(estimator, method, X, cells)
            label_names = estimator.classes_[1:] if label_names is None else label_names
        else:
            fitted = fitted_label_names(estimator)
            n_labels = cells.shape[1] if fitted is None else len(fitted)
            scores = label_response(estimator, method, X, n_labels)
            truth = as_fitted_labels(estimator, Y, scores.shape[1])
        names = names_of(estimator, scores.shape[1], label_names, Y)
        thresholds = getattr(model, "thresholds_", None)
        return cls._from_cells(check_cells(truth, scores, None), label, names, thresholds).plot(ax)

    @classmethod
    def from_predictions(
        cls, Y: Any, scores: Any, *, label: Any = None, label_names: Any = None, ax: Any = None
    ) -> Self:
        """Draw scores made elsewhere, such as by ``cross_val_predict``.

        Parameters
        ----------
        Y : array-like of shape (n_samples, n_labels)
            A label matrix, whose unknown cells are left out.
        scores : array-like of shape (n_samples, n_labels)
            Probabilities or decision values.
        label, label_names, ax
            As in :meth:`from_estimator`.

        Returns
        -------
        ThresholdCurveDisplay
        """
        cells = check_cells(Y, scores, None)
        names = names_of(None, cells.codes.shape[1], label_names, Y)
        return cls._from_cells(cells, label, names, None).plot(ax)

    @classmethod
    def _from_cells(cls, cells: Cells, label: Any, names: list[Any], thresholds: Any) -> Self:
        if label is None and len(names) > 1:
            columns, name = list(range(len(names))), f"All {len(names):,} labels, pooled"
        else:
            columns = [position_of(0 if label is None else label, names)]
            name = f"Label {names[columns[0]]}"
        truth, scores = cells.codes[:, columns].toarray(), cells.scores[:, columns]
        if not (truth == 1).any():
            raise ValueError(f"{name}: no known positive, so there is no recall to draw.")
        known, scores = truth != UNKNOWN, scores.toarray() if issparse(scores) else scores
        precision, recall, cuts = precision_recall_curve(truth[known], scores[known].astype(float))
        # Constant labels keep 0.5 beside a tuned threshold, so most labels is enough.
        given = [] if thresholds is None else thresholds[columns]
        own, counts = np.unique(given, return_counts=True)
        chosen = next(iter(own[counts > len(columns) / 2].tolist()), None)
        return cls(cuts, precision[:-1], recall[:-1], chosen=chosen, name=name)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default a new figure's.

        Returns
        -------
        self
        """
        self.ax_ = ax = new_axes(6.4, 4.4) if ax is None else ax
        self.figure_ = ax.figure
        total = self.precision + self.recall
        f1 = 2 * self.precision * self.recall / np.where(total > 0, total, 1)
        best = f1.argmax()
        points = np.arange(len(f1))
        if len(points) > _MOST_POINTS:
            grid = np.linspace(self.thresholds[0], self.thresholds[-1], _MOST_POINTS)
            points = np.union1d(np.searchsorted(self.thresholds, grid), [best])
        curves = {
            "precision": self.precision,
            "recall": self.recall,
            f"F1 (best {f1[best]:.2f}, at {self.thresholds[best]:.2f})": f1,
        }
        self.lines_ = [
            ax.step(self.thresholds[points], values[points], where="pre", label=name)[0]
            for name, values in curves.items()
        ]
        if self.chosen is not None:
            ax.axvline(
                self.chosen, c="0.45", ls=":", label=f"model's threshold ({self.chosen:.2f})"
            )
        ax.set(xlabel="Threshold", ylabel="Score", ylim=(0, 1.02), title=as_text(self.name or ""))
        ax.legend()
        return self


def _second_class(
    estimator: Any, method: str, X: Any, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a binary target and its scores, as one label."""
    classes = estimator.classes_
    if len(classes) != 2 or not np.isin(y, classes).all():
        raise ValueError(
            "A threshold needs a label matrix, or a 1-d target that holds the model's two classes."
        )
    scores = getattr(estimator, method)(X)
    return (y == classes[1])[:, None], scores.reshape(len(scores), -1)[:, -1:]
