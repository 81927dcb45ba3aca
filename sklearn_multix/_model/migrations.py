"""The attributes of a model that an earlier release saved or pickled, brought up to date."""

from typing import Any

import numpy as np

FORMAT = 4


def migrate(attributes: dict[str, Any]) -> dict[str, Any]:
    attributes = dict(attributes)
    version = attributes.pop("_format", 1)
    if version > FORMAT:
        raise ValueError(f"This model is in format {version}. Upgrade sklearn-multix to open it.")
    # What formats 3 and 4 add has defaults on the classes. An older release would ignore it.
    for step in (_from_format_1,)[version - 1 :]:
        step(attributes)
    return attributes


def threshold_key(threshold: Any) -> str:
    """Where a model keeps the thresholds that go with this value of its parameter."""
    if hasattr(threshold, "items"):
        return repr(list(threshold.items()))
    name = getattr(threshold, "name", threshold)
    return name if isinstance(name, str) else repr(np.asarray(threshold).tolist())


def _from_format_1(model: dict[str, Any]) -> None:
    if "thresholds_" in model:
        key = threshold_key(model.get("threshold", model.get("scoring")))
        model["_thresholds"] = {key: model.pop("thresholds_")}
    if "_state" not in model:
        return
    state = model["_state"] = dict(model["_state"])
    momentum, n_rows = state["momentum"], float(state["counts"].sum(axis=0).max())
    if momentum is not None:
        name = getattr(model["optimizer"], "__name__", model["optimizer"])
        kept = {key: momentum[key] for key in ("weights", "optimizer")}
        state["momentum"] = {**kept, "optimizer_name": str(name), "schedulers": {}}
    state.update(
        scalings=[
            {**scaling, "dense_columns": np.arange(0), "ramps": np.empty((3, 0))}
            for scaling in state["scalings"]
        ],
        n_averaged=momentum["n_averaged"] if momentum else 4 * model["n_iter_"],
        n_rows=n_rows,
        mean_weight=1.0,
        settled={},
        scarce=None,
    )
