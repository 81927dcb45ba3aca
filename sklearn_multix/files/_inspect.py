"""The reasons for a file's predictions, and its unknown cells that are most worth checking."""

import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from ..datasets._columns import find_columns
from ..inspection import Explanation, explain, next_to_label
from ._core import outermost_own
from ._csv import Table, joined
from ._model import FileModel
from ._schema import PathLike
from ._targets import LABELS, majority_labels

_REASON = ("label", "prediction", "baseline", "part", "contribution")
# An explanation holds a number for every part and label.
_ROWS_AT_ONCE = 20


def explain_file(
    model: FileModel,
    path: PathLike,
    *,
    outputs: Sequence[str] = (),
    by: str = "auto",
    top_k: int = 5,
    background: PathLike | None = None,
    **options: Any,
) -> Iterator[Table]:
    """List the words, features, instances or views behind each prediction for a file.

    Parameters
    ----------
    model : FileModel
        A model of this package.
    path : str or path
        The file, which is read as the model's training file was.
    outputs : list of str, default=()
        The labels, classes or numbers to explain. By default those that are predicted or left to
        review, or else the likeliest.
    by : {"auto", "feature", "instance", "view"}, default="auto"
        As in :func:`~sklearn_multix.inspection.explain`.
    top_k : int, default=5
        The most parts to list for each output.
    background : str or path, default=None
        A file of ordinary rows, in place of the model's summary of its training rows.
    **options
        Keywords of :meth:`Schema.read`, such as ``keep``.

    Yields
    ------
    dict of str to sequence
        For a few rows at a time: ``row`` (from 1), the bag's id or the kept columns; and
        ``label``, ``prediction``, ``baseline``, ``part`` and ``contribution``.
    """
    if outermost_own(model.model) is None:
        raise ValueError(f"Only this package's models can be explained, and {model.name} is none.")
    dataset = model.schema.read(path, **options, labels=[])
    ordinary = (
        background and model.schema.read(background, **options | {"keep": ()}, labels=[]).data
    )
    n_samples = len(dataset.data) if isinstance(dataset.data, list) else dataset.data.shape[0]
    for start in range(0, n_samples, _ROWS_AT_ONCE):
        X, rows, reasons = dataset.data[start : start + _ROWS_AT_ONCE], [], []
        found = explain(model.model, X, by=by, background=ordinary)
        names, chosen = _predicted_outputs(model, X, found)
        for row, (why, columns) in enumerate(zip(found, chosen, strict=True), start):
            for at in find_columns(names, outputs, "outputs=") or columns:
                for part, share in why.top(why.label_names[at], top_k) or [("", 0.0)]:
                    rows.append(row)
                    about = names[at], why.prediction[at], why.baseline[at]
                    reasons.append((*about, _part(part, by), share))
        table = dict(zip(_REASON, zip(*reasons, strict=True), strict=True))
        yield joined(_ids(dataset, rows), table)


def next_to_label_in_file(
    model: FileModel, path: PathLike, *, top_k: int = 100, **options: Any
) -> Table:
    """Rank a file's unknown cells, as :func:`~sklearn_multix.inspection.next_to_label` does.

    Parameters
    ----------
    model : FileModel
        A model of labels.
    path : str or path
        The file, which is read as the model's training file was.
    top_k : int, default=100
        The most cells to list.
    **options
        Keywords of :meth:`Schema.read`, such as ``keep``. ``labels=[]`` ranks every cell.

    Returns
    -------
    dict of str to sequence
        ``row`` (from 1), the bag's id or the kept columns; and ``label``, ``probability`` and
        ``priority``.
    """
    if (kind := model.schema.target_type) not in (*LABELS, None):
        raise ValueError(
            f"Only labels can be ranked, but the model's target is {kind}. A fit reads classes as "
            "labels with tag_separator='|', and labels=['NAME',] reads one column as a label."
        )
    with warnings.catch_warnings():
        # Rows that nobody has labelled yet are the usual input.
        warnings.filterwarnings("ignore", ".* lacks the labels ")
        dataset = model.schema.read(path, **options)
    Y = None if dataset.target is None else majority_labels(dataset)
    cells = next_to_label(model.model, dataset.data, Y, top_k=top_k)
    if not len(cells.row):
        raise ValueError(
            f"Every label in {path} is known. Blank those to check and pass blank='unknown', or "
            "rank them all with labels=[]."
        )
    labels = np.array(model.schema.label_names(len(model.classes[0])))[cells.column].tolist()
    table = {"label": labels, "probability": cells.probability, "priority": cells.priority}
    return joined(_ids(dataset, cells.row), table)


def _ids(dataset: Bunch, rows: Sequence[int]) -> Table:
    """Name these samples by a bag's id, by the kept columns, or else by their numbers from 1."""
    ids = {name: [column[row] for row in rows] for name, column in dataset.ids.items()}
    return ids or {"row": [row + 1 for row in rows]}


def _predicted_outputs(model: FileModel, X: Any, found: list[Explanation]) -> tuple[list[str], Any]:
    """Return the names of the model's outputs, and for each sample the places of the predicted."""
    kind, names = model.schema.target_type, [*map(str, found[0].label_names)]
    chances = np.array([why.prediction for why in found])
    if kind == "continuous":
        return model.schema.label_names(len(names)), [range(len(names))] * len(found)
    if kind in LABELS:
        # A label that is left to review needs its reasons most.
        pairs = zip(model.predict(X) != 0, chances.argmax(axis=1), strict=True)
        chosen = [on.nonzero()[-1] if on.sum() else [best] for on, best in pairs]
        return model.schema.label_names(len(names)), chosen
    if kind == "multiclass":
        predicted = map(str, model.predict(X).tolist())
        return names, [[names.index(name) if name in names else 1] for name in predicted]
    start, best = 0, []
    for name, classes in zip(model.schema.label_names(len(names)), model.classes, strict=False):
        own = start + np.arange(1 if classes is None else len(classes))
        start += len(own)
        if kind == "mixed" and classes is not None and classes.tolist() == [0, 1]:
            names[own[1]], own = name, own[1:]
        best.append(own[chances[:, own].argmax(axis=1)])
    return names, np.column_stack(best).tolist()


def _part(name: Any, by: str) -> Any:
    """Count instances from 1, as rows are, and drop the name of the step that prepared a column."""
    if by == "instance":
        return name + 1 if isinstance(name, int) else name
    return re.sub("^(numbers|categories)__", "", str(name))
