"""Refusing a job that cannot fit, before it starts."""

from contextlib import suppress
from pathlib import Path

import psutil

# Smaller jobs are not worth a look at the machine, which would slow the prediction of one row.
_ALWAYS_FITS = 2**28
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class TooLargeError(MemoryError, ValueError):
    """Handlers of bad input catch it, and so do those of NumPy's refusal to allocate."""


def memory_left() -> float:
    """Bytes that this process may still take, under the limits of a container or a shell."""
    process = psutil.Process()
    used, rooms = process.memory_info(), [psutil.virtual_memory().available]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            rooms.append(int(Path(path).read_text()) - used.rss)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        rooms.append(limit - used.vms)
    return max(0, min(rooms))


def check_fits(n_bytes: float, job: str, way_out: str) -> None:
    """``job`` is the subject of a sentence, and ``way_out`` a whole one."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (left := memory_left()):
        raise TooLargeError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and {left / 1e9:,.1f} GB are "
            f"free. {way_out}"
        )
