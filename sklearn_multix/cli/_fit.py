"""The ``fit`` command."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.utils import Bunch, get_tags
from sklearn.utils.validation import has_fit_parameter

from .._data.targets import MULTILABEL
from .._io.saving import write_model
from .._model.routing import group_params, weight_params
from .._optional import require
from .._unwrap import final_estimator, preprocessing
from ..comparison._estimators import make_seeded, set_known
from ..datasets._preprocessing import holds_bags, matrices, string_columns
from ..datasets._selector import with_selector
from ._files import check_output, progress
from ._notes import make_notes
from ._resuming import open_to_resume
from ._training import load_training_data, make_model


def default_model(dataset: Bunch, args: Namespace) -> Any:
    """The blend; or a network, if ``--set`` names a parameter that the blend lacks."""
    blend = make_seeded("multix", args.seed or 0)
    if dict(args.settings).keys() - blend.get_params().keys():
        return make_seeded("miclb" if holds_bags(dataset.data) else "clb", args.seed or 0)
    return blend.set_params(threshold="f1_micro" if dataset.target_type == MULTILABEL else 0.5)


def run(args: Namespace) -> None:
    check_output(args.output, args.file)
    require("skops.io", "save")
    resumes = dict(args.settings).get("warm_start")
    model, notes = _train_further(args) if resumes else _train(args)
    write_model(model, args.output, (), notes)
    progress(f"Saved {args.output}", args.quiet)


def _train(args: Namespace) -> tuple[Any, dict[str, Any]]:
    dataset = load_training_data(args)
    estimator = (
        make_seeded(args.model, args.seed or 0) if args.model else default_model(dataset, args)
    )
    bags, X = holds_bags(dataset.data), matrices(dataset.data)[0]
    if bags and not get_tags(estimator).input_tags.three_d_array:
        name = type(estimator).__name__
        raise ValueError(f"{args.file} holds bags, which {name} does not take. Use --model miclb.")
    _configure(estimator, dataset, args, "Fitting")
    pipeline = make_model(estimator, dataset, args.text_options)
    if hasattr(X, "columns"):
        pipeline = with_selector(pipeline, list(X.columns), *string_columns(X), bags=bags)
    _fit(pipeline, dataset.data, dataset, args)
    if dataset.target.ndim == 2:
        estimator.label_names_ = np.array(dataset.label_names, dtype=object)
    return pipeline, make_notes(dataset, args)


def _train_further(args: Namespace) -> tuple[Any, dict[str, Any]]:
    saved = open_to_resume(args)
    dataset, estimator = load_training_data(args, saved), final_estimator(saved.model)
    if args.seed is not None:
        set_known(estimator, random_state=args.seed)
    _configure(estimator, dataset, args, "Going on with")
    X = dataset.data
    for step in preprocessing(saved.model):
        X = step.transform(X)
    _fit(estimator, X, dataset, args)
    # Else a fit in Python would keep the weights, while the preprocessing changed under them.
    estimator.set_params(warm_start=False)
    return saved.model, saved.notes


def _configure(estimator: Any, dataset: Bunch, args: Namespace, verb: str) -> None:
    name = type(estimator).__name__
    if dataset.sample_weight is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(f"{args.file} weights its rows, which {name} cannot. Use --model clb.")
    set_known(estimator, verbose=int(not args.quiet))
    chosen = ({} if args.threshold is None else {"threshold": args.threshold}) | dict(args.settings)
    if unknown := chosen.keys() - set_known(estimator, **chosen):
        raise ValueError(
            f"{name} has no parameter {min(unknown)!r}. It has {', '.join(estimator.get_params())}."
        )
    size = f"{dataset.target.shape[0]:,} {'bags' if holds_bags(dataset.data) else 'rows'}"
    progress(f"{verb} {name} on {size}", args.quiet)


def _fit(model: Any, X: Any, dataset: Bunch, args: Namespace) -> None:
    params = weight_params(model, dataset.sample_weight) | group_params(model, dataset.groups)
    model.fit(X, dataset.target, **params)
    set_known(final_estimator(model), verbose=dict(args.settings).get("verbose", 0))
