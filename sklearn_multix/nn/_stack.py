"""All the layers of a bundle of shared mini-columns as one call of the compiled kernel."""

import weakref
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from . import _kernel, _product
from ._bundle import Bundle, BundleLayer
from ._layers import Dropout

# A member's batch is cut for the threads of a laptop, but a slice must pay for reading the weights.
_SLICES, _FEWEST_ROWS = 8, 16
# Gates beyond this many bytes are worked out again in the backward pass, rather than kept.
_MOST_GATE_BYTES = 2**28

# The memory of each bundle's last step. Fresh pages would cost a third as much as the arithmetic.
_SPARE: weakref.WeakKeyDictionary[Bundle, list[np.ndarray]] = weakref.WeakKeyDictionary()


class _Sizes(NamedTuple):
    """As in _stack.hpp."""

    M: int
    B: int
    L: int
    D: int
    H: int
    S: int
    N: int
    slice_rows: int
    kept: int
    own_columns: bool


def can_fuse(bundle: Bundle, central: Tensor) -> bool:
    if torch.compiler.is_compiling():
        return False
    # The kernel multiplies blocks of rows, so it is the slower way to predict a single one.
    if central.shape[1] == 1 and not torch.is_grad_enabled():
        return False
    layers = bundle.steps()
    is_plain = bool(layers) and layers[0].shared and layers[0].pooling == "mean"
    return is_plain and bundle.halting is None and _kernel.supports(central)


def fused_bundle(
    bundle: Bundle, central: Tensor, start: Tensor, shift: Tensor, head: Tensor, drops: bool = True
) -> tuple[Tensor, Tensor]:
    """Run ``bundle`` and a linear head on each mini-column, with the same dropout draws::

        central, columns = bundle(central, relu(start + shift[:, :, None]), Grid())
        logits = (columns * head).sum(-1)

    The first and last states of the mini-columns never exist in memory.

    Parameters
    ----------
    central : (M, B, H)
    start, head : both (M, L, D), or both (M, B, L, D) if each row has columns of its own
    shift : (M, B, D)
    drops : whether the bundle's dropout acts

    Returns
    -------
    The top central state (M, B, H), and the logits (M, B, L).
    """
    H, D = central.shape[-1], shift.shape[-1]
    dropout = bundle.dropout if drops else Dropout(0, bundle.dropout.random)
    keep_in, central, keep_out = dropout.mask(shift), dropout(central), dropout.mask(shift)
    columns = [start, shift, keep_in, head, keep_out]
    layers = [_weights(layer) for layer in bundle.steps()[: len(bundle.layers)]]
    padded = D + -D % min(8, _kernel.LANES[_kernel.instruction_sets()[0]])
    name = next(name for name in _kernel.instruction_sets() if padded % _kernel.LANES[name] == 0)
    more_H, more_D = -H % _kernel.LANES[name], padded - D
    if more_H or more_D:
        # Units with zero weights stay zero, so padding to whole vectors changes nothing.
        central, columns = pad(central, (0, more_H)), [pad(part, (0, more_D)) for part in columns]
        layers = [_padded(layer, more_H, more_D) for layer in layers]
    joined = layers[0] if len(layers) == 1 else [torch.cat(p, 1) for p in zip(*layers, strict=True)]
    weights = [weight.to(central.dtype) for weight in joined]
    inputs = [part.contiguous() for part in (central, *columns, *weights)]
    n = _checked_sizes(inputs, bundle.n_steps, len(layers))
    build = _kernel.in_precision(name, central, n.B * n.S * 2 * (H * H + n.L * D * D))
    spare = _SPARE.setdefault(bundle, []) if n.kept > 1 else []
    top, logits = _Stack.apply(build, n, spare, *inputs)
    return dropout(top[..., :H] if more_H else top), logits


def _weights(layer: BundleLayer) -> list[Any]:
    central, broadcast = layer.central, layer.broadcast
    return [central.weight, central.bias, broadcast.weight, broadcast.bias, layer.column_weight]


def _padded(layer: list[Tensor], more_H: int, more_D: int) -> list[Tensor]:
    def widen(pairs: Tensor, more_rows: int, more_units: int) -> Tensor:
        return pad(pairs.unflatten(-1, (2, -1)), (0, more_units, 0, 0, 0, more_rows)).flatten(-2)

    U, U_bias, V, V_bias, W = layer
    from_central, from_mean = U.split([V.shape[1], W.shape[1]], dim=1)
    return [
        torch.cat([widen(from_central, more_H, more_H), widen(from_mean, more_D, more_H)], dim=1),
        widen(U_bias, 0, more_H),
        widen(V, more_H, more_D),
        widen(V_bias, 0, more_D),
        widen(W, more_D, more_D),
    ]


