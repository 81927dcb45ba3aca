"""Bags of thousands of instances: batches read a piece at a time, and what "auto" means."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._data.bags import cut_bags, offsets_of
from ..._data.inputs import Inputs
from ...nn import BagBatch
from ...nn._pieces import Piece, Pieces
from .batches import FeatureSource
from .defaults import NETWORK_RULES, Rule
from .devices import send

# In features and states, the most for a whole batch, a whole bag, and a piece.
_BATCH_CELLS, _BAG_CELLS, _PIECE_CELLS = 2**24, 3 * 2**20, 2**21
# A GPU has more room, and idles on small pieces.
_ROOM_ON_GPU = 8
_HUGE_BAG = 500

# Chance alone takes some of so many instances past the usual limit, where it hides the odd one.
SOFT_LIMIT = 30.0

# The cost follows the instances, and a few bags are already a large batch.
HUGE_BAG_RULES: dict[str, Rule] = {
    "n_members": lambda problem, settings: min(3, NETWORK_RULES["n_members"](problem, settings)),
    "batch_size": lambda problem, _: 8,
}


def are_huge(inputs: Inputs, samples: np.ndarray) -> bool:
    return inputs.kind == "bags" and bool(inputs.sizes(samples).mean() >= _HUGE_BAG)


class PieceSource(FeatureSource):
    """The bags of a source, for a network with ``state_cells`` for each instance."""

    def __init__(self, source: FeatureSource, state_cells: int) -> None:
        vars(self).update(vars(source))
        room = 1 if self.device.type == "cpu" else _ROOM_ON_GPU
        self.instance_cells = (self.row_cells + state_cells) / room

    def _features(self, samples: np.ndarray) -> Any:
        sizes = self.inputs.sizes(samples)
        cells = sizes * self.instance_cells
        if cells.sum() <= _BATCH_CELLS and cells.max() <= _BAG_CELLS:
            return super()._features(samples)
        rows, most = self.inputs.matrix_rows(samples), 1 + int(_PIECE_CELLS / self.instance_cells)
        plan = [
            Piece(slice(int(ends[0]), int(ends[-1])), bags, send(np.diff(ends), self.device))
            for bags, ends in cut_bags(offsets_of(sizes), most)
        ]
        counts = send(sizes, self.device)
        return BagBatch(Pieces(lambda p: self.parts[0].take(rows[p.rows]), plan, counts), counts)


def in_pieces(source: FeatureSource, architecture: Mapping[str, Any]) -> FeatureSource:
    if source.inputs.kind != "bags":
        return source
    width = max(architecture.get(name, 1) for name in ("hidden_size", "column_size"))
    width = width * architecture.get("n_layers", 1) + 2 * architecture.get("attention_size", 0)
    return PieceSource(source, architecture["n_members"] * width)
