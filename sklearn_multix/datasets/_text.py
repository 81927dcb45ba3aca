"""Texts become TF-IDF weights of word and character n-grams."""

import re
import unicodedata
import warnings
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import chain, count
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from .._data.containers import check_not_one_text
from .._data.labels import cells_and_missing
from .._data.matrices import stored_rows
from .._duck import has_shape
from .._sklearn import Interval, fit_context

MAX_FEATURES = 150_000
_MIN_COUNTS = {"word": 2, "char": 3}
# In fewer texts than this, even the n-grams that matter may occur just once.
_FEW_TEXTS = 50
_BATCH = 2000
# Kana and ideographs. Nothing marks where their words end, so each one counts as a word.
_UNSPACED = "\u3041-\u3096\u30a1-\u30fa\u3400-\u9fff\U00020000-\U0003ffff"


@dataclass(kw_only=True, repr=False, eq=False)
class TextVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Sublinear TF-IDF of word and character n-grams, for any script, spaced or not.

    The two blocks stand side by side, each at unit length. Words keep their combining marks;
    emoji and punctuation count among the characters. A missing text is an empty one.

    Parameters
    ----------
    word_ngrams : (int, int) or None, default=(1, 2)
        The fewest and the most words in an n-gram. None leaves the block out.
    char_ngrams : (int, int) or None, default=(2, 5)
        The same for characters, whose n-grams do not cross a space.
    min_count : int, default=None
        The texts that must hold an n-gram for it to be kept. By default 2 for words and 3 for
        characters, or 1 if there are under 50 texts.
    max_features : int or None, default=150_000
        Keeps the most common n-grams. Each block gets half, and what the other leaves.
    lowercase : bool, default=True
        Whether to ignore case.

    Attributes
    ----------
    idf_ : dict of str to ndarray
        The inverse document frequencies of the blocks, "word" and "char".

    Examples
    --------
    >>> vectorizer = TextVectorizer(char_ngrams=None).fit(["Blue train", None])
    >>> vectorizer.get_feature_names_out().tolist()
    ['word:blue', 'word:blue train', 'word:train']
    """

    word_ngrams: Sequence[int] | None = (1, 2)
    char_ngrams: Sequence[int] | None = (2, 5)
    min_count: int | None = None
    max_features: int | None = MAX_FEATURES
    lowercase: bool = True

    _parameter_constraints = {
        "word_ngrams": [tuple, list, None],
        "char_ngrams": [tuple, list, None],
        "min_count": [Interval(Integral, 1, None, closed="left"), None],
        "max_features": [Interval(Integral, 1, None, closed="left"), None],
        "lowercase": ["boolean"],
    }

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the vocabulary of ``X``, a sequence of texts."""
        self.fit_transform(X)
        return self

    @fit_context(prefer_skip_nested_validation=True)
    def fit_transform(self, X: Any, y: Any = None, *, phrases: Any = ()) -> sparse.csr_matrix:
        """Learn the vocabulary of ``X``, and return its features.

        The n-grams of any ``phrases``, such as the names of labels, are kept however rare they are.
        """
        texts, ranges = self._texts(X), self._ranges()
        few = sum(map(bool, texts)) < _FEW_TEXTS
        factors, terms, counts, ranked = {}, {}, {}, {}
        for block, sizes in ranges.items():
            index: dict[str, int] = {}
            _factors(self._texts(phrases), block, sizes, index, grow=True)
            n_wanted, least = len(index), self.min_count or (1 if few else _MIN_COUNTS[block])
            factors[block] = _factors(texts, block, sizes, index, grow=True)
            terms[block], counts[block] = list(index), _document_counts(*factors[block])
            worth = counts[block] + least * (np.arange(len(counts[block])) < n_wanted)
            common = worth >= least
            # Ties go by spelling, so that the order of the rows does not matter.
            kept = np.array(sorted(np.flatnonzero(common), key=terms[block].__getitem__), dtype=int)
            ranked[block] = kept[np.argsort(-worth[kept], kind="stable")]

        self._terms, self.idf_ = {}, {}
        for block, share in _shares(ranked, self.max_features).items():
            kept = np.array(sorted(ranked[block][:share], key=terms[block].__getitem__), dtype=int)
            # One string saves and loads hundreds of times faster than a dict.
            self._terms[block] = "\n".join(terms[block][column] for column in kept)
            idf = 1 + np.log((1 + len(texts)) / (1 + counts[block][kept]))
            self.idf_[block] = idf.astype(np.float32)
            factors[block] = factors[block][0], factors[block][1][:, kept]
        if any(texts) and not any(self._terms.values()):
            warnings.warn(
                "No n-gram is in enough texts, so the texts give no features. Lower min_count=.",
                stacklevel=2,
            )
        return self._weigh(factors, len(texts))

    def transform(self, X: Any) -> sparse.csr_matrix:
        """Return the float32 features of some texts.

        Without a vocabulary, that is one column of zeros.
        """
        check_is_fitted(self)
        texts = self._texts(X)
        if len(texts) == 1 and any(map(len, self.idf_.values())):
            return self._one_row(texts[0])
        factors = {
            block: _factors(texts, block, sizes, self._lookup(self._terms[block]), grow=False)
            for block, sizes in self._ranges().items()
        }
        return self._weigh(factors, len(texts))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return each n-gram after its block's name, such as "word:blue train"."""
        check_is_fitted(self)
        names = [f"{block}:{term}" for block in self.idf_ for term in _index(self._terms[block])]
        return np.array(names or ["empty"], dtype=object)

    def _one_row(self, text: str) -> sparse.csr_matrix:
        """Give the same features without SciPy's arithmetic, which would take most of the time."""
        values, columns, start = [], [], 0
        for block, sizes in self._ranges().items():
            find = self._lookup(self._terms[block]).get
            if block == "word":
                found = [at for at in map(find, _word_ngrams(sizes, text)) if at is not None]
            else:
                found = [at for word in text.split() for at in _word_columns(find, sizes, word)]
            own, counts = np.unique(found, return_counts=True)
            own, idf = own.astype(np.int32), self.idf_[block]
            values.append(_unit_tfidf(counts.astype(np.float32), idf[own], np.zeros_like(own)))
            columns.append(own + start)
            start += len(idf)
        parts = np.concatenate(values), np.concatenate(columns), [0, sum(map(len, values))]
        return sparse.csr_matrix(parts, shape=(1, start))

    def _lookup(self, terms: str) -> dict[str, int]:
        """Return each term's column. In an export, which holds only hashes, this is replaced."""
        return _index(terms)

    def _ranges(self) -> dict[str, range]:
        ranges = {}
        for block, ends in {"word": self.word_ngrams, "char": self.char_ngrams}.items():
            if ends is None:
                continue
            if [isinstance(n, Integral) for n in ends] != [True] * 2 or not 0 < ends[0] <= ends[1]:
                raise ValueError(
                    f"{block}_ngrams must be a range such as (1, 2), or None; got {ends}."
                )
            ranges[block] = range(ends[0], ends[1] + 1)
        if not ranges:
            raise ValueError("word_ngrams and char_ngrams are both None. Keep one of them.")
        return ranges

    def _texts(self, X: Any) -> list[str]:
        normal = (unicodedata.normalize("NFKC", text).strip() for text in as_texts(X))
        return [text.casefold() if self.lowercase else text for text in normal]

    def _weigh(self, factors: dict[str, Any], n_texts: int) -> sparse.csr_matrix:
        blocks = [(*factors[block], idf) for block, idf in self.idf_.items() if len(idf)]
        if not (blocks and n_texts):
            width = sum(map(len, self.idf_.values())) or 1
            return sparse.csr_matrix((n_texts, width), dtype=np.float32)
        batches = [
            sparse.hstack([_tfidf(units[rows] @ grams, idf) for units, grams, idf in blocks], "csr")
            for rows in gen_batches(n_texts, _BATCH)
        ]
        return sparse.vstack(batches, "csr")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags


