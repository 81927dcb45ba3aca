"""From a user's ``X`` to ``Inputs``, in the same way for a fit and for every later call.

A raw ``X``, such as texts or images, first becomes features as it would in a Pipeline. Reading
then has two steps. The first checks ``X`` and turns it into *codes*: one matrix of numbers, in
which a category is its position and a missing value is NaN. The second is arithmetic, which an
export traces: it leaves out unused columns, finds absent views, and encodes what remains.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.utils.validation import check_array, validate_data

from .._duck import has_shape, shape_of
from .._memory import check_fits
from .._stored import stored
from .bags import is_bag_sequence, stack_bags
from .categories import Categories, as_codes, find_categories, holds_objects
from .containers import check_table, unmasked
from .encoding import (
    Absence,
    InputEncoding,
    encode,
    encoded_columns,
    fit_encoding,
    has_nan,
    refuse_missing,
    with_numbers,
)
from .identifiers import check_identifiers
from .inputs import Inputs, Matrix, unchecked_inputs
from .mapped import is_mapped
from .matrices import Array, as_dense, values_of, with_values
from .missingness import KnownTargets
from .used import Positions, Unread, Used, as_array, find_used, select_columns, widen
from .views import presence, resolve_views, same_views, transformer_views

if TYPE_CHECKING:
    from .._raw.choosing import RawOptions
    from .._raw.columns import RawColumns


class Codes(NamedTuple):
    """A checked ``X``: one matrix, with the ``offsets`` of the bags if its rows are instances."""

    matrix: Array
    offsets: Array | None = None
    original: Any = None


@stored("encoder")
class InputEncoder:
    """What a fit learned about ``X``.

    Attributes
    ----------
    owner : str
        The name of the estimator's class, for messages.
    form : {"matrix", "bags", "table", "any"}
        A "table" is only checked for its columns, and "any" not at all. Both are handed on as they
        are to an estimator inside.
    dtype : {"numeric", "float64"}
        Whether other types of numbers are converted.
    passes_nan : bool
        Whether NaN reaches the learner. Otherwise it is encoded, or refused without ``encoding``.
    views : dict or None
        The columns of each view, after the ``view_transformer`` if there is one.
    used : Used or None
        The columns that are read, unless all are.
    raw : RawColumns or None
        What turns a raw ``X`` into features. The other fields then describe those features.
    n_tuned : int
        How many of the last features go to ``Inputs.tuned``.
    """

    owner: str
    form: str
    dtype: str = "numeric"
    passes_nan: bool = False
    n_features: int | None = None
    feature_names: np.ndarray | None = None
    views: dict[Any, Positions] | None = None
    view_transformer: ColumnTransformer | None = None
    used: Used | None = None
    encoding: InputEncoding | None = None
    raw: "RawColumns | None" = None
    n_tuned: int = 0

    def transform(self, X: Any) -> Inputs:
        X = unmasked(X)
        if self.raw is not None:
            return self.of_features(X, self.raw.transform(X))
        if self.form == "table":
            validate_data(self.checker(), X, reset=False, skip_check_array=True)
        return unchecked_inputs(X) if self.form in ("table", "any") else self.encode(self.check(X))

    def of_features(self, X: Any, features: Any) -> Inputs:
        """Return the inputs for a raw ``X`` whose ``features`` have been made already."""
        return replace(self.encode(self.check(features)), original=X, is_encoded=True)

    def for_training(self, X: Any, inputs: Inputs) -> Inputs:
        """Return the inputs of ``X`` together with the encoders that a network is to train."""
        trainable = [] if self.raw is None else self.raw.trainable(unmasked(X))
        if inputs.tuned is None:
            return replace(inputs, trainable=trainable)
        start = trainable[0].columns[0]
        trainable = [part._replace(columns=part.columns - start) for part in trainable]
        return replace(inputs, tuned=replace(inputs.tuned, trainable=trainable))

    def check(self, X: Any) -> Codes:
        """Return the codes of a later ``X``, which must have the columns of the fit."""
        categories = None if self.encoding is None else self.encoding["categories"]
        if not categories and self._needs_no_check(X):
            return Codes(X, self.bag_offsets(X, None), X)
        columns = partial(validate_data, self.checker(), reset=False)
        table, header, offsets = _as_table(self, X, columns, self.view_transformer)
        if self.view_transformer is not None:
            table = header = self.view_transformer.transform(X)
        if offsets is not None and not categories and self._needs_no_check(table):
            return Codes(table, offsets, X)
        matrix = _as_codes(self, table, header, categories, columns if table is X else None)
        return Codes(matrix, self.bag_offsets(matrix, offsets), X)

    def encode(self, codes: Codes) -> Inputs:
        if self.n_tuned:
            own, last = np.split(np.arange(self.n_features or 0), [-self.n_tuned])
            tuned = as_dense(select_columns(codes.matrix, last))
            tuned = with_values(tuned, np.where(np.isnan(values_of(tuned)), 0, values_of(tuned)))
            inputs = replace(self, n_tuned=0).encode(
                codes._replace(matrix=select_columns(codes.matrix, own))
            )
            return replace(inputs, tuned=Inputs([Matrix(tuned)], offsets=codes.offsets))
        matrix, absence = self.in_use(codes.matrix)
        if self.encoding is not None:
            matrix = encode(matrix, self.encoding, absence)
        elif self.passes_nan:
            has_nan(matrix)  # An infinity is still an error.
        else:
            message = f"Input X contains NaN, and this {self.owner} takes no missing values."
            matrix = refuse_missing(matrix, absence, f"{message} Impute them with SimpleImputer.")
        parts, present = [Matrix(matrix)], None
        if absence is not None:
            views, present = absence
            parts = [Matrix(matrix, encoded_columns(self.encoding, own)) for own in views]
        unread = self.used and Unread(codes.matrix, self.used, [*(self.views or {}).values()])
        is_encoded = matrix is not codes.matrix
        return Inputs(parts, present, codes.offsets, codes.original, is_encoded, unread=unread)

    def in_use(self, matrix: Array) -> tuple[Array, Absence | None]:
        """Return the columns that are read, and which views each row has."""
        if self.used is not None:
            has_nan(matrix)  # An infinity is an error in any column.
            matrix = select_columns(matrix, self.used["columns"], self.used["places"])
        views = self.view_columns
        return matrix, Absence(views, presence(matrix, views)) if views else None

    @property
    def view_columns(self) -> list[np.ndarray]:
        """Each view's columns among those that are read."""
        if self.used is not None:
            return self.used["views"]
        return list(map(as_array, (self.views or {}).values()))

    def to_train_further(self) -> "InputEncoder":
        return self if self.raw is None else replace(self, raw=self.raw.to_train_further())

    def read_more(self, X: Any) -> "Read":
        """Read further training rows, and from now on any columns that only they use."""
        if self.raw is not None:
            return Read(self, self.of_features(X, features := self.raw.transform(X)), features)
        wider = self._admitting(inputs := self.transform(X))
        return Read(wider, inputs if wider is self else wider.transform(X), X)

    def _admitting(self, inputs: Inputs) -> "InputEncoder":
        if inputs.unread is None:
            return self
        used = inputs.unread.admitted()
        if not (n_new := len(used["columns"]) - len(inputs.unread.used["columns"])):
            return self
        encoding = self.encoding and with_numbers(self.encoding, n_new)
        return replace(self, used=used, encoding=encoding)

    def has_views(self, views: Any) -> bool:
        """Return whether this value of the ``views`` parameter is the one that was fitted."""
        own = self.given
        fitted = self.view_transformer or own.views
        return same_views(views, fitted, own.n_features or 0, own.feature_names)

    @property
    def given(self) -> "RawColumns | InputEncoder":
        """Whatever has the ``n_features``, ``feature_names`` and ``views`` of the user's ``X``."""
        return self.raw or self

    def in_users_columns(self, matrix: np.ndarray) -> np.ndarray:
        """Spread a matrix with a column for each feature that is read over all the features."""
        return matrix if self.used is None else widen(matrix, self.used, self.n_features or 0)

    def checker(self) -> BaseEstimator:
        """Return an empty estimator on which scikit-learn's checks find or leave the columns."""
        checker = _estimator_named(self.owner)()
        if self.n_features is not None:
            checker.n_features_in_ = self.n_features
        if self.feature_names is not None:
            checker.feature_names_in_ = self.feature_names
        return checker

    def bag_offsets(self, matrix: Array, offsets: np.ndarray | None) -> np.ndarray | None:
        """Return the bags' offsets. A model of bags reads each row of a matrix as one bag."""
        is_plain = self.form == "bags" and offsets is None
        return np.arange(matrix.shape[0] + 1) if is_plain else offsets

    def _needs_no_check(self, X: Any) -> bool:
        """Return whether scikit-learn's checks, which are slow for one row, would pass ``X``."""
        return (
            type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix)
            and X.dtype in (np.float32 if self.dtype == "numeric" else np.float64, np.float64)
            and X.shape[1:] == (self.n_features,)
            and X.shape[0] > 0
            and self.feature_names is None
            and self.view_transformer is None
        )


