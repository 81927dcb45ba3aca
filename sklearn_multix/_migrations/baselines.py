"""The attributes of format 4's classical baselines, as the predictors of format 5."""

from collections.abc import Collection

import numpy as np
from sklearn.utils import get_tags

from .._duck import gives_probabilities
from .attributes import State
from .predictors import moved, part

_OF_BAGS = {"MiVLAD", "MiFV", "SetKernelRidge", "PrototypeKernelRidge"}
_OF_CHAIN = "inference", "beam_width", "epsilon", "n_draws", "n_jobs"


def reads_of_baseline(model: State, classes: Collection[str]) -> State:
    form, estimator = "bags" if _OF_BAGS & {*classes} else "matrix", model.get("estimator")
    if estimator is not None and "BinaryRelevance" in classes:
        form = "table"
    is_chain = estimator is not None and "order_" in model
    passes_nan = is_chain and get_tags(estimator).input_tags.allow_nan
    return {"form": form, "dtype": "float64", "passes_nan": passes_nan}


def baseline_predictor(model: State, classes: Collection[str], head: State) -> State:
    priors, columns = model.pop("label_priors_"), model.pop("learned_labels_")
    margins = not {"MLkNN", "SketchedForest", "ProbabilisticClassifierChain"} & {*classes}
    if {"BinaryRelevance", "MiVLAD", "MiFV"} & {*classes}:
        is_logistic = model["estimator"] is None and "BinaryRelevance" in classes
        margins = not (is_logistic or gives_probabilities(model["estimator"]))
    inner = _learned(model, classes, columns) if len(columns) else None
    for name in ("estimators_", "order_", "draw_seed_", "selected_labels_", "n_iter_"):
        model.pop(name, None)
    own = {"constants": 2 * priors - 1 if margins else priors, "head": head, "margins": margins}
    return part("constants", inner=inner, columns=columns, **own)


def _learned(model: State, classes: Collection[str], columns: np.ndarray) -> State:
    """Return the predictor of the ``columns`` that vary. Its attributes tell which kind it is."""
    if "order_" in model:
        own = moved(model, members="estimators_", seed="draw_seed_")
        order = np.searchsorted(columns, model["order_"])
        return part("chain", **own, order=order, **{name: model[name] for name in _OF_CHAIN})
    if "estimators_" in model:
        members = [model["estimators_"][column] for column in columns]
        inner = part("per_label", members=members, n_jobs=model["n_jobs"])
        components = model.pop("centres_", model.pop("mixture_", None))
        return (
            inner if components is None else part("bag_vectors", inner=inner, components=components)
        )
    if "coef_" in model:
        own = moved(model, coef="coef_", intercept="intercept_")
        if "selected_labels_" in model:
            drawn = np.searchsorted(columns, model["selected_labels_"])
            return part("partial_linear", **own, space=None, drawn=drawn)
        if "C_" in model:
            return part("linear_svm", **own, **moved(model, space="_space", C="C_"))
        return part("linear", **own, space=None)
    if "decoder_" in model:
        if (regressor := model.pop("regressor_")) is not None:
            inner = part("regressed_codes", regressor=regressor)
        else:
            coef, intercept = model.pop("encoder_").T, model.pop("encoder_offset_")
            inner = part("linear", coef=coef, intercept=intercept, space=None)
        return part(
            "decoded", inner=inner, **moved(model, decoder="decoder_", offset="decoder_offset_")
        )
    if "kernels_" in model:
        own = {name: model.pop(f"{name}_") for name in ("kernels", "landmarks", "dual_coef")}
        own |= moved(model, rates="rates_", penalty="penalty_")
        inner = part("set_kernel_ridge" if "SetKernelRidge" in classes else "kernel_ridge", **own)
        if "prototypes_" not in model:
            return inner
        own = moved(model, prototypes="prototypes_", spaces="_spaces", typical="_typical")
        return part("prototypes", inner=inner, **own)
    if "_roots" in model:
        del model["n_estimators_"]
        trees = {name: model.pop(f"_{name}") for name in ("roots", "features", "cuts", "children")}
        own = moved(
            model, members="_members", sums="_positive", unknown="_unknown", priors="rates_"
        )
        return part("forest", trees=part("trees", **trees), **own, prior_weight=0.5)
    return _of_neighbours(model)


def _of_neighbours(model: State) -> State:
    if "completed_" in model:
        own = moved(model, rows="X_train_", weights="row_weights_", completed="completed_")
        own |= moved(model, bandwidths="bandwidths_", least_bandwidth="min_bandwidth_")
        return part("completed_labels", **own, n_neighbors=model["n_neighbors"])
    labels = moved(model, positive="positive_", observed="observed_")
    if "posteriors_" in model:
        own = moved(model, rows="X_train_", n_neighbors="n_neighbors_", posteriors="posteriors_")
        return part("neighbour_counts", **labels, **own)
    own = moved(model, members="members_", weights="row_weights_", rates="positive_rates_")
    settings = {"n_neighbors": model["n_neighbors"], "n_iter": model["n_iter_"]}
    return part("local_embeddings", **labels, **own, **settings)
