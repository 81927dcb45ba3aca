"""What the ``target`` of ``datasets.load`` says about each cell."""

from typing import Any

import numpy as np
from narwhals.dependencies import is_into_dataframe
from scipy import sparse
from sklearn.utils import Bunch

from .._data.labels import UNKNOWN, cells_and_missing
from .._duck import is_pandas
from .._heads.soft import majority_vote
from .._sklearn import safe_indexing
from ..datasets._columns import loosely
from ..datasets._label_matrix import count, dense

# Kinds of target, and formats of file, as ``datasets.load`` spells them.
LABELS = ("multilabel", "soft")
CLASSES = ("multiclass", "multiclass-multioutput")
NUMBERS = ("continuous", "mixed")
TABLES = ("csv", "excel", "jsonl", "parquet")


def known_cells(target: Any) -> np.ndarray:
    """Return where a dense target is known. -1 may be a class, but it is no label."""
    if is_into_dataframe(target):
        return target.notna().to_numpy()
    if target.dtype.kind == "f":
        return ~np.isnan(target)
    if target.dtype == object:
        return ~cells_and_missing(target)[1]
    # Classes are int64, and labels have the smallest type that can number them.
    are_labels = target.dtype.kind == "i" and target.dtype != np.int64
    return target != (UNKNOWN if are_labels else None)


def known_rows(target: Any) -> np.ndarray:
    """Return which rows have a known cell."""
    if sparse.issparse(target):
        return count(target == UNKNOWN, axis=1) < target.shape[1]
    return count(known_cells(target).reshape(len(target), -1), axis=1) > 0


def keep_rows(dataset: Bunch, wanted: np.ndarray) -> None:
    """Leave only the samples that a mask selects."""
    for key in ("data", "target", "groups", "is_test", "sample_weight", "bag_ids"):
        if dataset.get(key) is not None:
            dataset[key] = safe_indexing(dataset[key], np.flatnonzero(wanted).tolist())


def first_rows(dataset: Bunch) -> Any:
    """Return an index of the file's rows, with the first of each sample that was merged."""
    samples = dataset.sample_of_row
    return np.s_[:] if samples is None else np.unique(samples, return_index=True)[1]


def lists_tags(dataset: Bunch) -> bool:
    """Return whether the file names each row's labels, so that a 0 only means not named."""
    options, column = dataset.options, dataset.options.get("labels")
    if options.get("tag_separator") or options["format"] in ("fasttext", "libsvm"):
        return True
    if options["format"] not in TABLES or not isinstance(column, str):
        return False
    # What is left is a prefix, one label's column, or a column of lists or of vectors.
    prefix, names = loosely(column).removesuffix("*"), dataset.label_names
    return isinstance(names, list) and not any(loosely(name).startswith(prefix) for name in names)


def certain_labels(dataset: Bunch) -> np.ndarray:
    """Return a dense matrix of 1, 0 and -1, in which a soft label's fraction is unknown."""
    Y = dense(dataset.target)
    if dataset.target_type not in LABELS and Y.dtype != np.int8:
        raise ValueError("The model predicts labels, but the file holds classes. See labels=.")
    return np.where((Y == 1) | (Y == 0), Y, UNKNOWN).astype(np.int8).reshape(len(Y), -1)


def majority_labels(dataset: Bunch) -> Any:
    """Return the labels as 1, 0 and -1, in which a soft label is 1 above one half."""
    Y = dataset.target
    if dataset.target_type == "soft":
        return majority_vote(Y)
    return Y if sparse.issparse(Y) else certain_labels(dataset)


def set_labels(dataset: Bunch, names: list[str]) -> None:
    """Give the labels these columns. A tag that the file lacks is absent; a column is unknown."""
    Y, places = dataset.target, {name: at for at, name in enumerate(dataset.label_names)}
    if dataset.target_type == "soft":
        lacking = np.full((len(Y), 1), np.nan)
    else:
        lacking = np.where(known_rows(Y) & lists_tags(dataset), 0, UNKNOWN).astype(Y.dtype)[:, None]
    Y = (
        sparse.hstack([Y, sparse.csr_matrix(lacking)], "csr")
        if sparse.issparse(Y)
        else np.hstack([Y, lacking])
    )
    dataset.target, dataset.label_names = Y[:, [places.get(name, -1) for name in names]], names


def columns_of(values: Any) -> list[np.ndarray]:
    """Return an array's or a mixed table's columns. Classes have 1 for yes and None for unknown."""
    if not is_into_dataframe(values):
        return [*dense(values).reshape(values.shape[0], -1).T]
    # A model that was fitted on a Polars table predicts one.
    frame = values if is_pandas(values) else values.to_pandas()
    return [c.to_numpy() if c.dtype.kind == "f" else _classes(c) for _, c in frame.items()]


def _classes(column: Any) -> np.ndarray:
    cells = column.astype(object).where(column.notna(), None).tolist()
    return np.array([int(c) if isinstance(c, bool | np.bool_) else c for c in cells], dtype=object)
