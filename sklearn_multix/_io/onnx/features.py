"""The graph's inputs, and what ``_data`` does to them: encoding, scaling and flattening."""

from typing import Any, NamedTuple

import numpy as np

from ..._data.encoding import FLAG, NUMBER, Absence, adds_columns, encoded_columns
from ..._data.flat import Flattening
from ..._data.inputs import encoding_of
from ..._data.scaling import _ROW_LENGTH, Scaling
from ..._data.used import used_of
from ..._data.views import view_columns
from .matrices import Rows, Runs
from .values import Value, checked, graph_input


class Batch(NamedTuple):
    """As ``Inputs``: one matrix, with ``views`` and ``present`` (n, views), or with ``bags``.

    ``precision`` is the type that networks compute in. All else is in float64.
    """

    rows: Rows
    precision: Any
    bags: Runs | None = None
    views: list[np.ndarray] | None = None
    present: Any = None
    # Before the encoder, for a learner of the user's own.
    original: Any = None

    @property
    def n_samples(self) -> Any:
        return (self.rows.values if self.bags is None else self.bags.sizes).size_of(0)

    @property
    def parts(self) -> list[Rows]:
        return [self.rows] if self.views is None else list(map(self.rows.narrowed, self.views))

    def first(self, width: int | None) -> "Batch":
        if width is None:
            return self
        views = self.views and [columns[columns < width] for columns in self.views]
        return self._replace(rows=self.rows.narrowed(np.arange(width)), views=views)


def declare_inputs(
    name: str, width: int, dtype: Any, *, sparse: bool, bags: bool
) -> tuple[list[Value], Batch]:
    n_rows = "instances" if bags else "samples"
    if sparse:
        inputs = data, indices, indptr = [
            graph_input("data", dtype, ["stored"]),
            graph_input("indices", np.int64, ["stored"]),
            graph_input("indptr", np.int64, [f"{n_rows} + 1"]),
        ]
        outside = (indices < 0) | (indices >= width)
        indices = checked(indices, outside, f"The indices must be from 0 to {width - 1}.")
        counts = indptr[1:] - indptr[:-1]
        is_wrong = (counts < 0).any() | (indptr[0] != 0) | (indptr[-1] != data.size_of(0))
        is_wrong |= indices.size_of(0) != data.size_of(0)
        message = "The indptr must rise from 0 to the length of data and of indices."
        rows = Rows.compressed(checked(counts, is_wrong, message), indices, _finite(data), width)
    else:
        inputs = [graph_input(name, dtype, [n_rows, width])]
        rows = Rows(_finite(inputs[0]), width)
    if not bags:
        return inputs, Batch(rows, dtype)
    sizes = graph_input("sizes", np.int64, ["samples"])
    is_wrong = (sizes < 1).any() | (sizes.sum() != rows.values.size_of(0))
    message = "The sizes of the bags must be positive, and add up to the number of instances."
    return [*inputs, sizes], Batch(rows, dtype, Runs.of(checked(sizes, is_wrong, message)))


def _finite(x: Any) -> Any:
    message = f"Input X contains infinity, or a value too large for {x.dtype}."
    return checked(x, np.isinf(x), message).astype(np.float64)


def read_inputs(model: Any, batch: Batch) -> Batch:
    """As ``_read_inputs``, from codes. An absent view keeps its NaN."""
    rows, encoding, views = batch.rows, encoding_of(model), view_columns(model)
    if (used := used_of(model)) is not None:
        rows = rows.narrowed(used["columns"][np.argsort(used["places"])])
    if encoding is not None and adds_columns(encoding):
        rows = rows.dense()
    missing = gaps = np.isnan(rows.values)
    batch = batch._replace(original=batch)
    if views is not None:
        view_of = rows.per_cell(Absence(views, np.empty(0)).view_of)
        inside = [view_of == view for view in range(len(views))]
        found = [(missing & cells).sum(1) < len(v) for cells, v in zip(inside, views, strict=True)]
        batch = batch._replace(views=views, present=np.stack(found, 1))
        for cells, present in zip(inside, found, strict=True):
            gaps &= ~cells | present[:, None]
    if encoding is None:
        message = "Input X contains NaN, and this model takes no missing values."
        return batch._replace(rows=rows.holding(checked(rows.values, gaps, message)))
    filled = np.where(gaps, rows.per_cell(encoding["fill"]), rows.values)
    if not adds_columns(encoding):
        return batch._replace(rows=rows.holding(filled))
    source, role = encoding["source"], encoding["role"]
    numbers, rest, roles = source[role == NUMBER], source[role != NUMBER], role[role != NUMBER]
    marks = (missing[:, rest] & (roles == FLAG)) | ((rows.values[:, rest] == roles) & (roles >= 0))
    n_first = int(np.argmax(role != NUMBER))
    later = [filled[:, numbers[n_first:]]] if n_first < len(numbers) else []
    encoded = np.hstack([filled[:, numbers[:n_first]], marks, *later])
    if views is not None:
        encoded = np.where(batch.present[:, view_of[source]], encoded, np.nan)
        batch = batch._replace(views=[encoded_columns(encoding, columns) for columns in views])
    return batch._replace(rows=Rows(encoded, len(source)))


def scaled(rows: Rows, scaling: Scaling) -> Rows:
    """As ``apply_scaling``."""
    centre, dense, limit = scaling["centre"], scaling["dense_columns"], scaling["limit"]
    rows = rows.sparse() if scaling["sparse"] else rows.dense()
    if centre is not None:
        rows = _centred(rows, centre)
    x = rows.values * rows.per_cell(scaling["scale"])
    x = np.where(np.isnan(x), 0, x)
    if limit is not None:
        x = x / np.sqrt(1 + np.square(np.minimum(np.abs(x) / limit, 1e100)))
    if scaling["row_gain"] is not None:
        is_dense = rows.per_cell(np.isin(np.arange(rows.width), dense))
        squares = np.where(is_dense, 0, x * x).sum(1, keepdims=True)
        gains = scaling["row_gain"] / squares.clip(1) ** 0.25
        x = x * np.where(is_dense, min(1, _ROW_LENGTH / max(len(dense), 1) ** 0.5), gains)
    if not scaling["ramps"].size:
        return rows.holding(x)
    columns, starts, ends = scaling["ramps"]
    codes = ((x[:, columns.astype(int)] - starts) / (ends - starts)).clip(0, 1) - 0.5
    return Rows(np.hstack([x, codes]), rows.width + len(columns))


def _centred(rows: Rows, centre: np.ndarray) -> Rows:
    if rows.columns is None:
        return rows.holding(rows.values - centre)
    if not len(moved := np.flatnonzero(centre)):
        return rows
    # The few centred columns are stored for every row, after the others.
    block = rows.narrowed(moved).dense().values - centre[moved]
    values = np.hstack([np.where(rows.per_cell(centre != 0), 0, rows.values), block])
    return Rows(values, rows.width, np.hstack([rows.columns, np.broadcast_arrays(moved, block)[0]]))


def flattened(batch: Batch, how: Flattening) -> Batch:
    """As ``flatten``."""
    rows = batch.first(how.get("width")).rows
    if how["used"] is not None:
        rows = rows.narrowed(how["used"])
    elif batch.bags is not None:
        rows = Rows(batch.bags.summarise(rows.dense().values), 3 * rows.width)
    elif how["means"] is not None:
        x = rows.values
        rows = rows.holding(np.where(np.isnan(x), rows.per_cell(how["means"]), x))
    return Batch(rows, batch.precision)
