"""The ``predict`` command."""

import csv
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, compress
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._atomic import atomic_path
from .._data.targets import MULTICLASS, MULTILABEL, MULTIOUTPUT
from ..datasets._load import load_chunks
from ..datasets._sheets import NUMBER
from ..datasets._source import rereadable
from ._files import TABLES, as_written, check_output, file_format
from ._notes import fitted
from ._saved import SavedModel

Rows = Iterator[list[Any]]


def run(args: Namespace) -> None:
    if args.output is not None:
        check_output(args.output, args.model, args.file)
    # Here it says how to write tags, not how to read them.
    if args.options.pop("tag_separator", None) is not None and not args.tags:
        raise ValueError("--tag-separator joins the tags of --tags. Add that, or leave it out.")
    if args.proba and args.threshold is not None:
        raise ValueError("--threshold changes decisions, not probabilities. Leave out --proba.")
    saved = SavedModel.open(args.model, args.trusted)
    if args.proba and not hasattr(saved.model, "predict_proba"):
        raise ValueError(
            f"{saved.name} gives no probabilities. Leave out --proba, or fit another model, such "
            "as clb or br."
        )
    if args.threshold is not None:
        saved.set_threshold(args.threshold)
    # With --keep the file is read twice, which a pipe does not allow.
    with rereadable(args.file) if args.keep else nullcontext(args.file) as file:
        rows = _predictions(saved, file, args)
        if args.keep:
            rows = _with_kept(rows, saved, file, args)
        if args.output is None:
            return _write_csv(sys.stdout, rows)
        with atomic_path(args.output) as path, path.open("w", encoding="utf-8", newline="") as out:
            _write_csv(out, rows)


def _predictions(saved: SavedModel, file: Path, args: Namespace) -> Rows:
    """The header, and then a row a sample. Only one chunk is in memory at a time."""
    for index, chunk in enumerate(saved.read_chunks(file, args.options)):
        if args.keep and chunk.bag_ids is not None:
            raise ValueError("--keep copies rows, but the file holds bags. Their ids are written.")
        header, values = (_probabilities if args.proba else _decisions)(saved, chunk.data)
        rows: Rows = (row.tolist() for row in values)
        if args.tags and _has_tags(saved, values):
            header, rows = _tags(saved, header, rows, getattr(args, "tag_separator", None))
        if chunk.bag_ids is not None:
            header = _joined([chunk.options.get("bag_id", "bag")], header)
            rows = ([bag, *row] for bag, row in zip(chunk.bag_ids.tolist(), rows, strict=True))
        if index == 0:
            yield header
        yield from rows


def _decisions(saved: SavedModel, X: Any) -> tuple[list[str], np.ndarray]:
    values = saved.predict(X)
    values = values.reshape(len(values), -1)
    return saved.label_names(values.shape[1]), values


def _probabilities(saved: SavedModel, X: Any) -> tuple[list[str], np.ndarray]:
    """A class's probability is headed ``label=class``."""
    response = saved.model.predict_proba(X)
    kind, classes = saved.like["target_type"], fitted(saved.model, "classes_")
    if not isinstance(response, list):
        if kind == MULTILABEL or (kind is None and saved.predict(X).ndim == 2):
            return saved.label_names(response.shape[1]), np.asarray(response)
        response, classes = [response], [classes]
    outputs = zip(saved.label_names(len(response)), classes, strict=True)
    return [f"{name}={value}" for name, known in outputs for value in known], np.hstack(response)


def _has_tags(saved: SavedModel, values: np.ndarray) -> bool:
    """False for one column of classes, which are names already."""
    kind = saved.like["target_type"]
    if kind == MULTICLASS or (kind != MULTILABEL and values.shape[1] == 1):
        return False
    if kind == MULTIOUTPUT or not np.isin(values, (0, 1)).all():
        raise ValueError("The model predicts a class for each output, not tags. Leave out --tags.")
    return True


def _tags(
    saved: SavedModel, names: list[str], rows: Rows, separator: str | None
) -> tuple[list[str], Rows]:
    earlier = saved.like["options"]
    separator = separator or earlier.get("tag_separator") or "|"
    if clash := next((name for name in names if separator in name), None):
        raise ValueError(
            f"The tag {clash!r} holds {separator!r}, which would also stand between the tags. "
            "Choose another mark with --tag-separator."
        )
    title = earlier["labels"] if earlier.get("tag_separator") else "tags"
    return [title], ([separator.join(compress(names, row))] for row in rows)


def _with_kept(rows: Rows, saved: SavedModel, file: Path, args: Namespace) -> Rows:
    header = next(rows)
    options = saved.layout(file, args.options)
    if file_format(file, options) not in TABLES:
        raise ValueError("--keep copies columns of a CSV, Excel, JSON Lines or Parquet table.")
    chunks = load_chunks(file, [], **as_written(file, options, args.keep))
    first = next(chunks)
    yield _joined(first.feature_names, header)
    kept = (row for chunk in chain([first], chunks) for row in chunk.data.to_numpy().tolist())
    yield from ([*cells, *row] for row, cells in zip(rows, kept, strict=True))


def _joined(leading: list[str], header: list[str]) -> list[str]:
    if twice := {*leading} & {*header}:
        raise ValueError(f"The predictions have a column {min(twice)!r} too, so it cannot be kept.")
    return [*leading, *header]


def _write_csv(stream: IO[str], rows: Rows) -> None:
    csv.writer(stream, lineterminator="\n").writerows(map(_as_text, row) for row in rows)


def _as_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str) or re.fullmatch(NUMBER, cell):
        return cell
    # The csv module would leave a lone carriage return unquoted, and it would start a new row.
    cell = re.sub(r"\r\n?", "\n", cell)
    return f"'{cell}" if re.match(r"\t|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]", cell) else cell
