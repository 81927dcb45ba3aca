"""Every model's outcome on every fold of one data set, and the statistics that follow from them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..metrics._inputs import defined_mean
from ._intervals import CONFIDENCE, Sampling
from ._statistics import PairTest, TooLittleEvidenceError, best_first, corrected_t_tests

TIMES = ("fit_time", "predict_time")


@dataclass(frozen=True)
class Outcomes:
    """The results of a comparison on one data set.

    ``by_model`` has what each model's trials returned, fold by fold.

    ``bounds`` are each metric's lowest and highest score. ``data`` and ``protocol`` are phrases
    for a caption.
    """

    by_model: dict[str, list[dict[str, Any]]]
    bounds: dict[str, tuple[float, float]]
    labels: list[Any]
    sampling: Sampling
    data: str
    protocol: str
    setup: dict[str, Any]

    @property
    def metrics(self) -> list[str]:
        return list(self.bounds)

    @property
    def order(self) -> list[str]:
        """The models by the first metric, the best first. A whole report keeps this order."""
        return list(self.ranked(self.metrics[0]))

    @property
    def label_metrics(self) -> list[str]:
        """The metrics that have a value for each label."""
        folds = [fold for outcomes in self.by_model.values() for fold in outcomes]
        return [m for m in self.metrics if any(m in fold["per_label"] for fold in folds)]

    @property
    def failures(self) -> dict[str, str]:
        errors = {
            m: [f["error"] for f in folds if f["error"]] for m, folds in self.by_model.items()
        }
        return {model: found[0] for model, found in errors.items() if found}

    @property
    def notes(self) -> dict[str, list[str]]:
        """Of a model's notes that differ only in their numbers, the first stands for all."""
        first: dict[str, dict[str, str]] = {}
        for model, folds in self.by_model.items():
            for note in (note for fold in folds for note in fold["notes"]):
                first.setdefault(model, {}).setdefault(re.sub(r"\b\d+\b", "", note), note)
        return {model: list(notes.values()) for model, notes in first.items()}

    def rows(self) -> list[dict[str, Any]]:
        """Return a record for each model and fold."""
        return [
            {"model": model, "fold": fold, **outcome["scores"]}
            | {column: outcome[column] for column in (*TIMES, "error")}
            for model, outcomes in self.by_model.items()
            for fold, outcome in enumerate(outcomes)
        ]

    def folds(self, model: str, column: str) -> np.ndarray:
        """Return a metric or a time, fold by fold."""
        return np.array([(fold | fold["scores"])[column] for fold in self.by_model[model]])

    def curves(self, kind: str) -> dict[str, np.ndarray]:
        """Return a curve's mean over the folds that have it, for the models that never failed."""
        found = {
            model: [fold["curves"][kind] for fold in self.by_model[model] if kind in fold["curves"]]
            for model in self.order
            if model not in self.failures
        }
        return {model: np.mean(folds, axis=0) for model, folds in found.items() if folds}

    def ranked(self, metric: str) -> dict[str, np.ndarray]:
        """Return each model's scores, the best model first."""
        means = {model: self.folds(model, metric).mean() for model in self.by_model}
        return {model: self.folds(model, metric) for model in best_first(means)}

    def pair_tests(self, metric: str) -> list[PairTest]:
        return corrected_t_tests(self.ranked(metric), self.sampling.test_to_train)

    def p_vs_best(self) -> dict[str, float]:
        # The best is known only afterwards, so its pairs are adjusted among all pairs.
        try:
            tests = self.pair_tests(self.metrics[0])
        except TooLittleEvidenceError:
            return {}
        return {test.model_b: test.p_holm for test in tests if test.model_a == tests[0].model_a}

    def interval(
        self, metric: str, model: str, rival: str | None = None, *, confidence: float = CONFIDENCE
    ) -> np.ndarray:
        """Return a model's mean score, or its lead over a rival, and the interval's two ends."""
        table = self._with_resamples(metric, model)
        if rival is not None:
            table -= self._with_resamples(metric, rival)
        # The folds that a failing model finished may be the easy ones.
        if np.isnan(table[:, 0]).any():
            table[:] = np.nan
        (found,) = self.sampling.intervals(table[:, :1], table[:, 1:, None], confidence)
        return found.clip(*self.bounds[metric]) if rival is None else found

    def label_intervals(
        self, metric: str, model: str, confidence: float = CONFIDENCE
    ) -> np.ndarray:
        """Return each label's mean, the two ends of its interval, and its number of folds."""
        folds = self.by_model[model]
        table = np.full((len(folds), 1 + self.sampling.n_resamples, len(self.labels)), np.nan)
        if all(metric in fold["per_label"] for fold in folds):
            for values, fold in zip(table, folds, strict=True):
                values[0] = fold["per_label"][metric]
                values[1:] = fold["resampled"].get(metric, np.nan)
        found = self.sampling.intervals(table[:, 0], table[:, 1:], confidence)
        return np.column_stack([found.clip(*self.bounds[metric]), (~np.isnan(table[:, 0])).sum(0)])

    def _with_resamples(self, metric: str, model: str) -> np.ndarray:
        """Return a row per fold: its score, then its score under each resample."""
        missing = [np.nan] * self.sampling.n_resamples
        rows = (
            [f["scores"][metric], *f["resampled"].get(metric, missing)]
            for f in self.by_model[model]
        )
        return np.array([[defined_mean(np.ravel(values)) for values in row] for row in rows])
