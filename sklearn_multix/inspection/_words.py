"""The texts in a sample, and copies of it that lack some of their words."""

import re
from functools import cache
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from .._raw.columns import RawColumns
from .._sklearn import safe_indexing
from ..bags import InstanceTransformer
from ..bags._stacking import split_instances, stack_instances
from ..datasets._preprocessing import holds_bags, holds_texts
from ..datasets._text import _word_pattern


class Words:
    """The distinct words of one sample, whatever their case. Any other symbol is a word too."""

    def __init__(self, sample: Any, text_columns: list[Any]) -> None:
        self.sample, self.is_bag = sample, holds_bags(sample)
        self.rows = stack_instances(sample)[0] if self.is_bag else sample
        self.is_all_text, width = holds_texts(self.rows), 1
        texts: dict[Any, list[Any]] = {None: list(self.rows)} if self.is_all_text else {}
        if nw.dependencies.is_into_dataframe(self.rows):
            frame = nw.from_native(self.rows, eager_only=True)
            wanted = [column or 0 for column in text_columns]
            columns = [c if c in frame.columns else frame.columns[c] for c in wanted]
            texts, width = {c: frame.get_column(c).to_list() for c in columns}, frame.shape[1]
        self.texts, found = texts, dict[tuple[Any, str], int]()

        def cut(column: Any, text: Any) -> list[tuple[str, int]]:
            """Return each piece of the text with its word's number, or with -1 for a space."""
            pieces = _pieces(text.isascii()).findall(text) if isinstance(text, str) else []
            return [
                (p, -1 if p.isspace() else found.setdefault((column, p.lower()), len(found)))
                for p in pieces
            ]

        self.pieces = {column: [cut(column, text) for text in texts[column]] for column in texts}
        self.names = [word if width == 1 else f"{column}: {word}" for column, word in found]

    def keeping(self, kept: np.ndarray) -> Any:
        """Return a copy of the sample for each row of flags."""
        if not self.names:
            return safe_indexing(self.sample, [0] * len(kept))
        edited = {
            column: [
                _edit(text, pieces, flags)
                for flags in kept.tolist()
                for text, pieces in zip(texts, self.pieces[column], strict=True)
            ]
            for column, texts in self.texts.items()
        }
        size = len(self.rows)
        rows = safe_indexing(self.rows, np.tile(np.arange(size), len(kept)))
        rows = edited[None] if self.is_all_text else with_columns(rows, edited)
        if not self.is_bag:
            return rows
        ends = size * np.arange(len(kept) + 1)
        return (
            [rows[at : at + size] for at in ends[:-1]]
            if self.is_all_text
            else split_instances(rows, ends)
        )


def text_parts(step: Any) -> dict[Any, Any]:
    """Return the parts of a first step that read one column as a sequence, as vectorisers do."""
    if isinstance(step, RawColumns):
        return step.text_columns
    if isinstance(step, InstanceTransformer):
        return text_parts(step.transformer_)
    if isinstance(step, Pipeline):
        return text_parts(step[0])
    if isinstance(step, FeatureUnion):
        inner = ((name, text_parts(part)) for name, part in step.transformer_list)
        return {f"{name}__{key}": column for name, part in inner for key, column in part.items()}
    parts = step.transformers_ if isinstance(step, ColumnTransformer) else []
    return {name: at for name, part, at in parts if np.isscalar(at) and not isinstance(part, str)}


def with_columns(table: Any, columns: dict[Any, Any]) -> Any:
    """Return a data frame with these columns replaced. Categories stay categories."""
    frame = nw.maybe_reset_index(nw.from_native(table, eager_only=True))
    schema, replaced = frame.schema, []
    for name, values in columns.items():
        series = nw.new_series(name, values, backend=frame.implementation)
        is_category = isinstance(schema[name], nw.Categorical | nw.Enum)
        replaced.append(series.cast(nw.Categorical) if is_category else series)
    return frame.with_columns(replaced).to_native()


def _edit(text: Any, pieces: list[tuple[str, int]], kept: list[bool]) -> Any:
    left = [piece if word < 0 or kept[word] else " " for piece, word in pieces]
    if not pieces or (joined := "".join(left)) == text:
        return text
    return re.sub("  +", " ", joined).strip()


@cache
def _pieces(is_ascii: bool) -> re.Pattern[str]:
    word = f"(?:{_word_pattern(is_ascii).pattern})"
    return re.compile(rf"{word}(?:['\u2019]{word})*|\s+|\S")
