"""The ``fit`` command."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.utils import Bunch, get_tags
from sklearn.utils.validation import has_fit_parameter

from .._io.saving import write_model
from .._model.estimator import Estimator
from .._model.routing import group_params, weight_params
from .._optional import require
from .._unwrap import final_estimator, layers, preprocessing
from ..comparison._estimators import set_known
from ..datasets._preprocessing import holds_bags, matrices, string_columns
from ..datasets._selector import with_selector
from ._files import check_output, input_files, progress
from ._goals import check_provable, guaranteed, read_goals, summary
from ._keywords import BOUNDS, given
from ._models import (
    apply_settings,
    chosen_estimator,
    read_target_for,
    set_hierarchy,
    set_label_parameters,
)
from ._notes import make_notes, revised_notes
from ._resuming import open_to_resume
from ._streaming import fit_streaming, streamed
from ._training import load_training_data, make_model


def run(args: Namespace) -> None:
    check_output(args.output, *input_files(args))
    require("skops.io", "save")
    settings = dict(args.settings)
    resumes = settings.get("warm_start") and not args.stream
    model, notes = _train_further(args) if resumes else _train(args)
    set_known(final_estimator(model), verbose=settings.get("verbose", 0))
    write_model(model, args.output, (), notes)
    progress(f"Saved {args.output}", args.quiet)


def _train(args: Namespace) -> tuple[Any, dict[str, Any]]:
    goals = read_goals(args)
    if goals and (args.threshold is not None or given(args, BOUNDS)):
        raise ValueError(
            "A guarantee makes its own decisions. Leave out --threshold, --min-labels and "
            "--max-labels."
        )
    read_target_for(filter(None, [args.model]), args.options)
    with streamed(args) as rows:
        dataset = load_training_data(args) if rows is None else rows.first()
        estimator = chosen_estimator(dataset, args, streams=rows is not None)
        set_hierarchy(estimator, dataset, args)
        _configure(estimator, dataset, args)
        model = _pipeline(estimator, dataset, args)
        if goals:
            check_provable(dataset, goals)
            model = guaranteed(model, dataset, goals, args.seed or 0)
        if rows is None:
            _fit(model, dataset.data, dataset, args, "Fitting")
        else:
            fit_streaming(model, dataset, rows, args)
    for layer in layers(model):
        if isinstance(layer, Estimator) and dataset.target.ndim == 2:
            layer.label_names_ = np.array(dataset.label_names, dtype=object)
    if goals:
        progress(summary(model), args.quiet)
    return model, make_notes(dataset, args)


def _pipeline(estimator: Any, dataset: Bunch, args: Namespace) -> Any:
    bags, X = holds_bags(dataset.data), matrices(dataset.data)[0]
    if bags and not get_tags(estimator).input_tags.three_d_array:
        name = type(estimator).__name__
        raise ValueError(f"{args.file} holds bags, which {name} does not take. Use --model miclb.")
    pipeline = make_model(estimator, dataset, args.text_options)
    if hasattr(X, "columns"):
        return with_selector(pipeline, list(X.columns), *string_columns(X), bags=bags)
    return pipeline


def _train_further(args: Namespace) -> tuple[Any, dict[str, Any]]:
    saved = open_to_resume(args)
    dataset, estimator = load_training_data(args, saved), final_estimator(saved.model)
    if args.seed is not None:
        set_known(estimator, random_state=args.seed)
    _configure(estimator, dataset, args)
    X = dataset.data
    for step in preprocessing(saved.model):
        X = step.transform(X)
    _fit(estimator, X, dataset, args, "Going on with")
    # Else a fit in Python would keep the weights, while the preprocessing changed under them.
    estimator.set_params(warm_start=False)
    return saved.model, revised_notes(saved.notes, args, dataset)


def _configure(estimator: Any, dataset: Bunch, args: Namespace) -> None:
    name = type(estimator).__name__
    if dataset.sample_weight is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(f"{args.file} weights its rows, which {name} cannot. Use --model clb.")
    set_known(estimator, verbose=int(not args.quiet))
    set_label_parameters(estimator, dataset, args)
    apply_settings(estimator, args)


def _fit(model: Any, X: Any, dataset: Bunch, args: Namespace, verb: str) -> None:
    size = f"{dataset.target.shape[0]:,} {'bags' if holds_bags(dataset.data) else 'rows'}"
    progress(f"{verb} {type(final_estimator(model)).__name__} on {size}", args.quiet)
    params = weight_params(model, dataset.sample_weight) | group_params(model, dataset.groups)
    model.fit(X, dataset.target, **params)
