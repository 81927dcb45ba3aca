"""The attributes of format 4's networks, blends and wrappers, as the predictors of format 5."""

from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.utils import get_tags

from .._unwrap import final_estimator
from .attributes import State

_MODULES = {
    **dict.fromkeys(("ColumnBundleClassifier", "ColumnBundleRegressor"), "ColumnBundle"),
    **dict.fromkeys(("MultiInstanceCLB", "MultiInstanceRegressor"), "ColumnBundle"),
    **dict.fromkeys(("BPMLL", "BPNN", "DNNBCE", "WARP"), "Perceptron"),
    **dict.fromkeys(("DeepCPLST", "DeepFaIE"), "CodeRegressor"),
    **dict.fromkeys(("AttentionMIL", "MINet"), "PooledInstances"),
    "MixedColumnBundle": "ColumnBundle",
    "C2AEClassifier": "C2AE",
    "CNNRNN": "LabelSequence",
    "HighwayNetwork": "Highway",
}
_OF_TRAINING = (
    *("n_rows", "mean_weight", "problem", "settled", "fold_seed", "n_averaged", "momentum"),
    "huge_bags",
)
_PREPARED = {
    "_decoder": "decoder",
    "_encoder": "encoder",
    "label_order_": "label_order",
    "_longest": "longest",
}
_OF_TREES = "roots", "features", "cuts", "children"


def part(kind: str, **fields: Any) -> State:
    return {"_kind": kind, **fields}


def moved(model: State, **names: str) -> State:
    """Take these attributes out of the model, and return them under their new names."""
    return {new: model.pop(old) for new, old in names.items()}


def network_predictor(model: State, classes: Collection[str], head: State) -> State:
    state = model.pop("_state")
    del model["n_iter_"]
    if "AttentionMIL" in classes:
        del state["architecture"]["pooling"]
    prepared = {new: model.pop(old) for old, new in _PREPARED.items() if old in model}
    predictor = part(
        "network",
        module=next(_MODULES[name] for name in classes if name in _MODULES),
        **{name: state[name] for name in ("architecture", "weights", "scalings", "counts", "link")},
        head=_truncated(head, state["counts"].shape[1]),
        device=model["device"],
        training={name: state[name] for name in _OF_TRAINING} | {"prepared": prepared},
        **moved(model, history="history_", auto_params="auto_params_"),
    )
    predictor = _with_scarce_labels(predictor, state["scarce"])
    if "_machine" not in model:
        return predictor
    del model["visible_units_"]
    own = moved(model, machine="_machine", codings="_codings", n_sweeps="_n_sweeps")
    return part("boltzmann_machine", inner=predictor, **own)


def _with_scarce_labels(network: State, scarce: State | None) -> State:
    """Keep the logistic model of each label of which the network had not yet seen enough cells."""
    known = network["counts"].sum(axis=0)
    is_scarce = (known <= min(100, 0.25 * known.max())) & (network["counts"].min(axis=0) > 0)
    if scarce is None or not len(kept := np.flatnonzero(is_scarce[scarce["columns"]])):
        return network
    return part(
        "scarce_labels",
        inner=network,
        columns=scarce["columns"][kept],
        coef=scarce["coef"][:, kept],
        intercept=scarce["intercept"][kept],
        scalings=[
            own | {"limit": own["limit"] and 4 * own["limit"], "ramps": own["ramps"][:, :0]}
            for own in network["scalings"]
        ],
    )


def _truncated(head: State, n_columns: int) -> State:
    """Return the head of a learner of so many columns: the first labels, or a row's candidates."""
    if head["_kind"] == "sparse_label_head":
        return part("label_head", classes=head["classes"][:n_columns])
    if head["_kind"] not in ("label_head", "soft_head") or len(head["classes"]) == n_columns:
        return head
    first = {name: head.get(name) for name in ("classes", "names", "recall")}
    return part(head["_kind"], **{k: v if v is None else v[:n_columns] for k, v in first.items()})


