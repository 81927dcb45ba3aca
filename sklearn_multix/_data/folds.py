"""Which rows a learner may validate on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .copies import copy_ids, joined_groups
from .inputs import Inputs
from .labels import cells_and_missing
from .mapped import rows_to_score
from .targets import TargetTable


@dataclass
class FoldPlan:
    """Stratified folds of the rows that teach, which never part a group or identical rows."""

    inputs: Inputs
    targets: TargetTable
    given_groups: np.ndarray | None
    shared_seed: int | None = None

    def shared(self, seed: int) -> "FoldPlan":
        """Return a plan under which all learners hold out the same rows."""
        return replace(self, shared_seed=seed)

    def take(self, rows: np.ndarray) -> "FoldPlan":
        groups = None if self.given_groups is None else self.given_groups[rows]
        return FoldPlan(self.inputs.take(rows), self.targets.take(rows), groups, self.shared_seed)

    @property
    def can_hold_out(self) -> bool:
        return bool(np.ptp(self.groups[self.targets.rows]))

    def check_can_hold_out(self) -> None:
        if not self.can_hold_out:
            raise ValueError(
                "Holding rows out needs two labelled rows in different groups. Leave out groups, "
                "or pass X_val and y_val."
            )

    @cached_property
    def groups(self) -> np.ndarray:
        """Each row's group, from 0. A row with no companion is a group of its own."""
        rows, given = self.targets.rows, self.given_groups
        given = np.arange(len(self.inputs)) if given is None else given
        return joined_groups(given, copy_ids(self.inputs, rows), counted=rows)

    def held_out(self, fraction: float, count: int, seed: int) -> list[np.ndarray]:
        """Return the rows of ``count`` folds, which overlap only if there are too few rows.

        Each is an evenly spaced sample of the groups, ordered by their rarest positive label.
        """
        if self.shared_seed is not None:
            seed = self.shared_seed
            if fraction * count < 0.99:
                fraction = 0.1 if len(self.inputs) > 10_000 else 0.2
        self.check_can_hold_out()
        rows, fraction = self.targets.rows, self.bounded(fraction)
        group_of = np.unique(self.groups[rows], return_inverse=True)[1]
        sizes = np.bincount(group_of)
        order = np.random.default_rng(seed).permutation(len(sizes))
        order = order[np.argsort(self._strata(rows, group_of)[order], kind="stable")]
        # Holding out a group with most of the rows would leave little to learn from.
        order = order[sizes[order] <= len(rows) / 2]
        n = len(order)
        size = int(np.clip(round(fraction * n), 1, len(sizes) - 1))
        phase = np.arange(n) * size % n
        folds = (order[(phase - fold * size) % n < size] for fold in range(count))
        return [rows[np.isin(group_of, fold)] for fold in folds]

    def bounded(self, fraction: float) -> float:
        """Lower the held-out share of memory-mapped rows, so that their scores fit in memory."""
        if not (self.inputs.parts[0].is_mapped and isinstance(self.targets, TargetTable)):
            return fraction
        return min(fraction, rows_to_score(self.targets.values.shape[1]) / len(self.targets.rows))

    def _strata(self, rows: np.ndarray, group_of: np.ndarray) -> np.ndarray:
        return self.targets.strata(rows)[np.unique(group_of, return_index=True)[1]]


def check_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    """Return a user's group ids as the numbers 0, 1 and so on."""
    if groups is None:
        return None
    ids, missing = cells_and_missing(groups)
    if ids.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups has shape {ids.shape}, but needs one id for each of {n_rows} rows."
        )
    if missing.any():
        raise ValueError(
            f"groups has no id in row {np.argwhere(missing)[0, 0]}. Give such a row one of its own."
        )
    ids = ids.astype(str) if ids.dtype == object else ids
    return np.unique(ids.ravel(), return_inverse=True)[1]
