"""How often the guarantee holds, beside MAPIE: python -m benchmarks.guarantee [SET ...]

A model is fitted once on half of a set. The other half is the population: each resample draws
held-out rows from it with replacement, and the thresholds are judged on all of it, so that a
miss is exact and not an estimate.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from benchmarks.cache import cached
from benchmarks.data import read
from benchmarks.record import as_typed, record
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.model_selection import GuaranteedLabels

# For precision and for recall alike: a round figure near the most that the model can give.
GOALS = {"scene": 0.9, "yeast": 0.8, "enron": 0.7, "tox21": 0.5, "tmc2007_500": 0.8}
# The lower and the upper threshold, and the most labels of a row that may pass the upper.
Thresholds = tuple[float, float, int | None]
# What a method that refuses a goal is left with: no 0 and no 1.
UNDECIDED = (-np.inf, np.inf, None)
_MARKUP = '`"'


class Lookup(BaseEstimator):
    """Row ``i`` of X is the number ``i``, so that a row drawn twice is not taken for a copy."""

    def __init__(self, scores: np.ndarray) -> None:
        self.scores = scores

    def fit(self, X: Any, y: Any) -> "Lookup":
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.scores[X[:, 0]]

    def __sklearn_is_fitted__(self) -> bool:
        return True


def population(name: str) -> tuple[np.ndarray, np.ndarray]:
    arrays = read(name)
    X, Y = arrays["X"], arrays["Y"]
    train, rest = np.array_split(np.random.default_rng(0).permutation(len(Y)), 2)
    model = BinaryRelevance(LogisticRegression(solver="liblinear", random_state=0))
    return model.fit(X[train], Y[train]).predict_proba(X[rest]), Y[rest]


def ours(scores: np.ndarray, Y: np.ndarray, goal: float, average: str) -> Thresholds:
    model = GuaranteedLabels(FrozenEstimator(Lookup(scores)), goal, goal, average=average)
    try:
        model.fit(np.arange(len(Y))[:, None], Y)
    except ValueError as error:
        if "cannot guarantee" not in str(error):
            raise
        return UNDECIDED
    return model.lower_threshold_, model.upper_threshold_, model.max_labels_


def mapie(scores: np.ndarray, Y: np.ndarray, goal: float) -> Thresholds:
    """Its binary controller on the known cells, which it takes as independent.

    Its multi-label controller bounds means over rows, not micro averages, and has no unknown cells.
    """
    from mapie.risk_control import BinaryClassificationController

    known, found = Y >= 0, []
    grid = np.linspace(0, 0.99, 100)
    # Its own grid is too coarse for the recall of rare labels. A longer sequence costs it nothing.
    finer = np.union1d(grid, np.geomspace(1e-4, 0.01, 30))
    for risk, cuts, method, pick in (
        ("recall", finer, "fixed_sequence", np.max),
        ("precision", grid, "bonferroni_holm", np.min),
    ):
        controller = BinaryClassificationController(
            lambda x: np.column_stack([1 - x, x]),
            risk,
            goal,
            0.95,
            list_predict_params=cuts,
            fwer_method=method,
        )
        valid = controller.calibrate(scores[known], Y[known]).valid_predict_params
        if not len(valid):
            return UNDECIDED
        found.append(pick(valid))
    return min(found), found[1], None


def uncorrected(scores: np.ndarray, Y: np.ndarray, goal: float) -> Thresholds:
    """The thresholds at which these very rows meet the goals."""
    order = np.argsort(-scores[Y >= 0])
    ranked, hits = np.append(scores[Y >= 0][order], -np.inf), Y[Y >= 0][order].cumsum()
    precise = np.flatnonzero(hits >= goal * np.arange(1, len(hits) + 1))
    if not len(precise):
        return UNDECIDED
    upper = ranked[precise[-1] + 1]
    return min(upper, ranked[np.argmax(hits >= goal * hits[-1]) + 1]), upper, None


def share(right: np.ndarray, at_stake: np.ndarray, average: str) -> float:
    right, at_stake = right.sum(axis=1), at_stake.sum(axis=1)
    if not (some := at_stake > 0).any():
        return 1.0
    weights = at_stake[some] if average == "micro" else None
    return float(np.average(right[some] / at_stake[some], weights=weights))


def judge(
    scores: np.ndarray, Y: np.ndarray, goal: float, cuts: Thresholds, average: str
) -> list[float]:
    """Whether a goal is missed, whether it was refused, and the share of cells decided."""
    (lower, upper, cap), known, positive = cuts, Y >= 0, Y == 1
    ones, zeros = (scores > upper) & known, (scores <= lower) & known
    if cap is not None:
        ones &= scores > np.sort(scores)[:, [-cap - 1]]
    found = share(ones & positive, ones, average), share(positive & ~zeros, positive, average)
    return [min(found) < goal, cuts == UNDECIDED, (ones | zeros).sum() / known.sum()]


def resampled(
    method: Callable[..., Thresholds],
    average: str,
    name: str,
    goal: float,
    n_rows: int,
    n_resamples: int,
) -> np.ndarray:
    scores, Y = cached(f"guarantee/{name}", partial(population, name))
    draws = np.random.default_rng(0).integers(len(Y), size=(n_resamples, n_rows))
    found = (method(scores[rows], Y[rows], goal) for rows in draws)
    return np.array([judge(scores, Y, goal, cuts, average) for cuts in found])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(GOALS))
    parser.add_argument("--goal", type=float, help="for precision and for recall")
    parser.add_argument("--rows", type=int, default=1000, help="held out in each resample")
    parser.add_argument("--resamples", type=int, default=200)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    methods: dict[str, Callable[..., Thresholds]] = {
        '`"micro"`': partial(ours, average="micro"),
        '`"samples"`': partial(ours, average="samples"),
        **({"MAPIE": mapie} if find_spec("mapie") else {}),
        "no margin": uncorrected,
    }
    table: dict[str, dict[str, str]] = {}
    for name in arguments.sets:
        goal = arguments.goal or GOALS.get(name, 0.8)
        setting = (name, goal, arguments.rows, arguments.resamples)
        for title, method in methods.items():
            key = "-".join(map(str, (f"guarantee/{title.strip(_MARKUP)}", *setting)))
            average = "samples" if "samples" in title else "micro"
            runs = cached(key, partial(resampled, method, average, *setting))
            missed, refused, decided = 100 * runs.mean(axis=0)
            table.setdefault(name, {"goal": str(goal)})[title] = (
                f"{missed:.1f} / {refused:.0f} / {decided:.1f}"
            )
    record("guarantees", pd.DataFrame(table).T.rename_axis("Set"), as_typed())


if __name__ == "__main__":
    main()
