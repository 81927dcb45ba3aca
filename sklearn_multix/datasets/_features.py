"""A table's columns become numbers, categories, text, or a block of numbers each."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._optional import require
from ._cells import distinct, filled, first_row
from ._columns import as_list, find_columns, loosely, warn_of_spellings, with_exact_names
from ._lists import as_numbers, parse_list, printed_lists, stored_lists, whole_list
from ._sheets import BLANKS, NUMBER, Sheet
from ._smiles import check_smiles, fingerprints, looks_like_smiles
from ._source import FileError, Source, Where, shown
from ._tags import stack
from ._targets import TRUTH_WORDS, LabelColumn
from ._text import are_phrases

PLAIN_NUMBER = {mark: re.compile(NUMBER.replace(r"\.", re.escape(mark))) for mark in ".,"}
# A number with a unit, a currency or grouped digits, as a spreadsheet shows it.
FORMATTED_NUMBER = re.compile(
    r"[-+(<>']?[$€£¥]? ?-?[.,]?[0-9][0-9.,' \u202f]*(?:[eE][+-]?[0-9]+)?[%$€£¥)-]?"
)
_DOTTED_DATE = re.compile(r"[0-9]{1,2}\.[0-9]{1,2}\.[0-9]{2,4}")
_DATE = r"[0-9]{1,4}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ][0-9]{1,4}(?:[ T][0-9]{1,2}:.*)?"
# A comma that cannot be a thousands separator.
_DECIMAL_COMMA = re.compile(r"[+-]?(?![1-9][0-9]{0,2},[0-9]{3}$)[0-9]+,[0-9]+(?:[eE][+-]?[0-9]+)?")
# The name of a feature that is one entry of a column's vectors or fingerprints.
_ENTRY = re.compile(r"(.+?)(_morgan)?_(0|[1-9][0-9]{0,5})", re.DOTALL)
_NO_VECTORS = "Name the column in text= or drop= if it holds no vectors."

Entries = dict[str, int]
"""The features that are wanted of a column's block, and their positions in it."""


def choose_features(
    names: list[str], source: Source, taken: Iterable[int]
) -> list[tuple[str, Entries]]:
    """Return the chosen columns, or else all without another role, with the entries wanted."""
    excluded = {names[i] for i in (*taken, *find_columns(names, source.drop, "drop"))}
    wanted = names if source.features is None else as_list(source.features)
    known = {} if source.features is None else {loosely(name): name for name in names}
    entries = {
        name: match
        for name in (wanted if known else ())
        if isinstance(name, str) and loosely(name) not in known
        if (match := _ENTRY.fullmatch(name)) and loosely(match[1]) in known
    }
    positions = iter(find_columns(names, [n for n in wanted if n not in entries], "features"))
    chosen: list[tuple[str, Entries]] = []
    for name in wanted:
        if name not in entries:
            chosen.append((names[next(positions)], {}))
            continue
        column = known[loosely(entries[name][1])]
        if not (chosen and chosen[-1][0] == column and chosen[-1][1]):
            chosen.append((column, {}))
        chosen[-1][1][name] = int(entries[name][3])
    chosen = [each for each in chosen if each[0] not in excluded]
    if not chosen:
        raise FileError("No column is left as a feature.")
    return chosen


def feature_frame(sheet: Sheet, chosen: list[tuple[str, Entries]], source: Source) -> Any:
    pd = require("pandas", "pandas")
    source = with_exact_names(source, list(sheet.columns))
    words = {*source.text, *source.categories}
    names: list[str] = []
    # Neighbouring numbers go into one block, since pandas is slow with many small ones.
    parts: list[Any] = []
    for name, entries in chosen:
        if entries:
            values, called = _entries(sheet, name, entries, source), list(entries)
        elif name in words:
            values, called = text_or_category(name, sheet.columns[name], source), [name]
        else:
            values, called = _feature(sheet, name, source)
        names += called
        if not isinstance(values, np.ndarray):
            parts.append(values)
            continue
        if np.isinf(values).any():
            raise FileError(
                f"The column {name!r} is infinite. Leave a missing value blank.",
                sheet.where(int(np.argwhere(np.isinf(values))[0, 0])),
            )
        if not (parts and isinstance(parts[-1], list) and parts[-1][0].dtype == values.dtype):
            parts.append([])
        parts[-1].append(values)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise FileError(f"Two features would be named {shown(repeated[0])}. Rename a column.")
    frames = [
        pd.DataFrame(np.column_stack(part), copy=False) if isinstance(part, list) else part
        for part in parts
    ]
    return pd.concat(frames, axis=1).set_axis(names, axis=1)


