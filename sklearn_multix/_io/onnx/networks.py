"""A network as torch exports it, spliced into the recorded graph."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._candidates.predictor import Shortlisted, scored_candidates
from ..._data.inputs import Candidates, Inputs
from ..._data.scaling import apply_scaling
from ..._learners.network.predictor import Network, mean_logits
from ...nn import BagBatch, SparseRows, ViewBatch
from ...nn._candidate_bundle import CandidateBatch
from .encoders import as_onnx
from .matrices import Rows
from .tracing import TRACE
from .values import Value

# Any sizes will do to trace with, if they differ from one another and from 1.
_SIZES = {"samples": 2, "instances": 5, "stored": 3}


@dataclass(frozen=True)
class _PaddedRows(SparseRows):
    """Sparse rows, padded to one length.

    ``columns`` and ``values`` are (rows, the most stored). ``offsets`` may hold the bags.
    """

    offsets: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[:1]

    def times(self, weight: Tensor, sparse_gradient: bool) -> Tensor:
        product = (self.values[:, None] @ weight[:, self.columns].to(self.values.dtype))[:, :, 0]
        return product if self.offsets is None else self.offsets.mean(product)

    def bag_means(self, bags: Any) -> SparseRows:
        return replace(self, offsets=bags)


class _MeanLogits(torch.nn.Module):
    """Takes a batch as plain tensors: a list for each view, and the rest by name."""

    def __init__(self, module: torch.nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, parts: list[list[Tensor]], rest: dict[str, Tensor]) -> Tensor:
        views: Any = [part[0] if len(part) == 1 else _PaddedRows(None, *part) for part in parts]
        batch = views[0]
        if "present" in rest:
            batch = ViewBatch(views, rest["present"])
        elif "sizes" in rest:
            batch = BagBatch(batch, rest["sizes"])
        if "labels" in rest:
            batch = CandidateBatch(batch, rest["labels"], rest["evidence"])
        return self.module(batch).mean(0)


@mean_logits.register
def _mean_logits(source: Rows, network: Network, inputs: Any) -> Any:
    trace, key = TRACE.get(), tuple(map(id, network.weights.values()))
    if key not in trace.logits:
        trace.logits[key] = _exported(network, *_batch(network, inputs, trace.precision))
    return trace.logits[key]


@scored_candidates.register
def _scored_candidates(
    source: Rows, model: Shortlisted, inputs: Inputs, is_dense: bool = False
) -> Any:
    """Score the candidates, which are a further input, since their search cannot run in a graph."""
    trace = TRACE.get()
    shape: list[int | str] = ["samples", model.size]
    labels = trace.input("candidates", np.int64, shape)
    evidence = trace.input("evidence", trace.precision, [*shape, "kinds of evidence"])
    found = Candidates(labels, evidence, len(model.unlisted))
    return labels, model.floored(model.inner.scores(replace(inputs, candidates=found)))


def _batch(network: Network, inputs: Any, dtype: Any) -> tuple[list[list[Any]], dict[str, Any]]:
    """Return the arguments of :class:`_MeanLogits`, as pairs of a value and its shape."""
    parts = []
    rest: dict[str, Any] = {}
    n_rows = "samples" if inputs.offsets is None else "instances"
    for part, scaling in zip(inputs.parts, network.scalings, strict=True):
        rows = apply_scaling(part.truncated(len(scaling["scale"])).whole(), scaling)
        values, shape = rows.values.astype(dtype), (n_rows, "stored")
        is_dense = rows.columns is None
        parts.append(
            [(values, (n_rows, rows.width))]
            if is_dense
            else [(rows.columns, shape), (values, shape)]
        )
    if inputs.present is not None:
        rest["present"] = inputs.present, ("samples", len(parts))
    if inputs.offsets is not None:
        rest["sizes"] = inputs.offsets.sizes, ("samples",)
    if inputs.candidates is not None:
        problem = network.training["problem"]
        rest["labels"] = inputs.candidates.labels, ("samples", problem["n_outputs"])
        rest["evidence"] = inputs.candidates.evidence, (*rest["labels"][1], problem["n_evidence"])
    return parts, rest


def _exported(network: Network, parts: list[list[Any]], rest: dict[str, Any]) -> Any:
    def each(function: Any) -> tuple[Any, Any]:
        named = {name: function(*pair) for name, pair in rest.items()}
        return [[function(*pair) for pair in part] for part in parts], named

    def example(value: Value, shape: Any) -> Tensor:
        return torch.from_numpy(np.ones([_SIZES.get(size, size) for size in shape], value.dtype))

    def free_axes(value: Value, shape: Any) -> dict[int, Any]:
        return {at: torch.export.Dim.DYNAMIC for at, size in enumerate(shape) if size in _SIZES}

    module = _MeanLogits(network.build(torch.device("cpu"))).eval()
    model = as_onnx(module, each(example), each(free_axes))
    values = [value for value, _ in (*(pair for part in parts for pair in part), *rest.values())]
    found = Value("Model", *values, dtype=TRACE.get().precision, model=model)
    return found.astype(np.float64)
