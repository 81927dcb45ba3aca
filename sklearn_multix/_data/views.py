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
from sklearn.utils.validation import validate_data

from .encoding import Absence, encoded_columns, has_nan
from .gaps import Truth
from .inputs import Inputs, Matrix, encode_for, encoding_of, read_codes, read_used
from .used import WIDE, Positions, as_array, kept, used_of


def check_view_inputs(estimator: Any, X: Any, *, reset: bool, truth: Truth | None = None) -> Inputs:
    """Split ``X`` by ``estimator.views``; a reset sets ``views_`` and ``view_transformer_``."""
    if reset:
        estimator.view_transformer_ = None
        if isinstance(estimator.views, ColumnTransformer):
            estimator.view_transformer_ = clone(estimator.views)
    transformer = estimator.view_transformer_
    if transformer is None:
        codes, categories = read_codes(estimator, X, reset=reset, truth=truth)
        if reset:
            names = getattr(estimator, "feature_names_in_", None)
            estimator.views_ = resolve_views(estimator.views, codes.shape[1], names)
    else:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        y = truth.head.for_transformers(truth.codes) if reset and truth else None
        X = transformer.fit_transform(X, y) if reset else transformer.transform(X)
        codes, categories = read_codes(estimator, X, reset=reset, header=X, truth=truth)
        if reset:
            spans = transformer.output_indices_.items()
            estimator.views_ = {
                name: _run(span.start, span.stop) for name, span in spans if span.stop > span.start
            }
    given = kept(estimator, "views_")
    codes, unread = read_used(
        estimator, codes, categories, [*given.values()], reset=reset, truth=truth
    )
    if reset and used_of(estimator) is None:
        estimator.views_ = as_arrays(estimator, given)
    views = view_columns(estimator)
    absence = Absence(views, _presence(codes, views))
    encoded = encode_for(estimator, codes, categories, absence, reset=reset, truth=truth)
    if (encoding := encoding_of(estimator)) is not None:
        views = [encoded_columns(encoding, columns) for columns in views]
    parts = [Matrix(encoded, columns) for columns in views]
    return Inputs(parts, present=absence.present, unread=unread)


def view_columns(estimator: Any) -> Any:
    """A list of each view's columns among those that are read; None without views."""
    if (views := kept(estimator, "views_")) is None:
        return None
    return list(views.values()) if (used := used_of(estimator)) is None else used["views"]


def as_arrays(estimator: Any, views: Any) -> dict[Any, np.ndarray] | None:
    """``views_`` as the user sees it."""
    return views and {name: as_array(positions) for name, positions in views.items()}


def views_changed(estimator: Any) -> bool:
    """Whether ``views`` now says something else than it did in the fit."""
    views, fitted = getattr(estimator, "views", None), kept(estimator, "views_")
    if views is None or fitted is None:
        return views is not fitted
    if isinstance(views, ColumnTransformer) or estimator.view_transformer_ is not None:
        return _settings(views) != _settings(estimator.view_transformer_)
    names = getattr(estimator, "feature_names_in_", None)
    now = resolve_views(views, estimator.n_features_in_, names)
    return len(now) != len(fitted) or not all(map(_are_equal, now.values(), fitted.values()))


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
    """The column positions of each view, which together must cover ``X`` exactly once."""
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
    """Whether each run of columns starts where another stops."""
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
    """``np.arange(n_features)[index]``, without making all those numbers."""
    if isinstance(index, slice):
        run = range(n_features)[index]
        return _run(run.start, run.stop) if run.step == 1 else np.array(run, dtype=np.intp)
    np.broadcast_to(0, n_features)[index]  # Raises what NumPy would.
    index = np.asarray(index)
    return np.flatnonzero(index) if index.dtype == bool else index.astype(np.intp) % n_features


def _presence(codes: Any, views: list[np.ndarray]) -> np.ndarray:
    """(rows, views): false where all of a view is NaN."""
    present, rows = np.ones((codes.shape[0], len(views)), dtype=bool), np.arange(codes.shape[0])
    for view, columns in enumerate(views if has_nan(codes) else ()):
        counts = [_count_nan(block) for block in Matrix(codes, columns).blocks(rows)]
        present[:, view] = np.concatenate(counts) < len(columns)
    return present


def _count_nan(block: Any) -> np.ndarray:
    if not sparse.issparse(block):
        return np.isnan(block).sum(axis=1)
    block.data = np.isnan(block.data)
    return block.sum(axis=1)