def as_texts(X: Any) -> list[str]:
    """Return a sequence, or one column, as strings. A missing text is an empty one."""
    check_not_one_text(X)
    if type(X) is list and set(map(type, X)) == {str}:
        return X
    # NumPy would pad every string of a list to the length of the longest.
    cells, missing = cells_and_missing(X if has_shape(X) else np.fromiter(X, object))
    if cells.shape[1:] not in ((), (1,)):
        raise ValueError(f"X is one column of texts; got shape {cells.shape}.")
    return [
        "" if blank else cell.decode() if isinstance(cell, bytes) else str(cell)
        for cell, blank in zip(cells.ravel(), missing.ravel(), strict=True)
    ]


def are_phrases(counts: Mapping[str, int]) -> bool:
    """Return whether strings that occur so often read as free text, and not as categories."""
    n_cells = max(sum(counts.values()), 1)
    words = sum(n * count_words(text) for text, n in counts.items()) / n_cells
    return words > 5 or (words >= 1.5 and 2 * len(counts) > n_cells)


def count_words(text: str) -> float:
    """Estimate the words in a text, also in scripts without spaces, such as Thai and Chinese."""
    unspaced = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
    return max(len(text.split()), 0 if text.isascii() else len(re.findall(unspaced, text)) / 3)


