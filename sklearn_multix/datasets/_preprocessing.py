"""The transformers that turn any features into a complete numeric matrix."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import FeatureUnion
from sklearn.utils import get_tags

from .._data.bags import is_bag_sequence
from .._data.labels import cells_and_missing
from .._duck import is_estimator, is_frame, is_missing, shape_of
from ..bags import BagSummary, InstanceTransformer
from ._encoder import TextEncoder
from ._ids import find_ids, without_columns
from ._steps import CategoryEncoder, NumberPreprocessor, TablePreprocessor
from ._text import MAX_FEATURES, TextVectorizer


def make_preprocessor(
    X: Any,
    *,
    word_ngrams: Sequence[int] | None = (1, 2),
    char_ngrams: Sequence[int] | None = (2, 5),
    min_count: int | None = None,
    max_features: int | None = MAX_FEATURES,
    lowercase: bool = True,
    text_encoder: str | os.PathLike[str] | TextEncoder | None = None,
) -> Any:
    """Build the first step of a Pipeline for data with text, categories or blanks.

    Nothing is learned here, so nothing leaks from test rows.

    - A row counter, id or file path is left out, with a warning. To keep every column, pass
      ``X.head(0)``.
    - A blank number becomes its column's mean.
    - A column of dtype ``category`` is one-hot encoded. Values seen once share a column with
      values never seen.
    - Any other column is text, and goes through a :class:`TextVectorizer`.

    Parameters
    ----------
    X : array, sparse matrix, DataFrame, sequence of texts, or a list of them for bags
        The ``data`` that :func:`load` returned, or a pandas or Polars DataFrame.
    word_ngrams, char_ngrams, min_count, max_features, lowercase
        As in :class:`TextVectorizer`. Several text columns share ``max_features`` equally.
    text_encoder : str, path or TextEncoder, default=None
        A pretrained model, whose embeddings of each text stand beside its n-grams; or alone, if
        both kinds of n-gram are None.

    Returns
    -------
    transformer
        Not yet fitted. A table gets a :class:`TablePreprocessor`. Numeric data gets a
        :class:`NumberPreprocessor`, which keeps its columns, so ``views`` still apply.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"year": [1999, None], "title": ["blue train", "blue moon"]})
    >>> make_preprocessor(X, char_ngrams=None).fit_transform(X).shape
    (2, 6)
    """
    options: dict[str, Any] = {
        "word_ngrams": word_ngrams,
        "char_ngrams": char_ngrams,
        "min_count": min_count,
        "max_features": max_features,
        "lowercase": lowercase,
        "text_encoder": text_encoder,
    }
    return _preprocessor(X, find_ids(X), options)


def _preprocessor(X: Any, ids: Sequence[int], options: Mapping[str, Any]) -> Any:
    options = {"text_encoder": None, "max_features": MAX_FEATURES, **options}
    max_features, given = options["max_features"], options.pop("by_column", {})
    if holds_texts(X):
        views = text_views(**options)
        return FeatureUnion(views) if len(views) > 1 else views[0][1]
    if isinstance(X, list):
        return InstanceTransformer(_preprocessor(X[0], ids, options))
    kept = without_columns(X, list(ids))
    text, categories = string_columns(kept)
    if options["text_encoder"] is not None and not text:
        raise ValueError("text_encoder is for text, and X has none. Leave it out.")
    if not (text or categories or ids):
        return NumberPreprocessor()
    strings = {*text, *categories}
    numbers = [name for name in kept.columns if name not in strings]
    steps: list[Any] = [
        # Raw numbers would dwarf the other columns, which lie between 0 and 1.
        ("numbers", NumberPreprocessor(scale=True), numbers),
        ("categories", CategoryEncoder(), categories),
    ]
    if max_features is not None and max_features >= len(text) > 1:
        options["max_features"] = max_features // len(text)
    for i, name in enumerate(text):
        views = [("encoded", given[name])] if name in given else text_views(**options)
        steps += [(f"{view}_{i}", step, name) for view, step in views]
    return TablePreprocessor([step for step in steps if step[2] != []])


def text_views(text_encoder: Any, **options: Any) -> list[tuple[str, Any]]:
    """Return the named transformers of one text.

    The encoder is first, so a wrong name fails at once.
    """
    ngrams = [("text", TextVectorizer(**options))]
    if text_encoder is None:
        return ngrams
    encoder = clone(text_encoder) if is_estimator(text_encoder) else TextEncoder(text_encoder)
    is_alone = ngrams[0][1].word_ngrams is None and ngrams[0][1].char_ngrams is None
    return [("encoder", encoder), *([] if is_alone else ngrams)]


def preprocessing_steps(
    estimator: Any, X: Any, *, impute: bool = False, text_options: Mapping[str, Any] = {}
) -> dict[str, Any]:
    """Return the named steps that take ``X`` to the estimator.

    ``impute`` allows for blanks to come.
    """
    bags, first, steps = holds_bags(X), matrices(X)[0], dict[str, Any]()
    text, mixed = holds_texts(first), any(string_columns(first))
    takes, scales = get_tags(estimator).input_tags, getattr(estimator, "_scales_features", False)
    summarise = bags and not takes.three_d_array
    # An estimator with an input encoder learns from a gap, which filling it in would hide.
    is_raw = (text or string_columns(first)[0]) and (text_options or not takes_raw(estimator))
    if scales and takes.allow_nan and not (summarise or is_raw):
        return steps
    if text or mixed or impute:
        steps["prepare"] = _preprocessor(first if text or mixed else None, (), text_options)
    if bags:
        steps = {name: InstanceTransformer(step) for name, step in steps.items()}
    if summarise:
        steps["summarise"], bags = BagSummary(), False
    # Some estimators scale their own input, and so does the preprocessor of a mixed table.
    if not (scales or text or mixed or sparse.issparse(first)):
        scaler = NumberPreprocessor(impute=False, scale=True)
        steps["scale"] = InstanceTransformer(scaler) if bags else scaler
    return steps


def takes_raw(estimator: Any) -> bool:
    """Return whether an estimator reads texts, molecules and images by itself."""
    return "fine_tune" in estimator.get_params(deep=False)


def holds_bags(X: Any) -> bool:
    """Return whether each sample is a matrix, or a sequence of texts."""
    row: Any = _first_row(X) if len(shape_of(X)) < 2 else None
    return is_bag_sequence(X) or (np.ndim(row) == 1 and isinstance(_first_row(row), str))


def holds_texts(X: Any) -> bool:
    """Return whether each sample is a string, but for missing ones."""
    if X is None or len(shape_of(X)) > 1:
        return False
    return isinstance(next((row for row in X if not is_missing(row)), None), str)


def matrices(X: Any) -> list[Any]:
    """Return the bags, or else ``X`` alone."""
    return list(X) if holds_bags(X) else [X]


def string_columns(X: Any) -> tuple[list[str], list[str]]:
    """Return the names of a DataFrame's text columns, and of its category columns."""
    types = nw.from_native(X).schema if nw.dependencies.is_into_dataframe(X) else {}
    # pandas' sparse numbers are Unknown.
    others = [n for n, t in types.items() if not (t.is_numeric() or t in (nw.Boolean, nw.Unknown))]
    categories = [name for name in others if isinstance(types[name], nw.Categorical | nw.Enum)]
    return [name for name in others if name not in categories], categories


def count_blanks(X: Any) -> int:
    """Count the missing numbers in one matrix or DataFrame."""
    if holds_texts(X):
        return 0
    text, categories = string_columns(X)
    if text or categories:
        X = nw.from_native(X).drop([*text, *categories]).to_native()
    return int(cells_and_missing(X.tocsr().data if sparse.issparse(X) else X)[1].sum())


def _first_row(X: Any) -> Any:
    """Return the first item of a sequence; None for a sparse matrix or a DataFrame."""
    return None if sparse.issparse(X) or is_frame(X) else next(iter(X), None)
