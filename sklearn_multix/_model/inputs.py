"""Mixins for estimators whose ``X`` is more than one matrix of known numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.utils import Tags

from .._data.gaps import Truth
from .._data.inputs import Inputs, check_bag_inputs, check_matrix_inputs
from .._data.views import check_view_inputs
from .estimator import Estimator

VIEWS = [list, tuple, np.ndarray, Mapping, ColumnTransformer, None]


class TakesTables(Estimator):
    """``X`` may have missing values and categories: the tag is what brings the input encoder."""

    def _read_inputs(self, X: Any, *, reset: bool, codes: Any = None) -> Inputs:
        return check_matrix_inputs(self, X, reset=reset, truth=self._truth(codes))

    def _truth(self, codes: Any) -> Truth | None:
        return None if codes is None else lambda: self._head.columns(codes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TakesViews(TakesTables):
    views: Any

    def _read_inputs(self, X: Any, *, reset: bool, codes: Any = None) -> Inputs:
        if reset and self.views is None:
            self.views_ = self.view_transformer_ = None
        elif reset or self.views_ is not None:
            supervised = reset and isinstance(self.views, ColumnTransformer)
            y = self._head.for_transformers(codes) if supervised else None
            return check_view_inputs(self, X, reset=reset, y=y, truth=self._truth(codes))
        return super()._read_inputs(X, reset=reset, codes=codes)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = isinstance(self.views, ColumnTransformer)
        return tags


class TakesBags(TakesTables):
    def _read_inputs(self, X: Any, *, reset: bool, codes: Any = None) -> Inputs:
        return check_bag_inputs(self, X, reset=reset, truth=self._truth(codes))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
