"""Whole batches sliced from the data, in place of skorch's row-by-row collation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..._data.bags import take_runs
from ..._data.inputs import Inputs, Matrix
from ..._data.scaling import Scaling, apply_scaling, scaled_width
from ...nn import BagBatch, SparseRows, ViewBatch
from ...nn._candidate_bundle import CandidateBatch
from ...nn._layers import Features
from .devices import data_budget, send
from .encoders import LiveFeatures

_CHUNK_CELLS, _BATCHES_A_RUN = 2**22, 50


class ScaledMatrix:
    """Scaled rows as tensors: sliced on the device if ``resident``, or else made on demand."""

    def __init__(
        self, matrix: Matrix, scaling: Scaling, device: torch.device, dtype: type, resident: bool
    ) -> None:
        # Labels that were added later may have brought columns that this network does not read.
        self.matrix = matrix = matrix.truncated(len(scaling["scale"]))
        self.scaling, self.device, self.dtype = scaling, device, dtype
        self.whole: Features | None = None
        if resident:
            rows = np.arange(matrix.source.shape[0])
            blocks = [self._scale(block) for block in matrix.blocks(rows, dense=not self.is_sparse)]
            whole: Any = sparse.vstack(blocks, "csr") if self.is_sparse else np.vstack(blocks)
            self.row_offsets = whole.indptr.astype(np.int64) if self.is_sparse else None
            self.whole = self._send(whole)

    @property
    def is_sparse(self) -> bool:
        return self.scaling["sparse"]

    def take(self, rows: np.ndarray) -> Features:
        if self.whole is None:
            return self._send(self._scale(self.matrix.take(rows)))
        if isinstance(self.whole, Tensor):
            return self.whole.index_select(0, send(rows, self.device))
        # The host knows the row lengths, so the device never has to report a size back.
        assert self.row_offsets is not None
        stored, offsets = (send(part, self.device) for part in take_runs(self.row_offsets, rows))
        whole = self.whole
        return SparseRows(
            offsets, whole.columns.index_select(0, stored), whole.values.index_select(0, stored)
        )

    def _scale(self, block: Any) -> Any:
        return apply_scaling(block, self.scaling).astype(self.dtype, copy=False)

    def _send(self, block: Any) -> Features:
        if not self.is_sparse:
            return send(block, self.device)
        parts = block.indptr.astype(np.int64), block.indices.astype(np.int64), block.data
        return SparseRows(*(send(part, self.device) for part in parts))


class FeatureSource:
    """The network's input for any samples. ``reuse`` keeps the data on the device if it fits."""

    def __init__(
        self,
        inputs: Inputs,
        scalings: list[Scaling],
        device: torch.device,
        *,
        reuse: bool,
        dtype: type = np.float32,
    ) -> None:
        self.inputs, self.device = inputs, device
        row_cells = sum(_cells_per_row(scaling) for scaling in scalings)
        fits = 4 * row_cells * inputs.source.shape[0] <= data_budget(device)
        mapped = device.type == "cpu" and inputs.parts[0].is_mapped
        self.parts = [
            ScaledMatrix(part, scaling, device, dtype, resident=reuse and fits and not mapped)
            for part, scaling in zip(inputs.parts, scalings, strict=True)
        ]
        dense_sources = not sparse.issparse(inputs.source)
        self.row_cells = sum(map(scaled_width, scalings)) if dense_sources else row_cells

    def take(self, samples: np.ndarray) -> Features | ViewBatch | BagBatch | CandidateBatch:
        batch = self._features(samples)
        if self.inputs.candidates is None:
            return batch
        labels, evidence, _ = self.inputs.candidates.take(samples)
        parts: Any = labels.astype(np.int64), evidence.astype(self.parts[0].dtype)
        return CandidateBatch(batch, *(send(part, self.device) for part in parts))

    def _features(self, samples: np.ndarray) -> Features | ViewBatch | BagBatch:
        rows = self.inputs.matrix_rows(samples)
        parts = [part.take(rows) for part in self.parts]
        if self.inputs.present is not None:
            return ViewBatch(parts, send(self.inputs.present[samples], self.device))
        if self.inputs.offsets is not None:
            return BagBatch(parts[0], send(self.inputs.sizes(samples), self.device))
        return parts[0]

    def chunks(self, samples: np.ndarray, sample_cells: int, row_cells: int) -> list[np.ndarray]:
        """Cut the samples so that memory is bounded, given the network's cells for each."""
        if len(samples) == 1:
            return [samples]
        cells = sample_cells + (row_cells + self.row_cells) * self.inputs.sizes(samples)
        chunk_of = np.cumsum(cells) // _CHUNK_CELLS
        return np.split(samples, np.flatnonzero(np.diff(chunk_of)) + 1)


def _cells_per_row(scaling: Scaling) -> int:
    # A stored value and its 64-bit index take the room of three dense cells.
    return 3 * int(1 + scaling["frequency"].sum()) if scaling["sparse"] else scaled_width(scaling)


class Rows(NamedTuple):
    """The ``X`` of a skorch batch. ``weights`` is (members, B); ``member`` picks out one."""

    features: Any
    weights: Tensor
    member: int | None
    emphasis: Tensor | None = None
    encode: Callable[[Any], Any] | None = None

    def encoded(self) -> Any:
        """Return the features, after running any encoders that train."""
        return self.features if self.encode is None else self.encode(self.features)


@dataclass
class Samples(torch.utils.data.Dataset):
    """Training or validation samples, as an iterable of ``(Rows, labels)`` batches.

    ``labels`` (n, O) holds 1, 0 and -1, or floats and NaN, and ``weights`` is (members or 1, n).
    A ``plan`` lists the batches, each with the member that sees it, or None for all.
    """

    features: FeatureSource
    labels: Tensor
    weights: Tensor
    plan: list[tuple[np.ndarray, int | None]]
    shuffler: np.random.Generator | None = None
    emphasis: Tensor | None = None
    live: LiveFeatures | None = None

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate([rows for rows, _ in self.plan])

    def __len__(self) -> int:
        return sum(len(rows) for rows, _ in self.plan)

    def in_order(self) -> "Samples":
        return replace(self, shuffler=None)

    def __iter__(self) -> Iterator[tuple[Rows, Tensor]]:
        plan = self.plan
        if self.shuffler is not None:
            plan = [(rows, None) for rows in self._shuffled(self.shuffler)]
        for rows, member in plan:
            index = send(rows, self.features.device)
            weights = self.weights.index_select(1, index)
            emphasis = None if self.emphasis is None else self.emphasis.index_select(0, index)
            encode = None if self.live is None else partial(self.live, rows)
            batch = Rows(self.features.take(rows), weights, member, emphasis, encode)
            yield batch, self.labels.index_select(0, index)

    def _shuffled(self, rng: np.random.Generator) -> list[np.ndarray]:
        rows = rng.permutation(self.rows)
        if self.live is None:
            return np.array_split(rows, len(self.plan))
        # Samples of like length need little padding. Sorting only within runs keeps batches varied.
        runs = np.arange(len(rows)) * len(self.plan) // (len(rows) * _BATCHES_A_RUN)
        batches = np.array_split(rows[np.lexsort((self.live.lengths[rows], runs))], len(self.plan))
        return [batches[at] for at in rng.permutation(len(batches))]
