"""The ``explain`` command."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .._data.targets import MULTILABEL
from .._model.estimator import Estimator
from .._sklearn import safe_indexing
from .._unwrap import final_estimator
from ..inspection import Explanation, explain
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT
from ._models import find_labels
from ._notes import fitted
from ._output import Rows, joined, open_input, sample_names, write_table
from ._saved import SavedModel

_COLUMNS = ["label", "prediction", "baseline", "part", "contribution"]
# An explanation holds a number for every part and label.
_ROWS_AT_ONCE = 20


def run(args: Namespace) -> None:
    with open_input(args) as file:
        saved = SavedModel.open(args.model, args.trusted, args.output)
        if not isinstance(final_estimator(saved.model), Estimator):
            raise ValueError(f"explain needs a model of this package, and {saved.name} is none.")
        write_table(_lines(saved, file, args), args.output)


def _lines(saved: SavedModel, file: Path, args: Namespace) -> Rows:
    dataset = saved.read_features(file, args.options)
    header, *samples = sample_names(saved, file, dataset, args)
    background = args.background and saved.read_features(args.background, args.options).data
    for start in range(0, len(samples), _ROWS_AT_ONCE):
        rows = [*range(len(samples))[start : start + _ROWS_AT_ONCE]]
        X = safe_indexing(dataset.data, rows)
        found = explain(saved.model, X, by=args.by, background=background)
        names, chosen = _outputs(saved, X, found)
        if args.explained:
            chosen = [find_labels(args.explained, names, "--for")] * len(rows)
        if start == 0:
            yield joined(header, _COLUMNS)
        for row, why, columns in zip(rows, found, chosen, strict=True):
            for at in columns:
                about = [names[at], float(why.prediction[at]), float(why.baseline[at])]
                parts = why.top(why.label_names[at], args.top_k) or [("", 0.0)]
                yield from (
                    [*samples[row], *about, _part(name, args), share] for name, share in parts
                )


def _outputs(saved: SavedModel, X: Any, found: list[Explanation]) -> tuple[list[str], list[Any]]:
    """The names of the model's outputs, and for each sample the places of those it predicts."""
    names = [*map(str, found[0].label_names)]
    if saved.kind in (MULTILABEL, SOFT):
        # A label that is left to review needs its reasons most.
        pairs = zip(saved.predict(X) != 0, found, strict=True)
        chosen = [
            np.flatnonzero(on) if on.any() else [why.prediction.argmax()] for on, why in pairs
        ]
        return saved.label_names(len(names)), chosen
    if saved.kind == CONTINUOUS:
        return saved.label_names(len(names)), [range(len(names))] * len(found)
    classes = fitted(saved.model, "classes_")
    if saved.kind != MIXED and not isinstance(classes, list):
        predicted = [*map(str, saved.predict(X).tolist())]
        return names, [[names.index(name) if name in names else 1] for name in predicted]
    start, outputs = 0, []
    for name, known in zip(saved.label_names(len(classes)), classes, strict=True):
        own = start + np.arange(1 if known is None else len(known))
        start += len(own)
        if saved.kind == MIXED and known is not None and known.tolist() == [0, 1]:
            own = own[1:]
            names[own[0]] = name
        outputs.append(own)
    return names, [[own[why.prediction[own].argmax()] for own in outputs] for why in found]


def _part(name: Any, args: Namespace) -> Any:
    """Instances count from 1, as rows do. A column needs no mark of the step that prepared it."""
    if args.by == "instance":
        return name + 1 if isinstance(name, int) else name
    return re.sub("^(numbers|categories)__", "", str(name))
