"""What a verbose fit says at its end."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from tabulate import tabulate

from .._data.bags import offsets_of
from .._data.labels import UNKNOWN
from .._data.matrices import Array
from .._data.sparse_labels import SparseTargets, where_stored
from .._heads.base import Head
from .._learners.base import HeldOut, innermost
from .fitted import FittedModel


def fit_report(model: FittedModel, held_out: HeldOut | None, thresholds: np.ndarray | None) -> str:
    """Return a blend's leaderboard, and the score of the held-out rows."""
    lines = []
    if leaderboard := vars(innermost(model.predictor)).get("leaderboard"):
        rows = [{k: v if v == v else None for k, v in entry.items()} for entry in leaderboard]
        lines.append(tabulate(rows, "keys", floatfmt=("", ".2f", ".4f", ".1f")))
    if held_out is not None and len(held_out.rows):
        n_rows = len(np.unique(held_out.rows))
        lines.append(f"On {n_rows:,} held-out rows: {_score(model.head, held_out, thresholds)}")
    return "\n".join(lines)


def _score(head: Head, held_out: HeldOut, thresholds: Array) -> str:
    _, scores, targets = held_out
    if isinstance(targets, SparseTargets):
        chosen = where_stored(scores, scores.data > thresholds[scores.indices])
        truth = targets.positive
        chosen = chosen > sparse.csr_array(targets.codes == UNKNOWN)
        return f"micro-F1 {2 * (chosen * truth).sum() / max(chosen.sum() + truth.sum(), 1):.3f}"
    weights = targets.weights[:, None] * targets.factors
    if head.is_number.any():
        own = np.s_[:, head.number_columns]
        errors, spreads = (weights[own] * np.square(targets.values - s)[own] for s in (scores, 0))
        return f"R² {1 - errors.sum() / (spreads.sum() or 1):.3f}"
    if head.class_counts:
        spans = pairwise(offsets_of(head.class_counts))
        best = np.column_stack(
            [start + scores[:, start:end].argmax(axis=1) for start, end in spans]
        )
        hits, cells = (np.take_along_axis(part, best, axis=1) for part in (targets.values, weights))
        return f"accuracy {(hits * cells).sum() / (cells.sum() or 1):.3f}"
    chosen, truth = head.decide(head.adjust(scores), thresholds), targets.labels.positive
    total = (weights * chosen).sum() + (weights * truth).sum()
    return f"micro-F1 {2 * (weights * chosen * truth).sum() / (total or 1):.3f}"
