"""The ``views`` parameter: which columns form each view, and which rows lack it."""

import re
from collections.abc import Mapping
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer

from .encoding import has_nan
from .matrices import Array, in_blocks, product, values_of, with_values
from .used import WIDE, Positions, as_array

_CELLS_A_BLOCK = 2**20


def transformer_views(transformer: ColumnTransformer) -> dict[Any, Positions]:
    """Return the columns that each part of a fitted transformer makes."""
    spans = transformer.output_indices_.items()
    return {name: _run(span.start, span.stop) for name, span in spans if span.stop > span.start}


def same_views(views: Any, fitted: Any, n_features: int, names: np.ndarray | None) -> bool:
    """Return whether ``views`` says the same as a fitted transformer, or as resolved columns."""
    if views is None or fitted is None:
        return views is fitted
    if isinstance(views, ColumnTransformer) or isinstance(fitted, ColumnTransformer):
        return _settings(views) == _settings(fitted)
    now = resolve_views(views, n_features, names)
    return len(now) == len(fitted) and all(map(_are_equal, now.values(), fitted.values()))


def _are_equal(one: Positions, other: Positions) -> bool:
    if isinstance(one, range) and isinstance(other, range):
        return one == other
    return np.array_equal(as_array(one), as_array(other))


def _run(start: int, stop: int) -> Positions:
    return range(start, stop) if stop - start > WIDE else np.arange(start, stop)


def _settings(transformer: Any) -> str | None:
    if not isinstance(transformer, ColumnTransformer):
        return None
    return re.sub(r" at 0x\w+", "", repr(clone(transformer).get_params()))


def resolve_views(views: Any, n_features: int, names: np.ndarray | None) -> dict[Any, Positions]:
    """Return the column positions of each view, which together must cover ``X`` exactly once."""
    if not isinstance(views, Mapping):
        if not all(isinstance(width, Integral) and int(width) > 0 for width in views):
            raise ValueError(
                f"A list of views holds positive widths; got {views!r}. To name columns, use a "
                "dict such as {'text': [0, 1], 'image': slice(2, None)}."
            )
        if sum(views) != n_features:
            raise ValueError(
                f"The widths in views add up to {sum(views)}, but X has {n_features} features."
            )
        ends = pairwise(np.cumsum([0, *views]).tolist())
        return {f"view_{index}": _run(*pair) for index, pair in enumerate(ends)}
    resolved = {view: _positions(view, given, n_features, names) for view, given in views.items()}
    if _cover(resolved, n_features):
        return resolved
    listed = np.concatenate([[], *map(as_array, resolved.values())])
    uses = np.bincount(listed.astype(int), minlength=n_features)
    shown = np.arange(n_features) if names is None else names
    if (uses > 1).any():
        column = uses.argmax()
        owners = [view for view, columns in resolved.items() if int(column) in columns]
        raise ValueError(
            f"Views overlap: column {shown.tolist()[column]!r} is listed more than once, in "
            f"{owners}. Give each column to one view."
        )
    raise ValueError(
        f"Columns {shown[uses == 0][:10].tolist()} are in no view. Add them to one, drop them "
        "from X, or pass a ColumnTransformer as views."
    )


def _cover(views: dict[Any, Positions], n_features: int) -> bool:
    """Return whether each run of columns starts where another stops."""
    runs = [(v[:1], [v.stop]) if isinstance(v, range) else (v, v + 1) for v in views.values()]
    starts = np.concatenate([[n_features], *(first for first, _ in runs)])
    stops = np.concatenate([[0], *(last for _, last in runs)])
    return np.array_equal(np.sort(starts), np.sort(stops))


def _positions(view: Any, given: Any, n_features: int, names: np.ndarray | None) -> Positions:
    known = {} if names is None else {name: index for index, name in enumerate(names)}

    def position(column: Any) -> Any:
        if isinstance(column, str) and column not in known:
            hint = "X has no column names" if names is None else "X has no such column"
            raise ValueError(f"View {view!r} names the column {column!r}, but {hint}.")
        return known[column] if isinstance(column, str) else column

    if isinstance(given, slice):
        # As in pandas, a slice of names includes its end.
        stop = position(given.stop) + 1 if isinstance(given.stop, str) else given.stop
        index: Any = slice(position(given.start), stop, given.step)
    else:
        index = [position(column) for column in np.atleast_1d(np.asarray(given, dtype=object))]
    try:
        positions = _indexed(n_features, index)
    except (IndexError, TypeError) as error:
        raise ValueError(f"View {view!r} does not fit X's {n_features} columns: {error}") from None
    if len(positions) == 0:
        raise ValueError(f"View {view!r} has no columns. Remove it, or correct its columns.")
    return positions


def _indexed(n_features: int, index: Any) -> Positions:
    """Return ``np.arange(n_features)[index]``, without making all those numbers."""
    if isinstance(index, slice):
        run = range(n_features)[index]
        return _run(run.start, run.stop) if run.step == 1 else np.array(run, dtype=np.intp)
    np.broadcast_to(0, n_features)[index]  # Raises what NumPy would.
    index = np.asarray(index)
    return np.flatnonzero(index) if index.dtype == bool else index.astype(np.intp) % n_features


def presence(codes: Array, views: list[np.ndarray]) -> Array:
    """Return (rows, views) flags, which are false where all of a view is NaN."""
    if not has_nan(codes):
        return np.ones((codes.shape[0], len(views)), dtype=bool)
    widths = np.array([len(columns) for columns in views])
    cells = np.concatenate(views), np.repeat(np.arange(len(views)), widths)
    members = sparse.csr_array((np.ones(widths.sum()), cells))

    def count_nan(block: Array) -> Array:
        return product(with_values(block, np.isnan(values_of(block)) * 1.0), members)

    return in_blocks(codes, count_nan, 1 + _CELLS_A_BLOCK // codes.shape[1]) < widths
