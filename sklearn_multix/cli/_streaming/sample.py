"""A fair sample of a file to stream, which settles how all its rows are read."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from ..._data.sparse_labels import MANY_CELLS, suits_a_shortlist
from ..._data.targets import MULTILABEL
from ...datasets._columns import loosely
from ...datasets._footprint import footprint
from ...datasets._load import load_all_like, load_sample
from ...datasets._preprocessing import string_columns
from .._files import TABLES, file_format, progress
from .._training import check_groups, check_training_data

_FEWEST_ROWS, _MOST_ROWS = 500, 20_000
# What a chunk may take in training, and what a number, a character or a label then takes.
_CHUNK_BYTES, _BYTES_PER_CELL = 2**28, 40
# In place of its many labels, a row has the candidates of a shortlist and the evidence for them.
_SHORTLIST_CELLS = 200


@dataclass
class Sample:
    """``dataset`` is as the file was read, so it still has any column of groups."""

    file: Path
    args: Namespace
    dataset: Bunch
    n_rows: int
    may_shortlist: bool

    @classmethod
    def draw(cls, file: Path, args: Namespace, may_shortlist: bool) -> Self:
        progress(f"Sampling {args.file}", args.quiet)
        format = file_format(file, args.options)
        if args.groups is not None and format not in TABLES:
            raise ValueError("--groups names a column of a CSV, JSON Lines or Parquet file.")
        n_bytes, n_rows = footprint(file, format or "")
        size = _rows_in_a_chunk(_BYTES_PER_CELL / 4 * n_bytes / max(n_rows, 1))
        dataset, n_rows = load_sample(file, size, args.seed or 0, **_options(args))
        sample = cls(file, args, dataset, n_rows, may_shortlist)
        check_training_data(sample.rows, args)
        return sample

    @cached_property
    def rows(self) -> Bunch:
        return self._with_groups_apart(self.dataset)

    @cached_property
    def is_shortlisted(self) -> bool:
        """Whether a fit on all the rows would score only each row's candidate labels."""
        if not self.may_shortlist or self.dataset.target_type != MULTILABEL:
            return False
        Y = sparse.csr_array(self.dataset.target)
        # Just enough copies of these rows to count as large, where the labels are not few.
        n_rows = min(self.n_rows, 1 + MANY_CELLS // Y.shape[1], 10 * _MOST_ROWS)
        return suits_a_shortlist(Y[np.arange(n_rows) % Y.shape[0]])

    @cached_property
    def bytes_per_row(self) -> float:
        """In a fit, roughly."""
        X, n_labels = self.rows.data, len(self.dataset.label_names)
        characters = sum(X[column].str.len().sum() for column in string_columns(X)[0])
        cells = ((X.nnz if sparse.issparse(X) else X.size) + characters) / X.shape[0]
        return _BYTES_PER_CELL * (cells + (_SHORTLIST_CELLS if self.is_shortlisted else n_labels))

    @property
    def chunk_rows(self) -> int:
        return _rows_in_a_chunk(self.bytes_per_row)

    def all_rows(self) -> Iterator[tuple[int, Bunch]]:
        """Each chunk of the file, after the number of rows before it."""
        start = 0
        for chunk in load_all_like(self.file, self.dataset, self.chunk_rows, **_options(self.args)):
            chunk = self._with_groups_apart(chunk)
            if chunk.groups is not None:
                check_groups([{name} for name in chunk.groups], self.args.groups, "row", start + 1)
            yield start, chunk
            start += chunk.data.shape[0]

    def _with_groups_apart(self, dataset: Bunch) -> Bunch:
        dataset, wanted = Bunch(**dataset, groups=None), self.args.groups
        if wanted is None:
            return dataset
        texts = dataset.options.get("text", [])
        column = next((name for name in texts if loosely(name) == loosely(wanted)), None)
        if column is None:
            # It is a label, for which the sample is refused.
            return dataset
        if len(dataset.feature_names) == 1:
            raise ValueError(f"{self.args.file}: No column is left as a feature.")
        dataset.groups = dataset.data[column].to_numpy(object)
        dataset.data = dataset.data.drop(columns=column)
        dataset.feature_names = list(dataset.data.columns)
        dataset.options = dataset.options | {"text": [name for name in texts if name != column]}
        return dataset


def _options(args: Namespace) -> dict[str, Any]:
    """The groups are read as one more column of text, so that one pass reads everything."""
    options = dict(args.options)
    if args.groups is None:
        return options
    options.setdefault("text", [])
    for key in options.keys() & {"text", "features", "drop", "categories"}:
        others = [name for name in options[key] if loosely(name) != loosely(args.groups)]
        options[key] = [*others, args.groups] if key in ("text", "features") else others
    return options


def _rows_in_a_chunk(bytes_per_row: float) -> int:
    return int(np.clip(_CHUNK_BYTES / max(bytes_per_row, 1), _FEWEST_ROWS, _MOST_ROWS))
