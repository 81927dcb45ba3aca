"""The ``predict`` command."""

import csv
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from .._atomic import atomic_path
from .._data.targets import MULTILABEL
from .._io.saving import read_model
from .._unwrap import final_estimator, layers
from ..datasets._sheets import NUMBER
from ._files import TABLES, check_output, file_format, load_as_written
from ._matching import load_as_in_training


def run(args: Namespace) -> None:
    if args.output is not None:
        check_output(args.output, args.model, args.file)
    model, notes = read_model(args.model, args.trusted)
    if args.proba and not hasattr(model, "predict_proba"):
        raise ValueError(
            f"{type(final_estimator(model)).__name__} gives no probabilities. Leave out --proba, "
            "or fit another model, such as clb or br."
        )
    dataset = load_as_in_training(args.file, args.options, model, notes)
    leading = {}
    if dataset.bag_ids is not None:
        leading = {notes.get("options", {}).get("bag_id", "bag"): dataset.bag_ids.tolist()}
    if args.keep:
        if isinstance(dataset.data, list):
            raise ValueError("--keep copies rows, but the file holds bags. Their ids are written.")
        if file_format(args.file, args.options) not in TABLES:
            raise ValueError("--keep copies columns of a CSV, Excel or Parquet table.")
        options = {"header": not notes.get("headerless")} | args.options
        leading = load_as_written(args.file, options, args.keep, None).to_dict("list")

    names = notes.get("label_names", _fitted(model, "label_names_"))
    header, values = _columns(model, dataset.data, names, args.proba)
    if twice := leading.keys() & set(header):
        raise ValueError(f"The predictions have a column {min(twice)!r} too, so it cannot be kept.")
    rows = ([*kept, *row.tolist()] for *kept, row in zip(*leading.values(), values, strict=True))
    if args.output is None:
        return _write_csv(sys.stdout, [*leading, *header], rows)
    with atomic_path(args.output) as path, path.open("w", encoding="utf-8", newline="") as stream:
        _write_csv(stream, [*leading, *header], rows)


def _fitted(model: Any, name: str) -> Any:
    """An attribute of the outermost layer that has it."""
    return next((getattr(layer, name) for layer in layers(model) if hasattr(layer, name)), None)


def _columns(model: Any, X: Any, names: Any, proba: bool) -> tuple[list[str], np.ndarray]:
    """The header and the cells. A class's probability is headed ``label=class``."""
    response = model.predict_proba(X) if proba else model.predict(X)
    kind, classes = _fitted(model, "target_type_"), _fitted(model, "classes_")
    if not isinstance(response, list):
        if not (proba and (kind != MULTILABEL if kind else np.ndim(model.predict(X)) == 1)):
            values = np.asarray(response).reshape(len(response), -1)
            return _or_numbered(names, values.shape[1]), values
        response, classes = [response], [classes]
    outputs = zip(_or_numbered(names, len(response)), classes, strict=True)
    return [f"{name}={value}" for name, known in outputs for value in known], np.hstack(response)


def _or_numbered(names: Any, count: int) -> list[str]:
    if names is not None:
        return [str(name) for name in names]
    return ["label"] if count == 1 else [f"label_{index}" for index in range(count)]


def _write_csv(stream: IO[str], header: list[str], rows: Iterator[list[Any]]) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_as_text, header))
    writer.writerows(map(_as_text, row) for row in rows)


def _as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str) or re.fullmatch(NUMBER, cell):
        return cell
    # The csv module would leave a lone carriage return unquoted, and it would start a new row.
    cell = re.sub(r"\r\n?", "\n", cell)
    return f"'{cell}" if re.match(r"\t|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]", cell) else cell
