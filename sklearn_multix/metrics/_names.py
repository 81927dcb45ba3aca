"""Matching the columns of two tables of labels by name."""

from typing import Any

import numpy as np

from .._sklearn import safe_indexing


def match_columns(table: Any, given: Any, expected: Any) -> Any:
    """Reorder a table, or one value per label, from the ``given`` names to the ``expected`` ones.

    Labels go by position where either side has no names, or only a data frame's default ones.
    """
    if given is None or expected is None:
        return table
    given, expected = (list(map(str, names)) for names in (given, expected))
    if given == expected or len(given) == len(expected) == 1:
        return table
    positions = {name: position for position, name in enumerate(given)}
    if len(positions) == len(given) and sorted(given) == sorted(expected):
        return safe_indexing(
            table, [positions[name] for name in expected], axis=len(table.shape) - 1
        )
    if _are_default(given) or _are_default(expected):
        return table
    lone = np.setxor1d(given, expected)[:10].tolist()
    raise ValueError(
        f"Labels are matched by name, but {lone} are on one side only. Give both sides the same "
        "columns, with 0 for an absent label or NaN for an unknown one; or pass an array to match "
        "by position."
        if lone
        else "Labels are matched by name, but some names recur. Give each column its own."
    )


def _are_default(names: list[str]) -> bool:
    """Return whether pandas or Polars made these names up."""
    return all(name in (str(at), f"column_{at}") for at, name in enumerate(names))
