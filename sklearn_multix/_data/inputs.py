"""A checked ``X``, read a block of rows at a time so that it is never copied whole."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import check_array, validate_data

from .._sklearn import num_samples, safe_indexing
from .bags import Bags, is_bag_sequence, stack_bags, take_runs
from .categories import Categories, as_codes, find_categories, holds_objects
from .containers import check_table
from .encoding import Absence, InputEncoding, encode, fit_encoding, has_gaps, has_nan, with_numbers
from .gaps import Truth
from .identifiers import check_identifiers
from .mapped import cells_per_row, is_mapped, row_slices, rows_in_memory, rowwise
from .used import Positions, Unread, find_used, narrow, used_of


@dataclass(frozen=True)
class Matrix:
    """Some columns of a dense, memory-mapped or CSR matrix; all of them by default."""

    source: Any
    columns: np.ndarray | None = None

    @property
    def width(self) -> int:
        return self.source.shape[1] if self.columns is None else len(self.columns)

    @property
    def cells_per_row(self) -> int:
        """About how many values a row stores."""
        return cells_per_row(self.source) if sparse.issparse(self.source) else self.width

    @property
    def is_mapped(self) -> bool:
        return is_mapped(self.source)

    def narrowed(self, columns: np.ndarray) -> "Matrix":
        return Matrix(self.source, columns if self.columns is None else self.columns[columns])

    def take(self, rows: np.ndarray) -> Any:
        """A float64 copy of the rows, dense or CSR without duplicates and stored zeros."""
        if not sparse.issparse(self.source):
            index = rows if self.columns is None else np.ix_(rows, self.columns)
            return np.asarray(self.source[index], dtype=np.float64)
        source = self.source
        stored, offsets = take_runs(source.indptr, rows)
        parts = source.data[stored].astype(np.float64, copy=False), source.indices[stored], offsets
        block = sparse.csr_array(parts, shape=(len(rows), source.shape[1]))
        block = block if self.columns is None else block[:, self.columns]
        block.sum_duplicates()
        block.eliminate_zeros()
        return block

    def blocks(self, rows: np.ndarray, *, dense: bool = False) -> Iterator[Any]:
        """The rows, in blocks of a few megabytes even if the caller will make them ``dense``."""
        for some in row_slices(len(rows), self.width if dense else self.cells_per_row):
            yield self.take(rows[some])


class Shortlist(NamedTuple):
    """Each sample's K candidates among ``n_labels``, and the (n, K, F) evidence for them."""

    labels: np.ndarray
    evidence: np.ndarray
    n_labels: int

    def take(self, samples: Any) -> "Shortlist":
        return Shortlist(self.labels[samples], self.evidence[samples], self.n_labels)


