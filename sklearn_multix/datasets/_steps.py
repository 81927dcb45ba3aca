"""The transformers that impute, scale and encode a table.

scikit-learn does not promise that its fitted transformers work under its next release. These
keep only arrays and lists, so a saved model outlives an upgrade.
"""

from collections import Counter
from itertools import pairwise
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.bags import offsets_of
from .._data.categories import as_category
from .._data.matrices import as_dense

# The limit counts the column that rare categories share.
MAX_CATEGORIES = 1000
# As in ColumnTransformer, the output is sparse if less than this share of it is filled.
_MAX_SPARSE_DENSITY = 0.3


class NumberPreprocessor(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replace missing numbers with their column's mean, standardise the columns, or both.

    Parameters
    ----------
    impute : bool, default=True
        Whether to replace NaN. A column without any number becomes 0.
    scale : bool, default=False
        Whether to give each column a mean of 0 and a variance of 1, which needs dense data.

    Attributes
    ----------
    statistics_ : ndarray of shape (n_features,) or None
        What replaces NaN in each column.
    mean_, scale_ : ndarray of shape (n_features,) or None
        What is subtracted from each column, and what it is then divided by.

    Examples
    --------
    >>> NumberPreprocessor().fit_transform([[1], [None], [4]]).tolist()
    [[1.0], [2.5], [4.0]]
    """

    def __init__(self, *, impute: bool = True, scale: bool = False) -> None:
        self.impute = impute
        self.scale = scale

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the statistics of each column of ``X``."""
        numbers = self._validate(X, reset=True)
        self.statistics_ = self.mean_ = self.scale_ = None
        if self.impute:
            self.statistics_ = SimpleImputer(keep_empty_features=True).fit(numbers).statistics_
        if self.scale:
            scaler = StandardScaler().fit(self._impute(numbers))
            self.mean_, self.scale_ = scaler.mean_, scaler.scale_
        return self

    def transform(self, X: ArrayLike) -> np.ndarray | sparse.csr_matrix:
        """Return a copy of ``X`` as floats, imputed and scaled."""
        check_is_fitted(self)
        numbers = self._impute(self._validate(X, reset=False))
        if self.scale_ is not None:
            numbers -= self.mean_
            numbers /= self.scale_
        return numbers

    def _validate(self, X: ArrayLike, *, reset: bool) -> Any:
        options = {"dtype": (np.float64, np.float32), "ensure_all_finite": "allow-nan"}
        formats = False if self.scale else "csr"
        return validate_data(self, X, reset=reset, accept_sparse=formats, copy=True, **options)

    def _impute(self, X: Any) -> Any:
        if self.statistics_ is not None:
            values, columns = (X.data, X.indices) if sparse.issparse(X) else (X, slice(None))
            np.copyto(values, self.statistics_[columns], where=np.isnan(values))
        return X

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = True, not self.scale
        return tags


class CategoryEncoder(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """One-hot encode the columns of a DataFrame, in which a missing value is a category too.

    Values that were seen once, or are not among a column's 999 commonest, share a last column with
    values that were never seen. If training had no such value, an unseen one sets no column.

    Attributes
    ----------
    categories_ : list of ndarray
        For each input column, the values that have an output column of their own.
    has_infrequent_ : list of bool
        For each input column, whether the shared column follows those.

    Examples
    --------
    >>> import pandas as pd
    >>> encoder = CategoryEncoder().fit(pd.DataFrame({"key": ["c", "d", "c"]}))
    >>> encoder.get_feature_names_out().tolist()
    ['key_c', 'key_infrequent']
    """

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn the categories in each column of the DataFrame ``X``."""
        frame = _as_frame(X)
        self.feature_names_in_ = np.array(frame.columns, dtype=object)
        self.categories_, self.has_infrequent_ = [], []
        for column in frame.iter_columns():
            counts = Counter(map(as_category, column.to_list()))
            values = sorted(counts, key=lambda value: (value is None, type(value) is str, value))
            frequent = sorted((v for v in values if counts[v] > 1), key=lambda v: -counts[v])
            has_infrequent = len(frequent) < len(values) or len(values) >= MAX_CATEGORIES
            kept = set(frequent[: MAX_CATEGORIES - 1])
            self.categories_.append(np.array([v for v in values if v in kept], dtype=object))
            self.has_infrequent_.append(has_infrequent)
        return self

    def transform(self, X: Any) -> sparse.csr_matrix:
        """Return the float32 indicators of the categories in ``X``."""
        check_is_fitted(self)
        frame, blocks = _as_frame(X), []
        columns = zip(self.feature_names_in_, self.categories_, self.has_infrequent_, strict=True)
        for name, categories, has_infrequent in columns:
            index = {value: code for code, value in enumerate(categories)}
            cells = map(as_category, frame.get_column(name).to_list())
            codes = [index.get(cell, len(index)) for cell in cells]
            shape = len(index) + 1, len(index) + has_infrequent
            blocks.append(sparse.eye(*shape, dtype=np.float32, format="csr")[codes])
        return sparse.hstack(blocks, format="csr")

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Return names such as "key_c", for the category "c" in the column "key"."""
        check_is_fitted(self)
        columns = zip(self.feature_names_in_, self.categories_, self.has_infrequent_, strict=True)
        names = [
            f"{name}_{value}"
            for name, categories, has_infrequent in columns
            for value in ([*categories, "infrequent"] if has_infrequent else categories)
        ]
        return np.array(names, dtype=object)


class TablePreprocessor(ColumnTransformer):
    """A ``ColumnTransformer`` for DataFrames whose saved form does not depend on scikit-learn's.

    :func:`make_preprocessor` builds one. Columns that no transformer takes are left out.

    Parameters
    ----------
    transformers : list of (name, transformer, columns)
        A transformer takes a list of columns as a DataFrame, and a single column as a Series.
        Columns go by name, or by position if they are integers.

    Attributes
    ----------
    transformers_ : list of (name, transformer, columns)
        The fitted clones, without those that were set to "drop".
    output_indices_ : dict of str to slice
        The output columns of each transformer.
    sparse_output_ : bool
        Whether the output is CSR, as it is if a part is sparse and under 30% of it is filled.
    """

    def __init__(self, transformers: list[tuple[str, Any, Any]]) -> None:
        super().__init__(transformers)

    def fit_transform(self, X: Any, y: object = None) -> np.ndarray | sparse.csr_matrix:
        """Fit each transformer on its columns of ``X``, and return their outputs side by side."""
        frame = _as_frame(X)
        steps = [(name, clone(s), key) for name, s, key in self.transformers if s != "drop"]
        blocks = [step.fit_transform(_select(frame, key), y) for _, step, key in steps]
        self.transformers_, self.n_features_in_ = steps, frame.shape[1]
        self.feature_names_in_ = np.array(frame.columns, dtype=object)
        ends = offsets_of([block.shape[1] for block in blocks]).tolist()
        spans = zip(steps, pairwise(ends), strict=True)
        self.output_indices_ = {name: slice(*span) for (name, _, _), span in spans}
        # The size of a sparse matrix is the number of values that it stores.
        density = sum(map(np.size, blocks)) / max(len(frame) * ends[-1], 1)
        self.sparse_output_ = density < _MAX_SPARSE_DENSITY
        return self._stack(blocks)

    def transform(self, X: Any) -> np.ndarray | sparse.csr_matrix:
        """Transform the columns of ``X``, and return the outputs side by side."""
        check_is_fitted(self)
        frame = _as_frame(X)
        return self._stack([s.transform(_select(frame, key)) for _, s, key in self.transformers_])

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Return names such as "numbers__year", which start with their transformer's."""
        check_is_fitted(self)
        names = [f"{n}__{f}" for n, s, _ in self.transformers_ for f in s.get_feature_names_out()]
        return np.array(names, dtype=object)

    def _stack(self, blocks: list[Any]) -> np.ndarray | sparse.csr_matrix:
        if self.sparse_output_:
            return sparse.hstack([sparse.csr_matrix(block) for block in blocks], format="csr")
        return np.hstack([as_dense(b) for b in blocks])

    def __getstate__(self) -> dict[str, Any]:
        inherited = vars(ColumnTransformer([])).keys() - {"transformers"}
        return {name: value for name, value in vars(self).items() if name not in inherited}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The inherited parameters get the defaults of the scikit-learn that is installed.
        self.__dict__.update(vars(ColumnTransformer([])) | state)


def _as_frame(X: Any) -> nw.DataFrame[Any]:
    if not nw.dependencies.is_into_dataframe(X):
        raise ValueError(f"X must be a pandas or Polars DataFrame; got a {type(X).__name__}.")
    return nw.from_native(X, eager_only=True)


def _select(frame: nw.DataFrame[Any], key: Any) -> Any:
    names = {name for name in (key if isinstance(key, list) else [key]) if isinstance(name, str)}
    if missing := sorted(names.difference(frame.columns)):
        raise ValueError(f"X lacks the columns {missing}, which the model was fitted on.")
    return frame[:, key].to_native()
