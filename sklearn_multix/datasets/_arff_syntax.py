"""The grammar of ARFF: attributes, and rows of values as numbers."""

import math
import re
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import call
from typing import Any

import numpy as np
from scipy import sparse

from ._source import FileError, shown

NUMERIC, NOMINAL, STRING, RELATIONAL = "numeric", "nominal", "string", "relational"
HIERARCHICAL = "hierarchical"
_KINDS = {
    "numeric": NUMERIC,
    "real": NUMERIC,
    "integer": NUMERIC,
    "string": STRING,
    "date": STRING,
    "relational": RELATIONAL,
    "hierarchical": HIERARCHICAL,
}

# Possessive quantifiers keep the matching linear, whatever a line holds.
_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_NAME = re.compile(rf"({_QUOTED}|[^\s'\"{{][^\s{{]*+)\s*+")
_VALUE = re.compile(rf"\s*+({_QUOTED}|(?!['\"])[^,\t%{{}}]*+) *+")
_INDEX = re.compile(r"\s*+([0-9]{1,18})\s")
_WEIGHT = re.compile(r"[\s,]*+(?:\{([^{}]*+)\})?\s*+(?:%.*)?")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-7]{3}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_PLAIN_LIST = re.compile(r"""\{([^'"%{}\t]*+)\}""")


@dataclass
class Attribute:
    """A column. Cells that are not numeric are stored as positions in ``values``."""

    name: str
    kind: str
    values: list[str] = field(default_factory=list)
    children: list["Attribute"] = field(default_factory=list)
    hierarchy: list[str] = field(default_factory=list)

    def converter(self) -> Callable[[str], float]:
        """Return a function from a cell to its number, which raises ValueError or KeyError if in
        doubt.
        """
        if self.kind == NUMERIC:
            return float
        if self.kind == NOMINAL:
            return _Codes(self.values).__getitem__
        # Position 0 is what a sparse row leaves out.
        self.values = [""]
        return self._store

    def _store(self, cell: str) -> float:
        text = _whole_value(cell)
        if text is None:
            return math.nan
        self.values.append(text)
        return len(self.values) - 1


class _Codes(dict[str, float]):
    """A nominal attribute's codes by cell, so that each spelling is parsed only once."""

    __slots__ = ("_declared",)

    def __init__(self, values: list[str]) -> None:
        self._declared = {value: float(code) for code, value in enumerate(values)}

    def __missing__(self, cell: str) -> float:
        text = _whole_value(cell)
        self[cell] = math.nan if text is None else self._declared[text]
        return self[cell]


def read_header(lines: Iterator[tuple[int, str]]) -> tuple[str, list[Attribute]]:
    """Read the relation's name and the attributes, and leave ``lines`` just after ``@data``."""
    relation = ""
    levels: list[dict[str, Attribute]] = [{}]
    for number, line in lines:
        word, *remainder = line.split(None, 1)
        keyword, rest = word.lower(), "".join(remainder)
        try:
            if keyword == "@relation":
                relation = rest
            elif keyword == "@attribute":
                _declare(_parse_attribute(rest), levels)
            elif keyword == "@end" and len(levels) > 1:
                children = list(levels.pop().values())
                next(reversed(levels[-1].values())).children = children
            elif keyword == "@data" and len(levels) == 1 and levels[0] and rest[:1] in "%":
                return relation, list(levels[0].values())
            else:
                expected = "@end" if len(levels) > 1 else "@data on a line of its own"
                raise FileError(f"Expected @attribute or {expected}, but found {shown(line)}.")
        except FileError as error:
            raise FileError(str(error), f"line {number}") from None
    raise FileError("There is no @data line: the file is cut short, or is not ARFF.")


