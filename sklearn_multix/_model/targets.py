"""How an estimator's parameters turn ``y`` into a head and a table of targets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import NotALabelError, dense_bytes, in_order
from .._data.lists import tags_to_matrix
from .._data.matrices import Array
from .._data.sparse_labels import is_extreme
from .._data.targets import TargetTable
from .._data.weights import per_label
from .._duck import is_keyed
from .._heads import (
    Head,
    LabelHead,
    MixedHead,
    SparseLabelHead,
    check_classes_are_meant,
    read_targets,
)
from .._memory import check_fits


@dataclass(frozen=True)
class TargetOptions:
    """How an estimator reads ``y``. The fields are its parameters of those names, and:

    Attributes
    ----------
    weighs_cells : bool
        Whether the learner can weigh the cells of a row differently.
    also_dense : tuple of str
        Further parameters whose values need every label to be scored.
    as_lists : bool
        Whether two labels answer with a list of probabilities, as a stack needs.
    names : ndarray or None
        The labels of a frozen model, to which ``y`` is matched.
    """

    target_type: str = "auto"
    target_types: str | Mapping[Any, str] = "auto"
    hierarchy: Mapping[Any, Any] | None = None
    label_weight: Any = None
    label_recall: Any = None
    shortlist: int | str | None = None
    weighs_cells: bool = False
    also_dense: tuple[str, ...] = ()
    as_lists: bool = False
    names: np.ndarray | None = None

    @property
    def need_every_label(self) -> list[str]:
        """The parameters whose values rule out a shortlist."""
        given = [
            n for n in ("hierarchy", "label_weight", "label_recall") if vars(self)[n] is not None
        ]
        is_labels = self.target_type in ("auto", "multilabel")
        return [*given, *["target_type"] * (not is_labels), *self.also_dense]

    @property
    def size(self) -> int | str | None:
        """The ``shortlist``, unless another parameter rules it out."""
        return None if self.need_every_label else self.shortlist

    def for_wrapper(self, size: int | str | None, names: np.ndarray | None) -> "TargetOptions":
        """Return the options of an estimator that hands ``y`` on to one with these."""
        return TargetOptions(hierarchy=self.hierarchy, shortlist=size, names=names)

    def read(self, y: Any, classes: Any, *, has_cell_weights: bool) -> tuple[Head, Any]:
        """Return the head for a first ``y``, and ``y`` in that head's codes."""
        head: Head
        if self.names is not None:
            y = in_order(tags_to_matrix(y, self.names), self.names)
        try:
            if self.keeps_sparse(y, has_cell_weights=has_cell_weights):
                head, codes = SparseLabelHead.read(y)
            elif self.target_type == MixedHead.kind:
                head, codes = MixedHead.read(y, classes, self.target_types)
            else:
                head, codes = read_targets(y, self.target_type, classes)
        except NotALabelError as error:
            raise NotALabelError(
                f"{error} MultixClassifier and the Column Bundles also take fractions, with "
                "target_type='soft', and columns of classes, with "
                "target_type='multiclass-multioutput'. For numbers, use a regressor."
            ) from None
        if self.target_type == "auto" and classes is None:
            check_classes_are_meant(y, head)
        if self.names is not None and isinstance(head, LabelHead):
            head = replace(
                head, classes=np.arange(len(self.names)).astype(object), names=self.names
            )
            head.checked(codes)
        head, codes = self.applied(head, codes)
        head.check_learnable(codes)
        if self.as_lists and len(head.cut_columns) == 2:
            head = replace(head, classes=[np.arange(2)] * 2)
        return head, codes

    def read_later(self, head: Head, y: Any) -> tuple[Head, Any]:
        """Read more of ``y`` for a fitted head. The options may have changed since its fit."""
        if isinstance(head, LabelHead):
            head = replace(head, ancestors=None, recall=None)
        return self.applied(head, head.encode(y))

    def changed_since(self, head: Head, n_candidates: int | None) -> list[str]:
        """Return the parameters that a model with this head could not follow."""
        if n_candidates:
            return self.need_every_label + ["shortlist"] * (
                self.shortlist not in ("auto", n_candidates)
            )
        return ["target_type"] * (self.target_type not in ("auto", head.kind))

    def applied(self, head: Head, codes: Array) -> tuple[Head, Any]:
        """Return the head with its hierarchy or recall, and the codes that a hierarchy fills in."""
        if self.label_recall is None:
            if self.hierarchy is None:
                return head, codes
            return head.of_labels("hierarchy").with_hierarchy(self.hierarchy, codes)
        labels = head.of_labels("label_recall")
        if self.hierarchy is not None or head.kind == "soft":
            raise ValueError(
                "label_recall says that a 0 may be wrong, which neither a hierarchy nor soft "
                "labels allow. Leave one of them out."
            )
        recall = per_label("label_recall", self.label_recall, len(head.classes), head.names)
        if not ((recall > 0) & (recall <= 1)).all():
            raise ValueError(f"label_recall must be a share above 0 and up to 1; got {recall}.")
        return replace(labels, recall=recall), codes

    def grown(self, n_labels: int) -> "TargetOptions":
        """Return options in which a list with an entry a label gives added labels the median."""
        lists = {name: vars(self)[name] for name in ("label_weight", "label_recall")}
        # What is given by name stays so, and leaves the new labels out.
        lists = {k: v for k, v in lists.items() if np.ndim(v) == 1 and not is_keyed(v)}
        lists = {name: padded(values, n_labels) for name, values in lists.items()}
        return replace(self, **lists)

    def table(self, head: Head, codes: Array, weights: np.ndarray, owner: str) -> TargetTable:
        """Return the targets, with the weights of rows, cells and labels."""
        if self.label_weight is not None:
            by_label = per_label("label_weight", self.label_weight, codes.shape[1], head.names)
            weights = weights.reshape(codes.shape[0], -1) * by_label
        if weights.ndim == 1:
            return head.table(codes, weights)
        table = head.table(codes, np.ones(len(codes))).weighted(head.per_column(weights))
        if table.emphasis is not None and not self.weighs_cells:
            raise ValueError(
                f"This {owner} cannot weigh the cells of a row differently. Pass one "
                "weight per row, or use ColumnBundleClassifier or MultixClassifier."
            )
        return table

    def keeps_sparse(self, y: Any, *, has_cell_weights: bool = False) -> bool:
        """Return whether the model will score only some candidates of each row of this ``y``."""
        obstacles = self.need_every_label + ["sample_weight on cells"] * has_cell_weights
        if self.shortlist is None:
            return False
        if not obstacles:
            return self.shortlist != "auto" or is_extreme(y)
        if self.shortlist != "auto":
            raise ValueError(
                f"shortlist={self.shortlist} scores only some labels, but {obstacles[0]} needs "
                "them all. Leave it out, or set shortlist=None."
            )
        if sparse.issparse(y):
            way_out = "Leave that out, and a shortlist will keep y sparse."
            check_fits(dense_bytes(y), f"Scoring every label, as {obstacles[0]} asks,", way_out)
        return False


def padded(values: Any, n_labels: int) -> np.ndarray:
    """Return an entry for each of so many labels. Those that were added get the median."""
    return np.pad(np.asarray(values, dtype=float), (0, max(0, n_labels - len(values))), "median")
