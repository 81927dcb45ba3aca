"""Reading a command's input, and checking its output before any long work."""

import os
import sys
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from ..datasets import load
from ..datasets._load import format_of

TABLES = ("csv", "excel", "parquet")
_LAYOUT_OPTIONS = ("format", "separator", "header", "encoding", "sheet")


def load_as_written(file: Path, options: dict[str, Any], names: list[str], bag_id: Any) -> Any:
    """Some columns as strings: a DataFrame, or one a bag."""
    layout = {key: options[key] for key in _LAYOUT_OPTIONS if key in options}
    if file_format(file, options) in TABLES:
        # No number is read, so the decimal mark needs no guessing.
        layout["decimal"] = "."
    return load(file, [], features=names, text=names, bag_id=bag_id, **layout).data


def file_format(file: Path, options: dict[str, Any]) -> str | None:
    return options.get("format") or format_of(file)


def view_widths(dataset: Bunch) -> list[int]:
    return [view.stop - view.start for view in (dataset.views or {}).values()]


def check_output(path: Path, *inputs: Path) -> None:
    # The finished file is renamed into place, which would replace a pipe or a device.
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder, pipe or device. Give the name of a file to write.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError(f"{path} cannot be written: its folder is missing or read-only.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"{path} is also an input, and would be lost. Write to another file.")


def progress(message: str, quiet: bool) -> None:
    if not quiet:
        print(message, file=sys.stderr, flush=True)
