"""Axes, and names along them that stay legible however many there are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._optional import require
from ..comparison._plots import _label
from ._models import positions_of

MOST_NAMES = 30


def new_axes(width: float, height: float, count: int = 1) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    layout = "constrained" if count == 1 else "compressed"
    return pyplot.subplots(1, count, figsize=(width, height), layout=layout)[1]


def as_text(name: Any) -> str:
    return _label(str(name))


def name_ticks(axis: Any, names: Sequence[Any], **style: Any) -> None:
    """Every name, or evenly spaced ones if there are too many to read."""
    ticks = range(0, len(names), math.ceil(len(names) / MOST_NAMES))
    size = "small" if len(ticks) > 12 else "medium"
    axis.set_ticks(ticks, [as_text(names[tick]) for tick in ticks], size=size, **style)


def height_for(n_rows: int) -> float:
    return 1.8 + 0.17 * min(max(n_rows, 8), MOST_NAMES)


def shown_labels(labels: Any, names: list[Any], importance: np.ndarray) -> np.ndarray:
    """The labels asked for; or all; or, of too many to name, the most important first."""
    if labels is not None:
        return positions_of(labels, names)
    if len(names) <= MOST_NAMES:
        return np.arange(len(names))
    return np.argsort(-importance, kind="stable")[:MOST_NAMES]


def label_axis_title(shown: int, total: int, order: str) -> str:
    return "Label" if shown == total else f"{shown} of {total:,} labels{order}"
