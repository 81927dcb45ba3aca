"""Stored steps that know their words and categories only by hashes.

The file holds the steps' own classes, with hashes for terms. On loading, each such step is made
to hash what it looks up.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from ..._duck import is_estimator, is_frame
from ..._optional import require
from ...datasets import CategoryEncoder, TextVectorizer
from ...datasets._text import _index
from .hashing import hash_cell, hash_text

_Encoder: Any = CategoryEncoder | OneHotEncoder | OrdinalEncoder | TargetEncoder


def nested_states(*values: Any) -> Iterator[tuple[Any, dict[Any, Any]]]:
    """Yield each estimator, fitted part and dict in the values, beside its attributes or items."""
    waiting, seen = list(reversed(values)), set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, list | tuple):
            waiting += reversed(value)
        elif id(value) not in seen and (
            isinstance(value, dict) or is_dataclass(value) or is_estimator(value)
        ):
            seen.add(id(value))
            state = value if isinstance(value, dict) else dict(vars(value))
            yield value, state
            waiting += reversed(state.values())


def names_of_categories(steps: list[Any]) -> tuple[str, ...]:
    """Return the names that one-hot encoders give their columns, which spell the categories out."""
    encoders = (
        step
        for step, state in nested_states(steps)
        if isinstance(step, CategoryEncoder | OneHotEncoder) and "categories_" in state
    )
    return tuple(name for step in encoders for name in step.get_feature_names_out())


def with_hashed_terms(steps: list[Any], salt: str) -> list[Any]:
    """Return copies of the steps for the file, in which words and categories are hashed."""
    steps = copy.deepcopy(steps)
    for step, state in nested_states(steps):
        if "_transformers_feature_names_out" in state:
            # A union's record of its last output's names, which each transform writes anew.
            del vars(step)["_transformers_feature_names_out"]
        if isinstance(step, TextVectorizer) and "idf_" in state:
            step.__dict__["_terms"] = {
                block: "\n".join(hash_text(term, salt) for term in _index(terms))
                for block, terms in state["_terms"].items()
            }
        elif isinstance(step, CountVectorizer | DictVectorizer):
            if "vocabulary_" in state:
                step.vocabulary_ = {hash_cell(k, salt): at for k, at in step.vocabulary_.items()}
            if "feature_names_" in state:
                step.feature_names_ = [hash_cell(name, salt) for name in step.feature_names_]
            # scikit-learn once kept the words that it left out, which are the rarest.
            vars(step).update(dict.fromkeys(state.keys() & {"vocabulary", "stop_words_"}))
        elif isinstance(step, _Encoder):
            if "categories" in state:
                vars(step)["categories"] = "auto"
            if "categories_" in state:
                step.categories_ = [_hashed_cells(known, salt) for known in step.categories_]
    return steps


def hash_lookups(steps: list[Any], salt: str) -> None:
    """Make the steps of :func:`with_hashed_terms` transform as the originals did."""
    for step, state in nested_states(steps):
        if isinstance(step, TextVectorizer) and "idf_" in state:
            step.__dict__["_lookup"] = partial(_hashed_index, salt=salt)
        elif isinstance(step, CountVectorizer | DictVectorizer) and "vocabulary_" in state:
            step.vocabulary_ = _HashedIndex(step.vocabulary_, salt)
        elif isinstance(step, _Encoder) and "categories_" in state:
            vars(step)["transform"] = partial(_encoded, copy.copy(step), salt)


@dataclass
class _HashedIndex:
    """As much of a dict from terms to columns as a vectoriser uses."""

    columns: dict[str, int]
    salt: str

    def get(self, term: Any) -> int | None:
        hashed = hash_text if type(term) is str else hash_cell
        return self.columns.get(hashed(term, self.salt) or "")

    def __getitem__(self, term: Any) -> int:
        if (column := self.get(term)) is None:
            raise KeyError(term)
        return column

    def __contains__(self, term: Any) -> bool:
        return self.get(term) is not None

    def __len__(self) -> int:
        return len(self.columns)


@dataclass
class _CachedIndex:
    """A hashed index that hashes each common term only once."""

    get: Callable[[str], int | None]
    size: int

    def __len__(self) -> int:
        return self.size


@lru_cache(maxsize=16)
def _hashed_index(terms: str, salt: str) -> _CachedIndex:
    index = _HashedIndex(_index(terms), salt)
    return _CachedIndex(lru_cache(maxsize=2**16)(index.get), len(index))


def _encoded(step: _Encoder, salt: str, X: Any) -> Any:
    cells = _hashed_cells(X if isinstance(X, np.ndarray) else np.array(X, dtype=object), salt)
    if is_frame(X):
        frame = require("pandas", "pandas").DataFrame
        cells = frame(cells, getattr(X, "index", None), X.columns, dtype=object)
    return step.transform(cells)


def _hashed_cells(cells: np.ndarray, salt: str) -> np.ndarray:
    """Hash the cells, but keep the missing values, which encoders treat apart."""
    hashes = [hash_cell(cell, salt) or cell for cell in cells.flat]
    return np.array(hashes, dtype=object).reshape(cells.shape)
