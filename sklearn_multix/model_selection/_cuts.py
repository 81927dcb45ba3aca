"""The thresholds at which held-out cells prove a precision or a recall: learn, then test.

A *unit* is a row or a group, and only units are taken as independent. A share of right cells
reaches a goal exactly when a unit's mean of (1 - goal) right - goal wrong is not negative.
A *depth* is the number of top-scored cells that a threshold lets through.
"""

from bisect import bisect_left
from collections.abc import Callable
from copy import copy
from math import ceil, log
from typing import Any

import numpy as np

from ._mean_test import positive_mean_p_value

_MOST_REPEATS = 1000
# Fewer cells than this say too little about the precision that more rows would show.
_FEWEST_CELLS = 20


class RankedCells:
    """Known cells, best score first, of which some are positive.

    An unseen unit may be wrong in as many cells as a seen one has at stake, or in ``worst``.
    ``missed`` are the units of the positives that have no score, and which no threshold admits.
    """

    def __init__(
        self, scores: np.ndarray, truth: np.ndarray, units: np.ndarray, worst: int, missed: Any = ()
    ):
        order = np.argsort(-scores)
        self.scores, truth, self.units = scores[order], truth[order], units[order]
        self.positives = np.append(self.units[truth], missed).astype(units.dtype)
        self.negatives = self.units[~truth]
        self.worst, self.n_units = worst, int(max(units.max(), self.positives.max(initial=0))) + 1
        self.hits = np.append(0, truth.cumsum())
        # No threshold parts equal scores.
        self.depths = np.append(np.flatnonzero(np.diff(self.scores)) + 1, len(order))

    def threshold(self, depth: int) -> float:
        """Halfway between two scores, where rounding changes no decision."""
        above = self.scores[depth - 1]
        below = self.scores[depth] if depth < len(self.scores) else above - 1 - abs(above)
        return float(min((above + below) / 2, np.nextafter(above, -np.inf)))

    def precision_p_value(self, goal: float, first: int, last: int, repeats: float = 1) -> float:
        """No less than that of any depth from ``first`` to ``last``."""
        right = self._count(self.positives[: self.hits[first]])
        wrong = self._count(self.negatives[: last - self.hits[last]])
        return self._p_value(goal, right, wrong, self._count(self.units[:last]), repeats)

    def flawless_p_value(self, goal: float, depth: int) -> float:
        """That of the precision, if every cell down to ``depth`` were right."""
        right = self._count(self.units[:depth])
        return self._p_value(goal, right, 0 * right, right, 1)

    def recall_p_value(self, goal: float, depth: int, repeats: float = 1) -> float:
        right, wrong = map(self._count, np.split(self.positives, [self.hits[depth]]))
        return self._p_value(goal, right, wrong, right + wrong, repeats)

    def _count(self, units: np.ndarray) -> np.ndarray:
        return np.bincount(units, minlength=self.n_units)

    def _p_value(
        self,
        goal: float,
        right: np.ndarray,
        wrong: np.ndarray,
        at_stake: np.ndarray,
        repeats: float,
    ) -> float:
        floor = -goal * max(self.worst, at_stake.max())
        return positive_mean_p_value((1 - goal) * right - goal * wrong, floor, repeats)


def choose_thresholds(
    cells: RankedCells, goals: dict[str, float], risk: float, unit: str
) -> tuple[float, float]:
    """The lower and the upper threshold. Each goal is missed with a chance of at most ``risk``."""
    proven = {name: _PROOFS[name](cells, goal, risk) for name, goal in goals.items()}
    if failed := [name for name, depths in proven.items() if not len(depths)]:
        raise ValueError(" ".join(_advice(cells, name, goals[name], risk, unit) for name in failed))
    upper = proven["precision"][-1] if "precision" in proven else proven["recall"][0]
    lower = proven["recall"][0] if "recall" in proven else upper
    if lower < upper:
        # The two cross, so one threshold meets both goals: that with the fewest errors.
        both = proven["precision"][proven["precision"] >= lower]
        lower = upper = both[np.argmin(both - 2 * cells.hits[both])]
    return cells.threshold(lower), cells.threshold(upper)


