"""The ``evaluate`` command."""

import math
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import metrics
from sklearn.utils import Bunch
from tabulate import tabulate

from .._data.folds import check_groups
from .._data.labels import UNKNOWN, Labels
from .._data.targets import MULTICLASS, MULTILABEL
from .._unwrap import shortlisted
from ..comparison._running import (
    _CLASS_SCORING,
    _LABEL_SCORING,
    _MANY_LABELS_SCORING,
    _NUMBER_SCORING,
)
from ..metrics import MaskedScorer, classification_report, get_scorer, get_scorer_names
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT, majority
from ._answers import Answers, Output, outputs
from ._files import known_cells, progress
from ._hierarchy import by_position, scorer
from ._saved import SavedModel
from ._targets import certain_labels
from ._training import keep_rows, load_groups

_DIGITS = 4
_SCORING = {
    MULTILABEL: _LABEL_SCORING,
    SOFT: (*_LABEL_SCORING, "neg_brier_score"),
    MULTICLASS: _CLASS_SCORING,
    CONTINUOUS: _NUMBER_SCORING,
}


def run(args: Namespace) -> None:
    for name in args.scoring or ():
        get_scorer(name)
    saved = SavedModel.open(args.model, args.trusted)
    saved.set_decisions(args)
    dataset = Bunch(**saved.read(args.file, args.options), groups=_groups(args, saved))
    if dataset.is_test is not None and dataset.is_test.any():
        progress(f"Scoring the {dataset.is_test.sum():,} marked test rows", quiet=False)
        keep_rows(dataset, dataset.is_test)
    predicted, std = _predict(saved, dataset, args)
    settled = np.maximum(predicted, 0) if saved.reviews else predicted
    parts, hierarchy = outputs(saved, dataset, settled, std), by_position(dataset)
    names = args.scoring or dict.fromkeys(n for part in parts for n in _usual(part, hierarchy))
    scorers = [scorer(name, hierarchy) for name in names]
    table = [[s.name, *(_score(s, part, saved) for part in parts)] for s in scorers]
    _show(table, ["metric", *(part.title for part in parts)])
    if saved.guarantee is not None:
        print()
        _show(_goals(saved, parts[0], predicted, dataset), ["guarantee", "goal", "found"])
    for part in parts if args.per_label else ():
        if part.kind != CONTINUOUS:
            print(*[f"\n{part.title}"] * (len(parts) > 1), "\n" + _per_label(part).rstrip())
        elif saved.kind != MIXED:
            print()
            _show(_per_number(part, scorers, saved), ["target", *(s.name for s in scorers)])


def _show(rows: Iterable[list[Any]], header: list[str]) -> None:
    print(tabulate(rows, header, tablefmt="plain", floatfmt=f".{_DIGITS}f"))


def _predict(saved: SavedModel, dataset: Bunch, args: Namespace) -> tuple[Any, Any]:
    """A table of predictions, and the standard deviations of any numbers."""
    X, shape, std = dataset.data, (*dataset.target.shape, 1)[:2], None
    if saved.kind in (CONTINUOUS, MIXED) and saved.has_std:
        predicted, std = saved.ask("predict", X, return_std=True)
    else:
        predicted = saved.ask("predict", X) if saved.kind == MIXED else saved.predict_lean(X)
    if saved.kind == MIXED:
        return predicted, std
    if (n_cells := math.prod(predicted.shape)) != math.prod(shape):
        raise ValueError(
            f"The model predicts {n_cells // shape[0]} label(s), but {args.file} has "
            f"{shape[1]}. Say which with labels=."
        )
    if saved.kind is None and predicted.ndim == 1:
        # One column with blanks reads as a label matrix, but the model learned classes.
        dataset.target_type = MULTICLASS
    return predicted.reshape(shape), std


def _usual(part: Output, hierarchy: Any) -> list[str]:
    usual = _MANY_LABELS_SCORING if shortlisted(part.answers) else _SCORING[part.kind]
    names = [*usual, *["hierarchical_f1"] * bool(hierarchy)]
    if sparse.issparse(part.truth) or sparse.issparse(part.answers.responses["predict"]):
        names += _MANY_LABELS_SCORING
    return names + ["interval_coverage"] * (part.answers.responses.get("std") is not None)