def text_or_category(name: str, cells: np.ndarray, source: Source, *, coded: bool = False) -> Any:
    """Read strings as text if the options say so or they are phrases, and else as categories."""
    codes, values = distinct(cells, source.list_separator or " ")
    if name in source.text or name in source.categories or coded:
        is_text = name in source.text
    else:
        counts = np.bincount(codes) * [bool(value) for value in values]
        written = {value: n for value, n in zip(values, counts, strict=True) if value}
        are_dates = counts.any() and all(re.fullmatch(_DATE, value) for value in written)
        is_text = not are_dates and are_phrases(written)
        if are_dates:
            warnings.warn(
                f"The column {name!r} holds dates, which are read as words and so have no "
                "order. Turn them into numbers, or name the column in categories= or drop=.",
                stacklevel=2,
            )
    if not is_text:
        warn_of_spellings(name, values)
    series = require("pandas", "pandas").Series(np.array(values, dtype=object)[codes], dtype=object)
    return series.astype(str if is_text else "category")


def has_decimal_commas(cells: np.ndarray) -> bool:
    if cells.dtype != object or not any(isinstance(c, str) and "," in c for c in cells):
        return False
    column = filled("", cells)
    if not any(map(_DECIMAL_COMMA.fullmatch, column.values)):
        return False
    return mostly(column, [bool(PLAIN_NUMBER[","].fullmatch(value)) for value in column.values])


def _feature(sheet: Sheet, name: str, source: Source) -> tuple[Any, list[str]]:
    """Read a column whose kind no option gives, and also return the names of its features."""
    cells, where = sheet.columns[name], sheet.where
    if cells.dtype != object and name not in source.smiles:
        return cells.astype(float), [name]
    plain = name not in source.smiles and name not in sheet.coded and source.decimal != ","
    if plain and (numbers := _plain_numbers(cells)) is not None:
        return numbers, [name]
    # With like=, whatever was no number is named in an option or comes as entries.
    settled = source.like is not None and isinstance(source.like.feature_names, list)
    if not settled and (X := vector_column(name, cells, where)) is not None:
        return X, [f"{name}_{index}" for index in range(X.shape[1])]
    column = filled(name, cells)
    if name in source.smiles or (not settled and looks_like_smiles(name, column.values)):
        if source.keeps_smiles:
            check_smiles(column, source, where)
            return text_or_category(name, cells, replace(source, text=[name])), [name]
        X = fingerprints(column, source, where)
        return X, [f"{name}_morgan_{index}" for index in range(X.shape[1])]
    coded = name in sheet.coded and not settled
    if not coded and (numbers := _numbers(column, source, where, settled)) is not None:
        return numbers, [name]
    return text_or_category(name, cells, source, coded=coded), [name]


def _entries(sheet: Sheet, name: str, entries: Entries, source: Source) -> np.ndarray:
    cells, positions = sheet.columns[name], list(entries.values())
    width = max(positions) + 1
    X: Any
    if next(iter(entries)).endswith(f"_morgan_{positions[0]}"):
        X = fingerprints(filled(name, cells), source, sheet.where)
        width = max(width, X.shape[1])
    elif (X := vector_column(name, cells, sheet.where)) is None:
        X = np.full((len(cells), 0 if filled(name, cells).values else width), np.nan)
    if X.shape[1] != width:
        held = f"vectors of {X.shape[1]}" if X.shape[1] else "no vectors"
        raise FileError(f"The column {name!r} holds {held}, but {width} entries are needed of it.")
    return X if positions == list(range(width)) else X[:, positions]


