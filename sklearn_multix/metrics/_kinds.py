"""Which kind of target a model takes. ``y`` cannot tell: -1 may be unknown, or a number."""

from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from .._data.labels import cells_and_missing, label_names
from .._heads.numbers import read_measurements
from .._unwrap import layers

CONTINUOUS, SOFT, MIXED = "continuous", "soft", "mixed"


def declared_kind(estimator: Any) -> str:
    """Return the ``target_type`` of a model, also inside others; "auto" for most classifiers."""
    for layer in layers(estimator):
        if hasattr(layer, "target_types"):
            return MIXED
        if getattr(layer, "target_type", "auto") != "auto":
            return layer.target_type
        # A model that is no BaseEstimator has no tags.
        with suppress(AttributeError):
            if getattr(layer, "_estimator_type", None) == "regressor" or is_regressor(layer):
                return CONTINUOUS
    return "auto"


def as_measurements(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return floats of one or two dimensions with NaN for unknown, and the side of each bound."""
    return read_measurements(y, "Leave columns of classes out.")


def holds_fractions(y: Any) -> bool:
    """Return whether ``y`` is all numbers, of which some are fractions and so no classes."""
    try:
        numbers, sides = as_measurements(y)
    except ValueError:
        return False
    cells, numbers = cells_and_missing(y)[0][sides == 0], numbers[sides == 0]
    spelled = cells.dtype.kind in "USO" and any(isinstance(cell, str) for cell in cells.flat)
    return not spelled and bool((np.modf(numbers)[0][~np.isnan(numbers)] != 0).any())


def column_name(y: Any, index: int) -> Any:
    names = label_names(y)
    return int(index) if names is None else names[index]
