"""Comparing a graph with its model, on rows made up for the purpose."""

import warnings
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from ..._data.bags import offsets_of
from ..._data.flat import VOCABULARY
from ..._data.inputs import encoding_of
from ..._data.used import used_of
from ..._data.views import view_columns
from ...metrics._responses import label_response
from .outputs import number_columns
from .running import OnnxModel
from .steps import Parts

TOLERANCE = 1e-4
_N_SAMPLES, _MOST_STORED = 32, 300
# Rounding can take a value across a tree's cut, or a score across its threshold.
_MOST_UNLUCKY = 2


def check_agreement(parts: Parts, exported: OnnxModel, dtype: Any, *, bags: bool) -> None:
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 5, _N_SAMPLES) if bags else None
    X = _made_up_rows(parts, _N_SAMPLES if sizes is None else sizes.sum(), rng)
    found = exported._run(X, sizes)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
        expected, unrounded = (
            _expected(parts, x, sizes) for x in (X.astype(dtype).astype(float), X)
        )
    error = _error(parts, expected, found)
    differs = np.asarray(expected.get("labels", 0), str) != np.asarray(found.get("labels", 0), str)
    if not error <= TOLERANCE or np.atleast_2d(differs.T).any(axis=0).sum() > _MOST_UNLUCKY:
        cure = "Try dtype='float64', or serve" if dtype == np.float32 else "Serve"
        raise ValueError(
            f"The graph does not answer as this {type(parts.core).__name__} does: its numbers are "
            f"off by {error:.2g}, and {differs.sum()} labels differ. Nothing was written. {cure} "
            "the model with sklearn_multix.save and load."
        )
    if (error := _error(parts, unrounded, found)) > TOLERANCE:
        warnings.warn(
            f"Rounding X to float32 moves this model's answers by {error:.1g}: some feature varies "
            "little for its size. Export with dtype='float64'.",
            stacklevel=3,
        )


def _made_up_rows(parts: Parts, n_rows: int, rng: np.random.Generator) -> Any:
    """From far from the typical row to next to it, with gaps and absent views where allowed."""
    encoding, width = encoding_of(parts.learner), parts.width
    # Values in unused columns would put nothing to the test.
    if used := not parts.inside and used_of(parts.learner):
        width = len(used["columns"])
    means = (getattr(s, n, None) for s in parts.inside for n in ("statistics_", "mean_", "center_"))
    known: Any = [
        *means,
        encoding["fill"] if encoding and not parts.inside else None,
        np.zeros(width),
    ]
    typical = next(row for row in known if np.shape(row) == (width,)).astype(float)
    views = [] if parts.inside else view_columns(parts.learner) or []

    def row(distance: float) -> np.ndarray:
        # No value is so near the typical one as to be rounded to it.
        noise = distance * rng.uniform(0.5, 2, width) * rng.choice([-1, 1], width)
        stored = rng.random(width) < min(0.5, _MOST_STORED / width)
        x = np.where(typical, typical * (1 + noise), stored * np.abs(noise) ** 0.25)
        for column, categories in parts.categories:
            x[column] = rng.integers(max(len(categories), 1))
        if encoding is not None and not parts.inside and rng.random() < 0.3:
            x[stored & (rng.random(width) < 0.3)] = np.nan
        for columns in views:
            x[columns] *= np.nan if rng.random() < 0.2 else 1
        return x[None]

    rows = map(row, np.geomspace(1, 1e-6, n_rows))
    if used:
        X = sparse.csr_array(np.vstack(list(rows))[:, used["places"]])
        stored = X.data, used["columns"][X.indices], X.indptr
        return sparse.csr_array(stored, shape=(n_rows, parts.width))
    if width > VOCABULARY and not (parts.inside or parts.categories):
        return sparse.vstack(list(map(sparse.csr_array, rows)), format="csr")
    return np.vstack(list(rows))


def _expected(parts: Parts, X: Any, sizes: np.ndarray | None) -> dict[str, np.ndarray]:
    """From the model's public methods, in the shapes of the graph's outputs."""
    model = parts.core
    for step in parts.inside:
        X = np.asarray(step.transform(X))
    X = X if sizes is None else [X[a:b] for a, b in pairwise(offsets_of(sizes))]
    expected, is_number = {}, number_columns(model._head)
    if getattr(model, "_spread", None) is None:
        predicted = model.predict(X)
    else:
        predicted, expected["std"] = model.predict(X, return_std=True)
    if hasattr(predicted, "columns"):
        for name, wanted in ("predictions", True), ("labels", False):
            pairs = zip(model.label_names_, model.classes_, strict=True)
            columns = [list(predicted[n]) for n, classes in pairs if (classes is None) == wanted]
            expected |= {name: np.array(columns, dtype=object).T} if columns else {}
    else:
        expected["predictions" if is_number.all() else "labels"] = predicted
    if hasattr(model, "predict_proba") and not is_number.all():
        if model._head.class_counts:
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
    """The largest but for a few rows'. A number's is relative to its size and spread."""
    head, errors = parts.core._head, []
    for name in found.keys() - {"labels"}:
        truth = np.asarray(expected[name], dtype=float).reshape(_N_SAMPLES, -1)
        unit = np.maximum(np.abs(truth), 1)
        if name in ("predictions", "std"):
            unit = np.abs(truth) + head.spread(head.scale)[number_columns(head)] + 1e-30
        errors.append(np.abs(found[name].reshape(truth.shape) - truth) / unit)
    by_row = np.hstack(errors).max(axis=1)
    return np.sort(by_row)[-1 if np.isnan(by_row).any() else -1 - _MOST_UNLUCKY]