def blend_predictor(model: State, head: State, kind: str) -> State:
    """Convert a blend, whose inputs are of this ``kind``: "matrix", "views" or "bags"."""
    own = moved(model, flattening="_flattening", counts="_counts", leaderboard="leaderboard_")
    counts, fitted, blend = own["counts"], model.pop("_fitted"), model.pop("_blend", None)
    head, columns = _truncated(head, counts.shape[1]), model.pop("_learned", None)
    if columns is not None:
        blend = blend if fitted else np.zeros((0, counts.shape[1]))
        combiner = part("number_combiner", columns=columns, weights=blend)
        weights = blend.sum(axis=1)
    else:
        blend = blend if fitted else dict.fromkeys(("curves", "weights", "context"), np.empty(0))
        is_binary = head["_kind"] == "class_head" and len(head["classes"]) == 2
        varying, weights = np.flatnonzero(counts.min(axis=0) > 0), blend["weights"]
        priors = (counts[1] + 0.5) / (counts.sum(axis=0) + 1)
        learned = {"priors": priors, "columns": varying[varying >= is_binary], **blend}
        combiner = part("label_combiner", head=head, **learned)
    # Only the leaderboard named the members, so they are matched to it by weight.
    ranked = sorted(own["leaderboard"], key=lambda entry: -entry["weight"])
    places = np.argsort(np.argsort(-weights, kind="stable"))
    members = [
        part("member", name=ranked[place]["learner"], **_member(one, foreign, head, columns, kind))
        for (one, foreign), place in zip(fitted, places, strict=True)
    ]
    predictor = part("blend", members=members, combiner=combiner, **own)
    if (stand_in := model.pop("_stand_in", None)) is None:
        return predictor
    other = _fitted_model(stand_in["model"])["predictor"]
    return part("stand_in", inner=predictor, other=other, usual=stand_in["usual"])


def _member(member: Any, is_foreign: bool, head: State, columns: Any, kind: str) -> State:
    """Convert a blend's learner. ``columns`` are the numeric targets that vary, or else None."""
    if is_foreign:
        return {**_foreign_member(member, head, columns is not None, kind), "margins": False}
    if isinstance(member, dict):
        constants = {"constants": np.zeros(np.size(head["scale"])), "head": head, "margins": False}
        predictor = part("constants", inner=_for_numbers(member), columns=columns, **constants)
        return {"predictor": predictor, "reads": "flat", "margins": False}
    predictor = _fitted_model(member)["predictor"]
    is_network = predictor["_kind"] != "constants"
    takes_parts = is_network or get_tags(member).input_tags.three_d_array
    reads = "parts" if takes_parts and kind != "matrix" else "flat"
    return {"predictor": predictor, "reads": reads, "margins": predictor.get("margins", False)}


def _foreign_member(member: Any, head: State, are_numbers: bool, kind: str) -> State:
    predictor = part("foreign_classifier", estimator=member)
    if are_numbers:
        # A user's regressor was a list, with a clone or None for each target.
        models, columns = [member], np.arange(np.size(head["scale"]))
        if isinstance(member, list):
            columns = np.flatnonzero([model is not None for model in member])
            models = [member[column] for column in columns]
        predictor = part("foreign_regressor", estimators=models, columns=columns, head=head)
        member = models[0]
    reads = "flat"
    if kind == "bags" and get_tags(final_estimator(member)).input_tags.three_d_array:
        reads = "original"
    elif kind == "matrix":
        picks = any(isinstance(value, ColumnTransformer) for value in member.get_params().values())
        is_ours = "_model" in vars(member)
        reads = (
            "original"
            if picks or (is_ours and _fitted_model(member)["encoder"]["encoding"])
            else "table"
        )
    return {"predictor": predictor, "reads": reads}


def _for_numbers(state: State) -> State | None:
    if state["form"] == "mean":
        return None
    if state["form"] == "linear":
        return part(
            "linear", coef=state["coef"].T, intercept=state["intercept"], space=state["space"]
        )
    if state["form"] == "kernel":
        return part("matern", **{name: state[name] for name in ("space", "landmarks", "kernels")})
    trees = part("trees", **{name: state[name] for name in _OF_TREES})
    if state["form"] == "boosting":
        return part("boosting", trees=trees, values=state["values"])
    cells = {"sums": state["sums"], "unknown": 1 - state["weights"]}
    prior = {"priors": np.zeros(state["sums"].shape[1]), "prior_weight": 1e-3}
    return part("forest", trees=trees, members=state["members"], **cells, **prior)


def _fitted_model(estimator: Any) -> State:
    """Return the state of an estimator inside another, which has been migrated by now."""
    return estimator.__getstate__()["_model"]


def wrapper_predictor(model: State, head: State) -> State:
    n_labels = len(head["classes"]) if head["_kind"].endswith("label_head") else None
    own = moved(model, estimator="estimator_", method="response_method_")
    inner = part("wrapped", **own, n_labels=n_labels)
    if "slopes_" in model:
        own = moved(model, slopes="slopes_", intercepts="intercepts_", curves="isotonic_curves_")
        return part("calibrated", inner=inner, **own)
    if "upper_threshold_" not in model:
        return inner
    own = moved(model, lower="lower_threshold_", upper="upper_threshold_")
    own |= moved(model, review_share="review_share_", n_held_out="n_held_out_")
    return part("guaranteed", inner=inner, **own, max_labels=None, undecided=-1)
