"""The result of comparing models on one data set."""

import re
import textwrap
from typing import Any

import numpy as np

from . import _plots
from ._report import (
    Report,
    Table,
    best_first,
    data_frame,
    mean_and_spread,
    number,
    p_statement,
    probability,
    score,
    spread,
)
from ._statistics import ALPHA, PairTest, TooLittleEvidenceError, corrected_t_tests

TIMES = ("fit_time", "predict_time")
OTHER_COLUMNS = ("dataset", "hidden", "model", "fold", *TIMES, "p_vs_best", "mean_rank", "error")


class Comparison(Report):
    """What :func:`compare` returns. Printing it gives a table, and needs no extra.

    Attributes
    ----------
    models, metrics : list of str
        The names, in the order given. Higher is better for every metric.
    failures : dict of str to str
        The first error of each model that failed on any fold.
    notes : dict of str to list of str
        Each model's warnings, and the reason for any missing score.
    """

    def __init__(
        self,
        outcomes: dict[str, list[dict[str, Any]]],
        *,
        test_to_train: float,
        data: str,
        protocol: str,
    ) -> None:
        self._outcomes = outcomes
        self._test_to_train = test_to_train
        self._data = data
        self._protocol = protocol
        self.models = list(outcomes)
        self.metrics = list(outcomes[self.models[0]][0]["scores"])
        self.failures: dict[str, str] = {}
        self.notes: dict[str, list[str]] = {}
        for model, folds in outcomes.items():
            if errors := [fold["error"] for fold in folds if fold["error"]]:
                self.failures[model] = errors[0]
            if notes := _distinct([note for fold in folds for note in fold["notes"]]):
                self.notes[model] = notes

    @property
    def scores(self) -> Any:
        """A DataFrame with a row for each model and fold: metrics, seconds and any error."""
        return data_frame(self._score_rows())

    def summary(self) -> Any:
        """A DataFrame with a row a model, the best first.

        It has each metric's mean and standard deviation over the folds, the mean seconds,
        ``p_vs_best`` (from :meth:`significance`) and ``error``. A model that failed on any fold
        has no means, since the folds it finished may be the easy ones.
        """
        return data_frame(self._summary_rows()).set_index("model")

    def significance(self, metric: str | None = None) -> Any:
        """Test each pair of models with the corrected resampled t-test.

        Parameters
        ----------
        metric : str, default=None
            By default the first.

        Returns
        -------
        DataFrame
            ``model_a``, ``model_b``, their mean ``difference``, ``t``, the two-sided
            ``p_value``, and ``p_holm``, adjusted for the number of pairs.

        Raises
        ------
        ValueError
            With fewer than three folds, or fewer than two models with complete scores.
        """
        return data_frame(self._pair_tests(self._check_metric(metric)))

    def _score_rows(self) -> list[dict[str, Any]]:
        return [
            {"model": model, "fold": fold, **outcome["scores"]}
            | {column: outcome[column] for column in (*TIMES, "error")}
            for model, outcomes in self._outcomes.items()
            for fold, outcome in enumerate(outcomes)
        ]

    def _summary_rows(self) -> list[dict[str, Any]]:
        p_values, rows = self._p_vs_best(), []
        for model in self._ranked(self.metrics[0]):
            row: dict[str, Any] = {"model": model}
            for metric in self.metrics:
                values = self._folds(model, metric)
                row |= {metric: values.mean(), f"{metric}_std": spread(values)}
            row |= {column: self._folds(model, column).mean() for column in TIMES}
            row |= {"p_vs_best": p_values.get(model, np.nan), "error": self.failures.get(model)}
            rows.append(row)
        return rows

    def _folds(self, model: str, column: str) -> np.ndarray:
        """A metric or a time, fold by fold."""
        return np.array([(fold | fold["scores"])[column] for fold in self._outcomes[model]])

    def _ranked(self, metric: str) -> list[str]:
        return best_first({model: self._folds(model, metric).mean() for model in self.models})

    def _pair_tests(self, metric: str) -> list[PairTest]:
        scores = {model: self._folds(model, metric) for model in self._ranked(metric)}
        complete = {model: values for model, values in scores.items() if np.isfinite(values).all()}
        return corrected_t_tests(complete, self._test_to_train)

    def _p_vs_best(self) -> dict[str, float]:
        # The best is known only afterwards, so its pairs are adjusted among all pairs.
        try:
            tests = self._pair_tests(self.metrics[0])
        except TooLittleEvidenceError:
            return {}
        return {test.model_b: test.p_holm for test in tests if test.model_a == tests[0].model_a}

    def _main_table(self) -> Table:
        rows = [["model", *self.metrics, "fit s", "predict s"]]
        for model in self._ranked(self.metrics[0]):
            scores = [mean_and_spread(self._folds(model, metric)) for metric in self.metrics]
            rows.append([model, *scores, *(number(self._folds(model, t).mean(), 2) for t in TIMES)])
        caption = f"{self._data}; {self._protocol}. Mean ± SD; higher is better."
        return Table("Scores", caption, rows)

    def _detail_tables(self) -> list[Table]:
        tables = []
        if self._p_vs_best():
            rows = [
                [
                    f"{a} vs {b}",
                    score(gap, digits=4),
                    number(t, 2),
                    probability(p),
                    probability(adjusted),
                ]
                for a, b, gap, t, p, adjusted in self._pair_tests(self.metrics[0])
            ]
            caption = f"Corrected resampled t-test on {self.metrics[0]}, two-sided."
            tables.append(
                Table("Pairs", caption, [["pair", "difference", "t", "p", "Holm p"], *rows])
            )
        rows = [
            [
                row["model"],
                str(row["fold"]),
                *(score(row[key]) for key in self.metrics),
                *(number(row[key]) for key in TIMES),
            ]
            for row in self._score_rows()
        ]
        header = ["model", "fold", *self.metrics, "fit s", "predict s"]
        return [*tables, Table("Folds", "Every model on every fold.", [header, *rows])]

    def _remarks(self) -> list[str]:
        return [self._verdict(), *self._problems()]

    def _verdict(self) -> str:
        metric = self.metrics[0]
        try:
            best = self._pair_tests(metric)[0].model_a
        except TooLittleEvidenceError as error:
            return str(error)
        behind: list[str] = []
        unclear: list[str] = []
        for model, p_value in self._p_vs_best().items():
            (behind if p_value < ALPHA else unclear).append(f"{model} ({p_statement(p_value)})")
        sentences = [f"{best} has the best {metric}."]
        if behind:
            sentences.append(f"Significantly behind: {', '.join(behind)}.")
        if unclear:
            sentences.append(f"Not shown to differ from it: {', '.join(unclear)}.")
        return " ".join([*sentences, "Corrected resampled t-test with Holm's adjustment, at 5%."])

    def _problems(self) -> list[str]:
        failures = [f"{model} failed. {error}" for model, error in self.failures.items()]
        # One line for what several models have in common, such as a label too rare for a fold.
        models_by_note: dict[str, list[str]] = {}
        for model, notes in self.notes.items():
            for note in notes:
                models_by_note.setdefault(textwrap.shorten(note, 240), []).append(model)
        return failures + [f"{', '.join(names)}: {note}" for note, names in models_by_note.items()]

    def _draw(self, ax: Any, metric: str) -> None:
        scores = {model: self._folds(model, metric) for model in self._ranked(metric)}
        _plots.draw_folds(ax, scores, metric)


def _distinct(messages: list[str]) -> list[str]:
    """The first of each set of messages that differ only in their numbers."""
    first: dict[str, str] = {}
    for message in messages:
        first.setdefault(re.sub(r"\b\d+\b", "", message), message)
    return list(first.values())
