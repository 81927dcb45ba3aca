"""The learner that runs several others, and keeps those that improve their blend."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from joblib.parallel import get_active_backend
from tqdm.auto import tqdm

from ..._data.flat import Flattening, fit_flattening, flatten
from ..._data.inputs import Inputs
from ..._data.scaling import check_magnitude
from ..base import MAX_SEED, Examples, HeldOut, Learned, Learner, Predictor, Task
from .labels import MOST_CELLS, LabelCombiner
from .numbers import NumberCombiner
from .predictors import Blend, Member, WithStandIn, inputs_for
from .sampling import sampled, with_rows_aside
from .workers import Deadline, count_workers, run_jobs

# Under a budget, the blend is fitted to so few cells that it takes about a tenth of the time.
_CELLS_A_SECOND = 10_000
_USUALLY = 0.95


class Candidate(NamedTuple):
    """A learner that a blend will try.

    Attributes
    ----------
    reads, margins
        As in ``Member``.
    patience : float
        The share of the time left that it may use.
    least_seconds : float
        The time that it needs to start.
    in_batches : bool
        Whether it is a network that reads any number of rows, and learns to do without views.
    """

    learner: Learner
    reads: str = "flat"
    margins: bool = False
    patience: float = 1.0
    least_seconds: float = 0.05
    in_batches: bool = False


@dataclass
class Run:
    """What became of a candidate. ``scores`` are for the sorted ``rows``."""

    name: str
    status: str = "fitted"
    seconds: float = 0.0
    weight: float = 0.0
    loss: float = np.nan
    member: Any = None
    rows: np.ndarray = field(default_factory=lambda: np.arange(0))
    scores: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))


@dataclass(frozen=True)
class BlendLearner:
    """``candidates`` gives the learners for a task and its flat inputs, by name and cheapest first.

    They run in threads, unless ``joblib.parallel_config`` names a backend. A ``title`` shows a
    progress bar.
    """

    candidates: Callable[[Task, Inputs], dict[str, Candidate]]
    time_budget: float | None = None
    n_jobs: int | None = None
    title: str | None = None

    def __call__(self, task: Task) -> Learned:
        (inputs, targets), seed = task.training, task.seed
        check_magnitude(inputs.source)
        if task.validation is None:
            if len(targets.rows) == 1:
                raise ValueError("A blend holds rows out, so it cannot learn from 1 sample.")
            task.folds.check_can_hold_out()
        flattening = fit_flattening(inputs)
        flat = flatten(inputs, flattening)
        candidates = self.candidates(task, flat)
        task, aside = with_rows_aside(task, seed)
        state = int(np.random.default_rng(seed).integers(MAX_SEED))
        task = replace(task, folds=task.folds.shared(seed), needs_held_out=True, random_state=state)
        runs = self._try_all(candidates, task, flat, flattening)
        fitted = _surviving(runs, has_candidates=inputs.candidates is not None)
        kind: Any = NumberCombiner if task.head.is_number.all() else LabelCombiner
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

    def _try_all(
        self, candidates: dict[str, Candidate], task: Task, flat: Inputs, flattening: Flattening
    ) -> list[Run]:
        if all(candidate.reads in ("flat", "parts", "tuned") for candidate in candidates.values()):
            task = _without_originals(task)
        shared = task, flat, flattening, Deadline(task.deadline)
        jobs = ((*entry, *shared) for entry in candidates.items())
        runs: Iterator[Run] = starmap(_try, jobs)
        if (n_workers := count_workers(self.n_jobs)) > 1:
            # The bar counts the learners as they finish, where the backend can tell.
            streams = self.title and get_active_backend()[0].supports_return_generator
            options = {"prefer": "threads", "return_as": "generator" if streams else "list"}
            # A memory-mapped X may be larger than memory, so it stays here and threads share it.
            # Encoders stay too, since they are trained in place.
            inputs = task.training.inputs
            options |= {"require": "sharedmem"} if inputs.parts[0].is_mapped or inputs.tuned else {}
            runs = run_jobs(_try, jobs, n_workers, **options)
        return list(tqdm(runs, self.title, len(candidates), disable=not self.title))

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


def _try(
    name: str, candidate: Candidate, task: Task, flat: Inputs, how: Flattening, end: Deadline
) -> Run:
    def suited(examples: Examples, flat: Inputs) -> Examples:
        return examples._replace(inputs=inputs_for(candidate.reads, examples.inputs, flat))

    start, run, given = time.monotonic(), Run(name), task.validation
    try:
        if end.time - start < candidate.least_seconds:
            raise TimeoutError
        given = None if given is None else suited(given, flatten(given.inputs, how))
        deadline = start + candidate.patience * (end.time - start)
        task = replace(task, training=suited(task.training, flat), validation=given)
        if not candidate.in_batches and (sample := sampled(task)) is not task:
            task, run.status = sample, f"fitted on {len(sample.training.inputs):,} rows"
        predictor, held_out = candidate.learner(replace(task, deadline=deadline))
        assert held_out is not None
        run.member = Member(name, predictor, candidate.reads, candidate.margins)
        run.rows, first = np.unique(held_out.rows, return_index=True)
        run.scores = run.member.as_shares(held_out.scores[first]).astype(np.float32)
        n_columns = task.training.targets.values.shape[1]
        if run.scores.shape[1] != n_columns or not np.isfinite(run.scores).all():
            raise ValueError("its scores are not one finite number for each label, class or target")
    except TimeoutError:
        run.status = "out of time"
    except Exception as error:
        run.status = f"failed and is left out. {type(error).__name__}: {error}"
    run.seconds = time.monotonic() - start
    return run


def _surviving(runs: list[Run], *, has_candidates: bool) -> list[Run]:
    """Return the runs that were fitted. Warn of any that failed, and raise if none is left."""
    fitted = [run for run in runs if run.status.startswith("fitted")]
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


def _without_originals(task: Task) -> Task:
    """A data frame or a list of bags would travel to workers beside the matrix made from it."""
    training, given = (
        part and part._replace(inputs=replace(part.inputs, original=None))
        for part in (task.training, task.validation)
    )
    assert training is not None
    folds = replace(task.folds, inputs=replace(task.folds.inputs, original=None))
    return replace(task, training=training, validation=given, folds=folds)
