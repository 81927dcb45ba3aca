"""What a model remembers of its training inputs, to tell rows that are unlike them.

Half of a sample of the rows gives a profile of each view, and a few measures say how far a row
lies from a profile. The measures of the other half say how far ordinary rows lie.
"""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from scipy import sparse

from .folds import FoldPlan
from .inputs import Inputs, Matrix
from .mapped import row_slices
from .matrices import as_dense
from .typical import Typical, find_typical, subsample

FEWEST_ROWS = 20
_MOST_ROWS, _MOST_CELLS, _MOST_COLUMNS, _RANK = 2000, 2**21, 2048, 24
# Measures are on a log scale, where ordinary rows are never taken to agree better than this.
_LEAST_SPREAD = 0.1
_MOST_SUMMARIES, _N_MEASURES = 4, 7


class Profile(TypedDict):
    """The distribution of one view, in the ``columns`` that are most often non-zero.

    ``axes`` and ``variances`` are the principal components of ``(x - centre) * scale``, and the
    last variance is that of any other direction. The last ``rarity`` is that of other columns.
    """

    columns: np.ndarray
    rarity: np.ndarray
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    variances: np.ndarray


class Summary(TypedDict):
    """A row's novelty is its largest ``(measure - usual) / spread``; ``ordinary`` rows', sorted."""

    typical: Typical
    n_rows: int
    profiles: list[Profile]
    usual: np.ndarray
    spread: np.ndarray
    ordinary: np.ndarray


