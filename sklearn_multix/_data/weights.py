"""A user's weights on rows, cells and labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._duck import is_frame, is_pandas, shape_of
from .._sklearn import check_sample_weight
from .labels import LabelFinder, cells_and_missing, in_order, label_names, unknown_cells


def _shape(sample_weight: Any) -> tuple[int, ...]:
    # np.shape would ask for __array_function__, which scikit-learn's array-likes may refuse.
    return shape_of(sample_weight) or np.asarray(sample_weight).shape


def weighs_cells(sample_weight: Any) -> bool:
    return len(_shape(sample_weight)) > 1


def check_weights(sample_weight: Any, codes: np.ndarray, names: Any) -> np.ndarray:
    """Return one weight for each row, or for each cell of ``codes``."""
    if not weighs_cells(sample_weight):
        weights = check_sample_weight(sample_weight, codes, dtype=np.float64)
    elif (shape := _shape(sample_weight)) != codes.shape:
        raise ValueError(
            f"sample_weight has shape {shape}. Give one weight per row, "
            f"{codes.shape[:1]}, or one per cell of y, {codes.shape}."
        )
    else:
        # An unknown cell needs no weight.
        cells, missing = cells_and_missing(in_order(sample_weight, names, "sample_weight"))
        cells = np.where(missing & unknown_cells(codes), 0, np.where(missing, np.nan, cells))
        weights = check_array(cells, dtype=np.float64, input_name="sample_weight")
    if (weights < 0).any():
        raise ValueError("Negative values in sample_weight: use 0, not a negative, to omit a row.")
    return weights


def reorder_weights(sample_weight: Any, y: Any, names: Any) -> Any:
    """Reorder an array of cell weights as the columns of the data frame ``y`` will be."""
    if names is None or not is_frame(y) or is_frame(sample_weight):
        return sample_weight
    if _shape(sample_weight) != y.shape or list(y.columns) == list(names):
        return sample_weight
    places = {name: place for place, name in enumerate(y.columns)}
    return np.asanyarray(sample_weight)[:, [places[name] for name in names]]


def by_row(y: Any, sample_weight: Any) -> tuple[Any, Any]:
    """Turn cell weights into row weights, for a score.

    A cell of weight zero becomes unknown, and a row weighs the mean of its other cells.
    """
    if not weighs_cells(sample_weight):
        return y, sample_weight
    cells, missing = cells_and_missing(in_order(sample_weight, label_names(y), "sample_weight"))
    weights = np.where(missing, 0, cells).astype(np.float64)
    if not weights.all():
        is_zero = weights == 0
        y = y.mask(is_zero) if is_pandas(y) else np.ma.masked_array(y, is_zero)
    return y, weights.sum(axis=1) / np.count_nonzero(weights, axis=1).clip(1)


def by_label(parameter: str, given: Any, n_labels: int, names: Any, rest: float) -> Any:
    """Turn a dict or Series by label into a list, in which a label that is left out gets ``rest``.

    Anything else is returned as it is.
    """
    if is_pandas(given) and names is not None:
        given = given.to_dict()
    if not isinstance(given, Mapping):
        return given
    find = LabelFinder(parameter, n_labels, names)
    values = {find(label): value for label, value in given.items()}
    return [values.get(label, rest) for label in range(n_labels)]


def per_label(parameter: str, given: Any, n_labels: int, names: Any) -> np.ndarray:
    """Return a number for each label, given one, a list, or a dict or Series by label.

    A label that a dict leaves out gets 1.
    """
    numbers = np.array(by_label(parameter, given, n_labels, names, 1), dtype=np.float64)
    if numbers.shape not in ((), (n_labels,)):
        raise ValueError(
            f"{parameter} has shape {numbers.shape}, but y has {n_labels} column(s). Give one "
            "number for each, or a dict by name."
        )
    if not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise ValueError(f"{parameter} must hold finite numbers, none below 0; got {given!r}.")
    return np.broadcast_to(numbers, n_labels).copy()
