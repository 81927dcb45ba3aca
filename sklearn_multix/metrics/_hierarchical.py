"""Precision, recall and F1 that give credit for the ancestors of a near miss."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .._data.hierarchy import Hierarchy
from .._data.labels import UNKNOWN
from .._data.matrices import stored_rows
from .._data.sparse_labels import where_stored
from ._cells import cells_at
from ._decisions import Decisions, check_decisions
from ._inputs import CheckedLabels, column_names


def hierarchical_f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Mapping[Any, Any],
    label_names: Any = None,
    average: str | None = "micro",
    sample_weight: Any = None,
    zero_division: float = 0.0,
) -> Any:
    """Return the F1 over the known cells, after adding the labels' ancestors to both sides.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        1, 0 and unknown. A 1 makes its ancestors known as 1, and a 0 its descendants as 0.
    y_pred : array-like or sparse matrix of shape (n_samples, n_labels)
        0 and 1. A 1 also predicts its ancestors, even where its own cell is unknown.
    hierarchy : dict
        Child to parent, or to a list of parents, by name or position.
    label_names : sequence, default=None
        The names that ``hierarchy`` uses. By default the columns of a DataFrame.
    average, sample_weight, zero_division
        As in :func:`f1_score`.

    Returns
    -------
    float, or ndarray of shape (n_labels,)

    Raises
    ------
    ValueError
        If the hierarchy has a cycle, or ``y_true`` has a 1 below a 0.

    Examples
    --------
    >>> names, parents = ["jazz", "bop", "swing"], {"bop": "jazz", "swing": "jazz"}
    >>> hierarchical_f1_score([[1, 1, 0]], [[0, 0, 1]], hierarchy=parents, label_names=names)
    0.5
    """
    decisions = _with_ancestors(y_true, y_pred, hierarchy, label_names, sample_weight)
    return decisions.ratio("f1", average, zero_division)


def hierarchical_precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Mapping[Any, Any],
    label_names: Any = None,
    average: str | None = "micro",
    sample_weight: Any = None,
    zero_division: float = 0.0,
) -> Any:
    """Return the share of the predicted labels and their ancestors that are true, among the known.

    The parameters and the result are those of :func:`hierarchical_f1_score`.
    """
    decisions = _with_ancestors(y_true, y_pred, hierarchy, label_names, sample_weight)
    return decisions.ratio("precision", average, zero_division)


def hierarchical_recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    hierarchy: Mapping[Any, Any],
    label_names: Any = None,
    average: str | None = "micro",
    sample_weight: Any = None,
    zero_division: float = 0.0,
) -> Any:
    """Return the share of the true labels and their ancestors at or above a predicted label.

    The parameters and the result are those of :func:`hierarchical_f1_score`.
    """
    decisions = _with_ancestors(y_true, y_pred, hierarchy, label_names, sample_weight)
    return decisions.ratio("recall", average, zero_division)


def _with_ancestors(
    y_true: Any, y_pred: Any, mapping: Mapping[Any, Any], names: Any, sample_weight: Any
) -> Decisions:
    cells = check_decisions(y_true, y_pred, sample_weight).cells
    codes = cells.codes
    names = column_names(names, y_true, y_pred, codes.shape[1])
    hierarchy = Hierarchy.read(mapping, codes.shape[1], names)
    predicted = sparse.csr_array(cells.scores == 1) @ hierarchy.ancestors
    return check_decisions(CheckedLabels(_filled(codes, hierarchy)), predicted, sample_weight)


def _filled(codes: Any, hierarchy: Hierarchy) -> Any:
    """Fill the cells that the hierarchy implies, as ``Hierarchy.fill`` does, in sparse labels."""
    rows, above = stored_rows(codes), hierarchy.ancestors[codes.indices]
    owners = stored_rows(above)
    is_zero = cells_at(codes, rows[owners], above.indices) == 0
    is_absent = np.bincount(owners[is_zero], minlength=codes.nnz) > 0
    if len(clashes := np.flatnonzero(is_zero & (codes.data[owners] == 1))):
        cell, clashing_rows = owners[clashes[0]], np.unique(rows[owners[clashes]])
        names = np.arange(codes.shape[1]) if hierarchy.names is None else hierarchy.names
        child, parent = np.asarray(names, object)[[codes.indices[cell], above.indices[clashes[0]]]]
        raise ValueError(
            f"Row {rows[cell]} contradicts the hierarchy: {child!r} is 1, but its ancestor "
            f"{parent!r} is 0 ({len(clashing_rows)} row(s) have such a clash). Set the ancestor "
            "to 1 or to unknown, or correct the child."
        )
    present = where_stored(codes, codes.data == 1) @ hierarchy.ancestors
    unknown = where_stored(codes, (codes.data == UNKNOWN) & ~is_absent) > present
    return (present.astype(np.int8) - unknown.astype(np.int8)).sorted_indices()
