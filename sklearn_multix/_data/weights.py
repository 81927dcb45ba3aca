"""A user's weights on rows, cells and labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._sklearn import check_sample_weight
from .labels import LabelFinder, cells_and_missing, label_names, unknown_cells


def _shape(sample_weight: Any) -> tuple[int, ...]:
    # np.shape would ask for __array_function__, which scikit-learn's array-likes may refuse.
    return getattr(sample_weight, "shape", None) or np.asarray(sample_weight).shape


def weighs_cells(sample_weight: Any) -> bool:
    return len(_shape(sample_weight)) > 1


def check_weights(sample_weight: Any, codes: np.ndarray, names: Any) -> np.ndarray:
    """One weight a row, or one for each cell of ``codes``."""
    if not weighs_cells(sample_weight):
        weights = check_sample_weight(sample_weight, codes, dtype=np.float64)
    elif (shape := _shape(sample_weight)) != codes.shape:
        raise ValueError(
            f"sample_weight has shape {shape}. Give one weight a row, {codes.shape[:1]}, or one a "
            f"cell of y, {codes.shape}."
        )
    else:
        # An unknown cell needs no weight.
        cells, missing = cells_and_missing(sample_weight)
        cells = np.where(missing & unknown_cells(codes), 0, np.where(missing, np.nan, cells))
        weights = check_array(cells, dtype=np.float64, input_name="sample_weight")
        given = label_names(sample_weight)
        if not (given is None or names is None or np.array_equal(given, names)):
            raise ValueError("The columns of sample_weight differ from y's, in name or order.")
    if (weights < 0).any():
        raise ValueError("Negative values in sample_weight: use 0, not a negative, to omit a row.")
    return weights


def by_row(y: Any, sample_weight: Any) -> tuple[Any, Any]:
    """For a score, a cell of weight zero is unknown, and a row weighs the mean of its others."""
    if not weighs_cells(sample_weight):
        return y, sample_weight
    cells, missing = cells_and_missing(sample_weight)
    weights = np.where(missing, 0, cells).astype(np.float64)
    if not weights.all():
        is_zero = weights == 0
        y = y.mask(is_zero) if hasattr(y, "iloc") else np.ma.masked_array(y, is_zero)
    return y, weights.sum(axis=1) / np.count_nonzero(weights, axis=1).clip(1)


def per_label(parameter: str, given: Any, n_labels: int, names: Any) -> np.ndarray:
    """One number, one a label, or a dict or Series by label in which those left out get 1."""
    if hasattr(given, "to_dict") and names is not None:
        given = given.to_dict()
    if isinstance(given, Mapping):
        find, numbers = LabelFinder(parameter, n_labels, names), np.ones(n_labels)
        numbers[[find(label) for label in given]] = list(given.values())
    else:
        numbers = np.array(given, dtype=np.float64)
    if numbers.shape not in ((), (n_labels,)):
        raise ValueError(
            f"{parameter} has shape {numbers.shape}, but y has {n_labels} column(s). Give one "
            "number for each, or a dict by name."
        )
    if not (np.isfinite(numbers) & (numbers >= 0)).all():
        raise ValueError(f"{parameter} must hold finite numbers, none below 0; got {given!r}.")
    return np.broadcast_to(numbers, n_labels).copy()
