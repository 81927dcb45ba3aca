"""CSV and TSV, which pyarrow parses.

This module finds the separator and the header, and the line on which each row starts. Messages
and chunks need that, and pyarrow does not tell it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import dropwhile, islice
from typing import Any

import numpy as np

from .._optional import require
from ._columns import as_list, loosely
from ._sheets import (
    HEAD_ROWS,
    NUMBER,
    Record,
    Sheet,
    filled_width,
    find_header,
    has_content,
    head_of,
    named_sheet,
    refuse_totals,
)
from ._source import LIMITS, MAX_LINE_LENGTH, FileError, Source, check_size, unreadable_as

_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"
_QUOTED = r'"(?:[^"]++|"")*+"'
# The separator is chosen on this many lines, so that a wrong one cannot swallow the file.
_TRIAL_LINES = 2000

Row = tuple[int, str]
"""The number of a row's first line, and the row as it is written."""


class Dialect:
    """A separator, and whether quotes enclose cells. Spaces before a cell do not count."""

    def __init__(self, separator: str, quoted: bool) -> None:
        self.separator, self.quoted, mark = separator, quoted, re.escape(separator)
        self._cell = re.compile(rf"{mark} *+((?:{_QUOTED if quoted else ''})?[^{mark}]*+)")
        closed = rf' *+(?:{_QUOTED}|(?!"))[^{mark}]*+'
        self._closed = re.compile(rf"{closed}(?:{mark}{closed})*+")

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        """Join the lines that a quoted cell spans."""
        numbered = enumerate(lines, 1)
        for number, line in numbered:
            if len(line) > LIMITS["columns"]:
                check_size(line.count(self.separator), "columns", f"line {number}")
            parts, length = [line], len(line)
            is_open = self.quoted and '"' in line and not self._closed.fullmatch(line)
            while is_open:
                if not (line := next(numbered, (0, ""))[1]):
                    raise _stray_quote(number, f"to line {number + len(parts) - 1}, the last")
                if (length := length + len(line)) > MAX_LINE_LENGTH:
                    raise _stray_quote(number, f"for over {MAX_LINE_LENGTH:,} characters")
                parts.append(line)
                is_open = not self._closed.fullmatch('"' + line)
            yield number, "".join(parts).rstrip("\r\n")

    def split(self, row: str) -> list[str]:
        """Return a row's cells as they are written, with their quotes."""
        return self._cell.findall(self.separator + row)

    def cells(self, row: str) -> list[str]:
        """Return the text of a row's cells, for the few rows that are needed before parsing."""
        cells = self.split(row)
        return [re.sub(f"^{_QUOTED}", _unquote, cell) for cell in cells] if self.quoted else cells

    def has_stray_quote(self, row: str, width: int) -> bool:
        """Return whether a quote does not enclose its cell, or else merges whole rows or their
        cells.
        """
        cells, lines = self.split(row), [line for line in _lines_of(row) if line.strip()]
        if not all(re.fullmatch(f"{_QUOTED} *", cell) for cell in cells if cell.startswith('"')):
            return True
        # In prose, a space follows a comma.
        mark = "\t" if self.separator == "\t" else f"{re.escape(self.separator)}(?! )"
        are_rows = all(len(re.findall(mark, line)) == width - 1 for line in lines)
        return are_rows and (len(lines) > 1 or len(cells) < width) and (width > 1 or mark == "\t")


def read_delimited(source: Source) -> Iterator[Sheet]:
    dialect = _find_dialect(source)
    head = head_of((number, dialect.cells(row)) for number, row in _rows(source, dialect, 0))
    start, header = find_header(head, source, "line")
    verbatim = _verbatim(header, source)
    if dialect.separator == ";" and source.decimal is None:
        words = _verbatim(header, replace(source, labels=[])) if source.declared else verbatim
        _check_points([record for record in head if record[0] >= start], words)

    def sheet(table: Any, numbers: Sequence[int], decimal: str | None) -> Sheet:
        columns = [
            column.to_numpy() if position in verbatim else _as_array(column, decimal)
            for position, column in enumerate(table.columns)
        ]
        return named_sheet(header, columns, numbers, "line")

    for batch in source.batches(_samples(source, dialect, start, header)):
        numbers, rows = zip(*batch, strict=True)
        check_size(len(rows) * len(header), "cells")
        convert = partial(sheet, _parse(list(rows), numbers, dialect, header), numbers)
        yield convert(source.decimal)._replace(with_decimal=None if source.decimal else convert)


