"""A ``y`` that is one column of lists: a vector of 0 and 1 a row, or the names of its tags."""

import warnings
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .bags import offsets_of

_LISTS = (list, tuple, set, frozenset, np.ndarray)


class Lists(NamedTuple):
    """``cells`` is NaN throughout a row that has no list. Tags give CSR, and have ``names``."""

    cells: Any
    names: np.ndarray | None


def read_lists(y: Any, names: Any = None) -> Lists | None:
    """None unless ``y`` is such a column. Tags follow ``names``, or else are sorted."""
    if len(getattr(y, "shape", ())) != 1 or sparse.issparse(y):
        return None
    column = np.asarray(y)
    if column.dtype != object or not any(isinstance(cell, _LISTS) for cell in column):
        return None
    rows = {row: list(cell) for row, cell in enumerate(column) if isinstance(cell, _LISTS)}
    if strays := [cell for cell in column if isinstance(cell, str | int)]:
        raise ValueError(f"y holds lists, but also {strays[0]!r}. Put every row's tags in a list.")
    tags = {tag for cell in rows.values() for tag in cell if tag is not None and tag == tag}
    lengths = {len(cell) for cell in rows.values()}
    if tags <= {1, 0, -1} and len(lengths) == 1 and 0 not in lengths:
        cells = np.full((len(column), *lengths), np.nan)
        cells[list(rows)] = np.array(list(rows.values()), dtype=float)
        return Lists(cells, None)
    if any(
        not isinstance(tag, str) and len(set(cell)) < len(cell)
        for cell in rows.values()
        for tag in cell[:1]
    ) or any(isinstance(tag, float) and not tag.is_integer() for tag in tags):
        raise ValueError(
            "The lists in y are neither tags nor vectors of 1, 0 and -1 that all have one length. "
            f"Their lengths run from {min(lengths)} to {max(lengths)}; check the odd rows."
        )
    if names is None:
        names = sorted(tags, key=lambda tag: (isinstance(tag, str), tag))
    elif new := sorted(map(str, tags - set(names))):
        warnings.warn(f"The model has no label for {len(new)} tag(s): {new[:10]}", stacklevel=3)
    places = {name: place for place, name in enumerate(names)}
    every, lists = range(len(names)), (rows.get(row) for row in range(len(column)))
    found = [every if cell is None else {places[t] for t in cell if t in places} for cell in lists]
    sizes = [len(some) for some in found]
    values = np.repeat([1 if row in rows else np.nan for row in range(len(column))], sizes)
    parts = values, np.fromiter(chain(*found), np.int32), offsets_of(sizes)
    matrix = sparse.csr_array(parts, shape=(len(column), len(names)), dtype=np.float32)
    return Lists(matrix, np.array(names, dtype=object))


def following(y: Any, names: Any) -> Any:
    """Lists of tags as a matrix with a model's columns; any other ``y`` as it is."""
    lists = read_lists(y, names)
    return y if lists is None else lists.cells
