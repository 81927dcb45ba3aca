"""What all readers share: the file with its options, errors with a place, and size limits."""

import bz2
import gzip
import io
import lzma
import random
import shutil
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple, TypeVar

from ..metrics._kinds import CONTINUOUS, MIXED, SOFT

DECLARED = (CONTINUOUS, SOFT, MIXED)
# The largest public sets have 3 million labels and 55 million features.
LIMITS = {
    "labels": 100_000_000,
    "features": 500_000_000,
    "rows": 500_000_000,
    "cells": 2**33,
    "columns": 1_000_000,
    "cells in a sheet": 50_000_000,
}
MAX_LINE_LENGTH = 2**25
# Up to these sizes a file is believed. Past them it must hold a value for every 1,000.
_UNBACKED = {"labels": 2**15, "features": 2**20, "cells": 2**24}
_MAX_EXPANSION, _PROBE_BYTES = 2048, 2**15

DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}

T = TypeVar("T")

Where = Callable[[int], str]
"""Says where a sample is in its file, such as "line 12"."""


class FileError(ValueError):
    """A fault in a file. ``load`` puts the file's name in front."""

    def __init__(self, cause: str, place: str | None = None) -> None:
        super().__init__(cause)
        self.place = place


class Like(NamedTuple):
    """What a file follows of an earlier result. ``classes`` has a list for each label name."""

    feature_names: Any
    label_names: Any
    target_type: str | None
    classes: list[list[Any]] | None
    hierarchy: dict[str, Any] | None
    options: dict[str, Any]


@dataclass
class Draw:
    """A fair sample of up to ``size`` of a file's rows, of which it counts ``n_rows``."""

    size: int
    seed: int
    n_rows: int = 0

    def of(self, items: Iterable[T]) -> list[T]:
        """Draw from the items by reservoir sampling, and keep their order."""
        kept: list[tuple[int, T]] = []
        rng = random.Random(self.seed)
        for self.n_rows, item in enumerate(items, 1):
            if len(kept) < self.size:
                kept.append((self.n_rows, item))
            elif (at := int(rng.random() * self.n_rows)) < self.size:
                kept[at] = self.n_rows, item
        return [item for _, item in sorted(kept)]

    def among(self, n_rows: int) -> list[int]:
        """Draw sorted row numbers, from 1, for a file that tells how many rows it has."""
        self.n_rows = n_rows
        return sorted(random.Random(self.seed).sample(range(1, n_rows + 1), min(self.size, n_rows)))


