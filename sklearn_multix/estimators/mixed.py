"""The Column Bundle for a table of classes and numbers."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any

import numpy as np
from sklearn.utils import Tags

from .._heads import Head, MixedHead
from .._learners.network.roles import NumberNetwork
from .._model.any_input import TakesAnyInput
from .._model.parameters import AUTO, estimator_class
from ._bundle_variants import FeatureBundle


@estimator_class
class MixedColumnBundle(TakesAnyInput, FeatureBundle, NumberNetwork):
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
    {shared_parameters}

    Attributes
    ----------
    target_types_ : dict
        How each column was read.
    classes_ : list
        The classes of each column, or None for a number.
    {view_attributes}
    {shared_attributes}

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

    _parameter_constraints = {"target_types": [AUTO, Mapping]}
    _rules = {**FeatureBundle._rules, "dropout": lambda problem, _: 0.1}
    _prepared_from = (*FeatureBundle._prepared_from, "target_types")

    @property
    def target_types_(self) -> dict[Any, str]:
        """How each column was read."""
        return dict(zip(np.asarray(self.label_names_), self._head_state["types"], strict=True))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The likeliest class or the expected value of each target.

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
        found = self._predict(self._inputs_of(X), return_std)
        for frame in found if return_std else [found]:
            if hasattr(X, "iloc") and hasattr(frame, "iloc"):
                frame.index = X.index
        return found

    def predict_proba(self, X: Any) -> dict[Any, np.ndarray]:
        """The probabilities of each binary or categorical target.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or sequence of bags
            Samples, as in :meth:`fit`.

        Returns
        -------
        dict of column name to ndarray of shape (n_samples, n_classes)
            In the order of that column's ``classes_``.
        """
        probabilities = self._answer(self._inputs_of(X))
        return self._head.arrange(probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The mean over targets of accuracy or R², each on its known cells.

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

    def _read_head(self, y: Any, classes: Any) -> tuple[Head, np.ndarray]:
        return MixedHead.read(y, classes, self.target_types)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.target_tags.single_output = True, False
        return tags
