"""What the readers of tables share: named columns, without the title and the empty rows."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import numpy as np

from ._columns import as_list, loosely
from ._source import FileError, Source, shown

BLANKS = frozenset(("", "?", "-", "na", "n/a", "#n/a", "nan", "null", "<na>"))
NUMBER = r"[+-]?(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?"
# A title, the header and the separator are looked for in this many rows with content.
HEAD_ROWS = 50

Record = tuple[int, Sequence[str]]
"""A row's cells, with the number of the line or row on which it starts."""


class Sheet(NamedTuple):
    """Columns that are numeric or else as written, and each row's line or row number.

    ``coded`` columns are stored as categories. ``faults`` are raised if their column is used. If
    the numbers were read from text, ``with_decimal`` gives the sheet under another decimal mark.
    """

    columns: dict[str, np.ndarray]
    numbers: Sequence[int]
    unit: str
    coded: Collection[str] = ()
    faults: Mapping[str, FileError] = {}
    with_decimal: Callable[[str], "Sheet"] | None = None

    def where(self, row: int) -> str:
        return f"{self.unit} {self.numbers[row]}"


def as_array(series: Any) -> np.ndarray:
    """Return a pandas column as numbers, or as objects with None for a blank."""
    if series.dtype.kind in "biuf":
        return series.to_numpy()
    return series.to_numpy(dtype=object, na_value=None)


def has_content(cells: Sequence[str]) -> bool:
    """Return whether a row is neither empty nor a rule of dashes."""
    return any(cell.strip() not in ("", "-") for cell in cells)


def filled_width(cells: Sequence[str]) -> int:
    return next((len(cells) - i for i, cell in enumerate(reversed(cells)) if cell), 0)


def head_of(records: Iterable[Record]) -> list[Record]:
    filled = (record for record in records if has_content(record[1]))
    return [(n, [cell.strip() for cell in cells]) for n, cells in islice(filled, HEAD_ROWS)]


def find_header(head: list[Record], source: Source, unit: str) -> tuple[int, list[str]]:
    """Return the number of the first line or row after the header, and the columns' names."""
    if not head:
        raise FileError("The file is empty.")
    if source.header is False:
        return 1 if source.to_predict else head[0][0], [
            f"column_{i}" for i in range(len(head[0][1]))
        ]
    filled = [sum(map(bool, cells)) for _, cells in head]
    if source.header is True:
        # A title fills a cell or two, and a header most; a saved index leaves the first unnamed.
        number, names = next(
            record
            for record, count in zip(head, filled, strict=True)
            if 2 * count > max(filled) or (count == len(record[1]) - 1 and not record[1][0])
        )
        if _is_a_sample(names, [cells for n, cells in head if n > number], source):
            raise FileError(
                "The header looks like a row of data. Pass header=False if the file has none, or "
                f"header={number} if these are the columns' names.",
                f"{unit} {number}",
            )
    elif source.header in dict(head):
        number, names = source.header, dict(head)[source.header]
    else:
        raise FileError(
            f"header={source.header} is not among the first {HEAD_ROWS} {unit}s with content. "
            "They count from 1."
        )
    if number == head[-1][0] and not source.to_predict:
        raise FileError("There are no rows below the header.")
    return number + 1, list(names)


def _is_a_sample(names: Sequence[str], rows: list[Sequence[str]], source: Source) -> bool:
    """Return whether the supposed header resembles the rows below it, and no option names it."""
    options = source.labels, source.features, source.drop, source.text, source.categories
    wanted = {loosely(name) for option in options for name in as_list(option) if type(name) is str}
    if wanted & set(map(loosely, names)) or list(names) == list(map(str, range(len(names)))):
        return False
    signs = [all(re.fullmatch(NUMBER, name) for name in names if name)]
    for name, *cells in zip_longest(names, *rows, fillvalue=""):
        cells = [cell for cell in cells if cell.lower() not in BLANKS]
        if name.lower() in BLANKS or not cells:
            continue
        is_number = [bool(re.fullmatch(NUMBER, c.replace(",", "."))) for c in (name, *cells)]
        if all(is_number[1:]) and not is_number[0]:
            return False
        tags = {tag for cell in cells for tag in cell.split("|")}
        signs.append(is_number[0] or not tags.isdisjoint(name.split("|")))
    is_prefix = type(source.labels) is str and any(n.startswith(source.labels) for n in names)
    return any(signs) and not is_prefix


def unique_names(header: Iterable[str], fix: str = "") -> list[str]:
    names = [unicodedata.normalize("NFC", name.strip()) for name in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise FileError(f"Two columns are named {shown(repeated[0])}. Rename one{fix}.")
    return names


def named_sheet(
    header: Sequence[str], columns: list[np.ndarray], numbers: Sequence[int], unit: str
) -> Sheet:
    """Name the columns, and drop empty unnamed ones and a saved index."""
    names = unique_names(
        header,
        "; or pass header=False if the file has no header, or the header's "
        f"{unit} number if a title was taken for it",
    )
    first_named = next((position for position, name in enumerate(names) if name), len(names))
    for position in (position for position, name in enumerate(names) if not name):
        cells = [str(cell).strip() for cell in columns[position].tolist()]
        rows = [row for row, cell in enumerate(cells) if cell not in ("", "-", "None", "nan")]
        is_index = position < first_named and len({cells[row] for row in rows}) == len(rows)
        if rows and not is_index:
            raise unnamed(position, cells[rows[0]], unit, numbers[rows[0]])
    named = {name: cells for name, cells in zip(names, columns, strict=True) if name}
    return Sheet(named, numbers, unit)


def unnamed(position: int, cell: str, unit: str, number: int) -> FileError:
    return FileError(
        f"Column {position + 1} holds {shown(cell)} but has no name. Name it or clear it; if the "
        f"header was mistaken, set header= to its {unit} number.",
        f"{unit} {number}",
    )


def refuse_totals(header: Sequence[str], last: Record, unit: str) -> None:
    first, *others = [cell for name, cell in zip(header, last[1], strict=False) if name] or [""]
    words = (c for c in others if re.search(r"[^\W\d]", c) and not re.fullmatch(NUMBER, c))
    if others and re.fullmatch(r"(grand )?totals?:?", loosely(first)) and not any(words):
        raise FileError("The last row holds totals, not a sample. Remove it.", f"{unit} {last[0]}")
