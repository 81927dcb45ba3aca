"""Comparing a graph with its model, on rows made up for the purpose."""

import warnings
from itertools import chain, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from ..._data.bags import offsets_of
from ..._data.flat import VOCABULARY
from ..._data.matrices import as_dense
from ..._duck import gives_probabilities
from ..._model.estimator import fitted_model
from ...metrics._responses import label_response
from .running import OnnxModel
from .steps import Parts
from .stored import nested_states

TOLERANCE = 1e-4
_N_SAMPLES, _MOST_STORED = 32, 300
# Rounding can take a value across a tree's cut, or a score across its threshold.
_MOST_UNLUCKY = 2
# The most that rounding to float32 changes a value, as a share of it.
_ROUNDING = 2.0**-24
# Under these names a step or a learner keeps a value from the midst of each feature.
_CENTRES = ("statistics_", "mean_", "center_", "data_min_", "max_abs_", "centre")


def input_type(parts: Parts, asked: Any) -> np.dtype:
    """Return float32, unless its rounding of features or of predictions would move the answers.

    A feature's spread may be any share of its size, so the model is tried at every such scale.
    Values are moved away from the typical one, since a model may treat a tie with it apart.
    """
    if asked != "auto" and np.dtype(asked) == np.float64:
        return np.dtype(np.float64)
    X, sizes = _samples(parts, nearest=1e-14)
    moved = _samples(parts, nearest=1e-14, rounding=_ROUNDING)[0]
    found = _expected(parts, moved, sizes)
    with np.errstate(over="ignore"):
        found = {k: np.asarray(v, np.float32) for k, v in found.items() if k != "labels"}
    error = _error(parts, _expected(parts, X, sizes), found)
    values = np.abs(X.data if sparse.issparse(X) else X)
    limits = np.finfo(np.float32)
    if ((values > limits.max) | ((values > 0) & (values < limits.tiny))).any():
        error = np.inf
    if asked == "auto":
        # Real rows may lie where the model is steeper than at any that was tried.
        return np.dtype(np.float32 if error <= TOLERANCE / 10 else np.float64)
    if not error <= TOLERANCE:
        raise ValueError(
            f"Rounding to float32 moves this model's answers by {error:.1g}, since a feature or "
            "target varies little for its size. Nothing was written. Export with dtype='float64'."
        )
    return np.dtype(np.float32)


def check_agreement(parts: Parts, exported: OnnxModel, dtype: Any) -> None:
    """Raise unless the graph answers as the model does, down to the precision of ``dtype``."""
    X, sizes = _samples(parts, nearest=1e-6 if dtype == np.float32 else 1e-12)
    X = X.astype(dtype).astype(float)
    found, expected = exported.run(X, sizes), _expected(parts, X, sizes)
    error = _error(parts, expected, found)
    differs = np.asarray(expected.get("labels", 0), str) != np.asarray(found.get("labels", 0), str)
    if not error <= TOLERANCE or np.atleast_2d(differs.T).any(axis=0).sum() > _MOST_UNLUCKY:
        cure = "Try dtype='float64', or serve" if dtype == np.float32 else "Serve"
        if error <= TOLERANCE:
            cure = "Fit with classes that are numbers or text, if these are not, or serve"
        raise ValueError(
            f"The graph does not answer as this {type(parts.core).__name__} does: its numbers are "
            f"off by {error:.2g}, and {differs.sum()} labels differ. Nothing was written. {cure} "
            "the model with sklearn_multix.save and load."
        )


def _samples(parts: Parts, *, nearest: float, rounding: float = 0) -> tuple[Any, np.ndarray | None]:
    """Return made-up rows, which are the same at every call, and the sizes of their bags."""
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 5, _N_SAMPLES) if parts.has_bags else None
    distances = np.geomspace(1, nearest, _N_SAMPLES if sizes is None else sizes.sum())
    return _made_up_rows(parts, distances, rounding, rng), sizes