def _factors(
    texts: list[str], block: str, sizes: range, index: dict[str, int], *, grow: bool
) -> tuple[Any, Any]:
    """Return two matrices whose product counts the n-grams, so each distinct word is cut up only
    once.
    """
    if block == "word":
        counts = _count(texts, partial(_word_ngrams, sizes), index, grow)
        return counts, sparse.csr_matrix(sparse.diags(np.ones(max(len(index), 1), np.float32)))
    words: dict[str, int] = {}
    counts = _count(texts, str.split, words, grow=True)
    return counts, _count(words or [""], partial(_char_ngrams, sizes), index, grow)


def _count(
    texts: Iterable[str], cut: Callable[[str], list[str]], index: dict[str, int], grow: bool
) -> sparse.csr_matrix:
    columns, ends = array("i"), [0]
    # A term that is looked up for the first time gets the next column.
    growing = defaultdict(count(len(index)).__next__, index) if grow else {}
    for terms in map(cut, texts):
        if grow:
            columns.extend(map(growing.__getitem__, terms))
        else:
            columns.extend([column for column in map(index.get, terms) if column is not None])
        ends.append(len(columns))
    if grow:
        index.update(growing)
    parts = np.ones(len(columns), np.float32), np.asarray(columns), ends
    return sparse.csr_matrix(parts, shape=(len(ends) - 1, max(len(index), 1)))


def _word_ngrams(sizes: range, text: str) -> list[str]:
    words = _word_pattern(text.isascii()).findall(text)
    sizes = range(sizes.start, min(sizes.stop, len(words) + 1))
    runs = (zip(*(words[skip:] for skip in range(n)), strict=False) for n in sizes)
    return list(map(" ".join, chain.from_iterable(runs)))


def _char_ngrams(sizes: range, word: str) -> list[str]:
    word = f" {word} " if word else ""
    sizes = range(min(sizes.start, len(word) or 1), min(sizes.stop, len(word) + 1))
    return [word[i : i + n] for n in sizes for i in range(len(word) - n + 1)]


@lru_cache(maxsize=2**13)
def _word_columns(find: Callable[[str], int | None], sizes: range, word: str) -> tuple[int, ...]:
    """Return the columns of a word's character n-grams. Most words of a request are common ones."""
    return tuple(at for at in map(find, _char_ngrams(sizes, word)) if at is not None)


@cache
def _word_pattern(is_ascii: bool) -> re.Pattern[str]:
    if is_ascii:
        return re.compile(r"\w+")
    # Python's \w lacks combining marks and joiners, and so would cut up Hindi or Persian words.
    characters = map(chr, chain(range(0x20000), range(0xE0100, 0xE01F0)))
    marks = "".join(c for c in characters if unicodedata.category(c)[0] == "M") + "\u200c\u200d"
    letters = rf"[^\W{_UNSPACED}]"
    return re.compile(rf"[{_UNSPACED}]|{letters}++(?:(?=[^\0-\x7f])[{marks}]{letters}*+)*+")


@lru_cache(maxsize=16)
def _index(terms: str) -> dict[str, int]:
    return {term: column for column, term in enumerate(terms.split("\n") if terms else ())}


def _document_counts(units: Any, grams: Any) -> np.ndarray:
    counts = np.zeros(grams.shape[1], dtype=int)
    for start in range(0, units.shape[0], _BATCH):
        counts += np.bincount((units[start : start + _BATCH] @ grams).indices, None, len(counts))
    return counts


def _shares(ranked: dict[str, np.ndarray], most: int | None) -> dict[str, int]:
    """Share the features equally between the blocks, but for what the smaller does not need."""
    shares = {block: len(columns) for block, columns in ranked.items()}
    if most is not None:
        for done, block in enumerate(sorted(shares, key=shares.__getitem__)):
            shares[block] = min(shares[block], most // (len(shares) - done))
            most -= shares[block]
    return shares


def _tfidf(counts: Any, idf: np.ndarray) -> sparse.csr_matrix:
    # Sorted columns make a row's sums independent of the other rows.
    counts.sort_indices()
    counts.data = _unit_tfidf(counts.data, idf[counts.indices], stored_rows(counts))
    return counts


def _unit_tfidf(counts: np.ndarray, idf: np.ndarray, rows: np.ndarray) -> np.ndarray:
    values = (1 + np.log(counts)) * idf
    return (values / np.sqrt(np.bincount(rows, np.square(values)))[rows]).astype(np.float32)
