"""Fitting a blend's learners, one after another or side by side, and what became of each."""

import time
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from ..._data.flat import Flattening, flatten
from ..._data.inputs import Inputs
from ..base import Examples, Learner, Task
from .predictors import Member, inputs_for
from .sampling import sampled
from .workers import Deadline, count_workers, run_jobs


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
    trial : Learner or None
        A cheaper version, which shows whether the learner is worth its time.
    cost, trial_cost : float
        The expected time of each, where 1 is what a learner may take on this data without a trial.
    bulk : float
        How much its size counts against it: more if it predicts slowly for that size, and 0 if it
        is never dropped.
    """

    learner: Learner
    reads: str = "flat"
    margins: bool = False
    patience: float = 1.0
    least_seconds: float = 0.05
    in_batches: bool = False
    trial: Learner | None = None
    cost: float = 0.0
    trial_cost: float = 0.0
    bulk: float = 0.0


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

    @property
    def is_fitted(self) -> bool:
        return self.status.startswith("fitted")


@dataclass(frozen=True)
class Runner:
    """Fits candidates in threads, unless ``joblib.parallel_config`` names a backend."""

    task: Task
    flat: Inputs
    flattening: Flattening
    n_jobs: int | None

    def __call__(self, candidates: dict[str, Candidate], stage: str) -> list[Run]:
        task = self.task
        if all(candidate.reads in ("flat", "parts", "tuned") for candidate in candidates.values()):
            task = _without_originals(task)
        shared = stage, task, self.flat, self.flattening, Deadline(task.deadline)
        jobs = [(*entry, *shared) for entry in candidates.items()]
        if len(jobs) < 2 or (n_workers := count_workers(self.n_jobs)) == 1:
            return list(starmap(_try, jobs))
        # A memory-mapped X may be larger than memory, and encoders are trained in place. So
        # either stays here, and threads share it.
        inputs = task.training.inputs
        options = {"require": "sharedmem"} if inputs.parts[0].is_mapped or inputs.tuned else {}
        with task.progress.stage(f"{stage} {', '.join(candidates)}"):
            return list(run_jobs(_try, jobs, n_workers, prefer="threads", **options))


def _try(
    name: str,
    candidate: Candidate,
    stage: str,
    task: Task,
    flat: Inputs,
    how: Flattening,
    end: Deadline,
) -> Run:
    def suited(examples: Examples, flat: Inputs) -> Examples:
        return examples._replace(inputs=inputs_for(candidate.reads, examples.inputs, flat))

    start, run, given = time.monotonic(), Run(name), task.validation
    if task.progress.is_stopped:
        return Run(name, "stopped by a callback")
    try:
        if end.time - start < candidate.least_seconds:
            raise TimeoutError
        given = None if given is None else suited(given, flatten(given.inputs, how))
        deadline = start + candidate.patience * (end.time - start)
        task = replace(task, training=suited(task.training, flat), validation=given)
        if not candidate.in_batches and (sample := sampled(task)) is not task:
            task, run.status = sample, f"fitted on {len(sample.training.inputs):,} rows"
        with task.progress.stage(f"{stage} {name}"):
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


def _without_originals(task: Task) -> Task:
    """Drop the user's own ``X``, which would travel to workers beside the matrix made from it."""
    training = replace(task.training.inputs, original=None)
    given = task.validation and replace(task.validation.inputs, original=None)
    return task.with_inputs(training, given)
