"""The variables of a MATLAB file of any version, as arrays, sparse matrices and cells."""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from scipy import sparse
from scipy.io.matlab import matfile_version

from .._duck import has_shape
from .._optional import require
from ._arrays import check_sparse, is_numeric
from ._source import LIMITS, FileError, Source, check_size, unreadable_as

# Deflate, which MATLAB uses, cannot shrink anything by more than this.
_MAX_DEFLATE_RATIO = 1100

_LEAST_SECONDS = 30


def read_variables(source: Source) -> dict[str, Any]:
    """Return the variables that hold numbers, strings or cells.

    A struct's fields are named ``x.data``.
    """
    with source.open_bytes() as file, unreadable_as("a MATLAB file"):
        if matfile_version(file)[0] == 2:
            with require("h5py", "files").File(file, "r") as root:
                variables = {name: _from_hdf5(root[name]) for name in root if name[0] != "#"}
        else:
            variables = _loadmat(file)
        flat = (each for name, value in variables.items() for each in _fields(name, value))
        return {name: _checked(value) for name, value in flat}


def _fields(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield a variable, or each field of a struct. An array of structs gives columns of cells."""
    if is_cell(value) and value.size and all(map(_field_names, value.flat)):
        value = np.concatenate([struct.ravel() for struct in value.flat])
    if isinstance(value, dict):
        fields = value
    elif _field_names(value) and value.size == 1:
        fields = {field: value[field].flat[0] for field in _field_names(value)}
    else:
        fields = {field: np.asarray(value[field]).reshape(-1, 1) for field in _field_names(value)}
    for field, content in fields.items():
        yield from _fields(f"{name}.{field}", content)
    if is_numeric(value) or is_cell(value) or is_text(value):
        yield name, value


def _field_names(value: Any) -> tuple[str, ...]:
    return (value.dtype.names or ()) if isinstance(value, np.ndarray) else ()


def _loadmat(file: IO[bytes]) -> dict[str, Any]:
    script = Path(__file__).with_name("_loadmat_child.py")
    file.seek(0)
    content = file.read()
    # Some damage sends SciPy's reader round for ever. A sound file needs a small part of this.
    seconds = _LEAST_SECONDS + len(content) / 1e5
    command = [sys.executable, "-P", str(script), str(LIMITS["cells"])]
    try:
        child = subprocess.run(command, input=content, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise RuntimeError(f"SciPy's reader did not finish in {seconds:.0f} seconds") from None
    if child.returncode:
        complaint = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(complaint if child.returncode == 1 else "SciPy's reader crashed")
    return pickle.loads(child.stdout)


def _checked(value: Any) -> Any:
    for part in value.flat if is_cell(value) else [value]:
        if sparse.issparse(part) and part.format == "csc":
            check_sparse(part)
    return value


def _from_hdf5(node: Any, in_cell: bool = False) -> Any:
    if "MATLAB_sparse" in node.attrs:
        pointers = _read_dataset(node["jc"])
        shape = int(node.attrs["MATLAB_sparse"]), len(pointers) - 1
        if "data" not in node:
            return check_sparse(sparse.csc_matrix(shape))
        parts = _read_dataset(node["data"]), _read_dataset(node["ir"]), pointers
        return check_sparse(sparse.csc_matrix(parts, shape=shape))
    kind = node.attrs.get("MATLAB_class")
    if kind == b"struct" and not has_shape(node) and not in_cell:
        return {field: _from_hdf5(node[field]) for field in node}
    if not has_shape(node) or "MATLAB_empty" in node.attrs:
        return None
    if node.dtype == object and in_cell:
        return None
    # MATLAB stores by column, so HDF5 sees every array transposed.
    array = _read_dataset(node).T
    if kind == b"char":
        return np.array(["".join(map(chr, row)) for row in array.reshape(len(array), -1).tolist()])
    # A cell, or a field of an array of structs, holds references.
    if array.dtype == object:
        for index, reference in np.ndenumerate(array):
            array[index] = _from_hdf5(node.file[reference], in_cell=True)
    return array


def _read_dataset(node: Any) -> np.ndarray:
    check_size(node.size, "cells")
    if node.nbytes > _MAX_DEFLATE_RATIO * max(node.id.get_storage_size(), 1024):
        raise FileError(f"{node.name} declares more than it holds: {node.shape}.")
    return node[()]


def is_text(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "U"


def is_cell(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object
