"""Label cells, as files spell them, become a target that ``fit`` takes."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._data.labels import UNKNOWN
from .._data.matrices import with_values
from .._data.targets import MULTICLASS, MULTILABEL, MULTIOUTPUT
from ..metrics._kinds import CONTINUOUS, MIXED, SOFT
from ._columns import loosely, warn_of_spellings
from ._label_matrix import count, dense
from ._sheets import NUMBER
from ._source import FileError, Source, Where, shown

TRUTH_WORDS = {"true": 1, "yes": 1, "t": 1, "y": 1, "false": 0, "no": 0, "f": 0, "n": 0}
# How a checklist marks the labels that apply.
_TICKS = {"x", "\u2713", "\u2714"}
# How a laboratory reports a value beyond what it can measure.
BOUND = re.compile(
    r"(?:n\.?d\.?|b[dq]l|blq)?\s*+(?:[<>≤≥]=?\s*+(?:[-+.,0-9e]++|[lu]*o[dq]))?", re.IGNORECASE
)
# Keeps a blank apart from a written -1 until it is clear what -1 means in this file.
_BLANK = -2
_QUERIED = -3
_NOT_A_LABEL = -4


class LabelColumn(NamedTuple):
    """Row ``i`` holds ``values[codes[i]]``, or a blank at code -1, or a "?" at code -2."""

    name: str
    codes: np.ndarray
    values: Sequence[Any]


def is_label_value(value: str) -> bool:
    return meaning(value) != _NOT_A_LABEL


def single_target(column: LabelColumn, source: Source, *, coded: bool = False) -> dict[str, Any]:
    """Return a 1-d target, or a matrix of one column if it has unknown cells.

    A ``coded`` column is stored as classes, whatever they look like.
    """
    known = _known_classes(source).get(loosely(column.name), ())
    if source.like and source.like.classes and len(source.like.classes) == 1:
        known = source.like.classes[0]
    meanings = {*(_meanings(column) if source.blank == "absent" else map(meaning, column.values))}
    are_classes = coded or source.target_type == MULTIOUTPUT or source.tag_separator == ""
    is_label = {*meanings, *known} <= {0, 1}
    if -1 in meanings and meanings <= {-1, 0, 1} and {*known} <= {0, 1} and not are_classes:
        follows_a_label = source.like is not None and source.like.target_type == MULTILABEL
        is_label = source.negative is not None or follows_a_label
        if 0 in meanings and not is_label:
            raise FileError(
                f"{shown(column.name)} holds 1, 0 and -1, which is ambiguous. Pass negative=0 if "
                f"-1 means unknown, or target_type={MULTIOUTPUT!r} if they are three classes."
            )
    if is_label:
        found = label_matrix([column], source, str)
        if (found["target"] == UNKNOWN).any():
            return found
        return found | _target(found["target"][:, 0], MULTICLASS)
    if not (are_classes or known):
        _check_are_classes(column)
    if (column.codes < 0).any():
        return class_outputs([column], source)
    return _target(_classes(column, known)[column.codes], MULTICLASS)


def class_outputs(columns: Iterable[LabelColumn], source: Source) -> dict[str, Any]:
    """Return a multi-class output for each column, with None for unknown."""
    outputs, known = [], _known_classes(source)
    for column in columns:
        classes = _classes(column, known.get(loosely(column.name), ()))
        if classes.dtype.kind != "i" or (column.codes < 0).any():
            classes = np.array([*classes.tolist(), None, None], dtype=object)
        outputs.append(classes[column.codes])
    return _target(np.column_stack(outputs), MULTIOUTPUT)


def label_matrix(
    columns: Iterable[LabelColumn], source: Source, where: Where, *, signed: bool = False
) -> dict[str, Any]:
    """Return a matrix of 1, 0 and -1. In a ``signed`` format, -1 and +1 alone mean no and yes."""
    cells = []
    for column in columns:
        meanings = np.array([*_meanings(column), _QUERIED, _BLANK], dtype=np.int8)[column.codes]
        if (meanings == _NOT_A_LABEL).any():
            row = int(meanings.argmin())
            raise _not_a_label(column.name, column.values[column.codes[row]], where(row))
        cells.append(meanings)
    return _settle_signs(np.column_stack(cells), source, signed)


def numeric_target(
    Y: Any,
    source: Source,
    where: Where = lambda row: f"sample {row + 1}",
    *,
    signed: bool = False,
    names: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Return the target of a format that stores dense or sparse arrays, with a row per sample."""
    if Y.ndim == 1 or source.target_type == MULTIOUTPUT:
        columns = [numeric_column("y", column) for column in dense(Y).reshape(Y.shape[0], -1).T]
        return single_target(columns[0], source) if Y.ndim == 1 else class_outputs(columns, source)
    if sparse.issparse(Y):
        Y = sparse.csr_matrix(Y)
        Y.sum_duplicates()
    values = _values(Y)
    blank = np.isnan(values)
    invalid = ~(blank | (values == 1) | (values == 0) | (values == -1))
    if invalid.any():
        row, column = (int(at[0]) for at in _shaped_like(Y, invalid).nonzero())
        raise _not_a_label(names[column] if names else column, Y[row, column].item(), where(row))
    cells = _shaped_like(Y, np.where(blank, np.int8(_BLANK), values).astype(np.int8))
    if signed and _negative(cells, source) is None and _holds(cells, -1) and _holds(cells, 0):
        raise FileError(
            "The labels hold -1, 0 and +1, which is ambiguous. Pass negative=-1 if 0 means "
            "unknown, or negative=0 if -1 means unknown."
        )
    return _settle_signs(cells, source, signed)


