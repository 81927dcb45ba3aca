"""Proving a model's precision or recall on the rows of a file."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Bunch

from .._data.labels import with_names
from .._unwrap import fitted_value
from ..model_selection import GuaranteedLabels
from ..model_selection._seen import unseen_rows
from ._model import FileModel, without_guarantee
from ._schema import PathLike, digests
from ._targets import certain_labels, keep_rows
from ._training import TrainingFile, log


def guarantee_on_file(
    model: FileModel,
    path: PathLike,
    goals: Mapping[str, Any],
    *,
    groups: str | None = None,
    **options: Any,
) -> FileModel:
    """Prove a precision or a recall on rows that the model never saw, without training it.

    Parameters
    ----------
    model : FileModel
        A model of labels or two classes. It is not changed.
    path : str or path
        The file, which is read as the model's training file was. A training file is refused.
    goals : dict
        Keywords of :class:`~sklearn_multix.model_selection.GuaranteedLabels`, such as
        ``{"recall": 0.9}``.
    groups : str, default=None
        The column of groups, by default that of training. "" says that the rows are independent.
    **options
        Keywords of :func:`~sklearn_multix.datasets.load`.

    Returns
    -------
    FileModel
        The model with this guarantee, in place of any earlier one.
    """
    check_goals(goals)
    file = TrainingFile(Path(path), options, groups, schema=model.schema)
    if {*digests(file.path)} & {*model.schema.learned_from}:
        raise ValueError(
            f"The model learned from {path}, so its rows prove nothing. Use other rows, or give "
            "the goal to the fit, which holds some out."
        )
    dataset = file.read()
    if not (is_unseen := unseen_rows(dataset.data, model.schema.row_hashes)).all():
        log.info(f"Leaving out {np.sum(~is_unseen):,} rows that the model learned from")
        keep_rows(dataset, is_unseen)
    if dataset.target_type == "soft" and not (dataset.target % 1 > 0).any():
        dataset.target, dataset.target_type = certain_labels(dataset), "multilabel"
    if fitted_value(model.estimator, "min_labels") or fitted_value(model.estimator, "max_labels"):
        warnings.warn("A guarantee ignores the model's bounds on a row's labels.", stacklevel=2)
    proven = guaranteed(FrozenEstimator(without_guarantee(model.model)), dataset, goals)
    # The goals count every cell once.
    weights = None if dataset.sample_weight is None else np.sign(dataset.sample_weight)
    y = with_names(dataset.target, fitted_value(model.model, "label_names_"))
    report(proven.fit(dataset.data, y, weights, groups=dataset.groups))
    # Else its file would hold the model twice: as it was given, and the proven copy.
    proven.set_params(estimator=proven.estimator_)
    return FileModel(proven, file.recorded_in(model.schema, None))


def check_goals(goals: Mapping[str, Any]) -> None:
    if not (goals.get("precision") or goals.get("recall")):
        raise ValueError("A guarantee needs a goal. Add precision=, recall= or both.")
    if goals.get("confidence", 1) < 0.5:
        raise ValueError("confidence= must be at least 0.5.")


def guaranteed(model: Any, dataset: Bunch, goals: Mapping[str, Any]) -> GuaranteedLabels:
    """Wrap a model, if the goals can be proven for this target."""
    kind, has_both = dataset.target_type, goals.get("precision") and goals.get("recall")
    if kind not in ("multilabel", "multiclass"):
        raise ValueError(f"A guarantee is for labels that are 1 or 0, but the target is {kind}.")
    classes = np.unique(dataset.target).tolist() if kind == "multiclass" else [0, 1]
    if len(classes) != 2 or (has_both and classes != [0, 1]):
        raise ValueError(
            f"This guarantee is for labels, but the target holds {len(classes)} classes. Fit with "
            "tag_separator='|', which makes each class a label."
        )
    # Of groups, only the mean can be proven, and the report says so.
    average = "micro" if dataset.groups is None else "samples"
    return GuaranteedLabels(model, **{"average": average, **goals})


def report(model: GuaranteedLabels) -> None:
    """Log what was proven."""
    goals = {"precision": model.precision, "recall": model.recall}
    proven = " and ".join(f"{name} {goal:g}" for name, goal in goals.items() if goal)
    about = "" if model.target_type_ == "multilabel" else f" for the class {model.classes_[1]}"
    about += " as the mean over rows or groups," * (model.average == "samples")
    review = f"; {model.review_share_:.1%} of the cells are left to review" * all(goals.values())
    log.info(
        f"Guaranteed {proven}{about} with confidence {model.confidence:g}, on "
        f"{model.n_held_out_:,} independent rows or groups{review}"
    )
