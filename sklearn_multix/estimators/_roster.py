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
from .._learners.base import Learned, Learner, Task, innermost, with_fields
from .._learners.blend.running import Candidate
from .._learners.boosting import fit_boosting
from .._learners.constants import OnVaryingColumns
from .._learners.forest import fit_label_forest, fit_number_forest, usual_trees
from .._learners.kernel_ridge import fit_kernel_ridge
from .._learners.landmarks import MOST_EXACT_ROWS
from .._learners.linear_svm import fit_linear_svm, linear_seconds
from .._learners.matern import fit_matern_ridge
from .._learners.network.predictor import Network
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

_MOST_TREES, _TRIAL_TREES, _TRIAL_LANDMARKS, _TRIAL_BAGS = 100, 8, 300, 20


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
        """Mostly zeros, or more features than rows."""
        return self.n_values < 0.3 * self.n_rows * self.n_features or self.n_features > self.n_rows

    @property
    def allowance(self) -> float:
        """The seconds that a learner may take on data of this size without a trial."""
        return 2 + 5e-7 * self.n_values + self.n_rows * (2e-4 + 5e-6 * self.n_columns)


class Entry(NamedTuple):
    """A learner, and the data that it ``suits`` under "auto".

    It ``reads`` one "matrix", or needs "bags", or is a "network" that takes whatever there is.
    ``seconds`` estimates its time and that of its ``trial`` on an ordinary core. They follow from
    the shape alone, so that a seed fixes the fit. The other fields are those of ``Candidate``.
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


def _fit_network(task: Task, **params: Any) -> Learned:
    inputs, is_numbers = task.training.inputs, bool(task.head.is_number.all())
    of_rows = ColumnBundleRegressor if is_numbers else ColumnBundleClassifier
    of_bags = MultiInstanceRegressor if is_numbers else MultiInstanceCLB
    network = (of_bags if inputs.kind == "bags" else of_rows)(**params)
    predictor, held_out = network._learner(task.head)(task)  # noqa: SLF001
    if task.head.is_number.any() or inputs.candidates is not None:
        return Learned(predictor, held_out)
    weights = innermost(predictor).compact().weights
    return Learned(with_fields(predictor, Network, weights=weights, built={}), held_out)


def _fit_usual_network(task: Task, many_rows: int) -> Learned:
    """Fit a network, with fewer epochs on large data, where late ones add little to a blend."""
    inputs = task.training.inputs
    if inputs.source.shape[1] * (3 if inputs.kind == "bags" else 1) > VOCABULARY:
        return _fit_network(task, hidden_size=64, max_epochs=12)
    if inputs.kind == "bags" and inputs.source.shape[0] > 10_000:
        # Ramps would multiply the cost of each instance.
        return _fit_network(task, n_bins=0, max_epochs=60)
    return _fit_network(task, **{"max_epochs": 40} if len(inputs) > many_rows else {})


def _quick_network(n_rows: int, n_features: int) -> dict[str, Any]:
    """Return the settings of a small network, which adds as much to a blend as a large one."""
    is_vocabulary = n_features > VOCABULARY
    return {
        "n_members": 5 if n_rows <= 5000 else 3 if n_rows <= 20_000 else 1,
        "hidden_size": 32 if is_vocabulary else 64 if n_rows <= 10_000 else 128,
        "n_layers": 1,
        "column_size": 4,
        "batch_size": int(np.clip(n_rows / 8, 32, 256 if n_rows <= 20_000 else 512)),
        "learning_rate": 0.012 if n_rows <= 10_000 else 0.006,
        "max_epochs": 8 if is_vocabulary else 40,
        "patience": 1 if is_vocabulary else 4,
        # The blend calibrates.
        "calibrate": False,
    }


def _fit_label_network(task: Task, **params: Any) -> Learned:
    inputs = task.training.inputs
    if inputs.kind != "matrix" or inputs.candidates is not None:
        return _fit_usual_network(task, many_rows=5000)
    return _fit_network(task, **_quick_network(*inputs.source.shape) | params)


def _network_seconds(shape: Shape) -> tuple[float, float]:
    if shape.n_instances:
        return 0.0, 0.0
    own = _quick_network(shape.n_rows, shape.n_features)
    n_steps = 0.7 * own["max_epochs"] * shape.n_rows / own["batch_size"]
    n_read = min(shape.n_features, own["batch_size"] * shape.n_values / shape.n_rows / 4)
    n_units = own["hidden_size"] + shape.n_columns
    a_member = (2e-8 if shape.is_vocabulary else 6e-9) * n_read * n_units + 1e-7 * own[
        "batch_size"
    ] * shape.n_columns
    return n_steps * (2e-3 + own["n_members"] * a_member), n_steps * (2e-3 + a_member)


def _network_suits(shape: Shape) -> bool:
    # On a few hundred small bags with one label it takes most of the time, and adds nothing.
    few_bags = shape.n_instances > 0 and shape.n_rows * shape.n_columns < 1000
    return shape.has_large_bags or (shape.n_rows >= 30 and not few_bags)


def _kernel_seconds(shape: Shape) -> tuple[float, float]:
    def with_landmarks(count: int) -> float:
        a_pair = 1e-7 + 8e-10 * shape.n_values / shape.n_rows + 1e-10 * shape.n_columns
        solving = 4e-11 * count if count == shape.n_rows else 2e-10 * count
        return shape.n_rows * count * (a_pair + solving) + 2e-6 * shape.n_values

    is_exact = shape.n_rows <= MOST_EXACT_ROWS
    return with_landmarks(shape.n_rows if is_exact else 2000), with_landmarks(_TRIAL_LANDMARKS)


def _set_kernel_seconds(shape: Shape) -> tuple[float, float]:
    whole = 3 * shape.n_instances**2 * (1e-8 + 1e-11 * shape.n_values / shape.n_rows)
    return whole, whole * min(1, 3 * _TRIAL_BAGS / shape.n_rows)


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
        a_tree = 2e-7 * shape.n_rows * shape.n_features**0.5
        a_tree = 1.3e-7 * shape.n_values if shape.is_vocabulary else a_tree
        if splitter == "best":
            a_tree = 2e-7 * shape.n_values + 1e-8 * shape.n_rows * shape.n_features
        return n_trees(shape.n_rows, shape.n_features) * a_tree, _TRIAL_TREES * a_tree

    trial = partial(fit, count=_TRIAL_TREES)
    return Entry(fit, patience=patience, trial=trial, seconds=seconds, bulk=_slow_on_words)


def _slow_on_words(shape: Shape) -> float:
    """Price a learner higher on a vocabulary, of which a linear model reads only a row's words."""
    return 20 if shape.is_vocabulary else 1


