"""Teaching a model the rows, and any new labels, of a file."""

import copy
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._data.labels import UNKNOWN, with_names
from .._unwrap import final_estimator, fitted_value
from .._update import update
from ..comparison._estimators import set_known
from ..datasets._columns import listed, loosely
from ._hierarchy import by_position, settle_hierarchy
from ._model import FileModel, without_guarantee
from ._raw import read_descriptions
from ._schema import PathLike, Schema, file_format
from ._targets import LABELS, TABLES, known_cells, lists_tags, set_labels
from ._training import TrainingFile, log


def update_on_file(
    model: FileModel,
    path: PathLike,
    *,
    groups: str | None = None,
    hierarchy: str | Path | None = None,
    label_descriptions: str | Path | None = None,
    **options: Any,
) -> FileModel:
    """Teach a network or a blend further rows and labels, as :func:`~sklearn_multix.update` does.

    New labels come last. A label of the model that the file lacks is absent in a column of tags,
    and unknown among label columns.

    Parameters
    ----------
    model : FileModel
        The model. It is not changed.
    path : str or path
        The file, which is read as the model's training file was.
    groups : str, default=None
        The column of groups, by default that of training. "" says that the rows are independent.
    hierarchy : str or path, default=None
        A CSV file of ``child,parent`` lines, which replaces the model's hierarchy.
    label_descriptions : str or path, default=None
        A CSV file of ``label,description`` lines, as in :func:`fit_file`.
    **options
        Keywords of :func:`~sklearn_multix.datasets.load`.

    Returns
    -------
    FileModel
        The updated model. It has no guarantee, and a warning says so if it had one.
    """
    schema, like = model.schema, dict(model.schema.like)
    has_names = schema.target_type in LABELS and isinstance(like["label_names"], list)
    if hierarchy == "none" or (hierarchy and not has_names):
        raise ValueError(
            "An update can only give a hierarchy to labels that have names, and cannot take one "
            "away. Fit the model again."
        )
    file = TrainingFile(Path(path), options, groups, hierarchy, schema)
    dataset = _read_with_new_labels(file, schema) if has_names else file.read()
    described = read_descriptions(label_descriptions, dataset) if label_descriptions else None
    learner = copy.deepcopy(without_guarantee(model.model))
    # A model that learned without its file's hierarchy goes on without it.
    dataset.hierarchy = fitted_value(learner, "hierarchy") and like["hierarchy"]
    settle_hierarchy(dataset, hierarchy)
    if dataset.hierarchy:
        set_known(final_estimator(learner), hierarchy=by_position(dataset))
        like["hierarchy"] = dataset.hierarchy

    y, names = dataset.target, fitted_value(learner, "label_names_")
    if has_names and names is not None:
        if new := dataset.label_names[len(names) :]:
            log.info(f"Adding {listed(new)}")
            like |= _with_new_labels(like, dataset.label_names)
        y = with_names(y, [*names, *new])
    log.info(f"Updating {model.name} with {y.shape[0]:,} samples")
    options = {"groups": dataset.groups, "label_features": described}
    learner = update(learner, dataset.data, y, dataset.sample_weight, **options)
    if model.guarantee is not None:
        advice = "Prove it again on rows that the model has not learned from."
        warnings.warn(f"The updated model has no guarantee. {advice}", stacklevel=2)
    return FileModel(learner, file.recorded_in(replace(schema, like=like), dataset))


def _read_with_new_labels(file: TrainingFile, schema: Schema) -> Bunch:
    """Read the file's own labels, and place them among the model's. New ones come last."""
    old, earlier, options = schema.like["label_names"], schema.like["options"], dict(file.options)
    if options.get("target_type", schema.target_type) != schema.target_type:
        raise ValueError(f"The model's target is {schema.target_type}. Leave out target_type=.")
    if schema.target_type == "soft":
        options["target_type"] = "soft"
    same_column = options.get("labels") in (None, earlier.get("labels"))
    if same_column and earlier.get("tag_separator") and file_format(file.path, options) in TABLES:
        options.setdefault("tag_separator", earlier["tag_separator"])
    # Without a type of target to follow, the reader leaves the labels as the file has them.
    free = replace(schema, like=schema.like | {"target_type": None})
    dataset = replace(file, options=options, schema=free).read()
    if isinstance(dataset.label_names, range):
        return file.read()
    if dataset.target_type not in LABELS:
        _classes_as_labels(dataset)
    if not lists_tags(dataset):
        spelled = {loosely(name): name for name in old}
        names = dataset.label_names
        dataset.label_names = [n if n in old else spelled.get(loosely(n), n) for n in names]
    elif {*old}.isdisjoint(dataset.label_names):
        raise ValueError(
            f"{file.path} names none of the model's tags, which may be absent from its rows or "
            "never checked. Give each label to teach a column of 1 and 0, and name those with "
            "labels=."
        )
    set_labels(dataset, [*dict.fromkeys([*old, *dataset.label_names])])
    return dataset


def _classes_as_labels(dataset: Bunch) -> None:
    """Convert one column, which reads as classes whether it is a label's or holds one tag a row."""
    if len(dataset.label_names) > 1:
        raise ValueError("The model predicts labels, but the file holds classes or numbers.")
    y, dataset.target_type = dataset.target.reshape(-1, 1), "multilabel"
    tags = sorted({*y[known_cells(y)].tolist()}, key=str)
    if dataset.options["format"] == "fasttext" or not {*tags} <= {0, 1}:
        blank = 0 if dataset.options.get("blank") == "absent" else UNKNOWN
        y = np.where(known_cells(y), y == np.array(tags, dtype=object), blank)
        dataset.label_names, dataset.options["tag_separator"] = [*map(str, tags)], "|"
    dataset.target = y.astype(np.int8)


def _with_new_labels(like: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """Return what changes in ``like``, so that the next file's columns for them are found."""
    options, column = like["options"], like["options"].get("labels")
    if isinstance(column, str):
        has_prefix = all(loosely(name).startswith(loosely(column).rstrip("*")) for name in names)
        column = None if has_prefix or lists_tags(Bunch(**like)) else [column]
    lists_columns = isinstance(column, list)
    return {
        "label_names": names,
        "options": options | {"labels": names} if lists_columns else options,
    }
