"""Arrays that live in a file. Whatever is made of one, row by row, goes to a file as well."""

import mmap
import tempfile
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, Any

import numpy as np
from scipy import sparse

from .matrices import Array

_BLOCK_CELLS = 2**20
_SAMPLE_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 2**23, 2000, 50_000
_SCORED_CELLS, _FEWEST_SCORED, _MOST_SCORED = 2**18, 2000, 20_000


def is_mapped(X: Array) -> bool:
    """Return whether ``X`` is memory-mapped.

    What joblib mapped to share it with a worker does not count, or else ``n_jobs`` would change a
    model.
    """
    array = X.data if sparse.issparse(X) and X.format == "csr" else X
    while isinstance(array, np.ndarray):
        if "joblib_memmapping_folder" in str(getattr(array, "filename", "")):
            return False
        array = array.base
    return isinstance(array, mmap.mmap)


def cells_per_row(X: Array) -> int:
    """Return about how many values a row stores."""
    return (
        1 + X.nnz // max(X.shape[0], 1) if sparse.issparse(X) else max(1, X.size // max(len(X), 1))
    )


def row_slices(n_rows: int, cells: int) -> list[slice]:
    """Cut rows of so many ``cells`` into slices of a few megabytes."""
    step = max(1, _BLOCK_CELLS // max(cells, 1))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def row_blocks(X: Array) -> Iterator[Any]:
    return (X[rows] for rows in row_slices(X.shape[0], cells_per_row(X)))


def stored_values(X: Array) -> Iterator[np.ndarray]:
    """Return the stored values in blocks, without copying them."""
    return row_blocks(X.data if sparse.issparse(X) else X)


def rows_in_memory(cells: int) -> int:
    """Return how many rows of so many ``cells`` to give to a method that copies them."""
    return int(np.clip(_SAMPLE_CELLS // cells, _FEWEST_SAMPLED, _MOST_SAMPLED))


def rows_to_score(n_columns: int) -> int:
    """Return the most rows to hold out at once, since their scores stay in memory."""
    return int(np.clip(_SCORED_CELLS // n_columns, _FEWEST_SCORED, _MOST_SCORED))


def rowwise(function: Callable[..., Any], X: Array, *aligned: Any, cells: int = 0) -> Any:
    """Return ``function(X, *aligned)``, computed in blocks if ``X`` is memory-mapped.

    The function must give a matrix, or a tuple of them, in which each row depends on one row of
    ``X``.

    ``cells`` are those of a row of the result, if it has more than a row of ``X``.
    """
    slices = row_slices(X.shape[0], max(cells, cells_per_row(X))) if is_mapped(X) else []
    if len(slices) < 2:
        return function(X, *aligned)

    def of(rows: slice) -> Any:
        return function(X[rows], *(part[rows] for part in aligned))

    if isinstance(first := of(slices[0]), tuple):
        return tuple(in_file(of(rows)[at] for rows in slices) for at in range(len(first)))
    return in_file(chain([first], map(of, slices[1:])))


def mapped_like(X: Array, codes: Array) -> Any:
    """Move the codes of ``y`` to a file if ``X`` is in one, so that the targets follow them."""
    is_large = is_mapped(X) and not sparse.issparse(codes) and len(codes) > _MOST_SAMPLED
    return in_file(row_blocks(codes)) if is_large and not is_mapped(codes) else codes


def counted_rows(X: Array, counted: np.ndarray | None) -> Any:
    return X if counted is None else rowwise(lambda block, mask: block[mask], X, counted)


def in_file(blocks: Iterator[Any]) -> Any:
    """Stack dense or CSR blocks of rows in temporary files, which vanish with the result."""
    sizes = [[0]]
    with tempfile.TemporaryFile() as values, tempfile.TemporaryFile() as indices:
        for block in blocks:
            if sparse.issparse(block):
                index_type = np.int32 if block.shape[1] < 2**31 else np.int64
                _append(values, block.data)
                _append(indices, block.indices.astype(index_type, copy=False))
                sizes.append(np.diff(block.indptr))
            else:
                _append(values, block)
        if not sparse.issparse(block):
            return _mapped(values, block.dtype).reshape(-1, *block.shape[1:])
        offsets = np.concatenate(sizes).cumsum()
        # SciPy's constructor would copy the indices to give them the type of the offsets.
        stacked = type(block)((len(offsets) - 1, block.shape[1]), dtype=block.dtype)
        stacked.data, stacked.indices = _mapped(values, block.dtype), _mapped(indices, index_type)
    if offsets[-1] >= 2**31:
        stacked.indices = rowwise(lambda some: some.astype(np.int64), stacked.indices)
    stacked.indptr = offsets.astype(stacked.indices.dtype)
    return stacked


def _append(file: IO[bytes], array: np.ndarray) -> None:
    try:
        file.write(array.tobytes())
    except OSError as error:
        raise OSError(
            f"A working copy of a memory-mapped array does not fit in {tempfile.gettempdir()}: "
            f"{error}. Set TMPDIR to a folder with more room."
        ) from error


def _mapped(file: IO[bytes], dtype: Any) -> np.ndarray:
    """Map an open file as an array. joblib would try to reopen an ``np.memmap`` by a name that this
    file lacks.
    """
    file.flush()
    if file.tell() == 0:
        return np.empty(0, dtype)
    return np.ndarray(file.tell() // np.dtype(dtype).itemsize, dtype, mmap.mmap(file.fileno(), 0))
