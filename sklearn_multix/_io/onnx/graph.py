"""From recorded values to the bytes of an ONNX file."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import __version__
from ..._optional import require
from .values import Value, as_value

OPSET, _IR_VERSION = 18, 8
_MOST_BYTES = 2**31 - 2**24


class Output(NamedTuple):
    """One output of a graph. ``width`` is None if a sample has one value."""

    value: Value
    width: int | None


def serialise(
    inputs: Sequence[Value], outputs: Mapping[str, Output], metadata: Mapping[str, str]
) -> bytes:
    """Write the graph with only the nodes that the outputs need, and with equal constants once."""
    writer = _Writer()
    helper = writer.helper
    values = _needed([output.value for output in outputs.values()])
    nodes = writer.nodes(values)
    described = []
    for name, (value, width) in outputs.items():
        nodes.append(helper.make_node("Identity", [writer.name(value)], [name]))
        shape = ["samples"] if width is None else ["samples", width]
        described.append(writer.describe(name, value.dtype, shape))
    for given in inputs:
        if (default := given.attributes["default"]) is not None:
            writer.arrays[writer.name(given)] = np.array(default, given.dtype)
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
        opset_imports=[helper.make_opsetid(*entry) for entry in writer.opsets.items()],
        producer_name="sklearn-multix",
        producer_version=__version__,
    )
    helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()


def _needed(results: list[Value]) -> list[Value]:
    """Return the results and all the values that they depend on, each after its inputs."""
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
        self.opsets = {"": OPSET}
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
        """Place each node in the innermost loop whose variable it depends on."""
        variables: dict[int, set[int]] = {}
        bodies: dict[int, list[Any]] = defaultdict(list)
        for value in values:
            needs = variables[value.serial] = set().union(
                *(variables[v.serial] for v in value.inputs)
            )
            if value.kind == "Variable":
                needs.add(value.serial)
            elif value.kind in ("ForEach", "While"):
                needs.remove(own := value.inputs[0].serial)
                bodies[max(needs, default=-1)].append(self._loop(value, bodies[own]))
            elif value.kind == "Model":
                bodies[-1] += self._inlined(value)
            elif value.kind not in ("Input", "Constant"):
                bodies[max(needs, default=-1)].append(self._node(value))
        return bodies[-1]

    def _node(self, value: Value) -> Any:
        attributes = {
            key: self._type(given) if isinstance(given, np.dtype) else given
            for key, given in value.attributes.items()
        }
        name = self.name(value)
        # Some releases of onnxruntime cannot optimise nodes without names of their own.
        attributes["name"] = f"{attributes.get('name', value.kind)} ({name})"
        # Of TopK, the positions are wanted.
        results = [f"{name}_values", name] if value.kind == "TopK" else [name]
        return self.helper.make_node(
            value.kind, map(self.name, value.inputs), results, **attributes
        )

    def _loop(self, loop: Value, body: list[Any]) -> Any:
        (variable, result, n_steps, *more), name = map(self.name, loop.inputs), self.name(loop)
        going, going_on, always = f"{name}_going", f"{name}_going_on", self.name(as_value(True))
        start, condition = (more[:1], more[1]) if more else ([], going)
        taken = [
            self.describe(f"{name}_step" if more else variable, np.int64, []),
            self.describe(going, bool, []),
            *(self.describe(variable, loop.dtype, None) for _ in start),
        ]
        graph = self.helper.make_graph(
            [*body, self.helper.make_node("Identity", [condition], [going_on])],
            f"{name}_body",
            taken,
            [self.describe(going_on, bool, []), self.describe(result, loop.dtype, None)],
        )
        return self.helper.make_node("Loop", [n_steps, always, *start], [name], body=graph)

    def _inlined(self, value: Value) -> list[Any]:
        """Return the nodes of another converter's model, of which the last output is wanted."""
        name, make = self.name(value), self.helper.make_node
        model = self.onnx.compose.add_prefix(value.attributes["model"], f"{name}_")
        graph = model.graph
        self.opsets = {entry.domain: entry.version for entry in model.opset_import} | self.opsets
        self.arrays |= {t.name: self.onnx.numpy_helper.to_array(t) for t in graph.initializer}
        for node in graph.node:
            # torch notes the source file of each node, which is no business of the file's readers.
            node.ClearField("metadata_props")
        pairs = zip(value.inputs, graph.input, strict=True)
        return [
            *(make("Identity", [self.name(ours)], [theirs.name]) for ours, theirs in pairs),
            *graph.node,
            make("Identity", [graph.output[-1].name], [name]),
        ]

    def _type(self, dtype: Any) -> int:
        return self.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
