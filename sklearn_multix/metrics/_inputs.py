"""Checks on what a metric is given."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._data.labels import UNKNOWN, Labels, as_label_matrix, label_names
from .._data.lists import tags_to_matrix
from .._data.matrices import stored_rows
from .._data.sparse_labels import as_sparse_labels, is_large
from .._duck import shape_of
from .._sklearn import check_sample_weight
from ._cells import ALL, LABELS, ROWS, Cells
from ._names import match_columns

_GROUPS = {"micro": ALL, "macro": LABELS, "weighted": LABELS, "samples": ROWS, None: LABELS}


class CheckedLabels(NamedTuple):
    """Sparse labels whose coding is known, so that they may hold no 0 by chance."""

    codes: Any


def check_codes(y_true: Any) -> Any:
    """Return any label matrix as sparse labels."""
    if isinstance(y_true, CheckedLabels):
        return y_true.codes
    if isinstance(y_true, Labels):
        return sparse.csr_array(np.where(y_true.observed, y_true.positive, np.int8(UNKNOWN)))
    if never_made_dense(y_true := tags_to_matrix(y_true, None)):
        return as_sparse_labels(y_true)
    return sparse.csr_array(as_label_matrix(y_true))


def never_made_dense(y: Any) -> bool:
    """Return whether to read a matrix by its stored cells, or else a block at a time."""
    shape: Any = shape_of(y)
    return len(shape) == 2 and shape[1] > 1 and (sparse.issparse(y) or is_large(shape))


def match_predictions(y_true: Any, y_pred: Any) -> tuple[Any, Any]:
    """Return both with their labels in the order of ``y_true``, unless that holds lists of tags."""
    y_true = tags_to_matrix(y_true, label_names(y_pred))
    return y_true, match_columns(y_pred, label_names(y_pred), label_names(y_true))


def column_names(given: Any, y_true: Any, y_pred: Any, n_labels: int) -> Any:
    """Return the labels' names, in the order of :func:`match_predictions`, or None."""
    sources = given, label_names(tags_to_matrix(y_true, label_names(y_pred))), label_names(y_pred)
    names = next((each for each in (*sources, label_names(y_true)) if each is not None), None)
    if names is not None and len(names) != n_labels:
        raise ValueError(f"There are {len(names)} label names for {n_labels} labels.")
    return names


def check_cells(y_true: Any, y_score: Any, sample_weight: Any) -> Cells:
    """Check the arguments of a metric of labels, and return its cells.

    Dense scores are not copied.
    """
    y_true, y_score = match_predictions(y_true, y_score)
    codes = check_codes(y_true)
    is_ranking = isinstance(y_score, tuple) and len(y_score) == 2 and np.ndim(y_score[0]) == 2
    scores = _read_ranking(y_score, codes.shape[1]) if is_ranking else _read_scores(y_score)
    if scores.shape != codes.shape:
        raise ValueError(
            f"y_true has shape {codes.shape}, but the predictions {scores.shape}. Both "
            "need one row per sample and one column per label. For a model whose "
            "probabilities are a "
            "list, use get_scorer or sklearn_multix.model_selection.cross_val_predict."
        )
    weights = check_sample_weight(sample_weight, codes, dtype=np.float64, ensure_non_negative=True)
    unknown = np.bincount(stored_rows(codes)[codes.data == UNKNOWN], minlength=len(weights))
    weights = weights * (unknown < codes.shape[1])
    if not weights.any():
        raise ValueError("Every cell of y_true is unknown or has no weight: nothing to score.")
    return Cells(codes, scores, weights, is_ranking)


def _read_scores(y_score: Any) -> Any:
    if not sparse.issparse(y_score):
        scores = np.asarray(y_score)
        return scores if scores.dtype.kind in "biuf" else np.asarray(y_score, dtype=float)
    if y_score.ndim != 2:
        return y_score
    scores = sparse.csr_array(y_score, copy=True)
    scores.sum_duplicates()
    return scores


def _read_ranking(pair: Any, n_labels: int) -> sparse.csr_array:
    """Return the result of ``predict_top_k`` as CSR that keeps each row's labels in their order."""
    indices, values = np.asarray(pair[0]), np.asarray(pair[1], dtype=float)
    if indices.dtype.kind not in "iu" or indices.shape != values.shape:
        raise ValueError(
            "A pair of arrays must be the (indices, probabilities) of predict_top_k, in that "
            f"order; got {indices.dtype} of shape {indices.shape}, and shape {values.shape}."
        )
    repeats = np.diff(np.sort(indices, axis=1), axis=1) == 0
    if ((indices < 0) | (indices >= n_labels)).any() or repeats.any():
        raise ValueError(
            f"The indices must be columns of y_true, from 0 to {n_labels - 1}, and none may come "
            "twice in a row."
        )
    offsets = np.arange(len(indices) + 1) * indices.shape[1]
    parts = values.ravel(), indices.ravel(), offsets
    return sparse.csr_array(parts, shape=(len(indices), n_labels), copy=True)


def check_average(average: Any) -> str:
    """Return the groups of cells that an ``average`` takes a value of."""
    if average not in ("micro", "macro", "weighted", "samples", None):
        raise ValueError(
            f"average must be 'micro', 'macro', 'weighted', 'samples' or None; got {average!r}."
        )
    return _GROUPS[average]


def quotients(above: np.ndarray, below: np.ndarray, zero_division: float) -> np.ndarray:
    if zero_division not in (0, 1) and zero_division == zero_division:
        raise ValueError(f"zero_division must be 0, 1 or NaN; got {zero_division!r}.")
    return np.divide(above, below, out=np.full(len(below), float(zero_division)), where=below > 0)


def defined_mean(values: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the mean of the values that are not NaN; unweighted if none of them has any weight."""
    defined = ~np.isnan(values)
    if not defined.any():
        return np.nan
    if weights is None or not weights[defined].any():
        return float(values[defined].mean())
    return float(np.average(values[defined], weights=weights[defined]))
