"""A training file's rows, read and checked once, and then kept on disk in random order."""

import pickle
import shutil
import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.utils import Bunch

from ...datasets._spool import Chunk, Spool, joined, shuffled
from .._hierarchy import settle_hierarchy
from .._targets import known_rows
from .._training import log
from .columns import Columns
from .holding_out import HoldingOut
from .sample import Sample


class ShuffledFile:
    """A list of chunks, each a fair sample with every column. The first has every class too.

    ``held_out`` is about one chunk at most.
    """

    def __init__(self, sample: Sample, spool: Spool, held_out_share: float, seed: int) -> None:
        self._sample, self._file, self._spool = sample, sample.file, spool
        self._rng = np.random.default_rng(seed)
        self._columns = Columns(sample.rows, sample.n_rows, sample.file.options)
        self._first_of_classes: list[Chunk] = []
        self.held_out: Chunk | None = None
        self._check_disk()
        log.info(f"Checking and shuffling {sample.n_rows:,} rows")
        rows = self._training_rows(min(held_out_share, sample.chunk_rows / sample.n_rows))
        for chunk in shuffled(rows, sample.n_rows, sample.chunk_rows, spool.folder, self._rng):
            spool.append(chunk)
        self.n_rows = spool.n_rows + sum(each.n_rows for each in self._first_of_classes)
        if held := self.held_out:
            learned = np.flatnonzero(self._columns.has_learned_classes(held.y))
            self.held_out = self._columns.unpacked(held.take(learned)) if len(learned) else None
        if not len(spool) or (held_out_share and not self.held_out):
            raise ValueError(f"{self._file.path} has too few labelled rows to stream.")

    def __getitem__(self, index: int) -> Chunk:
        extra = [] if index else self._first_of_classes
        return self._columns.unpacked(joined([self._spool[index], *extra]))

    def first(self) -> Bunch:
        """Return the first chunk, as the data set that stands for the file."""
        (X, y), columns = self[0], self._columns
        found = {"data": X, "target": y, "target_type": columns.kind, "groups": None}
        names = {"feature_names": columns.feature_names, "label_names": columns.label_names}
        dataset = Bunch(**self._sample.rows | found | names)
        settle_hierarchy(dataset, self._file.hierarchy)
        return dataset

    def _training_rows(self, share: float) -> Iterator[Chunk]:
        """Yield all rows but those that teach nothing, are held out, or are a class's first."""
        sample = self._sample
        holding_out = HoldingOut(sample.rows, share, self._rng) if share else None
        for start, dataset in sample.all_rows():
            if dataset.target is None:
                continue
            # A label that these rows lack may be in later ones.
            with warnings.catch_warnings(action="ignore"):
                settle_hierarchy(dataset, self._file.hierarchy, start)
            chunk, trains = self._columns.packed(dataset), known_rows(dataset.target)
            if holding_out:
                held = trains & holding_out(dataset)
                trains &= ~held
                self._hold_out(chunk.take(np.flatnonzero(held)), holding_out.share * sample.n_rows)
            place = f"{self._file.path}, rows {start + 1:,} to {start + chunk.n_rows:,}"
            if firsts := self._columns.learn_classes(chunk.y, np.flatnonzero(trains), place):
                self._first_of_classes.append(chunk.take(np.array(firsts)))
                trains[firsts] = False
            if trains.any():
                yield chunk.take(np.flatnonzero(trains))

    def _hold_out(self, chunk: Chunk, n_expected: float) -> None:
        """Add rows to the held-out ones, but only some of any group that is larger than a chunk."""
        kept = self._rng.random(chunk.n_rows) < 1.2 * self._sample.chunk_rows / n_expected
        if kept.any():
            new = chunk.take(np.flatnonzero(kept))
            self.held_out = joined([self.held_out, new]) if self.held_out else new

    def _check_disk(self) -> None:
        some, folder = self._columns.packed(self._sample.rows), self._spool.folder.resolve()
        needed = len(pickle.dumps(some)) / some.n_rows * self._sample.n_rows
        if needed > (free := shutil.disk_usage(folder).free):
            raise ValueError(
                f"Streaming keeps about {needed / 1e9:,.1f} GB of shuffled rows in {folder}, where "
                f"{free / 1e9:,.1f} GB are free. Choose a folder on a larger disk."
            )