def _made_up_rows(
    parts: Parts, distances: np.ndarray, rounding: float, rng: np.random.Generator
) -> Any:
    """Make rows at these relative distances from the typical one.

    They have missing values and absent views if the model allows those.
    """
    encoder, width = parts.model.encoder, parts.width
    encoding = encoder.encoding
    # Values in unused columns would put nothing to the test.
    if used := not parts.inside and encoder.used:
        width = len(used["columns"])
    states = nested_states(parts.inside, parts.learner)
    known = chain(
        [encoding["fill"]] if encoding and not parts.inside else [],
        (state.get(name) for _, state in states for name in _CENTRES),
        [np.zeros(width)],
    )
    typical = next(row for row in map(np.asarray, known) if row.shape == (width,)).astype(float)
    views = [] if parts.inside else encoder.view_columns

    def row(distance: float) -> np.ndarray:
        noise = distance * rng.uniform(0.5, 2, width) * rng.choice([-1, 1], width)
        stored = rng.random(width) < min(0.5, _MOST_STORED / width)
        x = np.where(typical, typical * (1 + noise), stored * np.abs(noise) ** 0.25)
        x *= 1 + rounding * np.sign(noise)
        for column, categories in parts.categories:
            x[column] = rng.integers(max(len(categories), 1))
        if encoding is not None and not parts.inside and rng.random() < 0.3:
            x[stored & (rng.random(width) < 0.3)] = np.nan
        for columns in views:
            x[columns] *= np.nan if rng.random() < 0.2 else 1
        return x[None]

    rows = map(row, distances)
    if used:
        X = sparse.csr_array(np.vstack(list(rows))[:, used["places"]])
        stored = X.data, used["columns"][X.indices], X.indptr
        return sparse.csr_array(stored, shape=(len(distances), parts.width))
    if width > VOCABULARY and not (parts.inside or parts.categories):
        return sparse.vstack(list(map(sparse.csr_array, rows)), format="csr")
    return np.vstack(list(rows))


def _expected(parts: Parts, X: Any, sizes: np.ndarray | None) -> dict[str, np.ndarray]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
        return _answers(parts, X, sizes)


def _answers(parts: Parts, X: Any, sizes: np.ndarray | None) -> dict[str, np.ndarray]:
    """Return what the model's public methods give, in the shapes of the graph's outputs."""
    model = parts.core
    for step in parts.inside:
        X = np.asarray(step.transform(X))
    X = X if sizes is None else [X[a:b] for a, b in pairwise(offsets_of(sizes))]
    fitted, expected = fitted_model(model), {}
    is_number = fitted.head.number_columns
    if fitted.decision.spread is None:
        predicted = model.predict(X)
    else:
        predicted, expected["std"] = model.predict(X, return_std=True)
    if fitted.head.kind == "mixed":
        for name, wanted in ("predictions", True), ("labels", False):
            pairs = zip(model.label_names_, model.classes_, strict=True)
            columns = [list(predicted[n]) for n, classes in pairs if (classes is None) == wanted]
            expected |= {name: np.array(columns, dtype=object).T} if columns else {}
    else:
        expected["predictions" if is_number.all() else "labels"] = as_dense(predicted)
    if gives_probabilities(model) and not is_number.all():
        if fitted.head.class_counts:
            found = model.predict_proba(X)
        else:
            found = label_response(model, "predict_proba", X, len(is_number))
        found = list(found.values()) if isinstance(found, dict) else found
        expected["probabilities"] = np.hstack(found) if isinstance(found, list) else found
    elif not is_number.all():
        found = model.decision_function(X)
        expected["scores"] = np.column_stack([-found, found]) if found.ndim == 1 else found
    return expected


def _error(parts: Parts, expected: dict[str, Any], found: dict[str, Any]) -> float:
    """Return the largest error, but for a few rows.

    That of a number is relative to its target's spread.
    """
    head: Any = fitted_model(parts.core).head
    errors = []
    for name in found.keys() - {"labels"}:
        truth = np.asarray(expected[name], dtype=float).reshape(_N_SAMPLES, -1)
        unit = np.maximum(np.abs(truth), 1)
        if name in ("predictions", "std"):
            centre, scale = (
                head.per_column(p)[head.number_columns] for p in (head.centre, head.scale)
            )
            # A target's size says nothing of the digits that matter, unless it is constant.
            origin = np.where(scale, centre, 0) if name == "predictions" else 0
            unit = np.abs(truth - origin) + scale + 1e-30
        errors.append(np.abs(found[name].reshape(truth.shape) - truth) / unit)
    by_row = np.hstack(errors).max(axis=1)
    return np.sort(by_row)[-1 if np.isnan(by_row).any() else -1 - _MOST_UNLUCKY]
