"""The spellings of a missing cell."""

from typing import Any

import numpy as np


def is_missing(cell: Any) -> bool:
    """Whether a cell is None, NaN, ``pd.NA`` or ``pd.NaT``. pandas need not be installed."""
    return cell is None or type(cell).__name__ == "NAType" or _differs_from_itself(cell)


def _differs_from_itself(cell: Any) -> bool:
    # A cell that holds an array compares as an array, and is not missing.
    differs = cell != cell
    return isinstance(differs, bool | np.bool_) and bool(differs)
