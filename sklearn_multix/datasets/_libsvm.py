"""LIBSVM text, with or without the Extreme Classification repository's header line."""

import re
import warnings
from array import array
from collections.abc import Iterable, Iterator
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from .._data.targets import MULTICLASS, MULTILABEL
from ._cells import first_row
from ._declared import declared_target
from ._sheets import NUMBER
from ._source import FileError, Source, Where, check_backed, check_size, shown
from ._tags import list_target, split_tags, tag_matrix
from ._targets import LabelColumn, single_target

_HEADER = re.compile(r"[0-9]{1,99}(?:\s+[0-9]{1,99}){1,2}")
# Numbers may be parted by spaces too; names only by commas, or any text would pass for labels.
_LABELS = (
    rf"(?:{NUMBER}(?:[\s,]++|$))++(?![^\s:]++(?:[\s,]|$))|(?:[^\s,:]++\s*+,\s*+)*+[^\s,:]++(?!:)|"
)
_LINE = re.compile(rf"({_LABELS})\s*+(?:qid:\S++\s*+)?((?:[0-9]{{1,18}}:[^\s:]++\s*+)*+)")
_FOR_NUMBERS = " For numeric targets, pass target_type='continuous'."


def read_libsvm(source: Source) -> Iterator[dict[str, Any]]:
    if not any(":" in line for _, line in _lines(source)):
        raise FileError(
            "No line holds index:value pairs, so this is not LIBSVM. If it is a table, pass "
            "format='csv'; if it holds a text per line, format='fasttext'."
        )
    indices = source.features
    if not (indices is None or (isinstance(indices, range) and indices.step == 1 > -indices.start)):
        raise FileError(
            "LIBSVM features have no names. Set features= to a range of indices, such as "
            "the feature_names of the training file."
        )
    if not (
        source.labels in (None, [])
        or (isinstance(source.labels, Integral) and int(source.labels) > 0)
    ):
        raise FileError("LIBSVM labels have no names. Set labels= to their number, or omit it.")
    declared, lines = _samples(source)
    # Without the features' range, only the whole file tells it.
    for batch in source.batches(lines, whole=indices is None):
        X, labels, where = _parse(batch)
        found = _features(X, declared, source, where)
        yield found if source.unlabelled else found | _target(labels, declared, source, where)


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    """Yield the lines without their comments. One that is only a comment is left out."""
    for number, raw in enumerate(source.lines(), 1):
        line, comment, _ = raw.partition("#")
        if (line := line.strip()) or not comment:
            yield number, line


def _samples(source: Source) -> tuple[dict[str, int], Iterator[tuple[int, str]]]:
    """Return the header's sizes, and the samples with their line numbers."""
    first, header = next((number, line) for number, line in _lines(source) if line)
    if not _HEADER.fullmatch(header) and source.to_predict:
        # A row of zeros without a label is written as an empty line, and needs its prediction.
        last = max(number for number, line in _lines(source) if line)
        return {}, (each for each in _lines(source) if each[0] <= last)
    if not _HEADER.fullmatch(header):
        return {}, (each for each in _lines(source) if each[1])
    declared = dict(zip(("rows", "features", "labels"), map(int, header.split()), strict=False))
    for what, count in declared.items():
        check_size(count, what, f"line {first}")
    # Only a header can tell an empty line from a sample with no label and no feature.
    n_lines = n_filled = last_filled = 0
    for n_lines, line in enumerate((line for n, line in _lines(source) if n > first), 1):
        if line:
            n_filled, last_filled = n_filled + 1, n_lines
    with_empty = last_filled <= declared["rows"] <= n_lines
    if not with_empty and n_filled != declared["rows"]:
        raise FileError(
            f"The header declares {declared['rows']:,} rows, but {n_filled:,} follow it."
        )
    lines = ((n, line) for n, line in _lines(source) if n > first and (line or with_empty))
    return declared, islice(lines, declared["rows"])


def _parse(lines: Iterable[tuple[int, str]]) -> tuple[Any, LabelColumn, Where]:
    indices, values, offsets = array("q"), array("d"), array("q", [0])
    numbers, codes = array("q"), array("q")
    spellings: dict[str, int] = {}
    for number, line in lines:
        match = _LINE.fullmatch(line)
        try:
            if not match:
                raise ValueError
            words = match[2].replace(":", " ").split()
            indices.fromlist(list(map(int, words[::2])))
            values.fromlist(list(map(float, words[1::2])))
        except ValueError:
            raise FileError(
                f"Expected labels such as 0,3 and then index:value pairs, but found {shown(line)}.",
                f"line {number}",
            ) from None
        offsets.append(len(values))
        numbers.append(number)
        codes.append(spellings.setdefault(match[1].replace(",", " ").strip(), len(spellings)))
    parts = np.asarray(values), np.asarray(indices), np.asarray(offsets)
    X = sparse.csr_matrix(parts, shape=(len(numbers), int(parts[1].max(initial=0)) + 1))
    labels = LabelColumn("label", np.asarray(codes), list(spellings))
    return X, labels, lambda row: f"line {numbers[row]}"


