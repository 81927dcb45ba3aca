"""A bag that stays in its file until its instances are needed."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np

from .._duck import as_numpy, has_shape
from .._optional import require

SUFFIXES = (".npy", ".h5", ".hdf5", ".pt")
# The names that slide pipelines give to the instances, and to their places.
_FEATURES, _COORDINATES = "features", "coords"


@dataclass(frozen=True)
class BagFile:
    """The array called ``key`` in a file. NumPy reads it when it converts the bag."""

    path: Path
    key: str | None
    shape: tuple[int, ...]

    @classmethod
    def open(cls, path: Path, key: str | None) -> "BagFile":
        shape = tuple(_read(path, key, whole=False))
        if len(shape) < 2 or shape[0] == 0:
            raise ValueError(f"its array has shape {shape}, and not (instances, features)")
        return cls(path, key, shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def coordinates(self) -> np.ndarray:
        """The place of each instance, from the array "coords" of the same file."""
        return _read(self.path, _COORDINATES, whole=True)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(np.asarray(self))

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(_read(self.path, self.key, whole=True), dtype)


def _read(path: Path, key: str | None, *, whole: bool) -> Any:
    """Return the array, or only its shape. No pickled code is run."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise ValueError(f"its suffix is none of {', '.join(SUFFIXES)}")
    if suffix in (".h5", ".hdf5"):
        with require("h5py", "files").File(path, "r") as file:
            array = _chosen(dict(file), key)
            return array[()] if whole else array.shape
    if suffix == ".npy":
        array = _chosen({_FEATURES: np.load(path, mmap_mode="r", allow_pickle=False)}, key)
        return np.array(array) if whole else array.shape
    import torch

    try:
        found = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except UnpicklingError:
        raise ValueError(
            "it holds more than tensors, and loading that could run any code"
        ) from None
    array = _chosen(found if isinstance(found, dict) else {_FEATURES: found}, key)
    return as_numpy(array.clone()) if whole else array.shape


def _chosen(entries: dict[str, Any], key: str | None) -> Any:
    arrays = {name: entry for name, entry in entries.items() if has_shape(entry)}
    others = [name for name in arrays if name != _COORDINATES]
    key = key or (others[0] if len(others) == 1 else _FEATURES)
    if key not in arrays:
        raise ValueError(f"it has no array called {key!r}, only {list(arrays)}")
    return arrays[key]
