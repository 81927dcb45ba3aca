"""The tables and remarks that report on one data set."""

import textwrap
from itertools import combinations

import numpy as np

from ._outcomes import TIMES, Outcomes
from ._report import (
    Table,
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


def main_table(outcomes: Outcomes) -> Table:
    rows = [["model", *outcomes.metrics, *_TIME_HEADERS]]
    for model in outcomes.ranked(outcomes.metrics[0]):
        scores = (mean_and_spread(outcomes.folds(model, metric)) for metric in outcomes.metrics)
        rows.append([model, *scores, *(number(outcomes.folds(model, t).mean(), 2) for t in TIMES)])
    caption = f"{outcomes.data}; {outcomes.protocol}. Mean ± SD; higher is better."
    return Table("Scores", caption, rows)


def evidence_tables(outcomes: Outcomes) -> list[Table]:
    """The intervals on scores and on differences, and the tests: those that there are."""
    metrics, kind, tables = outcomes.metrics, outcomes.sampling.describe(), []
    for title, header, caption, n_models in [
        ("Intervals", "model", f"Mean [{kind}].", 1),
        ("Differences", "pair", f"Paired difference [{kind}], each pair taken alone.", 2),
    ]:
        rows = [
            [" vs ".join(models), *(with_interval(outcomes.interval(m, *models)) for m in metrics)]
            for models in combinations(outcomes.ranked(metrics[0]), n_models)
        ]
        if any("[" in cell for _, *cells in rows for cell in cells):
            tables.append(Table(title, caption, [[header, *metrics], *rows]))
    if outcomes.p_vs_best():
        rows = [
            [f"{a} vs {b}", score(gap, digits=4), number(t, 2), *map(probability, p_values)]
            for a, b, gap, t, *p_values in outcomes.pair_tests(metrics[0])
        ]
        caption = f"Corrected resampled t-test on {metrics[0]}, two-sided."
        tables.append(Table("Pairs", caption, [["pair", "difference", "t", "p", "Holm p"], *rows]))
    return tables


def label_table(outcomes: Outcomes, metric: str) -> Table:
    columns = [outcomes.label_intervals(metric, model)[:, :3] for model in outcomes.by_model]
    rows = [
        [str(label), *map(with_interval, cells)]
        for label, *cells in zip(outcomes.labels, *columns, strict=True)
    ]
    caption = f"{metric} of each label. Mean [{outcomes.sampling.describe()}]."
    return Table(f"{metric} by label", caption, [["label", *outcomes.by_model], *rows])


def fold_table(outcomes: Outcomes) -> Table:
    rows = [["model", "fold", *outcomes.metrics, *_TIME_HEADERS]]
    for row in outcomes.rows():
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
    """Failures, then notes. Models share a line for a note that they have in common."""
    failures = [f"{model} failed. {error}" for model, error in outcomes.failures.items()]
    notes = {m: [textwrap.shorten(n, 240) for n in found] for m, found in outcomes.notes.items()}
    return failures + [f"{', '.join(models)}: {note}" for note, models in owners(notes).items()]
