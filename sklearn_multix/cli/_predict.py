"""The ``predict`` command."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._data.labels import UNKNOWN
from .._data.sparse_labels import MANY_LABELS
from .._data.targets import MULTICLASS, MULTILABEL, MULTIOUTPUT
from .._model.label_options import LabelOptions
from ..inspection import novelty
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT
from ._keywords import BOUNDS, flag, given
from ._notes import fitted
from ._output import Rows, bag_ids, kept_columns, open_input, side_by_side, write_table
from ._saved import SavedModel
from ._targets import as_pandas, cells_of, certain_labels, lists_tags

# It reads back as unknown, so a sheet that a person has worked through can go to update.
_TO_REVIEW = "?"


def run(args: Namespace) -> None:
    _check_flags(args)
    with open_input(args) as file:
        saved = SavedModel.open(args.model, args.trusted, args.output)
        _check_model(saved, args)
        saved.set_decisions(args)
        rows = _predictions(saved, file, args)
        if args.keep:
            rows = _after(kept_columns(saved, file, args), rows)
        write_table(rows, args.output)


def _check_flags(args: Namespace) -> None:
    # Here it says how to write tags, not how to read them.
    if args.options.pop("tag_separator", None) is not None and not args.tags:
        raise ValueError("--tag-separator joins the tags of --tags. Add that, or leave it out.")
    if "labels" in args.options and not args.known:
        raise ValueError("--labels says where those of --known are. Add that, or leave it out.")
    if args.background and not args.novelty:
        raise ValueError("--background is what --novelty compares with. Add that, or leave it out.")
    deciding = [*given(args, BOUNDS), *["threshold"] * (args.threshold is not None)]
    if (chances := _asks_for_probabilities(args)) and deciding:
        name = flag(deciding[-1])
        raise ValueError(f"{name} changes decisions, not probabilities. Leave out {chances}.")


def _asks_for_probabilities(args: Namespace) -> str | None:
    return "--proba" if args.proba else "--top-k" if args.top_k else None


def _check_model(saved: SavedModel, args: Namespace) -> None:
    if args.top_k and saved.kind in (CONTINUOUS, MIXED, MULTIOUTPUT):
        raise ValueError(
            f"--top-k ranks labels, or the classes of one column, but the target is {saved.kind}."
        )
    if (chances := _asks_for_probabilities(args)) and not hasattr(saved.model, "predict_proba"):
        fix = "use --std" if saved.kind == CONTINUOUS else "fit another model, such as clb or br"
        raise ValueError(f"{saved.name} gives no probabilities. Leave out {chances}, or {fix}.")
    if args.tags and saved.kind in (CONTINUOUS, MIXED):
        raise ValueError(f"The model's target is {saved.kind}, not tags. Leave out --tags.")
    if args.std and not saved.has_std:
        raise ValueError(
            f"This {saved.name} gives no standard deviations, which take a target of numbers and "
            "a fit that held rows out. Leave out --std."
        )
    if args.known:
        saved.label_options("--known")
    n_labels = len(fitted(saved.model, "classes_")) if saved.kind == MULTILABEL else 0
    if n_labels > MANY_LABELS and not (args.tags or args.top_k):
        advice = "--tags or --top-k 5 writes only the likely ones."
        warnings.warn(f"Each of the {n_labels:,} labels gets a column. {advice}", stacklevel=2)


def _after(kept: Rows, rows: Rows) -> Rows:
    """The predictions are begun first, since their faults are the more telling."""
    return side_by_side(kept, chain([next(rows)], rows))


def _predictions(saved: SavedModel, file: Path, args: Namespace) -> Rows:
    """Only one chunk is in memory at a time."""
    background = args.background and saved.read_features(args.background, args.options).data
    labels = _known_options(saved) if args.known else {"labels": []}
    lean = bool(args.tags or args.top_k) and not args.known
    for index, chunk in enumerate(saved.read_chunks(file, labels | args.options, lean)):
        tables = [] if chunk.bag_ids is None else [bag_ids(chunk, args)]
        tables += _answers(saved, chunk, args)
        if args.novelty:
            found = novelty(saved.model, chunk.data, background=background)
            tables += [_table(["is_novel"], found.is_novel * 1)]
            tables += [_table(["novelty_p_value"], found.p_value)]
        yield from islice(side_by_side(*tables), index > 0, None)


def _known_options(saved: SavedModel) -> dict[str, Any]:
    """A blank is a cell to predict, whatever it meant in training."""
    negative = {"negative": saved.like["options"].get("negative", 0)}
    return {"blank": "unknown"} | (negative if saved.kind == MULTILABEL else {})


def _known(chunk: Bunch) -> np.ndarray:
    if chunk.target is None:
        raise ValueError("The file has no labels for --known. Say where they are with --labels.")
    cells = certain_labels(chunk)
    return np.where(cells == 1, cells, UNKNOWN) if lists_tags(chunk) else cells


def _answers(saved: SavedModel, chunk: Bunch, args: Namespace) -> Iterator[Rows]:
    X, known = chunk.data, {"known": _known(chunk)} if args.known else {}
    if saved.kind in (CONTINUOUS, MIXED):
        yield from _numbers(saved, X, args)
    elif args.proba:
        yield _table(*_probabilities(saved, X, known))
    elif args.top_k:
        yield _top_k(saved, X, known, args.top_k)
    else:
        predict = saved.predict_lean if args.tags else saved.predict
        values = saved.ask("predict", X, **known) if known else predict(X)
        yield from _decisions(saved, values.reshape(values.shape[0], -1), args)


def _table(header: list[str], values: np.ndarray) -> Rows:
    yield header
    yield from (row.tolist() for row in values.reshape(len(values), -1))


def _numbers(saved: SavedModel, X: Any, args: Namespace) -> Iterator[Rows]:
    """Numbers, or a mixed table, in which only the classes have probabilities."""
    found, std = (
        saved.ask("predict", X, return_std=True) if args.std else (saved.ask("predict", X), 0)
    )
    if saved.kind == CONTINUOUS:
        numbers = saved.label_names(np.size(found[0]))
        yield _table(numbers, found)
    else:
        kinds, frame = fitted(saved.model, "target_types_"), as_pandas(found)
        numbers = [str(name) for name, kind in kinds.items() if kind == CONTINUOUS]
        chances = saved.model.predict_proba(X) if args.proba else {}
        for name, classes in zip(kinds, fitted(saved.model, "classes_"), strict=True):
            if name not in chances:
                yield _table([str(name)], cells_of(frame[name]))
            elif classes.tolist() == [0, 1]:
                yield _table([str(name)], chances[name][:, 1])
            else:
                yield _table([f"{name}={value}" for value in classes], chances[name])
    if args.std:
        yield _table([f"{name}_std" for name in numbers], np.asarray(std))


def _probabilities(saved: SavedModel, X: Any, known: dict[str, Any]) -> tuple[list[str], Any]:
    """A class's probability is headed ``label=class``."""
    response = saved.ask("predict_proba", X, **known)
    kind, classes = saved.kind, fitted(saved.model, "classes_")
    if not isinstance(response, list):
        if kind in (MULTILABEL, SOFT) or (kind is None and saved.predict(X).ndim == 2):
            return saved.label_names(response.shape[1]), np.asarray(response)
        response, classes = [response], [classes]
    outputs = zip(saved.label_names(len(response)), classes, strict=True)
    return [f"{name}={value}" for name, known in outputs for value in known], np.hstack(response)


