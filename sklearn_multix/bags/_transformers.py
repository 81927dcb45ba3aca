"""Transformers of bags, for Pipelines."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.bags import summarise
from .._sklearn import HasMethods, fit_context
from ._stacking import for_each_instance, split_instances, stack_instances


class InstanceTransformer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Apply a transformer to the instances of all bags, and keep them in their bags.

    Parameters
    ----------
    transformer : transformer
        Cloned and fitted on the stacked instances, each with its bag's target. It may change the
        columns, but must return one row per instance.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone.
    n_features_in_ : int
        The instances' width, if ``transformer_`` records it.
    feature_names_in_ : ndarray of str
        The instances' column names, if ``transformer_`` records them.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> reviews = [["Slow start.", "Great ending."], ["Great cast."]]
    >>> [bag.shape for bag in InstanceTransformer(TfidfVectorizer()).fit_transform(reviews)]
    [(2, 5), (1, 5)]
    """

    _parameter_constraints: dict = {"transformer": [HasMethods(["fit", "transform"])]}

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None) -> "InstanceTransformer":
        """Fit the transformer on all instances.

        Parameters
        ----------
        X : sequence of bags
            Each bag is a 2-d array, a sparse matrix, a DataFrame or a list of strings. One 2-d
            ``X`` is one instance per bag.
        y : array-like of shape (n_bags,) or (n_bags, n_labels), default=None
            The bags' targets.

        Returns
        -------
        self
        """
        instances, offsets = stack_instances(X)
        self.transformer_ = clone(self.transformer).fit(instances, for_each_instance(y, offsets))
        return self

    @fit_context(prefer_skip_nested_validation=False)
    def fit_transform(self, X: Any, y: Any = None) -> list[Any]:
        """Fit and transform in one pass. The arguments are those of ``fit``."""
        if not hasattr(self.transformer, "fit_transform"):
            return self.fit(X, y).transform(X)
        instances, offsets = stack_instances(X)
        self.transformer_ = clone(self.transformer)
        return split_instances(
            self.transformer_.fit_transform(instances, for_each_instance(y, offsets)), offsets
        )

    def transform(self, X: Any) -> list[Any]:
        """Transform every instance.

        Parameters
        ----------
        X : sequence of bags
            As in ``fit``.

        Returns
        -------
        list of n_bags arrays, sparse matrices or DataFrames
        """
        check_is_fitted(self)
        instances, offsets = stack_instances(X)
        return split_instances(self.transformer_.transform(instances), offsets)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the transformed instances' columns."""
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out(input_features)

    @property
    def n_features_in_(self) -> int:
        return self.transformer_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.transformer_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags


class BagSummary(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turn each bag into one row, for a model that takes no bags.

    The row holds each feature's mean over the instances, then the minima, then the maxima.

    Attributes
    ----------
    n_features_in_ : int
        The instances' width.
    feature_names_in_ : ndarray of str
        The instances' column names, if they have any.

    Examples
    --------
    >>> BagSummary().fit_transform([[[1], [5]], [[2]]]).tolist()
    [[3.0, 1.0, 5.0], [2.0, 2.0, 2.0]]
    """

    def fit(self, X: Any, y: Any = None) -> "BagSummary":
        """Record the features of ``X``, a sequence of bags of numbers. ``y`` is ignored."""
        validate_data(self, stack_instances(X)[0], accept_sparse="csr")
        return self

    def transform(self, X: Any) -> Any:
        """Return a matrix of shape (n_bags, 3 * n_features): CSR if the bags are sparse."""
        check_is_fitted(self)
        instances, offsets = stack_instances(X)
        instances = validate_data(self, instances, accept_sparse="csr", reset=False)
        return summarise(instances, offsets)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags
