"""One sample as parts that can be taken out: its words and features, instances or views."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._data.bags import is_bag_sequence
from .._data.inputs import Inputs, Matrix
from .._data.matrices import as_dense
from .._data.typical import Typical, as_cells, typical_values
from .._duck import is_missing
from .._model.estimator import fitted_model, without_raw
from .._raw.columns import RawColumns
from .._sklearn import safe_indexing
from .._unwrap import preprocessing
from ..bags._stacking import split_instances, stack_instances
from ..datasets import ColumnSelector
from ._models import unwrap
from ._words import Words, text_parts, with_columns

_NONE_AND_ALL = np.array([[False], [True]])


class Reader:
    """The way from a user's ``X`` to the model at the end, and the names of the model's columns."""

    def __init__(self, estimator: Any, X: Any, typical: Typical | None, reads_words: bool) -> None:
        raw, self.model = without_raw(unwrap(estimator)[0])
        self.steps = [*preprocessing(estimator), *raw]
        self.encoder, self.typical = fitted_model(self.model).encoder, typical
        self.reads_words = reads_words
        # A ColumnSelector passes texts on as they are.
        working = (
            s for s in self.steps if not isinstance(getattr(s, "transformer_", s), ColumnSelector)
        )
        self.first = next(working, None)
        self.texts = text_parts(self.encoder.view_transformer if self.first is None else self.first)
        columns = list(getattr(X, "columns", [None]))
        self.given_names = columns if all(isinstance(name, str) for name in columns) else None
        self.samples = X
        if raw and not raw[0].text_columns:
            # Molecules, images and arrays have no words, so their features are the parts.
            self.samples, self.given_names = self.transform(X), self.names
            self.steps, self.first, self.texts = [], None, {}

    def transform(self, X: Any) -> Any:
        for step in self.steps:
            X = step.transform(X)
        return X

    def text_columns(self, width: int) -> np.ndarray:
        """Flag the model's columns that the first step is known to make from text."""
        flags = np.zeros(width, dtype=bool)
        spans = getattr(self.first, "output_indices_", {})
        if isinstance(self.first, RawColumns):
            spans = dict(enumerate(slice(s[0], s[-1] + 1) for _, s in self.first.spans()))
        if max((span.stop for span in spans.values()), default=0) == width:
            for name in self.texts:
                flags[spans[name]] = True
        return flags

    @cached_property
    def names(self) -> Any:
        """None if a step cannot name what it makes."""
        names = self.given_names
        try:
            for step in self.steps:
                names = step.get_feature_names_out(names)
        except (AttributeError, ValueError):
            return None
        return names


class Features:
    """Words are deleted from the text as given; other columns turn typical as the model reads them.

    ``names`` lists the parts, and ``active`` those whose removal changes anything. ``keeping``
    takes a row of flags for the active ones, and gives the model's inputs.
    """

    def __init__(self, sample: Any, reader: Reader) -> None:
        self.reader, self.words = reader, Words(sample, list(reader.texts.values()))
        # A vectoriser inside the model has no columns that could be reached from outside.
        self.reads_words = bool(self.words.texts) and (reader.reads_words or not reader.steps)
        words = self.words.names if self.reads_words else []
        self.n_words, self.columns, self.typical = len(words), np.arange(0), np.empty(0)
        ends = self._worded(_NONE_AND_ALL.repeat(len(words), axis=1))
        self.is_bag = is_bag_sequence(ends)
        table = stack_instances(ends)[0] if self.is_bag else ends
        cells = as_cells(table)
        self.n_rows, width = cells.shape[0] // 2, cells.shape[1]
        self.n_cells = cells.size // 2 + 1
        free = np.ones(width, dtype=bool)
        if self.reads_words:
            free = ~(
                _differ(cells[: self.n_rows], cells[self.n_rows :]) | reader.text_columns(width)
            )
            free &= not self.words.is_all_text
        present = reader.encoder.transform(ends).present
        lacks_a_view = present is not None and not present.all()
        listed = self._choose_columns(cells[self.n_rows :], np.flatnonzero(free), lacks_a_view)
        names = getattr(table, "columns", None) if len(listed) else ()
        names = reader.names if names is None else names
        names = reader.encoder.feature_names if names is None else names
        self.names = [*words, *(f"x{i}" if names is None else names[i] for i in listed.tolist())]
        self.active = np.append(np.ones(len(words), dtype=bool), np.isin(listed, self.columns))

    def _choose_columns(self, cells: Any, free: np.ndarray, lacks_a_view: bool) -> np.ndarray:
        """Note the free columns that are not typical already, and return those to list."""
        if len(free) == 0:
            return free
        if sparse.issparse(cells) and (self.words.is_all_text or self.reader.typical is None):
            typical = np.zeros(cells.shape[1])
        elif self.reader.typical is not None:
            typical = typical_values(self.reader.typical, cells.shape[1])
            typical[self.reader.text_columns(len(typical)) & sparse.issparse(cells)] = 0
        else:
            raise ValueError(no_summary(self.reader.model))
        if sparse.issparse(cells):
            free = np.intersect1d(free, np.union1d(cells.indices, np.flatnonzero(typical)))
            own = cells[:, free].toarray()
        else:
            own = cells[:, free]
        blank = np.vectorize(is_missing, otypes=[bool]) if own.dtype == object else np.isnan
        changes = _differ(own, typical[None, free]) & ~np.vectorize(is_missing, [bool])(
            typical[free]
        )
        if lacks_a_view:
            # Filling in a part of an absent view would make it present.
            changes &= ~blank(own).all(axis=0)
        self.columns, self.typical = free[changes], typical[free[changes]]
        return free

    def _worded(self, kept: np.ndarray) -> Any:
        flags = kept if self.reads_words else np.ones((len(kept), len(self.words.names)), bool)
        return self.reader.transform(self.words.keeping(flags))

    def as_given(self, kept: np.ndarray) -> Any:
        """Return the samples with the ``kept`` parts, as the ``X`` of the model at the end."""
        X = self._worded(kept[:, : self.n_words])
        if len(self.columns) == 0:
            return X
        rows, offsets = stack_instances(X) if self.is_bag else (X, None)
        kept = kept[:, self.n_words :].repeat(self.n_rows, axis=0)
        rows = _replaced(rows, self.columns, self.typical, kept)
        return rows if offsets is None else split_instances(rows, offsets)

    def keeping(self, kept: np.ndarray) -> Inputs:
        return self.reader.encoder.transform(self.as_given(kept))

    def none_and_all(self) -> Any:
        return self.as_given(_NONE_AND_ALL.repeat(self.active.sum(), axis=1))


class Instances:
    """A bag without any of its instances holds one typical instance."""

    def __init__(self, sample: Any, reader: Reader) -> None:
        features, self.encoder = Features(sample, reader), reader.encoder
        if not features.is_bag:
            raise ValueError("by='instance' needs bags, and a model that reads them as bags.")
        size, self.n_cells = features.n_rows, features.n_cells
        self.rows = stack_instances(features.none_and_all())[0]
        self.names = list(features.words.rows if features.words.is_all_text else range(size))
        self.active = np.ones(size, dtype=bool)

    def keeping(self, kept: np.ndarray) -> Inputs:
        chosen = np.column_stack([~kept.any(axis=1), kept])
        rows = safe_indexing(self.rows, kept.shape[1] - 1 + np.nonzero(chosen)[1])
        return self.encoder.transform(
            split_instances(rows, np.append(0, chosen.sum(axis=1).cumsum()))
        )


class Views:
    """A view that is taken out has typical values and no words. An absent one stays absent."""

    def __init__(self, sample: Any, reader: Reader) -> None:
        if not (views := reader.encoder.views):
            raise ValueError("by='view' needs a model that was fitted with views=....")
        features = Features(sample, reader)
        ends: Any = reader.encoder.transform(features.none_and_all())
        self.ends, self.names, self.active = ends, list(views), ends.present[1]
        cells = as_cells(self.ends.data).astype(float)
        self.n_cells, self.row = cells.size, cells[1:]
        self.columns = np.flatnonzero(_differ(cells[:1], cells[1:]))
        blank = cells[:1, self.columns]
        self.blank = as_dense(blank)[0]
        self.belongs = np.array([np.isin(self.columns, part.columns) for part in ends.parts])

    def keeping(self, kept: np.ndarray) -> Inputs:
        copies = np.zeros(len(kept), dtype=int)
        stays = ~(~kept @ self.belongs[self.active])
        source = _replaced(self.row[copies], self.columns, self.blank, stays)
        parts = [Matrix(source, part.columns) for part in self.ends.parts]
        return replace(self.ends.take(copies + 1), parts=parts)


def no_summary(model: Any) -> str:
    return (
        f"This {type(model).__name__} keeps no summary of its training data: only the networks and "
        "the blends do. Pass some training rows as background=, or fit one of those."
    )


def _differ(rows: Any, others: Any) -> np.ndarray:
    """Flag the columns in which any cell differs. Two missing values are equal."""
    if sparse.issparse(rows):
        rows, others = (sparse.csr_array(part, copy=True) for part in (rows, others))
        for part in (rows, others):
            part.data = np.nan_to_num(part.data, nan=np.inf)
        return (rows != others).sum(axis=0) > 0
    if object in (rows.dtype, others.dtype):
        plain = np.vectorize(lambda cell: None if is_missing(cell) else cell, otypes=[object])
        return (plain(rows) != plain(others)).any(axis=0)
    return ((rows != others) & ~(np.isnan(rows) & np.isnan(others))).any(axis=0)


def _replaced(X: Any, columns: np.ndarray, values: np.ndarray, kept: np.ndarray) -> Any:
    """Return ``X`` with these values in these columns, but where a cell is ``kept``."""
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)[:, columns.tolist()]
        parts = zip(frame.iter_columns(), values, kept.T, strict=True)
        return with_columns(X, {column.name: _mixed(column, *rest) for column, *rest in parts})
    X = as_cells(X)
    X = X.astype(X.dtype if X.dtype.kind in "fO" else float)
    if not sparse.issparse(X):
        X[:, columns] = np.where(kept, X[:, columns], values)
        return X
    mixed = sparse.csr_array(np.where(kept, X[:, columns].toarray(), values))
    X.data[np.isin(X.indices, columns)] = 0
    placed = mixed.data, columns.astype(mixed.indices.dtype)[mixed.indices], mixed.indptr
    return sparse.csr_matrix(X + sparse.csr_array(placed, shape=X.shape))


def _mixed(column: Any, value: Any, kept: np.ndarray) -> Any:
    value = bool(value) if column.dtype == nw.Boolean else value
    own = (None if is_missing(cell) else cell for cell in column.to_list())
    cells = [cell if stays else value for cell, stays in zip(own, kept, strict=True)]
    return np.array(cells, dtype=float) if column.dtype.is_numeric() else cells
