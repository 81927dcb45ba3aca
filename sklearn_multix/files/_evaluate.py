"""Scoring a model on a labelled file."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import repeat, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Bunch
from tabulate import tabulate

from .._data.labels import UNKNOWN, Labels
from .._unwrap import n_candidates
from ..comparison._running import CLASS_SCORING, LABEL_SCORING, MANY_LABELS_SCORING, NUMBER_SCORING
from ..datasets._label_matrix import dense
from ..metrics import MaskedScorer, classification_report, get_scorer, get_scorer_names
from ..metrics._predictions import Predictions
from ..metrics._responses import SCORE_METHODS, available, mean_and_std
from ..metrics._scorers import score_predictions
from ._hierarchy import by_position, scorer
from ._model import FileModel, class_scores
from ._schema import PathLike
from ._targets import LABELS, NUMBERS, columns_of, keep_rows, known_cells, majority_labels
from ._training import TrainingFile, log, read_labelled

# The default scorers for each kind of target.
_SCORING = {
    "multilabel": LABEL_SCORING,
    "soft": (*LABEL_SCORING, "neg_brier_score"),
    "sparse": MANY_LABELS_SCORING,
    "multiclass": CLASS_SCORING,
    "continuous": NUMBER_SCORING,
}
_table = partial(tabulate, tablefmt="plain", floatfmt=".4f")


class _Output(NamedTuple):
    """A matrix of labels or numbers, or one column of classes as positions in ``names``."""

    title: str
    predictions: Predictions
    truth: Any
    weights: np.ndarray | None
    names: Sequence[str] = ()


@dataclass(eq=False)
class _Decided(Predictions):
    """A model's own scores for the labels, with the decisions that were made from them."""

    decisions: Any = None

    def labels(self, method: str, n_labels: int, *, dense: bool = False) -> Any:
        if method == "predict":
            return self.decisions
        return super().labels(method, n_labels, dense=dense)


class _OneOutput(ClassifierMixin, BaseEstimator):
    """Stands in for a model of one output, of which it is given the responses by method."""

    def __init__(self, responses: dict[str, Any], classes: Any = None) -> None:
        self.predicted = responses["predict"]
        self.std = responses.get("std")
        self.classes_ = classes
        for method in responses.keys() - {"predict", "std"}:
            setattr(self, method, lambda X, scores=responses[method]: scores)

    def predict(self, X: None, return_std: bool = False) -> Any:
        if return_std and self.std is None:
            raise ValueError("The model gives no standard deviations.")
        return (self.predicted, self.std) if return_std else self.predicted


def evaluate_file(
    model: FileModel,
    path: PathLike,
    *,
    scoring: Sequence[str] = (),
    per_label: bool = False,
    **options: Any,
) -> Bunch:
    """Score a model on the known cells of a file, or of its marked test rows if it has some.

    A class that the model lacks counts as wrong, and a cell to review as 0.

    Parameters
    ----------
    model : FileModel
        The model.
    path : str or path
        The file, which is read as the model's training file was.
    scoring : list of str, default=()
        Names of scorers. By default they are chosen by the target.
    per_label : bool, default=False
        Whether the report also scores each label, class or number.
    **options
        Keywords of :func:`~sklearn_multix.datasets.load`.

    Returns
    -------
    Bunch
        scores : dict of each scorer's name to its score. With several outputs of classes, or
        mixed targets, a score is a dict by output, with None where the scorer does not apply.

        report : the same as a table of text, which also checks the goals of any guarantee.
    """
    for name in scoring:
        # A wrong name fails before the file is read.
        get_scorer(name)
    dataset = read_labelled(model.schema, path, options)
    dataset.groups = _groups(model, Path(path), options)
    if dataset.is_test is not None and dataset.is_test.any():
        log.info(f"Scoring the {dataset.is_test.sum():,} marked test rows")
        keep_rows(dataset, dataset.is_test)
    predicted, std = _predict(model, dataset)
    settled = predicted * (predicted == 1) if model.reviews else predicted
    outputs, hierarchy = _outputs(model, dataset, settled, std), by_position(dataset)

    kinds = ["sparse"] if n_candidates(model.model) else [o.predictions.kind for o in outputs]
    kinds += ["sparse"] * sparse.issparse(dataset.target)
    usual = [name for kind in kinds for name in _SCORING[kind]]
    usual += ["hierarchical_f1"] * bool(hierarchy) + ["interval_coverage"] * (std is not None)
    scorers = [scorer(name, hierarchy) for name in scoring or dict.fromkeys(usual)]
    scores = {s.name: {o.title: _score(s, o, model) for o in outputs} for s in scorers}

    rows = [[name, *found.values()] for name, found in scores.items()]
    tables = [_table(rows, ["metric", *(output.title for output in outputs)])]
    if model.guarantee is not None:
        tables.append(_table(_goals(model, dataset, predicted), ["guarantee", "goal", "found"]))
    if per_label and model.schema.target_type == "continuous":
        numbers = _each_output(model, dataset, predicted, std)
        rows = [[o.title, *(_score(s, o, model) for s in scorers)] for o in numbers]
        tables.append(_table(rows, ["target", *scores]))
    elif per_label:
        tables += [_per_label(output, dataset) for output in outputs if output.names]
    plain = {name: found.get("score", found) for name, found in scores.items()}
    return Bunch(scores=plain if len(outputs) == 1 else scores, report="\n\n".join(tables))