def _top_k(saved: SavedModel, X: Any, known: dict[str, Any], k: int) -> Rows:
    """A name and a probability for each rank."""
    is_tags = saved.kind in (MULTILABEL, SOFT)
    if is_tags and isinstance(saved.decider, LabelOptions) and not known:
        names = saved.label_names(len(saved.decider.classes_))
        best, chances = saved.ask("predict_top_k", X, k=min(k, len(names)))
    else:
        names, chances = _probabilities(saved, X, known)
        best = np.argsort(-chances, axis=1, kind="stable")[:, :k]
        chances = np.take_along_axis(chances, best, axis=1)
    if saved.kind == MULTICLASS:
        names = fitted(saved.model, "classes_").tolist()
    titles = ("class" if saved.kind == MULTICLASS else "tag", "probability")
    yield [f"{title}_{rank + 1}" for rank in range(best.shape[1]) for title in titles]
    for row, own in zip(best.tolist(), chances.tolist(), strict=True):
        yield [cell for at, chance in zip(row, own, strict=True) for cell in (names[at], chance)]


def _decisions(saved: SavedModel, values: Any, args: Namespace) -> Iterator[Rows]:
    names = saved.label_names(values.shape[1])
    if args.tags and _has_tags(saved, values):
        earlier = saved.like["options"]
        separator = getattr(args, "tag_separator", None) or earlier.get("tag_separator") or "|"
        title = earlier["labels"] if earlier.get("tag_separator") else "tags"
        yield _tags(title, names, values == 1, separator)
        if saved.reviews:
            yield _tags("to_review", names, values == UNKNOWN, separator)
    elif saved.reviews:
        yield _table(names, np.where(values == UNKNOWN, _TO_REVIEW, values.astype(object)))
    else:
        yield _table(names, values)


def _has_tags(saved: SavedModel, values: Any) -> bool:
    """False for one column of classes, which are names already."""
    kind = saved.kind
    if kind == MULTICLASS or (kind not in (MULTILABEL, SOFT) and values.shape[1] == 1):
        return False
    are_labels = saved.reviews or sparse.issparse(values) or np.isin(values, (0, 1)).all()
    if kind == MULTIOUTPUT or not are_labels:
        raise ValueError("The model predicts a class for each output, not tags. Leave out --tags.")
    return True


def _tags(title: str, names: list[str], chosen: Any, separator: str) -> Rows:
    if clash := next((name for name in names if separator in name), None):
        raise ValueError(
            f"The tag {clash!r} holds {separator!r}, which would also stand between the tags. "
            "Choose another mark with --tag-separator."
        )
    yield [title]
    chosen = sparse.csr_array(chosen).sorted_indices()
    for start, stop in pairwise(chosen.indptr):
        yield [separator.join(names[at] for at in chosen.indices[start:stop])]
