"""Mixins for estimators whose ``X`` is more than one matrix of known numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.utils import Tags

from .._data.inputs import Inputs, check_bag_inputs
from .._data.used import Public
from .._data.views import as_arrays, check_view_inputs, view_columns
from .estimator import Estimator

VIEWS = [list, tuple, np.ndarray, Mapping, ColumnTransformer, None]


class TakesTables(Estimator):
    """``X`` may have missing values and categories: the tag is what brings the input encoder."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TakesViews(TakesTables):
    views: Any
    views_ = Public(as_arrays)

    def _read_inputs(self, X: Any, *, reset: bool, truth: Any = None) -> Inputs:
        if reset and self.views is None:
            self.views_ = self.view_transformer_ = None
        elif reset or view_columns(self) is not None:
            return check_view_inputs(self, X, reset=reset, truth=truth)
        return super()._read_inputs(X, reset=reset, truth=truth)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = isinstance(self.views, ColumnTransformer)
        return tags


class TakesBags(TakesTables):
    def _read_inputs(self, X: Any, *, reset: bool, truth: Any = None) -> Inputs:
        return check_bag_inputs(self, X, reset=reset, truth=truth)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
