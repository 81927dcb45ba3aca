"""CSV and TSV."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from .._optional import require
from ._columns import as_list, loosely
from ._sheets import (
    NUMBER,
    Record,
    Sheet,
    as_array,
    filled_width,
    find_header,
    has_content,
    head_of,
    named_sheet,
    refuse_totals,
)
from ._source import LIMITS, MAX_LINE_LENGTH, FileError, Source, check_size, unreadable_as

_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"
# ASCII's unit and record separators, with which the checked cells go to pandas unquoted.
_CELL, _ROW = "\x1f", "\x1e"
# The separator is chosen on this many lines, so that a wrong one cannot swallow the file.
_TRIAL_LINES = 2000


def read_delimited(source: Source) -> Iterator[Sheet]:
    require("pandas", "pandas")
    # The csv module refuses a text of over 128 kB. The limit is global, so it is only raised.
    csv.field_size_limit(2**31 - 1)
    separator = source.separator or max(",;\t|", key=lambda mark: _regularity(source, mark))
    quoted = source.quoting != "none"
    if source.quoting is None and separator == "\t":
        quoted = _quotes_cells(source)
    head = head_of(record[:2] for record in _records(source.lines(), separator, quoted))
    if quoted and source.quoting is None and len(head) < 2:
        list(_without_stray_quotes(_records(source.lines(), separator, quoted), separator, 0))
    start, header = find_header(head, source, "line")
    verbatim = _verbatim(header, source)
    if separator == ";" and source.decimal is None:
        words = _verbatim(header, replace(source, labels=[])) if source.declared else verbatim
        _check_points([record for record in head if record[0] >= start], words)

    records = (each for each in _records(source.lines(), separator, quoted) if each[0] >= start)
    if quoted and source.quoting is None:
        records = _without_stray_quotes(records, separator, len(header))
    for batch in source.batches(_rows(records, header, separator, quoted, source)):
        text, numbers = io.BytesIO(), array("q")
        for number, row in batch:
            numbers.append(number)
            text.write(row)
        check_size(len(numbers) * len(header), "cells")
        yield named_sheet(header, _parse(text, len(header), verbatim, source), numbers, "line")


def _records(
    lines: Iterable[str], separator: str, quoted: bool
) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each row's first line number, its cells, and the lines that it spans."""
    spanned: list[str] = []
    number, length = 1, 0

    def watched() -> Iterator[str]:
        nonlocal length
        for line in lines:
            length += len(line)
            if length > LIMITS["columns"]:
                check_size(line.count(separator), "columns", f"line {number}")
            if length > MAX_LINE_LENGTH:
                raise _stray_quote(number, f"for over {MAX_LINE_LENGTH:,} characters")
            if "\0" in line:
                raise FileError(
                    "This holds a NUL character, so it is not plain text. Name its encoding, such "
                    "as encoding='utf-16', or its format with format=.",
                    f"line {number}",
                )
            spanned.append(line)
            yield line

    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    for cells in csv.reader(watched(), delimiter=separator, skipinitialspace=True, quoting=quoting):
        yield number, cells, spanned
        number, spanned, length = number + len(spanned), [], 0


def _regularity(source: Source, separator: str) -> tuple[int, int]:
    """How many of the first rows a separator splits alike, and into how many cells."""
    best = (0, 0)
    for quoted in (
        (False,) if source.quoting == "none" else (True, False)[: 1 + (separator == "\t")]
    ):
        records = _records(islice(source.lines(), _TRIAL_LINES), separator, quoted)
        widths = Counter(len(cells) for _, cells in head_of(record[:2] for record in records))
        rows, width = max(((rows, width) for width, rows in widths.items()), default=(0, 1))
        best = max(best, (rows, width) if width > 1 else (0, 0))
    return best


def _quotes_cells(source: Source) -> bool:
    """Whether the quotes in a TSV file enclose cells. In most corpora they are part of the text."""
    width = _regularity(source, "\t")[1] or 1
    if not any('"' in line for line in source.lines()):
        return False
    quoted_header = None
    try:
        for _, cells, lines in _records(source.lines(), "\t", True):
            if quoted_header is None and len(cells) == width:
                quoted_header = all(
                    re.fullmatch('"[^"]*"', c) for c in lines[0].strip().split("\t")
                )
            if quoted_header and source.header is not False:
                return True
            takes_a_tab = len(cells) < width == lines[0].count("\t") + 1
            if takes_a_tab or _is_malformed(lines, "\t") or _joins_rows(lines, "\t", width):
                return False
    except FileError:
        return False
    return True


