"""Spending time and room only on the learners that improve the held-out blend.

A cheap learner is simply fitted. A costly one first gets a trial, such as one fold or a few trees,
and is finished if the trial's gain repays the time. At the end, a learner is dropped if its gain
does not repay its size and the time that it takes to predict. A gain is the share by which the
held-out loss falls when the learner joins the others.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, reduce
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logit

from ..._stored import to_plain
from ..base import Task
from ..cells import CellSample
from .running import Candidate, Run, Runner

# The gain that repays one unit of a candidate's cost, and one unit of room.
_PRICE_OF_TIME, _PRICE_OF_ROOM = 0.002, 0.0004
_COSTLIEST_TRIAL = 1.5
# Below this gain over the priors, nothing has been learned, and every learner is worth a trial.
_LITTLE = 0.03
# A trial that held out so many rows can be weighed, and so stay in the blend unfinished.
_ENOUGH_ROWS = 1000
_MOST_CELLS, _MOST_SAMPLED = 2**20, 2**14


def race(candidates: dict[str, Candidate], run: Runner, room: float) -> list[Run]:
    """Return what became of each candidate. ``room`` is the unit of size, in bytes."""
    costly = {name: c for name, c in candidates.items() if c.trial and c.cost > 1}
    runs = run({name: c for name, c in candidates.items() if name not in costly}, "fitting")
    cheap = [one for one in runs if one.is_fitted]
    is_stuck = bool(costly) and (
        not cheap or _gain(_losses(cheap, run.task), cheap, cheap) < _LITTLE
    )
    trials = {
        name: c._replace(learner=c.trial)
        for name, c in costly.items()
        if c.trial and (is_stuck or c.trial_cost <= _COSTLIEST_TRIAL)
    }
    runs += [Run(name, "too slow for this data") for name in costly if name not in trials]
    runs += run(trials, "trying")
    rivals, finalists = [one for one in runs if one.is_fitted], {}
    # On large data a trial may be the whole learner already.
    unfinished = {name for name, c in trials.items() if c.trial_cost < c.cost}
    tried = [one for one in rivals if one.name in unfinished]
    if tried:
        loss = _losses(rivals, run.task)
    for trial in tried:
        gain, cost = _gain(loss, rivals, [trial]), costly[trial.name].cost
        if gain > _PRICE_OF_TIME * cost or (is_stuck and gain > _LITTLE):
            finalists[trial.name] = costly[trial.name]
        elif len(trial.rows) < _ENOUGH_ROWS and cheap:
            trial.status = "dropped after a trial"
    for finished in run(finalists, "finishing"):
        at = [one.name for one in runs].index(finished.name)
        total = runs[at].seconds + finished.seconds
        runs[at] = replace(finished if finished.is_fitted else runs[at], seconds=total)
    optional = {name: _PRICE_OF_ROOM * c.bulk / room for name, c in candidates.items() if c.bulk}
    if optional:
        _drop_the_bulky([one for one in runs if one.is_fitted], optional, run.task)
    return sorted(runs, key=lambda one: list(candidates).index(one.name))


def _drop_the_bulky(runs: list[Run], optional: dict[str, float], task: Task) -> None:
    """Drop the learners that gain too little for their size.

    ``optional`` has the price of a byte for each learner that may be dropped.
    """
    if len(runs) < 2:
        return
    prices = {r.name: n_bytes(to_plain(r.member)) * optional.get(r.name, 0) for r in runs}
    loss = _losses(runs, task)
    while len(runs) > 1 and (some := [run for run in runs if run.name in optional]):
        profit, at = min((_gain(loss, runs, [r]) - prices[r.name], at) for at, r in enumerate(some))
        if profit >= 0:
            return
        some[at].status = "dropped for its size"
        runs = [run for run in runs if run is not some[at]]


def _gain(loss: Callable[[frozenset[str]], float], runs: list[Run], joining: list[Run]) -> float:
    names = frozenset(run.name for run in runs)
    return 1 - loss(names) / max(loss(names - {run.name for run in joining}), 1e-300)


def _losses(runs: list[Run], task: Task) -> Callable[[frozenset[str]], float]:
    """Return the loss of a plain blend of any of the runs, on the rows that they all held out."""
    targets = (task.validation or task.training).targets
    rows = reduce(np.intersect1d, (run.rows for run in runs), targets.rows)
    rows = rows[:: 1 + len(rows) * targets.values.shape[1] // _MOST_CELLS]
    scores = {run.name: run.scores[np.searchsorted(run.rows, rows)] for run in runs}
    counts = task.training.targets.counts
    truth = targets.take(rows).without(task.head.constant(counts))
    if task.head.is_number.all():
        roots = np.sqrt(truth.weights[:, None] * truth.factors).ravel()
        y = roots * truth.values.ravel()

        def squared_error(names: frozenset[str]) -> float:
            X = np.column_stack([0 * y, *(roots * scores[name].ravel() for name in sorted(names))])
            return float(np.square(y - X @ np.linalg.lstsq(X, y, rcond=None)[0]).sum())

        return cache(squared_error)
    cells = CellSample.of(truth, _MOST_SAMPLED)
    if not (cells.truth.any() and (cells.truth < 1).any()):
        return lambda names: 1.0
    priors = logit((counts[1] + 0.5) / (counts.sum(axis=0) + 1))
    terms = {name: [s.clip(-2, 3), logit(s.clip(0.005, 0.995))] for name, s in scores.items()}

    def log_loss(names: frozenset[str]) -> float:
        return cells.fit([1.0, priors, *(t for name in sorted(names) for t in terms[name])])[1]

    return cache(log_loss)


def n_bytes(plain: Any) -> int:
    """Return the size of the arrays in a predictor's plain state."""
    if isinstance(plain, dict | list | tuple):
        return sum(map(n_bytes, plain.values() if isinstance(plain, dict) else plain))
    if sparse.issparse(plain):
        return n_bytes([plain.data, plain.indices, plain.indptr])
    return plain.nbytes if isinstance(plain, np.ndarray) else 0
