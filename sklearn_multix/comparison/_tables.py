"""The tables and remarks that report on one data set."""

import textwrap
from itertools import combinations

import numpy as np

from ._outcomes import TIMES, Outcomes
from ._report import (
    Table,
    highest,
    mean_and_spread,
    number,
    owners,
    p_statement,
    probability,
    score,
    with_interval,
)
from ._statistics import ALPHA, TooLittleEvidenceError

_TIME_HEADERS = ("fit s", "predict s")


def main_table(outcomes: Outcomes, *, intervals: bool = False) -> Table:
    """Return the table of scores, with their deviations or, if asked, their ``intervals``."""
    models, metrics = outcomes.order, outcomes.metrics
    ends = np.array([[outcomes.interval(metric, model) for metric in metrics] for model in models])
    intervals = intervals and bool(np.isfinite(ends[..., 1]).any())
    rows = [["model", *metrics, *_TIME_HEADERS]]
    for model, own in zip(models, ends, strict=True):
        scores = (mean_and_spread(outcomes.folds(model, metric)) for metric in metrics)
        times = (number(outcomes.folds(model, column).mean(), 2) for column in TIMES)
        rows.append([model, *(map(with_interval, own) if intervals else scores), *times])
    kind = f"[{outcomes.sampling.describe()}]" if intervals else "± SD"
    caption = f"{outcomes.data}; {outcomes.protocol}. Mean {kind}; higher is better."
    return Table("Scores", caption, rows, best=_best_models(outcomes, models))


def _best_models(outcomes: Outcomes, models: list[str]) -> frozenset[tuple[int, int]]:
    """Return the best cell of each metric but coverage, which should be near its confidence."""
    means = np.array([[outcomes.folds(m, k).mean() for k in outcomes.metrics] for m in models])
    means[:, ["interval_coverage" in metric for metric in outcomes.metrics]] = np.nan
    return highest(means, axis=0)


def evidence_tables(outcomes: Outcomes, order: list[str]) -> list[Table]:
    """Return the intervals on scores and on differences, and the tests: those that there are."""
    metrics, kind, tables = outcomes.metrics, outcomes.sampling.describe(), []
    for title, header, caption, n_models in [
        ("Intervals", "model", f"Mean [{kind}].", 1),
        ("Differences", "pair", f"Paired difference [{kind}], each pair taken alone.", 2),
    ]:
        rows = [
            [" vs ".join(models), *(with_interval(outcomes.interval(m, *models)) for m in metrics)]
            for models in combinations(order, n_models)
        ]
        if any("[" in cell for _, *cells in rows for cell in cells):
            best = _best_models(outcomes, order) if n_models == 1 else frozenset()
            tables.append(Table(title, caption, [[header, *metrics], *rows], best=best))
    if outcomes.p_vs_best():
        rows = [
            [f"{a} vs {b}", score(gap, digits=4), number(t, 2), *map(probability, p_values)]
            for a, b, gap, t, *p_values in outcomes.pair_tests(metrics[0])
        ]
        caption = f"Corrected resampled t-test on {metrics[0]}, two-sided."
        tables.append(Table("Pairs", caption, [["pair", "difference", "t", "p", "Holm p"], *rows]))
    return tables


def label_table(outcomes: Outcomes, metric: str) -> Table:
    columns = [outcomes.label_intervals(metric, model)[:, :3] for model in outcomes.order]
    rows = [
        [str(label), *map(with_interval, cells)]
        for label, *cells in zip(outcomes.labels, *columns, strict=True)
    ]
    caption = f"{metric} of each label. Mean [{outcomes.sampling.describe()}]."
    best = highest(np.column_stack([column[:, 0] for column in columns]), axis=1)
    return Table(f"{metric} by label", caption, [["label", *outcomes.order], *rows], best=best)


def choice_tables(outcomes: Outcomes) -> list[Table]:
    """Return what each model chose for itself, if any did."""
    rows = []
    for model in outcomes.order:
        values: dict[str, list[float | str]] = {}
        for fold in outcomes.by_model[model]:
            for name, value in fold["choices"].items():
                values.setdefault(name, []).append(value)
        if values:
            rows.append([model, ", ".join(f"{k}={_across(found)}" for k, found in values.items())])
    caption = 'What "auto", a search or tuning chose. A range or a list covers the folds.'
    return [Table("Chosen values", caption, [["model", "values"], *rows], prose=True)] * bool(rows)


def _across(values: list[float | str]) -> str:
    numbers = [value for value in values if not isinstance(value, str)]
    if len(numbers) < len(values):
        return " or ".join(dict.fromkeys(map(str, values)))
    ends = (f"{end:.{3 if end % 1 else 12}g}" for end in (min(numbers), max(numbers)))
    return " to ".join(dict.fromkeys(ends))


def fold_table(outcomes: Outcomes) -> Table:
    rows = [["model", "fold", *outcomes.metrics, *_TIME_HEADERS]]
    order = outcomes.order
    for row in sorted(outcomes.rows(), key=lambda row: order.index(row["model"])):
        scores = (score(row[metric]) for metric in outcomes.metrics)
        rows.append([row["model"], str(row["fold"]), *scores, *(number(row[t]) for t in TIMES)])
    return Table("Folds", "Every model on every fold.", rows)


def verdict(outcomes: Outcomes) -> str:
    metric = outcomes.metrics[0]
    try:
        sentences = [f"{outcomes.pair_tests(metric)[0].model_a} has the best {metric}."]
    except TooLittleEvidenceError as error:
        return str(error)
    p_values = outcomes.p_vs_best().items()
    for is_behind, opening in (
        (True, "Significantly behind"),
        (False, "Not shown to differ from it"),
    ):
        if models := [f"{m} ({p_statement(p)})" for m, p in p_values if (p < ALPHA) == is_behind]:
            sentences.append(f"{opening}: {', '.join(models)}.")
    return " ".join([*sentences, "Corrected resampled t-test with Holm's adjustment, at 5%."])


def interval_remarks(outcomes: Outcomes) -> list[str]:
    metric = outcomes.metrics[0]
    found = {model: outcomes.interval(metric, model) for model in outcomes.ranked(metric)}
    listed = [f"{m} {with_interval(ends)}" for m, ends in found.items() if np.isfinite(ends).all()]
    return [f"{metric} [{outcomes.sampling.describe()}]: {'; '.join(listed)}."] if listed else []


def problems(outcomes: Outcomes) -> list[str]:
    """List the failures, then the notes.

    Models share a line for a note that they have in common.
    """
    failures = [f"{model} failed. {error}" for model, error in outcomes.failures.items()]
    notes = {m: [textwrap.shorten(n, 240) for n in found] for m, found in outcomes.notes.items()}
    return failures + [f"{', '.join(models)}: {note}" for note, models in owners(notes).items()]
