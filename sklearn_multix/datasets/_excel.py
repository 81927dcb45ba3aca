"""Excel workbooks."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

from .._optional import require
from ._cells import objects
from ._columns import listed
from ._sheets import (
    Record,
    Sheet,
    filled_width,
    find_header,
    has_content,
    head_of,
    named_sheet,
    refuse_totals,
    unnamed,
)
from ._source import FileError, Source, check_backed, check_size, unreadable_as

# Stands for a formula without a value. XML cannot hold this character.
_FORMULA = "\0"


def read_excel(source: Source) -> Iterator[Sheet]:
    title, records = _choose_sheet(_read_sheets(source, source.sheet), source)
    if any(_FORMULA in cells for _, cells in records):
        # openpyxl gives either the formulas or their values.
        values = dict(_read_sheets(source, title, formulas=dict(records))[title])
        records = list(values.items())
    start, header = find_header(head_of(records), source, "row")
    rows = {number: list(cells) for number, cells in records if number >= start}
    if source.to_predict and source.bag_id is None:
        rows = {number: rows.get(number, []) for number in range(start, max(rows, default=0) + 1)}
    if not rows:
        return
    _fill_merged(rows, _merged_ranges(source, title), len(header))
    records = list(rows.items())
    if source.header is False:
        header = [f"column_{i}" for i in range(max(len(cells) for _, cells in records))]
    if _FORMULA in header:
        raise _uncached("The header", None)
    for number, cells in records:
        if has_content(cells[len(header) :]):
            raise unnamed(len(cells) - 1, cells[-1], "row", number)
    check_size(len(records) * len(header), "cells in a sheet")
    refuse_totals(header, (records[-1][0], [*records[-1][1], ""]), "row")

    columns = [
        objects(cells[i] if i < len(cells) else "" for _, cells in records)
        for i in range(len(header))
    ]
    sheet = named_sheet(header, columns, [number for number, _ in records], "row")
    faults = {
        name: _uncached(f"The column {name!r}", sheet.where(cells.tolist().index(_FORMULA)))
        for name, cells in sheet.columns.items()
        if _FORMULA in cells.tolist()
    }

    def again(decimal: str) -> Sheet:
        return next(read_excel(replace(source, decimal=decimal)))

    yield sheet._replace(faults=faults, with_decimal=None if source.decimal else again)


def _merged_ranges(source: Source, title: str) -> list[tuple[int, int, int, int]]:
    """Return each range's first column, first row, last column and last row, from 1."""
    openpyxl = require("openpyxl", "files")
    with source.open_bytes() as file, closing(openpyxl.load_workbook(file, read_only=True)) as book:
        # openpyxl lists them only if it holds every cell of every sheet in memory.
        xml = book[title]._get_source().read()  # noqa: SLF001
    found = re.findall(rb"<(?:\w+:)?mergeCell\s+ref=.([A-Z]{1,3}[0-9]+:[A-Z]{1,3}[0-9]+)", xml)
    return [openpyxl.utils.range_boundaries(reference.decode()) for reference in found]


def _fill_merged(rows: dict[int, list[str]], ranges: list[Any], width: int) -> None:
    """Copy a merged range's value, which is stored in its first cell alone, to the others."""
    numbers = list(rows)
    for left, top, right, bottom in ranges:
        if left <= min(len(rows.get(top, ())), width):
            value, right = rows[top][left - 1], min(right, width)
            for number in numbers[bisect_left(numbers, top) : bisect_right(numbers, bottom)]:
                rows[number] += [""] * (right - len(rows[number]))
                rows[number][left - 1 : right] = [value] * (right - left + 1)


def _choose_sheet(sheets: dict[str, list[Record]], source: Source) -> tuple[str, list[Record]]:
    filled = [title for title, records in sheets.items() if records]
    # A sheet of one column holds notes, unless it is the only one.
    chosen = [title for title in filled if any(len(c) > 1 for _, c in sheets[title])] or filled
    if len(chosen) != 1:
        titles = [title for title, records in _read_sheets(source, None).items() if records]
        raise FileError(
            f"Choose a sheet with sheet=. Those with content are {listed(titles) or 'none'}."
        )
    return chosen[0], sheets[chosen[0]]


def _read_sheets(
    source: Source, title: str | None, formulas: dict[int, Any] | None = None
) -> dict[str, list[Record]]:
    """Return the rows with content. Given the rows that hold ``formulas``, read their values."""
    openpyxl = require("openpyxl", "files")
    with source.open_bytes() as file, unreadable_as("an Excel .xlsx workbook"):
        book = openpyxl.load_workbook(
            file, read_only=True, data_only=formulas is not None, keep_links=False
        )
        with closing(book):
            return {
                sheet.title: list(_records(sheet, source, formulas or {}))
                for sheet in book.worksheets
                if title in (None, sheet.title)
            }


def _records(sheet: Any, source: Source, formulas: dict[int, Any]) -> Iterator[Record]:
    # With its declared size, every row would be padded to reach the farthest cell.
    sheet.reset_dimensions()
    n_cells = n_values = 0
    for number, row in enumerate(sheet.rows, 1):
        n_cells += len(row) or 1
        check_size(n_cells, "cells in a sheet", f"row {number}")
        if not row:
            continue
        cells = ["" if cell.value is None else _text(cell, source.decimal) for cell in row]
        for i, written in enumerate(formulas.get(number, ())):
            # A formula that gave an empty string has no value either, but has that type.
            if written == _FORMULA and row[i].value is None and row[i].data_type != "str":
                cells[i] = _FORMULA
        n_values += len(cells) - cells.count("")
        check_backed(
            n_cells, "cells", n_values, "Clear the cells far from the table.", f"row {number}"
        )
        if has_content(cells) or (source.to_predict and any(cells)):
            yield number, cells[: filled_width(cells)]


def _text(cell: Any, decimal: str | None) -> str:
    if cell.data_type in ("f", "e"):
        return _FORMULA if cell.data_type == "f" else ""
    if isinstance(cell.value, float):
        return repr(cell.value).removesuffix(".0").replace(".", decimal or ".")
    return str(cell.value).removesuffix(" 00:00:00")


def _uncached(what: str, place: str | None) -> FileError:
    return FileError(
        f"{what} holds formulas whose values were never computed. Open the workbook in a "
        "spreadsheet program and save it from there.",
        place,
    )
