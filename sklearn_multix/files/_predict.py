"""Predictions for a file, a chunk at a time."""

import warnings
from collections.abc import Iterator
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .. import inspection
from .._data.labels import UNKNOWN
from .._data.matrices import best_first
from .._data.sparse_labels import MANY_LABELS
from .._duck import gives_probabilities
from .._unwrap import n_candidates, transformed
from ..datasets._label_matrix import dense
from ..datasets._like import as_like
from ..metrics._responses import mean_and_std
from ._core import outermost_own
from ._csv import Table, joined
from ._model import FileModel, class_scores, label_classifier
from ._schema import PathLike
from ._targets import LABELS, NUMBERS, certain_labels, columns_of, lists_tags

# A chunk's rows, at most; and its cells, counting features or labels.
_CHUNK_ROWS, _CHUNK_CELLS = 5000, 2**22
# It reads back as unknown, so a sheet that a person has worked through can update the model.
_TO_REVIEW = "?"


def predict_file(
    model: FileModel,
    path: PathLike,
    *,
    proba: bool = False,
    top_k: int | None = None,
    tags: bool = False,
    tag_separator: str | None = None,
    known: bool = False,
    std: bool = False,
    novelty: bool = False,
    background: PathLike | None = None,
    **options: Any,
) -> Iterator[Table]:
    """Predict for each row or bag of a file, with one chunk in memory at a time.

    By default there is a column for each label, output or number. A cell that a guarantee leaves
    to review is "?".

    Parameters
    ----------
    model : FileModel
        The model.
    path : str or path
        The file, which is read as the model's training file was.
    proba : bool, default=False
        Give probabilities. That of a class is headed ``label=class``.
    top_k : int, default=None
        Give the likeliest tags or classes, each with its probability.
    tags : bool, default=False
        Give one column of tags.
    tag_separator : str, default=None
        What joins those tags. By default it is that of training, or "|".
    known : bool, default=False
        Keep the labels that the file has, and let them inform the others.
    std : bool, default=False
        Add each number's standard deviation.
    novelty : bool, default=False
        Add ``is_novel`` and ``novelty_p_value``, from :func:`~sklearn_multix.inspection.novelty`.
    background : str or path, default=None
        A file of ordinary rows, for ``novelty``.
    **options
        Keywords of :meth:`Schema.read`. ``keep`` names columns to put first, such as an id or the
        true labels. A result with the name of a kept column gets the prefix ``predicted_``.

    Yields
    ------
    dict of str to sequence
        The columns for a chunk of rows, as ``pandas.DataFrame`` and :func:`write_csv` take them.
    """
    schema, kind = model.schema, model.schema.target_type
    _check_form(model, proba, top_k, tags)
    ordinary = background and schema.read(background, **options | {"labels": [], "keep": ()}).data
    if known:
        label_classifier(model, "known=")
        # A blank is a cell to predict, whatever it meant in training.
        negative = schema.like["options"].get("negative", 0) if kind == "multilabel" else None
        options = {"blank": "unknown", "negative": negative} | options
    rows = _chunk_rows(model, is_narrow=bool(tags or top_k) and not known)
    options = options if known else options | {"labels": []}
    for chunk in schema.read_chunks(path, rows, **options):
        X, given = chunk.data, _known_labels(chunk) if known else None
        if std or kind in NUMBERS:
            table = _numbers(model, X, proba, std)
        elif proba or top_k:
            table = _top_k(model, X, given, top_k) if top_k else _probabilities(model, X, given)
        else:
            values = model.predict(X) if given is None else _given(model, "predict", X, given)
            table = _tags(model, values, tag_separator) if tags else _decisions(model, values)
        if novelty:
            found = inspection.novelty(model.model, X, background=ordinary)
            flags = {"is_novel": found.is_novel * 1, "novelty_p_value": found.p_value}
            table = joined(table, flags)
        # A kept column may hold the true labels, and so have the name of their predictions.
        table = {f"predicted_{n}" if n in chunk.ids else n: column for n, column in table.items()}
        yield joined(chunk.ids, table)


def _check_form(model: FileModel, proba: bool, top_k: int | None, tags: bool) -> None:
    kind, name = model.schema.target_type, model.name
    if proba + bool(top_k) + tags > 1:
        raise ValueError("Choose one of proba=, top_k= and tags=.")
    if top_k and kind in (*NUMBERS, "multiclass-multioutput"):
        raise ValueError(f"top_k= ranks labels, or one column's classes, but the target is {kind}.")
    if (proba or top_k) and not gives_probabilities(model.model):
        fix = "use std=True" if kind == "continuous" else "fit another model, such as clb or br"
        raise ValueError(f"{name} gives no probabilities. Leave out proba= and top_k=, or {fix}.")
    if tags and kind in (*NUMBERS, "multiclass-multioutput"):
        raise ValueError(f"The model's target is {kind}, not tags. Leave out tags=.")
    if kind == "multilabel" and len(model.classes[0]) > MANY_LABELS and not (tags or top_k):
        advice = "tags=True or top_k=5 gives only the likely ones."
        warnings.warn(f"Each of the model's many labels gets a column. {advice}", stacklevel=3)


