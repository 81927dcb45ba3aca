"""Results made of several comparisons: one a data set, or one a share of hidden labels."""

from contextlib import suppress
from typing import Any

import numpy as np

from . import _plots, _tables
from ._outcomes import TIMES, Outcomes
from ._report import (
    Report,
    Table,
    data_frame,
    highest,
    mean_and_spread,
    number,
    owners,
    p_statement,
)
from ._result import Comparison
from ._setup import setup_tables
from ._statistics import ALPHA, RankTest, TooLittleEvidenceError, best_first, mean_ranks, rank_test


class _Collection(Report):
    _key_column: str

    def __init__(self, parts: dict[Any, Outcomes]) -> None:
        self._parts = parts
        self.comparisons = {key: Comparison(part) for key, part in parts.items()}
        self._first = next(iter(parts.values()))
        self.models, self.metrics = list(self._first.by_model), self._first.metrics
        self.failures = {
            (key, model): error for key in parts for model, error in parts[key].failures.items()
        }

    @property
    def scores(self) -> Any:
        """The ``scores`` of all the comparisons in one DataFrame, told apart by a first column."""
        rows = [(key, row) for key, part in self._parts.items() for row in part.rows()]
        return data_frame([{self._key_column: key, **row} for key, row in rows])

    def _titled(self) -> dict[str, Outcomes]:
        """Return the parts under their names in a report."""
        return self._parts

    def _folds(self, model: str, column: str) -> list[np.ndarray]:
        return [part.folds(model, column) for part in self._parts.values()]

    @property
    def _order(self) -> list[str]:
        """The models by their mean rank on the first metric. A whole report keeps this order."""
        ranks = mean_ranks(self._means(self.metrics[0]))
        return list(best_first({model: -ranks.get(model, np.nan) for model in self.models}))

    def _means(self, column: str) -> dict[str, np.ndarray]:
        """Return each model's mean on each part, rounded so that a sum's order breaks no tie."""
        means = {model: map(np.mean, self._folds(model, column)) for model in self.models}
        return {model: np.array([float(f"{m:.11e}") for m in means[model]]) for model in means}

    def _score_table(self, title: str, caption: str, column: str) -> Table:
        order, means = self._order, self._means(column)
        rows = [[self._key_column, *order]]
        for name, part in self._titled().items():
            rows.append([name, *(mean_and_spread(part.folds(m, column)) for m in order)])
        if column in TIMES or "interval_coverage" in column:
            return Table(title, caption, rows)
        return Table(title, caption, rows, best=highest(np.array([means[m] for m in order]).T, 1))

    def _detail_tables(self) -> list[Table]:
        tables = [
            self._score_table(name, f"{name}: mean ± SD over the folds.", name)
            for name in (*self.metrics[1:], *TIMES)
        ]
        setups = {title: part.setup for title, part in self._titled().items()}
        return tables + self._evidence_tables() + setup_tables(setups, self._order)

    def _evidence_tables(self) -> list[Table]:
        """Return the comparisons' own intervals and tests, one below the other."""
        stacked: dict[tuple[str, str], Table] = {}
        for key, part in self._titled().items():
            for title, caption, (header, *rows), *_ in _tables.evidence_tables(part, self._order):
                empty = Table(title, caption, [[f"{self._key_column}: {header[0]}", *header[1:]]])
                table = stacked.setdefault((title, caption), empty)
                table.rows.extend([f"{key}: {name}", *cells] for name, *cells in rows)
        return list(stacked.values())

    def _problems(self) -> list[str]:
        problems = {title: _tables.problems(part) for title, part in self._titled().items()}
        return [
            problem if len(titles) == len(problems) else f"[{', '.join(titles)}] {problem}"
            for problem, titles in owners(problems).items()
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
        """Return a DataFrame of each model's mean rank, and its means over the data sets."""
        means = {column: self._means(column) for column in (*self.metrics, *TIMES)}
        ranks = mean_ranks(means[self.metrics[0]])
        rows = [
            (model, ranks.get(model, np.nan), *(found[model].mean() for found in means.values()))
            for model in self._order
        ]
        return data_frame(rows, ["model", "mean_rank", *means]).set_index("model")

    def significance(self, metric: str | None = None) -> RankTest:
        """Run Friedman's test on each data set's mean scores, or Wilcoxon's for two models.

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
        return rank_test(self._means(self._check_metric(metric)))

    def significance_by_dataset(self, metric: str | None = None) -> Any:
        """Return the tests within each data set, which say nothing of other data sets.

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
        for name, part in self._parts.items():
            with suppress(TooLittleEvidenceError):
                rows += [{"dataset": name, **test._asdict()} for test in part.pair_tests(metric)]
        if not rows:
            raise TooLittleEvidenceError(
                "A test takes three folds and two complete models, which no data set has."
            )
        return data_frame(rows)

    def _main_table(self) -> Table:
        metric = self.metrics[0]
        ranks = mean_ranks(self._means(metric))
        last_row = ["mean rank", *(number(ranks.get(model, np.nan), 2) for model in self._order)]
        protocols = " or ".join(dict.fromkeys(part.protocol for part in self._parts.values()))
        caption = f"{metric}; {protocols}. Mean ± SD; higher is better."
        table = self._score_table("Scores", caption, metric)
        return table._replace(rows=[*table.rows, last_row])

    def _remarks(self) -> list[str]:
        try:
            result = self.significance()
        except TooLittleEvidenceError as error:
            within = [f"Within {name}: {_tables.verdict(p)}" for name, p in self._parts.items()]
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
        test = None
        with suppress(TooLittleEvidenceError):
            test = self.significance(metric)
        _plots.draw_ranks(ax, mean_ranks(self._means(metric)), test, metric)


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
        """Return a DataFrame of a metric's means, by default the first, by model and share."""
        metric = self._check_metric(metric)
        rows = [(model, *np.mean(self._folds(model, metric), axis=1)) for model in self.models]
        table = data_frame(rows, ["model", *self._parts]).set_index("model")
        return table.rename_axis(columns=self._key_column)

    def _titled(self) -> dict[str, Outcomes]:
        return {f"{100 * share:g}%": part for share, part in self._parts.items()}

    def _main_table(self) -> Table:
        caption = (
            f"{self.metrics[0]} as training labels are hidden. {self._first.data}; "
            f"{self._first.protocol}. Mean ± SD; higher is better."
        )
        return self._score_table("Scores", caption, self.metrics[0])

    def _remarks(self) -> list[str]:
        return ["The folds and the test labels are the same in every row.", *self._problems()]

    def _figure_size(self) -> tuple[float, float]:
        return 6.4, max(3.6, 0.25 * len(self.models))

    def _draw(self, ax: Any, metric: str) -> None:
        curves = {model: np.array(self._folds(model, metric)) for model in self._order}
        _plots.draw_curves(ax, np.array(list(self.comparisons)), curves, metric)
