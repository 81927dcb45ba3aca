"""A label matrix: one sigmoid per label."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from .._data.hierarchy import Hierarchy, rank_labels
from .._data.labels import (
    UNKNOWN,
    Labels,
    ambiguous_signs,
    as_label_matrix,
    check_signs,
    in_order,
    label_names,
    lacks_zeros,
    places_among,
    read_label_subset,
    unknown_cells,
)
from .._data.lists import read_lists, tags_to_matrix
from .._data.matrices import Array, as_dense
from .._data.targets import MULTILABEL, TargetTable
from .._duck import is_frame
from .._stored import stored
from .base import Head


@stored("label_head")
class LabelHead(Head):
    """The head of a label matrix.

    ``ancestors`` are a hierarchy's. ``recall`` is the share of each label's 1s on record.
    """

    ancestors: sparse.csr_array | None = None
    recall: np.ndarray | None = None

    kind = MULTILABEL

    @classmethod
    def read(cls, y: Any, classes: Any = None) -> tuple[Head, np.ndarray]:
        codes = as_label_matrix(y) if classes is None else read_label_subset(y)
        if codes.shape[1] == 0:
            raise ValueError("The label matrix has no columns.")
        # Integer classes would make scikit-learn's scorers read one or two labels as binary.
        return cls(np.arange(codes.shape[1]).astype(object), label_names(y)), codes

    def encode(self, y: Any) -> np.ndarray:
        return check_signs(self._encode_all(y))

    def encode_held_out(self, y: Any) -> np.ndarray:
        codes = self.encode(y)
        self._check_has_zeros(codes)
        return codes

    def _encode_all(self, y: Any) -> np.ndarray:
        return self.filled(self.checked(self.read(self._matched(y), self.classes)[1]))

    def _matched(self, y: Any) -> Any:
        """Give a data frame or lists of tags this head's columns. Unnamed ones are numbered."""
        lists = read_lists(y, self.names)
        if lists is None:
            return in_order(y, self.names)
        if self.names is None and lists.names is not None:
            positions = range(len(self.classes))
            if not set(lists.names) <= set(positions):
                raise ValueError(
                    "y holds lists of tags, but the model's labels have no names to match them "
                    "to. Pass a label matrix with the columns of the fit."
                )
            return tags_to_matrix(y, positions)
        return lists.cells

    def checked(self, codes: Array) -> Any:
        if codes.shape[1] != len(self.classes):
            raise ValueError(
                f"y has {codes.shape[1]} labels (shape {codes.shape}), but the model has "
                f"{len(self.classes)}."
            )
        return codes

    def truncated(self, n_columns: int) -> Head:
        if n_columns == len(self.classes):
            return self
        names, recall = (p if p is None else p[:n_columns] for p in (self.names, self.recall))
        return type(self)(self.classes[:n_columns], names, recall=recall)

    def of_labels(self, need: str) -> "LabelHead":
        return self

    def with_hierarchy(self, mapping: Any, codes: np.ndarray) -> tuple[Head, np.ndarray]:
        """Return the head with a user's hierarchy, and the codes with the cells that it implies."""
        hierarchy = Hierarchy.read(mapping, len(self.classes), self.names)
        head = replace(self, ancestors=hierarchy.ancestors)
        return head, head.filled(codes)

    def encode_known(self, known: Any) -> np.ndarray:
        """Read ``known`` as a label matrix, even if the model learned soft labels."""
        return LabelHead(self.classes, self.names, self.ancestors).encode_some(known)

    def with_labels_of(self, y: Any, *, needs_examples: bool) -> tuple["LabelHead", Any]:
        """Return the head with any new labels of ``y`` after its own, and ``y`` in its columns.

        A data frame may hold any of the labels, in any order. A hierarchy is left off.
        """
        given, head = label_names(y), replace(self, ancestors=None, recall=None)
        if self.names is None or given is None:
            codes = self.read(y, self.classes)[1]
            if codes.shape[1] != len(self.classes):
                raise ValueError(
                    f"y has {codes.shape[1]} labels and the model {len(self.classes)}. Labels are "
                    "added by name, so both this y and that of the fit must be data frames."
                )
            return head, codes
        new = _new_names(list(self.names), list(given))
        names = np.array([*self.names, *new], dtype=object)
        head = replace(head, classes=np.arange(len(names)).astype(object), names=names)
        codes = check_signs(head.encode_some(y))
        for name, column in zip(new, as_dense(codes[:, len(self.names) :]).T, strict=True):
            known = column[~unknown_cells(column)]
            has_positives, has_negatives = (known > 0).any(), (known < 1).any()
            if not (has_negatives if has_positives else not needs_examples):
                raise ValueError(
                    f"The new label {name!r} needs rows that have it and rows that do not."
                )
        return head, codes

    def encode_some(self, y: Any) -> np.ndarray:
        if self.names is None or not is_frame(y):
            return self._encode_all(y)
        columns = places_among(y, self.names)
        return self._widened(self.read(y, self.classes)[1], columns)

    def _widened(self, cells: Any, columns: list[int]) -> Any:
        """Return codes that hold ``cells`` in these columns, and are unknown elsewhere."""
        unknown = np.nan if cells.dtype.kind == "f" else UNKNOWN
        codes = np.full_like(cells, unknown, shape=(len(cells), len(self.classes)))
        codes[:, columns] = cells
        return self.filled(codes)

    def filled(self, codes: np.ndarray) -> np.ndarray:
        """Fill the unknown cells that the hierarchy implies."""
        return codes if self.hierarchy is None else self.hierarchy.fill(codes)

    @property
    def hierarchy(self) -> Hierarchy | None:
        return None if self.ancestors is None else Hierarchy(self.ancestors, self.names)

    @property
    def class_counts(self) -> list[int]:
        return []

    @property
    def cut_columns(self) -> np.ndarray:
        return np.arange(len(self.classes))

    def columns(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return Labels.from_matrix(codes)

    def inverse_transform(self, targets: TargetTable) -> np.ndarray:
        return targets.matrix

    def cell_classes(self) -> tuple[np.ndarray, Any]:
        return np.tile([[0], [1]], len(self.classes)), 2

    def loss(self, logits: Any, values: Any, weights: Any) -> Any:
        from ..nn import label_cross_entropy  # Only a network should pay for importing torch.

        if self.recall is not None:
            # The log-odds of recall * sigmoid(logits).
            recall = logits.new_tensor(self.recall)
            logits = recall.log() - (-logits).logaddexp((1 - recall).clamp(min=1e-30).log())
        return label_cross_entropy(logits, values, weights)

    def link(self, weights: np.ndarray) -> np.ndarray:
        return np.log(weights[1] / weights[0])

    def inverse_link(self, logits: np.ndarray) -> np.ndarray:
        return expit(logits) if self.recall is None else self.recall * expit(logits)

    def adjust(self, scores: Array) -> Array:
        if self.recall is not None:
            # Those that would pass 1 stay just below it, in their order.
            scores = np.minimum(scores / self.recall, 1 - 1e-6 * (1 - scores) - 1e-12)
        return scores if self.hierarchy is None else self.hierarchy.make_consistent(scores)

    def expected_positives(self, targets: TargetTable) -> np.ndarray | None:
        if self.recall is not None:
            return targets.values / self.recall.astype(np.float32)
        return None if targets.is_boolean else targets.values

    def decide(self, scores: Array, thresholds: Array) -> Array:
        chosen = scores > thresholds
        if self.hierarchy is not None:
            chosen = self.hierarchy.min_above(chosen)
        return chosen.astype(np.int64)

    def ranked(self, scores: Array, count: int) -> Array:
        """Return each row's ``count`` best labels in order. A parent precedes its children."""
        return rank_labels(scores, count, self.hierarchy and self.hierarchy.depths)

    def format_proba(self, probabilities: np.ndarray) -> Any:
        # As in scikit-learn's forests, a list of classes goes with a list of probabilities.
        if isinstance(self.classes, list):
            return [np.column_stack([1 - column, column]) for column in probabilities.T]
        return probabilities

    def constant(self, counts: np.ndarray) -> np.ndarray:
        return counts.min(axis=0) == 0

    def check_learnable(self, codes: np.ndarray) -> None:
        super().check_learnable(codes)
        self._check_has_zeros(codes)

    def _check_has_zeros(self, codes: Array) -> None:
        """Refuse labels without any 0, for which predicting every label would never be wrong."""
        if lacks_zeros(codes) and codes.shape[0]:
            raise ambiguous_signs()


def _new_names(old: list[Any], given: list[Any]) -> list[Any]:
    spellings = {str(name).strip().casefold(): name for name in old}
    known = set(old)
    new = [name for name in given if name not in known]
    for name in new:
        if (twin := spellings.get(str(name).strip().casefold())) is not None:
            raise ValueError(
                f"y has the label {name!r}, and the model has {twin!r}. Spell it the same, or give "
                "a new label a name that differs by more than case or spaces."
            )
    return new
