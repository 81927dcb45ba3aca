"""A training file's rows, read and checked once, and then kept on disk in random order."""

import pickle
import shutil
import warnings
from argparse import Namespace
from collections.abc import Iterator

import numpy as np
from sklearn.utils import Bunch

from ...datasets._spool import Chunk, Spool, joined, shuffled
from .._files import known_rows, progress
from .._hierarchy import settle_hierarchy
from .columns import Columns
from .holding_out import HoldingOut
from .sample import Sample


class ShuffledFile:
    """A list of chunks, each a fair sample with every column. The first has every class too.

    ``held_out`` is about one chunk at most.
    """

    def __init__(
        self, sample: Sample, spool: Spool, held_out_share: float, args: Namespace
    ) -> None:
        self.sample, self._spool, self._args = sample, spool, args
        self._rng = np.random.default_rng(args.seed or 0)
        self._columns = Columns(sample.rows, sample.n_rows, args.options)
        self._first_of_classes: list[Chunk] = []
        self._held: list[Chunk] = []
        self._check_disk()
        progress(f"Checking and shuffling {sample.n_rows:,} rows", args.quiet)
        folder, size = args.output.parent, sample.chunk_rows
        rows = self._training_rows(min(held_out_share, size / sample.n_rows))
        for chunk in shuffled(rows, sample.n_rows, size, folder, self._rng):
            spool.append(chunk)
        self.n_rows = self._spool.n_rows + sum(each.n_rows for each in self._first_of_classes)
        self.held_out = self._held_out()
        if not len(self._spool) or (held_out_share and not self.held_out):
            raise ValueError(f"{args.file} has too few labelled rows to stream. Pass --no-stream.")

    def __len__(self) -> int:
        return len(self._spool)

    def __getitem__(self, index: int) -> Chunk:
        extra = [] if index else self._first_of_classes
        return self._columns.unpacked(joined([self._spool[index], *extra]))

    def first(self) -> Bunch:
        """The first chunk, as the data set that stands for the file."""
        (X, y), columns = self[0], self._columns
        found = {"data": X, "target": y, "target_type": columns.kind, "groups": None}
        names = {"feature_names": columns.feature_names, "label_names": columns.label_names}
        dataset = Bunch(**self.sample.rows | found | names)
        settle_hierarchy(dataset, self._args.hierarchy)
        return dataset

    def _training_rows(self, share: float) -> Iterator[Chunk]:
        """Without those that teach nothing, are held out, or are the first of a class."""
        sample = self.sample
        holding_out = HoldingOut(sample.rows, share, self._rng) if share else None
        for start, dataset in sample.all_rows():
            if dataset.target is None:
                continue
            # A label that these rows lack may be in later ones.
            with warnings.catch_warnings(action="ignore"):
                settle_hierarchy(dataset, self._args.hierarchy, start)
            chunk, trains = self._columns.packed(dataset), known_rows(dataset.target)
            if holding_out:
                held = trains & holding_out(dataset)
                trains &= ~held
                self._hold_out(chunk.take(np.flatnonzero(held)), holding_out.share * sample.n_rows)
            place = f"{self._args.file}, rows {start + 1:,} to {start + chunk.n_rows:,}"
            if firsts := self._columns.learn_classes(chunk.y, np.flatnonzero(trains), place):
                self._first_of_classes.append(chunk.take(np.array(firsts)))
                trains[firsts] = False
            if trains.any():
                yield chunk.take(np.flatnonzero(trains))

    def _hold_out(self, chunk: Chunk, n_expected: float) -> None:
        """Of groups that are larger than a chunk, only some rows are kept."""
        kept = self._rng.random(chunk.n_rows) < 1.2 * self.sample.chunk_rows / n_expected
        if kept.any():
            self._held = [joined([*self._held, chunk.take(np.flatnonzero(kept))])]

    def _held_out(self) -> Chunk | None:
        if not self._held:
            return None
        held = self._held.pop()
        rows = np.flatnonzero(self._columns.has_learned_classes(held.y))
        return self._columns.unpacked(held.take(rows)) if len(rows) else None

    def _check_disk(self) -> None:
        some, folder = self._columns.packed(self.sample.rows), self._args.output.parent.resolve()
        needed = len(pickle.dumps(some)) / some.n_rows * self.sample.n_rows
        if needed > (free := shutil.disk_usage(folder).free):
            raise ValueError(
                "Streaming keeps the shuffled rows beside the model, which needs about "
                f"{needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free in {folder}. Write the "
                "model to a larger disk."
            )
