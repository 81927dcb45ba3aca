"""The Column Bundle's module and loss, for a matrix or views and for bags."""

from typing import Any

from torch import Tensor

from .._learners.network.defaults import NETWORK_RULES, Problem, Rule, Settings
from .._learners.network.design import Design
from .._learners.network.outputs import Target
from ..nn import ColumnBundle
from ..nn._halting import Halting

_SETTINGS = (
    *("n_members", "hidden_size", "column_size", "n_layers", "share_layers", "pooling"),
    *("share_columns", "embedding_size", "central_readout", "dropout", "input_dropout"),
    *("adaptive_depth", "linear_path", "view_dropout"),
)

FOR_BAGS: dict[str, Rule] = {
    # An instance is seen only through its mini-column, but each label has one as wide.
    "column_size": lambda problem, _: 64 if problem.n_outputs <= 32 else 16,
    "dropout": lambda problem, _: 0.1,
    "learning_rate": lambda problem, _: 6e-3,
}


class BundleDesign(Design):
    """The module and the loss of a Column Bundle.

    ``rules`` replace the usual meanings of "auto".
    """

    module = ColumnBundle

    def __init__(self, rules: dict[str, Rule], settled: tuple[str, ...] = ()) -> None:
        own: dict[str, Rule] = {"column_size": lambda *_: 16, "share_columns": lambda *_: True}
        self.rules, self.settled = NETWORK_RULES | own | rules, ("n_bins", *settled)

    def architecture(self, problem: Problem, settings: Settings) -> dict[str, Any]:
        found = {name: settings[name] for name in _SETTINGS if name in settings}
        if "bag_extremes" in settings:
            found["bag_extremes"] = settings["bag_extremes"] and not problem.is_sparse
        if problem.n_labels:
            found["shortlist"] = [problem.n_labels, problem.n_evidence]
        shape = {name: vars(problem)[name] for name in ("widths", "n_outputs", "class_counts")}
        return {"inputs": problem.kind, **shape, **found}

    def loss(
        self, module: Any, batch: Any, target: Target, problem: Problem, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        losses, scores = super().loss(module, batch, target, problem, settings)
        # A row's loss is a sum over its targets, so the cost of a layer is too.
        cost = settings["ponder_cost"] * (len(problem.class_counts) or problem.n_outputs)
        for part in module.modules() if settings["adaptive_depth"] else ():
            if isinstance(part, Halting):
                losses = losses + cost * target.mean(part.collect())
        return losses, scores