def _score(scorer: MaskedScorer, part: Output, saved: SavedModel) -> float | None:
    """None where the scorer is for another of a mixed table's kinds of column."""
    is_for_numbers = scorer.name in get_scorer_names(CONTINUOUS)
    if saved.kind == MIXED and is_for_numbers != (part.kind == CONTINUOUS):
        return None
    if part.kind == CONTINUOUS and scorer.name in get_scorer_names():
        known = ", ".join(get_scorer_names(CONTINUOUS))
        raise ValueError(f"{scorer.name} scores labels. For numbers, --scoring takes {known}.")
    try:
        return scorer(part.answers, None, part.truth, part.weights)
    except AttributeError as error:
        raise ValueError(
            f"{saved.name} gives no probabilities for {scorer.name}. Choose others with --scoring."
        ) from error
    except ValueError as error:
        raise ValueError(f"Cannot score {scorer.name}: {error} Change --scoring.") from error


def _groups(args: Namespace, saved: SavedModel) -> np.ndarray | None:
    """The groups that a guarantee averages over. In a file that has none, each row is its own."""
    if getattr(saved.guarantee, "average", None) == "samples" and saved.notes.get("groups"):
        with suppress(ValueError):
            return load_groups(Namespace(**vars(args), groups=saved.notes["groups"]), saved)
    return None


def _goals(saved: SavedModel, part: Output, predicted: np.ndarray, dataset: Bunch) -> list[Any]:
    """As the guarantee counts: each known cell once, and a cell to review as not ruled out."""
    if part.kind == MULTICLASS:
        known = known_cells(dataset.target.reshape(predicted.shape))
        truth, called = part.truth == 1, part.answers.predict(None) == 1
    else:
        labels = _as_labels(part)
        if sparse.issparse(labels):
            labels = Labels.from_matrix(certain_labels(dataset))
        known = labels.observed
        truth, called = labels.positive[known], predicted[known] == 1
    reviewed = (predicted[known] == UNKNOWN) if saved.reviews else np.zeros_like(called)
    guarantee: Any = saved.guarantee
    units = np.zeros(len(known), dtype=int)
    if guarantee.average == "samples":
        groups = check_groups(dataset.groups, len(known))
        units = np.arange(len(known)) if groups is None else groups
    units = units[np.nonzero(known)[0]]
    return [
        ["precision", guarantee.precision, _mean_share(truth[called], units[called])],
        ["recall", guarantee.recall, _mean_share((called | reviewed)[truth], units[truth])],
        *[["to review", None, _mean_share(reviewed, np.zeros_like(units))]] * saved.reviews,
    ]


def _mean_share(flags: np.ndarray, units: np.ndarray) -> float | None:
    """The mean, over the units that have any, of the share of their flags that are set."""
    return float(np.average(flags, weights=1 / np.bincount(units)[units])) if len(flags) else None


def _as_labels(part: Output) -> Any:
    return majority(part.truth) if part.kind == SOFT else part.truth


def _per_number(part: Output, scorers: list[MaskedScorer], saved: SavedModel) -> Iterable[Any]:
    for at in np.flatnonzero(known_cells(part.truth).any(axis=0)):
        found = {key: v[:, at] for key, v in part.answers.responses.items() if v is not None}
        alone = part._replace(answers=Answers(found, CONTINUOUS), truth=part.truth[:, at])
        yield [part.names[at], *(_score(s, alone, saved) for s in scorers)]


def _per_label(part: Output) -> str:
    predicted = part.answers.predict(None)
    options: dict[str, Any] = {"sample_weight": part.weights, "digits": _DIGITS}
    if part.kind != MULTICLASS:
        return classification_report(_as_labels(part), predicted, label_names=part.names, **options)
    options |= {"labels": range(len(part.names)), "target_names": part.names}
    return metrics.classification_report(part.truth, predicted, zero_division=0, **options)
