"""The ``compare`` command."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import Bunch

from .._data.targets import MULTILABEL, MULTIOUTPUT
from .._optional import require
from .._unwrap import final_estimator
from ..comparison import compare, default_estimators
from ..comparison._estimators import set_known
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT
from ._files import check_output, input_files, progress
from ._hierarchy import by_position, scorer
from ._models import named_estimator, read_target_for
from ._training import load_training_data, make_model


def run(args: Namespace) -> None:
    if args.report is not None:
        check_output(args.report, *input_files(args))
        require("matplotlib", "plot")
    if args.latex is not None:
        check_output(args.latex, *input_files(args))
        if args.report is not None and args.report.resolve() == args.latex.resolve():
            raise ValueError("--report and --latex name the same file. Give each its own.")
    if dict(args.settings).get("warm_start"):
        raise ValueError("compare trains new models in every fold, so warm_start is only for fit.")
    read_target_for(args.models or (), args.options)
    dataset, cv, seed = (
        load_training_data(args, keep_test=args.cv == "file"),
        args.cv,
        args.seed or 0,
    )
    _check_comparable(dataset, args)
    kind = dataset.target_type if dataset.target_type in (CONTINUOUS, SOFT) else "auto"
    if cv == "file":
        if dataset.is_test is None:
            raise ValueError(f"{args.file} marks no test rows. Give --cv a number of folds.")
        cv = [(np.flatnonzero(~dataset.is_test), np.flatnonzero(dataset.is_test))]
    elif isinstance(cv, str):
        raise ValueError(f"--cv is a number of folds, a share or 'file'; got {cv!r}.")

    named = {name: named_estimator(name, kind) for name in args.models or ()}
    named = named or default_estimators(
        dataset.data, dataset.target, target_type=kind, random_state=seed
    )
    estimators = {name: final_estimator(model) for name, model in named.items()}
    hierarchy = by_position(dataset)
    chosen = {"random_state": seed, "hierarchy": hierarchy, **dict(args.settings)}
    used = set().union(*(set_known(estimator, **chosen) for estimator in estimators.values()))
    if unknown := dict(args.settings).keys() - used:
        raise ValueError(f"None of the models has the parameter {min(unknown)!r}.")

    models = {
        name: make_model(model, _as_taken_by(model, dataset), args.text_options)
        for name, model in estimators.items()
    }
    # The table lists the models that failed.
    with warnings.catch_warnings(action="ignore", category=FitFailedWarning):
        result = compare(
            models,
            dataset.data,
            dataset.target,
            cv=cv,
            scoring=args.scoring and [scorer(name, hierarchy) for name in args.scoring],
            target_type=kind,
            threshold="auto" if args.threshold is None else args.threshold,
            groups=dataset.groups,
            sample_weight=dataset.sample_weight,
            n_resamples=args.resamples,
            n_jobs=args.n_jobs,
            cache=args.cache,
            random_state=seed,
            verbose=int(not args.quiet),
        )
    print(result, flush=True)
    if args.report is not None:
        result.to_html(args.report, title=f"Models compared on {args.file.name}")
        progress(f"Wrote {args.report}", args.quiet)
    if args.latex is not None:
        result.to_latex(args.latex, tables="all")
        progress(f"Wrote {args.latex}", args.quiet)
    for name, error in result.failures.items():
        raise ValueError(f"{name} failed. {error}")


def _as_taken_by(model: Any, dataset: Bunch) -> Bunch:
    """``compare`` gives a model that takes no soft labels their majority vote."""
    if dataset.target_type == SOFT and "target_type" not in model.get_params():
        return Bunch(**dataset | {"target_type": MULTILABEL})
    return dataset


def _check_comparable(dataset: Bunch, args: Namespace) -> None:
    if dataset.target_type in (MULTIOUTPUT, MIXED):
        held = "mixed targets" if dataset.target_type == MIXED else "classes"
        raise ValueError(
            f"The label columns of {args.file} hold {held}, which have no common score. Compare "
            f"on one of them, such as --labels {dataset.label_names[0]}, and --drop the others."
        )
