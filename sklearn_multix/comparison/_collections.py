"""Results made of several comparisons: one a data set, or one a share of hidden labels."""

from contextlib import suppress
from typing import Any

import numpy as np

from . import _plots
from ._report import Report, Table, best_first, data_frame, mean_and_spread, number, p_statement
from ._result import TIMES, Comparison
from ._setup import setup_tables
from ._statistics import (
    ALPHA,
    FEWEST_FOLDS,
    RankTest,
    TooLittleEvidenceError,
    alike_spans,
    mean_ranks,
    rank_test,
)


class _Collection(Report):
    _key_column: str

    def __init__(self, comparisons: dict[Any, Comparison]) -> None:
        self.comparisons = comparisons
        self._first = next(iter(comparisons.values()))
        self.models = self._first.models
        self.metrics = self._first.metrics
        self.failures = {
            (key, model): error
            for key, comparison in comparisons.items()
            for model, error in comparison.failures.items()
        }

    @property
    def scores(self) -> Any:
        """The ``scores`` of all the comparisons in one DataFrame, told apart by a first column."""
        return data_frame(
            [
                {self._key_column: key, **row}
                for key, comparison in self.comparisons.items()
                for row in comparison._score_rows()
            ]
        )

    def _title(self, key: Any) -> str:
        return str(key)

    def _folds(self, model: str, column: str) -> list[np.ndarray]:
        return [comparison._folds(model, column) for comparison in self.comparisons.values()]

    def _score_rows(self, metric: str) -> list[list[str]]:
        rows = [
            [self._title(key), *(mean_and_spread(part._folds(m, metric)) for m in self.models)]
            for key, part in self.comparisons.items()
        ]
        return [[self._key_column, *self.models], *rows]

    def _detail_tables(self) -> list[Table]:
        names = [*self.metrics[1:], *TIMES]
        return [
            *(
                Table(name, f"{name}: mean ± SD over the folds.", self._score_rows(name))
                for name in names
            ),
            *self._evidence_tables(),
            *setup_tables({self._title(key): part.setup for key, part in self.comparisons.items()}),
        ]

    def _evidence_tables(self) -> list[Table]:
        """The comparisons' own intervals and tests, one below the other."""
        stacked: dict[tuple[str, str], Table] = {}
        for key, comparison in self.comparisons.items():
            for title, caption, (header, *rows), _ in comparison._evidence_tables():
                empty = Table(title, caption, [[f"{self._key_column}: {header[0]}", *header[1:]]])
                stacked.setdefault((title, caption), empty).rows.extend(
                    [f"{self._title(key)}: {name}", *cells] for name, *cells in rows
                )
        return list(stacked.values())

    def _problems(self) -> list[str]:
        places: dict[str, list[str]] = {}
        for key, comparison in self.comparisons.items():
            for problem in comparison._problems():
                places.setdefault(problem, []).append(self._title(key))
        return [
            problem if len(titles) == len(self.comparisons) else f"[{', '.join(titles)}] {problem}"
            for problem, titles in places.items()
        ]


