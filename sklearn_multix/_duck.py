"""What kind of thing a user has passed, told without importing the library that it comes from."""

import sys
from operator import attrgetter
from typing import Any

import numpy as np


def is_frame(value: Any) -> bool:
    """Return whether it is a table with named columns, of pandas, Polars or Arrow."""
    return hasattr(value, "columns")


def column_names(table: Any) -> list[Any]:
    """Return the names of a frame's columns, or the positions of a matrix's."""
    return list(table.columns if is_frame(table) else range(table.shape[1]))


def has_column_types(value: Any) -> bool:
    return hasattr(value, "dtypes")


def is_pandas(value: Any) -> bool:
    return hasattr(value, "iloc")


def by_position(table: Any) -> Any:
    """Return what indexes an array, a matrix or a pandas object by row and column number."""
    return table.iloc if is_pandas(table) else table


def has_shape(value: Any) -> bool:
    """Return whether it is an array, a matrix or a frame, as opposed to nested lists."""
    return hasattr(value, "shape")


def shape_of(value: Any) -> tuple[int, ...]:
    """Return the shape without converting anything, so that a list has the shape ``()``."""
    return value.shape if has_shape(value) else ()


def is_keyed(value: Any) -> bool:
    """Return whether its entries go by name, as those of a dict or a Series do."""
    return hasattr(value, "items")


def is_estimator(value: Any) -> bool:
    """Return whether it is an estimator, and not the class of one."""
    return hasattr(value, "fit") and not isinstance(value, type)


def is_torch(value: Any, name: str) -> bool:
    """Return whether it is an instance of torch's class of this name, such as "nn.Module"."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, attrgetter(name)(torch))


def gives_probabilities(estimator: Any) -> bool:
    return hasattr(estimator, "predict_proba")


def as_numpy(value: Any) -> Any:
    """Return a torch tensor, of any type and on any device, as an array; anything else as it is."""
    if not is_torch(value, "Tensor"):
        return value
    value = value.detach().cpu().to_dense()
    return (value.float() if value.is_floating_point() and value.itemsize < 4 else value).numpy()


def is_missing(cell: Any) -> bool:
    """Return whether a cell is None, NaN, ``pd.NA`` or ``pd.NaT``."""
    if cell is None or type(cell).__name__ == "NAType":
        return True
    # A cell that holds an array compares as an array, and is not missing.
    return isinstance(differs := cell != cell, bool | np.bool_) and bool(differs)
