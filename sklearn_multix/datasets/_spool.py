"""Rows that wait on disk, and a shuffle of them in constant memory."""

import math
import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._duck import by_position, is_pandas
from .._optional import require

# More would mean more open files, and pieces too small to be worth pickling.
_MOST_PILES = 32


class Chunk(NamedTuple):
    """Each part is an array, a CSR matrix or a DataFrame."""

    X: Any
    y: Any

    @property
    def n_rows(self) -> int:
        return self.X.shape[0]

    def take(self, rows: np.ndarray) -> "Chunk":
        return Chunk(*(by_position(part)[rows] for part in self))


class Spool:
    """A list of chunks in a file without a name, which not even a killed process leaves behind."""

    def __init__(self, folder: Path) -> None:
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        self.folder = folder
        self._starts = [0]
        self.n_rows = 0

    def append(self, chunk: Chunk) -> None:
        self._file.seek(self._starts[-1])
        pickle.dump(chunk, self._file, pickle.HIGHEST_PROTOCOL)
        self._starts.append(self._file.tell())
        self.n_rows += chunk.n_rows

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> Chunk:
        self._file.seek(self._starts[index])
        return pickle.load(self._file)

    def __iter__(self) -> Iterator[Chunk]:
        return map(self.__getitem__, range(len(self)))

    def close(self) -> None:
        self._file.close()


def shuffled(
    chunks: Iterable[Chunk], n_rows: int, size: int, folder: Path, rng: np.random.Generator
) -> Iterator[Chunk]:
    """Yield the chunks' rows, up to ``n_rows``, again as random samples of at most ``size`` rows.

    Each row is dealt to a random pile on disk, and a pile that is too large is dealt again.
    """
    if n_rows <= size:
        if pieces := list(chunks):
            whole = joined(pieces)
            yield whole.take(rng.permutation(whole.n_rows))
        return
    with ExitStack() as stack:
        n_piles = _n_piles(n_rows, size)
        piles = [stack.enter_context(closing(Spool(folder))) for _ in range(n_piles)]
        for chunk in _regrouped(chunks, size // 2):
            dealt = rng.integers(n_piles, size=chunk.n_rows)
            for pile in np.unique(dealt):
                piles[pile].append(chunk.take(np.flatnonzero(dealt == pile)))
        for pile in piles:
            yield from shuffled(pile, pile.n_rows, size, folder, rng)
            pile.close()


def joined(chunks: Sequence[Chunk]) -> Chunk:
    return Chunk(*map(_stacked, zip(*chunks, strict=True)))


def widened(matrix: Any, width: int) -> Any:
    """Return a CSR matrix with further columns of 0."""
    parts = matrix.data, matrix.indices, matrix.indptr
    return sparse.csr_matrix(parts, shape=(matrix.shape[0], width))


def _stacked(parts: Sequence[Any]) -> Any:
    if sparse.issparse(parts[0]):
        width = max(part.shape[1] for part in parts)
        return sparse.vstack([widened(part, width) for part in parts], "csr")
    if is_pandas(parts[0]):
        return require("pandas", "pandas").concat(parts, ignore_index=True)
    return np.concatenate(parts)


def _n_piles(n_rows: int, size: int) -> int:
    """Return the piles of each round, which are enough that chance seldom makes one too large."""
    wanted = n_rows / (0.95 * size)
    return math.ceil(wanted ** (1 / math.ceil(math.log(wanted, _MOST_PILES))))


def _regrouped(chunks: Iterable[Chunk], least: int) -> Iterator[Chunk]:
    pieces, n_rows = [], 0
    for chunk in chunks:
        pieces.append(chunk)
        if (n_rows := n_rows + chunk.n_rows) >= least:
            yield joined(pieces)
            pieces, n_rows = [], 0
    if pieces:
        yield joined(pieces)