class Rows:
    """Collects dense and sparse rows as numbers, with NaN for ``?``."""

    def __init__(self, attributes: list[Attribute]) -> None:
        self._attributes = attributes
        self._converters = [attribute.converter() for attribute in attributes]
        self._values, self._columns, self._ends = array("d"), array("q"), array("q", [0])
        self._every_column = array("q", range(len(attributes)))
        self._sparse = False
        self.line_numbers = array("q")
        self.weights: dict[int, float] = {}

    def add(self, line: str, number: int) -> None:
        try:
            columns, values = self._plain_row(line) or self._any_row(line)
        except FileError as error:
            raise FileError(str(error), f"line {number}") from None
        if columns is not None and not self._sparse:
            self._sparse = True
            self._columns = self._every_column * len(self.line_numbers)
        if self._sparse:
            self._columns.extend(self._every_column if columns is None else columns)
        self._values.fromlist(values)
        self._ends.append(len(self._values))
        self.line_numbers.append(number)

    def where(self, row: int) -> str:
        return f"line {self.line_numbers[row]}"

    def matrix(self) -> Any:
        """Return a column for each attribute: as CSC if any row was sparse, or else as an array."""
        values, shape = np.asarray(self._values), (len(self.line_numbers), len(self._attributes))
        if np.isinf(values).any():
            row = np.searchsorted(self._ends, np.isinf(values).argmax(), side="right") - 1
            raise FileError("A value is infinite. Write ? for a missing one.", self.where(int(row)))
        if not self._sparse:
            return values.reshape(shape)
        parts = values, np.asarray(self._columns), np.asarray(self._ends)
        return sparse.csr_matrix(parts, shape=shape).tocsc()

    def _plain_row(self, line: str) -> tuple[list[int] | None, list[float]] | None:
        """Parse a valid row in which every comma ends a value, quickly.

        Return None for any other.
        """
        converters = self._converters
        try:
            if line[0] == "{" and line[-1] == "}":
                indices, cells = zip(*map(str.split, line[1:-1].split(",")), strict=True)
                columns = list(map(int, indices))
                if min(columns) < 0 or len(set(columns)) < len(columns):
                    return None
                return columns, list(map(call, map(converters.__getitem__, columns), cells))
            row = line.split(",")
            if len(row) != len(converters):
                return None
            if "?" not in line:
                return None, list(map(call, converters, row))
            pairs = zip(converters, row, strict=True)
            return None, [math.nan if cell in ("?", " ?") else read(cell) for read, cell in pairs]
        except (ValueError, LookupError):
            return None

    def _any_row(self, line: str) -> tuple[list[int] | None, list[float]]:
        width = len(self._attributes)
        columns = None
        if line[0] == "{":
            columns, cells, end = _scan_sparse(line, width)
        else:
            cells, end = _scan_list(line, 0)
            if len(cells) == 1 < width:
                cells = cells[0].split()
            elif len(cells) == width + 1 and not cells[-1]:
                cells.pop()
            if len(cells) != width:
                raise FileError(f"The row has {len(cells)} values for {width} attributes.")
        self._read_weight(line[end:])
        pairs = zip(range(width) if columns is None else columns, cells, strict=True)
        return columns, [self._convert(column, cell) for column, cell in pairs]

    def _convert(self, column: int, cell: str) -> float:
        if cell in ("?", ""):
            return math.nan
        attribute = self._attributes[column]
        try:
            return self._converters[column](_unquote(cell) if attribute.kind == NUMERIC else cell)
        except (ValueError, KeyError):
            allowed = "a number" if attribute.kind == NUMERIC else f"in {shown(attribute.values)}"
            raise FileError(
                f"The attribute {shown(attribute.name)} is {shown(cell)}, which is not {allowed}. "
                "Write ? for a missing value."
            ) from None

    def _read_weight(self, tail: str) -> None:
        match = _WEIGHT.fullmatch(tail)
        if match and match[1] is None:
            return
        try:
            weight = float(match[1]) if match else math.nan
        except ValueError:
            weight = math.nan
        if not 0 <= weight < math.inf:
            raise FileError(f"The row ends in {shown(tail)}. Quote a value that holds a brace.")
        self.weights[len(self.line_numbers)] = weight