def summarise_inputs(X: Any, folds: FoldPlan) -> Summary:
    """Summarise the training rows. If there are too few, the summary has no profiles."""
    inputs, rows, none = folds.inputs, folds.targets.rows, np.empty(0)
    summary = Summary(
        typical=find_typical(X, rows),
        n_rows=len(rows),
        profiles=[],
        usual=none,
        spread=none,
        ordinary=none,
    )
    cells = sum(part.cells_per_row for part in inputs.parts) * inputs.sizes(rows).mean()
    rows = subsample(rows, int(np.clip(_MOST_CELLS // cells, 400, _MOST_ROWS)))
    if len(rows) < FEWEST_ROWS:
        return summary
    halves, found = _halves(rows, folds.groups[rows]), []
    for half, other in (halves, halves[::-1]):
        summary["profiles"] = [_profile(part, at) for part, at in _parts(inputs, half)]
        found.append(_measures(inputs, other, summary["profiles"]))
    summary["usual"], summary["spread"], summary["ordinary"] = _calibrate(np.vstack(found))
    return summary


def with_later_rows(
    earlier: list[Summary], X: Any, folds: FoldPlan, *, streams: bool = False
) -> list[Summary]:
    """Add a summary of later rows if many of them are novel.

    A chunk of a stream only replaces the summary of a much smaller one.
    """
    rows = folds.targets.rows
    if not earlier or len(rows) < FEWEST_ROWS:
        return earlier
    if not earlier[0]["profiles"] or (streams and len(rows) >= 2 * earlier[0]["n_rows"]):
        return [summarise_inputs(X, folds)]
    if (
        streams
        or np.mean(novelty_scores(folds.inputs, subsample(rows, 400), earlier)[1] <= 0.05) < 0.2
    ):
        return earlier
    return [earlier[0], *earlier[1:][2 - _MOST_SUMMARIES :], summarise_inputs(X, folds)]


def novelty_scores(
    inputs: Inputs, samples: np.ndarray, summaries: Sequence[Summary]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's novelty under the summary that fits it best, and its p-value."""
    scores = [
        _largest((_measures(inputs, samples, s["profiles"]) - s["usual"]) / s["spread"])
        for s in summaries
    ]
    least, ordinary = np.min(scores, axis=0), summaries[0]["ordinary"]
    return least, (len(ordinary) + 1 - np.searchsorted(ordinary, least)) / (len(ordinary) + 1)


def _halves(rows: np.ndarray, groups: np.ndarray) -> list[np.ndarray]:
    """Split the rows in two, with the smaller half first.

    Groups and copies stay whole if they can, since new rows would otherwise seem novel.
    """
    group = np.unique(groups, return_inverse=True)[1]
    in_first = np.random.default_rng(0).permutation(group.max() + 1)[group] % 2 == 0
    if not 0.2 < in_first.mean() < 0.8:
        return _halves(rows, rows)
    return sorted([rows[in_first], rows[~in_first]], key=len)


def _parts(inputs: Inputs, samples: np.ndarray) -> list[tuple[Matrix, np.ndarray]]:
    """Return each view, with its rows among these samples."""
    if inputs.present is None:
        return [(inputs.parts[0], inputs.matrix_rows(samples))]
    return [(part, samples[inputs.present[samples, i]]) for i, part in enumerate(inputs.parts)]


def _profile(part: Matrix, rows: np.ndarray) -> Profile:
    most = int(np.clip(_MOST_CELLS // 2 // part.cells_per_row, 50, _MOST_ROWS // 2))
    X = _bounded(part.take(subsample(rows, most))) if len(rows) else np.zeros((1, part.width))
    n_rows, counts = X.shape[0], (X != 0).sum(axis=0)
    columns = np.sort(np.argsort(-counts, kind="stable")[:_MOST_COLUMNS])
    rarity = _rarity(counts, columns)
    X, counts = X[:, columns], counts[columns]
    low, high = (as_dense(ends).ravel() for ends in (X.min(axis=0), X.max(axis=0)))
    # Words and bits stay uncentred, and a rare one weighs no more than a common one.
    is_number, means, squares = counts > 0.3 * n_rows, X.mean(axis=0), (X * X).sum(axis=0)
    spread = np.sqrt(squares / counts.clip(1))
    spread[is_number] = as_dense(X[:, is_number]).std(axis=0)
    # A constant column is measured by its own size, and one of zeros by the others' spread.
    varies = high > low
    usual = np.median(spread[varies]) if varies.any() else 1
    scale = 1 / np.select([varies, high != 0], [spread, np.abs(high)], usual).clip(1e-100)
    axes, variances = _components(X, means, scale)
    return Profile(
        columns=columns.astype(np.int32),
        rarity=rarity.astype(np.float32),
        low=low,
        high=high,
        centre=means,
        scale=scale,
        axes=axes.astype(np.float16),
        variances=variances,
    )


def _rarity(counts: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the excess rarity of a non-zero in each of these columns, and then in any other."""
    kept = np.append(counts[columns], 0)
    # Each non-zero is judged without itself, as a new row's would be.
    usual = kept @ np.log(kept.clip(1) - 0.5) + (counts.sum() - kept.sum()) * np.log(0.5)
    return usual / max(counts.sum(), 1) - np.log(kept + 0.5)


def _components(X: Any, centre: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the principal axes and variances, without centring a sparse ``X``.

    This is the randomised range finder of Halko et al. (2011).
    """
    n_rows, width = X.shape
    rank = min(_RANK, width, n_rows // 4)
    Z, shift = _standardised(X, centre, scale)
    axes = np.random.default_rng(0).normal(size=(width, rank))
    for _ in range(3):
        axes = np.linalg.qr(Z.T @ (Z @ axes - shift @ axes))[0]
    codes = Z @ axes - shift @ axes
    variances, turn = np.linalg.eigh(codes.T @ codes / n_rows)
    rest = ((Z * Z).sum() / n_rows - shift @ shift - variances.sum()) / max(width - rank, 1)
    return axes @ turn, np.append(variances, rest).clip(1e-3)


def _standardised(X: Any, centre: np.ndarray, scale: np.ndarray) -> tuple[Any, np.ndarray]:
    """Return two terms whose difference is ``(X - centre) * scale``."""
    if sparse.issparse(X):
        return sparse.csr_array(X * scale), centre * scale
    return (X - centre) * scale, np.zeros_like(centre)


def _measures(inputs: Inputs, samples: np.ndarray, profiles: list[Profile]) -> np.ndarray:
    """Return each sample's measures of novelty, with NaN where a view is absent."""
    found = []
    for view, ((part, rows), profile) in enumerate(
        zip(_parts(inputs, samples), profiles, strict=True)
    ):
        unread = inputs.unread.counts(rows, view) if inputs.unread else np.zeros(len(rows), int)
        blocks = (
            _row_measures(_bounded(part.take(rows[some])), unread[some], profile)
            for some in row_slices(len(rows), part.cells_per_row)
        )
        of_rows = np.vstack([np.empty((0, _N_MEASURES)), *blocks])
        if inputs.present is not None:
            present = inputs.present[samples, view]
            found += [np.full((len(samples), _N_MEASURES), np.nan), ~present]
            found[-2][present] = of_rows
        elif inputs.offsets is not None:
            sizes = inputs.sizes(samples)
            starts = np.cumsum(sizes) - sizes
            means = np.add.reduceat(of_rows, starts) / sizes[:, None]
            found += [means, np.maximum.reduceat(of_rows, starts), np.log(sizes), -np.log(sizes)]
        else:
            found.append(of_rows)
    return np.column_stack(found)


def _row_measures(X: Any, n_unread: np.ndarray, profile: Profile) -> np.ndarray:
    n_values = (X != 0).sum(axis=1) + n_unread
    X = X[:, profile["columns"]]
    rarity, other = profile["rarity"][:-1].astype(float), float(profile["rarity"][-1])
    # In a column that is as full as any and takes both signs, 0 is a number like another.
    is_signed = (rarity == rarity.min()) & (profile["low"] < 0) & (profile["high"] > 0)
    n_zeros = is_signed.sum() - (X != 0) @ is_signed.astype(int)
    n_values = n_values + n_zeros
    surprise = (X != 0) @ (rarity - other) + n_zeros * (rarity.min() - other)
    rareness = other + surprise / n_values.clip(1)
    Z, shift = _standardised(X, profile["centre"], profile["scale"])
    axes, variances = profile["axes"].astype(float), profile["variances"]
    codes = np.square(Z @ axes - shift @ axes)
    length = ((Z * Z).sum(axis=1) - 2 * (Z @ shift) + shift @ shift).clip(0)
    off_axes = (length - codes.sum(axis=1)).clip(0) * (axes.shape[1] < axes.shape[0])
    mahalanobis = codes @ (1 / variances[:-1]) + off_axes / variances[-1]
    measures = {
        "too many non-zeros": np.log1p(n_values),
        "too few": -np.log1p(n_values),
        "rare ones": rareness,
        "many rare ones": rareness * np.sqrt(n_values),
        "a value far out of range": np.log(_excess(X, profile).clip(1)),
        "far from the centre": np.log1p(mahalanobis) / 2,
        "in an unusual direction": -np.log(1.01 - off_axes / (1 + length)),
    }
    return np.column_stack(list(measures.values()))


def _excess(X: Any, profile: Profile) -> np.ndarray:
    """Return how far each row's worst value lies outside its column's range, in units of that
    range.
    """
    low, high = profile["low"], profile["high"]
    unit = np.maximum(high - low, 1 / profile["scale"])
    if not sparse.issparse(X):
        return (np.maximum(X - high, low - X) / unit).max(axis=1).clip(0)
    at, beyond = X.indices, X.copy()
    beyond.data = (np.maximum(X.data - high[at], low[at] - X.data) / unit[at]).clip(0)
    never_zero = np.flatnonzero((low > 0) | (high < 0))
    zeros = (X[:, never_zero].toarray() == 0) * (np.maximum(low, -high) / unit)[never_zero]
    return np.maximum(as_dense(beyond.max(axis=1)).ravel(), zeros.max(axis=1, initial=0))


def _calibrate(measures: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each measure's median, the mean excess of its top 4%, and the rows' novelty."""
    known = ~np.isnan(measures)
    usual = np.nan_to_num(np.ma.median(np.ma.masked_array(measures, ~known), axis=0).filled(0))
    above = np.where(known, measures - usual, 0)
    n_top = max(2, len(measures) // 25)
    top = np.sort(above, axis=0)[-n_top - 1 :]
    # A new row has no part in the spread that it is divided by, so neither may one of these.
    without_own = (top.sum(axis=0) - np.maximum(above, top[0])) / n_top
    ordinary = _largest(above / without_own.clip(_LEAST_SPREAD))
    return usual, top[1:].mean(axis=0).clip(_LEAST_SPREAD), np.sort(ordinary).astype(np.float32)


def _largest(scores: np.ndarray) -> np.ndarray:
    # Rounded as the stored ones are, so that equal rows tie.
    return np.fmax.reduce(scores, axis=1, initial=0).astype(np.float32)


def _bounded(block: Any) -> Any:
    """Replace NaN with 0, and clip the values whose squares would overflow once scaled."""
    values = block.data if sparse.issparse(block) else block
    np.nan_to_num(values, copy=False).clip(-1e40, 1e40, out=values)
    return block
