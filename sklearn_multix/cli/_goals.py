"""``--precision``, ``--recall`` and ``--confidence``."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._data.targets import MULTICLASS, MULTILABEL
from ..model_selection import GuaranteedLabels
from ._keywords import GOALS, given


def read_goals(args: Namespace) -> dict[str, Any]:
    goals = given(args, GOALS)
    if goals and not goals.keys() & {"precision", "recall"}:
        raise ValueError(f"--{min(goals)} is that of a goal. Add --precision, --recall or both.")
    if goals.get("confidence", 1) < 0.5:
        raise ValueError("--confidence is at least 0.5.")
    return goals


def check_provable(dataset: Bunch, goals: dict[str, float]) -> None:
    kind = dataset.target_type
    if kind not in (MULTILABEL, MULTICLASS):
        raise ValueError(f"A guarantee is for labels that are 1 or 0, but the target is {kind}.")
    if kind == MULTILABEL or (classes := np.unique(dataset.target).tolist()) == [0, 1]:
        return
    if len(classes) != 2 or {"precision", "recall"} <= goals.keys():
        raise ValueError(
            f"This guarantee is for labels, but the target holds {len(classes)} classes. Fit with "
            "--tag-separator '|', which makes each class a label."
        )


def guaranteed(model: Any, dataset: Bunch, goals: dict[str, Any], seed: int) -> GuaranteedLabels:
    """Of groups, only the mean can be proven, and the summary says so."""
    average = "micro" if dataset.groups is None else "samples"
    return GuaranteedLabels(model, **{"average": average, **goals}, random_state=seed)


def summary(model: GuaranteedLabels) -> str:
    goals = " and ".join(f"{name} {goal:g}" for name, goal in model._goals.items())
    about = "" if model.target_type_ == MULTILABEL else f" for the class {model.classes_[1]}"
    if model.average == "samples":
        about += " as the mean over rows or groups,"
    review = f"; {model.review_share_:.1%} of the cells are left to review"
    return (
        f"Guaranteed {goals}{about} with confidence {model.confidence:g}, on "
        f"{model.n_held_out_:,} independent rows or groups{review * (len(model._goals) == 2)}"
    )
