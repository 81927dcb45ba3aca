"""What a report shows of a fitted model apart from its scores: its curves and its choices."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve

from .._data.typical import spaced
from .._unwrap import layers

RECALLS = np.linspace(0.01, 1, 100)
_N_BINS, _MOST_CELLS = 10, 2**18


def curves(
    truth: np.ndarray, scores: np.ndarray, weights: np.ndarray, *, are_probabilities: bool
) -> dict[str, Any]:
    """Pool cells whose truth is 0, 1 or a fraction, and return what their figures need.

    "precision" has an entry for each of ``RECALLS``. "bins" has, for each tenth of the
    probabilities, the weighted count of cells, and the sums of their probabilities and truths.
    """
    some = spaced(np.flatnonzero(weights > 0), _MOST_CELLS)
    truth, scores, weights, found = truth[some], scores[some], weights[some], {}
    weights = weights / weights.mean()
    if (truth > 0.5).any():
        precision, recall, _ = precision_recall_curve(truth > 0.5, scores, sample_weight=weights)
        # Recall falls along the curve, so this is the highest threshold that reaches each.
        found["precision"] = precision[np.searchsorted(-recall, 1e-9 - RECALLS) - 1].tolist()
    if are_probabilities:
        bins = (scores * _N_BINS).astype(int).clip(0, _N_BINS - 1)
        sums = (np.bincount(bins, weights * part, _N_BINS) for part in (1, scores, truth))
        found["bins"] = [part.tolist() for part in sums]
    return found


def choices(fitted: Any, *, tunes: bool) -> dict[str, float | str]:
    """Return what a fit settled by itself: each "auto", a search's best, a blend's learners.

    ``tunes`` says that its own thresholds made the decisions.
    """
    found: dict[str, Any] = {}
    for layer in layers(fitted):
        params = layer.get_params(deep=False) if hasattr(layer, "get_params") else {}
        for name in (name for name, value in params.items() if _is_auto(value)):
            if isinstance(value := getattr(layer, f"{name}_", None), Real):
                found[name] = value
        for attribute in ("auto_params_", "best_params_"):
            found |= getattr(layer, attribute, {})
        if kept := [row["learner"] for row in getattr(layer, "leaderboard_", ()) if row["weight"]]:
            found["learners"] = " + ".join(sorted(kept))
        # The outermost thresholds are the ones that decide.
        if tunes and (cuts := getattr(layer, "thresholds_", None)) is not None:
            found["median threshold" if np.ptp(cuts) else "threshold"] = np.median(cuts)
            tunes = False
    return {
        name: float(value) if isinstance(value, Real) and type(value) is not bool else str(value)
        for name, value in found.items()
    }


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
