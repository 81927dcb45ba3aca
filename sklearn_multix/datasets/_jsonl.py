"""JSON Lines: an object a line. A nested object's keys become columns such as ``meta.year``."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._cells import objects
from ._sheets import Sheet, unique_names
from ._source import FileError, Source, check_backed, check_size, shown


def read_jsonl(source: Source) -> Iterator[Sheet]:
    # A key may be missing from a whole chunk, and is then blank in it.
    keys = dict.fromkeys(key for _, row in _rows(source) for key in row) if source.rows else {}
    for batch in source.batches(_rows(source)):
        numbers, rows = zip(*batch, strict=True)
        keys |= dict.fromkeys(key for row in rows for key in row)
        check_size(len(keys), "columns")
        fix = "Give the lines the same keys, and write tags as a list."
        check_backed(len(rows) * len(keys), "cells", sum(map(len, rows)), fix)
        columns = [_column([row.get(key) for row in rows]) for key in keys]
        named = dict(zip(unique_names(keys), columns, strict=True))
        # An object that is null in some lines is a column only in name.
        for parent in {key.rpartition(".")[0] for key in keys} & keys.keys():
            if all(row.get(parent) is None for row in rows):
                named.pop(parent, None)
        yield Sheet(named, numbers, "line")


def _rows(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(source.lines(), 1):
        if line.isspace():
            continue
        try:
            row = json.loads(line)
            if not isinstance(row, dict):
                raise ValueError("it is no object")
            flat = dict(_flat(row, ""))
        except (ValueError, RecursionError) as error:
            raise FileError(
                f"Expected one JSON object a line, but found {shown(line.strip())} "
                f"({getattr(error, 'msg', error)}). pandas writes that with "
                "to_json(orient='records', lines=True).",
                f"line {number}",
            ) from error
        yield number, flat


def _flat(row: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _column(cells: list[Any]) -> np.ndarray:
    # A float would round a long id.
    exact = (c is None or type(c) is float or (type(c) is int and abs(c) < 2**53) for c in cells)
    return np.array(cells, dtype=float) if all(exact) else objects(cells)
