"""The Column Bundle for a feature matrix or several views."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .._model.classifier import Classifier
from .._model.network import network_and_inputs
from .._model.parameters import estimator_class
from . import _attribution
from ._bundle_base import PAPER, PAPER_GRID, Bundle
from ._bundle_designs import BundleDesign


@estimator_class
class ColumnBundleClassifier(Bundle, Classifier):
    """A Column Bundle for many labels, several views, or both.

    Each label or view has a thin highway network, a mini-column, and they exchange information
    through one central column. Unknown labels are left out of the loss.

    Parameters
    ----------
    {view_parameters}
    {target_type}
    {label_parameters}
    {label_features}
    {shortlist_parameter}
    {bundle_parameters}
    {shared_parameters}

    Attributes
    ----------
    {view_attributes}
    {shared_attributes}

    References
    ----------
    Pham, Tran and Venkatesh (2017). One Size Fits Many: Column Bundle for Multi-X Learning.

    Examples
    --------
    >>> from sklearn_multix.datasets import hide_labels
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(random_state=0)
    >>> model = ColumnBundleClassifier(threshold="f1_micro", max_epochs=10, random_state=0)
    >>> model.fit(X, hide_labels(Y, 0.3, random_state=0)).predict_proba(X).shape
    (100, 5)
    """

    views: Any = None
    view_dropout: float = 0.5
    linear_path: bool | str = "auto"
    target_type: str = "auto"
    hierarchy: Mapping[Any, Any] | None = None
    label_recall: Any = None
    label_features: Any = "auto"
    shortlist: int | str | None = "auto"
    class_weight: str | Mapping[Any, float] | None = None
    threshold: Any = "auto"
    min_labels: int | None = None
    max_labels: int | None = None
    sparse_output: bool = False

    _design = BundleDesign({})

    @classmethod
    def from_paper(cls, **overrides: Any) -> Self:
        """Return the architecture, loss and schedule of Pham, Tran and Venkatesh (2017).

        Ten tied highway layers, mean pooling, log class weights, Adam from 0.001 with the
        halving schedule, and one network. The paper searches the widths and does not state the
        dropout rate or batch size; those are from its authors' earlier Column Networks. The
        recipe learns little from raw features, so they are scaled unless ``scaling=None``.

        Parameters
        ----------
        **overrides
            Any constructor parameters.

        Returns
        -------
        estimator
        """
        settings: dict[str, Any] = PAPER | {"linear_path": False, "view_dropout": 0.0} | overrides
        return cls(**settings)

    @classmethod
    def paper_grid(cls) -> dict[str, list[Any]]:
        """Return the search of Pham, Tran and Venkatesh (2017), to run on :meth:`from_paper`.

        The four parameters and the two optimisers are the paper's. It lists no sizes, so those
        are chosen here, but for the mini-columns of 50 in its Figure 4. ``embedding_size`` has no
        effect on a 1-d ``y`` or with ``share_columns=False``; drop it there.

        Returns
        -------
        dict of str to list
            A ``param_grid`` for :class:`~sklearn.model_selection.GridSearchCV`.
        """
        return {name: list(values) for name, values in PAPER_GRID.items()}

    def view_contributions(self, X: Any) -> np.ndarray:
        """Return how far each view moves each output's log-odds, compared with a blank view.

        A blank view holds the training means where the model centres the features, and zeros
        where it does not. Views that repeat each other each contribute little.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_views, n_outputs)
            Positive where the view speaks for the output, and zero where it is absent. Views are
            in the order of ``views_``. Outputs are the columns of :meth:`predict_proba`, side by
            side if it gives a list.
        """
        return _attribution.view_contributions(*network_and_inputs(self, X))
