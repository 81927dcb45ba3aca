"""The Column Bundle for a feature matrix or several views."""

from .._model.parameters import estimator_class
from ._attribution import ViewContributionsMixin
from ._bundle_base import BundleClassifier
from ._bundle_variants import FeatureBundle
from ._shortlisted import ShortlistedBundle


@estimator_class
class ColumnBundleClassifier(
    ViewContributionsMixin, ShortlistedBundle, FeatureBundle, BundleClassifier
):
    """A Column Bundle for many labels, several views, or both.

    Each label or view has a thin highway network, a mini-column, and they exchange information
    through one central column. Unknown labels are left out of the loss.

    Parameters
    ----------
    {view_parameters}
    {target_type}
    {label_parameters}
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

    _paper = {**BundleClassifier._paper, "linear_path": False, "view_dropout": 0.0}
