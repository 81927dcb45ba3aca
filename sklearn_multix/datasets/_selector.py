"""Data in memory becomes the table that ``load`` gave in training."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags

from .._data.containers import check_not_one_text
from .._optional import require
from ..bags import InstanceTransformer
from ._columns import listed
from ._features import _ENTRY, choose_features, feature_frame
from ._like import as_like
from ._sheets import Sheet
from ._source import FileError, Source


class ColumnSelector(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Pick a table's features by name, and read their cells as :func:`load` reads a file's.

    It is the first step of a model that the command line fitted on a table. Other columns are
    ignored, dtypes do not matter, and None or NaN is a blank. Rows without column names go by
    position, and a plain sequence will do where one column holds every feature.

    Parameters
    ----------
    columns : list of str
        The ``feature_names`` that :func:`load` returned. Those of vectors or fingerprints are
        made from the column of lists or SMILES, if the table has that instead.
    text, categories : list of str, default=()
        Which of them hold text, and which categories. The others hold numbers.

    Examples
    --------
    >>> ColumnSelector(["title"], text=["title"]).transform(["Blue Train", None])["title"].tolist()
    ['Blue Train', '']
    """

    def __init__(
        self, columns: Sequence[str], *, text: Sequence[str] = (), categories: Sequence[str] = ()
    ) -> None:
        self.columns = columns
        self.text = text
        self.categories = categories

    def fit(self, X: Any, y: Any = None) -> Self:
        """Return the selector itself, since there is nothing to learn."""
        return self

    def transform(self, X: Any) -> Any:
        """Return the features as a pandas DataFrame, from a DataFrame, rows or a plain sequence."""
        frame, names = self._frame(X), list(self.columns)
        floats = all(isinstance(kind, np.dtype) and kind.kind == "f" for kind in frame.dtypes)
        if floats and list(frame.columns) == names and not (self.text or self.categories):
            return frame
        sheet = Sheet({str(n): _cells(cells) for n, cells in frame.items()}, frame.index, "row")
        options: dict[str, Any] = dict.fromkeys(field.name for field in fields(Source))
        options |= {"features": names, "text": self.text, "categories": self.categories}
        options["like"] = as_like({"feature_names": names})
        source = Source(**options)
        try:
            found = feature_frame(sheet, choose_features(list(sheet.columns), source, []), source)
        except FileError as error:
            raise ValueError(f"X{f', {error.place}' if error.place else ''}: {error}") from None
        return found.set_axis(names, axis=1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the ``columns``."""
        return self.feature_names_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.columns, dtype=object)

    @property
    def n_features_in_(self) -> int:
        return len(self.columns)

    def _frame(self, X: Any) -> Any:
        check_not_one_text(X)
        pd, names = require("pandas", "pandas"), list(self.columns)
        X = X.toarray() if sparse.issparse(X) else X.to_pandas() if hasattr(X, "to_pandas") else X
        frame = pd.DataFrame(X.tolist() if isinstance(X, pd.Series) else X)
        if not len(frame):
            raise ValueError("X has no rows.")
        if any(isinstance(name, str) for name in frame.columns):
            return frame
        # The features of a column of vectors or molecules are named after it.
        sources = {match[1] if (match := _ENTRY.fullmatch(name)) else name for name in names}
        for candidates in (names, list(sources) if len(sources) == 1 else []):
            if frame.shape[1] == len(candidates):
                return frame.set_axis(candidates, axis=1)
        raise ValueError(
            f"X has {frame.shape[1]} unnamed column(s), but the model takes {len(names)}. Pass a "
            f"DataFrame with {listed(names)}."
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def with_selector(
    pipeline: Pipeline, columns: list[str], text: list[str], categories: list[str], *, bags: bool
) -> Pipeline:
    """Return the same steps, fitted or not, behind a :class:`ColumnSelector`."""
    step: Any = ColumnSelector(columns, text=text, categories=categories)
    if bags:
        step = InstanceTransformer(step)
        step.transformer_ = step.transformer
    return Pipeline([("columns", step), *pipeline.steps])


def _cells(series: Any) -> np.ndarray:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return series.to_numpy()
    return series.astype(object).where(series.notna(), None).to_numpy()
