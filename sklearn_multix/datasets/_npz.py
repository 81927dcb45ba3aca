"""NumPy archives: ``X`` or its CSR parts, ``Y`` or ``y``, and sizes of bags or views."""

import math
import zipfile
from itertools import pairwise
from typing import IO, Any

import numpy as np
from scipy import sparse

from .._data.bags import offsets_of
from ._arrays import as_features, check_sparse, is_numeric, view_slices
from ._columns import find_columns, listed
from ._declared import declared_array
from ._source import FileError, Source, check_size, unreadable_as
from ._targets import numeric_target

_CSR_PARTS = ("X_data", "X_indices", "X_indptr", "X_shape")


def read_npz(source: Source) -> dict[str, Any]:
    with source.open_bytes() as file, unreadable_as("a NumPy .npz archive"):
        arrays = _read_arrays(file)
        if "X" not in arrays and all(part in arrays for part in _CSR_PARTS):
            *parts, shape = (arrays[part] for part in _CSR_PARTS)
            arrays["X"] = check_sparse(sparse.csr_matrix(tuple(parts), shape=tuple(shape)))
        if all(f"Y_{part}" in arrays for part in ("indices", "indptr", "shape")):
            ones = arrays.get("Y_data", np.ones(len(arrays["Y_indices"]), dtype=np.int8))
            parts = [ones, arrays["Y_indices"], arrays["Y_indptr"]]
            Y = check_sparse(sparse.csr_matrix(tuple(parts), shape=tuple(arrays["Y_shape"])))
            arrays.setdefault("Y", Y)
    if "X" not in arrays:
        raise FileError(
            f"The features must be in X, or in {', '.join(_CSR_PARTS)}. The archive holds "
            f"{listed(list(arrays))}."
        )
    X = as_features(arrays["X"], "X")
    names = _names(arrays, "feature_names", X.shape[1])
    views = None
    by_position = source.like is not None and isinstance(names, range)
    if source.features is not None and source.features != names and not by_position:
        if isinstance(names, range):
            raise FileError("The archive has no feature_names to choose features= from.")
        columns = find_columns(names, source.features, "features")
        X, names = X[:, columns], [names[column] for column in columns]
    elif "view_sizes" in arrays:
        widths = _sizes(arrays, "view_sizes", X.shape[1], "columns")
        named = "view_names" in arrays
        views = view_slices(widths, _names(arrays, "view_names", len(widths)) if named else None)
    n_samples = X.shape[0]
    if "bag_sizes" in arrays:
        sizes = _sizes(arrays, "bag_sizes", n_samples, "rows")
        X, n_samples = [X[start:end] for start, end in pairwise(offsets_of(sizes))], len(sizes)
    found = {"data": X, "feature_names": names, "views": views}
    if "is_test" in arrays:
        found["is_test"] = _vector(arrays, "is_test", n_samples).astype(bool)
    if source.unlabelled:
        return found
    found |= _target(arrays, source, n_samples)
    if "parents" in arrays:
        found["hierarchy"] = _hierarchy(arrays["parents"], found["label_names"])
    return found


def _hierarchy(edges: np.ndarray, names: Any) -> dict[Any, Any] | None:
    """Return each label's parent in a tree, or its list of parents in a graph."""
    is_table = edges.ndim == 2 and edges.shape[1] == 2 and edges.dtype.kind in "iu"
    if not is_table or ((edges < 0) | (edges >= len(names))).any():
        raise FileError(f"parents must hold rows of (child, parent), from 0 to {len(names) - 1}.")
    parents: dict[Any, list[Any]] = {}
    for child, parent in np.unique(edges, axis=0).tolist():
        parents.setdefault(names[child], []).append(names[parent])
    is_tree = all(len(above) == 1 for above in parents.values())
    return {child: above[0] if is_tree else above for child, above in parents.items()} or None


def _read_arrays(file: IO[bytes]) -> dict[str, Any]:
    arrays = {}
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                # NumPy allocates whatever the header declares before it reads any data.
                read_header = {(1, 0): np.lib.format.read_array_header_1_0}.get(
                    np.lib.format.read_magic(stream), np.lib.format.read_array_header_2_0
                )
                shape, _, dtype = read_header(stream)
                check_size(math.prod(shape), "cells")
                if dtype.hasobject:
                    raise FileError(
                        f"{member.filename} holds pickled objects, which could run code. Save "
                        "it as an array of numbers or of str."
                    )
                if math.prod(shape) * dtype.itemsize > member.file_size:
                    raise FileError(f"{member.filename} declares more than it holds: {shape}.")
                stream.seek(0)
                arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(stream)
    return arrays


def _vector(arrays: dict[str, Any], key: str, length: int) -> np.ndarray:
    if arrays[key].shape != (length,):
        raise FileError(f"{key} has shape {arrays[key].shape}, but needs {length} entries.")
    return arrays[key]


def _names(arrays: dict[str, Any], key: str, length: int) -> Any:
    return _vector(arrays, key, length).astype(str).tolist() if key in arrays else range(length)


def _sizes(arrays: dict[str, Any], key: str, total: int, unit: str) -> list[int]:
    sizes = arrays[key]
    whole = sizes.ndim == 1 and sizes.dtype.kind in "iu"
    if not whole or (sizes <= 0).any() or sum(sizes.tolist()) != total:
        raise FileError(f"{key} must be positive integers that add up to X's {total} {unit}.")
    return sizes.tolist()


def _target(arrays: dict[str, Any], source: Source, n_samples: int) -> dict[str, Any]:
    key = source.labels or ("Y" if "Y" in arrays else "y")
    if not isinstance(key, str) or key not in arrays:
        raise FileError(
            f"Set labels= to the array that holds the labels, one of {listed(list(arrays))}."
        )
    Y = arrays[key]
    usable = (Y.ndim == 2 and is_numeric(Y)) or (Y.ndim == 1 and Y.dtype.kind in "biufU")
    if not usable or Y.shape[0] != n_samples or 0 in Y.shape:
        raise FileError(
            f"{key} has shape {Y.shape} and type {Y.dtype}, but must hold a class or a row of "
            f"numbers for each of the {n_samples} samples."
        )
    names = [key] if Y.ndim == 1 else _names(arrays, "label_names", Y.shape[1])
    if source.declared:
        return declared_array(Y, source, names)
    return numeric_target(Y, source) | {"label_names": names}
