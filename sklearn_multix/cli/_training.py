"""What ``fit`` and ``compare`` share: the labelled file, and a Pipeline that suits it."""

import re
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from .._data.targets import MULTICLASS, MULTIOUTPUT
from .._sklearn import safe_indexing
from ..comparison._estimators import set_known
from ..datasets import load
from ..datasets._columns import loosely
from ..datasets._preprocessing import preprocessing_steps
from ._files import TABLES, file_format, load_as_written, progress

_ID_NAME = r"(?i)(.*[ _.-])?id|index|unnamed: 0"


def load_training_data(args: Namespace) -> Bunch:
    """The Bunch of ``datasets.load``, with ``groups``."""
    progress(f"Reading {args.file}", args.quiet)
    options, groups = dict(args.options), None
    if args.groups is not None:
        groups = _load_groups(args)
        others = [name for name in options.get("drop", []) if loosely(name) != loosely(args.groups)]
        options["drop"] = [*others, args.groups]
    dataset = Bunch(**load(args.file, **options), groups=groups)
    if dataset.target is None:
        raise ValueError(f"{args.file} holds no labels to learn from.")
    if groups is not None and loosely(args.groups) in map(loosely, dataset.label_names):
        raise ValueError(f"{args.groups!r} is a label, so it cannot be --groups too.")
    # In a file sorted by label, a row's number gives its labels away.
    for name in () if "features" in options else getattr(dataset.data, "columns", ()):
        if re.fullmatch(_ID_NAME, name) and dataset.data[name].is_unique:
            advice = f"but is used as a feature. Leave it out with --drop {name!r}."
            warnings.warn(f"The column {name!r} looks like an id, {advice}", stacklevel=2)
    if dataset.target_type == MULTIOUTPUT and dataset.target.shape[1] == 1:
        _drop_rows_without_class(dataset, args.quiet)
    return dataset


def _load_groups(args: Namespace) -> np.ndarray:
    """The group of each row, or of each bag."""
    column, bag_id = args.groups, args.options.get("bag_id")
    if file_format(args.file, args.options) not in (*TABLES, "arff"):
        raise ValueError("--groups names a column of a CSV, Excel, Parquet or ARFF file.")
    is_bag_id = bag_id is not None and loosely(bag_id) == loosely(column)
    try:
        data = load_as_written(args.file, args.options, [column], None if is_bag_id else bag_id)
    except ValueError as error:
        raise ValueError(f"Cannot read --groups {column}. {error}") from error
    if isinstance(data, list):
        unit, found = "bag", [set(bag.iloc[:, 0]) for bag in data]
    else:
        unit, found = "row", [{cell} for cell in data.iloc[:, 0]]
    for number, names in enumerate(found, 1):
        if any(name.lower() in ("", "?", "na", "n/a") for name in names):
            raise ValueError(f"--groups {column} is blank in {unit} {number}. Fill it in.")
        if len(names) > 1:
            raise ValueError(f"--groups {column} differs within bag {number}. Give it one group.")
    groups = [names.pop() for names in found]
    return np.array(list(dict.fromkeys(groups)) if is_bag_id else groups)


def _drop_rows_without_class(dataset: Bunch, quiet: bool) -> None:
    """Make one column of classes with blanks a 1-d target, which every estimator takes."""
    rows = [row for row, value in enumerate(dataset.target[:, 0]) if value is not None]
    progress(f"Leaving out {len(dataset.target) - len(rows):,} rows without a class", quiet)
    dataset.target, dataset.target_type = np.array(dataset.target[rows, 0].tolist()), MULTICLASS
    for key in ("data", "groups", "is_test", "sample_weight"):
        dataset[key] = None if dataset[key] is None else safe_indexing(dataset[key], rows)


def make_model(estimator: Any, dataset: Bunch) -> Pipeline:
    """A Pipeline that ends in ``estimator``, which is told of the file's views and outputs."""
    if dataset.target_type == MULTIOUTPUT and not set_known(estimator, target_type=MULTIOUTPUT):
        raise ValueError(
            f"The label columns hold classes, which {type(estimator).__name__} cannot learn "
            "together. Use --model clb, or choose one column with --labels."
        )
    # A file to predict may have blanks even if this one has none.
    impute = True
    if dataset.views and estimator.get_params().get("views", False) is None:
        estimator.set_params(views=dataset.views)
        impute = not _blanks_are_absent_views(dataset)
    steps = preprocessing_steps(estimator, dataset.data, impute=impute)
    return Pipeline([*steps.items(), ("model", estimator)])


def _blanks_are_absent_views(dataset: Bunch) -> bool:
    """Whether every blank is part of a view that its row lacks, which needs no imputing."""
    if not isinstance(dataset.data, np.ndarray):
        return False
    blanks = (np.isnan(dataset.data[:, view]) for view in dataset.views.values())
    return all((blank.any(axis=1) == blank.all(axis=1)).all() for blank in blanks)
