"""Finished trials on disk, each under a digest of everything that decides its result."""

import io
import json
import pickle
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import joblib
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from .. import __version__
from .._atomic import atomic_path
from ._setup import code_name, package_version
from ._trial import Data, Trial

# Part of every key. Raise it when an outcome's fields, or their meaning, change.
_LAYOUT = 4


def entry_paths(folder: Any, trials: list[Trial]) -> list[Path | None]:
    """Return where each trial's outcome is kept, if it can be."""
    folder = Path(folder).expanduser()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    parts = {id(part): part for trial in trials for part in vars(trial).values()}
    digests = dict(zip(parts, map(_part_digest, parts.values()), strict=True))
    keys = ([digests[id(part)] for part in vars(trial).values()] for trial in trials)
    return [None if None in key else folder / f"{digest([_LAYOUT, key])}.json" for key in keys]


def read_outcome(path: Path) -> dict[str, Any] | None:
    """Read an entry. Return None if it is missing, or is not what was written under this name."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        entry = json.loads(path.read_bytes())
        if entry["checksum"] == _checksum(path, entry["outcome"]):
            return entry["outcome"]
    return None


def write_outcome(path: Path, outcome: dict[str, Any]) -> None:
    # An entry's notes may quote the data.
    with atomic_path(path, private=True) as partial:
        partial.write_text(json.dumps({"outcome": outcome, "checksum": _checksum(path, outcome)}))


def digest(value: Any) -> str:
    """Return a hash of the value's content that is the same in every process."""
    return joblib.hash(_without_flags(value), coerce_mmap=True)


def _checksum(path: Path, outcome: Any) -> str:
    return digest(path.name + json.dumps(outcome))


def _without_flags(value: Any) -> Any:
    """Return a sparse matrix's arrays, since the flags that SciPy sets would change its hash."""
    if sparse.issparse(value):
        matrix = value.tocsr()
        return matrix.shape, matrix.data, matrix.indices, matrix.indptr
    items = list(vars(value).values()) if isinstance(value, Data) else value
    return list(map(_without_flags, items)) if isinstance(items, list | tuple) else value


def _part_digest(part: Any) -> str | None:
    try:
        part = clone(part) if isinstance(part, BaseEstimator) else part
        return digest([_Libraries(part).versions, part])
    except (pickle.PicklingError, AttributeError, RuntimeError, TypeError) as error:
        warnings.warn(f"Fits with this {type(part).__name__} are not cached: {error}", stacklevel=6)
        return None


class _Libraries(pickle.Pickler):
    """The versions of the packages whose code a value holds, since a hash knows code by name."""

    def __init__(self, value: Any) -> None:
        super().__init__(io.BytesIO(), protocol=5, buffer_callback=lambda array: None)
        self.versions = {"sklearn_multix": __version__, "sklearn": sklearn.__version__}
        self.dump(value)

    def reducer_override(self, value: Any) -> Any:
        module = getattr(value, "__module__", None) if code_name(value) else None
        package = (module or "builtins").partition(".")[0]
        self.versions[package] = version = package_version(package)
        if package == "__main__" or not (version or package in sys.stdlib_module_names):
            raise pickle.PicklingError(
                f"an edit to {value.__qualname__} would go unnoticed. Define it at the top level "
                "of a module or package that has a __version__."
            )
        return NotImplemented
