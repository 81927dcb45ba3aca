"""Label matrices: every spelling of unknown becomes -1, and then values plus a mask."""

import math
from importlib import import_module
from importlib.util import find_spec
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._duck import as_numpy, by_position, is_frame, is_missing
from .._memory import check_fits
from .lists import read_lists, tags_to_matrix
from .mapped import is_mapped, row_blocks, rowwise
from .matrices import Array

UNKNOWN = -1

# A few rows may hold no 0 by chance, but hardly with so many 1s.
_MOST_POSITIVES_BY_CHANCE = 30

MANY_LABELS_ADVICE = (
    "Use fewer rows or labels, or give a sparse y to MultixClassifier, ColumnBundleClassifier or "
    "MultiInstanceCLB, which keep it sparse."
)

_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "": np.nan, "?": np.nan}


class Labels(NamedTuple):
    """A label matrix as values and a mask.

    Two boolean (n, L) arrays. ``positive`` is False wherever ``observed`` is.
    """

    positive: np.ndarray
    observed: np.ndarray

    @classmethod
    def from_matrix(cls, Y: np.ndarray) -> "Labels":
        """Split a matrix that :func:`as_label_matrix` has already checked."""
        return cls(Y == 1, Y != UNKNOWN)

    @property
    def negative(self) -> np.ndarray:
        return self.observed & ~self.positive

    def take(self, rows: Any) -> "Labels":
        return Labels(self.positive[rows], self.observed[rows])


class NotALabelError(ValueError):
    """A cell is none of 1, 0 and unknown."""


def compact(Y: np.ndarray) -> np.ndarray:
    """Return a label matrix in the smallest signed type that can number its columns.

    scikit-learn's ``label_binarize`` numbers the labels in the matrix's own type, so that
    ``MLPClassifier`` and ``RidgeClassifier`` scramble an int8 matrix of more than 128 columns.
    """
    return Y.astype(np.min_scalar_type(-max(Y.shape[1], 1)), copy=False)


def as_label_matrix(Y: Any) -> np.ndarray:
    """Convert labels to a matrix of 1, 0 and -1 (unknown).

    -1 is the only spelling of unknown that scikit-learn's splitters let through, so convert
    before passing an integer ``cv``.

    Parameters
    ----------
    Y : array-like, masked array, sparse matrix or DataFrame of shape (n_samples, n_labels)
        Numbers, booleans, or the words true/false and yes/no in any case. Unknown is -1, NaN,
        None, ``pd.NA``, a blank, "?" or a masked cell. A Series of lists holds a vector per row, or
        the row's tags, which become columns in sorted order.

    Returns
    -------
    ndarray of shape (n_samples, n_labels)
        Of int8, or of a wider integer beyond 128 labels.

    Raises
    ------
    ValueError
        If a cell is none of these, or if the matrix holds unknown cells and 1s but no 0.

    Examples
    --------
    >>> as_label_matrix([[1, None], ["FALSE", float("nan")]]).tolist()
    [[1, -1], [0, -1]]
    """
    return check_signs(_read_matrix(Y, may_lack_zeros=False))


def read_label_subset(Y: Any, first_row: int = 0) -> np.ndarray:
    """Read as :func:`as_label_matrix` does, but allow rows that happen to hold no 0."""
    return _read_matrix(Y, may_lack_zeros=True, first_row=first_row)


def _read_matrix(Y: Any, *, may_lack_zeros: bool, first_row: int = 0) -> np.ndarray:
    def read(block: Array, rows: range) -> np.ndarray:
        return _read_rows(block, may_lack_zeros=True, first_row=first_row + rows.start)

    # Only a matrix without any 0 is ambiguous, which no one block of it can tell.
    blocks = row_blocks(Y) if is_mapped(Y) and Y.ndim == 2 else ()
    if any((block != 0).sum() < math.prod(block.shape) for block in blocks):
        return rowwise(read, Y, range(Y.shape[0]), cells=Y.shape[1])
    return _read_rows(Y, may_lack_zeros=may_lack_zeros, first_row=first_row)


