"""An encoder as an ONNX model of its own, which runs in front of the graph without torch."""

import logging
import warnings
from dataclasses import field, replace
from typing import Any

import numpy as np

from ..._optional import require
from ..._raw.columns import RawColumns
from ..._stored import stored
from ...datasets._batching import Batcher, encode_all
from .graph import OPSET
from .running import open_session

# Of features of about unit variance. Deep models add up more rounding than the graph does.
_TOLERANCE = 1e-3


@stored("onnx_encoder")
class OnnxEncoder:
    """An exported encoder.

    ``model`` is the bytes of an ONNX file. A missing sample's features are all ``missing``.
    """

    batcher: Batcher
    model: np.ndarray
    width: int
    missing: float
    sessions: list[Any] = field(default_factory=list, repr=False)

    def transform(self, X: Any) -> np.ndarray:
        if not self.sessions:
            self.sessions.append(open_session(self.model.tobytes()))
        session = self.sessions[0]

        def run(*arrays: np.ndarray) -> np.ndarray:
            names = (given.name for given in session.get_inputs())
            return session.run(None, dict(zip(names, arrays, strict=True)))[0]

        return encode_all(self.batcher(X), run, self.width, missing=self.missing)


def without_torch(raw: RawColumns) -> RawColumns:
    """Return it with each encoder that runs on torch replaced by its export."""
    from ..._raw.trained import torch_parts

    blocks = [
        replace(block, step=_exported(block.step, block.width, *parts))
        if (parts := torch_parts(block.step))
        else block
        for block in raw.blocks
    ]
    return replace(raw, blocks=blocks)


def _exported(step: Any, width: int, batcher: Batcher, module: Any) -> OnnxEncoder:
    import torch

    samples = batcher.examples()
    arguments = tuple(map(torch.from_numpy, batcher(samples).take(np.arange(2))))
    # Texts differ in length, and any samples in number.
    axes = torch.export.ShapesCollection()
    for tensor in arguments:
        axes[tensor] = dict.fromkeys(range(len(arguments)), torch.export.Dim.DYNAMIC)
    try:
        model = as_onnx(module, arguments, axes)
        for node in model.graph.node:
            node.ClearField("metadata_props")
        content = np.frombuffer(model.SerializeToString(), np.uint8)
        exported = OnnxEncoder(batcher, content, width, batcher.missing)
        expected = step.transform(samples)
        error = np.abs(replace(exported, sessions=[]).transform(samples) - expected).max()
        if not error <= _TOLERANCE * np.sqrt(np.square(expected).mean()) + 1e-6:
            raise ValueError(f"its features are off by {error:.2g}")
    except ImportError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"The encoder cannot be exported: {cause}. Nothing was written. Serve the model with "
            "sklearn_multix.save and load."
        ) from error
    return exported


def as_onnx(module: Any, arguments: tuple[Any, ...], free_axes: Any) -> Any:
    """Return the ``ModelProto`` of a torch module."""
    import torch

    require("onnxscript", "onnx")
    # torch remarks on its own internals, and on torchvision.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        traced = torch.export.export(module, arguments, dynamic_shapes=free_axes)
        program: Any = torch.onnx.export(traced, opset_version=OPSET, dynamo=True, verbose=False)
    return program.model_proto
