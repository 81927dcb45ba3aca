"""The learners that ``MultixClassifier`` knows by name, cheapest first, and when each pays."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._data.flat import VOCABULARY
from .._data.inputs import Inputs
from .._learners.ensemble import Candidate
from .._model.estimator import Estimator
from .._unwrap import final_estimator
from ..baselines import (
    BinaryRelevance,
    PrototypeKernelRidge,
    SetKernelRidge,
    SketchedForest,
    TunedKernelRidge,
    TunedLinearSVM,
)
from ..baselines._spaces import n_values
from .column_bundle import ColumnBundleClassifier
from .multi_instance import MultiInstanceCLB


class Shape(NamedTuple):
    """Of the data as one matrix. ``n_instances`` is 0 unless it came as bags."""

    n_rows: int
    n_features: int
    n_values: int
    n_columns: int
    n_instances: int
    is_shortlisted: bool = False

    @classmethod
    def of(cls, inputs: Inputs, flat: Any, n_columns: int) -> "Shape":
        n_instances = 0 if inputs.offsets is None else int(inputs.offsets[-1])
        sizes = len(inputs), flat.data.shape[1], n_values(flat.data), n_columns, n_instances
        return cls(*sizes, is_shortlisted=inputs.shortlist is not None)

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
        """Of one linear model a column, in stored values read."""
        return self.n_columns * (self.n_values + 20_000)


class Entry(NamedTuple):
    make: Callable[[Shape], Any]
    suits: Callable[[Shape], bool]
    patience: float
    least_seconds: float = 0.05
    needs_bags: bool = False

    def candidate(self, shape: Shape) -> Candidate:
        # Scoring the held-out cells comes after any deadline, and takes its time.
        least_seconds = self.least_seconds + 2e-7 * shape.n_rows * shape.n_columns
        return Candidate(self.make(shape), self.patience, least_seconds)


def _network(shape: Shape) -> Any:
    network = MultiInstanceCLB() if shape.n_instances else ColumnBundleClassifier()
    return shortened(network, shape, many_rows=5000)


def _network_pays(shape: Shape) -> bool:
    """Only the network learns which instances matter, so large bags always get it."""
    # On a few hundred small bags with one label it takes most of the time, and adds nothing.
    few_bags = shape.n_instances > 0 and shape.n_rows * shape.n_columns < 1000
    return shape.has_large_bags or (shape.n_rows >= 30 and not few_bags)


def shortened(network: Any, shape: Shape, *, many_rows: int) -> Any:
    """Beside the others, a network's late epochs on large data add little but time."""
    if shape.is_vocabulary:
        return network.set_params(hidden_size=64, max_epochs=12)
    return network.set_params(max_epochs=40) if shape.n_rows > many_rows else network


ROSTER = {
    "kernel": Entry(
        lambda _: TunedKernelRidge(),
        # A few landmarks cannot span a large vocabulary.
        lambda shape: shape.n_rows <= 5000 or not shape.is_vocabulary,
        patience=1.0,
    ),
    "prototypes": Entry(
        lambda _: PrototypeKernelRidge(),
        lambda shape: 0 < shape.n_instances <= 50_000,
        patience=0.5,
        least_seconds=0.3,
        needs_bags=True,
    ),
    "set_kernel": Entry(
        lambda _: SetKernelRidge(),
        lambda shape: 0 < shape.n_instances <= 50_000,
        patience=0.5,
        least_seconds=0.5,
        needs_bags=True,
    ),
    "linear": Entry(
        lambda _: TunedLinearSVM(),
        lambda shape: shape.is_wide and (shape.is_vocabulary or shape.linear_work < 1e8),
        patience=0.6,
    ),
    "extra_trees": Entry(
        lambda _: SketchedForest(),
        lambda shape: not shape.is_vocabulary and shape.n_rows <= 30_000,
        0.4,
    ),
    "forest": Entry(
        lambda _: SketchedForest(splitter="best", max_features=0.33),
        lambda shape: not shape.is_vocabulary and shape.n_rows * shape.n_features < 1e7,
        patience=0.5,
    ),
    "relevance": Entry(
        lambda _: TunedLinearSVM(C=0.2, relevance=True),
        lambda shape: (
            shape.is_wide
            and shape.linear_work < 1e8
            and not (shape.is_vocabulary or shape.n_instances)
        ),
        patience=0.4,
    ),
    "network": Entry(
        _network,
        _network_pays,
        patience=0.85,
        least_seconds=4.0,
    ),
}


def chosen_learners(learners: Any, shape: Shape) -> dict[str, Candidate]:
    """What the ``learners`` parameter means for data of this shape."""
    if shape.is_shortlisted:
        learners = ["network"]
    elif isinstance(learners, str):
        learners = [name for name, entry in ROSTER.items() if entry.suits(shape)]
        # On a vocabulary the linear model is the one to finish first.
        learners.sort(key=lambda name: not (name == "linear" and shape.is_vocabulary))
    return listed_learners(learners, shape, ROSTER, _own)


def listed_learners(
    learners: Any, shape: Shape, roster: dict[str, Entry], own: Callable[[Any], Candidate]
) -> dict[str, Candidate]:
    """From names in the ``roster``, and pairs whose estimator goes through ``own``."""
    chosen = {}
    for item in learners:
        is_pair = isinstance(item, tuple | list) and len(item) == 2 and hasattr(item[1], "fit")
        if not is_pair and not (isinstance(item, str) and item in roster):
            raise ValueError(
                f"learners holds {item!r}, which is neither a (name, estimator) pair nor one of "
                f"{list(roster)}."
            )
        name = item[0] if is_pair else item
        if name in chosen:
            raise ValueError(f"learners has two called {name!r}. Give each its own name.")
        if not is_pair and roster[name].needs_bags and not shape.n_instances:
            raise ValueError(f"The learner {name!r} needs bags, but X is a matrix.")
        chosen[name] = own(item[1]) if is_pair else roster[name].candidate(shape)
    if not chosen:
        raise ValueError("learners is empty. Name at least one, or use 'auto'.")
    return chosen


def _own(estimator: Any) -> Candidate:
    """Other libraries' classifiers learn one label at a time, and so never see an unknown cell."""
    if not isinstance(final_estimator(estimator), Estimator):
        estimator = BinaryRelevance(estimator)
    return Candidate(estimator, is_foreign=True)
