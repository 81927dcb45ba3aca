"""The thresholds at which held-out cells prove a precision or a recall: learn, then test.

**The claim.** A *unit* is a row, or a group of rows. Units are independent draws from one
distribution, of which nothing else is assumed, and the model was fitted without them. The cells *at
stake* are the predicted ones for precision, and the positive ones for recall. A unit's *margin* at
a threshold is ``right - goal * at_stake``. For the average "samples" it is divided by ``at_stake``,
and is 0 if nothing is at stake. Either way, the goal holds exactly if the expected margin is not
negative. The chance of returning a threshold where it is negative is at most ``risk``.

**The argument.**

1. The margin has a floor that holds for every unit, held out or not. For "samples" it is ``-goal``.
   For "micro" it is ``-goal`` times the most cells that a row can have at stake: every label for
   recall, and for precision a cap, which ``predict`` enforces. Groups have no such bound.
2. Some units form a *pilot*, which chooses the thresholds to try, their order and the cap. Given
   the pilot, these are constants, and the other units are still independent draws.
3. Given a floor, ``proves_positive_mean`` passes a bad threshold with a chance of at most its risk.
4. A *walk* tests thresholds in order and stops at the first failure. To pass any bad threshold it
   must pass the first bad one, so the whole walk runs the risk of one test.
5. The walks' risks add up to ``risk``. With a chance of ``1 - risk`` every passed threshold is thus
   good, and any of them may be returned (Angelopoulos et al., "Learn then Test", 2021).

Identical units may be separate draws, or one draw that was copied. A threshold must pass with all
of them and with only the first, so the argument covers both. The constants in this file and the
pilot's choices affect only how much is proven, and never whether it holds.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from math import ceil, log
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._data.labels import UNKNOWN
from .._data.matrices import Array, best_first
from ._mean_test import proves_positive_mean

# Of two goals, precision gets this share of the risk, because it is far more often refused.
_RISK_OF_PRECISION = 0.75
# The grid is finest in the tails of the scores, where most goals are met.
_QUANTILES = expit(np.linspace(-9, 9, 256))
_N_BATCHES, _SMALL_PILOT, _LARGEST_PILOT = 50, 20, 10_000
# How many times as many cells are at stake at the start of a walk as at that of the one before.
_SPACING = 8.0


class Cuts(NamedTuple):
    """Two thresholds, and the most labels of a row that may pass the upper one."""

    lower: float
    upper: float
    max_labels: int | None


@dataclass(frozen=True)
class HeldOutScores:
    """The held-out cells on which a guarantee is proven.

    ``scores`` and their ``codes`` have the shape (rows, candidates).

    ``n_positives`` counts each row's true labels, among them any that are no candidates. ``units``
    numbers each row's unit from 0, and units that are copies have the same number in ``originals``.
    """

    scores: np.ndarray
    codes: np.ndarray
    n_positives: np.ndarray
    n_labels: int
    units: np.ndarray
    originals: np.ndarray
    average: str


def within_cap(scores: Array, max_labels: int | None) -> Array:
    """Return which cells are among their row's ``max_labels`` best.

    A tie for the last place is out.
    """
    if max_labels is None:
        return True
    first_out = best_first(scores, max_labels + 1)[:, np.array([max_labels])]
    return scores > np.take_along_axis(scores, first_out, axis=1)


def choose_cuts(held_out: HeldOutScores, goals: dict[str, float], risk: float, unit: str) -> Cuts:
    """Return cuts that miss any of the goals with a chance of at most ``risk``."""
    trial, risks = _Trial(held_out), share_risk(goals, risk)
    proven = {name: trial.prove(name, goal, risks[name]) for name, goal in goals.items()}
    if failed := [name for name, places in proven.items() if not len(places)]:
        advice = (_advice(trial, name, goals[name], risks[name], unit) for name in failed)
        raise ValueError(" ".join(advice))
    if "precision" not in goals:
        threshold = float(trial.grid[proven["recall"].max()])
        return Cuts(threshold, threshold, None)
    precise, cap = proven["precision"], trial.cap(goals["precision"])
    lower = upper = precise.min()
    if "recall" in goals and (lower := proven["recall"].max()) > upper:
        # The two cross, so one threshold meets both goals: that with the fewest errors.
        both, (right, at_stake) = precise[precise <= lower], trial.counts("precision", cap).totals()
        lower = upper = both[np.argmin((at_stake - 2 * right)[both])]
    max_labels = cap if cap < held_out.scores.shape[1] else None
    return Cuts(float(trial.grid[lower]), float(trial.grid[upper]), max_labels)


def share_risk(goals: dict[str, float], risk: float) -> dict[str, float]:
    """Return the risk that each goal may run."""
    if len(goals) == 1:
        return dict.fromkeys(goals, risk)
    return {"precision": _RISK_OF_PRECISION * risk, "recall": (1 - _RISK_OF_PRECISION) * risk}


class _Counts(NamedTuple):
    """Cells, each as the number ``unit * width + thresholds passed``, in ascending order."""

    right: np.ndarray
    at_stake: np.ndarray
    width: int

    def of(self, units: np.ndarray) -> list[np.ndarray]:
        """Count these sorted units' cells that are right and at stake, as (units, thresholds)."""
        start, end = units[0] * self.width, (units[-1] + 1) * self.width

        def table(cells: np.ndarray) -> np.ndarray:
            near = cells[slice(*np.searchsorted(cells, [start, end]))] - start
            return np.bincount(near, minlength=end - start).reshape(-1, self.width)

        return [_above(table(cells)[units - units[0]]) for cells in (self.right, self.at_stake)]

    def totals(self) -> list[np.ndarray]:
        """Count the cells that are right and at stake for each threshold, over all units."""
        places = self.right % self.width, self.at_stake % self.width
        return [_above(np.bincount(some, minlength=self.width)) for some in places]


