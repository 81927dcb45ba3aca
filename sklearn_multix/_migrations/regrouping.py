"""The step from format 4 to format 5, which gathers loose attributes into one fitted model."""

from collections.abc import Collection

from .._duck import is_keyed
from .attributes import State, old_threshold_key
from .baselines import baseline_predictor, reads_of_baseline
from .predictors import blend_predictor, network_predictor, part, wrapper_predictor

_HEADS = {
    "multilabel": "label_head",
    "soft": "soft_head",
    "multiclass": "class_head",
    "multiclass-multioutput": "outputs_head",
    "continuous": "number_head",
    "mixed": "mixed_head",
}


def from_format_4(model: State, classes: Collection[str]) -> None:
    if "max_epochs" in model:
        model.pop("n_jobs", None)
    if "GuaranteedLabels" in classes:
        model.pop("worst_case", None)
        model["average"] = "micro"
    if "target_type_" not in model:
        return
    if "_flattening" in model and "_reads_bags" not in model:
        # A blend of an update's rows. Only the blend that holds it knows what its inputs are.
        model["_part"] = dict(model)
        return
    head, encoder = _head(model), _encoder(model, classes)
    if "_state" in model:
        predictor = network_predictor(model, classes, head)
    elif "_flattening" in model:
        kind = "views" if encoder["views"] else encoder["form"]
        predictor = blend_predictor(model, head, kind)
        if later := [
            blend_predictor(vars(m)["_part"], head, kind) for m, _ in model.get("_later", ())
        ]:
            predictor = part("pooled", inner=predictor, later=later)
    elif "response_method_" in model:
        predictor = wrapper_predictor(model, head)
    else:
        predictor = baseline_predictor(model, classes, head)
    model.pop("_later", None)
    model["_model"] = part(
        "model",
        encoder=encoder,
        predictor=_with_outer_parts(model, predictor),
        head=head,
        decision=_decision(model),
        summaries=list(model.pop("_summaries", ())),
    )


def _head(model: State) -> State:
    kind, own = _HEADS[model.pop("target_type_")], dict(model.pop("_head_state", {}))
    if own.pop("size", None):
        kind = "sparse_label_head"
    return part(kind, classes=model.pop("classes_", None), names=model.pop("label_names_"), **own)


def _encoder(model: State, classes: Collection[str]) -> State:
    reads: State = {"form": "matrix", "dtype": "numeric", "passes_nan": False}
    is_bag_network = "_state" in model and model["_state"]["problem"]["kind"] == "bags"
    if model.pop("_reads_bags", False) or is_bag_network:
        reads["form"] = "bags"
    elif "response_method_" in model:
        reads["form"] = "any"
    elif "label_priors_" in model:
        reads = reads_of_baseline(model, classes)
    return part(
        "encoder",
        owner=next(iter(classes)),
        **reads,
        n_features=model.pop("n_features_in_", None),
        feature_names=model.pop("feature_names_in_", None),
        views=model.pop("views_", None),
        view_transformer=model.pop("view_transformer_", None),
        used=model.pop("_used", None),
        encoding=model.pop("_input_encoding", None),
    )


def _with_outer_parts(model: State, predictor: State) -> State:
    """Put the predictor inside its added labels or its shortlists, if it has either."""
    names = "_added", "_shortlister", "_unlisted", "_relating"
    added, searcher, unlisted, relating = (model.pop(name, None) for name in names)
    if searcher is not None:
        size = _innermost(predictor)["counts"].shape[1]
        own = {"searcher": searcher, "size": size, "unlisted": unlisted, "relating": relating}
        return part("shortlisted", inner=predictor, **own)
    if added is None:
        return predictor
    own = {name: added[name] for name in ("flattening", "columns", "coef")}
    return part("added_labels", inner=predictor, **own, n_known=added["counts"])


def _innermost(predictor: State) -> State:
    return _innermost(predictor["inner"]) if "inner" in predictor else predictor


def _decision(model: State) -> State:
    thresholds, threshold = dict(model.pop("_thresholds", {})), model.get("threshold")
    if is_keyed(threshold) and (key := old_threshold_key(threshold)) in thresholds:
        thresholds[repr(list(threshold.items()))] = thresholds.pop(key)  # type: ignore[union-attr]
    conditioning, spread = model.pop("_conditioning", None), model.pop("_spread", None)
    return part(
        "decision",
        thresholds={key: cuts for key, cuts in thresholds.items() if cuts is not None},
        conditioning=conditioning and part("conditioning", **conditioning),
        spread=spread and part("spread", **spread),
    )