def numeric_column(name: str, numbers: np.ndarray) -> LabelColumn:
    known = ~np.isnan(numbers) if numbers.dtype.kind == "f" else np.ones(len(numbers), dtype=bool)
    codes = np.full(len(numbers), -1)
    values, codes[known] = np.unique(numbers[known], return_inverse=True)
    return LabelColumn(name, codes, [str(value).removesuffix(".0") for value in values.tolist()])


def _check_are_classes(column: LabelColumn) -> None:
    """Refuse fractions, or nearly as many numbers as rows, which are more likely measurements."""
    bounds = [value for value in column.values if BOUND.fullmatch(value)]
    numbers = [value.replace(",", ".") for value in column.values if not BOUND.fullmatch(value)]
    if not (numbers and all(re.fullmatch(NUMBER, number) for number in numbers)):
        return
    fractions = any(float(number) % 1 for number in numbers)
    varied = len(numbers) > max(20, (column.codes >= 0).sum() / 2 * (not bounds))
    if bounds and (fractions or varied):
        raise FileError(
            f"The target {shown(column.name)} holds measurements, some of them only as a bound "
            f"such as {shown(bounds[0])}, and each would be a class. Pass "
            f"target_type={CONTINUOUS!r} to learn from numbers and bounds, or {MULTIOUTPUT!r} for "
            "classes."
        )
    if fractions or varied:
        raise FileError(
            f"The target {shown(column.name)} holds {len(column.values):,} different numbers, such "
            f"as {column.values[-1]}, each of which would be a class. Pass "
            f"target_type={CONTINUOUS!r} to predict numbers, or {MULTIOUTPUT!r} for classes."
        )


def _meanings(column: LabelColumn) -> list[int]:
    if all(value.lower() in _TICKS for value in column.values):
        return [1] * len(column.values)
    return [meaning(value) for value in column.values]


def meaning(value: str) -> int:
    """Return the 1, 0 or -1 that a label's cell stands for."""
    if value in ("0", "1"):
        return int(value)
    word = value.strip().lower()
    if re.fullmatch(r"[+-]?[01](,0{1,2}|\.0*|([.,]0*)?e[+-]?0+)?", word):
        return int(float(word.replace(",", ".")))
    return TRUTH_WORDS.get(word, _NOT_A_LABEL)