class DatasetComparison(_Collection):
    """What :func:`compare_datasets` returns. Its ``plot`` is a critical-difference diagram.

    Attributes
    ----------
    comparisons : dict of str to Comparison
        The result on each data set.
    models, metrics : list of str
        The names, in the order given.
    failures : dict of (data set, model) to str
        The errors. A model that lacks a score on any data set is not ranked.
    """

    _key_column = "dataset"

    def summary(self) -> Any:
        """A DataFrame with a row a model: its mean rank and its means over the data sets."""
        ranks = mean_ranks(self._complete_means(self.metrics[0]))
        rows = [
            {"model": model, "mean_rank": ranks.get(model, np.nan)}
            | {column: self._means(model, column).mean() for column in (*self.metrics, *TIMES)}
            for model in best_first({model: -ranks.get(model, np.nan) for model in self.models})
        ]
        return data_frame(rows).set_index("model")

    def significance(self, metric: str | None = None) -> RankTest:
        """Friedman's test on each data set's mean scores; Wilcoxon's for two models.

        Parameters
        ----------
        metric : str, default=None
            By default the first.

        Returns
        -------
        RankTest

        Raises
        ------
        ValueError
            With fewer than five data sets, or six for two models. See
            :meth:`significance_by_dataset`.
        """
        return rank_test(self._complete_means(self._check_metric(metric)))

    def significance_by_dataset(self, metric: str | None = None) -> Any:
        """The tests within each data set, which say nothing of other data sets.

        Parameters
        ----------
        metric : str, default=None
            By default the first.

        Returns
        -------
        DataFrame
            ``dataset``, then the columns of :meth:`Comparison.significance`. Holm's adjustment
            is over the pairs of one data set. A set that allows no test has no rows.

        Raises
        ------
        ValueError
            If no set has three folds, and two models with complete scores.
        """
        metric, rows = self._check_metric(metric), []
        for name, comparison in self.comparisons.items():
            with suppress(TooLittleEvidenceError):
                rows += [{"dataset": name, **t._asdict()} for t in comparison._pair_tests(metric)]
        if not rows:
            raise TooLittleEvidenceError(
                f"A test takes {FEWEST_FOLDS} folds and two models with complete scores, which no "
                "data set has."
            )
        return data_frame(rows)

    def _means(self, model: str, column: str) -> np.ndarray:
        # Rounded, so that the order of a sum does not break a tie.
        return np.array([float(f"{folds.mean():.11e}") for folds in self._folds(model, column)])

    def _complete_means(self, metric: str) -> dict[str, np.ndarray]:
        means = {model: self._means(model, metric) for model in self.models}
        return {model: values for model, values in means.items() if np.isfinite(values).all()}

    def _main_table(self) -> Table:
        metric = self.metrics[0]
        ranks = mean_ranks(self._complete_means(metric))
        last_row = ["mean rank", *(number(ranks.get(model, np.nan), 2) for model in self.models)]
        protocols = " or ".join(dict.fromkeys(part._protocol for part in self.comparisons.values()))
        caption = f"{metric}; {protocols}. Mean ± SD; higher is better."
        return Table("Scores", caption, [*self._score_rows(metric), last_row])

    def _remarks(self) -> list[str]:
        try:
            result = self.significance()
        except TooLittleEvidenceError as error:
            within = [f"Within {name}: {c._verdict()}" for name, c in self.comparisons.items()]
            return [str(error), *within, *self._problems()]
        verdict = (
            f"{result.test} test on {result.n_datasets} data sets: {p_statement(result.p_value)}"
            f", so the models {'' if result.p_value < ALPHA else 'are not shown to '}differ."
        )
        if result.p_value < ALPHA and result.test == "Friedman":
            verdict += (
                f" Mean ranks more than {result.critical_difference:.2f} apart differ at 5% "
                "(Nemenyi)."
            )
        return [verdict, *self._problems()]

    def _figure_size(self) -> tuple[float, float]:
        return 6.4, 1.4 + 0.35 * len(self.models)

    def _draw(self, ax: Any, metric: str) -> None:
        ranks = mean_ranks(self._complete_means(metric))
        try:
            result = self.significance(metric)
        except TooLittleEvidenceError:
            _plots.draw_ranks(ax, ranks, [], np.nan, metric, "too few data sets or models to test")
            return
        remark = f"{result.test} {p_statement(result.p_value)}; bars join models not told apart"
        gap = result.critical_difference
        _plots.draw_ranks(ax, ranks, alike_spans(result), gap, metric, remark)


class HiddenLabelSweep(_Collection):
    """What :func:`sweep_hidden_labels` returns. Its ``plot`` is each model's curve.

    Attributes
    ----------
    comparisons : dict of float to Comparison
        The result at each share of hidden labels, with its tests.
    models, metrics : list of str
        The names, in the order given.
    failures : dict of (share, model) to str
        The errors.
    """

    _key_column = "hidden"

    def summary(self, metric: str | None = None) -> Any:
        """A DataFrame of one metric's means (by default the first): models by shares hidden."""
        metric = self._check_metric(metric)
        rows = [
            {"model": model}
            | {share: part._folds(model, metric).mean() for share, part in self.comparisons.items()}
            for model in self.models
        ]
        return data_frame(rows).set_index("model").rename_axis(columns=self._key_column)

    def _title(self, key: Any) -> str:
        return f"{100 * key:g}%"

    def _main_table(self) -> Table:
        caption = (
            f"{self.metrics[0]} as training labels are hidden. {self._first._data}; "
            f"{self._first._protocol}. Mean ± SD; higher is better."
        )
        return Table("Scores", caption, self._score_rows(self.metrics[0]))

    def _remarks(self) -> list[str]:
        return ["The folds and the test labels are the same in every row.", *self._problems()]

    def _figure_size(self) -> tuple[float, float]:
        return 6.4, max(3.6, 0.25 * len(self.models))

    def _draw(self, ax: Any, metric: str) -> None:
        curves = {model: np.array(self._folds(model, metric)) for model in self.models}
        _plots.draw_curves(ax, np.array(list(self.comparisons)), curves, metric)