def _declare(attribute: Attribute, levels: list[dict[str, Attribute]]) -> None:
    if attribute.name in levels[-1]:
        raise FileError(f"The attribute {shown(attribute.name)} is declared twice.")
    if attribute.kind == RELATIONAL and len(levels) > 1:
        raise FileError("Bags inside bags are not supported.")
    levels[-1][attribute.name] = attribute
    if attribute.kind == RELATIONAL:
        levels.append({})


def _parse_attribute(text: str) -> Attribute:
    match = _NAME.match(text)
    if not match:
        raise FileError("The attribute has no name, or its quote is never closed.")
    name, declared = _unquote(match[1]), text[match.end() :]
    if declared.startswith("{"):
        if plain := _PLAIN_LIST.match(declared):
            values, end = list(filter(None, map(str.strip, plain[1].split(",")))), plain.end(1)
        else:
            cells, end = _scan_list(declared, 1)
            values = [_unquote(cell) for cell in cells if cell]
        if declared[end : end + 1] != "}" or not values or len(set(values)) < len(values):
            raise FileError(f"{shown(name)} needs a list of distinct values, such as {{a,b}}.")
        return Attribute(name, NOMINAL, values)
    kind = _KINDS.get(re.split(r"[\s\[(%]", declared, maxsplit=1)[0].lower())
    if kind is None:
        raise FileError(
            f"{shown(name)} has the type {shown(declared)}, which is not numeric, string, date, "
            "relational, hierarchical or a {list}. Quote a name that holds a space."
        )
    if kind == HIERARCHICAL:
        cells, _ = _scan_list(declared[len(kind) :].lstrip(" \t{"), 0)
        return Attribute(name, kind, hierarchy=[_unquote(cell) for cell in cells if cell])
    return Attribute(name, kind)


def _whole_value(cell: str) -> str | None:
    """Return the text of a cell that holds one whole value; None if the value is missing."""
    if cell.isalnum():
        return cell
    match = _VALUE.fullmatch(cell)
    if not match:
        raise ValueError(cell)
    value = match[1].strip()
    return None if value in ("?", "") else _unquote(value)


def _scan_value(line: str, start: int) -> tuple[str, int]:
    match = _VALUE.match(line, start)
    if not match:
        raise FileError(f"The quote in {shown(line[start:])} is never closed.")
    return match[1].strip(), match.end()


def _scan_list(line: str, start: int) -> tuple[list[str], int]:
    """Return the values between commas or tabs, still quoted, and where the list stops."""
    cells = []
    while True:
        cell, end = _scan_value(line, start)
        cells.append(cell)
        if line[end : end + 1] not in (",", "\t"):
            return cells, end
        start = end + 1


def _scan_sparse(line: str, width: int) -> tuple[list[int], list[str], int]:
    columns, cells, end = [], [], 0
    while match := _INDEX.match(line, end + 1):
        cell, end = _scan_value(line, match.end())
        columns.append(int(match[1]))
        cells.append(cell)
        if line[end : end + 1] != ",":
            end -= 1
            break
    rest = line[end + 1 :].lstrip()
    if not rest.startswith("}"):
        raise FileError(f"Expected 'index value' or the closing brace, but found {shown(rest)}.")
    if columns and max(columns) >= width:
        raise FileError(f"The index {max(columns)} is past the last attribute, {width - 1}.")
    if len(set(columns)) < len(columns):
        raise FileError("The row gives an index twice.")
    return columns, cells, len(line) - len(rest) + 1


def _unquote(cell: str) -> str:
    return _ESCAPE.sub(_unescape, cell[1:-1]) if cell[0] in "'\"" else cell


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) == 1:
        return _ESCAPED.get(code, code)
    return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))
