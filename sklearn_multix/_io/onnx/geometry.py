"""What the classical learners measure: places in a space, distances, and the leaves of trees."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .features import Batch, scaled
from .matrices import Rows, searchsorted
from .values import Value, as_value, for_each, tile_rows, until_settled


def placed(batch: Batch, space: dict[str, Any]) -> Rows:
    """As ``place``."""
    rows = batch.rows
    if "scaling" in space:
        return scaled(rows, space["scaling"])
    if "origin" in space:
        origin = space["origin"]
        return rows if origin is None else Rows(rows.dense().values - origin, rows.width)
    if "sorted" in space:
        # Rounded alike, a value that was seen in the fit still equals itself.
        known, x = (part.astype(batch.precision) for part in (space["sorted"], rows.dense().values))
        ranks = searchsorted(np.less, known, x) + searchsorted(np.less_equal, known, x)
        return Rows(ranks / len(known) - 1, rows.width)
    rows = rows.sparse()
    x = rows.values
    if space["counts"]:
        x = np.sign(x) * (1 + np.log(np.abs(x).clip(1)))
    x = x * rows.per_cell(space["gains"])
    lengths = np.sqrt((x * x).sum(1, keepdims=True))
    return rows.holding(x / np.where(lengths == 0, 1, lengths))


def squared_distances(A: Rows, B: Any, weights: Any = 1.0) -> Any:
    """To each row of the constant ``B``, with ``weights`` on the features' squares."""
    weighted = A.holding(A.values * (A.per_cell(weights) if np.ndim(weights) else weights))
    squares = B.multiply(B) if sparse.issparse(B) else B * B
    lengths = squares @ np.broadcast_to(weights, A.width)
    own = (weighted.values * A.values).sum(1, keepdims=True)
    return (own + lengths - 2 * weighted.times(B.T)).clip(0)


def city_block_distances(A: Rows, B: np.ndarray) -> Any:
    x = A.dense().values
    return for_each(x.size_of(0), lambda row: np.abs(B - x[row]).sum(1))


def for_each_bag(instances: Rows, batch: Batch, function: Callable[[Rows], Value]) -> Any:
    bags: Any = batch.bags
    return for_each(batch.n_samples, lambda bag: function(instances.take(bags.rows_of(bag))))


def leaves(rows: Rows, roots: Any, features: Any, cuts: Any, children: Any) -> Rows:
    """(rows, nodes), with a 1 at each tree's leaf."""
    x = rows.dense().values.clip(-3e38, 3e38).astype(np.float32)
    single = cuts.astype(np.float32)
    # Rounded down, a cut parts float32 values just as it did.
    cuts = np.where(single > cuts, np.nextafter(single, np.float32(-np.inf)), single)
    nodes = np.arange(len(features), dtype=np.int32)
    onwards = np.where(features[:, None] < 0, nodes[:, None], children).ravel()
    features, cuts, onwards = map(as_value, (features.clip(0), cuts, onwards))

    def descend(at: Any) -> Any:
        right = np.take_along_axis(x, features[at], axis=1) > cuts[at]
        return onwards[2 * at + right].astype(np.int64)

    found = until_settled(tile_rows(roots.astype(np.int64), x.size_of(0)), descend, len(nodes))
    return Rows((found >= 0).astype(np.float64), len(nodes), found)
