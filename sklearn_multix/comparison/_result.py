"""The result of comparing models on one data set."""

import re
import textwrap
from itertools import combinations
from typing import Any

import numpy as np

from ..metrics._inputs import defined_mean
from . import _plots
from ._intervals import CONFIDENCE, Interval, Units, bootstrap_interval, fold_interval, within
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
    with_interval,
)
from ._setup import setup_tables
from ._statistics import ALPHA, PairTest, TooLittleEvidenceError, corrected_t_tests

TIMES = ("fit_time", "predict_time")
OTHER_COLUMNS = ("dataset", "hidden", "model", "fold", *TIMES, "p_vs_best", "mean_rank", "error")
_BY_LABEL = "'f1_macro' for labels, 'r2' for numbers, or any scorer with average=None"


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
    setup : dict
        As text: the "protocol" (``cv``, the seed and so on), each model's "parameters" and
        "seeds", and the "versions" of the software.

    Notes
    -----
    The corrected t-test multiplies the variance of the k folds' differences by ``1 / k + n_test /
    n_train`` instead of ``1 / k``. A gap or score that never varies gets no p-value or interval. A
    score that depends on the test fold's size, as macro F1 does with rare labels, is covered at
    that size. Resampling needs two rows or groups in each test fold, and scorers that take
    ``sample_weight``.
    """

    def __init__(
        self,
        outcomes: dict[str, list[dict[str, Any]]],
        *,
        test_to_train: float,
        data: str,
        protocol: str,
        units: Units,
        labels: list[Any],
        n_resamples: int,
        bounds: dict[str, tuple[float, float]],
        setup: dict[str, Any],
    ) -> None:
        self._units, self._labels, self._n_resamples = units, labels, n_resamples
        self._bounds, self.setup = bounds, setup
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

    def intervals(self, metric: str | None = None, *, confidence: float = CONFIDENCE) -> Any:
        """Each model's mean score, with an interval.

        By default it is the corrected t interval over the folds, and is for the score that the
        *method* has on average, when trained on fresh data of a training fold's size. With
        ``n_resamples`` it is a bootstrap of the test rows, or groups, and is for the mean score
        on fresh rows of *the models that were fitted*: it leaves out the luck of training.

        Parameters
        ----------
        metric : str, default=None
            By default the first.
        confidence : float, default=0.95
            Of each interval alone, without adjustment for their number.

        Returns
        -------
        DataFrame
            ``score``, ``low`` and ``high``; a row a model, the best first. The ends are NaN if
            the score never varies, or with under three folds and no resamples.
        """
        metric = self._check_metric(metric)
        rows = [
            {"model": model, **self._interval(metric, model, None, confidence)._asdict()}
            for model in self._ranked(metric)
        ]
        return data_frame(rows).set_index("model")

    def differences(self, metric: str | None = None, *, confidence: float = CONFIDENCE) -> Any:
        """The gap between each pair of models, with an interval from the same folds or resamples.

        Parameters
        ----------
        metric, confidence
            As in :meth:`intervals`, which says what an interval is for.

        Returns
        -------
        DataFrame
            ``model_a``, the better; ``model_b``; ``difference``, ``low`` and ``high``.
        """
        rows = [
            (a, b, *self._interval(self._check_metric(metric), a, b, confidence))
            for a, b in combinations(self._ranked(self._check_metric(metric)), 2)
        ]
        return data_frame(rows, ["model_a", "model_b", "difference", "low", "high"])

    def per_label(self, metric: str | None = None, *, confidence: float = CONFIDENCE) -> Any:
        """Each model's score on each label, or numeric target.

        Parameters
        ----------
        metric : str, default=None
            One that is a plain mean over labels or targets, such as "f1_macro", "roc_auc" or
            "r2", or whose scorer gives a value for each. By default the first such.
        confidence : float, default=0.95
            As in :meth:`intervals`.

        Returns
        -------
        DataFrame
            ``label``, ``model``, ``score``, ``low``, ``high``, and ``n_folds``: the folds in
            which the label could be scored, which are the ones averaged.
        """
        known = self._label_metrics()
        if not known or (metric is not None and self._check_metric(metric) not in known):
            raise ValueError(
                f"{'No metric has' if metric is None else f'{metric!r} has no'} values for each "
                "label. "
                + (f"These do: {known}." if known else f"Add one to scoring: {_BY_LABEL}.")
            )
        found = {m: self._label_intervals(metric or known[0], m, confidence) for m in self.models}
        rows = [
            (label, model, *found[model][index])
            for index, label in enumerate(self._labels)
            for model in self.models
        ]
        return data_frame(rows, ["label", "model", *Interval._fields, "n_folds"])

    def _interval(
        self, metric: str, model: str, rival: str | None = None, confidence: float = CONFIDENCE
    ) -> Interval:
        """On a model's score, or on its lead over a rival."""
        scores = self._folds(model, metric)
        if rival is not None:
            scores = scores - self._folds(rival, metric)
        if self._n_resamples:
            resampled = self._resampled(model, metric)
            if rival is not None:
                resampled -= self._resampled(rival, metric)
            found = bootstrap_interval(scores, resampled, self._units, confidence)
        else:
            found = fold_interval(scores, self._test_to_train, confidence)
        return within(found, self._bounds[metric]) if rival is None else found

    def _resampled(self, model: str, metric: str) -> np.ndarray:
        """A metric by fold and resample."""
        missing = [np.nan] * self._n_resamples
        folds = (fold["resampled"].get(metric, missing) for fold in self._outcomes[model])
        return np.array([[defined_mean(np.ravel(values)) for values in fold] for fold in folds])

    def _label_metrics(self) -> list[str]:
        folds = [fold for outcomes in self._outcomes.values() for fold in outcomes]
        return [m for m in self.metrics if any(m in fold["per_label"] for fold in folds)]

    def _label_intervals(self, metric: str, model: str, confidence: float) -> list[tuple]:
        """Each label's mean, the ends of its interval, and its number of folds."""
        folds, n_labels = self._outcomes[model], len(self._labels)
        scores = np.full((len(folds), n_labels), np.nan)
        resampled = np.full((len(folds), self._n_resamples, n_labels), np.nan)
        # As with the means, the folds that a failing model finished may be the easy ones.
        if all(metric in fold["per_label"] for fold in folds):
            for index, fold in enumerate(folds):
                scores[index] = fold["per_label"][metric]
                resampled[index] = fold["resampled"].get(metric, np.nan)
        rows = []
        for label, kept in enumerate(~np.isnan(scores).T):
            values = scores[kept, label]
            if self._n_resamples:
                units = self._units._replace(by_fold=self._units.by_fold[kept])
                found = bootstrap_interval(values, resampled[kept, :, label], units, confidence)
            else:
                found = fold_interval(values, self._test_to_train, confidence)
            rows.append((*within(found, self._bounds[metric]), len(values)))
        return rows

    def _interval_kind(self) -> str:
        if self._n_resamples:
            source = f"{self._n_resamples} resamples of the test {self._units.noun}"
            return f"{CONFIDENCE:.0%} interval for these fitted models, from {source}"
        whole = " of whole groups" * (self._units.noun == "groups")
        return f"{CONFIDENCE:.0%} corrected t interval over the folds{whole}"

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
        return [
            *self._evidence_tables(),
            *map(self._label_table, self._label_metrics()),
            self._fold_table(),
            *setup_tables({"": self.setup}),
        ]

    def _evidence_tables(self) -> list[Table]:
        """The intervals on scores and on differences, and the tests: those that there are."""
        ranked, kind = self._ranked(self.metrics[0]), self._interval_kind()
        scores: dict[str, tuple[Any, Any]] = {model: (model, None) for model in ranked}
        gaps: dict[str, tuple[Any, Any]] = {
            f"{a} vs {b}": (a, b) for a, b in combinations(ranked, 2)
        }
        tables = []
        for title, header, caption, subjects in [
            ("Intervals", "model", f"Mean [{kind}].", scores),
            ("Differences", "pair", f"Paired difference [{kind}], each pair taken alone.", gaps),
        ]:
            rows = [
                [name, *(with_interval(self._interval(m, *models)) for m in self.metrics)]
                for name, models in subjects.items()
            ]
            if any("[" in cell for _, *cells in rows for cell in cells):
                tables.append(Table(title, caption, [[header, *self.metrics], *rows]))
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
        return tables

    def _label_table(self, metric: str) -> Table:
        columns = [self._label_intervals(metric, model, CONFIDENCE) for model in self.models]
        rows = [
            [str(label), *(with_interval(cell[:3]) for cell in cells)]
            for label, *cells in zip(self._labels, *columns, strict=True)
        ]
        caption = f"{metric} of each label. Mean [{self._interval_kind()}]."
        return Table(f"{metric} by label", caption, [["label", *self.models], *rows])

    def _fold_table(self) -> Table:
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
        return Table("Folds", "Every model on every fold.", [header, *rows])

    def _remarks(self) -> list[str]:
        return [self._verdict(), *self._interval_remark(), *self._problems()]

    def _interval_remark(self) -> list[str]:
        metric = self.metrics[0]
        found = {model: self._interval(metric, model) for model in self._ranked(metric)}
        listed = [
            f"{m} {with_interval(ends)}" for m, ends in found.items() if np.isfinite(ends.low)
        ]
        return [f"{metric} [{self._interval_kind()}]: {'; '.join(listed)}."] if listed else []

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
        intervals = [self._interval(metric, model) for model in scores]
        legend = "Dots: folds, each joined across the models. Diamond: their mean."
        if any(np.isfinite(interval.low) for interval in intervals):
            legend += f"\nBar: {self._interval_kind()}."
        _plots.draw_folds(ax, scores, intervals, metric, legend)


def _distinct(messages: list[str]) -> list[str]:
    """The first of each set of messages that differ only in their numbers."""
    first: dict[str, str] = {}
    for message in messages:
        first.setdefault(re.sub(r"\b\d+\b", "", message), message)
    return list(first.values())
