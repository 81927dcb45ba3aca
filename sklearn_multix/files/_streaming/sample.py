"""A fair sample of a file to stream, which settles how all its rows are read."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

from ...datasets._footprint import footprint
from ...datasets._load import load_all_like, load_chunks, load_sample
from ...datasets._preprocessing import string_columns
from .._core import would_score_sparsely
from .._training import TrainingFile, log

_FEWEST_ROWS, _MOST_ROWS = 500, 20_000
# What a chunk may take in training, and what a number, a character or a label then takes.
_CHUNK_BYTES, _BYTES_PER_CELL = 2**28, 40
# In place of its many labels, a row may have a few candidates and the evidence for them.
_CANDIDATE_CELLS = 200


class Sample:
    """A random sample of a file to stream.

    ``rows`` are some of the file's ``n_rows``, each of which takes about ``bytes_per_row``.
    """

    def __init__(self, file: TrainingFile, network: BaseEstimator, seed: int) -> None:
        log.info(f"Sampling {file.path}")
        n_bytes, n_lines = footprint(file.path, file.format or "")
        size = _rows_in_a_chunk(_BYTES_PER_CELL / 4 * n_bytes / max(n_lines, 1))
        # The same size and seed draw the same rows.
        groups = file.groups and load_sample(file.path, size, seed, **file.group_options)[0]
        rows, self.n_rows = load_sample(file.path, size, seed, **file.load_options)
        rows.groups = groups.data.iloc[:, 0].to_numpy() if groups else None
        file.check(rows)
        self.file, self.rows = file, rows

        may_be_sparse = rows.target_type == "multilabel" and file.hierarchy in (None, "none")
        self.is_sparse = may_be_sparse and would_score_sparsely(network, rows.target, self.n_rows)
        X, n_labels = rows.data, _CANDIDATE_CELLS if self.is_sparse else len(rows.label_names)
        characters = sum(X[column].str.len().sum() for column in string_columns(X)[0])
        cells = ((X.nnz if sparse.issparse(X) else X.size) + characters) / X.shape[0]
        self.bytes_per_row = _BYTES_PER_CELL * (cells + n_labels)
        self.chunk_rows = _rows_in_a_chunk(self.bytes_per_row)

    def all_rows(self) -> Iterator[tuple[int, Bunch]]:
        """Yield each chunk of the file, after the number of rows before it."""
        file, start = self.file, 0
        columns = load_chunks(file.path, **file.group_options) if file.groups else ()
        groups = chain.from_iterable(column.data.iloc[:, 0] for column in columns)
        for chunk in load_all_like(file.path, self.rows, self.chunk_rows, **file.load_options):
            size, chunk.groups = chunk.data.shape[0], None
            if file.groups:
                chunk.groups = file.checked_groups(
                    ({g} for g in islice(groups, size)), "row", start
                )
            yield start, chunk
            start += size


def _rows_in_a_chunk(bytes_per_row: float) -> int:
    return int(np.clip(_CHUNK_BYTES / max(bytes_per_row, 1), _FEWEST_ROWS, _MOST_ROWS))