def _read_rows(Y: Any, *, may_lack_zeros: bool, first_row: int) -> np.ndarray:
    cells, missing = cells_and_missing(Y)
    if cells.ndim != 2:
        raise ValueError(
            "A label matrix has one row per sample and one column per label; got "
            f"shape {cells.shape}. Reshape a single label with y.reshape(-1, 1)."
        )
    if cells.dtype.kind not in "biuf":
        cells = _as_numbers(cells, missing, first_row)
        missing = np.isnan(cells)
    known = ~missing
    positive, negative, minus_one = (known & (cells == value) for value in (1, 0, UNKNOWN))
    invalid = known & ~(positive | negative | minus_one)
    if invalid.any():
        row, column = np.argwhere(invalid)[0]
        raise not_a_label(cells[row, column].item(), first_row + row, column)
    if minus_one.any() and positive.any() and not (negative.any() or may_lack_zeros):
        raise ambiguous_signs()
    matrix = compact(positive)
    matrix[missing | minus_one] = UNKNOWN
    return matrix


def lacks_zeros(codes: Array) -> bool:
    """Return whether no cell of a label matrix, dense or CSR, is known to be less than 1."""
    if sparse.issparse(codes):
        return codes.nnz == math.prod(codes.shape)
    return not any(((block >= 0) & (block < 1)).any() for block in row_blocks(codes))


def check_signs(codes: Array) -> Any:
    """Return ``codes``, unless they are unknown cells and 1s, too many to lack a 0 by chance."""
    if lacks_zeros(codes):
        n_positive = np.count_nonzero((codes.data if sparse.issparse(codes) else codes) == 1)
        if _MOST_POSITIVES_BY_CHANCE < n_positive < math.prod(codes.shape):
            raise ambiguous_signs()
    return codes


def unknown_cells(codes: np.ndarray) -> np.ndarray:
    """Return which cells are unknown: the -1s among integers, or the NaN among floats."""
    return np.isnan(codes) if codes.dtype.kind in "fc" else codes == UNKNOWN


def check_labels(Y: Any) -> Labels:
    """Return the values and the mask of a user's label matrix."""
    return Labels.from_matrix(as_label_matrix(Y))


def label_names(Y: Any) -> np.ndarray | None:
    """Return the column names of a DataFrame, or the tags in a column of lists."""
    if lists := read_lists(Y):
        return lists.names
    return np.asarray(Y.columns, dtype=object) if is_frame(Y) else None


def in_order(Y: Any, names: Any, what: str = "y") -> Any:
    """Sort a data frame's columns as ``names`` are, and return anything else as it is."""
    if names is None or not is_frame(Y) or list(Y.columns) == list(names):
        return Y
    places, wanted = {name: place for place, name in enumerate(Y.columns)}, set(names)
    if len(places) < len(Y.columns):
        raise ValueError(f"{what} has two columns of the same name. Rename or drop one.")
    if places.keys() != wanted:
        lacking = [name for name in names if name not in places]
        others = [name for name in places if name not in wanted]
        problems = [f"it lacks {lacking[:10]}"] * bool(lacking)
        problems += [f"it has {others[:10]} besides"] * bool(others)
        raise ValueError(
            f"The columns of {what} differ from the labels seen in fit: {' and '.join(problems)}. "
            "Give it the columns of model.label_names_, with 0 for absent and NaN for unknown."
        )
    return by_position(Y)[:, [places[name] for name in names]]


def places_among(Y: Any, names: Any) -> list[int]:
    """Return where each column of a data frame of some labels stands among all their ``names``."""
    places = {name: place for place, name in enumerate(names)}
    if strangers := [name for name in Y.columns if name not in places]:
        raise ValueError(f"The model has no labels {strangers[:10]}. See its label_names_.")
    if len(set(Y.columns)) < len(Y.columns):
        raise ValueError("There are two columns of the same name. Rename or drop one.")
    return [places[name] for name in Y.columns]


