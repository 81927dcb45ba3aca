"""Cells that hold lists: stored as such, or printed by Python, JSON, NumPy or SQL."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ._cells import LISTS, filled, spelled
from ._sheets import BLANKS, NUMBER
from ._source import FileError, shown
from ._targets import LabelColumn

_CALL = re.compile(r"(?:array|tensor|list|frozenset)\((.*[\]}])(?:,\s*+\w++=[^\]}]*)?\)", re.DOTALL)
_SCALAR = re.compile(r"\bnp\.\w+\(('[^']*+'|\"[^\"]*+\"|[^()]*+)\)|\bnp\.(True|False)_")
_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
# Beside quoted names, NumPy parts entries with spaces; SQL leaves the quotes off simple ones.
_ENTRY = re.compile(rf"[\s,]*+(?:u?({_QUOTED})|([^,'\"\[\]{{}}:]++))[\s,]*+")
# Label Studio wraps several choices, and leaves a single one bare.
_CHOICES = re.compile(r"""\{\s*+["']choices["']\s*+:\s*+(\[.*\])\s*+\}""", re.DOTALL)
_ANGLED = re.compile(r"<([^<>\s]++)>[\s,;|]*+")
_NUMBER = re.compile(rf"{NUMBER}|[+-]?inf")
_ENDS = ("]", "}", ")", ">")
_WORDS = {"true": True, "false": False} | dict.fromkeys(("none", "null", "nan", "<na>", "?"))


def stored_lists(name: str, cells: np.ndarray) -> LabelColumn | None:
    """Read a column of lists, in which any other cell is a list of one.

    Return None if it has none.
    """
    if cells.dtype != object or not any(isinstance(cell, LISTS) for cell in cells):
        return None
    codes = np.full(len(cells), -1)
    lists: list[Any] = []
    for row, cell in enumerate(cells):
        if isinstance(cell, LISTS) or spelled(cell).lower() not in BLANKS:
            codes[row] = len(lists)
            lists.append(cell if isinstance(cell, LISTS) else [cell])
    return LabelColumn(name, codes, lists)


def printed_lists(name: str, cells: np.ndarray) -> LabelColumn | None:
    """Return the filled cells, still as strings, if most of the first ones are printed lists."""
    if cells.dtype != object or not any(
        type(c) is str and c.rstrip().endswith(_ENDS) for c in cells
    ):
        return None
    column = filled(name, cells)
    lists = [parse_list(value) for value in column.values[:100]]
    n_lists = sum(entries is not None for entries in lists)
    # Some exports write one tag bare, and only several as a list.
    quoted = any(re.match(r"""\[['"]""", v) or _CHOICES.fullmatch(v) for v in column.values[:100])
    return column if 2 * n_lists > len(lists) or (n_lists and quoted) else None


def parse_list(cell: str) -> list[Any] | None:
    """Return a printed list's entries, with numbers perhaps as strings; None for other text."""
    if call := _CALL.fullmatch(cell) or _CHOICES.fullmatch(cell):
        cell = call[1]
    if cell in ("()", "set()"):
        return []
    if "><" in cell or cell[0] == "<":
        return _ANGLED.findall(cell) if re.fullmatch(f"(?:{_ANGLED.pattern})++", cell) else None
    # Parentheses without a tuple's comma hold a remark, or a debt.
    is_tuple = cell[0] + cell[-1] == "()" and (", " in cell or cell.endswith(",)"))
    if cell[0] + cell[-1] not in ("[]", "{}") and not is_tuple:
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(f"[{cell[1:-1]}]")
    body = _SCALAR.sub(r"\1\2", cell[1:-1]).strip()
    words = body.replace(",", " ").split()
    if all(_NUMBER.fullmatch(word) or word.lower() in _WORDS or word == "..." for word in words):
        return [_WORDS.get(word.lower(), word) for word in words]
    entries, end = [], 0
    while match := _ENTRY.match(body, end):
        bare, end = (match[2] or "").strip(), match.end()
        entries.append(_unquote(match[1]) if match[1] else _WORDS.get(bare.lower(), bare))
    return entries if end == len(body) else None


def whole_list(name: str, cell: str, place: Callable[[], str]) -> list[Any]:
    """Parse a cell in a column of lists, or refuse a damaged one at its ``place()``."""
    entries = parse_list(cell)
    if entries is None and cell[0] not in "[{":
        return [cell]
    if entries is None or "..." in entries:
        raise FileError(
            f"The column {name!r} holds lists, but {shown(cell)} is cut short or damaged. NumPy "
            "prints a long array in part: save it with .tolist(), or as Parquet.",
            place(),
        )
    return entries


def separated_list(name: str, cell: str, separator: str, place: Callable[[], str]) -> list[Any]:
    """Parse a list in which a separator may stand between the brackets or inside them."""
    parts = [parse_list(part) for each in cell.split(separator) if (part := each.strip())]
    if len(parts) > 1 and None not in parts:
        return [entry for part in parts for entry in part or ()]
    entries = whole_list(name, cell, place)
    if cell.startswith(("['", '["', '{"', "{'", "<")):
        return entries
    split = (entry.split(separator) if isinstance(entry, str) else [entry] for entry in entries)
    return [entry for part in split for entry in part]


def as_numbers(entries: Any) -> np.ndarray | None:
    """Return a flat list of numbers, booleans and blanks as floats, and None for any other."""
    with suppress(ValueError, TypeError, OverflowError):
        numbers = np.asarray(entries, dtype=np.float64)
        return numbers if numbers.ndim == 1 else None
    return None


def _unquote(token: str) -> str:
    if "\\" in token:
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(token)
    return token[1:-1]