def _checked_sizes(inputs: list[Tensor], S: int, N: int) -> _Sizes:
    central, start = inputs[:2]
    (M, B, H), (L, D), own_columns = central.shape, start.shape[-2:], start.ndim == 4
    row, column = (M, B, D), (M, B, L, D) if own_columns else (M, L, D)
    weights = [(H + D, 2 * H), (1, 2 * H), (H, 2 * D), (1, 2 * D), (D, 2 * D)]
    shapes = [(M, B, H), column, row, row, column, row, *((M, N * i, o) for i, o in weights)]
    for part, shape in zip(inputs, shapes, strict=True):
        _kernel.check(part, shape, central.dtype)
    learns = torch.is_grad_enabled() and any(part.requires_grad for part in inputs)
    slice_rows = _FEWEST_ROWS * min(4, max(1, B // (_SLICES * _FEWEST_ROWS)))
    return _Sizes(M, B, L, D, H, S, N, slice_rows, S if learns else 1, own_columns)


class _Stack(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, build: str, n: _Sizes, spare: list[np.ndarray], *inputs: Tensor
    ) -> tuple[Tensor, Tensor]:
        like, rows, cells = inputs[0], n.M * n.kept * n.B, n.M * n.B * n.L * n.D
        states = cells * min(n.S - 1, max(1, n.kept - 1))
        keeps_gates = n.kept > 1 and states * like.element_size() <= _MOST_GATE_BYTES
        forward = [rows * (n.H + n.D), rows * n.H, rows * 2 * n.D, states, states * keeps_gates]
        backward = [rows * 2 * n.H, rows * 2 * n.D, cells * (n.kept > 1)]
        ctx.memory = _borrow(spare, ctx, like, forward + backward)
        top, logits = torch.empty_like(like), like.new_empty(n.M, n.B, n.L)
        _run(build, n, [*inputs, *ctx.memory[:5], top, logits])
        ctx.build, ctx.sizes = build, n
        ctx.save_for_backward(*inputs, top)
        return top, logits

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_top: Tensor, d_logits: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, top = ctx.saved_tensors
        n, (states, *_, d_z, d_drives, _) = ctx.sizes, ctx.memory
        slices = -(-n.B // n.slice_rows)
        d_inputs, d_shift = top.new_empty(n.M, n.B, n.H + n.D), top.new_empty(n.M, n.B, n.D)
        d_ends = top.new_empty(2, n.M, n.B if n.own_columns else slices, n.L, n.D)
        d_W = top.new_empty(n.M, slices, n.N * n.D, 2 * n.D)
        incoming = [d_top.contiguous(), d_logits.contiguous()]
        outgoing = [d_inputs, *ctx.memory[5:], *d_ends, d_shift, d_W]
        _run(ctx.build, n, [*inputs, *ctx.memory[:5], top, None, *incoming, *outgoing])
        d_start, d_head = d_ends if n.own_columns else d_ends.sum(2)

        # Tied layers take one product, over the rows of all their steps.
        states = states.view(n.M * n.N, -1, n.H + n.D).mT
        d_weights = []
        for x, d_out in ((states, d_z), (states[:, : n.H], d_drives)):
            d_out = d_out.view(len(x), x.shape[2], -1)
            d_weight = _product.multiply(ctx.build, x, d_out) if _product.is_faster() else x @ d_out
            d_weights += [part.view(n.M, -1, part.shape[-1]) for part in (d_weight, d_out.sum(1))]
        d_columns = d_start, d_shift, None, d_head, None
        return None, None, None, d_inputs[..., : n.H], *d_columns, *d_weights, d_W.sum(1)


def _borrow(
    spare: list[np.ndarray], borrower: Any, like: Tensor, sizes: list[int]
) -> tuple[Tensor, ...]:
    """Return flat tensors in one block of memory, which returns to ``spare`` when the borrower
    dies.
    """
    n_bytes = sum(sizes) * like.element_size()
    try:
        block = spare.pop()
    except IndexError:
        block = None
    if block is None or len(block) < n_bytes + 64:
        # NumPy asks for huge pages, and torch does not.
        block = np.empty(n_bytes + 64, np.uint8)
    weakref.finalize(borrower, spare.append, block)
    aligned = torch.from_numpy(block[-block.ctypes.data % 64 :][:n_bytes])
    return aligned.view(like.dtype).split(sizes)


def _run(build: str, n: _Sizes, arrays: list[Any]) -> None:
    addresses = [0 if array is None or not array.numel() else array.data_ptr() for array in arrays]
    _kernel.build(build).stack(n, addresses, arrays[0].element_size(), torch.get_num_threads())
