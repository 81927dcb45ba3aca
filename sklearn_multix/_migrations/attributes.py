"""The steps from format 1 to format 4, in which a fitted model was loose attributes."""

from collections.abc import Collection
from typing import Any

import numpy as np

State = dict[str, Any]

_BUNDLES = {"ColumnBundleClassifier", "MultiInstanceCLB"}
_NUMBER_BUNDLES = {"ColumnBundleRegressor", "MultiInstanceRegressor", "MixedColumnBundle"}
_WITH_LABEL_OPTIONS = {*_BUNDLES, "C2AEClassifier", "MultixClassifier"}
_OF_MACHINE = "pathway_size", "joint_size", "machine_epochs", "machine_rate", "n_sweeps"
_OF_EMBEDDING = "latent_size", "l2_penalty", "predictability"


def from_format_1(model: State, classes: Collection[str]) -> None:
    if {*_BUNDLES, "C2AEClassifier"} & {*classes}:
        model["n_bins"] = 0
    if "thresholds_" in model:
        key = old_threshold_key(model.get("threshold", model.get("scoring")))
        model["_thresholds"] = {key: model.pop("thresholds_")}
    if "_state" not in model:
        return
    state = model["_state"] = dict(model["_state"])
    if (momentum := state["momentum"]) is not None:
        name = getattr(model["optimizer"], "__name__", model["optimizer"])
        kept = {key: momentum[key] for key in ("weights", "optimizer")}
        state["momentum"] = {**kept, "optimizer_name": str(name), "schedulers": {}}
    settled = "n_bins", *_OF_MACHINE, *_OF_EMBEDDING * ("_decoder" in model)
    no_ramps = {"dense_columns": np.arange(0), "ramps": np.empty((3, 0))}
    state.update(
        scalings=[scaling | no_ramps for scaling in state["scalings"]],
        n_averaged=momentum["n_averaged"] if momentum else 4 * model["n_iter_"],
        n_rows=float(state["counts"].sum(axis=0).max()),
        mean_weight=1.0,
        settled={name: model[name] for name in settled if name in model},
        scarce=None,
    )


def from_format_2(model: State, classes: Collection[str]) -> None:
    if _WITH_LABEL_OPTIONS & {*classes}:
        names = "hierarchy", "label_weight", "label_recall", "min_labels", "max_labels"
        model.update(dict.fromkeys(names))
        model.setdefault("target_type", "auto")
    if "TunedLinearSVM" in classes:
        model["relevance"] = False
    if "ColumnBundleClassifier" in classes:
        _add_setting(model, view_dropout=0.0)


def from_format_3(model: State, classes: Collection[str]) -> None:
    if _WITH_LABEL_OPTIONS & {*classes}:
        model["sparse_output"] = False
    if {*_BUNDLES, "MultixClassifier"} & {*classes}:
        model["shortlist"] = None
    if (_BUNDLES | _NUMBER_BUNDLES) & {*classes}:
        model["ponder_cost"] = 1e-3
        _add_setting(model, adaptive_depth=False)
    if state := model.get("_state"):
        problem = state["problem"] | {"n_labels": 0, "n_evidence": 0}
        model["_state"] = state | {"problem": problem, "huge_bags": False}
    if "n_features_in_" not in model:
        return
    width = model["n_features_in_"]
    if encoding := model.get("_input_encoding"):
        width = len(encoding["source"])
    elif views := model.get("views_"):
        width = sum(map(len, views.values()))
    for blend in (model, *(vars(later)["_part"] for later, _ in model.get("_later", ()))):
        if "_flattening" in blend:
            blend["_flattening"]["width"] = width
    for part in filter(None, map(model.get, ("_added", "_spread"))):
        part["flattening"]["width"] = width


def old_threshold_key(threshold: Any) -> str:
    name = getattr(threshold, "name", threshold)
    return name if isinstance(name, str) else repr(np.asarray(threshold).tolist())


def _add_setting(model: State, **setting: Any) -> None:
    """Write a parameter that a fitted network also keeps in its architecture."""
    model.update(setting)
    if state := model.get("_state"):
        model["_state"] = state | {"architecture": state["architecture"] | setting}
