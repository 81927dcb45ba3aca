"""``like=``: a file follows the features and labels of an earlier result."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._data.targets import MULTICLASS, MULTILABEL, MULTIOUTPUT
from .._duck import has_column_types, is_frame
from .._optional import require
from ..metrics._kinds import CONTINUOUS, MIXED
from ._columns import as_list, listed, loosely
from ._declared import unknown_column
from ._label_matrix import with_unknown
from ._source import DECLARED, FileError, Like, Source
from ._tags import warn_of_new_labels


def describe(dataset: Mapping[str, Any]) -> dict[str, Any]:
    """Return all that ``like=`` needs of a result, as a dict that can be written as JSON."""
    return {
        key: {"start": value.start, "stop": value.stop} if isinstance(value, range) else value
        for key, value in as_like(dataset)._asdict().items()
    }


def as_like(dataset: Any) -> Like:
    if not isinstance(dataset, Mapping) or "feature_names" not in dataset:
        raise ValueError(
            f"like= takes a Bunch that load returned; got a {type(dataset).__name__}. Read the "
            "training file without return_X_y."
        )
    features, labels = (_names(dataset.get(key)) for key in ("feature_names", "label_names"))
    kind, classes = dataset.get("target_type"), dataset.get("classes")
    if kind in (MULTICLASS, MULTIOUTPUT, MIXED) and dataset.get("target") is not None:
        classes = _classes(dataset["target"])
    options = dict(dataset.get("options") or {})
    return Like(features, labels, kind, classes, dataset.get("hierarchy"), options)


def inherit(source: Source, format: str, applicable: Collection[str]) -> Source:
    """Fill the options that were not given from the earlier result."""
    like = source.like
    if like is None:
        return source
    earlier = like.options
    shared = ("blank", *({"bag_id", "decimal", "sample_id", "annotator"} & set(applicable)))
    options: dict[str, Any] = {
        name: earlier.get(name) for name in shared if getattr(source, name) is None
    }
    if source.sparse_labels == "auto":
        options["sparse_labels"] = earlier.get("sparse_labels", "auto")
    if like.target_type == MULTIOUTPUT and earlier.get("tag_separator") is None:
        options["target_type"] = MULTIOUTPUT
    if like.target_type in DECLARED and source.target_type in ("auto", like.target_type):
        kinds = {**earlier.get("target_types", {}), **source.target_types}
        options |= {"target_type": like.target_type, "target_types": kinds}
    if earlier.get("header") is False and source.header is True and "header" in applicable:
        # Columns go by position, so a missing one must fail rather than shift the rest.
        options |= {"header": False, "drop": source.drop or earlier.get("drop")}
    if format in ("matlab", "npz") and format == earlier.get("format"):
        unset = (name for name in ("labels", "features") if getattr(source, name) is None)
        options |= {name: earlier.get(name) for name in unset}
    named = isinstance(like.feature_names, list) and format != "matlab"
    if source.features is None and (named or format == "libsvm"):
        options["features"] = like.feature_names
    if "text" in applicable:
        given = {*as_list(source.text), *as_list(source.categories), *as_list(source.smiles)}
        for kind in ("text", "categories"):
            others = [name for name in earlier.get(kind) or () if name not in given]
            options[kind] = [*as_list(getattr(source, kind)), *others]
    return replace(source, **options)


def follow(found: dict[str, Any], source: Source, like: Like) -> dict[str, Any]:
    """Give a reader's result the earlier one's names, and its labels in their order."""
    if source.grows:
        labels = found.get("label_names", like.label_names)
        like = like._replace(feature_names=found["feature_names"], label_names=labels, classes=None)
    names = like.feature_names
    if names is not None:
        if len(found["feature_names"]) != len(names):
            raise FileError(
                f"There are {len(found['feature_names']):,} features, but the training data has "
                f"{len(names):,}."
            )
        for part in found["data"] if isinstance(found["data"], list) else [found["data"]]:
            if is_frame(part) and isinstance(names, list):
                part.columns = names
        if isinstance(names, list) or isinstance(found["feature_names"], range):
            found["feature_names"] = names
    if source.unlabelled or like.label_names is None or like.target_type is None:
        return found
    if found.get("target") is None and like.target_type == MULTICLASS:
        return found
    found |= _labels(found, source, like)
    if like.classes and found["target_type"] != MULTILABEL:
        pairs = zip(_classes(found["target"]), like.classes, strict=True)
        if new := [name for here, known in pairs for name in sorted({*here} - {*known}, key=str)]:
            warnings.warn(
                f"{source.path.name} has classes that the training data lacks: {listed(new)}.",
                stacklevel=2,
            )
    return found | {"label_names": like.label_names, "hierarchy": like.hierarchy}


def _labels(found: dict[str, Any], source: Source, like: Like) -> dict[str, Any]:
    Y: Any = found.get("target")
    kind, names = found.get("target_type"), found.get("label_names") or []
    wanted = like.label_names
    if Y is not None and like.target_type == MULTICLASS and len(names) == 1 and not source.declared:
        return {}
    if Y is None:
        data = found["data"]
        Y = np.empty((len(data) if isinstance(data, list) else data.shape[0], 0), dtype=np.int8)
    elif Y.ndim == 1 and _is_column_of(like.target_type, Y, kind):
        Y = Y[:, None]
    elif kind != like.target_type:
        raise FileError(
            f"The labels are {kind}, but those of the training data {like.target_type}."
        )
    unnamed = names and (isinstance(names, range) or isinstance(wanted, range))
    if unnamed and len(names) != len(wanted):
        raise FileError(f"There are {len(names)} labels, but the training data has {len(wanted)}.")
    if not (unnamed or names == wanted or (source.declared and _is_renamed(names, like))):
        Y = _by_name(Y, names, source, like)
    found = {"target": Y, "target_type": like.target_type}
    if like.target_type == MIXED:
        kinds = dict(zip(map(str, wanted), like.options["target_types"].values(), strict=True))
        return found | {"target": Y.set_axis(list(wanted), axis=1), "target_types": kinds}
    return (
        found | {"target": Y[:, 0]}
        if like.target_type == CONTINUOUS and len(wanted) == 1
        else found
    )


def _is_column_of(wanted: str | None, y: np.ndarray, kind: str | None) -> bool:
    if wanted in DECLARED or kind in DECLARED:
        return kind == wanted
    return wanted == MULTIOUTPUT or y.dtype == np.int8


def _is_renamed(names: Any, like: Like) -> bool:
    """Return whether both files have one target, which then needs no name to be matched."""
    return len(names) == len(like.label_names) == 1


def _by_name(Y: Any, names: list[str], source: Source, like: Like) -> Any:
    position = {loosely(name): i for i, name in enumerate(names)}
    position |= {name: i for i, name in enumerate(names)}
    wanted = list(map(str, like.label_names))
    columns = [position.get(name, position.get(loosely(name), -1)) for name in wanted]
    if new := sorted(set(range(len(names))) - set(columns)):
        warn_of_new_labels([names[i] for i in new], source)
    if not (lacking := [name for name, i in zip(wanted, columns, strict=True) if i < 0]):
        return Y.iloc[:, columns] if like.target_type == MIXED else Y[:, columns]
    warnings.warn(
        f"{source.path.name} lacks the labels {listed(lacking)}, which are read as unknown.",
        stacklevel=2,
    )
    if like.target_type == MIXED:
        pairs = zip(columns, like.options["target_types"].values(), strict=True)
        parts = [Y.iloc[:, i] if i >= 0 else unknown_column(kind, len(Y)) for i, kind in pairs]
        return require("pandas", "pandas").concat(parts, axis=1)
    if like.target_type != MULTILABEL:
        return np.column_stack([Y, np.full(len(Y), np.nan if source.declared else None)])[
            :, columns
        ]
    absent = sparse.csr_matrix((Y.shape[0], 1), dtype=np.int8)
    Y = sparse.hstack([sparse.csr_matrix(Y), absent], "csr")[:, columns]
    fix = "Pass labels=[] to read the features alone."
    return with_unknown(Y, np.ones(Y.shape[0], dtype=bool), np.array(columns) < 0, source, fix)


def _names(names: Any) -> Any:
    if isinstance(names, Mapping):
        return range(names["start"], names["stop"])
    return names if names is None or isinstance(names, range) else list(names)


def _classes(target: Any) -> list[list[Any]]:
    if has_column_types(target):
        return [dtype.categories.tolist() if dtype == "category" else [] for dtype in target.dtypes]
    columns = target.reshape(len(target), -1).T.tolist()
    return [sorted(set(column) - {None}, key=str) for column in columns]
