"""Running several learners on one task, and answering with their blend."""

import copy
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import starmap
from typing import Any, ClassVar, NamedTuple

import numpy as np
from joblib.parallel import get_active_backend
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, get_tags
from tqdm.auto import tqdm

from .._data.flat import fit_flattening, flatten
from .._data.inputs import Inputs, unchecked_inputs
from .._data.scaling import check_magnitude
from .._data.targets import TargetTable
from .._model.estimator import Estimator
from .._model.parameters import MAX_SEED, seeded_clone
from .._model.task import Examples, HeldOut, Task
from .._unwrap import final_estimator
from .classical import Baseline
from .foreign import reads_tables
from .sampling import sampled, with_rows_aside
from .stand_in import StandIn, choose_stand_in, with_stand_in
from .workers import Cargo, Deadline, count_workers, run_jobs, workers_for

MOST_CELLS = 2**19
# Under a budget, the blend is fitted to so few cells that it takes about a tenth of the time.
_CELLS_A_SECOND, _SHARE_FOR_LEARNERS = 10_000, 0.9


class Candidate(NamedTuple):
    """It may use the share ``patience`` of the time left, and needs ``least_seconds`` to start."""

    estimator: Any
    patience: float = 1.0
    least_seconds: float = 0.05
    is_foreign: bool = False


@dataclass
class Run:
    """``scores`` are for the sorted ``rows``."""

    learner: str
    is_foreign: bool
    status: str = "fitted"
    seconds: float = 0.0
    weight: float = 0.0
    loss: float = np.nan
    model: Any = None
    rows: np.ndarray = field(default_factory=lambda: np.arange(0))
    scores: Any = None


