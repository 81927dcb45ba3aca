"""Batched matrix products, in the compiled kernel where that is faster than torch's."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from . import _kernel

# Below this many multiplications, calling the kernel costs more than it saves.
_SMALLEST_PRODUCT = 200_000


def affine(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """``x @ weight + bias``: (M, B, d), (M, d, k) and (M, 1, k) give (M, B, k)."""
    is_large = x.numel() * weight.shape[2] >= _SMALLEST_PRODUCT
    if is_large and x.shape[1] == 1 and x.is_cpu and not torch.is_grad_enabled():
        # For one row, NumPy's BLAS takes less than half the time of torch's, or of the kernel.
        product = torch.from_numpy(x.detach().numpy() @ weight.detach().numpy())
        return product if bias is None else product + bias
    if is_large and _kernel.supports(x) and _is_faster():
        return _Affine.apply(x, weight, bias)
    return torch.bmm(x, weight) if bias is None else torch.baddbmm(bias, x, weight)


@cache
def _is_faster() -> bool:
    """torch multiplies with Intel's MKL, which leaves AMD's wide vector units unused."""
    widest = _kernel.instruction_sets()[0]
    return (
        widest == "avx512" and torch.backends.mkl.is_available() and _kernel.build(widest).is_amd()
    )


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _multiply(x, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        wants_x, wants_weight, wants_bias = ctx.needs_input_grad
        d_x = None
        if wants_x:
            # The kernel copies its second operand to transpose it, so that is the smaller one.
            few_rows = x.shape[1] < x.shape[2]
            d_x = _multiply(weight, d_out.mT).mT if few_rows else _multiply(d_out, weight.mT)
            # One copy costs less than every later operation striding across it.
            d_x = d_x.contiguous()
        d_weight = _multiply(x.mT, d_out) if wants_weight else None
        return d_x, d_weight, d_out.sum(1, keepdim=True) if wants_bias else None


def _multiply(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    members, rows, depth = a.shape
    width = b.shape[2]
    _kernel.check(b, (members, depth, width), a.dtype)
    if bias is not None:
        _kernel.check(bias := bias.contiguous(), (members, 1, width), a.dtype)
    out = a.new_empty(members, rows, width)
    _kernel.build(_kernel.instruction_sets()[0]).multiply(
        (members, rows, depth, width),
        (a.data_ptr(), *a.stride()),
        (b.data_ptr(), *b.stride()),
        0 if bias is None else bias.data_ptr(),
        out.data_ptr(),
        a.element_size(),
        torch.get_num_threads(),
    )
    return out
