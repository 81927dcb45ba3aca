"""What ``fit`` and ``compare`` share: the labelled file, and a Pipeline that suits it."""

from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch

from .._data.targets import MULTICLASS, MULTIOUTPUT
from .._sklearn import safe_indexing
from ..datasets._columns import loosely
from ..datasets._load import load_for_models
from ..datasets._preprocessing import matrices, preprocessing_steps, string_columns
from ._encoding import fill_cache, open_encoder
from ._files import TABLES, as_written, file_format, known_cells, progress
from ._hierarchy import settle_hierarchy
from ._keywords import flag
from ._models import declare_target
from ._saved import SavedModel


def load_training_data(
    args: Namespace, earlier: SavedModel | None = None, keep_test: bool = False
) -> Bunch:
    """The Bunch of ``datasets.load``, with ``groups``; it follows an ``earlier`` model's file."""
    encoder = None if earlier else open_encoder(args)
    progress(f"Reading {args.file}", args.quiet)
    options, groups = dict(args.options), None
    if earlier and args.groups is None:
        args.groups = earlier.notes.get("groups")
    if args.groups:
        groups = load_groups(args, earlier)
        others = [name for name in options.get("drop", []) if loosely(name) != loosely(args.groups)]
        options["drop"] = [*others, args.groups]
    found = earlier.read(args.file, options) if earlier else load_for_models(args.file, **options)
    dataset = Bunch(**found, groups=groups)
    check_training_data(dataset, args, is_first=not earlier)
    if not keep_test and dataset.is_test is not None and dataset.is_test.any():
        if dataset.is_test.all():
            raise ValueError(f"Every row of {args.file} is marked for testing. Use evaluate.")
        progress(f"Leaving out {dataset.is_test.sum():,} marked test rows", args.quiet)
        keep_rows(dataset, ~dataset.is_test)
    kind = earlier.kind if earlier else dataset.target_type
    if dataset.target.shape[1:] == (1,) and kind in (MULTICLASS, MULTIOUTPUT):
        _drop_rows_without_class(dataset, args.quiet)
    if not earlier:
        settle_hierarchy(dataset, args.hierarchy)
    if encoder is not None:
        fill_cache(encoder, dataset)
    return dataset


def check_training_data(dataset: Bunch, args: Namespace, *, is_first: bool = True) -> None:
    """Only a model's first file chooses its features, and must show what absent looks like."""
    if dataset.target is None:
        raise ValueError(f"{args.file} holds no labels to learn from.")
    if args.groups is not None and loosely(args.groups) in map(loosely, dataset.label_names):
        raise ValueError(f"{args.groups!r} is a label, so it cannot be --groups too.")
    if not is_first:
        return
    if args.text_options and not string_columns(matrices(dataset.data)[0])[0]:
        given = flag(min(args.text_options))
        raise ValueError(f"{given} is for text, and {args.file} has none. Name it with --text.")


def load_groups(args: Namespace, earlier: SavedModel | None) -> np.ndarray:
    """The group of each row, or of each bag."""
    options = args.options
    if earlier:
        options = earlier.layout(args.file, options)
    column, bag_id = args.groups, options.get("bag_id")
    hint = " The model was fitted with groups; if these rows have none, pass --groups ''."
    hint *= bool(earlier and earlier.notes.get("groups") == column)
    if file_format(args.file, options) not in (*TABLES, "arff"):
        raise ValueError(
            f"--groups names a column of a CSV, Excel, JSON Lines, Parquet or ARFF file.{hint}"
        )
    is_bag_id = bag_id is not None and loosely(bag_id) == loosely(column)
    try:
        options = as_written(args.file, options, [column])
        options |= {"labels": [], "bag_id": None if is_bag_id else bag_id, "to_predict": False}
        data = load_for_models(args.file, **options).data
    except ValueError as error:
        raise ValueError(f"Cannot read --groups {column}. {error}{hint}") from error
    if isinstance(data, list):
        unit, found = "bag", [set(bag.iloc[:, 0]) for bag in data]
    else:
        unit, found = "row", [{cell} for cell in data.iloc[:, 0]]
    check_groups(found, column, unit)
    groups = [names.pop() for names in found]
    return np.array(list(dict.fromkeys(groups)) if is_bag_id else groups)


def check_groups(found: list[set[str]], column: str, unit: str, start: int = 1) -> None:
    """``found`` has the names of groups that each row or bag gives."""
    for number, names in enumerate(found, start):
        if any(name.lower() in ("", "?", "na", "n/a") for name in names):
            raise ValueError(f"--groups {column} is blank in {unit} {number}. Fill it in.")
        if len(names) > 1:
            raise ValueError(f"--groups {column} differs within bag {number}. Give it one group.")


def _drop_rows_without_class(dataset: Bunch, quiet: bool) -> None:
    """Make one column of classes with blanks a 1-d target, which every estimator takes."""
    known = known_cells(dataset.target)[:, 0]
    progress(f"Leaving out {np.sum(~known):,} rows without a class", quiet)
    keep_rows(dataset, known)
    dataset.target, dataset.target_type = np.array(dataset.target[:, 0].tolist()), MULTICLASS


def keep_rows(dataset: Bunch, wanted: np.ndarray) -> None:
    for key in ("data", "target", "groups", "is_test", "sample_weight", "bag_ids"):
        if dataset.get(key) is not None:
            dataset[key] = safe_indexing(dataset[key], np.flatnonzero(wanted).tolist())


def make_model(estimator: Any, dataset: Bunch, text_options: dict[str, Any]) -> Pipeline:
    """A Pipeline that ends in ``estimator``, which is told of the file's views and target."""
    declare_target(estimator, dataset)
    if dataset.views and estimator.get_params().get("views", False) is None:
        estimator.set_params(views=dataset.views)
    # A file to predict may have blanks even if this one has none.
    steps = preprocessing_steps(estimator, dataset.data, impute=True, text_options=text_options)
    return Pipeline([*steps.items(), ("model", estimator)])