@dataclass(frozen=True)
class Inputs:
    """One matrix; or one a view, with ``present`` (n, views); or instances, with ``offsets``."""

    parts: list[Matrix]
    present: np.ndarray | None = None
    offsets: np.ndarray | None = None
    # As the user gave it, for a learner of their own.
    original: Any = None
    # Whether a matrix had gaps, categories or unused columns, which ``original`` still has.
    is_encoded: bool = False
    # With one, a learner's columns are the places on it rather than the labels.
    shortlist: Shortlist | None = None
    unread: Unread | None = None

    @property
    def kind(self) -> str:
        if self.offsets is not None:
            return "bags"
        return "matrix" if self.present is None else "views"

    def __len__(self) -> int:
        return num_samples(self.parts[0].source) if self.offsets is None else len(self.offsets) - 1

    @property
    def data(self) -> Any:
        """All the columns as they came, or the bags."""
        source = self.parts[0].source
        return source if self.offsets is None else Bags(source, self.offsets)

    def take(self, samples: np.ndarray) -> "Inputs":
        rows, offsets = (
            (samples, None) if self.offsets is None else take_runs(self.offsets, samples)
        )
        source = safe_indexing(self.parts[0].source, rows)
        present = None if self.present is None else self.present[samples]
        shortlist = self.shortlist and self.shortlist.take(samples)
        parts = [Matrix(source, part.columns) for part in self.parts]
        return Inputs(parts, present, offsets, shortlist=shortlist)

    def take_with_original(self, samples: np.ndarray) -> "Inputs":
        original = None if self.original is None else safe_indexing(self.original, samples)
        return replace(self.take(samples), original=original, is_encoded=self.is_encoded)

    @property
    def cells_per_sample(self) -> int:
        source = self.parts[0].source
        return cells_per_row(source) * source.shape[0] // len(self)

    def blockwise(self, function: Callable[..., np.ndarray], *aligned: np.ndarray) -> np.ndarray:
        """``function(self, *aligned)``, which is given mapped samples a few at a time."""
        step = rows_in_memory(self.cells_per_sample) // 4 if self.parts[0].is_mapped else len(self)
        if len(self) <= step:
            return function(self, *aligned)
        for start in range(0, len(self), step):
            samples = np.arange(start, min(start + step, len(self)))
            found = function(self.take_with_original(samples), *(part[samples] for part in aligned))
            if start == 0:
                result = np.empty((len(self), *found.shape[1:]), found.dtype)
            result[samples] = found
        return result

    def first(self, width: int | None) -> "Inputs":
        """Without the columns that joined a model after it had so many."""
        source = self.parts[0].source
        if width is None or width == source.shape[1]:
            return self
        source = rowwise(lambda block: block[:, :width], source)
        columns = (part.columns for part in self.parts)
        parts = [Matrix(source, own if own is None else own[own < width]) for own in columns]
        return replace(self, parts=parts)

    def sizes(self, samples: np.ndarray) -> np.ndarray:
        """How many matrix rows each sample has."""
        if self.offsets is None:
            return np.ones(len(samples), dtype=np.int64)
        return self.offsets[samples + 1] - self.offsets[samples]

    def matrix_rows(self, samples: np.ndarray) -> np.ndarray:
        """The rows of the parts that hold these samples."""
        return samples if self.offsets is None else take_runs(self.offsets, samples)[0]


def as_dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


def check_matrix_inputs(
    estimator: Any, X: Any, *, reset: bool, dtype: Any = "numeric", truth: Truth | None = None
) -> Inputs:
    codes, categories = read_codes(estimator, X, reset=reset, dtype=dtype, truth=truth)
    in_use, unread = read_used(estimator, codes, categories, reset=reset, truth=truth)
    encoded = encode_for(estimator, in_use, categories, reset=reset, truth=truth)
    return Inputs([Matrix(encoded)], is_encoded=encoded is not codes, unread=unread)


def unchecked_inputs(X: Any) -> Inputs:
    """For an estimator that only hands rows of ``X`` to another."""
    return Inputs([Matrix(indexable(X)[0])])


def check_bag_inputs(
    estimator: Any, X: Any, *, reset: bool, dtype: Any = "numeric", truth: Truth | None = None
) -> Inputs:
    if not is_bag_sequence(X):
        singles = check_matrix_inputs(estimator, X, reset=reset, dtype=dtype, truth=truth)
        return replace(singles, offsets=np.arange(len(singles) + 1))
    (instances, offsets), first = stack_bags(X)
    validate_data(estimator, first, reset=reset, skip_check_array=True)
    context: Any = {"reset": reset, "truth": truth, "offsets": offsets}
    codes, categories = read_codes(estimator, instances, dtype=dtype, header=first, **context)
    codes, unread = read_used(estimator, codes, categories, **context)
    encoded = encode_for(estimator, codes, categories, **context)
    return Inputs([Matrix(encoded)], offsets=offsets, unread=unread)


def encoding_of(estimator: Any) -> InputEncoding | None:
    """None if its tags refuse NaN, or it comes from a release that did."""
    return getattr(estimator, "_input_encoding", None)


