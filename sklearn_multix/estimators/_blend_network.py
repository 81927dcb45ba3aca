"""The network inside a blend: its size for the data, and when it pays."""

from typing import Any

import numpy as np

from .._data.flat import VOCABULARY
from .._learners.base import Learned, Task, innermost, with_fields
from .._learners.blend.costs import Shape
from .._learners.network.predictor import Network
from .bundle_regressors import ColumnBundleRegressor, MultiInstanceRegressor
from .column_bundle import ColumnBundleClassifier
from .multi_instance import MultiInstanceCLB


def fit_network(task: Task, **params: Any) -> Learned:
    inputs, is_numbers = task.training.inputs, bool(task.head.is_number.all())
    of_rows = ColumnBundleRegressor if is_numbers else ColumnBundleClassifier
    of_bags = MultiInstanceRegressor if is_numbers else MultiInstanceCLB
    network = (of_bags if inputs.kind == "bags" else of_rows)(**params)
    predictor, held_out = network._learner(task.head)(task)  # noqa: SLF001
    if task.head.is_number.any() or inputs.candidates is not None:
        return Learned(predictor, held_out)
    weights = innermost(predictor).compact().weights
    return Learned(with_fields(predictor, Network, weights=weights, built={}), held_out)


def fit_usual_network(task: Task, many_rows: int) -> Learned:
    """Fit a network, with fewer epochs on large data, where late ones add little to a blend."""
    inputs = task.training.inputs
    if inputs.source.shape[1] * (3 if inputs.kind == "bags" else 1) > VOCABULARY:
        return fit_network(task, hidden_size=64, max_epochs=12)
    if inputs.kind == "bags" and inputs.source.shape[0] > 10_000:
        # Ramps would multiply the cost of each instance.
        return fit_network(task, n_bins=0, max_epochs=60)
    return fit_network(task, **{"max_epochs": 40} if len(inputs) > many_rows else {})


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


def fit_label_network(task: Task, **params: Any) -> Learned:
    inputs = task.training.inputs
    if inputs.kind != "matrix" or inputs.candidates is not None:
        return fit_usual_network(task, many_rows=5000)
    return fit_network(task, **_quick_network(*inputs.source.shape) | params)


def network_seconds(shape: Shape) -> tuple[float, float]:
    if shape.n_instances:
        return 0.0, 0.0
    own = _quick_network(shape.n_rows, shape.n_features)
    n_steps = 0.7 * own["max_epochs"] * shape.n_rows / own["batch_size"]
    n_read = min(shape.n_features, own["batch_size"] * shape.n_values / shape.n_rows / 4)
    n_units = own["hidden_size"] + shape.n_columns
    a_member = (2e-8 if shape.is_vocabulary else 6e-9) * n_read * n_units
    a_member += 1e-7 * own["batch_size"] * shape.n_columns
    return n_steps * (2e-3 + own["n_members"] * a_member), n_steps * (2e-3 + a_member)


def network_suits(shape: Shape) -> bool:
    # On a few hundred small bags with one label it takes most of the time, and adds nothing.
    few_bags = shape.n_instances > 0 and shape.n_rows * shape.n_columns < 1000
    return shape.has_large_bags or (shape.n_rows >= 30 and not few_bags)
