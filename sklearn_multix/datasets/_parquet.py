"""Parquet: one file, or a directory of parts, which may be partitioned as ``key=value``."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from .._optional import require
from ._cells import objects
from ._sheets import Sheet, as_array, unique_names
from ._source import FileError, Source, check_size, open_bytes, unreadable_as


def read_parquet(source: Source) -> Iterator[Sheet]:
    require("pandas", "pandas")
    arrow, n_rows = require("pyarrow", "files"), 0
    with unreadable_as("a Parquet file"):
        parts = _parts(source.path)
        # Parts may differ in their columns, or in the type of one that is blank in some.
        empties = []
        for part in parts:
            with _open(source.path, part) as file:
                n_rows += file.metadata.num_rows
                if not source.rows:
                    check_size(n_rows, "rows")
                    check_size(n_rows * file.metadata.num_columns, "cells")
                empties.append(_completed(file.schema_arrow.empty_table(), part, source, 0))
        if not n_rows:
            raise FileError("There are no rows.")
        empty = arrow.concat_tables(empties, promote_options="permissive")
    tables = _tables(source, parts)
    numbers = source.draw.among(n_rows) if source.draw else range(1, n_rows + 1)
    tables = _rows_at(numbers, tables, empty) if source.draw else tables
    while True:
        with unreadable_as("a Parquet file"):
            batch = [next(tables, empty)] if source.rows else list(tables)
            table = arrow.concat_tables([empty, *batch], promote_options="permissive")
            if not len(table):
                return
            table.validate(full=True)
            names = unique_names(table.column_names)
            columns = dict(zip(names, map(_cells, table.columns), strict=True))
        kinds = zip(names, table.schema.types, strict=True)
        coded = {name for name, kind in kinds if arrow.types.is_dictionary(kind)}
        # An unnamed column is a saved index.
        columns.pop("", None)
        yield Sheet(columns, numbers[: len(table)], "row", coded)
        numbers = numbers[len(table) :]


def parquet_size(path: Path) -> tuple[int, int]:
    """Return the bytes of all the values, with eight for a number, and the number of rows."""
    n_bytes = n_rows = 0
    for part in _parts(path):
        with _open(path, part) as file:
            n_rows += file.metadata.num_rows
            for group in map(file.metadata.row_group, range(file.num_row_groups)):
                columns = map(group.column, range(group.num_columns))
                n_bytes += sum(max(8 * c.num_values, c.total_uncompressed_size) for c in columns)
    return n_bytes, n_rows


def _rows_at(numbers: Sequence[int], tables: Iterator[Any], empty: Any) -> Iterator[Any]:
    """Yield one table of the rows with these sorted numbers."""
    arrow, kept, wanted = require("pyarrow", "files"), empty, np.array(numbers) - 1
    for table in tables:
        here = wanted < len(table)
        if here.any():
            kept = [kept, table.take(wanted[here])]
            kept = arrow.concat_tables(kept, promote_options="permissive").combine_chunks()
        wanted = wanted[~here] - len(table)
    yield kept


def _cells(column: Any) -> np.ndarray:
    # Going through pandas costs too much for thousands of numeric columns.
    kind = str(column.type)
    if kind.startswith(("int", "uint", "float", "double")):
        numbers = column.to_numpy()
        # A null turns integers into floats, which would round a long id.
        if not (column.null_count and "int" in kind and (np.abs(numbers) >= 2**53).any()):
            return numbers
    if kind.startswith(("dictionary<values=int", "dictionary<values=uint")):
        return objects(column.to_pylist())
    return as_array(column.to_pandas(integer_object_nulls=True))


def _parts(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    parts = [
        part
        for part in path.rglob("*")
        if part.is_file() and part.suffix.lower() in (".parquet", ".parq", ".pq", "")
        # Spark and Dask keep their markers and summaries under such names.
        if not any(name[0] in "._" and "=" not in name for name in part.relative_to(path).parts)
    ]
    if not parts:
        raise FileError("This is a directory, and holds no Parquet file.")
    # Padded, so that part-10 follows part-9.
    return sorted(parts, key=lambda part: re.sub(r"[0-9]+", lambda n: n[0].zfill(20), str(part)))


@contextmanager
def _open(path: Path, part: Path) -> Iterator[Any]:
    kind = "a Parquet file" if part == path else f"Parquet, in its part {part.name}"
    with open_bytes(part) as file, unreadable_as(kind):
        parquet = require("pyarrow.parquet", "files")
        yield parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)


def _tables(source: Source, parts: list[Path]) -> Iterator[Any]:
    arrow = require("pyarrow", "files")
    for part in parts:
        with _open(source.path, part) as file:
            start = 0
            for piece in file.iter_batches(source.rows) if source.rows else [file.read()]:
                table = arrow.table(piece).replace_schema_metadata(file.schema_arrow.metadata)
                if len(table):
                    yield _completed(table, part, source, start)
                start += len(table)


def _completed(table: Any, part: Path, source: Source, start: int) -> Any:
    """Put pandas' named index first, and add a column for each struct field and partition key."""
    arrow = require("pyarrow", "files")
    for index in reversed((table.schema.pandas_metadata or {}).get("index_columns", [])):
        if isinstance(index, str):
            name, cells = re.sub(r"^__index_level_\d+__$", "", index), table[index]
            table = table.drop_columns(index)
        else:
            name = index["name"]
            cells = arrow.array(index["start"] + index["step"] * (start + np.arange(len(table))))
        if name and name not in table.column_names:
            table = table.add_column(0, str(name), cells)
    while any(arrow.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    for folder in part.relative_to(source.path).parts[:-1]:
        key, is_partition, value = map(unquote, folder.partition("="))
        if is_partition and key not in table.column_names:
            value = "" if value == "__HIVE_DEFAULT_PARTITION__" else value
            table = table.append_column(key, arrow.repeat(value, len(table)))
    return table.replace_schema_metadata()
