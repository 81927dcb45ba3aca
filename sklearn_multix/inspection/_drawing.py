"""Axes, and names along them that stay legible however many there are."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar, indexable

from .._optional import require
from .._sklearn import num_samples, safe_indexing
from ..comparison._plots import as_text
from ._models import positions_of

MOST_NAMES = 30


def new_axes(width: float, height: float, count: int = 1) -> Any:
    pyplot = require("matplotlib.pyplot", "plot")
    layout = "constrained" if count == 1 else "compressed"
    return pyplot.subplots(1, count, figsize=(width, height), layout=layout)[1]


def one_sample(X: Any, sample: int) -> Any:
    check_scalar(sample, "sample", Integral, min_val=0, max_val=num_samples(X) - 1)
    return safe_indexing(indexable(X)[0], [int(sample)])


def name_ticks(axis: Any, names: Sequence[Any], **style: Any) -> None:
    """Write every name on the axis, or evenly spaced ones if there are too many to read."""
    ticks = range(0, len(names), math.ceil(len(names) / MOST_NAMES))
    size = "small" if len(ticks) > 12 else "medium"
    axis.set_ticks(ticks, [as_text(names[tick]) for tick in ticks], size=size, **style)


def height_for(n_rows: int) -> float:
    return 1.8 + 0.17 * min(max(n_rows, 8), MOST_NAMES)


def shown_labels(
    labels: Any, names: list[Any], importance: np.ndarray, order: str
) -> tuple[np.ndarray, str]:
    """Return the labels' positions, and a title for their axis, in which ``order`` may explain the
    choice.

    They are those asked for; or all; or, of too many to name, the most important first.
    """
    if labels is not None:
        shown, order = positions_of(labels, names), ""
    elif len(names) <= MOST_NAMES:
        shown = np.arange(len(names))
    else:
        shown = np.argsort(-importance, kind="stable")[:MOST_NAMES]
    is_all = len(shown) == len(names)
    return shown, "Label" if is_all else f"{len(shown)} of {len(names):,} labels{order}"