def _groups(model: FileModel, path: Path, options: dict[str, Any]) -> np.ndarray | None:
    """Read the groups that a guarantee averages over. Without any, each row is its own."""
    if model.guarantee is not None and model.guarantee.average == "samples" and model.schema.groups:
        with suppress(ValueError):
            return TrainingFile(path, options, schema=model.schema).read_groups()
    return None


def _predict(model: FileModel, dataset: Bunch) -> tuple[Any, Any]:
    """Return the predictions, and the standard deviations of any numbers that have them."""
    predicted = std = None
    if model.schema.target_type in NUMBERS:
        with suppress(ValueError):
            predicted, std = mean_and_std(model.model, dataset.data)
    predicted = model.predict(dataset.data) if predicted is None else predicted
    width, given = (*predicted.shape, 1)[1], len(dataset.label_names)
    if width != given:
        raise ValueError(f"The model predicts {width} label(s), not {given}. Choose with labels=.")
    if model.schema.unnamed_labels and width > 1 and isinstance(dataset.label_names, list):
        warnings.warn("The model's labels have no names, so they go by position.", stacklevel=3)
    return predicted, std


def _outputs(model: FileModel, dataset: Bunch, predicted: Any, std: Any) -> list[_Output]:
    truth, weights = dataset.target, dataset.sample_weight
    # One column with blanks reads as a label matrix, although another library learned classes.
    kind = model.schema.target_type or (dataset.target_type if predicted.ndim == 2 else None)
    if kind == "continuous":
        return [_numbers("score", truth, predicted, std, weights)]
    if kind not in LABELS:
        found = [*_each_output(model, dataset, predicted, std)]
        is_alone = len(dataset.label_names) == 1 and kind != "mixed"
        return [found[0]._replace(title="score")] if is_alone else found
    kind = "soft" if dataset.target_type == "soft" else "multilabel"
    if kind != "soft" and not sparse.issparse(truth):
        truth = Labels.from_matrix(majority_labels(dataset))
    predictions = _Decided(model.model, dataset.data, kind, None, decisions=predicted)
    return [_Output("score", predictions, truth, weights, [*map(str, dataset.label_names)])]


def _numbers(title: str, truth: Any, predicted: Any, std: Any, weights: Any) -> _Output:
    stand_in = _OneOutput({"predict": predicted, "std": std})
    return _Output(title, Predictions(stand_in, None, "continuous", None), truth, weights)


