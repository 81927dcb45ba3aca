"""Find the columns that say which row this is: row counters, ids and file paths.

In a file that is sorted by label, such a column gives the labels away, and it is of no use for
new rows. A reader leaves out all that an estimator would refuse. It also leaves out the doubtful
columns, since a warning costs less than a refusal.
"""

import math
import re
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._data.identifiers import FEWEST_ROWS, is_identifier
from .._data.labels import cells_and_missing
from ._columns import listed
from ._source import FileError
from ._text import count_words

ID_NAME = re.compile(r"(?i:(.*[ _.-])?(uu|gu)?id|index|unnamed: 0)|.*[a-z]I[dD]")
_SUFFIXES = (
    "png|jpe?g|tiff?|gif|bmp|webp|svs|dcm|nii|wav|mp3|flac|ogg|mp4|avi|mov|np[yz]|h5|pt|mat|pkl|"
    "pdf|docx?|txt|csv|json|xml|html?|gz|zip"
)
_PATH = re.compile(rf"(?i)[^\n]*\.({_SUFFIXES})|\S*[/\\]\S*\.[a-z]\w{{0,4}}|(\.*/|[a-z]:\\)\S+")
# Most columns show in their first rows that they are no ids, which spares sorting them.
_FIRST_ROWS = 200


def find_ids(X: Any, names: Sequence[Any] | None = None, keep: Collection[str] = ()) -> list[int]:
    """Return the positions of the id columns, and warn that they are left out.

    ``X`` is a DataFrame, an array whose columns have ``names``, or a list of either for bags.
    """
    parts, table = X if isinstance(X, list) else [X], X
    if parts and all(map(nw.dependencies.is_into_dataframe, parts)):
        table = nw.concat([nw.from_native(part, eager_only=True) for part in parts])
        names = table.columns
    elif not (isinstance(names, list) and isinstance(parts[0], np.ndarray)):
        return []
    elif parts is X:
        table = np.concatenate(parts)
    first = cells_and_missing(nw.to_native(table[:_FIRST_ROWS], pass_through=True))
    positions = [
        position
        for position, name in enumerate(names)
        if name not in keep and _may_be_id(str(name), first[0][~first[1][:, position], position])
        if _is_id(str(name), nw.to_native(table[:, [position]], pass_through=True))
    ]
    if not positions:
        return []
    found = f"A row counter, id or file path is no feature: {listed([names[i] for i in positions])}"
    way_out = "To learn from such a column, name it in load's features=, text= or categories=."
    if len(positions) == len(names):
        raise FileError(
            f"{found}. No other column is left. Put what the files or rows hold into the table. "
            + way_out
        )
    warnings.warn(f"{found}, which is left out. {way_out}", stacklevel=2)
    return positions


def without_columns(X: Any, positions: list[int]) -> Any:
    if not positions:
        return X
    if isinstance(X, list):
        return [without_columns(bag, positions) for bag in X]
    if isinstance(X, np.ndarray):
        return np.delete(X, positions, axis=1)
    table = nw.from_native(X, eager_only=True)
    return table.drop([table.columns[i] for i in positions]).to_native()


def _may_be_id(name: str, first: np.ndarray) -> bool:
    values = first.tolist()
    if not all(type(value) in (int, float) and value % 1 == 0 for value in values):
        return isinstance(values[0], str)
    return 2 * len(set(values)) > len(values) or bool(ID_NAME.fullmatch(name))


def _is_id(name: str, column: Any) -> bool:
    cells, missing = cells_and_missing(column)
    values = [cell for cell in cells[~missing].tolist() if cell != ""]
    are_words = all(isinstance(value, str) for value in values)
    are_whole = all(type(value) in (int, float) and value % 1 == 0 for value in values)
    if not (values and (are_words or are_whole)):
        return False
    distinct = list(dict.fromkeys(values))
    # A few ids that repeat, such as those of three shops, are a category like any other.
    if ID_NAME.fullmatch(name) and len(distinct) >= min(max(len(values), 5), 10):
        return True
    if are_words:
        return _are_codes(distinct, len(values))
    return is_identifier(name, np.array(values)) or _are_serial(distinct, len(values))


def _are_codes(distinct: list[str], n_rows: int) -> bool:
    """Return whether strings are paths, or one word or pattern that differs in each row."""
    some = distinct[:1000]
    if len(some) >= 5 and np.mean([bool(_PATH.fullmatch(value[-300:])) for value in some]) >= 0.9:
        return True
    if n_rows < FEWEST_ROWS or len(distinct) < 0.95 * n_rows:
        return False
    patterns = {re.sub(r"[0-9]+", "0", value) for value in some}
    return len(patterns) == 1 or all(count_words(value) <= 1 for value in some)


def _are_serial(distinct: list[float], n_rows: int) -> bool:
    """Return whether whole numbers follow the rows' order, or repeat too seldom to be measured."""
    n_repeats = n_rows - len(distinct)
    if len(distinct) < FEWEST_ROWS or n_repeats > 0.05 * n_rows:
        return False
    steps = np.diff(np.array(distinct, dtype=float))
    is_ordered = (steps >= 0).all() or (steps <= 0).all()
    # Nothing is measured to 15 digits.
    if (is_ordered and not n_repeats) or min(map(abs, distinct)) >= 1e14:
        return True
    # The birthday problem: so many draws from so few possible values would repeat this often.
    low, high = int(min(distinct)), int(max(distinct))
    n_possible = 1 + (high - low) // math.gcd(*(int(value) - low for value in distinct))
    expected = n_rows + n_possible * math.expm1(-n_rows / n_possible)
    return expected > 10 + 5 * n_repeats
