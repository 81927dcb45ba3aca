"""What the neural baselines share on top of the package's one training path."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from .._learners.network.defaults import Problem, Settings
from .._learners.network.design import Design
from .._model.classifier import Classifier
from .._model.network import NetworkEstimator
from .._model.parameters import estimator_class

# For losses that have no term of a single cell to weigh. A dict of costs still tilts the result.
COSTS_ONLY = {"class_weight": [Mapping, None]}


class BaselineDesign(Design):
    """The module takes what every baseline's does, and the settings that ``arguments`` names."""

    module = nn.Module
    arguments: tuple[str, ...] = ()

    def architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        names = ("n_members", "hidden_size", "dropout", "input_dropout", *self.arguments)
        sizes = {"n_features": problem.n_features, "n_outputs": problem.n_outputs}
        return sizes | {name: settings[name] for name in names}


@estimator_class
class NetworkBaseline(NetworkEstimator, Classifier):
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
    class_weight: str | Mapping[Any, float] | None = None
    threshold: Any = "auto"
