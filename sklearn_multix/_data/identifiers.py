"""Columns that name a row rather than describe it.

A model that reads one scores well on a file that is sorted by its labels, and fails on new rows.
"""

import re
from typing import Any

import numpy as np

from .._duck import has_column_types

# Among fewer rows, a measurement may well be distinct, or in order, by chance.
FEWEST_ROWS = 20
_FEWEST_COUNTED = 50

_ID_NAME = re.compile(r"(.* )?(id|uid|uuid|idx)|index|row|rowid|unnamed( \d+)?|level 0|")
_NUMBER_NAME = re.compile(r"(.* )?(no|nr|num|number|key|serial|index)")
_TIME_NAME = re.compile(
    r"(.* )?(t|time|step|year|quarter|month|week|day|hour|minute|second|age)s?( .*)?"
)
_PATH = re.compile(r".*[/\\][^/\\]+\.[A-Za-z]\w{0,7}")


def is_identifier(name: Any, values: np.ndarray, *, is_integer: bool = True) -> bool:
    """Return whether a column of numbers is a row counter or an id, as far as that is safe to tell.

    Its values are whole and distinct, and either its name is an id's, or they are of an integer
    type and fill most of their range, in order or under a name such as "ticket_no".
    """
    values = np.asarray(values, dtype=np.float64)
    if len(values) < FEWEST_ROWS or (values != values.round()).any():
        return False
    if len(np.unique(values)) < len(values):
        return False
    # "PatientID" and "patient_id" both become "patient id".
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W_]+", str(name))).lower()
    if _ID_NAME.fullmatch(words):
        return True
    fills_range = len(values) >= _FEWEST_COUNTED and np.ptp(values) < 2 * len(values)
    if not (is_integer and fills_range) or _TIME_NAME.fullmatch(words):
        return False
    return bool((np.diff(values) > 0).all() or _NUMBER_NAME.fullmatch(words))


def is_path(text: Any) -> bool:
    """Return whether a cell is the path of a file in a folder."""
    return isinstance(text, str) and _PATH.fullmatch(text) is not None


def check_identifiers(numbers: Any, header: Any) -> None:
    """Refuse a row counter or an id among the ``numbers`` of the data frame ``header``."""
    if not (has_column_types(header) and isinstance(numbers, np.ndarray)):
        return
    # The first rows clear nearly every column of a wide table at little cost.
    first = np.sort(numbers[:FEWEST_ROWS].astype(np.float64), axis=0)
    suspects = (first == first.round()).all(axis=0) & (first[1:] > first[:-1]).all(axis=0)
    names, types = list(header.columns), list(header.dtypes)
    for at in np.flatnonzero(suspects):
        dtype = str(types[at]).lower()
        is_number = "int" in dtype or "float" in dtype
        if is_number and is_identifier(names[at], numbers[:, at], is_integer="int" in dtype):
            raise ValueError(
                f"Column {names[at]!r} of X is a row counter or an id, from which a model would "
                "learn the order of the rows. Drop it. If it is a measurement, cast it to float "
                "and give it a name that is not an id's."
            )
