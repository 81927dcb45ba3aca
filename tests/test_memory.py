"""The limits of cgroups, from files laid out as the kernel's are."""

import pytest

from sklearn_multix import _memory

V2 = {
    "job/memory.max": "9000",
    "job/memory.current": "5000",
    "job/memory.stat": "anon 2000\nactive_file 1000\ninactive_file 2000",
    "job/step/memory.max": "max",
    "job/step/task/memory.max": "8000",
    "job/step/task/memory.current": "100",
    "other/memory.max": "1",
}
V1 = {
    "memory/memory.limit_in_bytes": str(2**63 - 4096),
    "memory/job/memory.limit_in_bytes": "9000",
    "memory/job/memory.usage_in_bytes": "5000",
    "memory/job/memory.stat": "inactive_file 5\ntotal_inactive_file 3000",
}
# Docker names the host's path, and mounts only the container's own group.
CONTAINER = {"memory.max": "9000", "memory.current": "2000"}


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step/task\n", V2),
        ("5:cpu,cpuacct:/other\n4:blkio,memory:/job/step\n0::/\n", V1),
        ("0::/docker/a:b\n", CONTAINER),
    ],
)
def test_the_tightest_cgroup_above_the_process_counts(tmp_path, monkeypatch, membership, files):
    for name, text in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(_memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(_memory, "_CGROUPS", tmp_path)
    assert _memory.memory_left() == 7000
