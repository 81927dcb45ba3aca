"""A data frame of classes and numbers: a softmax or one standardised column for each."""

import re
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from .._data.labels import UNKNOWN, cells_and_missing, in_order
from .._data.targets import TargetTable
from .._stored import stored
from .base import Head
from .numbers import column_of_numbers, moments
from .outputs import OutputsHead, encode_column

_NUMBER = re.compile(r"\s*[-+]?[\d.,]+(e[-+]?\d+)?\s*", re.IGNORECASE)

TYPES = ("binary", "multiclass", "continuous")


@stored("mixed_head")
class MixedHead(OutputsHead):
    """The head of a table of classes and numbers.

    Codes are numbers and positions among ``classes``, with NaN for unknown.

    A number's ``classes`` are None. Its one column is a softmax of width one, which costs
    nothing, so its squared error can simply be added. ``categories`` holds each categorical
    column's values and whether they are ordered, to give predictions the same type.
    """

    types: Any = None
    library: str = "pandas"
    categories: Any = None
    centre: Any = 0.0
    scale: Any = 1.0

    kind = "mixed"

    @classmethod
    def read(cls, y: Any, classes: Any = None, declared: Any = "auto") -> tuple[Head, np.ndarray]:
        frame = _frame(y)
        declared = declared if isinstance(declared, Mapping) else {}
        for name, kind in declared.items():
            if name not in frame.columns or kind not in TYPES:
                raise ValueError(
                    f"target_types has {name!r}: {kind!r}. Its keys are columns of y, "
                    f"{frame.columns[:10]}, and its values are among {TYPES}."
                )
        columns = list(frame.iter_columns())
        types = [declared.get(column.name) or _type_of(column) for column in columns]
        given = [None] * len(types) if classes is None else classes
        codes, found = zip(*map(_read_column, columns, types, given), strict=True)
        head = cls(
            list(found),
            np.array(frame.columns, dtype=object),
            types=types,
            library=frame.implementation.name.lower(),
            categories=list(map(_categories, columns, types)),
        )
        return head, np.column_stack(codes)

    def encode(self, y: Any) -> np.ndarray:
        y = in_order(y, self.names)
        return self.read(y, self.classes, dict(zip(self._columns, self.types, strict=True)))[1]

    def measured(self, codes: np.ndarray, weights: np.ndarray) -> Head:
        centre, scale = moments(codes, weights)
        return replace(self, centre=centre, scale=scale)

    @property
    def class_counts(self) -> list[int]:
        return [1 if values is None else len(values) for values in self.classes]

    @property
    def is_number(self) -> np.ndarray:
        return self.per_column(np.array(self.types) == "continuous")

    def columns(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        observed = self.per_column(~np.isnan(codes))
        numbers = self.per_column((codes - self.centre) / np.where(self.scale, self.scale, 1))
        values = np.where(self.is_number, numbers, super().columns(codes)[0])
        return np.where(observed, values, 0), observed

    def inverse_transform(self, targets: TargetTable) -> Any:
        raise ValueError("A scoring callback cannot read mixed targets. Monitor valid_loss.")

    def loss(self, logits: Any, values: Any, weights: Any) -> Any:
        errors = (logits - values).square() * (weights * logits.new_tensor(self.is_number))
        return super().loss(logits, values, weights) + errors.sum(-1) / 2

    def link(self, weights: np.ndarray) -> np.ndarray:
        return np.log(np.where(self.is_number, 1, weights[1]))

    def inverse_link(self, logits: np.ndarray) -> np.ndarray:
        return np.where(self.is_number, logits, super().inverse_link(logits))

    def decide(self, scores: np.ndarray, thresholds: np.ndarray | None = None) -> Any:
        outputs = zip(self.classes, self._split(scores), self.centre, self.scale, strict=True)
        columns = [
            centre + scale * output[:, 0] if values is None else values[output.argmax(axis=1)]
            for values, output, centre, scale in outputs
        ]
        named = zip(self._columns, columns, self.categories, strict=True)
        typed = {name: self._typed(column, categories) for name, column, categories in named}
        return import_module(self.library).DataFrame(typed)

    def _typed(self, column: np.ndarray, categories: Any) -> Any:
        if categories is None:
            return column
        library, (values, is_ordered) = import_module(self.library), categories
        if self.library == "pandas":
            return library.Categorical(column, values, is_ordered)
        dtype = library.Enum(values) if is_ordered else library.Categorical
        return library.Series(column, dtype=dtype)

    def format_proba(self, probabilities: np.ndarray) -> dict[Any, np.ndarray]:
        outputs = zip(self._columns, self.classes, self._split(probabilities), strict=True)
        return {name: output for name, values, output in outputs if values is not None}

    def deviations(self, spreads: np.ndarray) -> Any:
        """Return the standard deviations of the numeric targets in their own units, as a frame."""
        numbers = np.flatnonzero(np.array(self.types) == "continuous")
        columns = (spreads * self.scale[numbers]).T
        named = {self._columns[i]: column for i, column in zip(numbers, columns, strict=True)}
        return import_module(self.library).DataFrame(named)

    def score(self, y: Any, predicted: Any, weights: np.ndarray) -> float:
        """Return the mean over columns of R2 or accuracy, on their known cells."""
        frame = _frame(in_order(y, self.names))
        scores, guesses = [], _frame(predicted).iter_columns()
        for column, guess, kind in zip(frame.iter_columns(), guesses, self.types, strict=True):
            truth, known = _known_cells(column, kind)
            metric = r2_score if kind == "continuous" else accuracy_score
            if known.sum() > (kind == "continuous"):
                guessed = _known_cells(guess, kind)[0][known]
                scores.append(metric(truth, guessed, sample_weight=weights[known]))
        if not scores:
            raise ValueError("Too few cells of y are known to score any column.")
        return float(np.mean(scores))

    @property
    def _columns(self) -> list[Any]:
        return np.asarray(self.names).tolist()


def _frame(y: Any) -> Any:
    frame = nw.from_native(y, eager_only=True, pass_through=True)
    is_frame = isinstance(frame, nw.DataFrame) and frame.implementation.name in ("PANDAS", "POLARS")
    if not is_frame or not frame.columns:
        raise ValueError(
            f"y must be a data frame with a column for each target; got {type(y).__name__}. "
            "Wrap it with pandas.DataFrame(y)."
        )
    return frame


def _categories(column: Any, kind: str) -> tuple[list[Any], bool] | None:
    if kind == "continuous" or column.dtype not in (nw.Categorical, nw.Enum):
        return None
    dtype = column.to_native().dtype
    if column.implementation.is_pandas():
        return dtype.categories.tolist(), bool(dtype.ordered)
    return (list(dtype.categories), True) if column.dtype == nw.Enum else ([], False)


def _type_of(column: Any) -> str:
    known = _known_cells(column, "multiclass")[0]
    values = set(known.tolist())
    is_categorical = column.dtype in (nw.Categorical, nw.Enum)
    if known.dtype.kind == "U" and not is_categorical:
        words = sorted(value for value in values if not _NUMBER.fullmatch(value))
        if len(values) - len(words) > max(10, len(words)):
            raise ValueError(
                f"Column {column.name!r} of y holds numbers as text, with {words[:3]} besides. "
                f"Make them numbers and NaN, or set target_types={{{column.name!r}: 'multiclass'}}."
            )
    if is_categorical or known.dtype.kind not in "biuf":
        return "binary" if len(values) == 2 else "multiclass"
    if -1 in values and values <= {-1, 0, 1}:
        raise ValueError(
            f"Column {column.name!r} of y holds only {sorted(values)}, which is ambiguous. Set "
            f"target_types={{{column.name!r}: 'binary'}} if -1 means unknown, or else "
            "'multiclass' or 'continuous'."
        )
    return "binary" if values <= {0, 1} else "continuous"


def _known_cells(column: Any, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the known cells, typed as if no value were missing, and where they are."""
    if column.dtype.is_temporal():
        raise ValueError(f"Column {column.name!r} of y holds times. Turn them into numbers.")
    cells, missing = cells_and_missing(np.fromiter(column.to_list(), object, len(column)))
    missing |= np.array([isinstance(cell, str) and not cell.strip() for cell in cells], dtype=bool)
    if kind == "binary" and set(cells[~missing]) <= {-1, 0, 1}:
        missing[~missing] = cells[~missing] == UNKNOWN
    return np.array(cells[~missing].tolist()), ~missing


def _read_column(column: Any, kind: str, classes: Any) -> tuple[np.ndarray, Any]:
    (cells, known), name = _known_cells(column, kind), column.name
    codes = np.full(len(known), np.nan)
    if kind == "continuous":
        advice = f"For classes, set target_types={{{name!r}: 'multiclass'}}."
        codes[known] = column_of_numbers(cells, name, advice)
        return codes, None
    if classes is None and not known.any():
        raise ValueError(f"Column {name!r} of y is never observed, so it has no classes: drop it.")
    if cells.dtype.kind == "f" and (cells != cells.round()).any():
        raise ValueError(
            f"Column {name!r} of y holds fractions, which are no classes. Set "
            f"target_types={{{name!r}: 'continuous'}}."
        )
    if classes is None and kind == "binary" and set(cells.tolist()) <= {0, 1}:
        classes = np.array([0, 1], dtype=bool if cells.dtype == bool else np.int64)
    try:
        codes[known], classes = encode_column(cells, classes)
    except ValueError as error:
        raise ValueError(f"Column {name!r}: {error}") from None
    if kind == "binary" and len(classes) > 2:
        raise ValueError(
            f"Column {name!r} of y is declared binary, but holds {classes[:10].tolist()}. Set "
            f"target_types={{{name!r}: 'multiclass'}}."
        )
    return codes, classes
