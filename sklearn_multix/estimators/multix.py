"""The blend of learners from different families."""

import time
import warnings
from dataclasses import field, replace
from functools import reduce
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_random_state, gen_batches, get_tags
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from .._data.bags import is_bag_sequence
from .._data.flat import flatten, view_means
from .._data.inputs import Inputs, check_bag_inputs, unchecked_inputs
from .._data.scaling import check_magnitude
from .._heads import HEADS
from .._learners.blend import Blend, blended, fit_blend
from .._learners.classical import Baseline
from .._learners.foreign import fit_foreign, foreign_scores
from .._model.classifier import Classifier
from .._model.inputs import VIEWS, TakesViews
from .._model.parameters import AUTO, MAX_SEED, POSITIVE, estimator_class
from .._model.task import Examples, HeldOut, Task
from .._sklearn import Interval, StrOptions
from .._unwrap import final_estimator
from ..baselines._members import seeded_clone
from ..metrics._thresholds import OBJECTIVES
from ._roster import ROSTER, Entry, Shape, chosen_learners

_MOST_CELLS = 2**19


@estimator_class
class MultixClassifier(TakesViews, Classifier):
    """The most accurate model here: a blend of networks, kernels, trees and linear models.

    Each learner scores rows that it did not train on, and those scores decide how much it counts.
    ``X`` is a matrix, views or bags, as the networks take them. A learner that fails is named in
    a warning and left out.

    Parameters
    ----------
    learners : "auto" or list
        Names among "kernel", "set_kernel", "linear", "extra_trees", "forest" and "network", or
        ``(name, estimator)`` pairs of your own. "auto" takes those that suit the data's shape.
    time_budget : float or None
        Seconds for the fit. Cheap learners go first, and each is cut short or skipped to end in
        time. The result then depends on the machine; without a budget, a seed fixes it.
    views : list of int, dict, ColumnTransformer or None
        As in :class:`ColumnBundleClassifier`.
    threshold : float, array-like of shape (n_labels,), or {"f1_micro", "f1_macro", "f1_samples"}
        A label is predicted above this probability. A name tunes it on the held-out scores.
    target_type : {"auto", "multiclass", "multilabel", "multiclass-multioutput"}
        As in :class:`ColumnBundleClassifier`.
    n_jobs : int or None
        Learners fitted at once, in threads.
    random_state : int, RandomState or None
        Seeds the folds and every learner.
    verbose : int
        1 shows a progress bar over the learners.

    Attributes
    ----------
    leaderboard_ : list of dict
        For each learner, best first: "learner", its "weight" in the blend, its held-out
        "log_loss" for a cell, its "seconds", and its "status".
    classes_, label_names_, target_type_, thresholds_, views_, n_features_in_, feature_names_in_
        As in :class:`ColumnBundleClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(random_state=0)
    >>> model = MultixClassifier(learners=["kernel", "linear"], random_state=0).fit(X, Y)
    >>> sorted(entry["learner"] for entry in model.leaderboard_), model.predict(X).shape
    (['kernel', 'linear'], (100, 5))
    """

    learners: Any = field(default="auto", kw_only=False)
    time_budget: float | None = None
    views: Any = None
    threshold: Any = 0.5
    target_type: str = "auto"
    n_jobs: int | None = None
    random_state: Any = None
    verbose: int = 0

    _parameter_constraints = {
        "learners": [AUTO, list, tuple],
        "time_budget": [POSITIVE, None],
        "views": VIEWS,
        "threshold": [
            Interval(Real, 0, 1, closed="both"),
            StrOptions(set(OBJECTIVES)),
            "array-like",
        ],
        "target_type": [StrOptions({"auto", *HEADS})],
        "n_jobs": [Integral, None],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    _scales_features = True

    def _read_inputs(self, X: Any, *, reset: bool, codes: Any = None) -> Inputs:
        if reset:
            self._reads_bags = self.views is None and is_bag_sequence(X)
        if self._reads_bags:
            self.views_ = self.view_transformer_ = None
            return replace(check_bag_inputs(self, X, reset=reset), original=X)
        return replace(super()._read_inputs(X, reset=reset, codes=codes), original=X)

    def _learn(self, task: Task) -> HeldOut | None:
        end = time.monotonic() + (self.time_budget or np.inf)
        inputs, targets = task.training
        check_magnitude(inputs.parts[0].source)
        self._view_means, self._counts = view_means(inputs), targets.counts
        flat = [
            None if e is None else flatten(e.inputs, self._view_means)
            for e in (task.training, task.validation)
        ]
        shape = Shape.of(inputs, flat[0], targets.values.shape[1])
        seed = check_random_state(self.random_state).randint(MAX_SEED)
        task = replace(task, folds=task.folds.shared(seed), needs_held_out=True)
        entries = chosen_learners(self.learners, shape)
        jobs = (
            delayed(self._run_learner)(*pair, shape, task, flat, seed, end)
            for pair in entries.items()
        )
        runs = Parallel(self.n_jobs, require="sharedmem", pre_dispatch="n_jobs")(
            tqdm(jobs, "MultixClassifier", len(entries), unit="learner", disable=not self.verbose)
        )
        for run in runs:
            if run["status"].startswith("failed"):
                warnings.warn(f"The learner {run['learner']!r} {run['status']}", stacklevel=2)
        held_out = self._blend_runs([run for run in runs if run["status"] == "fitted"], task)
        keys = ("learner", "weight", "log_loss", "seconds", "status")
        board = [{key: run[key] for key in keys} for run in runs]
        self.leaderboard_ = sorted(
            board, key=lambda run: np.nan_to_num(run["log_loss"], nan=np.inf)
        )
        return held_out

    def _run_learner(
        self,
        name: str,
        entry: Entry,
        shape: Shape,
        task: Task,
        flat: list[Any],
        seed: int,
        end: float,
    ) -> dict[str, Any]:
        start = time.monotonic()
        run: dict[str, Any] = {
            "learner": name,
            "weight": 0.0,
            "log_loss": np.nan,
            "own": name not in ROSTER or entry is not ROSTER[name],
        }
        try:
            if end - start < entry.least_seconds:
                raise TimeoutError
            model = seeded_clone(entry.make(shape), seed)
            training, validation = (
                None
                if e is None
                else Examples(self._inputs_for(model, run["own"], e.inputs, f), e.targets)
                for e, f in zip((task.training, task.validation), flat, strict=True)
            )
            deadline = start + entry.patience * (end - start)
            task = replace(task, training=training, validation=validation, deadline=deadline)
            if run["own"]:
                model, held_out = fit_foreign(model, self._head, task, seed)
            else:
                model._set_head(self._head)
                held_out = model._learn(task)
                held_out = held_out._replace(response=_as_shares(model, held_out.response))
            if (
                held_out.response.shape[1] != shape.n_columns
                or not np.isfinite(held_out.response).all()
            ):
                raise ValueError("its scores are not one finite number for each label or class")
            rows, first = np.unique(held_out.rows, return_index=True)
            run |= {
                "model": model,
                "rows": rows,
                "scores": held_out.response[first].astype(np.float32),
            }
            run["status"] = "fitted"
        except TimeoutError:
            run["status"] = "out of time"
        except Exception as error:
            run["status"] = f"failed and is left out. {type(error).__name__}: {error}"
        return run | {"seconds": time.monotonic() - start}

    def _inputs_for(self, model: Any, own: bool, inputs: Inputs, flat: Inputs) -> Inputs:
        """Views and bags become one matrix for a learner that cannot read them."""
        final = final_estimator(model)
        if inputs.kind == "bags" and get_tags(final).input_tags.three_d_array:
            return unchecked_inputs(inputs.original) if own else inputs
        if own and inputs.kind == "matrix":
            return unchecked_inputs(inputs.original)
        return flat if own or isinstance(model, Baseline) else inputs

    def _blend_runs(self, runs: list[dict[str, Any]], task: Task) -> HeldOut:
        """Weigh the learners on the rows that all of them held out, and keep those that count."""
        targets, columns = (task.validation or task.training).targets, self._varying
        rows = reduce(np.intersect1d, (run["rows"] for run in runs), targets.rows)
        if len(rows) * len(columns) > 8 * _MOST_CELLS:
            rows = rows[:: 1 + len(rows) * len(columns) // (8 * _MOST_CELLS)]
        scores = [run["scores"][np.searchsorted(run["rows"], rows)] for run in runs]
        some = np.s_[:: 1 + len(rows) * len(columns) // _MOST_CELLS]
        truth = targets.take(rows[some])
        truth = truth._replace(values=truth.values[:, columns], observed=truth.observed[:, columns])
        self._fitted: list[tuple[Any, bool]] = []
        if runs and truth.observed.any():
            sampled = [part[some][:, columns].astype(float) for part in scores]
            blend, losses = fit_blend(sampled, truth, self._priors[columns])
            for run, weight, loss in zip(runs, blend["weights"], losses, strict=True):
                run |= {"weight": float(weight / (blend["weights"].sum() or 1)), "log_loss": loss}
            kept = np.flatnonzero(blend["weights"])
            self._blend = Blend(
                curves=blend["curves"][kept],
                weights=blend["weights"][kept],
                context=blend["context"],
            )
            self._fitted = [(runs[k]["model"], runs[k]["own"]) for k in kept]
            scores = [scores[k] for k in kept]
        constant = self._head.constant(self._counts)
        return HeldOut(
            rows, self._probabilities(scores, len(rows)), targets.take(rows).without(constant)
        )

    def _respond(self, inputs: Inputs) -> np.ndarray:
        flat, scores = flatten(inputs, self._view_means), []
        for model, own in self._fitted:
            given = self._inputs_for(model, own, inputs, flat)
            found = (
                foreign_scores(model, given.data)
                if own
                else _as_shares(model, model._respond(given))
            )
            scores.append(found)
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
        columns, probabilities = self._varying, np.tile(self._priors, (n_rows, 1))
        for rows in (
            gen_batches(n_rows, 1 + _MOST_CELLS // len(self._priors)) if self._fitted else ()
        ):
            parts = [part[rows, columns].astype(float) for part in scores]
            probabilities[rows, columns] = blended(self._blend, parts, self._priors[columns])
        if self._n_implied:
            probabilities[:, 0] = 1 - probabilities[:, 1]
        return self._head.join(probabilities).clip(1e-12, 1 - 1e-12)

    def _tuned(self, held_out: HeldOut, objective: str) -> np.ndarray:
        tuned, targets = super()._tuned(held_out, objective), held_out.targets
        cut = np.s_[:, self._head.cut_columns]
        positive, observed = targets.labels.take(cut)
        if objective != "f1_micro" or not positive.any():
            return tuned
        # Calibrated probabilities are best cut at half of the best F1 (Lipton et al., 2014), which
        # is far steadier than the cut that happened to reach it.
        predicted = observed & (held_out.response[cut] > tuned)
        hits, *totals = (
            targets.weights @ c.sum(axis=1) for c in (predicted & positive, predicted, positive)
        )
        return np.where(observed.any(axis=0), hits / sum(totals), 0.5)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = self.views is None
        return tags


def _as_shares(model: Any, response: np.ndarray) -> np.ndarray:
    return response if model._gives_probabilities() else (1 + response) / 2