class Ensemble(Estimator):
    """All of a blend that is the same for labels and for numbers."""

    time_budget: float | None
    n_jobs: int | None
    random_state: Any
    verbose: int
    _keeps_summaries = True
    _stand_in: StandIn | None = None

    # What the leaderboard calls a learner's loss.
    _loss: ClassVar[str]

    def _candidates(self, inputs: Inputs, flat: Inputs, n_columns: int) -> dict[str, Candidate]:
        """The learners to run, cheapest first."""
        raise NotImplementedError

    def _fit_learner(
        self, model: Any, is_foreign: bool, task: Task, seed: int
    ) -> tuple[Any, HeldOut]:
        """What to keep of a learner, and its scores for held-out rows."""
        model._set_head(self._head)
        return model, model._learn(task)

    def _learner_scores(self, model: Any, is_foreign: bool, inputs: Inputs) -> np.ndarray:
        raise NotImplementedError

    @property
    def _varying(self) -> np.ndarray:
        """The columns to blend."""
        raise NotImplementedError

    def _fit_blend(self, scores: list[np.ndarray], truth: TargetTable) -> tuple[np.ndarray, Any]:
        """Keep a blend of the learners that count, and give each one's weight and loss."""
        raise NotImplementedError

    def _blended(self, scores: list[np.ndarray], n_rows: int) -> np.ndarray:
        """The response, from the scores of the learners that count. There may be none."""
        raise NotImplementedError

    def _judged(self, targets: TargetTable) -> TargetTable:
        """The held-out cells that tell how good the blend is."""
        return targets

    def _deadline(self) -> float:
        return time.monotonic() + _SHARE_FOR_LEARNERS * (self.time_budget or np.inf)

    def _learn(self, task: Task) -> HeldOut | None:
        end = min(task.deadline, self._deadline())
        inputs, targets = task.training
        check_magnitude(inputs.parts[0].source)
        if task.validation is None:
            task.folds.check_can_hold_out()
        self._flattening, self._counts = fit_flattening(inputs), targets.counts
        flat = flatten(inputs, self._flattening)
        candidates = self._candidates(inputs, flat, targets.values.shape[1])
        seed = check_random_state(self.random_state).randint(MAX_SEED)
        task, aside = with_rows_aside(task, seed)
        task = replace(task, folds=task.folds.shared(seed), needs_held_out=True)
        runs = self._try_all(candidates, task, flat, seed, Deadline(end))
        fitted = _surviving(runs, is_shortlisted=inputs.shortlist is not None)
        held_out = self._weigh(fitted, task)
        self._stand_in = choose_stand_in([r.model for r in fitted if not r.is_foreign], inputs)
        runs.sort(key=lambda run: np.nan_to_num(run.loss, nan=np.inf))
        keys = ("learner", "weight", self._loss, "seconds", "status")
        entries = ((run.learner, run.weight, run.loss, run.seconds, run.status) for run in runs)
        self.leaderboard_ = [dict(zip(keys, entry, strict=True)) for entry in entries]
        return held_out if aside is None else held_out._replace(rows=aside[held_out.rows])

    def _try_all(
        self, candidates: dict[str, Candidate], task: Task, flat: Inputs, seed: int, end: Deadline
    ) -> list[Run]:
        """In threads, unless ``joblib.parallel_config`` names a backend."""
        blank = copy.copy(self)
        blank._fitted, blank._stand_in = [], None
        if not any(candidate.is_foreign for candidate in candidates.values()):
            task = _without_originals(task)
        shared = Cargo((blank, task, flat))
        jobs = ((shared, name, candidate, seed, end) for name, candidate in candidates.items())
        runs: Iterator[Run] = starmap(_try_one, jobs)
        if (n_workers := count_workers(self.n_jobs)) > 1:
            # The bar counts the learners as they finish, where the backend can tell.
            streams = self.verbose and get_active_backend()[0].supports_return_generator
            options = {"pre_dispatch": "n_jobs", "return_as": "generator" if streams else "list"}
            parallel = workers_for(task.training.inputs, n_workers, prefer="threads", **options)
            runs = run_jobs(parallel, _try_one, jobs)
        return list(tqdm(runs, type(self).__name__, len(candidates), disable=not self.verbose))

    def _try(self, name: str, candidate: Candidate, task: Task, flat: Inputs, seed: int) -> Run:
        start, run = time.monotonic(), Run(name, candidate.is_foreign)
        try:
            if task.deadline - start < candidate.least_seconds:
                raise TimeoutError
            deadline, model = (
                start + candidate.patience * (task.deadline - start),
                candidate.estimator,
            )
            model = seeded_clone(model, seed) if hasattr(model, "fit") else model
            self._train(run, model, replace(task, deadline=deadline), flat, seed)
        except TimeoutError:
            run.status = "out of time"
        except Exception as error:
            run.status = f"failed and is left out. {type(error).__name__}: {error}"
        run.seconds = time.monotonic() - start
        return run

    def _train(self, run: Run, model: Any, task: Task, flat: Inputs, seed: int) -> None:
        def suited(examples: Examples, flat: Inputs) -> Examples:
            return examples._replace(inputs=_for(model, run.is_foreign, examples.inputs, flat))

        given = task.validation
        given = None if given is None else suited(given, flatten(given.inputs, self._flattening))
        task = replace(task, training=suited(task.training, flat), validation=given)
        reads_batches = hasattr(model, "partial_fit") and not run.is_foreign
        if not reads_batches and (sample := sampled(task)) is not task:
            task, run.status = sample, f"fitted on {len(sample.training.inputs):,} rows"
        run.model, (rows, scores, _) = self._fit_learner(model, run.is_foreign, task, seed)
        scores = scores.astype(np.float32)
        if (
            scores.shape[1] != task.training.targets.values.shape[1]
            or not np.isfinite(scores).all()
        ):
            raise ValueError("its scores are not one finite number for each label, class or target")
        run.rows, first = np.unique(rows, return_index=True)
        run.scores = scores[first]

    def _weigh(self, runs: list[Run], task: Task) -> HeldOut:
        """Weigh the learners on the rows that all of them held out, and keep those that count."""
        targets, columns = (task.validation or task.training).targets, self._varying
        rows = reduce(np.intersect1d, (run.rows for run in runs), targets.rows)
        n_cells = int(min(MOST_CELLS, 1 + _CELLS_A_SECOND * (self.time_budget or np.inf)))
        rows = rows[:: 1 + len(rows) * len(columns) // (8 * n_cells)]
        scores = [run.scores[np.searchsorted(run.rows, rows)] for run in runs]
        some = np.s_[:: 1 + len(rows) * len(columns) // n_cells]
        truth, kept = targets.take(rows[some]).of_columns(columns), np.arange(0)
        if runs and truth.observed.any():
            sampled = [part[some][:, columns].astype(float) for part in scores]
            weights, losses = self._fit_blend(sampled, truth)
            for run, weight, loss in zip(runs, weights / (weights.sum() or 1), losses, strict=True):
                run.weight, run.loss = float(weight), float(loss)
            kept = np.flatnonzero(weights)
        self._fitted = [(runs[k].model, runs[k].is_foreign) for k in kept]
        response = self._blended([scores[k] for k in kept], len(rows))
        return HeldOut(rows, response, self._judged(targets.take(rows)))

    def _respond(self, inputs: Inputs) -> np.ndarray:
        inputs = inputs.first(self._flattening.get("width"))
        flat = flatten(inputs, self._flattening)
        scores = [self._learner_scores(*pair, _for(*pair, inputs, flat)) for pair in self._fitted]
        return with_stand_in(self._blended(scores, len(inputs)), inputs, self._stand_in)


def _surviving(runs: list[Run], *, is_shortlisted: bool) -> list[Run]:
    """Return the runs that were fitted. Warn of any that failed, and raise if none is left."""
    fitted = [run for run in runs if run.status.startswith("fitted")]
    failed = [run for run in runs if run.status.startswith("failed")]
    # The search that made a shortlist has learned to rank it, even with no time for a learner.
    if not fitted and (failed or not is_shortlisted):
        causes = "".join(f"\n- {run.learner!r}: {run.status}" for run in runs)
        cures = ["Mend the causes below, or name other learners."] if failed else []
        if len(failed) < len(runs):
            cures.append("Raise time_budget, or set it to None.")
        raise ValueError(f"No learner of the blend could be fitted. {' '.join(cures)}{causes}")
    for run in failed:
        warnings.warn(f"The learner {run.learner!r} {run.status}", stacklevel=3)
    return fitted


def _try_one(shared: Cargo, name: str, candidate: Candidate, seed: int, end: Deadline) -> Run:
    ensemble, task, flat = shared.contents
    return ensemble._try(name, candidate, replace(task, deadline=end.end), flat, seed)


def _without_originals(task: Task) -> Task:
    """A data frame or a list of bags would travel to workers beside the matrix made from it."""
    training, given = (
        part and part._replace(inputs=replace(part.inputs, original=None))
        for part in (task.training, task.validation)
    )
    assert training is not None
    folds = replace(task.folds, inputs=replace(task.folds.inputs, original=None))
    return replace(task, training=training, validation=given, folds=folds)


def _for(model: Any, is_foreign: bool, inputs: Inputs, flat: Inputs) -> Inputs:
    """Views and bags become one matrix for a learner that cannot read them."""
    # A user's regressor is kept as a list, with a clone for each target.
    model = next(m for m in model if m is not None) if isinstance(model, list) else model
    if not (is_foreign or isinstance(model, BaseEstimator)):
        return flat
    if inputs.kind == "bags" and get_tags(final_estimator(model)).input_tags.three_d_array:
        return unchecked_inputs(inputs.original) if is_foreign else inputs
    if is_foreign and inputs.kind == "matrix":
        encoded = inputs.is_encoded and not reads_tables(model)
        return unchecked_inputs(inputs.data if encoded else inputs.original)
    return flat if is_foreign or isinstance(model, Baseline) or inputs.kind == "matrix" else inputs
