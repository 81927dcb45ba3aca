"""Raw samples as batches of arrays, in the same way for torch and for an exported encoder."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from .._data.bags import take_runs
from .._data.samples import SampleError
from .._duck import as_numpy, by_position
from .._optional import require
from .._stored import stored
from ._text import as_texts


class Batches(NamedTuple):
    """Samples that are ready to be batched.

    ``take`` gives an encoder's arguments for some rows. A row of length 0 is missing.
    """

    take: Callable[[np.ndarray], tuple[np.ndarray, ...]]
    lengths: np.ndarray


class Batcher(Protocol):
    """Turns raw samples into batches for an encoder.

    ``missing`` is what the features of a missing sample are filled with.
    """

    missing: ClassVar[float]

    def __call__(self, X: Any) -> Batches:
        """Check a sequence of samples, and prepare to batch it."""

    def examples(self) -> list[Any]:
        """Return three made-up samples, with which to trace and check an export."""


def encode_all(
    batches: Batches, run: Callable[..., np.ndarray], width: int, missing: float, size: int = 32
) -> np.ndarray:
    """Return ``run`` of every row that is not ``missing``. Rows of like length go together."""
    found = np.full((len(batches.lengths), width), missing, dtype=np.float32)
    rows = np.argsort(batches.lengths, kind="stable")[np.count_nonzero(batches.lengths == 0) :]
    for start in range(0, len(rows), size):
        found[rows[start : start + size]] = run(*batches.take(rows[start : start + size]))
    return found


@stored("array_batcher")
class ArrayBatcher:
    """Stacks the samples of an array, list or a torch ``Dataset``. One of only NaN is missing."""

    shape: tuple[int, ...]
    dtype: str

    missing: ClassVar[float] = np.nan

    @classmethod
    def like(cls, X: Any) -> "ArrayBatcher":
        first = _sample(by_position(X), 0)
        return cls(first.shape, "float32" if first.dtype.kind in "fO" else first.dtype.name)

    def examples(self) -> list[Any]:
        return list((2 * np.random.default_rng(0).random((3, *self.shape))).astype(self.dtype))

    def __call__(self, X: Any) -> Batches:
        present, X = np.ones(len(X), dtype=np.int64), by_position(X)

        def take(rows: np.ndarray) -> tuple[np.ndarray]:
            batch = np.stack([_sample(X, row) for row in rows.tolist()])
            casting: Any = "unsafe" if batch.dtype == object else "same_kind"
            return (batch.astype(self.dtype, casting=casting),)

        for row in range(len(present)):
            if (sample := _sample(X, row)).shape != self.shape:
                cause = f" of X has shape {sample.shape}, but the first sample had {self.shape}."
                raise SampleError("Row ", row, f"{cause} Pad or resize them to one shape.")
            if sample.dtype.kind in "fO" and not np.isfinite(sample := sample.astype(float)).all():
                if not np.isnan(sample).all():
                    raise SampleError(
                        *("Row ", row),
                        " of X holds NaN or infinity, which the encoder cannot read. Fill those "
                        "cells, or make the whole sample NaN if it is missing.",
                    )
                present[row] = 0
        return Batches(take, present)


def _sample(X: Any, row: int) -> np.ndarray:
    """Return one sample, without the target that a ``Dataset`` often pairs it with."""
    item = X[row]
    is_pair = isinstance(item, tuple) and len(np.shape(item[0])) > 0
    return np.asarray(as_numpy(item[0] if is_pair else item))


@stored("token_batcher")
class TokenBatcher:
    """Gives token ids and their mask. ``tokenizer`` is the JSON of a Hugging Face tokenizer."""

    tokenizer: str
    prompt: str
    most_tokens: int
    pad_id: int

    missing: ClassVar[float] = 0.0

    def examples(self) -> list[Any]:
        return ["Where is my order?", "It broke twice, and I want 12 euros back.", "Café 7"]

    def __call__(self, X: Any) -> Batches:
        texts, tokenizer = clean_texts(X), _tokenizer(self.tokenizer, self.most_tokens)
        ids: list[Any] = [
            tokenizer.encode(self.prompt + text).ids if text else [] for text in texts
        ]
        lengths = np.array(list(map(len, ids)), dtype=np.int64)
        tokens = np.array([token for row in ids for token in row], dtype=np.int64)
        offsets = np.append(0, lengths.cumsum())

        def take(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            mask = np.arange(lengths[rows].max()) < lengths[rows, None]
            padded = np.full(mask.shape, self.pad_id, dtype=np.int64)
            padded[mask] = tokens[take_runs(offsets, rows)[0]]
            return padded, mask.astype(np.int64)

        return Batches(take, lengths)


def clean_texts(X: Any) -> list[str]:
    # Tokenizers refuse half of a surrogate pair, which a truncated emoji leaves.
    return [text.encode(errors="replace").decode().strip() for text in as_texts(X)]


@lru_cache(maxsize=4)
def _tokenizer(description: str, most_tokens: int) -> Any:
    tokenizer = require("tokenizers", "onnx").Tokenizer.from_str(description)
    tokenizer.no_padding()
    tokenizer.enable_truncation(most_tokens)
    return tokenizer
