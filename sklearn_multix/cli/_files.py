"""Reading a command's input, and checking its output before any long work."""

import hashlib
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._data.labels import UNKNOWN
from ..datasets._arff import mulan_file
from ..datasets._label_matrix import count
from ..datasets._load import format_of

TABLES = ("csv", "excel", "jsonl", "parquet")
_LAYOUT_OPTIONS = ("format", "separator", "quoting", "header", "encoding", "sheet")


def as_written(file: Path, options: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """The keywords of ``datasets.load`` that read some columns as strings."""
    layout = {key: options[key] for key in _LAYOUT_OPTIONS if key in options}
    if file_format(file, options) in TABLES:
        # No number is read, so the decimal mark needs no guessing.
        layout["decimal"] = "."
    return layout | {"features": names, "text": names}


def file_format(file: Path, options: dict[str, Any]) -> str | None:
    return options.get("format") or format_of(file, options.get("features"))


def known_cells(target: Any) -> np.ndarray:
    """Where a target of ``datasets.load`` is known: -1 may be a class, but is no label."""
    if hasattr(target, "notna"):
        return target.notna().to_numpy()
    if target.dtype.kind == "f":
        return ~np.isnan(target)
    # Classes are int64, and labels have the smallest type that can number them.
    are_labels = target.dtype.kind == "i" and target.dtype != np.int64
    return target != (UNKNOWN if are_labels else None)


def known_rows(target: Any) -> np.ndarray:
    """Which rows have a known cell."""
    if sparse.issparse(target):
        return count(target == UNKNOWN, axis=1) < target.shape[1]
    return count(known_cells(target).reshape(len(target), -1), axis=1) > 0


def view_widths(dataset: Bunch) -> list[int]:
    return [view.stop - view.start for view in (dataset.views or {}).values()]


def input_files(args: Namespace) -> list[Path]:
    """The data files that a command reads. A folder stands for the files in it."""
    named = (vars(args).get(key) for key in ("file", "background", "hierarchy", "labels"))
    paths = [Path(name).expanduser() for name in named if isinstance(name, str | Path) and name]
    paths += filter(None, [mulan_file(path) for path in paths[:1] if ".arff" in path.name.lower()])
    files = paths[:1] and paths[0].is_dir() and [*paths[0].rglob("*")]
    return [path for path in [*paths, *(files or ())] if os.path.isfile(path)]


def marks_of(file: Path) -> list[str]:
    """What recognises a data file later: its content, and its place in case it is edited."""
    place = hashlib.sha256(os.fsencode(file.resolve())).hexdigest()
    return [place, *filter(None, [fingerprint(file)])]


def check_no_training_file(path: Path | None, notes: dict[str, Any]) -> None:
    marks = {*notes.get("sources", ()), *notes.get("learned_from", ())}
    if path is not None and path.is_file() and marks.intersection(marks_of(path)):
        raise ValueError(
            f"The model was made from {path}, which would be lost. Write to another file."
        )


def check_output(path: Path, *inputs: Path) -> None:
    # The finished file is renamed into place, which would replace a pipe or a device.
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder, pipe or device. Give the name of a file to write.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError(f"{path} cannot be written: its folder is missing or read-only.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"{path} is also an input, and would be lost. Write to another file.")


def fingerprint(file: Path) -> str | None:
    """Tells a file that a model has learned from, under any name. A pipe or folder has none."""
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def progress(message: str, quiet: bool) -> None:
    if not quiet:
        print(message, file=sys.stderr, flush=True)
