"""The learners that the blends know by name, cheapest first, and when each pays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from .._data.inputs import Inputs
from .._duck import is_estimator
from .._learners.base import Learned, Learner, Task
from .._learners.blend import costs
from .._learners.blend.costs import Shape
from .._learners.blend.running import Candidate
from .._learners.boosting import fit_boosting
from .._learners.constants import OnVaryingColumns
from .._learners.forest import fit_label_forest, fit_number_forest, usual_trees
from .._learners.kernel_ridge import fit_kernel_ridge
from .._learners.linear_svm import fit_linear_svm, linear_seconds
from .._learners.matern import fit_matern_ridge
from .._learners.prototypes import fit_prototype_ridge
from .._learners.ridge import fit_ridge
from .._learners.set_kernel import fit_set_kernel_ridge
from .._learners.validation import HoldingOut
from .._model.estimator import Estimator
from .._unwrap import final_estimator
from ..baselines import BinaryRelevance
from ._blend_network import (
    fit_label_network,
    fit_network,
    fit_usual_network,
    network_seconds,
    network_suits,
)
from ._foreign import foreign_candidate

_MOST_TREES = 100


class Entry(NamedTuple):
    """A learner, and the data that it ``suits`` under "auto".

    It ``reads`` one "matrix", or needs "bags", or is a "network" that takes whatever there is.
    ``seconds`` estimates its time and that of its ``trial``. The other fields are those of
    ``Candidate``.
    """

    learner: Learner
    suits: Callable[[Shape], bool] = lambda shape: True
    patience: float = 1.0
    least_seconds: float = 0.05
    reads: str = "matrix"
    margins: bool = False
    trial: Learner | None = None
    seconds: Callable[[Shape], tuple[float, float]] = lambda shape: (0.0, 0.0)
    bulk: Callable[[Shape], float] = lambda shape: 1.0

    def candidate(self, shape: Shape, kind: str, allowance: float | None = None) -> Candidate:
        """Return the blend's candidate.

        With an ``allowance`` of seconds, it must earn its place.
        """
        is_network = self.reads == "network"

        def whole(learner: Learner) -> Learner:
            return learner if is_network else HoldingOut(OnVaryingColumns(learner, self.margins))

        reads = "flat" if "matrix" in (self.reads, kind) else "parts"
        # Scoring the held-out cells comes after any deadline, and takes its time.
        least_seconds = self.least_seconds + 2e-7 * shape.n_rows * shape.n_columns
        own = whole(self.learner), reads, self.margins, self.patience, least_seconds, is_network
        # Only a network learns which instances matter, and answers when views are absent.
        if allowance is None or (is_network and (shape.has_large_bags or kind == "views")):
            return Candidate(*own)
        cost, trial_cost = (seconds / allowance for seconds in self.seconds(shape))
        return Candidate(*own, self.trial and whole(self.trial), cost, trial_cost, self.bulk(shape))


def _linear_entry(**settings: Any) -> Entry:
    def seconds(shape: Shape) -> tuple[float, float]:
        size = shape.n_rows, shape.n_values, shape.n_columns
        whole = linear_seconds(*size, relevance=settings.get("relevance", False))
        return whole, whole / 3 if shape.n_values * shape.n_columns < 1e8 else whole

    learner = partial(fit_linear_svm, is_rough=True, **settings)
    return Entry(learner, margins=True, trial=partial(learner, n_folds=1), seconds=seconds)


def _forest_entry(splitter: str, max_features: Any, patience: float) -> Entry:
    def n_trees(n_rows: int, n_features: int) -> int:
        return min(_MOST_TREES, usual_trees(n_rows, n_features, splitter, max_features))

    def fit(task: Task, count: int | None = None) -> Learned:
        count = count or n_trees(*task.training.inputs.source.shape)
        return fit_label_forest(task, count, splitter, max_features)

    def seconds(shape: Shape) -> tuple[float, float]:
        a_tree = costs.tree_seconds(shape, splitter)
        return n_trees(shape.n_rows, shape.n_features) * a_tree, costs.TRIAL_TREES * a_tree

    trial = partial(fit, count=costs.TRIAL_TREES)
    return Entry(fit, patience=patience, trial=trial, seconds=seconds, bulk=costs.slow_on_words)


def _has_few_instances(shape: Shape) -> bool:
    return 0 < shape.n_instances <= 50_000


FOR_LABELS = {
    "kernel": Entry(
        fit_kernel_ridge,
        margins=True,
        trial=partial(fit_kernel_ridge, n_landmarks=costs.TRIAL_LANDMARKS),
        seconds=costs.kernel_seconds,
        bulk=costs.slow_on_words,
    ),
    "prototypes": Entry(
        fit_prototype_ridge,
        _has_few_instances,
        0.5,
        0.3,
        "bags",
        True,
        bulk=costs.slow_on_large_bags,
    ),
    "set_kernel": Entry(
        *(fit_set_kernel_ridge, _has_few_instances, 0.5, 0.5, "bags", True),
        trial=partial(fit_set_kernel_ridge, n_landmarks=costs.TRIAL_BAGS),
        seconds=costs.set_kernel_seconds,
        bulk=costs.slow_on_large_bags,
    ),
    "linear": _linear_entry()._replace(patience=0.6),
    "extra_trees": _forest_entry("random", "sqrt", patience=0.4),
    "forest": _forest_entry("best", 0.33, patience=0.5),
    "relevance": _linear_entry(C=0.2, relevance=True)._replace(
        suits=lambda shape: shape.is_wide and not shape.n_instances, patience=0.4
    ),
    "network": Entry(
        *(fit_label_network, network_suits, 0.85, 2.0, "network"),
        trial=partial(fit_label_network, n_members=1),
        seconds=network_seconds,
    ),
}

FOR_NUMBERS = {
    "linear": Entry(fit_ridge, least_seconds=0.0),
    "extra_trees": Entry(
        fit_number_forest, lambda shape: not shape.is_vocabulary and shape.n_rows <= 100_000, 0.2
    ),
    # A few landmarks cannot span a large vocabulary.
    "kernel": Entry(fit_matern_ridge, lambda s: s.n_rows <= 5000 or not s.is_vocabulary, 0.8),
    "boosting": Entry(
        fit_boosting,
        # Every node holds a value for each target.
        lambda shape: not shape.is_vocabulary and shape.n_rows >= 30 and shape.n_columns <= 200,
        patience=0.6,
    ),
    "network": Entry(
        partial(fit_usual_network, many_rows=2000),
        lambda shape: shape.n_rows >= 30 or shape.has_large_bags,
        *(0.85, 4.0, "network"),
    ),
}


@dataclass(frozen=True)
class Roster:
    """Says what a blend's ``learners`` parameter means for a task."""

    learners: Any
    label_weight: Any
    time_budget: float | None

    def __call__(self, task: Task, flat: Inputs) -> dict[str, Candidate]:
        inputs, shape, learners = task.training.inputs, Shape.of(task, flat), self.learners
        entries = FOR_NUMBERS if task.head.is_number.all() else FOR_LABELS
        allowance = None
        if inputs.candidates is not None:
            learners = ["network"]
        elif isinstance(learners, str):
            allowance = max(shape.allowance, (self.time_budget or 0) / len(entries))
            learners = [name for name, entry in entries.items() if entry.suits(shape)]
            # On a vocabulary the linear model is the one to finish first.
            learners.sort(key=lambda name: not (name == "linear" and shape.is_vocabulary))
        chosen = {}
        for item in learners:
            is_pair = isinstance(item, tuple | list) and len(item) == 2 and is_estimator(item[1])
            if not is_pair and not (isinstance(item, str) and item in entries):
                raise ValueError(
                    f"learners holds {item!r}, which is neither a (name, estimator) pair nor one "
                    f"of {list(entries)}."
                )
            if (name := item[0] if is_pair else item) in chosen:
                raise ValueError(f"learners has two called {name!r}. Give each its own name.")
            if is_pair:
                chosen[name] = self._own(item[1], inputs.kind, is_numbers=entries is FOR_NUMBERS)
            elif entries[name].reads == "bags" and not shape.n_instances:
                raise ValueError(f"The learner {name!r} needs bags, but X is a matrix.")
            else:
                chosen[name] = entries[name].candidate(shape, inputs.kind, allowance)
        if allowance is not None:
            # The others are judged by what they add to this one.
            first = min(
                ("kernel", "linear"), key=lambda n: chosen[n].cost if n in chosen else np.inf
            )
            chosen[first] = chosen[first]._replace(trial=None)
        if inputs.tuned is not None:
            entry = Entry(fit_network, reads="network", least_seconds=4.0)
            chosen["encoder"] = entry.candidate(shape, inputs.kind)._replace(reads="tuned")
        if not chosen:
            raise ValueError("learners is empty. Name at least one, or use 'auto'.")
        return chosen

    def _own(self, estimator: Any, kind: str, *, is_numbers: bool) -> Candidate:
        if is_numbers and is_classifier(estimator):
            raise ValueError(
                f"The learner {estimator!r} is a classifier. Give a regressor, or use "
                "MultixClassifier."
            )
        # Other libraries' classifiers learn one label at a time, and so never see an unknown cell.
        if not (is_numbers or isinstance(final_estimator(estimator), Estimator)):
            estimator = BinaryRelevance(estimator)
        return foreign_candidate(estimator, kind, self.label_weight)