def _known_classes(source: Source) -> dict[str, Sequence[Any]]:
    if not (source.like and source.like.classes):
        return {}
    names = (loosely(str(name)) for name in source.like.label_names)
    return dict(zip(names, source.like.classes, strict=True))


def _classes(column: LabelColumn, known: Sequence[Any]) -> np.ndarray:
    """Return the classes, as integers unless ``known`` has words.

    A code such as "007" stays text.
    """
    whole = (re.fullmatch(r"[+-]?(0|[1-9][0-9]{0,17})(\.0)?", value) for value in column.values)
    if all(whole) and not any(isinstance(name, str) for name in known):
        return np.array([int(value.removesuffix(".0")) for value in column.values], dtype=np.int64)
    warn_of_spellings(column.name, column.values)
    return np.array(column.values, dtype=object)


def _values(cells: Any) -> np.ndarray:
    """Return all of a dense matrix, or what a sparse one stores."""
    return cells.data if sparse.issparse(cells) else cells


def _shaped_like(cells: Any, values: np.ndarray) -> Any:
    return with_values(cells, values) if sparse.issparse(cells) else values


def _holds(cells: Any, code: int) -> bool:
    has_missing = _values(cells).size < math.prod(cells.shape)
    return bool((code == 0 and has_missing) or (_values(cells) == code).any())


def _negative(cells: Any, source: Source) -> int | None:
    """Return the number that marks a label as absent, which by default is the earlier file's."""
    if source.negative is None and source.like and _holds(cells, -1):
        return source.like.options.get("negative")
    return source.negative


def _settle_signs(cells: Any, source: Source, signed: bool) -> dict[str, Any]:
    negative = _negative(cells, source)
    if negative is None and _holds(cells, -1):
        negative = 0 if _holds(cells, 0) else -1
        if negative and not signed:
            raise FileError(
                "The labels hold -1 but no 0, which is ambiguous. Pass negative=-1 if -1 means "
                "absent, or negative=0 if it means unknown."
            )
    if negative:
        # Whatever a sparse file leaves out is then unknown.
        cells = dense(cells)
    values = _values(cells)
    absent = values == (negative or 0)
    if source.blank == "absent":
        absent |= values == _BLANK
    elif source.blank is None and not source.grows:
        n_absent = count(cells == -1, 0) if negative else cells.shape[0] - count(cells != 0, 0)
        if source.like is None or not n_absent.any():
            _check_has_zeros(count(cells == 1, 0), n_absent, count(cells == _BLANK, 0))
    values[values != 1] = UNKNOWN
    values[absent] = 0
    return _target(cells, MULTILABEL) | {"negative": negative}


def _check_has_zeros(present: np.ndarray, absent: np.ndarray, blank: np.ndarray) -> None:
    """Refuse blanks in labels that are never 0. The arguments count each label's cells by kind."""
    # Beside labels that do have zeros, a few blanks prove nothing.
    lacking = (absent == 0) & (blank >= (10 if absent.any() else 1))
    if present[lacking].any():
        which = f"{lacking.sum()} of the {len(lacking)} labels are never"
        raise FileError(
            f"{which if absent.any() else 'No label is ever'} marked as absent, so a blank is "
            "ambiguous. Pass blank='absent' if it means absent, or blank='unknown'."
        )


def _not_a_label(name: Any, value: Any, place: str) -> FileError:
    return FileError(
        f"The label {shown(name)} is {shown(value)}, but a label is 1/0, true/false, yes/no or "
        "blank. Correct the cell or, if each label column holds classes, pass "
        f"target_type={MULTIOUTPUT!r}. Other types are {CONTINUOUS!r} for numbers, {SOFT!r} for "
        f"probabilities, and {MIXED!r}. If the columns hold tags, pass tag_separator='|'.",
        place,
    )


def _target(target: Any, kind: str) -> dict[str, Any]:
    return {"target": target, "target_type": kind}