class Read(NamedTuple):
    """Training rows as ``inputs``, and as the ``features`` that were encoded."""

    encoder: InputEncoder
    inputs: Inputs
    features: Any


@dataclass(frozen=True)
class InputOptions:
    """How an estimator reads ``X``.

    Attributes
    ----------
    form : {"matrix", "bags", "matrix or bags", "table", "any"}
        As in :class:`InputEncoder`. "matrix or bags" is whichever the first fit is given.
    nan : {"encode", "refuse", "pass"}
        What becomes of missing values. Only "encode" takes categories too.
    skips_unused : bool
        Whether the all-zero columns of a wide ``X`` are left out.
    views : list, dict, ColumnTransformer or None
        The estimator's parameter.
    raw : RawOptions or None
        How texts, molecules and images are read, if the estimator takes them.
    """

    form: str = "matrix"
    nan: str = "encode"
    dtype: str = "numeric"
    skips_unused: bool = True
    views: list[int] | Mapping[Any, Any] | ColumnTransformer | None = None
    raw: "RawOptions | None" = None

    def fit(self, owner: str, X: Any, truth: KnownTargets, phrases: Sequence[str] = ()) -> Read:
        """Return the encoder for ``X``, and ``X`` encoded. Any vocabulary has the ``phrases``."""
        if not (found := self.raw and self.raw.fit(X, self.form, self.views, phrases)):
            return Read(*self._fit_features(owner, X, truth), X)
        raw, features = found
        width, n_tuned = sum(block.width for block in raw.blocks), raw.n_tuned
        parts = [part[:, : width - n_tuned] for part in (features if raw.bags else [features])]
        # A word of a label's name may be in no training row, and must still be read.
        options = replace(self, views=raw.feature_views(), skips_unused=False)
        encoder = options._fit_features(owner, parts if raw.bags else parts[0], truth)[0]  # noqa: SLF001
        encoder = replace(encoder, n_features=width, raw=raw, n_tuned=n_tuned)
        return Read(encoder, encoder.of_features(X, features), features)

    def _fit_features(self, owner: str, X: Any, truth: KnownTargets) -> tuple[InputEncoder, Inputs]:
        form = self.form
        if form == "matrix or bags":
            form = "bags" if self.views is None and is_bag_sequence(X) else "matrix"
        encoder = InputEncoder(owner, form, self.dtype, self.nan == "pass")
        if form == "any":
            return encoder, unchecked_inputs(X)
        columns = partial(validate_data, checker := encoder.checker(), reset=True)
        if form == "table":
            columns(X, skip_check_array=True)
            return _with_columns_of(checker, encoder), unchecked_inputs(X)
        transformer = clone(self.views) if isinstance(self.views, ColumnTransformer) else None
        table, header, offsets = _as_table(encoder, X, columns, transformer)
        if transformer is not None:
            table = header = transformer.fit_transform(X, truth.head.for_transformers(truth.codes))
        categories, views = self._categories(table, header, truth, offsets, owner), None
        matrix = _as_codes(encoder, table, header, categories, columns if table is X else None)
        encoder = _with_columns_of(checker, encoder)
        if offsets is None:
            check_identifiers(matrix, header)
        if transformer is not None:
            views = transformer_views(transformer)
        elif self.views is not None:
            views = resolve_views(self.views, matrix.shape[1], encoder.feature_names)
        encoder = replace(encoder, views=views, view_transformer=transformer)
        if self.skips_unused and not categories:
            counted = truth.counted(matrix.shape[0], offsets)
            encoder = replace(encoder, used=find_used(matrix, [*(views or {}).values()], counted))
        if categories is not None:
            in_use, absence = encoder.in_use(matrix)
            encoding = fit_encoding(in_use, categories, absence, truth, offsets)
            encoder = replace(encoder, encoding=encoding)
        inputs = encoder.encode(Codes(matrix, encoder.bag_offsets(matrix, offsets), X))
        return encoder, replace(inputs, unread=None)

    def _categories(
        self, table: Any, header: Any, truth: KnownTargets, offsets: np.ndarray | None, owner: str
    ) -> Categories | None:
        if self.nan != "encode":
            return None
        check_table(header, owner)
        counted = truth.counted(table.shape[0], offsets) if shape_of(table) else None
        return find_categories(table, header, counted)


