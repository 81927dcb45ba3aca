"""The Column Bundle for numbers."""

from typing import Any

from .._data.encoder import InputOptions
from .._learners.network.defaults import NUMBER_RULES
from .._model.parameters import estimator_class
from .._model.regressor import Regressor
from .._raw.choosing import RawOptions
from ._bundle_base import NumberBundle
from ._bundle_designs import FOR_BAGS, BundleDesign


@estimator_class
class ColumnBundleRegressor(NumberBundle, Regressor):
    """A Column Bundle for one or many numeric targets, from a matrix or views.

    NaN in ``y`` is unknown, and is left out of the loss. A string such as "<0.1" is a censored
    value. Each target is standardised inside, so all count alike whatever their units.

    Parameters
    ----------
    {view_parameters}
    {bundle_parameters}
    {label_weight}
    {network_parameters}

    Attributes
    ----------
    {view_attributes}
    {network_attributes}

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

    views: Any = None
    view_dropout: float = 0.5
    linear_path: bool | str = "auto"

    _design = BundleDesign(NUMBER_RULES)


@estimator_class
class MultiInstanceRegressor(NumberBundle, Regressor):
    """A Column Bundle for regression on bags, with one mini-column per instance.

    ``X`` is as in :class:`MultiInstanceCLB`, and ``y`` as in :class:`ColumnBundleRegressor`.

    Parameters
    ----------
    {bundle_parameters}
    {bag_parameters}
    {label_weight}
    {network_parameters}

    Attributes
    ----------
    {network_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> bags = [rng.normal(size=(rng.integers(2, 9), 3)) for _ in range(60)]
    >>> y = [bag[:, 0].max() for bag in bags]
    >>> MultiInstanceRegressor(max_epochs=10, random_state=0).fit(bags, y).predict(bags).shape
    (60,)
    """

    pooling: str = "max"
    lasso: float = 0.1
    bag_extremes: bool = True

    _reads = InputOptions("bags", raw=RawOptions())
    _design = BundleDesign(FOR_BAGS | NUMBER_RULES)
