"""Batched matrix products, in the compiled kernel where that is faster than torch's."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import _kernel

# Below this many multiplications, calling the kernel costs more than it saves.
_SMALLEST_PRODUCT = 200_000
# Beyond this many rows, it pays to copy the weights in their precision.
_FEW_ROWS = 16
_MIXED = torch.float64, torch.float32


def affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Return ``x @ weight + bias`` in the type of ``x``.

    The shapes (M, B, d), (M, d, k) and (M, 1, k) give (M, B, k).
    """
    is_traced = torch.compiler.is_compiling()
    if x.dtype != weight.dtype:
        is_few = not (is_traced or torch.is_grad_enabled()) and x.shape[1] <= _FEW_ROWS
        if is_few and (x.dtype, weight.dtype) == _MIXED and _kernel.supports(x):
            return multiply(_kernel.instruction_sets()[0], x, weight.contiguous(), bias)
        weight, bias = weight.to(x.dtype), None if bias is None else bias.to(x.dtype)
    if is_traced:
        return x @ weight if bias is None else x @ weight + bias
    # Of one member, so that it rounds alike however many others there are.
    size = x.shape[1] * x.shape[2] * weight.shape[2]
    is_one_row = x.shape[1] == 1 and x.is_cpu and not torch.is_grad_enabled()
    if is_one_row and len(x) * size >= _SMALLEST_PRODUCT:
        # For one row, NumPy's BLAS takes less than half the time of torch's.
        product = torch.from_numpy(x.detach().numpy() @ weight.detach().numpy())
        return product if bias is None else product + bias
    if size >= _SMALLEST_PRODUCT and _kernel.supports(x) and is_faster():
        build = _kernel.in_precision(_kernel.instruction_sets()[0], x, size)
        return _Affine.apply(build, x, weight, bias)
    return torch.bmm(x, weight) if bias is None else torch.baddbmm(bias, x, weight)


@cache
def is_faster() -> bool:
    """Return whether the kernel beats torch, whose MKL leaves AMD's wide vector units unused."""
    widest = _kernel.instruction_sets()[0]
    return (
        widest == "avx512" and torch.backends.mkl.is_available() and _kernel.build(widest).is_amd()
    )


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, build: str, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.build = build
        ctx.save_for_backward(x, weight)
        return multiply(build, x, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        _, wants_x, wants_weight, wants_bias = ctx.needs_input_grad
        return (
            None,
            multiply(ctx.build, d_out, weight.mT) if wants_x else None,
            multiply(ctx.build, x.mT, d_out) if wants_weight else None,
            d_out.sum(1, keepdim=True) if wants_bias else None,
        )


def multiply(build: str, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    members, rows, depth = a.shape
    width = b.shape[2]
    is_mixed = (a.dtype, b.dtype) == _MIXED and b.is_contiguous()
    _kernel.check(b, (members, depth, width), b.dtype if is_mixed else a.dtype)
    if bias is not None:
        _kernel.check(bias := bias.contiguous(), (members, 1, width), b.dtype)
    a, b = _in_lines(a), _in_lines(b)
    out = a.new_empty(members, rows, width)
    _kernel.build(build).multiply(
        (members, rows, depth, width),
        (a.data_ptr(), *a.stride()),
        (b.data_ptr(), *b.stride()),
        0 if bias is None else bias.data_ptr(),
        out.data_ptr(),
        a.element_size(),
        b.element_size(),
        torch.get_num_threads(),
    )
    return out


def _in_lines(matrices: Tensor) -> Tensor:
    """Make the rows or the columns contiguous, since the kernel reads them whole."""
    if 1 in matrices.stride()[1:]:
        return matrices
    return matrices.clone(memory_format=torch.contiguous_format)
