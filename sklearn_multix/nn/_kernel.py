"""The compiled layer of shared mini-columns, as an autograd function."""

import os
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

_LANES = {"avx512": 16, "avx2": 8, "portable": 4}
_RUNNABLE = {"AVX512": ("avx512", "avx2", "portable"), "AVX2": ("avx2", "portable")}
_TASKS = 16


@cache
def instruction_sets() -> tuple[str, ...]:
    """The builds of the kernel that load and that this processor can run, widest first."""
    if os.environ.get("SKLEARN_MULTIX_KERNEL") == "0":
        return ()
    runnable = _RUNNABLE.get(torch.backends.cpu.get_cpu_capability(), ("portable",))
    return tuple(filter(_loads, runnable))


def _loads(instruction_set: str) -> bool:
    try:
        build(instruction_set)
    except ImportError:
        return False
    return True


@cache
def build(instruction_set: str) -> ModuleType:
    return import_module(f"{__package__}._columns_{instruction_set}")


def check(tensor: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> None:
    """The kernel trusts its addresses, so a wrong shape must stop here."""
    if (tensor.shape, tensor.dtype, tensor.is_cpu) != (shape, dtype, True):
        raise ValueError(f"Expected {dtype} {shape}; got {tensor.dtype} {tuple(tensor.shape)}.")


def supports(tensor: Tensor) -> bool:
    return (
        tensor.is_cpu
        and tensor.dtype in (torch.float32, torch.float64)
        and bool(instruction_sets())
    )


def column_layer(
    weight: Tensor,
    drive: Tensor,
    state: Tensor | tuple[Tensor, Tensor, Tensor],
    readout: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """Update L shared mini-columns of D units, for M members and B rows.

    With ``candidate, gate = h @ weight + drive``, the new state is
    ``h + sigmoid(gate) * (relu(candidate) - h)``. The two ends of a stack can be folded in, so
    that their (M, B, L, D) states never exist in memory.

    Parameters
    ----------
    weight : (M, D, 2D)
    drive : (M, B, 2D)
        The central column's contribution, bias included.
    state : (M, B, L, D), or ``start`` (M, L, D), ``shift`` (M, B, D) and ``keep`` (M, B, D)
        ``h``, or the parts of ``h = relu(start + shift) * keep``.
    readout : ``head`` (M, L, D) and ``keep`` (M, B, D)
        If given, return the logits ``sum(new * keep * head)`` in place of the new state.

    Returns
    -------
    The new state (M, B, L, D) or the logits (M, B, L), and the mean of ``h`` (M, B, D).
    """
    width = weight.shape[1]
    extra = -width % min(8, _LANES[instruction_sets()[0]])
    parts: list[Tensor | None] = (
        [None, *state] if isinstance(state, tuple) else [state, *[None] * 3]
    )
    parts += readout or (None, None)
    if not extra:
        return _ColumnLayer.apply(weight, drive, *parts)

    # Units with zero weights stay zero, so padding to whole vectors changes nothing.
    def pad_pairs(pairs: Tensor) -> Tensor:
        return pad(pairs.unflatten(-1, (2, width)), (0, extra)).flatten(-2)

    out, mean = _ColumnLayer.apply(
        pad(pad_pairs(weight), (0, 0, 0, extra)),
        pad_pairs(drive),
        *(part if part is None else pad(part, (0, extra)) for part in parts),
    )
    return out if readout else out[..., :width], mean[..., :width]


class _ColumnLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Any) -> tuple[Tensor, Tensor]:
        inputs: list[Any] = [part if part is None else part.contiguous() for part in given]
        _, drive, *_, head, _ = inputs
        ctx.sizes = M, B, L, D, _ = _checked_sizes(inputs)
        out = drive.new_empty((M, B, L, D) if head is None else (M, B, L))
        mean = drive.new_zeros(M, B, D)
        _run(ctx.sizes, [*inputs, out, mean])
        ctx.save_for_backward(*inputs)
        return out, mean

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor, d_mean: Tensor) -> tuple[Tensor | None, ...]:
        weight, drive, state, start, shift, _, head, _ = inputs = ctx.saved_tensors
        M, _, _, _, slices = ctx.sizes
        d_weight, d_start, d_head = sliced = [
            part if part is None else part.new_zeros(M, slices, *part.shape[1:])
            for part in (weight, start, head)
        ]
        d_drive = torch.zeros_like(drive)
        d_state = None if state is None else torch.empty_like(state)
        d_shift = None if shift is None else torch.zeros_like(shift)
        incoming = [d_out.contiguous(), d_mean.contiguous(), weight.mT.contiguous()]
        _run(ctx.sizes, [*inputs, *incoming, d_weight, d_drive, d_state, d_start, d_shift, d_head])
        d_weight, d_start, d_head = (part if part is None else part.sum(1) for part in sliced)
        return d_weight, d_drive, d_state, d_start, d_shift, None, d_head, None


def _checked_sizes(inputs: list[Any]) -> tuple[int, int, int, int, int]:
    weight, drive, state, start = inputs[:4]
    (M, B, _), D = drive.shape, weight.shape[1]
    L = (start if state is None else state).shape[-2]
    row, column = (M, B, D), (M, L, D)
    shapes = [(M, D, 2 * D), (M, B, 2 * D), (M, B, L, D), column, row, row, column, row]
    for part, shape in zip(inputs, shapes, strict=True):
        if part is not None:
            check(part, shape, drive.dtype)
    return M, B, L, D, max(1, min(B, -(-_TASKS // M)))


def _run(sizes: tuple[int, ...], arrays: list[Any]) -> None:
    name = next(name for name in instruction_sets() if sizes[3] % _LANES[name] == 0)
    build(name).run(
        sizes,
        arrays[0].element_size(),
        torch.get_num_threads(),
        [0 if array is None else array.data_ptr() for array in arrays],
    )