def _above(by_place: np.ndarray) -> np.ndarray:
    return by_place[..., :0:-1].cumsum(axis=-1)[..., ::-1]


class _Trial:
    """The held-out units in a shuffled order, of which the first are the pilot."""

    def __init__(self, held_out: HeldOutScores) -> None:
        self.held_out, self.n_units = held_out, int(held_out.units.max()) + 1
        # Files are often sorted. A fixed seed gives the same rows the same thresholds.
        self.units = np.random.default_rng(0).permutation(self.n_units)[held_out.units]
        small = min(_SMALL_PILOT, self.n_units // 5 + 1)
        n_pilot = int(np.clip(self.n_units // 10, small, _LARGEST_PILOT))
        self.pilot, others = np.split(np.arange(self.n_units), [n_pilot])
        originals = np.empty(self.n_units, dtype=int)
        originals[self.units] = held_out.originals
        is_first = np.zeros(self.n_units, dtype=bool)
        is_first[np.unique(originals, return_index=True)[1]] = True
        # Each test has its batches of units. If there are copies, a second test leaves them out.
        self.tests = [batches := np.array_split(others, _N_BATCHES)]
        if not is_first.all():
            self.tests.append([units[is_first[units]] for units in batches])
        rows = self.units < n_pilot
        self.grid = _grid(held_out.scores[rows], held_out.codes[rows])
        self.places = np.searchsorted(self.grid, held_out.scores)

    def counts(self, name: str, cap: int | None = None) -> _Counts:
        """Return the cells that a goal is about, of each row's best ``cap`` labels."""
        held_out, width = self.held_out, len(self.grid) + 1
        cap = None if cap == held_out.scores.shape[1] else cap
        counted = (held_out.codes != UNKNOWN) & within_cap(held_out.scores, cap)
        cells = self.units[:, None] * width + self.places
        if name == "precision":
            at_stake = cells[counted]
        else:
            # A positive is at stake whatever the threshold.
            at_stake = np.repeat(self.units * width + len(self.grid), held_out.n_positives)
        return _Counts(np.sort(cells[counted & (held_out.codes == 1)]), np.sort(at_stake), width)

    def prove(self, name: str, goal: float, risk: float) -> np.ndarray:
        """Return the places in the grid of the thresholds that are proven to reach the goal."""
        if name == "precision":
            return self._prove_precision(goal, risk)
        # Recall falls as the threshold rises, so the walk goes up from the bottom.
        places = np.arange(len(self.grid))
        places = self._walk(self.counts(name), self.held_out.n_labels, places, goal, risk)
        # A threshold that rules nothing out would be right, but of no use.
        return places[places >= self.places[self.held_out.codes != UNKNOWN].min()]

    def cap(self, goal: float) -> int:
        """Return the most labels that a row may be given.

        A low cap proves more, but costs labels.
        """
        width = self.held_out.scores.shape[1]
        if self.held_out.average == "samples":
            return width
        right, at_stake = self.counts("precision").of(self.pilot)
        given = at_stake[:, np.argmax(right.sum(axis=0) >= goal * at_stake.sum(axis=0))]
        # This cap keeps 95% of the labels that the pilot's rows get where they meet the goal.
        enough = bisect_left(
            range(width), 0.95 * given.sum(), key=lambda cap: np.minimum(given, cap).sum()
        )
        # Bets shrink with the root of the number of cells, and this cap hardly ever limits them.
        free = np.sqrt(given.mean() * self.n_units * (1 - goal) / goal) / 4
        return min(max(enough, int(free), 1), width)

    def _prove_precision(self, goal: float, risk: float) -> np.ndarray:
        """Test downwards from a few thresholds that share the risk, since precision is not
        monotonic.

        One that reaches the next start hands its share on (a fallback procedure).
        """
        cap = self.cap(goal)
        counts = self.counts("precision", cap)
        starts, proven, level = self._starts(counts, cap, goal, risk), [], 0.0
        for start, end in zip(starts, [*starts[1:], -1], strict=True):
            level += risk / len(starts)
            proven.append(self._walk(counts, cap, np.arange(start, end, -1), goal, level))
            if len(proven[-1]) < start - end:
                level = 0.0
        return np.concatenate(proven)

    def _starts(self, counts: _Counts, cap: int, goal: float, risk: float) -> list[int]:
        """Return the places where walks start, from the top down, since a few top cells prove
        nothing.

        A *depth* is the pilot's estimate of how much is at stake among all the units.
        """

        def depths(at_stake: np.ndarray) -> np.ndarray:
            return self.n_units * (at_stake / self._scale(at_stake)).mean(axis=0)

        found = depths(counts.of(self.pilot)[1])
        # A flawless model would need the first of these depths, and would stop at the second.
        least = log(risk, goal) * self._most_at_stake(cap)
        deepest = max(depths(self.counts("recall").of(self.pilot)[1])[0], least)
        # The first start leaves room for errors, and has enough of the pilot's cells to place it.
        ample = max(8 * least, 15 * self.n_units / len(self.pilot))
        first = min(ample, max(deepest / 3, min(2 * least, deepest)))
        wanted = first * _SPACING ** np.arange(1 + int(log(0.8 * deepest / first, _SPACING)))
        distances = np.abs(np.log(found.clip(1e-9) / wanted[:, None]))
        return sorted({*(len(found) - 1 - distances[:, ::-1].argmin(axis=1))}, reverse=True)

    def _walk(
        self, counts: _Counts, per_row: int, places: np.ndarray, goal: float, risk: float
    ) -> np.ndarray:
        """Return the ``places`` before the first that fails its test.

        They share that test's risk.
        """

        def margins(units: np.ndarray) -> np.ndarray:
            right, at_stake = (part[:, places] for part in counts.of(units))
            return (right - goal * at_stake) / self._scale(at_stake)

        # One made-up error keeps the first bets modest after a flawless pilot.
        guess = np.vstack([margins(self.pilot), np.full(len(places), -goal)])
        floor, passed = -goal * self._most_at_stake(per_row), np.ones(len(places), dtype=bool)
        for batches in self.tests:
            values = (margins(units) for units in batches if len(units))
            passed &= proves_positive_mean(values, sum(map(len, batches)), floor, risk, guess)
        return places[np.logical_and.accumulate(passed)]

    def _scale(self, at_stake: np.ndarray) -> np.ndarray | int:
        return 1 if self.held_out.average == "micro" else at_stake.clip(1)

    def _most_at_stake(self, per_row: int) -> int:
        """Return a bound on a unit's scaled cells at stake, which holds whether it is held out or
        not.
        """
        return per_row if self.held_out.average == "micro" else 1


def _grid(scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return thresholds to try: quantiles of all scores and of the positives', and some beyond."""
    known = scores[codes != UNKNOWN]
    low, high = known.min(), known.max()
    beyond = ((high - low) or 1 + abs(low)) * np.geomspace(1e-4, 1, 24)
    quantiles = [np.quantile(some, _QUANTILES) for some in (known, scores[codes == 1]) if len(some)]
    points = np.unique(np.concatenate([low - beyond, *quantiles, high + beyond]))
    # Off the scores and their midpoints, where a forest's votes lie and rounding would decide.
    return points[:-1] + np.diff(points) / np.exp(1)


def _advice(trial: _Trial, name: str, goal: float, risk: float, unit: str) -> str:
    """Say why a goal is refused, and what the same rows would support."""
    held_out = trial.held_out
    advice = f"{len(np.unique(held_out.originals))} held-out {unit} cannot guarantee {name}={goal}."
    lower_goals = np.arange(ceil(round(100 * goal, 6)) - 1, 0, -1) / 100
    at = bisect_left(lower_goals, True, key=lambda lower: len(trial.prove(name, lower, risk)) > 0)
    if at < len(lower_goals):
        advice += f" They support {name}={lower_goals[at]}."

    pools = held_out.average == "micro" and held_out.n_labels > 1
    if pools and len(_Trial(replace(held_out, average="samples")).prove(name, goal, risk)):
        return (
            f"{advice} Pooled over {held_out.n_labels} labels, the goal must allow for rare rows "
            'that are full of errors. With average="samples", each row weighs the same and it '
            "holds."
        )
    right, at_stake = trial.counts(name).totals()
    # Fewer than 20 cells say too little about what more rows would show.
    telling = (at_stake >= 20) & (np.arange(len(right)) >= trial.places.min())
    if (right > goal * at_stake)[telling].any():
        return f"{advice} The goal probably takes more {unit}."
    return f"{advice} The goal probably takes a better model."