def vector_column(name: str, cells: np.ndarray, where: Where) -> np.ndarray | None:
    """Return lists of numbers as a matrix, or None for other cells and for lists of words."""
    column = stored_lists(name, cells)
    if column is not None:
        first = next((entries for entries in column.values if len(entries)), [""])
        if isinstance(first[0], str):
            return None
    elif (column := printed_lists(name, cells)) is None:
        return None
    else:
        lists = [entries for value in column.values[:100] if (entries := parse_list(value))]
        if not lists or any(as_numbers(entries[:1]) is None for entries in lists):
            return None
    vectors = []
    for code, cell in enumerate(column.values):
        place = partial(lambda code: where(first_row(column, code)), code)
        vector = as_numbers(whole_list(name, cell, place) if isinstance(cell, str) else cell)
        if vector is None:
            raise FileError(
                f"The column {name!r} holds {shown(cell)}, which is not a list of numbers. "
                + _NO_VECTORS,
                place(),
            )
        vectors.append(vector)
    # An empty list is a missing vector.
    kept = np.array([len(vector) > 0 for vector in vectors] + [False, False])
    codes = np.where(kept, kept.cumsum() - 1, -1)[column.codes]
    return stack(LabelColumn(name, codes, [v for v in vectors if len(v)]), where, _NO_VECTORS)


def _plain_numbers(cells: np.ndarray) -> np.ndarray | None:
    """Convert strings that are all numbers or blanks, quickly. Return None for any other column."""
    with suppress(ValueError, AttributeError):
        words = ["nan" if cell is None or cell.lower() in BLANKS else cell for cell in cells]
        # float() would also take 1_000 and other scripts' digits.
        if not re.search(r"[^-+.0-9eEna ]", "".join(words)):
            return np.array(words, dtype=float)
    return None


def _numbers(column: LabelColumn, source: Source, where: Where, needed: bool) -> np.ndarray | None:
    """Convert strings to floats. Return None if they are words, unless numbers are ``needed``."""
    words = [value.lower().replace("\u2212", "-") for value in column.values]
    # Single letters are more often categories, such as F for female.
    if all(len(word) > 1 and word in TRUTH_WORDS for word in words):
        return np.array([*map(TRUTH_WORDS.get, words), np.nan, np.nan])[column.codes]
    decimal = source.decimal or "."
    plain = [bool(PLAIN_NUMBER[decimal].fullmatch(word)) for word in words]
    if all(plain):
        numbers = [float(word.replace(decimal, ".")) for word in words]
        return np.array([*numbers, np.nan, np.nan])[column.codes]
    code = plain.index(False)
    value, place = shown(column.values[code]), where(first_row(column, code))
    wordy = [
        not (is_plain or FORMATTED_NUMBER.fullmatch(word)) or bool(_DOTTED_DATE.fullmatch(word))
        for word, is_plain in zip(words, plain, strict=True)
    ]
    if source.grows and wordy[code]:
        raise FileError(
            f"The column {column.name!r} is nearly all numbers or blanks, but holds {value}. "
            "Correct the cell, or name the column in categories=, text= or drop=.",
            place,
        )
    if needed and wordy[code]:
        raise FileError(
            f"The column {column.name!r} holds words, but held numbers in training: {value}.", place
        )
    if mostly(column, wordy) and not needed:
        return None
    raise FileError(
        f"The column {column.name!r} is mostly numbers, but holds {value}. "
        "Write plain numbers, without units or thousands separators, and leave a missing one "
        f"blank; pass decimal={',' if decimal == '.' else '.'!r} if that is the decimal mark; or "
        "name the column in categories= or drop=.",
        place,
    )


def mostly(column: LabelColumn, flags: list[bool]) -> bool:
    """Return whether over half of the filled rows hold a value that is flagged."""
    return bool(np.array(flags)[column.codes[column.codes >= 0]].mean() > 0.5)
