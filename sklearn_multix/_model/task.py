"""What a learner is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._data.folds import FoldPlan
from .._data.inputs import Inputs
from .._data.targets import TargetTable


class Examples(NamedTuple):
    inputs: Inputs
    targets: TargetTable

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples(self.inputs.take(rows), self.targets.take(rows))


@dataclass(frozen=True)
class Task:
    """``validation`` is the user's own, and replaces the ``folds``.

    A task that ``resumes`` goes on from the last fit; one that ``streams`` is a chunk of the data.
    A learner ends by the ``deadline``, a ``time.monotonic()``, or raises TimeoutError.
    ``params`` are for the ``fit`` of an estimator inside.
    """

    training: Examples
    folds: FoldPlan
    validation: Examples | None = None
    needs_held_out: bool = False
    resumes: bool = False
    streams: bool = False
    deadline: float = np.inf
    params: dict[str, Any] = field(default_factory=dict)


class HeldOut(NamedTuple):
    """A learner's response to rows that did not train it. ``rows`` may repeat."""

    rows: np.ndarray
    response: np.ndarray
    targets: TargetTable
