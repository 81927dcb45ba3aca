"""The ``label_features`` parameter: the labels' names, their descriptions, or a user's array."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils import check_array
from sklearn.utils.extmath import randomized_svd

from .._data.bags import offsets_of
from .._data.label_features import LabelFeatures, Match
from .._data.matrices import Array, as_dense
from .._data.targets import MULTICLASS
from .._duck import as_numpy, is_frame, is_keyed, is_pandas
from .._heads import Head, LabelHead
from .._raw.columns import RawColumns
from .._stored import stored
from ..datasets import TextVectorizer

_MOST_DIMENSIONS = 64


@stored("meanings")
class Meanings:
    """A user's ``descriptions`` by label, or their ``array`` with a row for each label.

    Without either, only the labels' names are known.
    """

    descriptions: dict[Any, str] | None = None
    array: np.ndarray | None = None

    @classmethod
    def read(cls, given: Any, head: Head) -> "Meanings | None":
        if given is None or (isinstance(given, str) and _labels(head) is None):
            return None
        return cls() if isinstance(given, str) else cls().extended(given, head)

    def extended(self, given: Any, head: Head) -> "Meanings":
        """Return it with further descriptions, or with the rows of the last labels."""
        if (labels := _labels(head)) is None:
            raise ValueError("label_features needs a label matrix or one column of classes as y.")
        if given is not None and is_keyed(given) and not is_frame(given):
            if strangers := sorted(map(str, dict(given).keys() - set(labels))):
                raise ValueError(
                    f"label_features describes {strangers[:5]}, but y has no such label. Spell it "
                    "as y does, or give a label without examples a column of NaN."
                )
            if not all(isinstance(text, str) for text in dict(given).values()):
                raise ValueError("A dict of label_features gives each label a string.")
            self = replace(self, descriptions={**(self.descriptions or {}), **dict(given)})
        elif given is not None:
            if is_pandas(given) and set(given.index) <= set(labels):
                given = given.loc[[label for label in labels if label in given.index]]
            if isinstance(given, list | tuple) and any(isinstance(row, str) for row in given):
                raise ValueError(
                    "label_features is a list of strings. Give descriptions as a dict, from each "
                    "label to its text."
                )
            rows = as_dense(check_array(as_numpy(given), accept_sparse=True))
            self = replace(
                self, array=rows if self.array is None else np.vstack([self.array, rows])
            )
        if self.array is not None and len(self.array) != len(labels):
            raise ValueError(
                f"label_features has {len(self.array)} rows so far, but there are {len(labels)} "
                "labels. Give it a row for each label; in update, for each new one."
            )
        return self

    def phrases(self, head: Head) -> list[str]:
        return [phrase for phrases in self._texts(head) for phrase in phrases]

    def features(self, head: Head, raw: RawColumns | None) -> LabelFeatures | None:
        """Return None if only the names are known, and ``X`` has no text to match them to."""
        if self.array is not None:
            return LabelFeatures(_embeddings(self.array))
        if not any(self.phrases(head)):
            return None
        texts = self._texts(head)
        if matches := [match for own in texts for match in _matches(own, raw)]:
            cosines = [sparse.csr_array(match.vectors.T) for match in matches if not match.covers]
            return LabelFeatures(_embeddings(sparse.hstack(cosines, "csr")), matches)
        if self.descriptions is None:
            return None
        return LabelFeatures(_embeddings(TextVectorizer(min_count=1).fit_transform(texts[-1])))

    def _texts(self, head: Head) -> list[list[str]]:
        labels = _labels(head) or []
        names = [_as_words(label) if isinstance(label, str) else "" for label in labels]
        if self.array is not None or self.descriptions is None:
            return [names] * (self.array is None)
        return [names, list(map(self.descriptions.get, labels, names))]


def _labels(head: Head) -> list[Any] | None:
    if isinstance(head, LabelHead):
        return list(range(head.n_columns) if head.names is None else head.names)
    return head.classes.tolist() if head.kind == MULTICLASS else None


def _as_words(name: str) -> str:
    """Turn "how_long" and "howLong" into "how long" and "how Long"."""
    return re.sub(r"_|(?<=[a-z])(?=[A-Z][a-z])", " ", name)


def _matches(phrases: list[str], raw: RawColumns | None) -> Iterator[Match]:
    """Pass the phrases through each step that reads a text of ``X``."""
    for block, span in raw.untuned_spans() if raw else ():
        if block.kind != "text":
            continue
        start, vectors = int(span[0]), block.step.transform(phrases)
        if not isinstance(block.step, TextVectorizer):
            yield Match(start, normalize(vectors.astype(np.float64)).T)
            continue
        for first, last in pairwise(offsets_of(list(map(len, block.step.idf_.values()))).tolist()):
            own = sparse.csr_array(vectors[:, first:last].T, dtype=np.float64)
            if last > first:
                yield from (Match(start + first, own), Match(start + first, own * own, covers=True))


def _embeddings(features: Array) -> np.ndarray:
    rank = min(_MOST_DIMENSIONS, *features.shape)
    axes, sizes, _ = randomized_svd(features.astype(np.float64), rank, n_iter=2, random_state=0)
    return normalize((axes - axes.mean(axis=0)) * sizes).astype(np.float32)
