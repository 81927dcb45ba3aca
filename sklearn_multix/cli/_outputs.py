"""Checks of a command's output, before any long work, so that no file is lost."""

import os
from pathlib import Path
from typing import Any

from ..files import FileModel

_LOST = "would be lost. Write to another file."


def check_output(path: Path, options: dict[str, Any]) -> None:
    """Refuse a path that cannot be written, or is one of the data files among the options."""
    # The finished file is renamed into place, which would replace a pipe or a device.
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder, pipe or device. Give the name of a file to write.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ValueError(f"{path} cannot be written: its folder is missing or read-only.")
    keys = "file", "background", "hierarchy", "labels", "label_descriptions"
    named = [*map(options.get, keys), *options.get("corrections", ())]
    inputs = [Path(name).expanduser() for name in named if name and isinstance(name, str | Path)]
    # A folder stands for the files in it.
    inputs += inputs[0].rglob("*") if inputs else ()
    if inputs and ".arff" in inputs[0].name.lower():
        # The labels of a Mulan file are listed beside it.
        inputs += inputs[0].parent.glob("*.[xX][mM][lL]")
    if path.exists() and any(os.path.isfile(file) and path.samefile(file) for file in inputs):
        raise ValueError(f"{path} is also an input, and {_LOST}")


def check_model_survives(path: Path, model: FileModel, model_path: Path, command: str) -> None:
    """Refuse to replace a file that the model was made from, or the model with a lesser one."""
    if model.schema.is_source(path):
        raise ValueError(f"The model was made from {path}, which {_LOST}")
    if path.exists() and path.samefile(model_path.expanduser()):
        if command not in ("guarantee", "update"):
            raise ValueError(f"{path} is the model, and {_LOST}")
        if command == "update" and model.guarantee is not None:
            raise ValueError(f"An update ends the guarantee of {path}, which {_LOST}")
