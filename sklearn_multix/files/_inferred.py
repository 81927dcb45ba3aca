"""The schema of a model that was fitted in memory, as far as the model itself tells it."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer

from .._unwrap import final_estimator, fitted_value, preprocessing
from ..bags import InstanceTransformer
from ..datasets import ColumnSelector
from ..datasets._like import describe
from ..metrics._kinds import declared_kind
from ._core import columns_of_words, raw_columns
from ._hierarchy import by_name
from ._schema import Schema
from ._targets import CLASSES


def infer_schema(model: BaseEstimator) -> Schema:
    first, width = _first_step(model), getattr(model, "n_features_in_", None)
    features = [str(name) for name in getattr(model, "feature_names_in_", ())]
    kind = (
        "continuous"
        if declared_kind(model) == "continuous"
        else fitted_value(model, "target_type_")
    )
    names, classes = fitted_value(model, "label_names_"), fitted_value(model, "classes_")
    outputs = [classes] if kind == "multiclass" else classes if kind in (*CLASSES, "mixed") else ()
    labels: Any = None if names is None else [*map(str, names)]
    if labels is None and kind not in (None, "continuous"):
        labels = ["label"] if kind == "multiclass" else range(len(classes))
    options: dict[str, Any] = {"format": None, **_string_columns(first, features)}
    if kind == "mixed":
        options["target_types"] = {
            str(n): t for n, t in fitted_value(model, "target_types_").items()
        }
    like = {
        "feature_names": features or (range(width) if width else None),
        "label_names": labels,
        "target_type": kind,
        "classes": [[] if known is None else known.tolist() for known in outputs] or None,
        "hierarchy": by_name(fitted_value(model, "hierarchy"), labels),
        "options": options,
    }
    return Schema(
        describe(like),
        container="frame" if features else None,
        unnamed_labels=names is None and kind != "multiclass",
        kinds_unknown=not isinstance(first, ColumnSelector),
    )


def _string_columns(first: BaseEstimator, features: list[str]) -> dict[str, list[str]]:
    """Return the columns that a model's first step read as text, and as categories."""
    if isinstance(first, ColumnSelector):
        return {"text": [*first.text], "categories": [*first.categories]}
    if found := raw_columns(first):
        return found
    text, categories = [], [features[at] for at in columns_of_words(first) if features]
    for _, step, columns in first.transformers_ if isinstance(first, ColumnTransformer) else ():
        # Only a vectoriser takes its column as a plain sequence.
        if isinstance(columns, str):
            text.append(columns)
        elif hasattr(step, "categories_") and hasattr(step, "feature_names_in_"):
            known = zip(step.feature_names_in_, step.categories_, strict=True)
            categories += [name for name, values in known if isinstance(values[0], str)]
    return {"text": [*dict.fromkeys(text)], "categories": categories}


def _first_step(model: BaseEstimator) -> BaseEstimator:
    if isinstance(model, InstanceTransformer):
        return _first_step(model.transformer_)
    steps = preprocessing(model)
    return _first_step(steps[0]) if steps else final_estimator(model)
