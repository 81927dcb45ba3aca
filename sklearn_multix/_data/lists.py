"""A ``y`` that is one column of lists: a vector of 0 and 1 a row, or the names of its tags."""

import warnings
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._duck import is_missing, shape_of
from .bags import offsets_of

_LISTS = (list, tuple, set, frozenset, np.ndarray)


class Lists(NamedTuple):
    """A column of lists, as a matrix.

    Tags give CSR, and have ``names``. Among vectors, a row that has none is NaN throughout.
    """

    cells: Any
    names: np.ndarray | None


def read_lists(y: Any, names: Any = None) -> Lists | None:
    """Read ``y`` if it is a column of lists, or else return None.

    The tags follow ``names`` if those are given, and are otherwise sorted.
    """
    if len(shape_of(y)) != 1 or sparse.issparse(y):
        return None
    column = np.asarray(y)
    if column.dtype != object or not any(isinstance(cell, _LISTS) for cell in column):
        return None
    rows = {row: list(cell) for row, cell in enumerate(column) if isinstance(cell, _LISTS)}
    if strays := [cell for cell in column if isinstance(cell, str | int) and cell != ""]:
        raise ValueError(f"y holds lists, but also {strays[0]!r}. Put every row's tags in a list.")
    tags = {tag for cell in rows.values() for tag in cell if not _is_blank(tag)}
    lengths = {len(cell) for cell in rows.values()}
    # A model's tags may be 0 and 1 themselves.
    are_named = names is not None and tags <= set(names) and lengths != {len(names)}
    if tags <= {1, 0, -1} and not are_named and len(lengths) == 1 and 0 not in lengths:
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
    for row in range(len(column)):
        if row not in rows or (rows[row] and all(map(_is_blank, rows[row]))):
            raise ValueError(
                f"Row {row} of y is blank among lists of tags, which is ambiguous. If it has no "
                "tag, write []. If its tags are unknown, drop the row, or pass a label matrix "
                "with NaN there."
            )
    if names is None:
        names = sorted(tags, key=lambda tag: (isinstance(tag, str), tag))
    elif new := sorted(map(str, tags - set(names))):
        if len(new) == len(tags) > 1:
            raise ValueError(
                f"None of the tags in y, such as {new[:3]}, is a label of the model. Spell them "
                f"as its label_names_ do, such as {list(names[:3])}."
            )
        warnings.warn(f"The model has no label for {len(new)} tag(s): {new[:10]}", stacklevel=3)
    places = {name: place for place, name in enumerate(names)}
    found = [{places[tag] for tag in cell if tag in places} for cell in rows.values()]
    offsets = offsets_of([len(some) for some in found])
    parts = np.ones(offsets[-1]), np.fromiter(chain(*found), np.int32), offsets
    matrix = sparse.csr_array(parts, shape=(len(column), len(names)), dtype=np.float32)
    return Lists(matrix, np.array(names, dtype=object))


def _is_blank(tag: Any) -> bool:
    return not tag.strip() if isinstance(tag, str) else is_missing(tag)


def tags_to_matrix(y: Any, names: Any) -> Any:
    """Return lists of tags as a matrix with these columns, and any other ``y`` as it is."""
    lists = read_lists(y, names)
    return y if lists is None else lists.cells
