"""What a learner is given, and what it gives back."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from sklearn.utils import check_random_state

from .._data.folds import FoldPlan
from .._data.inputs import Inputs
from .._data.label_features import LabelFeatures, Match
from .._data.labels import Labels
from .._data.matrices import Array
from .._data.targets import TargetTable
from .._heads import Head
from .._sklearn import check_method_params
from .progress import Progress

MAX_SEED = 2**31 - 1

Part = TypeVar("Part")


class Predictor(Protocol):
    """A fitted learner: a ``stored`` dataclass of arrays and other predictors.

    One that adds a feature to another predictor holds that one in a field called ``inner``.
    """

    def scores(self, inputs: Inputs) -> Array:
        """Return a probability, margin or standardised number for each sample and target column."""


class CandidateScorer(Predictor, Protocol):
    """The predictor of a sparse head. ``relating`` is None unless it takes known labels."""

    @property
    def size(self) -> int: ...

    @property
    def relating(self) -> np.ndarray | None: ...

    @property
    def matches(self) -> list[Match]: ...

    def candidates(self, inputs: Inputs, at_least: int = 0) -> tuple[Array, Array]:
        """Return the labels that are scored for each sample, and their scores."""


class Examples(NamedTuple):
    inputs: Inputs
    targets: TargetTable

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.inputs.take(rows), self.targets.take(rows))


class HeldOut(NamedTuple):
    """A learner's scores for rows that did not train it. ``rows`` may repeat."""

    rows: np.ndarray
    scores: Array
    targets: TargetTable

    def distinct(self, most: int) -> "HeldOut":
        """Keep each row once, and at most about ``most`` evenly spaced ones."""
        some = np.unique(self.rows, return_index=True)[1]
        some = some[:: 1 + len(some) // max(most, 1)]
        return HeldOut(self.rows[some], self.scores[some], self.targets.take(some))


class Learned(NamedTuple):
    predictor: Predictor
    held_out: HeldOut | None = None


def no_thresholds(held_out: HeldOut | None) -> None:
    return None


@dataclass(frozen=True)
class Task:
    """One job for a learner.

    Attributes
    ----------
    training : Examples
        The rows to learn from.
    head : Head
        The kind of target, with its loss and link.
    folds : FoldPlan
        Which rows may be held out together.
    random_state : int
        Seeds every draw.
    validation : Examples or None
        The user's own held-out rows, which replace the folds.
    needs_held_out : bool
        Whether the caller needs held-out scores even if they cost another fit.
    start : Predictor or None
        What this learner returned before, if the task is to go on from there.
    streams : bool
        Whether the rows are one chunk of the data, for one epoch.
    deadline : float
        A ``time.monotonic()`` by which the learner ends, or raises TimeoutError.
    params : dict
        Keywords for the ``fit`` of a user's estimator inside the learner.
    columns : ndarray or None
        Which of the head's columns the targets hold, after any implied one, unless they hold all.
    label_features : LabelFeatures or None
        What is known of the labels apart from their cells.
    progress : Progress
        Is told of each stage.
    thresholds_for : callable
        Gives the thresholds that go with some held-out scores, for scoring callbacks.
    """

    training: Examples
    head: Head
    folds: FoldPlan
    random_state: int = 0
    validation: Examples | None = None
    needs_held_out: bool = False
    start: Predictor | None = None
    streams: bool = False
    deadline: float = np.inf
    params: dict[str, Any] = field(default_factory=dict)
    columns: np.ndarray | None = None
    label_features: LabelFeatures | None = None
    progress: Progress = field(default_factory=Progress)
    thresholds_for: Callable[[HeldOut | None], np.ndarray | None] = no_thresholds

    @cached_property
    def seed(self) -> int:
        return draw_seed(self.random_state)

    @property
    def arrays(self) -> tuple[Array, Labels, np.ndarray]:
        """The features or bags, the labels, and the rows' weights.

        If labels are soft or cells are weighted, the labels hold floats: ``observed`` multiplies
        the row's weight in each cell, and ``positive`` is the part of it that is a 1.
        """
        inputs, targets = self.training
        if targets.is_boolean and targets.emphasis is None:
            return inputs.data, targets.labels, targets.weights
        factors = targets.factors.astype(np.float32)
        return inputs.data, Labels(factors * targets.values, factors), targets.weights

    def earlier(self, kind: type[Part]) -> Part:
        """Return the part of ``start`` that is of this class, which must exist."""
        found = find(self.start, kind)
        assert found is not None
        return found

    def take(self, rows: np.ndarray) -> "Task":
        """Return the task on these sorted training rows alone."""
        if len(rows) == len(self.training.inputs):
            return self
        folds = self.folds.take(rows)
        params = check_method_params(self.training.targets.weights, self.params, rows)
        return replace(self, training=self.training.take(rows), folds=folds, params=params)

    def with_inputs(self, inputs: Inputs, given: Inputs | None) -> "Task":
        """Return the task with other inputs for its training rows, and for the ``given`` ones."""
        validation = self.validation and given and self.validation._replace(inputs=given)
        training, folds = self.training._replace(inputs=inputs), replace(self.folds, inputs=inputs)
        return replace(self, training=training, validation=validation or None, folds=folds)

    def held_out(self, scores: np.ndarray) -> HeldOut:
        """Wrap a held-out score for each training row, or NaN where a row has none."""
        rows = np.flatnonzero(~np.isnan(scores).any(axis=1))
        return HeldOut(rows, scores[rows], self.training.targets.take(rows))

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise TimeoutError


class Learner(Protocol):
    """A way to learn: a function of a task, or an object that holds settings and is called as one.

    A learner never sees an estimator. One that adds a feature calls another learner.
    """

    def __call__(self, task: Task, /) -> Learned:
        """Return the predictor, and the held-out scores if there are any."""


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(MAX_SEED))


def check_none_changed(names: list[str]) -> None:
    """Refuse to train further under parameters that the fitted model could not follow."""
    if names:
        raise ValueError(
            f"{names} changed since the last fit, so its weights cannot be trained further. "
            "Restore them, or call fit with warm_start=False."
        )


def nested(predictor: Predictor | None) -> Iterator[Predictor]:
    """Yield the predictor, then its ``inner`` one, and so on."""
    while predictor is not None:
        yield predictor
        predictor = vars(predictor).get("inner")


def innermost(predictor: Predictor) -> Any:
    """Return the last of the :func:`nested` predictors."""
    *_, last = nested(predictor)
    return last


def find(predictor: Predictor | None, kind: type[Part]) -> Part | None:
    """Return the outermost of the :func:`nested` predictors that is of this class."""
    return next((part for part in nested(predictor) if isinstance(part, kind)), None)


def with_fields(predictor: Any, kind: Any, **changes: Any) -> Any:
    """Return the predictor with these fields changed in the nested one of this class."""
    if predictor is None or isinstance(predictor, kind):
        return predictor and replace(predictor, **changes)
    return replace(predictor, inner=with_fields(predictor.inner, kind, **changes))