class LabelFinder:
    """The position of a label that a ``parameter`` gives by its name, or else by its position."""

    def __init__(self, parameter: str, n_labels: int, names: Any) -> None:
        self.parameter, self.n_labels = parameter, n_labels
        self.positions = {} if names is None else {name: i for i, name in enumerate(names)}

    def __call__(self, label: Any) -> int:
        if label in self.positions:
            return self.positions[label]
        if isinstance(label, Integral) and 0 <= int(label) < self.n_labels:
            return int(label)
        known = (
            f"y has the columns {list(self.positions)[:10]}"
            if self.positions
            else "y has no column names: pass it as a data frame"
        )
        raise ValueError(
            f"{self.parameter} holds {label!r}, which is not a label. Give a name ({known}) or a "
            f"position below {self.n_labels}."
        )


def dense_bytes(Y: Any) -> int:
    """Return the memory that a sparse ``Y`` takes as a dense matrix, with masks and a copy."""
    return math.prod(Y.shape) * (Y.dtype.itemsize + 8)


def cells_and_missing(Y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return any container as a dense array, and where it is NaN, None, ``pd.NA`` or masked."""
    Y = tags_to_matrix(as_numpy(Y), None)
    if sparse.issparse(Y):
        check_fits(
            dense_bytes(Y),
            f"Holding a sparse y of shape {Y.shape} as a dense matrix",
            MANY_LABELS_ADVICE,
        )
        Y = Y.toarray()
    if hasattr(Y, "isna"):
        return np.asarray(Y), np.asarray(Y.isna())
    try:
        masked = np.ma.asarray(Y)
    except ValueError as error:
        raise ValueError(
            "The rows of y differ in length. If they are lists of tags, turn them into a label "
            "matrix with sklearn.preprocessing.MultiLabelBinarizer."
        ) from error
    cells, missing = np.asarray(masked.data), np.ma.getmaskarray(masked)
    if cells.dtype.kind == "U" and isinstance(Y, list | tuple):
        # NumPy would spell a NaN among strings "nan".
        cells = np.array(Y, dtype=object)
    if cells.dtype.kind == "f":
        missing = missing | np.isnan(cells)
    elif cells.dtype.kind == "O" and cells.size:
        missing = missing | np.vectorize(is_missing, otypes=[bool])(cells)
    return cells, missing


def _as_numbers(cells: np.ndarray, missing: np.ndarray, first_row: int = 0) -> np.ndarray:
    numbers = np.full(cells.shape, np.nan)
    for (row, column), cell in np.ndenumerate(cells.astype(object)):
        if missing[row, column]:
            continue
        word = cell.strip().lower() if isinstance(cell, str) else None
        try:
            numbers[row, column] = _WORDS[word] if word in _WORDS else float(cell)
        except (TypeError, ValueError):
            raise not_a_label(cell, first_row + row, column) from None
    return numbers


def not_a_label(cell: Any, row: int, column: int) -> NotALabelError:
    advice = "Correct the cell, round fractions, or give each class a column of its own."
    if str(cell) in ("2", "2.0"):
        advice += (
            " If you called scikit-learn's cross_val_predict(method='predict_proba'), it recoded "
            "-1, 0, 1 as 0, 1, 2: use sklearn_multix.model_selection.cross_val_predict instead."
        )
    return NotALabelError(
        f"A label matrix holds 1, 0 and -1 (unknown), but row {row}, column {column} is {cell!r}. "
        + advice
    )


def ambiguous_signs() -> ValueError:
    return ValueError(
        "The label matrix has no 0: it holds only -1 and +1, or blanks and 1, which is ambiguous. "
        "If -1 or a blank means negative, convert with (Y > 0).astype(int). If it means unknown, "
        "there is nothing to tell positives from: mark the known negatives with 0, or mark every "
        "blank 0 and set label_recall."
    )


def with_names(y: Any, names: Any) -> Any:
    """Return a matrix as a data frame, from which a fit takes the names of its labels."""
    if isinstance(names, range | None) or is_frame(y) or y.ndim != 2 or not find_spec("pandas"):
        return y
    frame = import_module("pandas").DataFrame
    return (frame.sparse.from_spmatrix if sparse.issparse(y) else frame)(y, columns=names)
