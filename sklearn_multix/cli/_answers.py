"""A model's answers for a labelled file, in parts that a scorer can take."""

import warnings
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Bunch
from sklearn.utils.metaestimators import available_if

from .._data.labels import Labels
from .._data.targets import MULTICLASS, MULTILABEL
from .._unwrap import shortlisted
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT
from ..metrics._responses import label_response
from ._files import known_cells
from ._notes import fitted
from ._saved import SavedModel
from ._targets import as_pandas, cells_of, certain_labels


class Answers(ClassifierMixin, BaseEstimator):
    """Stands in for the model, which so answers once however many scorers ask."""

    def __init__(self, responses: dict[str, Any], target_type: str, classes: Any = None) -> None:
        self.responses, self.target_type, self.classes_ = responses, target_type, classes

    def predict(self, X: Any, return_std: bool = False) -> Any:
        if return_std and self.responses.get("std") is None:
            raise ValueError("The model gives no standard deviations.")
        found = self.responses["predict"]
        return (found, self.responses["std"]) if return_std else found

    @available_if(lambda self: "predict_proba" in self.responses)
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.responses["predict_proba"]

    @available_if(lambda self: "decision_function" in self.responses)
    def decision_function(self, X: Any) -> np.ndarray:
        return self.responses["decision_function"]


class ShortlistedAnswers(Answers):
    """Answers that scorers treat as those of a model with a shortlist."""

    shortlist_ = True

    def predict_proba(self, X: Any) -> np.ndarray:
        """Every label's probability, computed only for a scorer that reads beyond the list."""
        return self.responses["all_probabilities"]()

    def _sparse_predict(self, X: Any) -> Any:
        return self.responses["predict"]

    def _sparse_proba(self, X: Any) -> Any:
        return self.responses["predict_proba"]


class Output(NamedTuple):
    """A matrix of labels or numbers, or one column of classes as positions in ``names``."""

    title: str
    answers: Answers
    truth: Any
    names: list[str]
    weights: np.ndarray | None

    @property
    def kind(self) -> str:
        return self.answers.target_type


def outputs(saved: SavedModel, dataset: Bunch, predicted: Any, std: Any) -> list[Output]:
    """``predicted`` has the shape of the file's target, as a table."""
    if saved.kind == MIXED:
        return [*_mixed(saved, dataset, as_pandas(predicted), as_pandas(std))]
    is_named = not isinstance(dataset.label_names, range)
    if saved.notes.get("unnamed_labels") and is_named and predicted.shape[1] > 1:
        warnings.warn("The model's labels have no names, so they go by position.", stacklevel=2)
    if saved.kind == CONTINUOUS:
        return [numbers("score", dataset.target, predicted, std, dataset)]
    if (saved.kind or dataset.target_type) in (MULTILABEL, SOFT):
        return [_labels(saved, dataset, predicted)]
    return [*_outputs_of_classes(saved, dataset, predicted)]


def numbers(title: str, truth: Any, predicted: Any, std: Any, dataset: Bunch) -> Output:
    truth, predicted, std = (
        None if part is None else np.reshape(np.asarray(part, dtype=float), (len(part), -1))
        for part in (truth, predicted, std)
    )
    answers = Answers({"predict": predicted, "std": std}, CONTINUOUS)
    return Output(title, answers, truth, [*map(str, dataset.label_names)], dataset.sample_weight)


def _scoring_methods(model: Any) -> list[str]:
    return [name for name in ("predict_proba", "decision_function") if hasattr(model, name)][:1]


def _labels(saved: SavedModel, dataset: Bunch, predicted: Any) -> Output:
    names, is_soft = [*map(str, dataset.label_names)], dataset.target_type == SOFT
    truth = dataset.target
    if not (is_soft or sparse.issparse(truth)):
        truth = Labels.from_matrix(certain_labels(dataset))
    responses = {
        method: label_response(saved.model, method, dataset.data, len(names), dense=False)
        for method in _scoring_methods(saved.model)
    }
    responses["all_probabilities"] = cache(lambda: saved.model.predict_proba(dataset.data))
    stand_in = Answers if shortlisted(saved.model) is None else ShortlistedAnswers
    answers = stand_in({"predict": predicted, **responses}, SOFT if is_soft else MULTILABEL)
    return Output("score", answers, truth, names, dataset.sample_weight)


def _outputs_of_classes(saved: SavedModel, dataset: Bunch, predicted: Any) -> Iterator[Output]:
    target, classes = dataset.target.reshape(predicted.shape), fitted(saved.model, "classes_")
    responses = {m: getattr(saved.model, m)(dataset.data) for m in _scoring_methods(saved.model)}
    if not isinstance(classes, list):
        classes, responses = [classes], {method: [found] for method, found in responses.items()}
    for at, name in enumerate(dataset.label_names):
        found = {method: response[at] for method, response in responses.items()}
        title, found["predict"] = str(name) if len(classes) > 1 else "score", predicted[:, at]
        if known_cells(target[:, at]).any():
            yield _classes(title, target[:, at], found, classes[at], dataset)


def _mixed(saved: SavedModel, dataset: Bunch, predicted: Any, std: Any) -> Iterator[Output]:
    chances = saved.model.predict_proba(dataset.data)
    columns = zip(predicted, dataset.target.items(), fitted(saved.model, "classes_"), strict=True)
    for name, (_, truth), classes in columns:
        if truth.isna().all():
            continue
        if classes is None:
            spread = None if std is None else std[name]
            yield numbers(str(name), truth, predicted[name], spread, dataset)
        else:
            found = {"predict": cells_of(predicted[name]), "predict_proba": chances[name]}
            yield _classes(str(name), cells_of(truth), found, classes, dataset)


def _classes(
    title: str, target: np.ndarray, responses: dict[str, Any], classes: Any, dataset: Bunch
) -> Output:
    """Classes are matched by their spelling, and one that training lacked is never predicted."""
    rows = np.flatnonzero(known_cells(target))
    truth, known = _spelled(target[rows]), _spelled(classes)
    code = {name: i for i, name in enumerate(dict.fromkeys([*known, *truth]))}
    found = {method: response[rows] for method, response in responses.items()}
    found["predict"] = np.array([code[name] for name in _spelled(found["predict"])])
    return Output(
        title,
        Answers(found, MULTICLASS, np.arange(len(known))),
        np.array([code[name] for name in truth]),
        list(code),
        None if dataset.sample_weight is None else dataset.sample_weight[rows],
    )


def _spelled(classes: np.ndarray) -> list[str]:
    """A model from Python may hold True or 1.0 where the file has 1."""
    return [c if isinstance(c, str) else str(c + 0).removesuffix(".0") for c in classes.tolist()]