def _chunk_rows(model: FileModel, is_narrow: bool) -> int:
    """Choose a chunk's size. A narrow result has no column for each label."""
    is_sparse = model.schema.container == "csr"
    features = () if is_sparse else as_like(model.schema.like).feature_names or ()
    classes = None if is_narrow and n_candidates(model.model) else model.classes[0]
    cells = len(features) + (1 if classes is None else len(classes))
    return min(max(_CHUNK_CELLS // cells, 100), _CHUNK_ROWS)


def _known_labels(chunk: Bunch) -> np.ndarray:
    if chunk.target is None:
        raise ValueError("The file has no labels for known=. Say where they are with labels=.")
    cells = certain_labels(chunk)
    return np.where(cells == 1, cells, UNKNOWN) if lists_tags(chunk) else cells


def _given(model: FileModel, method: str, X: Any, known: np.ndarray) -> Any:
    """Call a method with known labels, which a search would not pass on."""
    return getattr(model.estimator, method)(transformed(model.model, X), known=known)


def _decisions(model: FileModel, values: Any) -> Table:
    if model.reviews:
        values = np.where(dense(values) == UNKNOWN, _TO_REVIEW, dense(values).astype(object))
    return _named_columns(model, values)


def _named_columns(model: FileModel, values: Any) -> Table:
    columns = columns_of(values)
    return dict(zip(model.schema.label_names(len(columns)), columns, strict=True))


def _numbers(model: FileModel, X: Any, proba: bool, std: bool) -> Table:
    """Predict numbers, or a mixed table, in which only the classes have probabilities."""
    found, spread = mean_and_std(model.model, X) if std else (model.predict(X), None)
    table, numbers, chances = Table(), [], class_scores(model, X) if proba else []
    for (name, values), classes in zip_longest(_decisions(model, found).items(), model.classes):
        numbers += [f"{name}_std"] * (classes is None)
        if classes is None or not proba:
            table[name] = values
        elif classes.tolist() == [0, 1]:
            table[name] = chances.pop(0)[:, 1]
        else:
            table |= _by_class(name, classes, chances.pop(0))
    return joined(table, dict(zip(numbers, columns_of(spread), strict=True))) if std else table


def _by_class(name: str, classes: Any, chances: np.ndarray) -> Table:
    return {f"{name}={value}": column for value, column in zip(classes, chances.T, strict=True)}


def _probabilities(model: FileModel, X: Any, known: np.ndarray | None) -> Table:
    kind = model.schema.target_type
    response = (
        class_scores(model, X) if known is None else [_given(model, "predict_proba", X, known)]
    )
    if kind in LABELS or (kind is None and len(response) == 1 and model.predict(X).ndim == 2):
        return _named_columns(model, response[0])
    outputs = zip(model.schema.label_names(len(response)), model.classes, response, strict=True)
    return {name: column for output in outputs for name, column in _by_class(*output).items()}


def _top_k(model: FileModel, X: Any, known: np.ndarray | None, k: int) -> Table:
    """Give a name and a probability for each rank."""
    kind, own = model.schema.target_type, outermost_own(model.model)
    if kind in LABELS and known is None and hasattr(own, "predict_top_k"):
        names = model.schema.label_names(len(model.classes[0]))
        best, chances = own.predict_top_k(transformed(model.model, X, own), min(k, len(names)))
    else:
        table = _probabilities(model, X, known)
        names, chances = [*table], np.column_stack([*table.values()])
        best = best_first(chances, k)
        chances = np.take_along_axis(chances, best, axis=1)
    title, names = ("class", model.classes[0].tolist()) if kind == "multiclass" else ("tag", names)
    table = {}
    for rank, (places, column) in enumerate(zip(best.T, chances.T, strict=True), 1):
        table |= {f"{title}_{rank}": [names[at] for at in places], f"probability_{rank}": column}
    return table


def _tags(model: FileModel, values: Any, separator: str | None) -> Table:
    if model.schema.target_type not in LABELS and values.shape[1:] in ((), (1,)):
        # One column of classes holds names already.
        return _decisions(model, values)
    if model.schema.target_type is None and not np.isin(values, (0, 1)).all():
        raise ValueError("The model predicts a class for each output, not tags. Leave out tags=.")
    names, earlier = model.schema.label_names(values.shape[1]), model.schema.like["options"]
    separator = separator or earlier.get("tag_separator") or "|"
    if clash := next((name for name in names if separator in name), None):
        raise ValueError(
            f"The tag {clash!r} holds {separator!r}, which would also stand between the tags. "
            "Choose another mark with tag_separator=."
        )

    def listing(code: int) -> list[str]:
        cells = sparse.csr_array(values == code).sorted_indices()
        rows = (cells.indices[start:stop] for start, stop in pairwise(cells.indptr))
        return [separator.join(names[at] for at in row) for row in rows]

    is_one_column = earlier.get("tag_separator") and isinstance(earlier["labels"], str)
    table = {earlier["labels"] if is_one_column else "tags": listing(1)}
    return joined(table, {"to_review": listing(UNKNOWN)}) if model.reviews else table
