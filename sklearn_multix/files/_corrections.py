"""The sheet of suspect labels that a review writes, and the decisions that a person adds to it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._data.labels import UNKNOWN
from ..datasets import load
from ..datasets._columns import loosely
from ..model_selection._seen import row_hashes
from ._csv import Table
from ._targets import CLASSES, LABELS, known_cells

_COLUMNS = ["row", "label", "recorded", "suggested", "decision", "fingerprint"]
_CHOICES = "accept, reject, unknown, or the right value"


class Correction(NamedTuple):
    """A line of the sheet, as it is written."""

    row: str
    label: str
    recorded: str
    suggested: str
    decision: str
    fingerprint: str


def as_sheet(suspects: Table, dataset: Bunch) -> Table:
    """Add a column for the decision, and one that recognises each row if the file is reordered."""
    marks = _fingerprints(dataset)[np.array(suspects["row"], dtype=int) - 1].tolist()
    table = suspects | {"doubt": np.round(suspects["doubt"], 3), "decision": [""] * len(marks)}
    if not any(suspects["text"]):
        del table["text"]
    return table | {"fingerprint": marks}


def read_decisions(path: str | Path) -> list[Correction]:
    """Return the lines that have a decision."""
    # A review that finds no suspect writes only the header, which is no table to load.
    if re.fullmatch(rb"[^\r\n]*decision,fingerprint\s*", Path(path).expanduser().read_bytes()):
        return []
    table = load(path, [], features=_COLUMNS, text=_COLUMNS, header=1, decimal=".").data
    lines = (Correction(*cells) for cells in table.itertuples(index=False))
    return [line for line in lines if line.decision]


def apply_corrections(dataset: Bunch, path: str | Path) -> int:
    """Change the dataset's target as the sheet decides, and return how many cells that changed."""
    if dataset.target_type not in LABELS and not _has_one_class_column(dataset):
        raise ValueError("corrections= is for labels or one column of classes.")
    marks, changes = _fingerprints(dataset), dict[tuple[int, int], Any]()
    for line in read_decisions(path):
        try:
            cell = _find_row(line, marks), _find_label(line, dataset)
            for value in _decided(line, dataset):
                if changes.setdefault(cell, value) != value:
                    raise ValueError("Another line decides otherwise for it. Keep one of the two.")
        except ValueError as error:
            raise ValueError(f"{path}, row {line.row}, {line.label!r}: {error}") from None
    Y = dataset.target
    if dataset.target_type in LABELS:
        Y = sparse.lil_matrix(Y) if sparse.issparse(Y) else Y.copy()
    else:
        # One column that may hold blanks, which a training file then leaves out.
        Y, dataset.target_type = Y.reshape(-1, 1).astype(object), "multiclass-multioutput"
    n_changed = sum(Y[cell] != value for cell, value in changes.items())
    for cell, value in changes.items():
        Y[cell] = value
    dataset.target = Y.tocsr() if sparse.issparse(Y) else Y
    return int(n_changed)


def _has_one_class_column(dataset: Bunch) -> bool:
    return dataset.target_type in CLASSES and len(dataset.label_names) == 1


def _fingerprints(dataset: Bunch) -> np.ndarray:
    """Hash each row. A leading letter keeps a spreadsheet from reading the hash as a number."""
    return np.char.mod("r%08x", row_hashes(dataset.data))


def _find_row(line: Correction, marks: np.ndarray) -> int:
    row = int(line.row) - 1 if line.row.isdecimal() else -1
    if 0 <= row < len(marks) and line.fingerprint in ("", marks[row]):
        return row
    if len(rows := np.flatnonzero(marks == line.fingerprint)) == 1:
        return int(rows[0])
    raise ValueError(
        "The data file has no such row, or its features have changed since the review. Read the "
        "same file with the same options, or remove this line."
    )


def _find_label(line: Correction, dataset: Bunch) -> int:
    names = [str(name) for name in dataset.label_names]
    for name in _spellings(line.label):
        if name in names:
            return names.index(name)
    raise ValueError("The data file has no such label. Correct its name, or remove this line.")


def _spellings(cell: str) -> list[str]:
    """Return a cell with and without the apostrophe that keeps it from being a formula."""
    return [cell, cell.removeprefix("'")]


def _decided(line: Correction, dataset: Bunch) -> Iterator[Any]:
    """Yield the cell's new value, unless the decision is to leave it."""
    word, are_labels = loosely(line.decision), dataset.target_type in LABELS
    values: dict[str, Any] = {"1": 1, "0": 0}
    if not are_labels:
        values = {str(name): name for name in dataset.target[known_cells(dataset.target)].tolist()}
    wanted = line.suggested if word == "accept" else line.decision
    if word in ("unknown", "?"):
        yield {"soft": np.nan, "multilabel": UNKNOWN}.get(dataset.target_type)
    elif word != "reject":
        if not (found := [values[name] for name in _spellings(wanted) if name in values]):
            known = ", ".join(list(values)[:10])
            raise ValueError(f"The decision is {line.decision!r}. Write {_CHOICES} ({known}).")
        yield found[0]
