"""What a kind of target must say about itself."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from .._data.hierarchy import Hierarchy
from .._data.labels import in_order, unknown_cells
from .._data.mapped import is_mapped, rowwise
from .._data.matrices import Array
from .._data.targets import TargetTable
from .._memory import check_fits

if TYPE_CHECKING:
    from torch import Tensor

    from .labels import LabelHead

# The targets of a cell as they are made, or with one learner's score for it.
_BYTES_A_CELL = 12


@dataclass(frozen=True, eq=False, repr=False)
class Head(ABC):
    """The path from a user's ``y`` to columns of scores, and from scores back to predictions.

    In between, ``y`` is *codes* of shape (n, outputs): integers with -1 for unknown, or floats
    with NaN. ``classes`` and ``names`` are the estimator's ``classes_`` and ``label_names_``.
    A subclass is ``stored``, so its further fields are plain values.
    """

    classes: Any
    names: np.ndarray | None = None

    kind: ClassVar[str]
    # Whether the labels are too many to hold densely, so that each row has only some candidates.
    is_sparse: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def read(cls, y: Any, classes: Any = None) -> tuple["Head", np.ndarray]:
        """Return a head for ``y``, and ``y`` in its codes."""

    def measured(self, codes: np.ndarray, weights: np.ndarray) -> "Head":
        """Return the head with whatever it learns from the first training rows."""
        return self

    @property
    def n_implied(self) -> int:
        """The leading columns that need no model: of two classes, the first."""
        return int(self.cut_columns[:1].sum())

    @property
    def hierarchy(self) -> Hierarchy | None:
        """The ``Hierarchy`` of a label matrix that has one."""
        return None

    @property
    def is_number(self) -> np.ndarray | np.bool_:
        """Which columns are numbers rather than probabilities: one boolean, or one each."""
        return np.False_

    @property
    def n_columns(self) -> int:
        return sum(self.class_counts) or len(self.classes)

    @property
    def number_columns(self) -> np.ndarray:
        """``is_number``, with a flag for each column."""
        return np.broadcast_to(self.is_number, self.n_columns)

    @property
    @abstractmethod
    def class_counts(self) -> list[int]:
        """The width of each softmax among the columns."""

    @property
    @abstractmethod
    def cut_columns(self) -> np.ndarray:
        """The columns that a threshold decides."""

    @abstractmethod
    def columns(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the true value of each column of scores, and where it is known."""

    def table(self, codes: np.ndarray, weights: np.ndarray) -> TargetTable:
        if self.class_counts and not is_mapped(codes):
            check_fits(
                _BYTES_A_CELL * len(codes) * sum(self.class_counts),
                f"Scoring {sum(self.class_counts):,} classes for each of {len(codes):,} rows",
                "Merge or drop the rare classes, or give y as a sparse label matrix.",
            )
        values, observed = rowwise(self.columns, codes, cells=sum(self.class_counts))
        return TargetTable(values, observed, weights)

    def per_column(self, outputs: Array) -> Array:
        """Repeat an entry of each output, on the last axis, for each of that output's columns."""
        counts = self.class_counts
        return outputs[..., np.repeat(np.arange(len(counts)), counts)] if counts else outputs

    @abstractmethod
    def inverse_transform(self, targets: TargetTable) -> np.ndarray:
        """Return the user's ``y`` for these columns."""

    def cell_classes(self) -> tuple[np.ndarray, Any]:
        """Return the class that a 0 and a 1 weigh as in each column, and the number of classes."""
        raise NotImplementedError

    @abstractmethod
    def loss(self, logits: "Tensor", values: "Tensor", weights: "Tensor") -> "Tensor":
        """Return each row's negative log-likelihood. The arguments are torch tensors."""

    @abstractmethod
    def link(self, weights: np.ndarray) -> np.ndarray:
        """Return each column's logit, from the (2, columns) weights of negatives and positives."""

    @abstractmethod
    def inverse_link(self, logits: Array) -> Array:
        """Turn logits into probabilities, or into standardised numbers."""

    def normalise(self, probabilities: Array) -> Array:
        """Make the probabilities of classes that were learned apart add up to one."""
        return probabilities

    def adjust(self, scores: Array) -> Array:
        """Turn a learner's estimate of the recorded ``y`` into an estimate of the truth."""
        return scores

    def expected_positives(self, targets: TargetTable) -> np.ndarray | None:
        """Return how many true positives each cell stands for, or None if that is its 0 or 1."""
        return None

    @abstractmethod
    def decide(self, scores: np.ndarray, thresholds: np.ndarray | None) -> np.ndarray:
        """Turn scores into the result of ``predict``."""

    def format_proba(self, probabilities: np.ndarray) -> Any:
        """Turn a matrix of probabilities into the result of ``predict_proba``."""
        return probabilities

    def constant(self, counts: np.ndarray) -> np.ndarray:
        """Return which columns always get their prior, given ``TargetTable.counts``."""
        return np.zeros(counts.shape[1], dtype=bool)

    def truncated(self, n_columns: int) -> "Head":
        """Return the head of a learner that was fitted before further columns were added."""
        return self

    def of_labels(self, need: str) -> "LabelHead":
        """Return this head if its target is a label matrix.

        Otherwise, say that ``need`` needs one.
        """
        raise ValueError(
            f"{need} needs a label matrix, but y was read as {self.kind!r}. Leave it out, or give "
            "y a column of 1 and 0 for each label."
        )

    def encode(self, y: Any) -> np.ndarray:
        """Return the codes of a later ``y``, which must agree with the first."""
        return self.read(in_order(y, self.names), self.classes)[1]

    def encode_held_out(self, y: Any) -> np.ndarray:
        """Return the codes of a ``y_val``, which is refused wherever ``fit`` would refuse it as
        ``y``.
        """
        return self.encode(y)

    def score(self, y: Any, predicted: Any, weights: np.ndarray) -> float:
        """Return the share of rows whose observed cells are all right."""
        truth, unknown = self._comparable(y)
        if truth.shape != predicted.shape:
            raise ValueError(f"y has shape {truth.shape}, but the predictions {predicted.shape}.")
        scored = ~unknown.all(axis=1)
        if not scored.any():
            raise ValueError("Every cell of y is unknown, so there is nothing to score.")
        right = (np.where(unknown, predicted, truth) == predicted).all(axis=1)
        return float(np.average(right[scored], weights=weights[scored]))

    def _comparable(self, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return ``y`` in the form that ``predict`` gives, and where it is unknown."""
        codes = self.encode(y)
        return codes, unknown_cells(codes)

    def check_learnable(self, codes: np.ndarray) -> None:
        """Raise if nothing is observed, and warn of what can only get a constant."""
        self._check_observed(~rowwise(unknown_cells, codes).all(axis=0))

    def _check_observed(self, observed: np.ndarray) -> None:
        if not observed.any():
            raise ValueError("Every cell of y is unknown, so there is nothing to learn from.")
        if not observed.all():
            columns = np.flatnonzero(~observed)
            names = (columns if self.names is None else self.names[columns]).tolist()
            warnings.warn(
                f"{len(names)} label(s) are never observed and get a constant "
                f"{'0' if self.is_number.all() else 'probability'}: {names[:10]}",
                stacklevel=4,
            )

    def for_transformers(self, codes: np.ndarray) -> np.ndarray:
        """Return a ``y`` for supervised transformers, which would take unknown for a class.

        An unknown cell gets a draw from its column's known ones, which favours no feature.
        """
        filled, rng = codes.copy(), np.random.default_rng(0)
        for column in filled.T:
            unknown = unknown_cells(column)
            column[unknown] = 0 if unknown.all() else rng.choice(column[~unknown], unknown.sum())
        return filled
