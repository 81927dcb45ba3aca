"""What a learner costs on data of some size, on an ordinary core.

Estimates follow from the shape alone, and never from a clock, so that a seed fixes the fit.
"""

from typing import NamedTuple

from ..._data.flat import VOCABULARY
from ..._data.inputs import Inputs
from ..base import Task
from ..landmarks import MOST_EXACT_ROWS
from ..spaces import n_values

TRIAL_TREES, TRIAL_LANDMARKS, TRIAL_BAGS = 8, 300, 20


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


def kernel_seconds(shape: Shape) -> tuple[float, float]:
    """Return the seconds of the whole fit, and of its trial."""

    def with_landmarks(count: int) -> float:
        a_pair = 1e-7 + 8e-10 * shape.n_values / shape.n_rows + 1e-10 * shape.n_columns
        solving = 4e-11 * count if count == shape.n_rows else 2e-10 * count
        return shape.n_rows * count * (a_pair + solving) + 2e-6 * shape.n_values

    is_exact = shape.n_rows <= MOST_EXACT_ROWS
    return with_landmarks(shape.n_rows if is_exact else 2000), with_landmarks(TRIAL_LANDMARKS)


def set_kernel_seconds(shape: Shape) -> tuple[float, float]:
    whole = 3 * shape.n_instances**2 * (1e-8 + 1e-11 * shape.n_values / shape.n_rows)
    return whole, whole * min(1, 3 * TRIAL_BAGS / shape.n_rows)


def tree_seconds(shape: Shape, splitter: str) -> float:
    if splitter == "best":
        return 2e-7 * shape.n_values + 1e-8 * shape.n_rows * shape.n_features
    if shape.is_vocabulary:
        return 1.3e-7 * shape.n_values
    return 2e-7 * shape.n_rows * shape.n_features**0.5


def slow_on_words(shape: Shape) -> float:
    """Price a learner higher on a vocabulary, of which a linear model reads only a row's words."""
    return 20 if shape.is_vocabulary else 1


def slow_on_large_bags(shape: Shape) -> float:
    """Price a learner by the bags' size, since it compares every stored and new instance."""
    return max(1, shape.n_instances / shape.n_rows / 10)
