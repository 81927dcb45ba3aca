"""The result of comparing models on one data set."""

from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from . import _plots, _tables
from ._intervals import CONFIDENCE
from ._outcomes import TIMES, Outcomes
from ._report import Figure, Report, Table, data_frame, spread
from ._setup import setup_tables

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

    def __init__(self, outcomes: Outcomes) -> None:
        self._outcomes = outcomes
        self.models, self.metrics = list(outcomes.by_model), outcomes.metrics
        self.failures, self.notes, self.setup = outcomes.failures, outcomes.notes, outcomes.setup

    @property
    def scores(self) -> Any:
        """A DataFrame with a row for each model and fold: metrics, seconds and any error."""
        return data_frame(self._outcomes.rows())

    def summary(self) -> Any:
        """Return a DataFrame with a row per model, the best first.

        It has each metric's mean and standard deviation over the folds, the mean seconds,
        ``p_vs_best`` (from :meth:`significance`) and ``error``. A model that failed on any fold
        has no means, since the folds it finished may be the easy ones.
        """
        p_values, rows = self._outcomes.p_vs_best(), []
        for model in self._outcomes.ranked(self.metrics[0]):
            row: dict[str, Any] = {"model": model}
            for metric in self.metrics:
                values = self._outcomes.folds(model, metric)
                row |= {metric: values.mean(), f"{metric}_std": spread(values)}
            row |= {column: self._outcomes.folds(model, column).mean() for column in TIMES}
            row |= {"p_vs_best": p_values.get(model, np.nan), "error": self.failures.get(model)}
            rows.append(row)
        return data_frame(rows).set_index("model")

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
        return data_frame(self._outcomes.pair_tests(self._check_metric(metric)))

    def intervals(self, metric: str | None = None, *, confidence: float = CONFIDENCE) -> Any:
        """Return each model's mean score, with an interval.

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
            ``score``, ``low`` and ``high``; a row per model, the best first. The ends are NaN if
            the score never varies, or with under three folds and no resamples.
        """
        metric = self._check_metric(metric)
        ranked = self._outcomes.ranked(metric)
        rows = [(m, *self._outcomes.interval(metric, m, confidence=confidence)) for m in ranked]
        return data_frame(rows, ["model", "score", "low", "high"]).set_index("model")

    def differences(self, metric: str | None = None, *, confidence: float = CONFIDENCE) -> Any:
        """Return the gap between each pair of models, with an interval from the same folds or
        resamples.

        Parameters
        ----------
        metric, confidence
            As in :meth:`intervals`, which says what an interval is for.

        Returns
        -------
        DataFrame
            ``model_a``, the better; ``model_b``; ``difference``, ``low`` and ``high``.
        """
        metric = self._check_metric(metric)
        pairs = combinations(self._outcomes.ranked(metric), 2)
        rows = [
            (a, b, *self._outcomes.interval(metric, a, b, confidence=confidence)) for a, b in pairs
        ]
        return data_frame(rows, ["model_a", "model_b", "difference", "low", "high"])

    def per_label(self, metric: str | None = None, *, confidence: float = CONFIDENCE) -> Any:
        """Return each model's score on each label, or numeric target.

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
        known = self._outcomes.label_metrics
        if not known:
            raise ValueError(
                f"No metric has values for each label. Add one to scoring: {_BY_LABEL}."
            )
        if (metric := self._check_metric(metric or known[0])) not in known:
            raise ValueError(f"{metric!r} has no values for each label. These do: {known}.")
        found = {m: self._outcomes.label_intervals(metric, m, confidence) for m in self.models}
        labels = enumerate(self._outcomes.labels)
        rows = [(label, m, *found[m][index]) for index, label in labels for m in self.models]
        columns = ["label", "model", "score", "low", "high", "n_folds"]
        return data_frame(rows, columns).astype({"n_folds": int})

    def _main_table(self) -> Table:
        return _tables.main_table(self._outcomes)

    def _detail_tables(self) -> list[Table]:
        outcomes = self._outcomes
        tables = _tables.choice_tables(outcomes)
        tables += [_tables.label_table(outcomes, metric) for metric in outcomes.label_metrics]
        tables += [*_tables.evidence_tables(outcomes, outcomes.order), _tables.fold_table(outcomes)]
        return tables + setup_tables({"": self.setup}, outcomes.order)

    def _page_parts(self) -> tuple[Table, list[str], list[Table]]:
        """Return the parts of a page, which states the intervals once, in its first table."""
        found = self._outcomes
        details = [table for table in self._detail_tables() if table.title != "Intervals"]
        remarks = [_tables.verdict(found), *_tables.problems(found)]
        return _tables.main_table(found, intervals=True), remarks, details

    def _further_figures(self) -> list[Figure]:
        found, figures = self._outcomes, []
        size = 6.4, max(3.8, 0.25 * len(self.models))
        for kind, description, draw in [
            ("precision", "Precision against recall", _plots.draw_precision_recall),
            ("bins", "Calibration", _plots.draw_calibration),
        ]:
            if curves := found.curves(kind):
                figures.append(Figure(description, partial(draw, curves, found.order), size))
        for metric in found.label_metrics[: 2 * (len(found.labels) > 1)]:
            means = {model: found.label_intervals(metric, model)[:, 0] for model in found.order}
            draw_labels = partial(_plots.draw_labels, means, found.labels, metric)
            height = 1.2 + 0.28 * min(len(found.labels), _plots.MOST_LABELS)
            figures.append(Figure(f"{metric} by label", draw_labels, (6.4, max(height, size[1]))))
        return figures

    def _remarks(self) -> list[str]:
        found = self._outcomes
        return [_tables.verdict(found), *_tables.interval_remarks(found), *_tables.problems(found)]

    def _draw(self, ax: Any, metric: str) -> None:
        scores = {model: self._outcomes.folds(model, metric) for model in self._outcomes.order}
        ends = np.array([self._outcomes.interval(metric, model)[1:] for model in scores])
        _plots.draw_folds(ax, scores, ends, metric, self._outcomes.sampling.describe())