def _with_columns_of(checker: BaseEstimator, encoder: InputEncoder) -> InputEncoder:
    n_features, names = map(vars(checker).get, ("n_features_in_", "feature_names_in_"))
    return replace(encoder, n_features=n_features, feature_names=names)


def _as_table(
    encoder: InputEncoder, X: Any, columns: Callable[..., Any], transformer: Any
) -> tuple[Any, Any, np.ndarray | None]:
    """Return one table of all the rows, the table that has its header, and any bags' offsets.

    ``columns`` records or compares the user's columns. It runs here if they will not be the codes'.
    """
    if encoder.form == "bags" and is_bag_sequence(X):
        (instances, offsets), first = stack_bags(X)
        return instances, columns(first, skip_check_array=True), offsets
    return X, X if transformer is None else columns(X, skip_check_array=True), None


def _as_codes(
    encoder: InputEncoder,
    X: Any,
    header: Any,
    categories: Categories | None,
    columns: Callable[..., Any] | None,
) -> Array:
    check_table(header, encoder.owner)
    if encoder.dtype == "float64" and is_mapped(X) and X.dtype != np.float64:
        way_out = "Fit it on a sample of the rows, or use ColumnBundleClassifier."
        check_fits(8 * X.size, f"Reading X into {encoder.owner}", way_out)
    if categories and not has_shape(X):
        X = np.asarray(X, dtype=object)
    options = {"accept_sparse": "csr", "dtype": encoder.dtype, "ensure_all_finite": False}
    if (categories and len(X.shape) == 2) or (categories is not None and holds_objects(X)):
        X = X if columns is None else columns(X, skip_check_array=True)
        X, columns = as_codes(X, categories, header), None
    X = (columns or partial(check_array, input_name="X", estimator=encoder.owner))(X, **options)
    # A list with a None in it is still of objects.
    return as_codes(X, [], header) if X.dtype == object else X


@cache
def _estimator_named(name: str) -> type:
    return type(name, (BaseEstimator,), {})