def _features(X: Any, declared: dict[str, int], source: Source, where: Where) -> dict[str, Any]:
    def line_of(entry: Any) -> str:
        return where(int(np.searchsorted(X.indptr, entry, side="right")) - 1)

    X.sort_indices()
    if not X.has_canonical_format:
        twice = np.flatnonzero(np.diff(X.indices) == 0) + 1
        raise FileError("The line gives an index twice.", line_of(np.setdiff1d(twice, X.indptr)[0]))
    if not np.isfinite(X.data).all():
        place = line_of(np.isfinite(X.data).argmin())
        raise FileError("A feature is infinite or not a number.", place)
    widest = line_of(X.indices.argmax()) if X.nnz else None
    start = 0 if (X.indices == 0).any() else 1
    indices = range(start, X.shape[1])
    if declared:
        # The header's count fits indices from 1 only if the last one is reached.
        if len(indices) > declared["features"]:
            raise FileError(
                f"The feature index {X.shape[1] - 1} is past the {declared['features']} features "
                "that the header declares.",
                widest,
            )
        indices = indices if X.shape[1] > declared["features"] else range(declared["features"])
    known = source.features
    if known is None or (source.grows and indices.stop > known.stop):
        fix = "Number the features consecutively, or give their range in features=."
        check_backed(len(indices), "features", X.nnz, fix, None if declared else widest)
    if source.grows:
        indices = range(min(start, known.start), max(X.shape[1], known.stop))
    elif known is not None:
        indices = known
    if outside := np.count_nonzero((X.indices < indices.start) | (X.indices >= indices.stop)):
        warnings.warn(
            f"Only the indices {indices.start} to {indices.stop - 1} are features, which leaves "
            f"out {outside:,} of the {X.nnz:,} values in {source.path.name}.",
            stacklevel=2,
        )
    X.resize(X.shape[0], indices.stop)
    return {"data": X[:, indices.start :], "feature_names": indices}


def _target(
    column: LabelColumn, declared: dict[str, int], source: Source, where: Where
) -> dict[str, Any]:
    rows = [cell.split() for cell in column.values]
    if source.declared and any(rows):
        return _values(column, rows, source, where)
    count, kind = source.labels or declared.get("labels"), source.like and source.like.target_type
    if count is None and not any(rows) and kind != MULTILABEL:
        return {}
    classes = all(len(row) == 1 for row in rows) and (kind == MULTICLASS or not (kind or count))
    if source.grows and kind == MULTICLASS and not classes:
        code = next(code for code, row in enumerate(rows) if len(row) != 1)
        raise FileError(
            f"The line has {len(rows[code])} labels, but nearly all have one, which was read as a "
            "class. Correct it, or give the number of labels in labels=.",
            where(first_row(column, code)),
        )
    if not all(re.fullmatch(NUMBER, label) for row in rows for label in row):
        if classes:
            return single_target(column, source) | {"label_names": ["label"]}
        return tag_matrix(split_tags(column, " "), source, where)
    ids = [[float(label) for label in row] for row in rows]
    if not classes and _are_vectors(ids):
        return list_target(column._replace(values=ids), source, where, signed=True)
    for code, row in enumerate(ids):
        for label in row:
            if not label.is_integer() or not (classes or 0 <= label < (count or np.inf)):
                span = "" if classes else " from 0" + (f" to {count - 1}" if count else "")
                place = where(first_row(column, code))
                raise FileError(
                    f"The label {label:g} is not a whole number{span}.{_FOR_NUMBERS}", place
                )
    names = [[str(int(label)) for label in row] for row in ids]
    if classes:
        column = column._replace(values=[name for [name] in names])
        return single_target(column, source) | {"label_names": ["label"]}
    if not source.labels and kind != MULTILABEL:
        largest = [int(max(row, default=0)) for row in ids]
        line = None if count else where(first_row(column, largest.index(max(largest))))
        count = count or max(largest) + 1
        n_labels = int(np.array([len(row) for row in ids])[column.codes].sum())
        fix = "Number the labels consecutively, or give their number in labels=."
        check_backed(count, "labels", n_labels, fix, line)
    column = column._replace(values=list(map(set, names)))
    return tag_matrix(column, source, where, range(count or 0))


def _values(
    column: LabelColumn, rows: list[list[str]], source: Source, where: Where
) -> dict[str, Any]:
    """Read numeric targets.

    A line starts with a value for each, or with none if all are unknown.
    """
    width = source.labels or max(map(len, rows))
    for code, row in enumerate(rows):
        if row and len(row) != width:
            raise FileError(
                f"The line has {len(row)} of {width} targets. Write an unknown one as nan.",
                where(first_row(column, code)),
            )
    Y = np.array([row or [""] * width for row in rows], dtype=object)[column.codes]
    return declared_target(["label"] if width == 1 else range(width), list(Y.T), source, where)


def _are_vectors(rows: list[list[float]]) -> bool:
    """Return whether lines start with an entry for each label, such as ``+1,-1,-1``, instead of
    ids.
    """
    entries = {label for row in rows for label in row}
    as_ids = all(len(set(row)) == len(row) for row in rows) and -1 not in entries
    return not as_ids and entries <= {-1, 0, 1} and min(map(len, rows)) > 1
