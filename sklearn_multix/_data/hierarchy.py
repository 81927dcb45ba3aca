"""A tree or DAG of labels, in which a label implies its ancestors."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .labels import UNKNOWN, LabelFinder
from .matrices import Array, best_first, in_blocks, look_up, reduce_runs

_CELLS_AT_ONCE = 2**22


class FileHierarchy(dict[Any, Any]):
    """A file's dict of child to parent, which knows its columns, so that ``y`` may be an array."""

    label_names: Sequence[Any] = ()

    def by_position(self) -> dict[Any, list[Any]]:
        places = {name: place for place, name in enumerate(self.label_names)}
        listed = {child: up if isinstance(up, list) else [up] for child, up in self.items()}
        return {places.get(c, c): [places.get(p, p) for p in up] for c, up in listed.items()}


class Hierarchy(NamedTuple):
    """A tree or DAG of labels.

    Row i of the boolean CSR ``ancestors`` holds label i and all the labels above it.
    """

    ancestors: sparse.csr_array
    names: np.ndarray | None = None

    @classmethod
    def read(cls, mapping: Mapping[Any, Any], n_labels: int, names: Any = None) -> "Hierarchy":
        """Read a dict of each child's parent, list of parents or None, by name or by position."""
        if not isinstance(mapping, Mapping):
            raise ValueError(f"hierarchy must be a dict of child to parent; got {mapping!r}.")
        if names is None and len(getattr(mapping, "label_names", ())) == n_labels:
            names = mapping.label_names  # type: ignore[attr-defined]
        find = LabelFinder("hierarchy", n_labels, names)
        parents: dict[int, set[int]] = {label: set() for label in range(n_labels)}
        for child, above in mapping.items():
            listed = above if isinstance(above, list | tuple | set | np.ndarray) else [above]
            parents[find(child)] |= {find(parent) for parent in listed if parent is not None}
        try:
            downwards = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            cycle = " > ".join(repr(_name(label, names)) for label in error.args[1])
            raise ValueError(f"hierarchy has a cycle: {cycle}. Remove one of its links.") from None
        above_each: dict[int, set[int]] = {}
        for label in downwards:
            above_each[label] = {label}.union(*(above_each[parent] for parent in parents[label]))
        pairs = np.array([(label, up) for label, ups in above_each.items() for up in ups])
        links = np.ones(len(pairs), dtype=bool), tuple(pairs.T)
        return cls(sparse.csr_array(links, shape=(n_labels, n_labels)), names)

    @property
    def depths(self) -> np.ndarray:
        """Larger for a label than for any of its ancestors."""
        return np.diff(self.ancestors.indptr)

    def min_above(self, cells: np.ndarray) -> np.ndarray:
        """Return for each cell the minimum over its label and that label's ancestors."""
        return _reduce(np.minimum, cells, self.ancestors)

    def max_below(self, cells: np.ndarray) -> np.ndarray:
        """Return for each cell the maximum over its label and that label's descendants."""
        return _reduce(np.maximum, cells, self.ancestors.T.tocsr())

    def implied(self, codes: Array) -> tuple[Array, Array]:
        """Return the cells that the 1s of a label matrix make present, and its 0s absent."""
        return self.max_below(codes == 1), ~self.min_above(codes != 0)

    def fill(self, codes: np.ndarray) -> np.ndarray:
        """Fill the unknown cells of a label matrix that its 1s and 0s imply."""
        present, absent = self.implied(codes)
        if (clashes := (codes == 1) & absent).any():
            row, child = np.argwhere(clashes)[0]
            above = self.ancestors[[child]].indices
            parent = above[codes[row, above] == 0][0]
            raise ValueError(
                f"Row {row} contradicts the hierarchy: {_name(child, self.names)!r} is 1, but its "
                f"ancestor {_name(parent, self.names)!r} is 0 ({clashes.any(axis=1).sum()} row(s) "
                "have such a clash). Set the ancestor to 1 or to unknown, or correct the child."
            )
        return np.where(present, 1, np.where(absent, 0, UNKNOWN)).astype(codes.dtype)

    def make_consistent(self, probabilities: np.ndarray) -> np.ndarray:
        """Make no label likelier than its parent.

        This is the mean of two ways to do so: lowering the children, and raising the parents.
        """
        return (self.min_above(probabilities) + self.max_below(probabilities)) / 2


def rank_labels(scores: Array, count: int, depths: Any) -> Array:
    """Return each row's ``count`` best labels in order. With ``depths``, a parent wins a tie."""
    if depths is None:
        return best_first(scores, count)
    downwards = np.argsort(depths, kind="stable")
    return look_up(best_first(scores[:, downwards], count), downwards)


def _name(label: int, names: Any) -> Any:
    return int(label) if names is None else np.asarray(names, dtype=object)[label]


def _reduce(function: np.ufunc, cells: Array, members: sparse.csr_array) -> Array:
    def of_block(block: Array) -> Array:
        return reduce_runs(block[:, members.indices], function, members.indptr)

    return in_blocks(cells, of_block, 1 + _CELLS_AT_ONCE // members.nnz)
