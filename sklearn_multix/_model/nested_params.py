"""Parameters that hold a dict, whose entries a search can set as ``name__key``."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import clone

from .._duck import is_estimator


def dict_params(name: str, entries: Any) -> dict[str, Any]:
    """Return each entry of a dict, and an estimator's own parameters, by their nested names."""
    params = {}
    for key, value in entries.items() if isinstance(entries, Mapping) else ():
        params[f"{name}__{key}"] = value
        if is_estimator(value):
            params |= {f"{name}__{key}__{own}": v for own, v in value.get_params().items()}
    return params


def with_entries(name: str, entries: Mapping[Any, Any], changes: dict[str, Any]) -> dict[Any, Any]:
    """Return a new dict with these changes, each of ``key`` or of ``key__parameter``."""
    entries, keys = dict(entries), {str(key): key for key in entries}
    for path, value in sorted(changes.items()):
        key, _, own = path.partition("__")
        if own and not is_estimator(entries.get(keys.get(key, key))):
            raise ValueError(f"{name}__{path} needs a transformer under {key!r} in {name}.")
        key = keys.get(key, key)
        entries[key] = clone(entries[key]).set_params(**{own: value}) if own else value
    return entries


def pop_nested(params: dict[str, Any], name: str) -> dict[str, Any]:
    """Take the parameters that start with ``name__`` out, and return them without that."""
    nested = [key for key in params if key.startswith(f"{name}__")]
    return {key.partition("__")[2]: params.pop(key) for key in nested}
