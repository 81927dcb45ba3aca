"""Salted hashes, which stand in an export for the words and categories of the training data.

The salt is in the file, so a hash cannot be read, but a guess can be tested against it.
"""

import hashlib
from datetime import datetime
from typing import Any

import numpy as np

from ..._data.categories import Categories, _blocks, as_category


def hash_text(text: str, salt: str) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of the salt followed by the text."""
    return hashlib.sha256((salt + text).encode(errors="surrogatepass")).hexdigest()[:16]


def hash_cell(cell: Any, salt: str) -> str | None:
    """Hash a cell so that equal values of any type agree. A missing value gives None."""
    if isinstance(cell, np.datetime64 | datetime) and cell == cell:
        cell = cell.astype("datetime64[us]") if isinstance(cell, np.datetime64) else cell
        cell = str(cell).replace("T", " ").removesuffix(".000000")
    if (value := as_category(cell)) is None:
        return None
    is_whole = not isinstance(value, str) and value % 1 == 0
    return hash_text(str(int(value) if is_whole else value), salt)


def hash_categories(categories: Categories, salt: str) -> Categories:
    """Return each column's categories as hashes, in the same order."""
    return [(at, [_stand_in(value, salt) for value in known]) for at, known in categories]


def recognise_categories(X: Any, categories: Categories, salt: str) -> Categories:
    """Replace each hashed category that occurs in ``X`` with its value."""
    seen = {
        as_category(cell) for cells in _blocks(X) for at, _ in categories for cell in cells[:, at]
    }
    values = {_stand_in(value, salt): value for value in seen - {None}}
    return [(at, [values.get(code, code) for code in known]) for at, known in categories]


def _stand_in(value: Any, salt: str) -> str | int:
    """Keep the hash of a number numeric, so that a column of the wrong type is still noticed."""
    digits = str(hash_cell(value, salt))
    # JSON readers that use doubles keep 13 hexadecimal digits exactly.
    return digits if isinstance(value, str) else int(digits[:13], 16)