def _each_output(model: FileModel, dataset: Bunch, predicted: Any, std: Any) -> Iterator[_Output]:
    """Yield the columns of classes or numbers that have a known cell."""
    methods = available(model.model, SCORE_METHODS)[:1]
    scores = {method: iter(class_scores(model, dataset.data, method)) for method in methods}
    spreads = repeat(None) if std is None else iter(columns_of(std))
    columns = dataset.label_names, columns_of(dataset.target), columns_of(predicted)
    for name, truth, found, classes in zip_longest(*columns, model.classes):
        rows, weights = known_cells(truth), dataset.sample_weight
        if classes is None:
            output = _numbers(str(name), truth, found, next(spreads), weights)
        else:
            # Classes are matched by their spelling. One that training lacked is never predicted.
            truth, classes = _spelled(truth[rows]), _spelled(classes)
            code = {value: i for i, value in enumerate(dict.fromkeys([*classes, *truth]))}
            responses = {method: next(each)[rows] for method, each in scores.items()}
            responses["predict"] = np.array([code[value] for value in _spelled(found[rows])])
            stand_in = _OneOutput(responses, np.arange(len(classes)))
            predictions = Predictions(stand_in, None, "multiclass", None)
            truth, weights = [code[v] for v in truth], None if weights is None else weights[rows]
            output = _Output(str(name), predictions, np.array(truth), weights, [*code])
        if rows.any():
            yield output


def _spelled(classes: np.ndarray) -> list[Any]:
    """Spell classes as a file does. A model from Python may hold True or 1.0 in place of 1."""
    values = classes.tolist()
    return [c if isinstance(c, str | None) else str(c + 0).removesuffix(".0") for c in values]


def _score(scorer: MaskedScorer, output: _Output, model: FileModel) -> float | None:
    """Return None where the scorer is for another of a mixed table's kinds of column."""
    is_number, for_numbers = output.predictions.kind == "continuous", get_scorer_names("continuous")
    if model.schema.target_type == "mixed" and is_number != (scorer.name in for_numbers):
        return None
    if is_number and scorer.name in get_scorer_names():
        raise ValueError(f"{scorer.name} scores labels. For numbers, use {', '.join(for_numbers)}.")
    try:
        return score_predictions(scorer, output.predictions, output.truth, output.weights)
    except (AttributeError, ValueError) as error:
        raise ValueError(f"Cannot score {scorer.name}: {error} Change scoring=.") from error


def _goals(model: FileModel, dataset: Bunch, predicted: Any) -> list[list[Any]]:
    """Count as the guarantee does: each known cell once, and a cell to review as not ruled out."""
    if model.schema.target_type in LABELS:
        truth, cells = dense(majority_labels(dataset)), dense(predicted)
    else:
        y, positive = dataset.target.ravel(), _spelled(model.classes[0])[1]
        truth = np.where(known_cells(y), np.array(_spelled(y)) == positive, UNKNOWN)
        cells = predicted if model.reviews else predicted == model.classes[0][1]
    truth, cells = (np.reshape(part, (len(truth), -1)) for part in (truth, cells))
    known, guarantee, pooled = truth != UNKNOWN, model.guarantee, np.zeros(len(truth), dtype=int)
    units = np.arange(len(truth)) if dataset.groups is None else dataset.groups
    units = np.unique(units, return_inverse=True)[1] if guarantee.average == "samples" else pooled
    return [
        ["precision", guarantee.precision, _mean_share(truth == 1, known & (cells == 1), units)],
        ["recall", guarantee.recall, _mean_share(cells != 0, truth == 1, units)],
        *[["to review", None, _mean_share(cells == UNKNOWN, known, pooled)]] * model.reviews,
    ]


def _mean_share(flags: np.ndarray, among: np.ndarray, units: np.ndarray) -> float | None:
    """Average, over the units with any cell ``among`` these, the share that have their flag."""
    hits, totals = (np.bincount(units, cells.sum(axis=1)) for cells in (flags & among, among))
    return float(np.mean(hits[totals > 0] / totals[totals > 0])) if among.any() else None


def _per_label(output: _Output, dataset: Bunch) -> str:
    names, found = output.names, output.predictions
    options: dict[str, Any] = {"sample_weight": output.weights, "digits": 4}
    if isinstance(found, _Decided):
        truth = majority_labels(dataset) if found.kind == "soft" else output.truth
        return classification_report(truth, found.decisions, label_names=names, **options).rstrip()
    options |= {"labels": range(len(names)), "target_names": names, "zero_division": 0}
    report = metrics.classification_report(output.truth, found.predict(None), **options)
    return f"{output.title}\n" * (len(dataset.label_names) > 1) + report.rstrip()