def _slow_on_large_bags(shape: Shape) -> float:
    """Price a learner by the bags' size, since it compares every stored and new instance."""
    return max(1, shape.n_instances / shape.n_rows / 10)


def _has_few_instances(shape: Shape) -> bool:
    return 0 < shape.n_instances <= 50_000


FOR_LABELS = {
    "kernel": Entry(
        fit_kernel_ridge,
        margins=True,
        trial=partial(fit_kernel_ridge, n_landmarks=_TRIAL_LANDMARKS),
        seconds=_kernel_seconds,
        bulk=_slow_on_words,
    ),
    "prototypes": Entry(
        fit_prototype_ridge, _has_few_instances, 0.5, 0.3, "bags", True, bulk=_slow_on_large_bags
    ),
    "set_kernel": Entry(
        *(fit_set_kernel_ridge, _has_few_instances, 0.5, 0.5, "bags", True),
        trial=partial(fit_set_kernel_ridge, n_landmarks=_TRIAL_BAGS),
        seconds=_set_kernel_seconds,
        bulk=_slow_on_large_bags,
    ),
    "linear": _linear_entry()._replace(patience=0.6),
    "extra_trees": _forest_entry("random", "sqrt", patience=0.4),
    "forest": _forest_entry("best", 0.33, patience=0.5),
    "relevance": _linear_entry(C=0.2, relevance=True)._replace(
        suits=lambda shape: shape.is_wide and not shape.n_instances, patience=0.4
    ),
    "network": Entry(
        *(_fit_label_network, _network_suits, 0.85, 2.0, "network"),
        trial=partial(_fit_label_network, n_members=1),
        seconds=_network_seconds,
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
        partial(_fit_usual_network, many_rows=2000),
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
