"""What sets one kind of network apart: its module, the module's arguments, and its loss."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from torch import Tensor, nn

from ..base import Examples
from .defaults import NETWORK_RULES, Problem, Rule, Settings
from .outputs import Target

# A saved network names its module, and the design that uses the module registers that name.
MODULES: dict[str, Callable[..., nn.Module]] = {}


class Design:
    """Base of the kinds of network. ``settings`` are the estimator's parameters, without "auto".

    Attributes
    ----------
    module : type
        Maps a batch to scores (members, B, outputs). It has the members first in every parameter,
        takes a ``random`` source, and may offer an ``output_bias`` to start at the priors.
    rules : dict
        What "auto" means for each parameter.
    settled : tuple of str
        The parameters, beyond the module's arguments, that further training cannot change.
    """

    module: ClassVar[type[nn.Module]]
    rules: Mapping[str, Rule] = NETWORK_RULES
    settled: tuple[str, ...] = ()

    def __init_subclass__(cls) -> None:
        MODULES[cls.module.__name__] = cls.module

    def __getstate__(self) -> dict[str, Any]:
        # A Checkpoint may pickle the loss, which has no use for the rules' lambdas.
        return {}

    def prepare(self, examples: Examples, params: Settings, earlier: Settings | None) -> Settings:
        """Return further settings that follow from the data, given those of any earlier fit."""
        return earlier or {}

    def architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        """Return the module's keyword arguments, as plain values."""
        raise NotImplementedError

    def loss(
        self, module: Any, batch: Any, target: Target, problem: Problem, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        """Return the loss of each member, and the scores."""
        logits = module(batch)
        return target.mean(target.cross_entropy(logits)), logits

    def gives_logits(self, settings: Settings) -> bool:
        """Return whether the scores are logits.

        If not, they are calibrated whatever ``calibrate`` says.
        """
        return True
