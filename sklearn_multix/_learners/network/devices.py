"""The ``device`` parameter, and torch's global modes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

_CPU_BUDGET = 2**28


def choose_device(device: str | torch.device, *, required: bool) -> torch.device:
    """Resolve "auto". An absent device is an error if ``required``, and otherwise the CPU."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
    except RuntimeError:
        chosen = None
    if chosen is None or chosen.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {device!r}.")
    if chosen.type == "cpu" or (chosen.index or 0) < torch.cuda.device_count():
        return chosen
    if required:
        raise ValueError(f"device={device!r}, but torch finds no such GPU. Use device='auto'.")
    return torch.device("cpu")


def data_budget(device: torch.device) -> int:
    """Return how many bytes of scaled features may stay on the device for a whole fit."""
    return torch.cuda.mem_get_info(device)[0] // 3 if device.type == "cuda" else _CPU_BUDGET


def send(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy an array to the device, without waiting for the work that is queued there."""
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    if device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


@contextmanager
def standard_modes() -> Iterator[None]:
    """Set aside the caller's ``no_grad``, inference mode, autocast and default device."""
    with torch.inference_mode(False), torch.enable_grad(), ExitStack() as modes:
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            modes.enter_context(torch.autocast(kind, enabled=False))
        # Only if needed, because a device context slows every operation.
        if torch.get_default_device().type != "cpu":
            modes.enter_context(torch.device("cpu"))
        yield
