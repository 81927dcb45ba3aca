"""Fitted state as plain dicts and arrays, so that a model file never names a private class."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from scipy import sparse

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, Callable[..., Any]] = {}
_KINDS: dict[type, str] = {}
_MANY_ITEMS, _MANY_CELLS = 1000, 100_000


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def stored(kind: str) -> Callable[[Class], Class]:
    """Make a class a frozen dataclass that is saved as ``{"_kind": kind, **its fields}``.

    The kind and the names of the fields are part of the file format, so changing either takes a
    migration. A field with ``repr=False`` is a cache, and is not saved.
    """

    def register(cls: Class) -> Class:
        made: Any = dataclass(frozen=True, eq=False, repr=False)(cls)
        _CLASSES[kind], _KINDS[made] = made, kind
        return made

    return register


def restores(kind: str) -> Callable[[Any], Any]:
    """Register a function that rebuilds another library's object from a dict of this kind."""
    return lambda function: _CLASSES.setdefault(kind, function)


def is_stored(value: Any) -> bool:
    return type(value) in _KINDS


def to_plain(value: Any) -> Any:
    """Replace each stored object with a dict, and pack what skops would save slowly."""
    if is_stored(value):
        own = {f.name: to_plain(vars(value)[f.name]) for f in fields(value) if f.repr}
        return {"_kind": _KINDS[type(value)], **own}
    if type(value) is dict:
        return {key: to_plain(item) for key, item in value.items()}
    # skops compresses a sparse matrix hard, and writes a record for each item of a list.
    if type(value) is sparse.csr_array and value.nnz > _MANY_CELLS:
        parts = value.data, value.indices, value.indptr
        return {"_packed": "csr", "parts": parts, "shape": value.shape}
    if _is_long_and_plain(value):
        return {"_packed": type(value).__name__, "text": json.dumps(list(value))}
    return type(value)(map(to_plain, value)) if type(value) in (list, tuple) else value


def from_plain(value: Any) -> Any:
    """Invert :func:`to_plain`."""
    if type(value) is not dict:
        return type(value)(map(from_plain, value)) if type(value) in (list, tuple) else value
    if value.get("_packed") == "csr":
        matrix = sparse.csr_array(value["parts"], shape=value["shape"])
        matrix.check_format()
        return matrix
    if "_packed" in value:
        items = json.loads(value["text"])
        return items if value["_packed"] == "list" else np.array(items, dtype=object)
    own = {key: from_plain(item) for key, item in value.items()}
    if (kind := own.pop("_kind", None)) is None:
        return own
    if kind not in _CLASSES:
        raise ValueError(f"The model has a part of kind {kind!r}. Import its definition first.")
    return _CLASSES[kind](**own)


def _is_long_and_plain(value: Any) -> bool:
    is_array = type(value) is np.ndarray and value.dtype == object and value.ndim == 1
    if not (is_array or type(value) is list) or len(value) <= _MANY_ITEMS:
        return False
    return set(map(type, value)) <= {str, int, type(None)}
