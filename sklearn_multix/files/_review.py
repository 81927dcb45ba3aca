"""Reviewing a model's mistakes on a labelled file."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._data.labels import with_names
from ..inspection import Review, review
from ..inspection._judging import MOST_SEEN
from ..model_selection._seen import row_hashes
from ._corrections import as_sheet, read_decisions
from ._csv import write_csv
from ._model import FileModel, without_guarantee
from ._schema import PathLike, digests
from ._targets import CLASSES, LABELS, keep_rows, known_rows
from ._training import TrainingFile, log


def review_file(
    model: FileModel,
    path: PathLike,
    *,
    suspects: PathLike | None = None,
    corrections: str | Path | Sequence[str | Path] = (),
    groups: str | None = None,
    cv: Any = "auto",
    top_k: int = 100,
    **options: Any,
) -> Review:
    """Find a model's mistakes on a file, as :func:`~sklearn_multix.inspection.review` does.

    Rows are numbered from 1. Any guarantee is set aside, so that every cell is decided.

    Parameters
    ----------
    model : FileModel
        A model of labels, or of one column of classes.
    path : str or path
        The file, which is read as the model's training file was.
    suspects : str or path, default=None
        A CSV file to write the suspect labels to, with an empty column ``decision``. Write
        "accept", "reject", "unknown" or the right value there, and give the file to
        :func:`fit_file` as ``corrections``. A file that holds decisions is never replaced.
    corrections, groups
        As in :func:`fit_file`. By default the groups are those of training.
    cv, top_k
        As in :func:`~sklearn_multix.inspection.review`.
    **options
        Keywords of :func:`~sklearn_multix.datasets.load`.

    Returns
    -------
    Review
    """
    kind, schema = model.schema.target_type, model.schema
    if kind not in (*LABELS, "multiclass", None):
        raise ValueError(f"A review is for labels or one column of classes, not {kind} targets.")
    if suspects is not None:
        _check_replaceable(Path(suspects).expanduser())
    file = TrainingFile(Path(path), options, groups, None, schema, corrections=corrections)
    dataset = file.read_every_row()
    whole, rows = copy.copy(dataset), known_rows(dataset.target)
    keep_rows(dataset, rows)
    y = with_names(dataset.target, None if schema.unnamed_labels else dataset.label_names)
    if are_classes := (kind or dataset.target_type) in CLASSES:
        y = np.array(dataset.target.ravel().tolist())
    if cv == "auto" and schema.row_hashes:
        is_same_file = not set(digests(file.path)[1:]).isdisjoint(schema.learned_from)
        share_seen = np.isin(row_hashes(dataset.data), schema.row_hashes).mean()
        cv = 5 if is_same_file or share_seen > MOST_SEEN else None
    how = "" if cv in (None, "auto") else " out of fold, which fits the model again for each fold"
    log.info(f"Reviewing {rows.sum():,} rows{how}")
    found = review(
        without_guarantee(model.model),
        dataset.data,
        y,
        cv=cv,
        groups=dataset.groups,
        sample_weight=dataset.sample_weight,
        ids=(np.flatnonzero(rows) + 1).tolist(),
        top_k=top_k,
    )
    if are_classes:
        column = [str(dataset.label_names[0])] * len(found.suspects["row"])
        found = replace(found, suspects=found.suspects | {"label": column})
    if suspects is not None:
        write_csv([as_sheet(found.suspects, whole)], suspects)
    return found


def _check_replaceable(path: Path) -> None:
    with suppress(ValueError):
        if not path.exists() or not read_decisions(path):
            return
    raise ValueError(
        f"{path} holds decisions or other data, which would be lost. Write the review under "
        "another name."
    )
