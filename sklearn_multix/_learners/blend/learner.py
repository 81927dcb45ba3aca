"""The learner that runs several others, and keeps those that improve their blend."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from ..._data.flat import fit_flattening, flatten
from ..._data.inputs import Inputs
from ..._data.scaling import check_magnitude
from ..base import MAX_SEED, HeldOut, Learned, Predictor, Task
from ..spaces import n_values
from .labels import MOST_CELLS, LabelCombiner
from .numbers import NumberCombiner
from .predictors import Blend, WithStandIn
from .race import race
from .running import Candidate, Run, Runner
from .sampling import with_rows_aside

# Under a budget, the blend is fitted to so few cells that it takes about a tenth of the time.
_CELLS_A_SECOND = 10_000
_USUALLY = 0.95
# The unit in which learners' sizes are priced is this many bytes, and one for each stored value.
_LEAST_ROOM = 500_000


@dataclass(frozen=True)
class BlendLearner:
    """Learns a weighted blend of other learners.

    ``candidates`` gives the learners for a task and its flat inputs, by name and cheapest first.

    ``share`` is the part of a model's rows that the task brings, and so of the room that it gets.
    If some learners are ``proven`` on earlier rows, the others are not raced again.
    """

    candidates: Callable[[Task, Inputs], dict[str, Candidate]]
    time_budget: float | None = None
    n_jobs: int | None = None
    share: float = 1.0
    proven: frozenset[str] = frozenset()

    def __call__(self, task: Task) -> Learned:
        (inputs, targets), seed = task.training, task.seed
        check_magnitude(inputs.source)
        if task.validation is None:
            if len(targets.rows) == 1:
                raise ValueError("A blend needs validation rows, so it cannot learn from 1 sample.")
            task.folds.check_can_hold_out()
        flattening = fit_flattening(inputs)
        flat = flatten(inputs, flattening)
        candidates = self.candidates(task, flat)
        if self.proven & candidates.keys():
            candidates = {k: c for k, c in candidates.items() if k in self.proven or not c.bulk}
        task, aside = with_rows_aside(task, seed)
        state = int(np.random.default_rng(seed).integers(MAX_SEED))
        task = replace(task, folds=task.folds.shared(seed), needs_held_out=True, random_state=state)
        room = self.share * _LEAST_ROOM + n_values(flat.source)
        runs = race(candidates, Runner(task, flat, flattening, self.n_jobs), room)
        fitted = _surviving(runs, has_candidates=inputs.candidates is not None)
        kind: Any = NumberCombiner if task.head.is_number.all() else LabelCombiner
        with task.progress.stage("weighing the learners"):
            combiner, held_out = self._weigh(fitted, kind.of(task.head, targets), task)
        members = [run.member for run in fitted if run.weight]
        runs.sort(key=lambda run: np.nan_to_num(run.loss, nan=np.inf))
        keys = ("learner", "weight", kind.loss, "seconds", "status")
        entries = ((run.name, run.weight, run.loss, run.seconds, run.status) for run in runs)
        leaderboard: Any = [dict(zip(keys, entry, strict=True)) for entry in entries]
        blend: Predictor = Blend(members, combiner, flattening, targets.counts, leaderboard)
        # Even a network without weight in the blend is the one to answer when views are absent.
        networks = [
            run.member.predictor
            for run in fitted
            if candidates[run.name].in_batches and run.member.reads == "parts"
        ]
        if networks and inputs.present is not None and len(inputs.parts) > 1:
            blend = WithStandIn(blend, networks[0], inputs.present.mean(axis=0) >= _USUALLY)
        rows = held_out.rows if aside is None else aside[held_out.rows]
        return Learned(blend, held_out._replace(rows=rows))

    def _weigh(
        self, runs: list[Run], combiner: LabelCombiner | NumberCombiner, task: Task
    ) -> tuple[LabelCombiner | NumberCombiner, HeldOut]:
        """Fit the combiner on the rows that all learners held out, and note each one's weight."""
        targets, columns = (task.validation or task.training).targets, combiner.columns
        rows = reduce(np.intersect1d, (run.rows for run in runs), targets.rows)
        n_cells = int(min(MOST_CELLS, 1 + _CELLS_A_SECOND * (self.time_budget or np.inf)))
        rows = rows[:: 1 + len(rows) * len(columns) // (8 * n_cells)]
        scores = [run.scores[np.searchsorted(run.rows, rows)] for run in runs]
        some = np.s_[:: 1 + len(rows) * len(columns) // n_cells]
        truth = targets.take(rows[some]).of_columns(columns)
        if runs and truth.observed.any():
            sample = [part[some][:, columns].astype(float) for part in scores]
            combiner, weights, losses = combiner.fitted(sample, truth)
            for run, weight, loss in zip(runs, weights / (weights.sum() or 1), losses, strict=True):
                run.weight, run.loss = float(weight), float(loss)
        kept = [part for part, run in zip(scores, runs, strict=True) if run.weight]
        judged = targets.take(rows).without(task.head.constant(task.training.targets.counts))
        return combiner, HeldOut(rows, combiner.combine(kept, np.empty((len(rows), 0))), judged)


def _surviving(runs: list[Run], *, has_candidates: bool) -> list[Run]:
    """Return the runs that were fitted. Warn of any that failed, and raise if none is left."""
    fitted = [run for run in runs if run.is_fitted]
    failed = [run for run in runs if run.status.startswith("failed")]
    # The search for candidate labels has ranked them, even if there was no time for a learner.
    if not fitted and (failed or not has_candidates):
        causes = "".join(f"\n- {run.name!r}: {run.status}" for run in runs)
        cures = ["Mend the causes below, or name other learners."] if failed else []
        if len(failed) < len(runs):
            cures.append("Raise time_budget, or set it to None.")
        raise ValueError(f"No learner of the blend could be fitted. {' '.join(cures)}{causes}")
    for run in failed:
        warnings.warn(f"The learner {run.name!r} {run.status}", stacklevel=3)
    return fitted
