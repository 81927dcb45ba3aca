"""Writing a table of results, and saying which sample a line is about."""

import csv
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, Any

from sklearn.utils import Bunch

from .._atomic import atomic_path
from .._sklearn import num_samples
from ..datasets._load import load_chunks
from ..datasets._sheets import NUMBER
from ..datasets._source import rereadable
from ._files import TABLES, as_written, check_output, file_format, input_files
from ._saved import SavedModel

Rows = Iterator[list[Any]]
"""The header, and then the lines."""


def open_input(args: Namespace) -> AbstractContextManager[Path]:
    """Check ``--output``. With ``--keep`` the file is read twice, which a pipe does not allow."""
    if args.output is not None:
        check_output(args.output, args.model, *input_files(args))
    return rereadable(args.file) if args.keep else nullcontext(args.file)


def write_table(rows: Iterable[list[Any]], output: Path | None) -> None:
    if output is None:
        return _write_csv(sys.stdout, rows)
    with atomic_path(output) as path, path.open("w", encoding="utf-8", newline="") as stream:
        _write_csv(stream, rows)


def kept_columns(saved: SavedModel, file: Path, args: Namespace) -> Rows:
    options = saved.layout(file, args.options)
    if file_format(file, options) not in TABLES:
        raise ValueError("--keep copies columns of a CSV, Excel, JSON Lines or Parquet table.")
    chunks = load_chunks(file, [], **as_written(file, options, args.keep))
    first = next(chunks)
    yield first.feature_names
    yield from (row for chunk in chain([first], chunks) for row in chunk.data.to_numpy().tolist())


def bag_ids(dataset: Bunch, args: Namespace) -> Rows:
    if args.keep:
        raise ValueError("--keep copies rows, but the file holds bags. Their ids are written.")
    yield [dataset.options.get("bag_id", "bag")]
    yield from ([bag] for bag in dataset.bag_ids.tolist())


def sample_names(saved: SavedModel, file: Path, dataset: Bunch, args: Namespace) -> Rows:
    """A bag's id, the kept columns, or else the sample's number from 1."""
    if dataset.bag_ids is not None:
        return bag_ids(dataset, args)
    if args.keep:
        return kept_columns(saved, file, args)
    return ([cell] for cell in chain(["row"], range(1, num_samples(dataset.data) + 1)))


def side_by_side(*tables: Rows) -> Rows:
    yield joined(*map(next, tables))
    yield from ([*chain(*parts)] for parts in zip(*tables, strict=True))


def joined(*headers: list[str]) -> list[str]:
    names: list[str] = []
    for header in headers:
        if twice := {*names} & {*header}:
            raise ValueError(
                f"The results have a column {min(twice)!r} too. Rename the file's, or do not "
                "--keep it."
            )
        names += header
    return names


def _write_csv(stream: IO[str], rows: Iterable[list[Any]]) -> None:
    csv.writer(stream, lineterminator="\n").writerows(map(_as_text, row) for row in rows)


def _as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str) or re.fullmatch(NUMBER, cell):
        return cell
    # The csv module would leave a lone carriage return unquoted, and it would start a new row.
    cell = re.sub(r"\r\n?", "\n", cell)
    return f"'{cell}" if re.match(r"\t|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]", cell) else cell
