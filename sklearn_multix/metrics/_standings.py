"""Where the positives stand among the scores of their row, their label or the whole matrix.

Ranking losses and areas under curves all follow from that, and it adds up over blocks of rows.
"""

from typing import NamedTuple

import numpy as np

from ._cells import Cells, Listed, sums_in_runs


class Standings(NamedTuple):
    """One entry for each score that some positive of a group has, best first. All are weights."""

    groups: np.ndarray
    positives: np.ndarray
    positives_so_far: np.ndarray
    negatives_tied: np.ndarray
    negatives_so_far: np.ndarray
    # These two have one entry a group.
    all_positives: np.ndarray
    all_negatives: np.ndarray

    @property
    def precision(self) -> np.ndarray:
        return self.positives_so_far / (self.positives_so_far + self.negatives_so_far)

    def mean(self, values: np.ndarray, empty: float) -> np.ndarray:
        """Average the values over each group's positives, or give ``empty`` where it has none."""
        size = len(self.all_positives)
        sums, weights = (np.bincount(self.groups, self.positives * v, size) for v in (values, 1))
        return np.divide(sums, weights, out=np.full(size, float(empty)), where=weights > 0)

    def share_of_negatives(self, negatives: np.ndarray) -> np.ndarray:
        totals = self.all_negatives[self.groups]
        return np.divide(negatives, totals, out=np.zeros(len(totals)), where=totals > 0).clip(0, 1)


def standings(cells: Cells, by: str) -> Standings:
    """Rank the positives within each group. The weight "so far" includes that of equal scores."""
    positives = cells.positives
    # One integer orders the cells by group and then by falling score. The last level is a stop.
    levels = np.append(np.unique(-positives.scores), np.inf)
    width = len(levels)

    def keys_of(listed: Listed) -> np.ndarray:
        return listed.groups(by).astype(np.int64) * width + np.searchsorted(levels, -listed.scores)

    keys, entries = np.unique(keys_of(positives), return_inverse=True)
    groups, scores = keys // width, -levels[keys % width]
    stopped_groups, stopped_scores = np.append(groups, -1), np.append(scores, 0)

    all_positives = cells.total(positives, by)
    all_negatives = cells.total_observed(by) - all_positives
    at_zero, (reached, tied) = all_negatives.copy(), np.zeros((2, len(keys)))
    for negatives in cells.negatives():
        at_zero -= cells.total(negatives, by)
        # Sorted needles make the searches several times as fast.
        negatives = negatives.take(np.argsort(-negatives.scores))
        group, weights = negatives.groups(by), cells.weights_of(negatives, by)
        entry = np.searchsorted(keys, keys_of(negatives))
        ahead = stopped_groups[entry] == group
        level = ahead & (stopped_scores[entry] == negatives.scores)
        reached += np.bincount(entry[ahead], weights[ahead], len(keys))
        tied += np.bincount(entry[level], weights[level], len(keys))

    at_zero = at_zero.clip(0)[groups]
    weights = np.bincount(entries, cells.weights_of(positives, by), len(keys))
    return Standings(
        groups,
        weights,
        np.maximum(sums_in_runs(groups, weights), weights),
        tied + at_zero * (scores == 0),
        sums_in_runs(groups, reached) + at_zero * (scores <= 0),
        all_positives,
        all_negatives,
    )
