"""Refusing a job that cannot fit, before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# Smaller jobs are not worth a look at the machine, which would slow the prediction of one row.
_ALWAYS_FITS = 2**28
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which version 2 leaves blank: the files of the limit and of the use, and the prefix
# of the statistics that include the groups below.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


class TooLargeError(MemoryError, ValueError):
    """Handlers of bad input catch it, and so do those of NumPy's refusal to allocate."""


def memory_left() -> float:
    """Return the bytes that this process may still take, under its cgroups' and shell's limits."""
    import psutil  # A server of ONNX files needs it only for a job this large.

    process = psutil.Process()
    used, rooms = process.memory_info(), [psutil.virtual_memory().available]
    rooms += _cgroup_rooms(used.rss)
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        rooms.append(limit - used.vms)
    return max(0, min(rooms))


def _cgroup_rooms(own_bytes: int) -> Iterator[int]:
    """Yield the bytes left under each limit, from this process's cgroup up to the root."""
    groups = dict.fromkeys(_CGROUP_FILES, "/")
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), group)
    for controller, (limit_file, use_file, prefix) in _CGROUP_FILES.items():
        own = Path(groups[controller].lstrip("/"))
        for folder in (_CGROUPS / controller / group for group in (own, *own.parents)):
            used = own_bytes
            with suppress(OSError, ValueError):
                used = int((folder / use_file).read_text())
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                # The kernel drops cached files before it kills a process.
                used -= sum(int(stats.get(f"{prefix}{k}_file", 0)) for k in ("active", "inactive"))
            # A group without a limit has no such file, or "max" in it.
            with suppress(OSError, ValueError):
                yield int((folder / limit_file).read_text()) - used


def check_fits(n_bytes: float, job: str, way_out: str) -> None:
    """Refuse a job that needs more memory than is free.

    In the message, ``job`` is the subject of a sentence, and ``way_out`` is a whole one.
    """
    if n_bytes > _ALWAYS_FITS and n_bytes > (left := memory_left()):
        raise TooLargeError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and {left / 1e9:,.1f} GB are "
            f"free. {way_out}"
        )
