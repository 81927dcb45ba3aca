"""What the ``target`` of ``datasets.load`` says about each cell."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._data.labels import UNKNOWN
from .._data.targets import MULTILABEL
from ..datasets._columns import loosely
from ..datasets._label_matrix import dense
from ..metrics._kinds import SOFT
from ._files import TABLES, known_rows


def lists_tags(dataset: Bunch) -> bool:
    """Whether the file names each row's labels, so that a 0 only means not named."""
    options, column = dataset.options, dataset.options.get("labels")
    if options.get("tag_separator") or options["format"] in ("fasttext", "libsvm"):
        return True
    if options["format"] not in TABLES or not isinstance(column, str):
        return False
    # What is left is a prefix, one label's column, or a column of lists or of vectors.
    prefix, names = loosely(column).removesuffix("*"), dataset.label_names
    return isinstance(names, list) and not any(loosely(name).startswith(prefix) for name in names)


def certain_labels(dataset: Bunch) -> np.ndarray:
    """A dense matrix of 1, 0 and -1, in which a soft label's fraction is unknown."""
    Y = dense(dataset.target)
    if dataset.target_type not in (MULTILABEL, SOFT) and Y.dtype != np.int8:
        raise ValueError("The model predicts labels, but the file holds classes. See labels=.")
    return np.where((Y == 1) | (Y == 0), Y, UNKNOWN).astype(np.int8).reshape(len(Y), -1)


def with_labels(dataset: Bunch, names: list[Any]) -> Any:
    """The label matrix with these columns. A tag that it lacks is absent; a column, unknown."""
    Y, places = dataset.target, {name: at for at, name in enumerate(dataset.label_names)}
    columns = [places.get(name, Y.shape[1]) for name in names]
    if dataset.target_type == SOFT:
        return np.column_stack([Y, np.full(len(Y), np.nan)])[:, columns]
    is_absent = known_rows(Y) & lists_tags(dataset)
    lacking = np.where(is_absent, 0, UNKNOWN).astype(Y.dtype)[:, None]
    if sparse.issparse(Y):
        return sparse.hstack([Y, sparse.csr_matrix(lacking)], "csr")[:, columns]
    return np.hstack([Y, lacking])[:, columns]


def cells_of(column: Any) -> np.ndarray:
    """A mixed table's column of classes, with yes and no as 1 and 0, and None for unknown."""
    cells = column.astype(object).where(column.notna(), None).tolist()
    return np.array([int(c) if isinstance(c, bool | np.bool_) else c for c in cells], dtype=object)


def as_pandas(frame: Any) -> Any:
    """A model that was fitted on a Polars table predicts one."""
    return frame.to_pandas() if hasattr(frame, "to_pandas") else frame
