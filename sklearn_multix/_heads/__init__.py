"""One head for each kind of target. A new kind is a new file here, and a line in ``HEADS``."""

from typing import Any

import numpy as np

from .._data.labels import NotALabelError, cells_and_missing
from .._duck import shape_of
from .base import Head
from .classes import ClassHead
from .labels import LabelHead
from .mixed import MixedHead
from .numbers import NumberHead
from .outputs import OutputsHead
from .soft import SoftHead
from .sparse import SparseLabelHead

__all__ = [
    "HEADS",
    "TARGET_TYPES",
    "Head",
    "LabelHead",
    "MixedHead",
    "NumberHead",
    "OutputsHead",
    "SoftHead",
    "SparseLabelHead",
    "check_classes_are_meant",
    "read_targets",
]

_CLASSIFYING = (LabelHead, SoftHead, ClassHead, OutputsHead)
HEADS: dict[str, type[Head]] = {head.kind: head for head in (*_CLASSIFYING, NumberHead, MixedHead)}
TARGET_TYPES = {"auto", *(head.kind for head in _CLASSIFYING)}


def check_classes_are_meant(y: Any, head: Head) -> None:
    """Refuse an undeclared 1-d ``y`` of 1, 0 and -1, which may be one label with unknown cells."""
    is_declared = str(getattr(y, "dtype", "")).lower().startswith(("categor", "enum"))
    if isinstance(head, ClassHead) and head.classes.tolist() == [-1, 0, 1] and not is_declared:
        raise ValueError(
            "y is one column of 1, 0 and -1, which is ambiguous. If -1 means unknown, pass it as "
            "a label matrix: np.reshape(y, (-1, 1)). If it is a third class, pass y + 1 or a "
            "category type, or set target_type='multiclass' where the estimator has it."
        )


def read_targets(y: Any, kind: str = "auto", classes: Any = None) -> tuple[Head, np.ndarray]:
    """Return the head that suits ``y``, and ``y`` in that head's codes."""
    if kind != "auto":
        return HEADS[kind].read(y, classes)
    shape = y.shape if len(shape_of(y)) > 1 else cells_and_missing(y)[0].shape
    if len(shape) > 1:
        try:
            return LabelHead.read(y)
        except NotALabelError:
            # One column of class values is scikit-learn's column vector, not a label matrix.
            if shape[1] != 1:
                raise
    return ClassHead.read(y, classes)
