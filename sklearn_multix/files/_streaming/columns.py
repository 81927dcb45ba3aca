"""The features, labels and classes of a file, as far as its rows have shown them."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from ..._data.sparse_labels import is_large
from ...datasets._columns import warn_of_spellings
from ...datasets._label_matrix import dense
from ...datasets._spool import Chunk, widened
from ...datasets._tags import in_order
from .._targets import CLASSES, TABLES, known_cells


class Columns:
    """Chunks are ``packed`` as they are read, and ``unpacked`` once all of them have been."""

    def __init__(self, sample: Bunch, n_rows: int, options: dict[str, Any]) -> None:
        self._sample, self._n_rows, self._options = sample, n_rows, options
        self._categories = sample.options.get("categories", [])
        self._positions = {name: at for at, name in enumerate(sample.label_names)}
        self.feature_names, self.kind = sample.feature_names, sample.target_type
        if self.kind == "multiclass-multioutput" and len(sample.label_names) == 1:
            self.kind = "multiclass"
        has_classes = [self.kind in CLASSES] * len(sample.label_names)
        if self.kind == "mixed":
            has_classes = sample.target.dtypes == "category"
        self._classes: dict[int, set[Any]] = {int(at): set() for at in np.flatnonzero(has_classes)}

    def packed(self, dataset: Bunch) -> Chunk:
        """Return rows in a form that no other row changes, but for adding columns on the right."""
        X, y = dataset.data, dataset.target
        if sparse.issparse(X):
            here, known = dataset.feature_names, self.feature_names
            self.feature_names = range(min(here.start, known.start), max(here.stop, known.stop))
            X = _renumbered(X, X.indices + here.start, here.stop)
        elif self._categories:
            X = X.astype(dict.fromkeys(self._categories, object))
        if self.kind == "multilabel":
            y, at = sparse.csr_matrix(y), self._positions
            columns = np.array([at.setdefault(name, len(at)) for name in dataset.label_names])
            y = _renumbered(y, columns[y.indices], len(at))
        elif self.kind in (*CLASSES, "mixed"):
            y = dense(y)
            y = np.where(known_cells(y), y.astype(object), np.array(None)).reshape(len(y), -1)
        return Chunk(X, y)

    def unpacked(self, chunk: Chunk) -> Chunk:
        """Return rows as reading the whole file would give them."""
        X, y = chunk
        if sparse.issparse(X):
            X = widened(X, self.feature_names.stop)[:, self.feature_names.start :]
        elif self._categories:
            X = X.astype(dict.fromkeys(self._categories, "category"))
        if self.kind == "multilabel":
            y = widened(y, len(self._order))[:, self._order]
            y = y if is_large((self._n_rows, y.shape[1])) else y.toarray()
        elif self.kind == "multiclass":
            y = np.array(y[:, 0].tolist())
        elif self.kind == "mixed":
            table, kinds = type(self._sample.target), self._sample.target.dtypes.astype(str)
            y = table(y.tolist(), columns=kinds.index, dtype=object).astype(kinds.to_dict())
        return Chunk(X, y)

    @cached_property
    def label_names(self) -> Any:
        names = self._sample.label_names
        if isinstance(names, range):
            return range(len(self._positions))
        if len(self._positions) == len(names):
            return names
        warn_of_spellings(self._sample.options.get("labels", "label"), self._positions)
        return in_order(self._positions)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.array([self._positions[name] for name in self.label_names])

    def learn_classes(self, y: Any, rows: np.ndarray, place: str) -> list[int]:
        """Note the classes of some packed ``rows``, and return the rows that bring a new one."""
        found = set()
        for at, known in self._classes.items():
            firsts = {y[row, at]: row for row in rows[::-1].tolist()}
            for name in firsts.keys() - known - {None}:
                self._check_class(name, known, place)
                known.add(name)
                found.add(firsts[name])
        return sorted(found)

    def has_learned_classes(self, y: Any) -> np.ndarray:
        """Return which packed rows hold only classes that the training rows have too."""
        learned = np.ones(y.shape[0], dtype=bool)
        for at, known in self._classes.items():
            learned &= np.array([name is None or name in known for name in y[:, at]], dtype=bool)
        return learned

    def _check_class(self, name: Any, known: set[Any], place: str) -> None:
        """Refuse a cell that would have changed how its column is read, had the sample held it."""
        if known and isinstance(name, str) != isinstance(next(iter(known)), str):
            raise ValueError(
                f"{place}: The classes are numbers, or yes and no, but for a few other words. "
                "Correct those cells, or leave them blank."
            )
        is_settled = self._options.keys() & {"tag_separator", "target_type"}
        if self._sample.options["format"] in TABLES and "|" in str(name) and not is_settled:
            raise ValueError(
                f"{place}: {name!r} could be one class or several tags. Pass tag_separator='|' "
                "for tags, or tag_separator='' for classes."
            )


def _renumbered(matrix: Any, indices: np.ndarray, width: int) -> Any:
    return sparse.csr_matrix((matrix.data, indices, matrix.indptr), (matrix.shape[0], width))
