"""The Column Bundle for a feature matrix or several views."""

from typing import Any

from .._learners.network.defaults import Problem, Settings
from .._model.inputs import VIEWS, TakesViews
from .._model.parameters import AUTO, estimator_class
from ._attribution import ViewContributionsMixin
from ._bundle_base import BundleClassifier


@estimator_class
class ColumnBundleClassifier(ViewContributionsMixin, TakesViews, BundleClassifier):
    """A Column Bundle for many labels, several views, or both.

    Each label or view has a thin highway network, a mini-column, and they exchange information
    through one central column. Unknown labels are left out of the loss.

    Parameters
    ----------
    views : list of int, dict, ColumnTransformer or None
        The widths of consecutive views; or a dict of view name to columns (names, indices or a
        slice); or a transformer, cloned and fitted inside ``fit``, whose parts are the views. A
        view that is all NaN in a row is absent there.
    target_type : {"auto", "multiclass", "multilabel", "multiclass-multioutput"}
        "auto" reads a 1-d ``y`` as classes and a 2-d one as a label matrix.
        "multiclass-multioutput" gives each column a softmax; NaN and None are unknown there.
    hidden_size : int or "auto"
        The width of the central column.
    column_size : int or "auto"
        The width of a mini-column.
    n_layers : int
        The depth, counting the layer that reads the input.
    share_layers : bool
        Whether the layers after the first have the same weights.
    pooling : {"mean", "max", "attention"}
        How the central column gathers the mini-columns.
    share_columns : bool or "auto"
        Whether the mini-columns have the same weights. Labels then differ by their embeddings.
    embedding_size : int
        The width of a label embedding.
    central_readout : bool
        Whether each label has its own head, which also reads the central column and starts at
        the label's prior. If False, all labels share one head on their mini-columns.
    linear_path : bool or "auto"
        Whether a linear function of the features is added to the logits.
    lasso : float
        A penalty that lets the network ignore features, weighed against the loss summed over
        rows: L1 on the linear path, and a group lasso on each feature's first-layer weights.
    n_bins : int or "auto"
        With ``scaling``, each dense feature also enters as this many ramps between its quantiles,
        so that the network can cut it sharply. "auto" is up to 16, and 0 for many features.
    {shared_parameters}

    Attributes
    ----------
    views_ : dict or None
        The column positions of each view, by name.
    view_transformer_ : ColumnTransformer or None
        The fitted clone of ``views``.
    {shared_attributes}

    References
    ----------
    Pham, Tran and Venkatesh (2017). One Size Fits Many: Column Bundle for Multi-X Learning.

    Examples
    --------
    >>> from sklearn_multix.datasets import hide_labels
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(random_state=0)
    >>> model = ColumnBundleClassifier(threshold="f1_micro", random_state=0)
    >>> model.fit(X, hide_labels(Y, 0.3, random_state=0)).predict_proba(X).shape
    (100, 5)
    """

    views: Any = None
    linear_path: bool | str = "auto"

    _parameter_constraints = {
        "views": VIEWS,
        "linear_path": ["boolean", AUTO],
    }
    _paper = {**BundleClassifier._paper, "linear_path": False}

    def _architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        return {**super()._architecture(problem, settings), "linear_path": settings["linear_path"]}
