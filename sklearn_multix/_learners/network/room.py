"""Refusing a network that would not fit in memory, before it is built."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from ..._memory import check_fits
from ...nn import RandomSource
from ..base import Task
from .defaults import Problem

# Bytes. A weight has a gradient, two moments, a running mean and its best value so far. A held-out
# score becomes a probability in double precision, and a state of a batch has several parts.
_A_WEIGHT, _A_HELD_OUT_SCORE, _A_STATE = 6 * 4, 24, 6 * 4


class _Unallocated(RandomSource):
    def weights(self, *shape: int, deviation: float | None = None) -> nn.Parameter:
        return nn.Parameter(torch.empty(shape, device="meta"))


def check_room(
    name: str,
    module: type[nn.Module],
    architecture: Mapping[str, Any],
    settings: Mapping[str, Any],
    problem: Problem,
    task: Task,
    device: torch.device,
) -> None:
    """Refuse a fit that would not fit in memory, with advice on its largest part.

    On a GPU, only the host's share is counted.
    """
    outline = module(**architecture, random=_Unallocated())
    n_weights = sum(weight.numel() for weight in outline.parameters())
    n_held_out = _count_held_out(task, settings)
    n_states = (
        architecture["n_members"]
        * min(settings["batch_size"], problem.n_samples)
        * problem.n_outputs
        * _states_an_output(architecture)
    )
    on_host = device.type == "cpu"
    savings = {"share_columns": True, "linear_path": False}
    unsaved = [f"{k}={v}" for k, v in savings.items() if architecture.get(k, v) != v]
    columns = "".join(f", or set {setting}" for setting in unsaved)
    parts = [
        (
            n_weights * (_A_WEIGHT if on_host else 4),
            f"its {n_weights:,} weights and their optimiser",
            f"Lower n_members or hidden_size, or use fewer features{columns}.",
        ),
        (
            n_held_out * problem.n_outputs * _A_HELD_OUT_SCORE,
            f"the scores of {n_held_out:,} held-out rows",
            "Lower validation_fraction, or pass a smaller X_val.",
        ),
        (n_states * _A_STATE * on_host, "a batch", f"Lower batch_size or n_members{columns}."),
    ]
    _, largest, way_out = max(parts)
    if problem.n_outputs >= 1000 and not task.head.is_number.any():
        other = "" if "shortlist" in settings else "ColumnBundleClassifier with "
        way_out += f" For many labels, use {other}shortlist=64."
    check_fits(
        sum(size for size, *_ in parts),
        f"Training {name} on {problem.n_features:,} features and {problem.n_outputs:,} outputs",
        f"The largest part is for {largest}. {way_out}",
    )


def _count_held_out(task: Task, settings: Mapping[str, Any]) -> int:
    if task.validation is not None:
        return len(task.validation.inputs)
    if task.streams or not (settings["early_stopping"] or task.needs_held_out):
        return 0
    fraction = task.folds.bounded(settings["validation_fraction"])
    return round(len(task.training.inputs) * fraction) * settings["n_members"]


def _states_an_output(architecture: Mapping[str, Any]) -> int:
    """Count the values that training keeps for each output.

    With shared, averaged columns, the kernel keeps none of the first and last layers.
    """
    is_fused = architecture.get("share_columns") and architecture.get("pooling") == "mean"
    n_layers = max(0, architecture.get("n_layers", 1) - 2 * bool(is_fused))
    return 1 + architecture.get("column_size", 0) * n_layers