def _find_dialect(source: Source) -> Dialect:
    """Choose the separator that splits the most of the first rows into the same number of cells."""

    def regularity(dialect: Dialect) -> tuple[int, int]:
        widths = Counter[int]()
        # A fault ends the trial. If this is the right dialect, reading reports it.
        with suppress(FileError):
            for _, row in dialect.rows(islice(source.lines(), _TRIAL_LINES)):
                cells = dialect.split(row)
                widths[len(cells)] += has_content(cells)
                if widths.total() == HEAD_ROWS:
                    break
        n_rows, width = max(((n, width) for width, n in widths.items()), default=(0, 1))
        return (n_rows, width) if width > 1 else (0, 1)

    marks = source.separator or ",;\t|"
    candidates = [Dialect(mark, source.quoting != "none") for mark in marks]
    if "\t" in marks and source.quoting is None:
        candidates.append(Dialect("\t", quoted=False))
    best = max(candidates, key=regularity)
    if best.separator != "\t" or source.quoting is not None:
        return best
    return Dialect("\t", _quotes_cells(source, regularity(best)[1]))


def _quotes_cells(source: Source, width: int) -> bool:
    """Return whether the quotes in a TSV file enclose cells.

    In most corpora they are part of the text.
    """
    dialect = Dialect("\t", quoted=True)
    with suppress(FileError):
        for row in (row for _, row in dialect.rows(source.lines()) if '"' in row):
            if width > 1 and re.fullmatch(f"{_QUOTED}(?:\t{_QUOTED}){{{width - 1}}}", row):
                return True
            if dialect.has_stray_quote(row, width):
                return False
        return True
    return False


def _rows(source: Source, dialect: Dialect, width: int) -> Iterator[Row]:
    """Yield all rows, unless the file is no text or a stray quote swallows some."""
    checks_quotes = source.quoting is None and dialect.separator != "\t"
    for number, row in dialect.rows(source.lines()):
        if "\0" in row:
            raise FileError(
                "This holds a NUL character, so it is not plain text. Name its encoding, such as "
                "encoding='utf-16', or its format with format=.",
                f"line {number}",
            )
        if checks_quotes and ("\n" in row or "\r" in row) and dialect.has_stray_quote(row, width):
            raise _stray_quote(number, f"to line {number + len(_lines_of(row)) - 1}")
        yield number, row


def _samples(source: Source, dialect: Dialect, start: int, header: list[str]) -> Iterator[Row]:
    """Yield the rows with content from line ``start`` on. To predict, blank cells count too."""
    keeps_blanks, empty, last = source.to_predict and source.bag_id is None, list[Row](), None
    for number, row in dropwhile(lambda row: row[0] < start, _rows(source, dialect, len(header))):
        if not row:
            # An empty line is a blank cell if there is one column, unless it ends the file.
            empty += [(number, row)] if keeps_blanks and len(header) == 1 else []
        elif (
            re.search(r"\w", row)
            or has_content(cells := dialect.cells(row))
            or (keeps_blanks and len(cells) >= filled_width(header))
        ):
            yield from [*empty, last := (number, row)]
            empty = []
    if last:
        refuse_totals(header, (last[0], dialect.cells(last[1])), "line")


