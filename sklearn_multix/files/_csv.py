"""Writing results as CSV."""

import csv
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._atomic import atomic_path
from ..datasets._sheets import NUMBER
from ._schema import PathLike

Table = dict[str, Any]
"""Columns of one length, by name."""


def joined(left: Table, right: Table) -> Table:
    if twice := left.keys() & right.keys():
        raise ValueError(f"The results have a column {min(twice)!r} too. Rename the file's.")
    return left | right


def write_csv(tables: Iterable[Table], path: PathLike | None = None) -> None:
    """Write tables with the same columns, such as those of :func:`predict_file`, as one CSV file.

    Text that a spreadsheet would run as a formula, such as ``=1+1``, follows an apostrophe.

    Parameters
    ----------
    tables : iterable of dict
        Each maps a column's name to its values.
    path : str or path, default=None
        The file, which is replaced only on success. By default the rows go to stdout.
    """
    if path is None:
        return _write(tables, sys.stdout)
    target = Path(path).expanduser()
    with atomic_path(target) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        _write(tables, stream)


def _write(tables: Iterable[Table], stream: IO[str]) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    for index, table in enumerate(tables):
        if index == 0:
            writer.writerow(map(_as_text, table))
        writer.writerows(map(_as_text, row) for row in zip(*table.values(), strict=True))


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str) or re.fullmatch(NUMBER, cell):
        return float(cell) if isinstance(cell, np.floating) else cell
    # The csv module would leave a lone carriage return unquoted, and it would start a new row.
    cell = re.sub(r"\r\n?", "\n", cell)
    return f"'{cell}" if re.match(r"\t|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]", cell) else cell
