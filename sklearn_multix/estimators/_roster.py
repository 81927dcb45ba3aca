"""The learners that the blends know by name, cheapest first, and when each pays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from .._data.flat import VOCABULARY
from .._data.inputs import Inputs
from .._duck import is_estimator
from .._learners.base import Learned, Learner, Task
from .._learners.blend.learner import Candidate
from .._learners.boosting import fit_boosting
from .._learners.constants import OnVaryingColumns
from .._learners.forest import fit_label_forest, fit_number_forest
from .._learners.kernel_ridge import fit_kernel_ridge
from .._learners.linear_svm import fit_linear_svm
from .._learners.matern import fit_matern_ridge
from .._learners.prototypes import fit_prototype_ridge
from .._learners.ridge import fit_ridge
from .._learners.set_kernel import fit_set_kernel_ridge
from .._learners.spaces import n_values
from .._learners.validation import HoldingOut
from .._model.estimator import Estimator
from .._unwrap import final_estimator
from ..baselines import BinaryRelevance
from ._foreign import foreign_candidate
from .bundle_regressors import ColumnBundleRegressor, MultiInstanceRegressor
from .column_bundle import ColumnBundleClassifier
from .multi_instance import MultiInstanceCLB


class Shape(NamedTuple):
    """The size of the data as one matrix. ``n_instances`` is 0 unless it came as bags."""

    n_rows: int
    n_features: int
    n_values: int
    n_columns: int
    n_instances: int

    @classmethod
    def of(cls, task: Task, flat: Inputs) -> "Shape":
        (inputs, targets), X = task.training, flat.source
        n_instances = 0 if inputs.offsets is None else int(inputs.offsets[-1])
        return cls(len(inputs), X.shape[1], n_values(X), targets.values.shape[1], n_instances)

    @property
    def is_vocabulary(self) -> bool:
        return self.n_features > VOCABULARY

    @property
    def has_large_bags(self) -> bool:
        """Whether a few telling instances may be lost in a bag's summary or its mean kernel."""
        return self.n_instances >= 10 * self.n_rows

    @property
    def is_wide(self) -> bool:
        """Mostly zeros, or more features than rows: where a linear model holds its own."""
        return self.n_values < 0.3 * self.n_rows * self.n_features or self.n_features > self.n_rows

    @property
    def linear_work(self) -> int:
        """The stored values that one linear model a column reads."""
        return self.n_columns * (self.n_values + 20_000)


class Entry(NamedTuple):
    """A learner, and the data that it ``suits`` under "auto".

    It ``reads`` one "matrix", or needs "bags", or is a "network" that takes whatever there is. The
    other fields are those of ``Candidate``.
    """

    learner: Learner
    suits: Callable[[Shape], bool] = lambda shape: True
    patience: float = 1.0
    least_seconds: float = 0.05
    reads: str = "matrix"
    margins: bool = False

    def candidate(self, shape: Shape, kind: str) -> Candidate:
        is_network = self.reads == "network"
        learner = self.learner
        if not is_network:
            learner = HoldingOut(OnVaryingColumns(learner, self.margins))
        reads = "flat" if "matrix" in (self.reads, kind) else "parts"
        # Scoring the held-out cells comes after any deadline, and takes its time.
        least_seconds = self.least_seconds + 2e-7 * shape.n_rows * shape.n_columns
        return Candidate(learner, reads, self.margins, self.patience, least_seconds, is_network)


def _fit_network(task: Task, many_rows: float = np.inf) -> Learned:
    """Beside the other learners, a network's late epochs on large data add little but time."""
    inputs, is_numbers = task.training.inputs, bool(task.head.is_number.all())
    of_rows = ColumnBundleRegressor if is_numbers else ColumnBundleClassifier
    of_bags = MultiInstanceRegressor if is_numbers else MultiInstanceCLB
    network = of_bags() if inputs.kind == "bags" else of_rows()
    if inputs.source.shape[1] * (3 if inputs.kind == "bags" else 1) > VOCABULARY:
        network.set_params(hidden_size=64, max_epochs=12)
    elif len(inputs) > many_rows:
        network.set_params(max_epochs=40)
    return network._learner(task.head)(task)  # noqa: SLF001


def _network_pays(shape: Shape) -> bool:
    """Only the network learns which instances matter, so large bags always get it."""
    # On a few hundred small bags with one label it takes most of the time, and adds nothing.
    few_bags = shape.n_instances > 0 and shape.n_rows * shape.n_columns < 1000
    return shape.has_large_bags or (shape.n_rows >= 30 and not few_bags)


def _kernel_pays(shape: Shape) -> bool:
    """A few landmarks cannot span a large vocabulary."""
    return shape.n_rows <= 5000 or not shape.is_vocabulary


def _has_few_instances(shape: Shape) -> bool:
    return 0 < shape.n_instances <= 50_000


FOR_LABELS = {
    "kernel": Entry(fit_kernel_ridge, _kernel_pays, margins=True),
    "prototypes": Entry(fit_prototype_ridge, _has_few_instances, 0.5, 0.3, "bags", margins=True),
    "set_kernel": Entry(fit_set_kernel_ridge, _has_few_instances, 0.5, 0.5, "bags", margins=True),
    "linear": Entry(
        fit_linear_svm,
        lambda shape: shape.is_wide and (shape.is_vocabulary or shape.linear_work < 1e8),
        patience=0.6,
        margins=True,
    ),
    "extra_trees": Entry(
        fit_label_forest, lambda shape: not shape.is_vocabulary and shape.n_rows <= 30_000, 0.4
    ),
    "forest": Entry(
        partial(fit_label_forest, splitter="best", max_features=0.33),
        lambda shape: not shape.is_vocabulary and shape.n_rows * shape.n_features < 1e7,
        patience=0.5,
    ),
    "relevance": Entry(
        partial(fit_linear_svm, C=0.2, relevance=True),
        lambda s: s.is_wide and s.linear_work < 1e8 and not (s.is_vocabulary or s.n_instances),
        patience=0.4,
        margins=True,
    ),
    "network": Entry(partial(_fit_network, many_rows=5000), _network_pays, 0.85, 4.0, "network"),
}

FOR_NUMBERS = {
    "linear": Entry(fit_ridge, least_seconds=0.0),
    "extra_trees": Entry(
        fit_number_forest, lambda shape: not shape.is_vocabulary and shape.n_rows <= 100_000, 0.2
    ),
    "kernel": Entry(fit_matern_ridge, _kernel_pays, patience=0.8),
    "boosting": Entry(
        fit_boosting,
        # Every node holds a value for each target.
        lambda shape: not shape.is_vocabulary and shape.n_rows >= 30 and shape.n_columns <= 200,
        patience=0.6,
    ),
    "network": Entry(
        partial(_fit_network, many_rows=2000),
        lambda shape: shape.n_rows >= 30 or shape.has_large_bags,
        *(0.85, 4.0, "network"),
    ),
}


@dataclass(frozen=True)
class Roster:
    """Says what a blend's ``learners`` parameter means for a task."""

    learners: Any
    label_weight: Any

    def __call__(self, task: Task, flat: Inputs) -> dict[str, Candidate]:
        inputs, shape, learners = task.training.inputs, Shape.of(task, flat), self.learners
        entries = FOR_NUMBERS if task.head.is_number.all() else FOR_LABELS
        if inputs.candidates is not None:
            learners = ["network"]
        elif isinstance(learners, str):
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
                chosen[name] = entries[name].candidate(shape, inputs.kind)
        if inputs.tuned is not None:
            entry = Entry(_fit_network, reads="network", least_seconds=4.0)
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
