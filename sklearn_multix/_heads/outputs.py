"""Several columns of classes: one softmax each."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from .._data.bags import offsets_of
from .._data.labels import UNKNOWN, cells_and_missing, in_order, label_names
from .._data.matrices import Array, reduce_runs
from .._data.targets import MULTIOUTPUT, TargetTable
from .._stored import stored
from .base import Head


@stored("outputs_head")
class OutputsHead(Head):
    kind = MULTIOUTPUT

    @classmethod
    def read(cls, y: Any, classes: Any = None) -> tuple[Head, np.ndarray]:
        cells, missing = cells_and_missing(y)
        if cells.ndim != 2 or (classes is not None and cells.shape[1] != len(classes)):
            width = "n_outputs" if classes is None else len(classes)
            raise ValueError(
                f"target_type={cls.kind!r} needs y of shape (n_rows, {width}); got {cells.shape}."
            )
        codes, found = np.full(cells.shape, UNKNOWN), []
        for output, known in enumerate(~missing.T):
            if classes is None and not known.any():
                raise ValueError(
                    f"Output {output} is never observed, so it has no classes: drop it."
                )
            # A list drops the object dtype that the unknown cells forced on the column.
            column = np.array(cells[known, output].tolist())
            codes[known, output], values = encode_column(
                column, None if classes is None else classes[output]
            )
            found.append(values)
        return cls(found, label_names(y)), codes

    @property
    def class_counts(self) -> list[int]:
        return [len(values) for values in self.classes]

    @property
    def cut_columns(self) -> np.ndarray:
        return np.arange(0)

    def columns(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        codes = self.per_column(codes)
        positions = np.concatenate([np.arange(count) for count in self.class_counts])
        return codes == positions, codes != UNKNOWN

    def inverse_transform(self, targets: TargetTable) -> np.ndarray:
        y = self.decide(targets.values, None)
        unknown = ~targets.observed[:, np.cumsum(self.class_counts) - 1]
        return np.where(unknown.reshape(y.shape), np.array(None), y) if unknown.any() else y

    def cell_classes(self) -> tuple[np.ndarray, Any]:
        classes = np.hstack(self.classes, dtype=object)
        return np.tile(classes, (2, 1)), np.repeat(self.class_counts, self.class_counts)

    def loss(self, logits: Any, values: Any, weights: Any) -> Any:
        from ..nn import class_cross_entropy  # Only a network should pay for importing torch.

        return class_cross_entropy(logits, values, weights, self.class_counts)

    def link(self, weights: np.ndarray) -> np.ndarray:
        return np.log(weights[1])

    def inverse_link(self, logits: Array) -> Array:
        return self.normalise(np.exp(logits - self._over_outputs(logits, np.maximum)))

    def normalise(self, probabilities: Array) -> Array:
        # Every class's own model may say 0, as trees do.
        probabilities = probabilities + np.finfo(probabilities.dtype).tiny
        return probabilities / self._over_outputs(probabilities, np.add)

    def _over_outputs(self, values: Array, function: np.ufunc) -> Array:
        return self.per_column(reduce_runs(values, function, offsets_of(self.class_counts)))

    def decide(self, scores: np.ndarray, thresholds: np.ndarray | None) -> np.ndarray:
        outputs = zip(self.classes, self._split(scores), strict=True)
        columns = [values[output.argmax(axis=1)] for values, output in outputs]
        # Stacking strings beside numbers would turn the numbers into strings.
        if len({column.dtype.kind in "US" for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return np.column_stack(columns)

    def format_proba(self, probabilities: np.ndarray) -> Any:
        return self._split(probabilities)

    def _comparable(self, y: Any) -> tuple[np.ndarray, np.ndarray]:
        # A class that the model never saw is a wrong answer, not an error.
        return cells_and_missing(in_order(y, self.names))

    def _split(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum(self.class_counts)[:-1], axis=1)


def encode_column(column: np.ndarray, classes: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each value's position among the sorted classes, and those classes."""
    if column.dtype.kind == "f" and np.isinf(column).any():
        raise ValueError("Input y contains infinity, which is no class.")
    check_classification_targets(column)
    classes = np.unique(column if classes is None else classes)
    unseen = column[~np.isin(column, classes)]
    if len(unseen):
        raise ValueError(
            f"y holds the class {unseen[:1].tolist()[0]!r}, which is not among the classes of "
            f"this model: {classes.tolist()}."
        )
    return np.searchsorted(classes, column), classes