def _parse(rows: list[str], numbers: Sequence[int], dialect: Dialect, header: list[str]) -> Any:
    """Return an Arrow table of strings, with null for a blank."""
    csv, names = require("pyarrow.csv", "pandas"), list(map(str, range(len(header))))
    # pyarrow takes only an ASCII separator, and does not skip the spaces before a cell.
    mark = dialect.separator if dialect.separator.isascii() and dialect.separator != " " else "\x1f"
    if mark != dialect.separator or any(' "' in row for row in rows):
        rows = [mark.join(dialect.split(row)) for row in rows]
    ragged: list[int] = []

    def skip(row: Any) -> str:
        ragged.append(row.number - 1)
        return "skip"

    # A block must hold the longest row. Only without threads does a ragged row know its number.
    reading = csv.ReadOptions(column_names=names, block_size=8 * MAX_LINE_LENGTH, use_threads=False)
    parsing = csv.ParseOptions(
        delimiter=mark,
        quote_char='"' if dialect.quoted else False,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=skip,
    )
    types = dict.fromkeys(names, "string")
    converting = csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)

    def read() -> Any:
        text = require("pyarrow", "pandas").py_buffer("\n".join([*rows, ""]).encode())
        with unreadable_as("a table"):
            return csv.read_csv(text, reading, parsing, converting)

    table, parsed = read(), Dialect(mark, dialect.quoted)
    for index in ragged:
        rows[index] = _evened(rows[index], numbers[index], parsed, header)
    return read() if ragged else table


def _evened(row: str, number: int, dialect: Dialect, header: list[str]) -> str:
    """Give a row the header's width. The two may differ only in blank, unnamed last cells."""
    cells, width = dialect.split(row), len(header)
    if len(cells) >= filled_width(header) and not "".join(dialect.cells(row)[width:]).strip():
        return dialect.separator.join([*cells, *[""] * width][:width])
    other = "'none' if quotes are text" if dialect.quoted else "'minimal' if quotes enclose cells"
    raise FileError(
        f"The row has {len(cells)} cells, but the header {filled_width(header)}. Quote a cell that "
        "holds the separator, write a blank cell as nothing between two separators, and remove "
        "notes below the table. If the header or the separator was mistaken, set header= to its "
        "line number, or separator=." + (f" Pass quoting={other}." if '"' in row else ""),
        f"line {number}",
    )


def _as_array(column: Any, decimal: str | None) -> np.ndarray:
    """Return floats if all cells are numbers, and otherwise strings."""
    compute = require("pyarrow.compute", "pandas")
    text = compute.ascii_trim_whitespace(column)
    if decimal == ",":
        # A point then marks thousands, and must not pass for a decimal mark.
        text = compute.replace_substring(compute.replace_substring(text, ".", "'"), ",", ".")
    with suppress(ValueError):
        numbers = text.cast("float64").to_numpy()
        # A float would round a long id.
        if not (np.isfinite(numbers) & (np.abs(numbers) >= 2**53)).any():
            return numbers
    return column.to_numpy()


def _lines_of(row: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", row)


def _unquote(match: re.Match[str]) -> str:
    return match[0][1:-1].replace('""', '"')


def _stray_quote(number: int, extent: str) -> FileError:
    return FileError(
        f"A quote opens a cell that runs on {extent}, and seems to swallow rows. Pass "
        "quoting='none' if quotes are part of the text, or quoting='minimal' if they enclose "
        "cells; or remove the quote.",
        f"line {number}",
    )


def _verbatim(header: Sequence[str], source: Source) -> set[int]:
    """Return the columns that the options say are no numbers, in which 007 must stay as it is."""
    labels = source.labels
    if labels is None and source.like:
        labels = source.like.options.get("labels")
    options = (source.bag_id, source.text, source.categories, labels, source.drop)
    wanted = {loosely(str(column)) for option in options for column in as_list(option)}
    return {i for i, name in enumerate(header) if loosely(name) in wanted or str(i) in wanted}


def _check_points(records: list[Record], verbatim: set[int]) -> None:
    """Refuse an ambiguous 1.000, which spreadsheets with semicolons also write for a thousand."""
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
