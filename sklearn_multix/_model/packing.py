"""Long runs of names or positions as one JSON text, since skops writes a record for each item."""

import json
from typing import Any

import numpy as np

_MANY = 1000


def packed(state: dict[str, Any]) -> dict[str, Any]:
    texts = {
        name: (isinstance(value, np.ndarray), json.dumps(list(value)))
        for name, value in state.items()
        if _is_long_and_plain(value)
    }
    if not texts:
        return state
    return {name: value for name, value in state.items() if name not in texts} | {"_packed": texts}


def unpacked(state: dict[str, Any]) -> dict[str, Any]:
    for name, (is_array, text) in state.pop("_packed", {}).items():
        state[name] = np.array(json.loads(text), dtype=object) if is_array else json.loads(text)
    return state


def _is_long_and_plain(value: Any) -> bool:
    is_array = type(value) is np.ndarray and value.dtype == object and value.ndim == 1
    if not (is_array or type(value) is list) or len(value) <= _MANY:
        return False
    return all(item is None or isinstance(item, str | int) for item in value)