def read_codes(
    estimator: Any,
    X: Any,
    *,
    reset: bool,
    dtype: Any = "numeric",
    header: Any = None,
    truth: Truth | None = None,
    offsets: np.ndarray | None = None,
) -> tuple[Any, Categories | None]:
    """``X`` as a matrix that may hold NaN, and its categories: None if it has no encoder.

    The estimator's feature count and names are set or compared, unless the caller has seen to
    that and passes the ``header``: the table that has the names and types of the columns.
    """
    options = {"accept_sparse": "csr", "dtype": dtype, "ensure_all_finite": False}
    is_users, header = header is None, X if header is None else header
    check_table(header, estimator)
    if reset:
        counted = (
            truth.counted(X.shape[0], offsets) if truth and len(getattr(X, "shape", [])) else None
        )
        categories = find_categories(X, header, counted) if _allows_nan(estimator) else None
    else:
        encoding = encoding_of(estimator)
        categories = None if encoding is None else encoding["categories"]
        if not categories and dtype == "numeric" and _is_as_fitted(estimator, X):
            return X, categories
    if categories and not hasattr(X, "shape"):
        X = np.asarray(X, dtype=object)
    if (categories and len(X.shape) == 2) or (categories is not None and holds_objects(X)):
        if is_users:
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        X, is_users = as_codes(X, categories, header), False
    if is_users:
        X = validate_data(estimator, X, reset=reset, **options)
    else:
        X = check_array(X, input_name="X", estimator=estimator, **options)
    # A list with a None in it is still of objects.
    X = as_codes(X, [], header) if X.dtype == object else X
    if reset and offsets is None:
        check_identifiers(X, header)
    return X, categories


def read_used(
    estimator: Any,
    codes: Any,
    categories: Categories | None,
    views: Sequence[Positions] = (),
    *,
    reset: bool,
    truth: Truth | None,
    offsets: np.ndarray | None = None,
) -> tuple[Any, Unread | None]:
    """The columns that the estimator reads, and what is left. A reset chooses them first."""
    if reset:
        may_skip = getattr(estimator, "_skips_unused", False) and not categories
        counted = truth and truth.counted(codes.shape[0], offsets)
        estimator._used = find_used(codes, views, counted) if may_skip else None
    if (used := used_of(estimator)) is None:
        return codes, None
    has_nan(codes)  # An infinity is an error in any column.
    unread = None if reset else Unread(codes, used, views)
    return narrow(codes, used["columns"], used["places"]), unread


def admit_columns(estimator: Any, inputs: Inputs) -> bool:
    """Read the columns that these inputs left unread too from now on. False if there are none."""
    assert inputs.unread is not None
    used, encoding = inputs.unread.admitted(), encoding_of(estimator)
    if n_new := len(used["columns"]) - len(inputs.unread.used["columns"]):
        estimator._used = used
        if encoding is not None:
            estimator._input_encoding = with_numbers(encoding, n_new)
    return n_new > 0


def encode_for(
    estimator: Any,
    codes: Any,
    categories: Categories | None,
    absence: Absence | None = None,
    *,
    reset: bool,
    truth: Truth | None,
    offsets: np.ndarray | None = None,
) -> Any:
    """What :func:`read_codes` gave, through the estimator's encoder. A reset fits that first."""
    if categories is None:
        if has_gaps(codes, absence):
            cure = "Fit it again" if _allows_nan(estimator) else "Impute them with SimpleImputer"
            raise ValueError(
                f"Input X contains NaN, and this {type(estimator).__name__} takes no missing "
                f"values. {cure}."
            )
        return codes
    if reset:
        estimator._input_encoding = fit_encoding(codes, categories, absence, truth, offsets)
    return encode(codes, estimator._input_encoding, absence)


def _is_as_fitted(estimator: Any, X: Any) -> bool:
    """Whether scikit-learn's checks would pass ``X``. They are a third of one row's time."""
    return (
        type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix)
        and X.dtype in (np.float32, np.float64)
        and X.shape[1:] == (estimator.n_features_in_,)
        and X.shape[0] > 0
        and not hasattr(estimator, "feature_names_in_")
    )


def _allows_nan(estimator: Any) -> bool:
    return get_tags(estimator).input_tags.allow_nan
