"""Saving and loading models."""

import copy
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

from .. import __version__
from .._atomic import atomic_path
from .._duck import is_estimator, is_torch
from .._optional import require
from .._stored import is_stored
from .archive import pack, unpack
from .old_notes import upgrade_notes
from .old_steps import LAST_OLD_FORMAT, upgrade_steps
from .string_method import StringMethod
from .trust import untrusted


def save(model: Any, path: str | os.PathLike[str], *, trusted: Iterable[Any] = ()) -> None:
    """Save a model to a file that opens without running pickled code. Needs the "save" extra.

    The file is read back first, so a model that could not be loaded is refused now. A model holds
    some of its training data, so a new file is readable by its owner alone. An existing file is
    replaced only once the new one is complete, and keeps its owner, group and permissions.

    Parameters
    ----------
    model : estimator
        One of this package's or scikit-learn's, alone, in a Pipeline or in a search.
    path : str or path
        Where to write. The usual suffix is ``.multix``.
    trusted : list of classes, functions or their full names, default=()
        Other types in the model, such as LightGBM's or your own callback. :func:`load` needs
        the same list.

    Raises
    ------
    ValueError
        If the model holds a type that is not trusted, or something that cannot be saved.

    Notes
    -----
    A symlink to the file stays one, and a read-only file is an error.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_multix.baselines import BinaryRelevance
    >>> model = BinaryRelevance().fit([[0], [9]], [[1, 0], [0, 1]])
    >>> with TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/tags.multix")
    ...     load(f"{folder}/tags.multix").predict([[8]]).tolist()
    [[0, 1]]
    """
    write_model(model, path, trusted, notes={})


def load(path: str | os.PathLike[str], *, trusted: Iterable[Any] = ()) -> Any:
    """Load a model that :func:`save` wrote. Needs the "save" extra.

    Parameters
    ----------
    path : str or path
        The file.
    trusted : list of classes, functions or their full names, default=()
        Other types that the file may use. They can run any code, so list only what you know.

    Returns
    -------
    estimator

    Raises
    ------
    ValueError
        If the file is cut short, is not a saved model, comes from a newer release, uses a type
        that is not trusted, or would expand to over 250 times its size.
    """
    return read_model(path, trusted)[0]


def write_model(model: Any, path: Any, trusted: Iterable[Any], notes: dict[str, Any]) -> None:
    """Save a model as :func:`save` does, with JSON ``notes`` in the manifest."""
    if not is_estimator(model):
        raise TypeError(f"save takes (model, path), but the model is a {type(model).__name__}.")
    content = model_bytes(model, trusted, notes)
    with atomic_path(Path(path).expanduser(), private=True) as partial:
        partial.write_bytes(content)


def model_bytes(model: Any, trusted: Iterable[Any], notes: dict[str, Any]) -> bytes:
    """Return the content of a model's file, after checking that it loads."""
    skops = _skops()
    versions = {"sklearn-multix": __version__, "scikit-learn": sklearn.__version__}
    try:
        packed = pack(skops.dumps(_portable(model)), {"versions": versions, "notes": notes})
        content, _ = unpack(packed, "its file")
        needed = skops.get_untrusted_types(data=content)
    except Exception as error:
        raise _unsavable(f"{type(error).__name__}: {error}") from error
    if any(name.endswith(".<lambda>") for name in needed):
        raise _unsavable("it holds a lambda, which has no name to be found by")
    if foreign := untrusted(needed, trusted):
        raise ValueError(
            f"The model holds types that load would refuse. Pass trusted={foreign} to both save "
            "and load; or take them out, such as with set_params(callbacks=None); or use joblib."
        )
    try:
        skops.loads(content, trusted=needed)
    except Exception as error:
        raise _unsavable(f"it would not load again ({type(error).__name__}: {error})") from error
    return packed


def read_model(path: Any, trusted: Iterable[Any]) -> tuple[Any, dict[str, Any]]:
    """Open a model as :func:`load` does, and also return its notes."""
    _skops()
    return model_from_bytes(Path(path).expanduser().read_bytes(), path, trusted)


def model_from_bytes(
    packed: bytes, path: Any, trusted: Iterable[Any]
) -> tuple[Any, dict[str, Any]]:
    """Return a model and its notes. Errors name the ``path``."""
    skops = _skops()
    content, manifest = unpack(packed, path)
    try:
        needed = skops.get_untrusted_types(data=content)
        foreign = untrusted(needed, trusted)
        if not foreign:
            model, notes = skops.loads(content, trusted=needed), manifest.get("notes", {})
            if manifest["format"] <= LAST_OLD_FORMAT:
                model = upgrade_steps(model, from_command_line=bool(notes))
                model, notes = upgrade_notes(model, notes)
            return model, notes
    except Exception as error:
        raise ValueError(
            f"{path} is damaged, or needs a library that is missing or has changed. It was saved "
            f"with {manifest.get('versions')}. {type(error).__name__}: {error}"
        ) from error
    raise ValueError(
        f"{path} uses types that are not trusted, and could run any code. If you know them and "
        f"the file's author, pass trusted={foreign}."
    )


def _skops() -> ModuleType:
    # An extra's lower bound does not bind a skops that was installed by itself.
    version = require("skops", "save").__version__
    if tuple(map(int, version.split(".")[:2])) < (0, 15):
        raise ImportError(
            f"skops {version} trusts scikit-learn's trees, which are not safe to load from a "
            "stranger's file. Run: pip install 'skops>=0.15'"
        )
    return require("skops.io", "save")


def _unsavable(cause: str) -> ValueError:
    return ValueError(
        f"The model cannot be saved: {cause}. Define its functions and classes at the top level "
        "of a module and list them in trusted=, or take that part out of the model."
    )


def _portable(value: Any) -> Any:
    """Return a copy without what skops cannot store, or stores slowly. Arrays are shared."""
    if isinstance(value, BaseEstimator):
        clone = copy.copy(value)
        # Callbacks only watch a fit.
        vars(clone).pop("_skl_callbacks", None)
        vars(clone).update(_portable(vars(clone)))
        return clone
    if is_torch(value, "nn.Module"):
        from ..nn._portable import plain_module

        return plain_module(value)
    if StringMethod.stands_for(value):
        return StringMethod(value.__name__)
    if is_stored(value):
        return replace(value, **_portable(vars(value)))
    if type(value) in (list, tuple):
        return type(value)(map(_portable, value))
    if type(value) is dict:
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, slice):
        return slice(*map(_portable, (value.start, value.stop, value.step)))
    # skops gives every NumPy integer a file of its own, and a vocabulary holds 50,000.
    if isinstance(value, np.integer):
        return int(value)
    # Columns are often chosen with a pandas Index, and a list chooses the same.
    if type(value).__name__ in ("Index", "RangeIndex") and hasattr(value, "tolist"):
        return value.tolist()
    return value
