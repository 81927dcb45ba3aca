"""The ``fit`` command."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import Bunch, get_tags
from sklearn.utils.validation import has_fit_parameter

from .._io.saving import write_model
from .._model.routing import group_params, weight_params
from .._optional import require
from ..comparison._estimators import make_seeded, set_known
from ..datasets._preprocessing import matrices, string_columns
from ._files import check_output, file_format, progress, view_widths
from ._training import load_training_data, make_model


def run(args: Namespace) -> None:
    check_output(args.output, args.file)
    require("skops.io", "save")
    dataset = load_training_data(args)
    bags = isinstance(dataset.data, list)
    estimator = make_seeded(args.model or ("miclb" if bags else "clb"), args.seed)
    name = type(estimator).__name__
    if bags and not get_tags(estimator).input_tags.three_d_array:
        raise ValueError(f"{args.file} holds bags, which {name} does not take. Use --model miclb.")
    if dataset.sample_weight is not None and not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(f"{args.file} weights its rows, which {name} cannot. Use --model clb.")
    set_known(estimator, verbose=int(not args.quiet))
    chosen = ({} if args.threshold is None else {"threshold": args.threshold}) | dict(args.settings)
    if unknown := chosen.keys() - set_known(estimator, **chosen):
        raise ValueError(
            f"{name} has no parameter {min(unknown)!r}. It has {', '.join(estimator.get_params())}."
        )

    size = f"{dataset.target.shape[0]:,} {'bags' if bags else 'rows'}"
    progress(f"Fitting {name} on {size}", args.quiet)
    pipeline = make_model(estimator, dataset)
    params = weight_params(pipeline, dataset.sample_weight) | group_params(pipeline, dataset.groups)
    pipeline.fit(dataset.data, dataset.target, **params)
    set_known(estimator, verbose=chosen.get("verbose", 0))
    if dataset.target.ndim == 2:
        estimator.label_names_ = np.array(dataset.label_names, dtype=object)
    write_model(pipeline, args.output, (), _notes(dataset, args.file, args.options))
    progress(f"Saved {args.output}", args.quiet)


def _notes(dataset: Bunch, file: Path, options: dict[str, Any]) -> dict[str, Any]:
    """What ``predict`` needs to read another file as this one was. Only ever add to it."""
    X, names = matrices(dataset.data)[0], dataset.feature_names
    text, categories = string_columns(X)
    kept = ("bag_id", "features", "drop", "decimal")
    return {
        "format": file_format(file, options),
        "view_widths": view_widths(dataset),
        "feature_names": None if isinstance(names, range) else names,
        "feature_range": [names.start, names.stop] if isinstance(names, range) else None,
        "label_names": [str(name) for name in dataset.label_names],
        "text": text,
        "categories": categories,
        "container": "frame" if hasattr(X, "columns") else "csr" if issparse(X) else "array",
        "bags": isinstance(dataset.data, list),
        "headerless": options.get("header") is False,
        "options": {key: options[key] for key in kept if key in options},
    }
