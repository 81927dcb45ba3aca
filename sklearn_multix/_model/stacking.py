"""A way round a fault of scikit-learn's ``StackingClassifier``.

It takes the probabilities of exactly two labels for those of two classes, and drops the first.
It reads a list of arrays rightly, so the clones that it makes answer with one.
"""

import traceback
from dataclasses import replace
from typing import Any

import numpy as np

from .._heads import Head


class StackingMixin:
    _is_stacked = False

    def __sklearn_clone__(self: Any) -> Any:
        clone = super().__sklearn_clone__()  # type: ignore[misc]
        # A stack shows itself to its members in no other way.
        modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        caller = next((name for name in modules if name not in (__name__, "sklearn.base")), None)
        if self._is_stacked or caller == "sklearn.ensemble._stacking":
            clone._is_stacked = True
        return clone

    def _set_head(self, head: Head) -> None:
        if self._is_stacked and len(head.cut_columns) == 2:
            head = replace(head, classes=[np.arange(2)] * 2)
        super()._set_head(head)  # type: ignore[misc]
