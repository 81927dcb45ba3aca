"""What a report shows of a fitted model apart from its scores: its curves and its choices."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_curve

from .._data.typical import subsample
from .._unwrap import final_estimator, fitted_value

RECALLS = np.linspace(0.01, 1, 100)
_N_BINS, _MOST_CELLS = 10, 2**18


def curves(
    truth: np.ndarray, scores: np.ndarray, weights: np.ndarray, *, are_probabilities: bool
) -> dict[str, Any]:
    """Pool cells whose truth is 0, 1 or a fraction, and return what their figures need.

    "precision" has an entry for each of ``RECALLS``. "bins" has, for each tenth of the
    probabilities, the weighted count of cells, and the sums of their probabilities and truths.
    """
    some = subsample(np.flatnonzero(weights > 0), _MOST_CELLS)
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
    last = final_estimator(fitted)
    autos = [name for name, value in last.get_params(deep=False).items() if _is_auto(value)]
    found = {name: fitted_value(last, f"{name}_") for name in autos}
    found = {name: value for name, value in found.items() if isinstance(value, Real)}
    for attribute in ("auto_params_", "best_params_"):
        found |= fitted_value(fitted, attribute) or {}
    if leaderboard := fitted_value(fitted, "leaderboard_"):
        found["learners"] = " + ".join(sorted(r["learner"] for r in leaderboard if r["weight"]))
    if tunes and (cuts := fitted_value(fitted, "thresholds_")) is not None:
        found["median threshold" if np.ptp(cuts) else "threshold"] = np.median(cuts)
    return {
        name: float(value) if isinstance(value, Real) and type(value) is not bool else str(value)
        for name, value in found.items()
    }


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
