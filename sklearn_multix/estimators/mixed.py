"""The Column Bundle for a table of classes and numbers."""

from collections.abc import Mapping
from dataclasses import field, replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._data.encoder import InputOptions
from .._duck import is_pandas
from .._heads import MixedHead
from .._model.estimator import fitted_attribute
from .._model.parameters import AUTO, estimator_class
from .._model.targets import TargetOptions
from .._raw.choosing import RawOptions
from ._bundle_base import NumberBundle
from ._bundle_designs import BundleDesign


@estimator_class
class MixedColumnBundle(NumberBundle):
    """One Column Bundle for a data frame of binary, categorical and numeric targets.

    Each target has its own mini-column and loss, and any cell may be missing. ``X`` is a matrix,
    views or bags.

    Parameters
    ----------
    target_types : "auto" or dict
        "binary", "multiclass" or "continuous" for some columns, by name. Of the others, booleans
        and columns of 0 and 1 are binary, text and categories are classes, and other numbers are
        continuous.
    {view_parameters}
    {bundle_parameters}
    {label_weight}
    {network_parameters}

    Attributes
    ----------
    target_types_ : dict
        How each column was read.
    classes_ : list
        The classes of each column, or None for a regression target.
    {view_attributes}
    {network_attributes}

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> y = pd.DataFrame({"active": X[:, 0] > 0, "potency": X[:, 1], "site": ["a", "b"] * 50})
    >>> model = MixedColumnBundle(max_epochs=10, random_state=0).fit(X, y)
    >>> list(model.predict(X)), list(model.predict_proba(X))
    (['active', 'potency', 'site'], ['active', 'site'])
    """

    target_types: Any = field(default="auto", kw_only=False)
    views: Any = None
    view_dropout: float = 0.5
    linear_path: bool | str = "auto"

    _parameter_constraints = {"target_types": [AUTO, Mapping]}
    _reads = InputOptions("matrix or bags", raw=RawOptions())
    _design = BundleDesign({"dropout": lambda problem, _: 0.1}, settled=("target_types",))

    target_types_ = fitted_attribute(
        lambda model: dict(zip(vars(model.head)["names"], vars(model.head)["types"], strict=True))
    )

    def _target_options(self) -> TargetOptions:
        options = super()._target_options()
        return replace(options, target_type=MixedHead.kind, target_types=self.target_types)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the likeliest class or the expected value of each target.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            Samples, as in :meth:`fit`.
        return_std : bool, default=False
            Whether to give a second data frame, of the numeric targets' standard deviations.

        Returns
        -------
        DataFrame, or a pair of them
            Of the library and with the columns that ``y`` had, and with the index of ``X``.
        """
        model = self._current
        found = model.predict_numbers(model.encoder.transform(X), return_std)
        for frame in found if return_std else [found]:
            if is_pandas(X) and is_pandas(frame):
                frame.index = X.index
        return found

    def predict_proba(self, X: Any) -> dict[Any, np.ndarray]:
        """Return the probabilities of each binary or categorical target.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            Samples, as in :meth:`fit`.

        Returns
        -------
        dict of column name to ndarray of shape (n_samples, n_classes)
            In the order of that column's ``classes_``.
        """
        model = self._current
        return model.head.format_proba(model.scores(model.encoder.transform(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean over targets of accuracy or R², each on its known cells.

        Parameters
        ----------
        X : array-like
            Samples, as in ``fit``.
        y : DataFrame
            True targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row.

        Returns
        -------
        float
        """
        return self._score(self.predict(X), y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.target_tags.single_output = True, False
        return tags
