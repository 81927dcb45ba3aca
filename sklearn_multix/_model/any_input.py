"""For an estimator that takes a matrix, views or bags, whichever its first fit is given."""

from dataclasses import replace
from typing import Any

from sklearn.utils import Tags

from .._data.bags import is_bag_sequence
from .._data.inputs import Inputs, check_bag_inputs
from .inputs import TakesViews


class TakesAnyInput(TakesViews):
    def _read_inputs(self, X: Any, *, reset: bool, truth: Any = None) -> Inputs:
        if reset:
            self._reads_bags = self.views is None and is_bag_sequence(X)
        if self._reads_bags:
            self.views_ = self.view_transformer_ = None
            bags = check_bag_inputs(self, X, reset=reset, truth=truth)
            return replace(bags, original=X)
        return replace(super()._read_inputs(X, reset=reset, truth=truth), original=X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self.views is None
        return tags
