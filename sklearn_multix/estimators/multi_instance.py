"""The Column Bundle for bags of instances."""

from .._model.parameters import estimator_class
from ._attribution import InstanceScoresMixin
from ._bundle_base import BundleClassifier
from ._bundle_variants import BagBundle
from ._shortlisted import ShortlistedBundle


@estimator_class
class MultiInstanceCLB(InstanceScoresMixin, ShortlistedBundle, BagBundle, BundleClassifier):
    """A Column Bundle that classifies bags, with one mini-column an instance.

    ``X`` is a sequence of 2-d dense or sparse arrays, or a 3-d array; a 2-d ``X`` is one instance
    a bag. Results depend neither on the order of instances nor on which bags share a batch.

    Parameters
    ----------
    {target_type}
    {label_parameters}
    {shortlist_parameter}
    {bundle_parameters}
    {bag_parameters}
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    References
    ----------
    Pham, Tran and Venkatesh (2017). One Size Fits Many: Column Bundle for Multi-X Learning.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> bags = [rng.normal(size=(rng.integers(2, 9), 3)) for _ in range(60)]
    >>> y = [bag[:, 0].max() > 1 for bag in bags]
    >>> model = MultiInstanceCLB(n_members=2, max_epochs=20, random_state=0).fit(bags, y)
    >>> model.predict([np.full((4, 3), -1.0)])
    array([False])
    """

    _paper = {**BundleClassifier._paper, "bag_extremes": False}
