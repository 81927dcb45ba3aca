"""The ``evaluate`` command."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Bunch
from sklearn.utils.metaestimators import available_if
from tabulate import tabulate

from .._data.labels import Labels
from .._data.targets import MULTILABEL
from ..comparison._running import _CLASS_SCORING, _LABEL_SCORING
from ..metrics import MaskedScorer, classification_report, get_scorer
from ..metrics._responses import label_response
from ._files import known_cells
from ._notes import fitted
from ._saved import SavedModel

_DIGITS = 4


class _Answers(ClassifierMixin, BaseEstimator):
    """Stands in for the model, which so answers once however many scorers ask."""

    def __init__(self, responses: dict[str, np.ndarray], classes: Any = None) -> None:
        self.responses, self.classes_ = responses, classes

    def predict(self, X: Any) -> np.ndarray:
        return self.responses["predict"]

    @available_if(lambda self: "predict_proba" in self.responses)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.responses["predict_proba"]

    @available_if(lambda self: "decision_function" in self.responses)
    def decision_function(self, X: Any) -> np.ndarray:
        return self.responses["decision_function"]


class _Output(NamedTuple):
    """A label matrix, or one column of classes as positions in ``names``."""

    title: str
    answers: _Answers
    truth: Any
    names: list[str]
    weights: np.ndarray | None


def run(args: Namespace) -> None:
    asked = [get_scorer(name) for name in args.scoring or ()]
    saved = SavedModel.open(args.model, args.trusted)
    if args.threshold is not None:
        saved.set_threshold(args.threshold)
    dataset = saved.read(args.file, args.options)
    predicted, shape = saved.predict(dataset.data), (*dataset.target.shape, 1)[:2]
    if predicted.size != np.prod(shape):
        raise ValueError(
            f"The model predicts {predicted.size // shape[0]} label(s), but {args.file} has "
            f"{shape[1]}. Say which with labels=."
        )
    kind = saved.like["target_type"] or (dataset.target_type if predicted.ndim == 2 else None)
    is_matrix, predicted = kind == MULTILABEL, predicted.reshape(shape)
    outputs = [*(_labels if is_matrix else _classes)(saved, dataset, predicted)]
    scorers = asked or [*map(get_scorer, _LABEL_SCORING if is_matrix else _CLASS_SCORING)]
    table = [[s.name, *(_score(s, output, saved) for output in outputs)] for s in scorers]
    titles = ["metric", *(output.title for output in outputs)]
    print(tabulate(table, titles, tablefmt="plain", floatfmt=f".{_DIGITS}f"))
    for output in outputs if args.per_label else ():
        print(*[f"\n{output.title}"] * (len(outputs) > 1), "\n" + _per_label(output).rstrip())


def _scoring_methods(model: Any) -> list[str]:
    return [name for name in ("predict_proba", "decision_function") if hasattr(model, name)][:1]


def _labels(saved: SavedModel, dataset: Bunch, predicted: np.ndarray) -> Iterator[_Output]:
    X, Y, names = dataset.data, dataset.target, [str(name) for name in dataset.label_names]
    if dataset.target_type != MULTILABEL and Y.dtype != np.int8:
        raise ValueError("The model predicts labels, but the file holds classes. See labels=.")
    if saved.notes.get("unnamed_labels") and not isinstance(dataset.label_names, range):
        warnings.warn("The model's labels have no names, so they go by position.", stacklevel=2)
    responses = {
        method: label_response(saved.model, method, X, len(names))
        for method in _scoring_methods(saved.model)
    }
    Y = Y.toarray() if hasattr(Y, "toarray") else Y.reshape(predicted.shape)
    answers = _Answers({"predict": predicted, **responses})
    yield _Output("score", answers, Labels.from_matrix(Y), names, dataset.sample_weight)


def _classes(saved: SavedModel, dataset: Bunch, predicted: np.ndarray) -> Iterator[_Output]:
    """Classes are matched by their spelling, and one that training lacked is never predicted."""
    target, classes = dataset.target.reshape(predicted.shape), fitted(saved.model, "classes_")
    responses = {m: getattr(saved.model, m)(dataset.data) for m in _scoring_methods(saved.model)}
    if not isinstance(classes, list):
        classes, responses = [classes], {method: [found] for method, found in responses.items()}
    for column, title in enumerate(dataset.label_names):
        rows = np.flatnonzero(known_cells(target[:, column]))
        if not len(rows):
            continue
        truth, known = _spelled(target[rows, column]), _spelled(classes[column])
        code = {name: i for i, name in enumerate(dict.fromkeys([*known, *truth]))}
        found = {method: response[column][rows] for method, response in responses.items()}
        found["predict"] = np.array([code[name] for name in _spelled(predicted[rows, column])])
        weights = None if dataset.sample_weight is None else dataset.sample_weight[rows]
        yield _Output(
            str(title) if len(classes) > 1 else "score",
            _Answers(found, np.arange(len(known))),
            np.array([code[name] for name in truth]),
            list(code),
            weights,
        )


def _spelled(classes: np.ndarray) -> list[str]:
    """A model from Python may hold True or 1.0 where the file has 1."""
    return [c if isinstance(c, str) else str(c + 0).removesuffix(".0") for c in classes.tolist()]


def _score(scorer: MaskedScorer, output: _Output, saved: SavedModel) -> float:
    try:
        return scorer(output.answers, None, output.truth, output.weights)
    except AttributeError as error:
        raise ValueError(
            f"{saved.name} gives no probabilities for {scorer.name}. Choose others with --scoring."
        ) from error
    except ValueError as error:
        raise ValueError(f"Cannot score {scorer.name}: {error} Change --scoring.") from error


def _per_label(output: _Output) -> str:
    pair = output.truth, output.answers.predict(None)
    options: dict[str, Any] = {"sample_weight": output.weights, "digits": _DIGITS}
    if isinstance(output.truth, Labels):
        return classification_report(*pair, label_names=output.names, **options)
    options |= {"labels": range(len(output.names)), "target_names": output.names}
    return metrics.classification_report(*pair, zero_division=0, **options)
