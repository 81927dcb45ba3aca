"""What the neural baselines share on top of the package's one training path."""

from collections.abc import Mapping
from typing import Any

from .._learners.network.defaults import Problem, Settings
from .._learners.network.roles import NetworkClassifier
from .._model.parameters import estimator_class

# For losses that have no term of a single cell to weigh. A dict of costs still tilts the result.
COSTS_ONLY = {"class_weight": [Mapping, None]}


@estimator_class
class NetworkBaseline(NetworkClassifier):
    """One network, trained by Adam in batches of 128 until the validation loss stalls."""

    hidden_size: int | str = 512
    dropout: float | str = 0.5
    input_dropout: float | str = 0.0
    optimizer: Any = "adam"
    learning_rate: float | str = 1e-3
    weight_decay: float | str = 0.0
    batch_size: int | str = 128
    validation_fraction: float | str = 0.1
    n_members: int | str = 1

    def _shape(self, problem: Problem, settings: Settings, *names: str) -> dict[str, Any]:
        """The arguments that every baseline's network takes, and the named settings."""
        names = ("n_members", "hidden_size", "dropout", "input_dropout", *names)
        sizes = {"n_features": problem.n_features, "n_outputs": problem.n_outputs}
        return sizes | {name: settings[name] for name in names}
