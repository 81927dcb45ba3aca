"""Running several learners on one task, and answering with their blend."""

import time
import warnings
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state, gen_batches, get_tags
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._data.flat import fit_flattening, flatten
from .._data.inputs import Inputs, unchecked_inputs
from .._data.scaling import check_magnitude
from .._model.classifier import Classifier
from .._model.parameters import MAX_SEED, seeded_clone
from .._model.task import Examples, HeldOut, Task
from .._unwrap import final_estimator
from .blend import Blend, blended, fit_blend
from .classical import Baseline
from .foreign import fit_foreign, foreign_scores

_MOST_CELLS = 2**19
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
    """``scores`` are for the sorted ``rows``, near 0 for absent and 1 for present."""

    learner: str
    is_foreign: bool
    status: str = "fitted"
    seconds: float = 0.0
    weight: float = 0.0
    log_loss: float = np.nan
    model: Any = None
    rows: np.ndarray = field(default_factory=lambda: np.arange(0))
    scores: Any = None


class Ensemble(Classifier):
    """A subclass says in ``_candidates`` which learners to run, cheapest first."""

    time_budget: float | None
    n_jobs: int | None
    random_state: Any
    verbose: int

    def _candidates(self, inputs: Inputs, flat: Inputs, n_columns: int) -> dict[str, Candidate]:
        raise NotImplementedError

    def _learn(self, task: Task) -> HeldOut | None:
        end = time.monotonic() + _SHARE_FOR_LEARNERS * (self.time_budget or np.inf)
        inputs, targets = task.training
        check_magnitude(inputs.parts[0].source)
        if task.validation is None:
            task.folds.check_can_hold_out()
        self._flattening, self._counts = fit_flattening(inputs), targets.counts
        flat = flatten(inputs, self._flattening)
        candidates = self._candidates(inputs, flat, targets.values.shape[1])
        seed = check_random_state(self.random_state).randint(MAX_SEED)
        task = replace(task, folds=task.folds.shared(seed), needs_held_out=True, deadline=end)
        jobs = (delayed(self._try)(*pair, task, flat, seed) for pair in candidates.items())
        shown = tqdm(jobs, type(self).__name__, len(candidates), disable=not self.verbose)
        runs = Parallel(self.n_jobs, require="sharedmem", pre_dispatch="n_jobs")(shown)
        for run in runs:
            if run.status.startswith("failed"):
                warnings.warn(f"The learner {run.learner!r} {run.status}", stacklevel=2)
        held_out = self._weigh([run for run in runs if run.status == "fitted"], task)
        runs.sort(key=lambda run: np.nan_to_num(run.log_loss, nan=np.inf))
        keys = ("learner", "weight", "log_loss", "seconds", "status")
        self.leaderboard_ = [{key: getattr(run, key) for key in keys} for run in runs]
        return held_out

    def _try(self, name: str, candidate: Candidate, task: Task, flat: Inputs, seed: int) -> Run:
        start, run = time.monotonic(), Run(name, candidate.is_foreign)
        try:
            if task.deadline - start < candidate.least_seconds:
                raise TimeoutError
            deadline = start + candidate.patience * (task.deadline - start)
            model = seeded_clone(candidate.estimator, seed)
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
        if run.is_foreign:
            run.model, (rows, scores, _) = fit_foreign(model, self._head, task, seed)
        else:
            model._set_head(self._head)
            rows, response, _ = model._learn(task)
            run.model, scores = model, _as_shares(model, response)
        if scores.shape[1] != self._counts.shape[1] or not np.isfinite(scores).all():
            raise ValueError("its scores are not one finite number for each label or class")
        run.rows, first = np.unique(rows, return_index=True)
        run.scores = scores[first].astype(np.float32)

    def _weigh(self, runs: list[Run], task: Task) -> HeldOut:
        """Weigh the learners on the rows that all of them held out, and keep those that count."""
        targets, columns = (task.validation or task.training).targets, self._varying
        rows = reduce(np.intersect1d, (run.rows for run in runs), targets.rows)
        n_cells = int(min(_MOST_CELLS, 1 + _CELLS_A_SECOND * (self.time_budget or np.inf)))
        rows = rows[:: 1 + len(rows) * len(columns) // (8 * n_cells)]
        scores = [run.scores[np.searchsorted(run.rows, rows)] for run in runs]
        some = np.s_[:: 1 + len(rows) * len(columns) // n_cells]
        truth = targets.take(rows[some])
        truth = truth.of_columns(columns)
        kept = np.arange(0)
        if runs and truth.observed.any():
            sampled = [part[some][:, columns].astype(float) for part in scores]
            blend, losses = fit_blend(sampled, truth, self._priors[columns])
            weights, kept = blend["weights"], np.flatnonzero(blend["weights"])
            for run, weight, loss in zip(runs, weights / (weights.sum() or 1), losses, strict=True):
                run.weight, run.log_loss = float(weight), float(loss)
            curves, context = blend["curves"][kept], blend["context"]
            self._blend = Blend(curves=curves, weights=weights[kept], context=context)
        self._fitted = [(runs[k].model, runs[k].is_foreign) for k in kept]
        probabilities = self._probabilities([scores[k] for k in kept], len(rows))
        constant = self._head.constant(self._counts)
        return HeldOut(rows, probabilities, targets.take(rows).without(constant))

    def _respond(self, inputs: Inputs) -> np.ndarray:
        flat, scores = flatten(inputs, self._flattening), []
        for model, is_foreign in self._fitted:
            given = _for(model, is_foreign, inputs, flat)
            if is_foreign:
                scores.append(foreign_scores(model, given.data))
            else:
                scores.append(_as_shares(model, model._respond(given)))
        return self._probabilities(scores, len(inputs))

    @property
    def _priors(self) -> np.ndarray:
        return (self._counts[1] + 0.5) / (self._counts.sum(axis=0) + 1)

    @property
    def _varying(self) -> np.ndarray:
        """The columns to blend: not the constant ones, nor the first of two classes."""
        columns = np.flatnonzero(self._counts.min(axis=0) > 0)
        return columns[columns >= self._n_implied]

    def _probabilities(self, scores: list[np.ndarray], n_rows: int) -> np.ndarray:
        columns, priors = self._varying, self._priors
        probabilities = np.tile(priors, (n_rows, 1))
        for rows in gen_batches(n_rows, 1 + _MOST_CELLS // len(priors)) if scores else ():
            parts = [part[rows, columns].astype(float) for part in scores]
            probabilities[rows, columns] = blended(self._blend, parts, priors[columns])
        if self._n_implied:
            probabilities[:, 0] = 1 - probabilities[:, 1]
        return self._head.join(probabilities).clip(1e-12, 1 - 1e-12)

    def _tuned(self, held_out: HeldOut, objective: str) -> np.ndarray:
        tuned, cut = super()._tuned(held_out, objective), np.s_[:, self._head.cut_columns]
        positive, observed = held_out.targets.labels.take(cut)
        if objective != "f1_micro" or not positive.any():
            return tuned
        # Calibrated probabilities are best cut at half of the best F1 (Lipton et al., 2014), which
        # is far steadier than the cut that happened to reach it.
        predicted = observed & (held_out.response[cut] > tuned)
        counts = (cells.sum(axis=1) for cells in (predicted & positive, predicted, positive))
        hits, *totals = (held_out.targets.weights @ count for count in counts)
        return np.where(observed.any(axis=0), hits / sum(totals), 0.5)


def _for(model: Any, is_foreign: bool, inputs: Inputs, flat: Inputs) -> Inputs:
    """Views and bags become one matrix for a learner that cannot read them."""
    if inputs.kind == "bags" and get_tags(final_estimator(model)).input_tags.three_d_array:
        return unchecked_inputs(inputs.original) if is_foreign else inputs
    if is_foreign and inputs.kind == "matrix":
        return unchecked_inputs(inputs.original)
    return flat if is_foreign or isinstance(model, Baseline) or inputs.kind == "matrix" else inputs


def _as_shares(model: Any, response: np.ndarray) -> np.ndarray:
    return response if model._gives_probabilities() else (1 + response) / 2
