"""The optional compiled kernel: which of its builds runs, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from types import ModuleType

import torch
from torch import Tensor

LANES = {"avx512": 16, "avx2": 8, "portable": 4}
_RUNNABLE = {"AVX512": ("avx512", "avx2", "portable"), "AVX2": ("avx2", "portable")}
# As in _columns_module.cpp.
_INTERFACE = 3
# Below this many multiplications a member, bfloat16 saves too little to be worth its rounding.
_SMALLEST_ROUNDED = 2_000_000

_may_round = ContextVar("may_round", default=False)


@cache
def instruction_sets() -> tuple[str, ...]:
    """Return the builds of the kernel that load and that this processor can run, widest first."""
    if os.environ.get("SKLEARN_MULTIX_KERNEL") == "0":
        return ()
    runnable = _RUNNABLE.get(torch.backends.cpu.get_cpu_capability(), ("portable",))
    return tuple(filter(_loads, runnable))


def _loads(name: str) -> bool:
    try:
        module = build(name)
    except ImportError:
        return False
    # One left over from other sources would misread the addresses that it is given.
    return getattr(module, "interface", int)() == _INTERFACE and module.is_runnable()


@cache
def build(name: str) -> ModuleType:
    return import_module(f"{__package__}._columns_{name}")


def uses_bfloat16() -> bool:
    """Return whether to use bfloat16, which only on AMD is twice as fast as single precision."""
    return (
        os.environ.get("SKLEARN_MULTIX_BFLOAT16") != "0"
        and "avx512" in instruction_sets()
        and _has_bfloat16()
    )


@cache
def _has_bfloat16() -> bool:
    return _loads("bfloat16") and build("bfloat16").is_amd()


@contextmanager
def mixed_precision(enabled: bool = True) -> Iterator[None]:
    """Let large products, and their gradients, round their factors to bfloat16."""
    token = _may_round.set(enabled and uses_bfloat16())
    try:
        yield
    finally:
        _may_round.reset(token)


def in_precision(instruction_set: str, like: Tensor, n_multiplications: int) -> str:
    """Return the build for a job: that of the instruction set, or its twin in bfloat16."""
    is_worth_it = _may_round.get() and n_multiplications >= _SMALLEST_ROUNDED
    rounds = is_worth_it and instruction_set == "avx512" and like.dtype == torch.float32
    return "bfloat16" if rounds else instruction_set


def supports(tensor: Tensor) -> bool:
    return (
        tensor.is_cpu
        and tensor.dtype in (torch.float32, torch.float64)
        and tensor.numel() > 0
        and bool(instruction_sets())
    )


def check(tensor: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> None:
    """Refuse a wrong shape or type, since the kernel trusts its addresses."""
    if (tensor.shape, tensor.dtype, tensor.is_cpu) != (shape, dtype, True):
        raise ValueError(f"Expected {dtype} {shape}; got {tensor.dtype} {tuple(tensor.shape)}.")
