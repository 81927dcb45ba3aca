"""The inputs of a graph, and what every part of a model may ask while it is traced."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._data.bags import Bags
from ..._data.encoder import Codes
from ..._data.inputs import Inputs, unchecked_inputs
from ..._model.fitted import FittedModel
from .matrices import Rows, Runs
from .values import Value, checked, graph_input


class NotExportableError(ValueError):
    """A part of the model cannot go into a graph. The message says what to do."""


@dataclass
class Trace:
    """The state of an export while it records the model.

    ``precision`` is the type of the ``inputs``. A network that is asked twice runs once.
    """

    precision: np.dtype
    inputs: list[Value] = field(default_factory=list)
    logits: dict[Any, Value] = field(default_factory=dict)

    def input(self, name: str, dtype: Any, shape: list[int | str], default: Any = None) -> Any:
        """Return the graph's input of this name, which is declared when it is first asked for."""
        for declared in self.inputs:
            if declared.attributes["name"] == name:
                return declared
        self.inputs.append(graph_input(name, dtype, shape, default))
        return self.inputs[-1]

    def samples(self, name: str, width: int, *, sparse: bool, bags: bool) -> Any:
        """Declare the features, and return them as a matrix or as bags."""
        n_rows = "instances" if bags else "samples"
        if sparse:
            rows = self._sparse_rows(n_rows, width)
        else:
            rows = Rows(_finite(self.input(name, self.precision, [n_rows, width])), width)
        if not bags:
            return rows
        sizes = self.input("sizes", np.int64, ["samples"])
        is_wrong = (sizes < 1).any() | (sizes.sum() != rows.values.size_of(0))
        message = "The sizes of the bags must be positive, and add up to the number of instances."
        runs: Any = Runs.of(checked(sizes, is_wrong, message))
        return Bags(rows, runs)

    def _sparse_rows(self, n_rows: str, width: int) -> Rows:
        data = self.input("data", self.precision, ["stored"])
        indices = self.input("indices", np.int64, ["stored"])
        indptr = self.input("indptr", np.int64, [f"{n_rows} + 1"])
        outside = (indices < 0) | (indices >= width)
        indices = checked(indices, outside, f"The indices must be from 0 to {width - 1}.")
        counts = indptr[1:] - indptr[:-1]
        is_wrong = (counts < 0).any() | (indptr[0] != 0) | (indptr[-1] != data.size_of(0))
        is_wrong |= indices.size_of(0) != data.size_of(0)
        message = "The indptr must rise from 0 to the length of data and of indices."
        return Rows.compressed(checked(counts, is_wrong, message), indices, _finite(data), width)


TRACE: ContextVar[Trace] = ContextVar("trace")


def encoded(model: FittedModel, X: Rows | Bags) -> Inputs:
    """Run the model's encoder on recorded features, which are checked numbers already."""
    if model.encoder.form in ("any", "table"):
        return unchecked_inputs(X)
    runs: Any
    rows, runs = X if isinstance(X, Bags) else (X, None)
    if model.encoder.form == "bags" and runs is None:
        runs = Runs.of((rows.values.sum(1) > np.inf) + 1)
    return model.encoder.encode(Codes(rows, runs, X))


def _finite(x: Any) -> Any:
    message = f"Input X contains infinity, or a value too large for {x.dtype}."
    return checked(x, np.isinf(x), message).astype(np.float64)
