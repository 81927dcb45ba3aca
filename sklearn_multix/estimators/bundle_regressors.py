"""The Column Bundle for numbers."""

from .._learners.network.defaults import NUMBER_RULES
from .._learners.network.roles import NetworkRegressor
from .._model.parameters import estimator_class
from ._bundle_variants import BagBundle, FeatureBundle


@estimator_class
class ColumnBundleRegressor(FeatureBundle, NetworkRegressor):
    """A Column Bundle for one or many numeric targets, from a matrix or views.

    NaN in ``y`` is unknown, and is left out of the loss. Each target is standardised inside, so
    all count alike whatever their units.

    Parameters
    ----------
    {view_parameters}
    {bundle_parameters}
    {shared_parameters}

    Attributes
    ----------
    {view_attributes}
    {shared_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> Y = np.column_stack([X.sum(axis=1), 1000 * X[:, 0]])
    >>> Y[::3, 1] = np.nan
    >>> model = ColumnBundleRegressor(max_epochs=10, random_state=0).fit(X, Y)
    >>> mean, std = model.predict(X, return_std=True)
    >>> mean.shape, std.shape
    ((100, 2), (100, 2))
    """

    _rules = {**FeatureBundle._rules, **NUMBER_RULES}


@estimator_class
class MultiInstanceRegressor(BagBundle, NetworkRegressor):
    """A Column Bundle that predicts numbers for bags, with one mini-column an instance.

    ``X`` is as in :class:`MultiInstanceCLB`, and ``y`` as in :class:`ColumnBundleRegressor`.

    Parameters
    ----------
    {bundle_parameters}
    {bag_parameters}
    {shared_parameters}

    Attributes
    ----------
    {shared_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> bags = [rng.normal(size=(rng.integers(2, 9), 3)) for _ in range(60)]
    >>> y = [bag[:, 0].max() for bag in bags]
    >>> MultiInstanceRegressor(max_epochs=10, random_state=0).fit(bags, y).predict(bags).shape
    (60,)
    """

    _rules = {**BagBundle._rules, **NUMBER_RULES}
