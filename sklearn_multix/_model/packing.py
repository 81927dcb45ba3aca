"""Large parts of a model's state, in forms that skops saves quickly.

It writes a record for each item of a list, and compresses a sparse matrix hard before the file is.
"""

import json
from typing import Any

import numpy as np
from scipy import sparse

_MANY_ITEMS, _MANY_CELLS, _MARK = 1000, 100_000, "_packed"


def packed(value: Any) -> Any:
    if type(value) is dict:
        return {key: packed(item) for key, item in value.items()}
    if type(value) is sparse.csr_array and value.nnz > _MANY_CELLS:
        return {
            _MARK: "csr",
            "parts": (value.data, value.indices, value.indptr),
            "shape": value.shape,
        }
    if _is_long_and_plain(value):
        return {_MARK: type(value).__name__, "text": json.dumps(list(value))}
    return value


def unpacked(value: Any) -> Any:
    if type(value) is not dict:
        return value
    if _MARK not in value:
        return {key: unpacked(item) for key, item in value.items()}
    if value[_MARK] == "csr":
        matrix = sparse.csr_array(value["parts"], shape=value["shape"])
        matrix.check_format()
        return matrix
    items = json.loads(value["text"])
    return items if value[_MARK] == "list" else np.array(items, dtype=object)


def _is_long_and_plain(value: Any) -> bool:
    is_array = type(value) is np.ndarray and value.dtype == object and value.ndim == 1
    if not (is_array or type(value) is list) or len(value) <= _MANY_ITEMS:
        return False
    return set(map(type, value)) <= {str, int, type(None)}