def _is_malformed(lines: list[str], separator: str) -> bool:
    """Whether a quote that opens a cell is never closed, or is closed before the cell's end."""
    text, mark = "".join(lines).rstrip("\r\n"), re.escape(separator)
    cell = rf' *+(?:"(?:[^"]++|"")*+" *+|(?!")[^{mark}]*+)'
    return '"' in text and not re.fullmatch(rf"{cell}(?:{mark}{cell})*+", text)


def _joins_rows(lines: list[str], separator: str, width: int) -> bool:
    """Whether each line of a row would be a whole row. In prose a space follows a comma."""
    mark = re.escape(separator) + ("" if separator == "\t" else "(?! )")
    whole = (len(re.findall(mark, line)) == width - 1 for line in lines if line.strip())
    return len(lines) > 1 and (width > 1 or separator == "\t") and all(whole)


def _without_stray_quotes(records: Iterable[Any], separator: str, width: int) -> Any:
    for number, cells, lines in records:
        if len(lines) > 1 and (
            _is_malformed(lines, separator) or _joins_rows(lines, separator, width)
        ):
            raise _stray_quote(number, f"to line {number + len(lines) - 1}")
        yield number, cells, lines


def _stray_quote(number: int, extent: str) -> FileError:
    return FileError(
        f"A quote opens a cell that runs on {extent}, and seems to swallow rows. Pass "
        "quoting='none' if quotes are part of the text, or quoting='minimal' if they enclose "
        "cells; or remove the quote.",
        f"line {number}",
    )


def _rows(
    records: Iterable[Any], header: list[str], separator: str, quoted: bool, source: Source
) -> Iterator[tuple[int, bytes]]:
    """The rows with content. pandas would pad a short one silently, and cannot tell its line."""
    width, last = len(header), None
    named = filled_width(header)
    keeps_blanks, empty = source.to_predict and source.bag_id is None, []
    for number, cells, lines in records:
        if keeps_blanks and width == 1 and not cells:
            empty.append((number, _ROW.encode()))
        if not has_content(cells) and not (keeps_blanks and len(cells) >= named):
            continue
        yield from empty
        empty = []
        if len(cells) < named or any(map(str.strip, cells[width:])):
            other = "'none' if quotes are text" if quoted else "'minimal' if quotes enclose cells"
            raise FileError(
                f"The row has {len(cells)} cells, but the header {named}. Quote a cell that holds "
                f"{separator!r}, write a blank cell as nothing between two separators, and remove "
                "notes below the table. If the header or the separator was mistaken, set header= "
                "to its line number, or separator=."
                + f" Pass quoting={other}."
                * ('"' in lines[0]),
                f"line {number}",
            )
        cells = cells[:width] + [""] * (width - len(cells))
        row, last = _CELL.join(cells), (number, cells)
        if row.count(_CELL) >= width or _ROW in row:
            row = _CELL.join(cell.replace(_CELL, " ").replace(_ROW, " ") for cell in cells)
        yield number, (row + _ROW).encode()
    if last:
        refuse_totals(header, last, "line")


def _parse(text: io.BytesIO, width: int, verbatim: set[int], source: Source) -> list[np.ndarray]:
    text.seek(0)
    with text, unreadable_as("a table"):
        frame = require("pandas", "pandas").read_csv(
            text,
            sep=_CELL,
            lineterminator=_ROW,
            quoting=csv.QUOTE_NONE,
            names=range(width),
            index_col=False,
            skip_blank_lines=False,
            dtype=dict.fromkeys(verbatim, object) or None,
            decimal=source.decimal or ".",
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    return [as_array(series) for _, series in frame.items()]


def _verbatim(header: Sequence[str], source: Source) -> set[int]:
    """Codes such as 007 must not become numbers, where the options say that they are none."""
    labels = source.labels
    if labels is None and source.like:
        labels = source.like.options.get("labels")
    options = (source.bag_id, source.text, source.categories, labels, source.drop)
    wanted = {loosely(str(column)) for option in options for column in as_list(option)}
    return {i for i, name in enumerate(header) if loosely(name) in wanted or str(i) in wanted}


def _check_points(records: list[Record], verbatim: set[int]) -> None:
    """Spreadsheets that separate cells with semicolons also write a thousand as 1.000."""
    pointed = [
        (number, cell)
        for number, cells in records
        for position, cell in enumerate(cells)
        if "." in cell and position not in verbatim and re.fullmatch(NUMBER, cell)
    ]
    if pointed and all(re.fullmatch(_THOUSANDS, cell) for _, cell in pointed):
        number, cell = pointed[0]
        raise FileError(
            f"The point in {cell} could mark decimals or thousands. Pass decimal='.' for "
            "decimals, or save the file without thousands separators.",
            f"line {number}",
        )
