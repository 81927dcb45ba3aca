"""From recorded values to the bytes of an ONNX file."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import __version__
from ..._optional import require
from .values import Value

_OPSET, _IR_VERSION = 18, 8
_MOST_BYTES = 2**31 - 2**24


class Output(NamedTuple):
    """``width`` is None if a sample has one value."""

    value: Value
    width: int | None


def serialise(
    inputs: Sequence[Value], outputs: Mapping[str, Output], metadata: Mapping[str, str]
) -> bytes:
    """Only what the outputs need is written, and equal constants once."""
    writer = _Writer()
    helper = writer.helper
    values = _needed([output.value for output in outputs.values()])
    nodes = writer.nodes(values)
    described = []
    for name, (value, width) in outputs.items():
        nodes.append(helper.make_node("Identity", [writer.name(value)], [name]))
        shape = ["samples"] if width is None else ["samples", width]
        described.append(writer.describe(name, value.dtype, shape))
    size = sum(array.nbytes for array in writer.arrays.values()) + sum(map(len, metadata.values()))
    if size > _MOST_BYTES:
        raise ValueError(
            f"The model takes {size / 1e9:.1f} GB, and an ONNX file holds 2. Export a smaller one, "
            "or serve this one with sklearn_multix.save and load."
        )
    graph = helper.make_graph(
        nodes,
        "sklearn_multix",
        [writer.describe(writer.name(v), v.dtype, v.attributes["shape"]) for v in inputs],
        described,
        [writer.onnx.numpy_helper.from_array(array, name) for name, array in writer.arrays.items()],
    )
    model = helper.make_model(
        graph,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="sklearn-multix",
        producer_version=__version__,
    )
    helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()


def _needed(results: list[Value]) -> list[Value]:
    """The results and all that they come from, each after its inputs."""
    found, waiting = {}, list(results)
    while waiting:
        value = waiting.pop()
        if value.serial not in found:
            found[value.serial] = value
            waiting += value.inputs
    return [found[serial] for serial in sorted(found)]


class _Writer:
    def __init__(self) -> None:
        self.onnx = require("onnx", "onnx")
        self.helper = self.onnx.helper
        self.arrays: dict[str, np.ndarray] = {}
        self.names: dict[int, str] = {}
        self.constants: dict[Any, str] = {}

    def name(self, value: Value) -> str:
        if value.serial not in self.names:
            name = value.attributes["name"] if value.kind == "Input" else f"v{len(self.names)}"
            if value.kind == "Constant":
                array = value.attributes["array"]
                content = hashlib.sha256(array.tobytes()).digest()
                name = self.constants.setdefault((array.dtype, array.shape, content), name)
                self.arrays[name] = array.astype(object) if array.dtype.kind == "U" else array
            self.names[value.serial] = name
        return self.names[value.serial]

    def describe(self, name: str, dtype: Any, shape: Any) -> Any:
        return self.helper.make_tensor_value_info(name, self._type(dtype), shape)

    def nodes(self, values: list[Value]) -> list[Any]:
        """What depends on a loop's row goes into that loop, and all else before it."""
        outer: list[Any] = []
        bodies: dict[int, list[Any]] = {}
        for value in values:
            if value.kind == "Row":
                bodies[value.serial] = []
            elif value.kind == "Loop":
                outer.append(self._loop(value, bodies[value.inputs[2].serial]))
            elif value.kind not in ("Input", "Constant"):
                body = next((bodies[v.serial] for v in value.inputs if v.serial in bodies), None)
                if body is not None:
                    bodies[value.serial] = body
                (outer if body is None else body).append(self._node(value))
        return outer

    def _node(self, value: Value) -> Any:
        attributes = {
            key: self._type(given) if isinstance(given, np.dtype) else given
            for key, given in value.attributes.items()
        }
        name = self.name(value)
        # Of TopK, the positions are wanted.
        results = [f"{name}_values", name] if value.kind == "TopK" else [name]
        return self.helper.make_node(
            value.kind, map(self.name, value.inputs), results, **attributes
        )

    def _loop(self, loop: Value, body: list[Any]) -> Any:
        (n_rows, result, row), name = map(self.name, loop.inputs), self.name(loop)
        going, going_on = f"{name}_going", f"{name}_going_on"
        graph = self.helper.make_graph(
            [*body, self.helper.make_node("Identity", [going], [going_on])],
            f"{name}_body",
            [self.describe(row, np.int64, []), self.describe(going, bool, [])],
            [self.describe(going_on, bool, []), self.describe(result, loop.dtype, None)],
        )
        return self.helper.make_node("Loop", [n_rows, ""], [name], body=graph)

    def _type(self, dtype: Any) -> int:
        return self.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