def _recall_depths(cells: RankedCells, goal: float, risk: float) -> np.ndarray:
    """Recall rises with the depth, so the depths share one test's risk."""
    depths = cells.depths[:-1]
    first = bisect_left(depths, True, key=lambda depth: cells.recall_p_value(goal, depth) <= risk)
    return depths[first:]


def _precision_depths(cells: RankedCells, goal: float, risk: float) -> np.ndarray:
    """Precision can rise and fall, so a walk down the ranking must end at its first failure.

    The top few cells prove nothing, and so walks start at several depths, each with a share of
    the risk. One that reaches the next start hands its share on (a fallback procedure).
    """
    depths, starts = cells.depths, _starts(cells, goal, risk)
    proven, level = np.zeros(len(depths), dtype=bool), 0.0
    for start, end in zip(starts, [*starts[1:], len(depths)], strict=True):
        level += risk / len(starts)
        at, step = start, 1
        while at < end and step:
            last = min(at + step, end) - 1
            if cells.precision_p_value(goal, depths[at], depths[last]) <= level:
                proven[at : last + 1] = True
                at, step = last + 1, 4 * step
            else:
                step = (last + 1 - at) // 2
        if at < end:
            level = 0.0
    return depths[proven]


def _starts(cells: RankedCells, goal: float, risk: float) -> np.ndarray:
    """From twice the depth that flawless cells would need, which leaves room for errors."""
    depths = range(len(cells.positives))
    least = bisect_left(depths, True, key=lambda depth: cells.flawless_p_value(goal, depth) <= risk)
    return _tripling(cells, 2 * least)


def _tripling(cells: RankedCells, first: int) -> np.ndarray:
    """Positions in ``cells.depths``, as far as the depth that a flawless model would stop at."""
    last = len(cells.positives)
    first = min(first, last)
    depths = first * 3 ** np.arange(1 + int(log(last / first, 3)))
    return np.unique((np.searchsorted(cells.depths, depths, side="right") - 1).clip(0))


_PROOFS = {"precision": _precision_depths, "recall": _recall_depths}


def _advice(cells: RankedCells, name: str, goal: float, risk: float, unit: str) -> str:
    prove = _PROOFS[name]
    lower_goals = np.arange(ceil(round(100 * goal, 6)) - 1, 0, -1) / 100
    at = bisect_left(lower_goals, True, key=lambda lower: len(prove(cells, lower, risk)) > 0)
    advice = f"{cells.n_units} held-out {unit} cannot guarantee {name}={goal}."
    if at < len(lower_goals):
        advice += f" They support {name}={lower_goals[at]}."

    if name == "precision":
        depths = cells.depths[_tripling(cells, _FEWEST_CELLS)]
        best = (cells.hits[depths] / depths).max()
        repeats = _repeats(
            lambda times: any(
                cells.precision_p_value(goal, depth, depth, times) <= risk / len(depths)
                for depth in depths
            )
        )
        limit = f"its surest cells have a precision of about {best:.2f}"
    else:
        depth = np.append(0, cells.depths)[-2]
        repeats = _repeats(lambda times: cells.recall_p_value(goal, depth, times) <= risk)
        lost = 1 - cells.hits[depth] / len(cells.positives)
        limit = f"{lost:.0%} of the positives share its lowest score"
    if repeats is None:
        return f"{advice} The goal probably takes a better model: {limit}."
    advice += f" The goal takes about {ceil(repeats * cells.n_units)} such {unit}"
    hopeful = copy(cells)
    hopeful.worst = 1
    return advice + (', or worst_case="seen".' if len(prove(hopeful, goal, risk)) else ".")


def _repeats(suffices: Callable[[float], bool]) -> float | None:
    """How many times over the held-out units would have to be seen."""
    times = np.geomspace(1.1, _MOST_REPEATS, 128)
    at = bisect_left(times, True, key=suffices)
    return float(times[at]) if at < len(times) else None
