"""JSON: an object per line, or an array of them. Nested keys become columns like ``meta.year``."""

import json
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from ._cells import objects
from ._sheets import Sheet, unique_names
from ._source import FileError, Source, check_backed, check_size, shown

Row = tuple[int, dict[str, Any]]


def read_jsonl(source: Source) -> Iterator[Sheet]:
    with closing(source.lines()) as lines:
        is_array = next((line for line in lines if line.strip()), "").lstrip().startswith("[")
    read, unit = (_records, "record") if is_array else (_lines, "line")
    # A key may be missing from a whole chunk, and is then blank in it.
    keys = dict.fromkeys(key for _, row in read(source) for key in row) if source.rows else {}
    for batch in source.batches(read(source)):
        numbers, rows = zip(*batch, strict=True)
        keys |= dict.fromkeys(key for row in rows for key in row)
        check_size(len(keys), "columns")
        fix = "Give the lines the same keys, and write tags as a list."
        check_backed(len(rows) * len(keys), "cells", sum(map(len, rows)), fix)
        columns = [_column([row.get(key) for row in rows]) for key in keys]
        named = dict(zip(unique_names(keys), columns, strict=True))
        for parent in {key.rpartition(".")[0] for key in keys} & keys.keys():
            # An object that is null in some lines is a column only in name.
            if all(row.get(parent) is None for row in rows):
                named.pop(parent, None)
            # Label Studio wraps several choices, and leaves a single one bare.
            elif named.pop(wrapped := f"{parent}.choices", None) is not None:
                named[parent] = objects(row.get(wrapped, row.get(parent)) for row in rows)
        yield Sheet(named, numbers, unit)


def _lines(source: Source) -> Iterator[Row]:
    for number, line in enumerate(source.lines(), 1):
        if line.isspace():
            continue
        try:
            yield number, _object(json.loads(line))
        except (ValueError, RecursionError) as error:
            raise _not_objects(line.strip(), error, number) from error


def _records(source: Source) -> list[Row]:
    text = "".join(source.lines())
    try:
        return list(enumerate(map(_object, json.loads(text)), 1))
    except (ValueError, RecursionError) as error:
        number = error.lineno if isinstance(error, json.JSONDecodeError) else 1
        raise _not_objects(text.split("\n", number)[number - 1].strip(), error, number) from error


def _object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError("it is no object")
    return dict(_flat(value, ""))


def _not_objects(line: str, error: Exception, number: int) -> FileError:
    cause = error.msg if isinstance(error, json.JSONDecodeError) else error
    return FileError(
        f"Expected one JSON object per line, or one array of objects, but found {shown(line)} "
        f"({cause}). pandas writes that with to_json(orient='records', lines=True).",
        f"line {number}",
    )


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
