"""How the operations that predictors share act on recorded values and matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ..._candidates.related import SMOOTHING, relatedness_to
from ..._data import bags, encoding, matrices
from ..._data.inputs import Inputs, Matrix, copy_block, no_columns, unchecked_inputs
from ..._data.used import select_columns
from ..._learners import forest, kernel_ridge, prototypes, set_kernel, spaces, trees
from ...model_selection._calibration import interpolate
from .matrices import Rows, Runs, searchsorted
from .tracing import TRACE
from .values import Value, as_value, checked, for_each, gram, scatter, tile_rows, until_settled

_REDUCTIONS: dict[np.ufunc, str] = {np.add: "add", np.minimum: "min", np.maximum: "max"}

matrices.as_dense.register(Rows, Rows.dense)
matrices.as_sparse.register(Rows, Rows.sparse)
matrices.values_of.register(Rows, lambda X: X.values)
matrices.with_values.register(Rows, Rows.holding)
matrices.per_value.register(Rows, Rows.per_cell)
matrices.row_sums.register(Rows, lambda X, values: values.sum(axis=1, keepdims=True))
matrices.product.register(Rows, Rows.times)
matrices.as_matrix.register(Value, Rows)
matrices.may_any.register(Value, lambda flags: True)
matrices.in_blocks.register(Value | Rows, lambda X, function, _, *aligned: function(X, *aligned))
encoding.has_nan.register(Rows, lambda X: True)
encoding.has_missing.register(Rows, lambda X, absence: True)
unchecked_inputs.register(Rows | bags.Bags, lambda X: Inputs([Matrix(X)]))
copy_block.register(Rows, lambda X, rows, columns: X if columns is None else X.narrowed(columns))
bags.bag_means.register(Value, lambda instances, runs: runs.mean(instances))


@select_columns.register
def _narrow(X: Rows, columns: np.ndarray, places: np.ndarray | None = None) -> Rows:
    return X.narrowed(columns if places is None else columns[np.argsort(places)])


@matrices.take_columns.register
def _take_columns(X: Rows, columns: np.ndarray) -> Rows:
    return (X if len(np.unique(columns)) == len(columns) else X.dense()).narrowed(columns)


@matrices.per_row_value.register
def _per_row_value(X: Rows, table: Any, of_columns: np.ndarray) -> Any:
    if X.columns is None:
        return table[:, of_columns]
    return np.take_along_axis(table, X.per_cell(of_columns), axis=1)


@matrices.minus_row.register
def _minus_row(X: Rows, row: np.ndarray) -> Rows:
    if X.columns is None:
        return X.holding(X.values - row)
    if not len(moved := np.flatnonzero(row)):
        return X
    # The few columns that move are stored for every row, after the others.
    block = X.narrowed(moved).dense().values - row[moved]
    values = np.hstack([np.where(X.per_cell(row != 0), 0, X.values), block])
    return Rows(values, X.width, np.hstack([X.columns, np.broadcast_arrays(moved, block)[0]]))


@encoding.refuse_missing.register
def _refuse_missing(X: Rows, absence: Any, message: str) -> Rows:
    gaps = np.isnan(X.values)
    if absence is not None:
        gaps &= _per_row_value(X, absence.present, absence.view_of)
    return X.holding(checked(X.values, gaps, message))


@no_columns.register
def _no_columns(source: Rows, inputs: Inputs) -> Any:
    samples = source.values if inputs.offsets is None else inputs.offsets.sizes[:, None]
    return samples[:, :0].astype(np.float64)


@matrices.reduce_runs.register
def _reduce_runs(values: Value, function: np.ufunc, offsets: np.ndarray) -> Any:
    numbers = values.astype(np.int64) if values.dtype == bool else values
    first = numbers[..., offsets[:-1]] * int(function is not np.add)
    run_of = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    return scatter(first, run_of, numbers, _REDUCTIONS[function]).astype(values.dtype)


@matrices.put_columns.register
def _put_columns(values: Value, columns: Any, into: Any) -> Any:
    is_fixed = not isinstance(columns, Value)
    if not isinstance(into, Value):
        if is_fixed and np.array_equal(columns, np.arange(len(into))):
            return values
        into = tile_rows(into, values.size_of(0))
    return into if is_fixed and not len(columns) else scatter(into, columns, values)


@matrices.scattered.register
def _scattered(values: Value, columns: Any, width: int) -> Any:
    return _put_columns(values, columns, np.zeros(width, values.dtype))


@matrices.best_first.register
def _best_first(keys: Value, count: int) -> Any:
    most = np.minimum(keys.size_of(1), count)[None]
    return Value("TopK", keys, most, dtype=np.int64)


@matrices.look_up.register
def _look_up(positions: Value, table: Any) -> Any:
    """Look up numbers of one type, or else strings, since a graph holds nothing else."""
    entries = table.tolist()
    is_plain = {*map(type, entries)} in ({int}, {bool}, {float})
    return as_value(entries if is_plain else [*map(str, entries)])[positions]


@matrices.count_below.register
def _count_below(values: Value, known: np.ndarray, side: str = "left") -> Any:
    # Rounded alike, a value that was seen in the fit still equals itself.
    rounded = (part.astype(TRACE.get().precision) for part in (known, values))
    return searchsorted(np.less if side == "left" else np.less_equal, *rounded)


@bags.summarise.register
def _summarise(instances: Rows, runs: Any) -> Rows:
    x = instances.dense().values
    lined_up = x[runs.positions]
    return Rows(np.hstack([runs.mean(x), lined_up.min(1), lined_up.max(1)]), 3 * instances.width)


@spaces.squared_distances.register
def _squared_distances(A: Rows, B: Any) -> Any:
    lengths = np.asarray((B.multiply(B) if sparse.issparse(B) else B * B).sum(axis=1)).ravel()
    return (np.square(A.values).sum(1, keepdims=True) + lengths - 2 * A.times(B.T)).clip(0)


@kernel_ridge.city_block_distances.register
def _city_block_distances(A: Rows, B: np.ndarray) -> Any:
    x = A.dense().values
    return for_each(x.size_of(0), lambda row: np.abs(B - x[row]).sum(1))


@trees.leaves.register
def _leaves(X: Rows, forest: Any) -> Rows:
    x = X.dense().values.clip(-3e38, 3e38).astype(np.float32)
    single, nodes = forest.cuts.astype(np.float32), np.arange(len(forest.cuts), dtype=np.int32)
    # Rounded down, a cut parts float32 values just as it did.
    cuts = np.where(single > forest.cuts, np.nextafter(single, np.float32(-np.inf)), single)
    onwards = np.where(forest.features[:, None] < 0, nodes[:, None], forest.children).ravel()
    features, cuts, onwards = map(as_value, (forest.features.clip(0), cuts, onwards))

    def descend(at: Any) -> Any:
        right = np.take_along_axis(x, features[at], axis=1) > cuts[at]
        return onwards[2 * at + right].astype(np.int64)

    roots = tile_rows(forest.roots.astype(np.int64), x.size_of(0))
    found = until_settled(roots, descend, len(nodes))
    return Rows((found >= 0).astype(np.float64), len(nodes), found)


@forest.neighbours_of.register
def _neighbours_of(reached: Rows, members: Any) -> tuple[Rows, Any]:
    weights = reached.times(members)
    return Rows(weights, members.shape[1]), weights.sum(1, keepdims=True)


def _of_each_bag(instances: Rows, runs: Runs, function: Callable[[Rows], Value]) -> Any:
    return for_each(runs.sizes.size_of(0), lambda bag: function(instances.take(runs.rows_of(bag))))


@set_kernel.kernel_sums.register
def _kernel_sums(A: Rows, a: Any, B: Any, b: np.ndarray, gamma: float) -> Any:
    sums = _of_each_bag(A, a, lambda bag: np.exp(-gamma * _squared_distances(bag, B)).sum(0))
    return _reduce_runs(sums, np.add, b)


@set_kernel.nearest_distances.register
def _nearest_distances(A: Rows, a: Any, B: Any, b: np.ndarray) -> Any:
    def of_bag(bag: Rows) -> Any:
        pairs = _squared_distances(bag, B)
        back = _reduce_runs(pairs.min(0), np.add, b) / np.diff(b)
        return _reduce_runs(pairs, np.minimum, b).mean(0) + back

    return _of_each_bag(A, a, of_bag)


@set_kernel.bag_lengths.register
def _bag_lengths(instances: Rows, runs: Any, gamma: float) -> Any:
    def of_bag(bag: Rows) -> Any:
        squares = np.square(x := bag.dense().values).sum(1)
        return np.exp(-gamma * (squares + squares[:, None] - 2 * gram(x)).clip(0)).sum()

    return np.sqrt(_of_each_bag(instances, runs, of_bag))


@prototypes.nearness.register
def _nearness(A: Rows, a: Any, B: Any, b: np.ndarray, unit: float) -> tuple[Any, Any]:
    def of_bag(bag: Rows) -> Any:
        pairs = _squared_distances(bag, B) / unit
        to_bags = np.sqrt(_reduce_runs(pairs, np.minimum, b).clip(1e-10))
        return np.hstack([pairs.min(0), to_bags.mean(0)])

    both = _of_each_bag(A, a, of_bag)
    return both[:, : B.shape[0]], both[:, B.shape[0] :]


@relatedness_to.register
def _relatedness_to(known: Value, positive: Any) -> Any:
    shares = known / known.sum(1, keepdims=True).clip(1) / (positive.sum(axis=0) + SMOOTHING)
    positive = positive.astype(np.float32)
    return Rows(Rows(shares, positive.shape[1]).times(positive.T), positive.shape[0]).times(
        positive
    )


@interpolate.register
def _interpolate(scores: Value, labels: Any, curves: list[np.ndarray]) -> Any:
    """Interpolate so that a level stretch is exact, since a threshold may equal it."""
    length = 1 + max(curve.shape[1] for curve in curves)
    padded = [np.pad(curve, [(0, 0), (0, length - curve.shape[1])], "edge") for curve in curves]
    knots, heights = np.stack(padded, axis=1)
    widths = np.diff(knots)
    slopes = np.diff(heights) / np.where(widths, widths, np.inf)
    at = searchsorted(np.less_equal, knots.T[1:-1], scores, labels) + (length - 1) * labels
    tables = knots[:, :-1], heights[:, :-1], slopes
    start, height, slope = (as_value(table.ravel())[at] for table in tables)
    return height + slope * (scores - start).clip(0)