@dataclass(frozen=True)
class Source:
    """A file and the options of :func:`load`, which documents them.

    A reader that can stream yields ``rows`` samples at a time, or all at once if that is None;
    or only those of a ``draw``. A source that ``grows`` adds to the tags and indices of ``like``.
    Labels ``for_models`` are sparse wherever an estimator would keep them so. Rows ``to_predict``
    are all kept, even blank ones, and a blank label among them is unknown by default. A source
    that ``keeps_smiles`` leaves molecules as strings, for an encoder. In a column of text, the
    ``list_separator`` stands between the entries of a stored list.
    """

    path: Path
    labels: Any
    features: Any
    drop: Any
    bag_id: Any
    text: Any
    categories: Any
    tag_separator: str | None
    target_type: str
    negative: int | None
    separator: str | None
    decimal: str | None
    header: int | bool
    encoding: str
    sheet: str | None
    smiles: Any
    blank: str | None
    quoting: str | None
    like: Like | None
    sample_id: Any
    annotator: Any
    sparse_labels: bool | str = "auto"
    for_models: bool = False
    to_predict: bool = False
    rows: int | None = None
    draw: Draw | None = None
    grows: bool = False
    keeps_smiles: bool = False
    list_separator: str = " "
    target_types: Mapping[Any, str] = field(default_factory=dict)

    @property
    def declared(self) -> bool:
        """Whether the target is of a type that is only ever read on request."""
        return self.target_type in DECLARED

    @property
    def unlabelled(self) -> bool:
        return isinstance(self.labels, list) and not self.labels

    @property
    def merges(self) -> bool:
        """Whether rows with one id become one sample. Rows to predict stay as they are."""
        return self.sample_id is not None and not self.unlabelled

    def batches(self, items: Iterable[T], *, whole: bool = False) -> Iterator[Iterator[T]]:
        """Yield the items for each result of a reader. Use each run up before taking the next."""
        size = None if whole or self.draw else self.rows
        items = iter(self.draw.of(items) if self.draw else items)
        for first in items:
            yield chain([first], islice(items, size and size - 1))

    def open_bytes(self) -> IO[bytes]:
        return open_bytes(self.path)

    def check_expansion(self) -> None:
        """Refuse a compressed file whose start expands as no real data does."""
        opener = DECOMPRESSORS.get(self.path.suffix.lower())
        with self.path.open("rb") as file:
            start, size = io.BytesIO(file.read(_PROBE_BYTES)), 0
        if opener:
            # The start alone is cut short, and real damage is for the reader to report.
            with suppress(Exception), opener(start) as stream:
                size = stream.seek(_PROBE_BYTES * _MAX_EXPANSION)
        if size == _PROBE_BYTES * _MAX_EXPANSION:
            raise FileError(
                f"This expands to over {_MAX_EXPANSION:,} times its size, which is the limit. If "
                "that is meant, unpack it first."
            )

    def lines(self, newline: str = "") -> Generator[str, None, None]:
        """Yield the lines with their endings, which are ``newline`` if that is given."""
        with (
            self.open_bytes() as raw,
            unreadable_as("text"),
            io.TextIOWrapper(raw, self.encoding, newline=newline) as text,
        ):
            try:
                for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH), ""), 1):
                    if len(line) == MAX_LINE_LENGTH:
                        raise FileError(
                            f"The line reaches the limit of {MAX_LINE_LENGTH:,} characters.",
                            f"line {number}",
                        )
                    yield line
            except UnicodeError as error:
                raise FileError(
                    f"This is not {self.encoding.removesuffix('-sig')} text ({error}). Save it as "
                    "UTF-8, or name its encoding, such as encoding='cp1252' or encoding='utf-16'."
                ) from error


def open_bytes(path: Path) -> IO[bytes]:
    return DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb")


@contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """Yield the path, or that of a copy if it is a pipe, since readers open a file repeatedly."""
    if not path.is_fifo():
        yield path
        return
    with TemporaryDirectory() as folder:
        with path.open("rb") as pipe, Path(folder, path.name).open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        yield Path(folder, path.name)


def without_compression(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


@contextmanager
def unreadable_as(kind: str) -> Iterator[None]:
    """Turn whatever another library's parser raises on a damaged file into a FileError."""
    try:
        yield
    except (FileError, ImportError, MemoryError):
        raise
    except Exception as error:
        raise FileError(
            f"This cannot be read as {kind}: it is cut short, damaged or of another format "
            f"({type(error).__name__}: {error})."
        ) from error


def check_size(count: int, what: str, place: str | None = None) -> None:
    """Refuse a declared size before anything of that size is allocated."""
    if count > LIMITS[what]:
        raise FileError(
            f"The file declares {count:,} {what}, above the limit of {LIMITS[what]:,}.", place
        )


def check_backed(count: int, what: str, n_values: int, fix: str, place: str | None = None) -> None:
    """Refuse a size out of all proportion to the file, which would exhaust memory later."""
    check_size(count, what, place)
    if count > (limit := max(_UNBACKED[what], 1000 * n_values)):
        raise FileError(
            f"The file implies {count:,} {what}, above the limit of {limit:,} for one that holds "
            f"{n_values:,} values of them. {fix}",
            place,
        )


def shown(value: Any) -> str:
    """Return a user's value as text that is short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
