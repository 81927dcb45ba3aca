"""The results that the manual shows, each kept with its command and the machine that ran it."""

import json
import os
import platform
import shlex
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from benchmarks.tables import markdown

RESULTS = Path(__file__).parent / "results"
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch")
_VECTORS = {"avx512_bf16": "AVX-512 and bfloat16", "avx512f": "AVX-512", "avx2": "AVX2"}


def record(name: str, table: pd.DataFrame, command: str) -> None:
    """Print a table, whose cells are formatted already, and keep it for ``benchmarks.page``."""
    print(markdown(table))
    result = {
        "command": f"python -m benchmarks.{command}",
        "machine": machine(),
        "versions": {library: version(library) for library in _LIBRARIES},
        "header": [table.index.name or "", *map(str, table.columns)],
        "rows": [[str(cell) for cell in row] for row in table.itertuples()],
    }
    RESULTS.mkdir(exist_ok=True)
    text = json.dumps(result, indent=1, ensure_ascii=False)
    (RESULTS / f"{name}.json").write_text(text + "\n", encoding="utf-8")


def as_typed() -> str:
    """The running command, with its arguments, for ``record``."""
    return shlex.join([Path(sys.argv[0]).stem, *sys.argv[1:]])


def machine() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    # Virtual machines give processors of different generations the same name.
    flags = {flag for line in lines if line.startswith("flags") for flag in line.split()}
    vectors = next((f" with {name}" for flag, name in _VECTORS.items() if flag in flags), "")
    return f"{next(names, platform.processor())}{vectors}, {os.cpu_count()} cores"
