"""Checks and names for the formats that store whole arrays."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .._data.bags import offsets_of
from ._source import FileError, check_size


def is_numeric(value: Any) -> bool:
    is_array = sparse.issparse(value) or isinstance(value, np.ndarray)
    return is_array and value.dtype.kind in "biuf"


def check_sparse(matrix: Any) -> Any:
    """Refuse indices out of bounds, which SciPy's compiled code would follow."""
    check_size(max(matrix.shape), "features")
    matrix.check_format(full_check=True)
    if (np.diff(matrix.indptr) < 0).any():
        raise ValueError("the sparse matrix's index pointers fall")
    return matrix


def as_features(X: Any, name: str) -> Any:
    """Return the features as an array or CSR matrix of floats."""
    if not is_numeric(X) or X.ndim != 2 or 0 in X.shape:
        raise FileError(f"{name!r} is not a matrix of numbers with rows and columns.")
    X = sparse.csr_matrix(X) if sparse.issparse(X) else np.ascontiguousarray(X)
    if np.isinf(X.data if sparse.issparse(X) else X).any():
        raise FileError(f"{name!r} holds an infinite value. Use NaN for a missing one.")
    return X if X.dtype in (np.float32, np.float64) else X.astype(np.float64)


def view_slices(widths: list[int], names: Iterable[str] | None = None) -> dict[str, slice]:
    names = (f"view_{index}" for index in range(len(widths))) if names is None else names
    bounds = pairwise(offsets_of(widths).tolist())
    return {name: slice(*bound) for name, bound in zip(names, bounds, strict=True)}
