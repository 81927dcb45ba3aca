"""The ``update`` command."""

import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._data.labels import UNKNOWN
from .._data.targets import MULTILABEL
from .._io.saving import write_model
from .._model.growing import Growing
from .._optional import require
from .._unwrap import final_estimator
from .._update import update
from ..datasets._columns import listed, loosely
from ..datasets._like import describe
from ..metrics._kinds import SOFT
from ._files import TABLES, check_output, file_format, input_files, known_cells, progress
from ._hierarchy import by_position, settle_hierarchy
from ._notes import revised_notes
from ._saved import SavedModel
from ._targets import lists_tags, with_labels
from ._training import load_training_data


def run(args: Namespace) -> None:
    check_output(args.output, *input_files(args))
    saved = SavedModel.open(args.model, args.trusted, args.output)
    _check_updatable(saved, args)
    model, like = saved.without_guarantee(), saved.like
    estimator, old = final_estimator(model), like["label_names"]
    if _has_named_labels(saved):
        dataset = _read_with_new_labels(saved, args)
    else:
        dataset = load_training_data(args, saved)
    # A model that learned without its file's hierarchy goes on without it.
    has_hierarchy = getattr(estimator, "hierarchy", None) is not None
    dataset.hierarchy = like["hierarchy"] if has_hierarchy else None
    settle_hierarchy(dataset, args.hierarchy)
    if has_hierarchy or args.hierarchy:
        estimator.set_params(hierarchy=by_position(dataset))
        like = like | {"hierarchy": dataset.hierarchy}

    y, new = dataset.target, dataset.label_names[len(old) :] if _has_named_labels(saved) else []
    if new:
        progress(f"Adding {listed(new)}", args.quiet)
    if new or args.hierarchy:
        frame = require("pandas", "pandas").DataFrame
        named = frame.sparse.from_spmatrix if sparse.issparse(y) else frame
        y = named(y, columns=[*estimator.label_names_, *new])
        like = _with_new_labels(like, dataset.label_names)
    progress(f"Updating {saved.name} with {y.shape[0]:,} samples", args.quiet)
    model = update(model, dataset.data, y, dataset.sample_weight, groups=dataset.groups)
    notes = revised_notes(saved.notes, args, dataset) | {"like": describe(like)}
    write_model(model, args.output, args.trusted, notes)
    progress(f"Saved {args.output}", args.quiet)
    if saved.guarantee is not None:
        warnings.warn(
            f"{args.output} has no guarantee. {_renewal(saved, args.output)}", stacklevel=2
        )


def _has_named_labels(saved: SavedModel) -> bool:
    return saved.kind in (MULTILABEL, SOFT) and isinstance(saved.like["label_names"], list)


def _check_updatable(saved: SavedModel, args: Namespace) -> None:
    estimator = final_estimator(saved.model)
    if not isinstance(estimator, Growing):
        raise ValueError(
            f"A {saved.name} cannot be updated. Fit it again on all the rows, or fit with --model "
            "multix or clb, which can."
        )
    if args.hierarchy == "none" or (args.hierarchy and not _has_named_labels(saved)):
        raise ValueError(
            "An update can only give a hierarchy to labels that have names, and cannot take one "
            "away. Fit the model again."
        )
    if saved.guarantee is not None and args.output.exists() and args.output.samefile(args.model):
        raise ValueError(
            f"An update ends the guarantee of {args.model}, so write it to another file. "
            + _renewal(saved, "NEW")
        )


def _renewal(saved: SavedModel, path: Any) -> str:
    guarantee: Any = saved.guarantee
    goals = {**guarantee._goals, "confidence": guarantee.confidence}
    flags = " ".join(f"--{name} {goal:g}" for name, goal in goals.items())
    flags += " --average samples" * (guarantee.average == "samples")
    return (
        "Prove it again on rows that the model has not learned from: "
        f"sklearn-multix guarantee {path} FILE {flags} -o {path}"
    )


def _read_with_new_labels(saved: SavedModel, args: Namespace) -> Bunch:
    """The file's own labels, placed among the model's. Those that the model lacks come last."""
    old, earlier, options = saved.like["label_names"], saved.like["options"], dict(args.options)
    if options.get("target_type", saved.kind) != saved.kind:
        raise ValueError(f"The model's target is {saved.kind}. Leave out --target-type.")
    if saved.kind == SOFT:
        options["target_type"] = SOFT
    same_column = options.get("labels") in (None, earlier.get("labels"))
    if same_column and earlier.get("tag_separator") and file_format(args.file, options) in TABLES:
        options.setdefault("tag_separator", earlier["tag_separator"])
    # Without a type of target to follow, the reader leaves the labels as the file has them.
    free = replace(saved, notes=saved.notes | {"like": saved.like | {"target_type": None}})
    dataset = load_training_data(Namespace(**vars(args) | {"options": options}), free)
    if isinstance(dataset.label_names, range):
        return load_training_data(args, saved)
    if dataset.target_type not in (MULTILABEL, SOFT) and len(dataset.label_names) > 1:
        raise ValueError(f"The model predicts labels, but {args.file} holds classes or numbers.")
    if dataset.target_type not in (MULTILABEL, SOFT):
        _classes_as_labels(dataset)
    if not lists_tags(dataset):
        spelled = {loosely(name): name for name in old} | {name: name for name in old}
        names = dataset.label_names
        dataset.label_names = [spelled.get(n, spelled.get(loosely(n), n)) for n in names]
    elif {*old}.isdisjoint(dataset.label_names):
        raise ValueError(
            f"{args.file} names none of the model's tags, which may be absent from its rows or "
            "never checked. Give each label to teach a column of 1 and 0, and name those with "
            "--labels."
        )
    names = [*dict.fromkeys([*old, *dataset.label_names])]
    dataset.target, dataset.label_names = with_labels(dataset, names), names
    return dataset


def _classes_as_labels(dataset: Bunch) -> None:
    """One column reads as classes, whether it is a label's or holds one tag a row."""
    y, dataset.target_type = dataset.target.reshape(len(dataset.target), -1), MULTILABEL
    known = known_cells(y)
    tags = sorted({*y[known].tolist()}, key=str)
    if dataset.options["format"] == "fasttext" or not {*tags} <= {0, 1}:
        blank = 0 if dataset.options.get("blank") == "absent" else UNKNOWN
        y = np.where(known, y == np.array(tags, dtype=object), blank)
        dataset.label_names, dataset.options["tag_separator"] = [*map(str, tags)], "|"
    dataset.target = y.astype(np.int8)


def _with_new_labels(like: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """So that the next file's columns for them are found without ``--labels``."""
    options, old = dict(like["options"]), Bunch(**like)
    column = options.get("labels")
    if isinstance(column, list) or (
        isinstance(column, str)
        and not lists_tags(old)
        and not all(loosely(name).startswith(loosely(column).rstrip("*")) for name in names)
    ):
        options["labels"] = names
    return like | {"label_names": names, "options": options}
