"""Replace the scikit-learn transformers that formats 1 to 4 put in front of a model with ours.

A step is recognised by the names and parameters that the package gave it. None of its methods is
called, since the scikit-learn that wrote the file may be older than the one installed. Any other
step is the user's own, and stays as it is.
"""

import re
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from .._data.categories import as_category
from .._unwrap import layers
from ..bags import InstanceTransformer
from ..datasets import (
    CategoryEncoder,
    NumberPreprocessor,
    TablePreprocessor,
    TextEncoder,
    TextVectorizer,
)

LAST_OLD_FORMAT = 4

_PARAMETERS: dict[type, dict[str, Any]] = {
    SimpleImputer: {
        "missing_values": np.nan,
        "strategy": "mean",
        "add_indicator": False,
        "keep_empty_features": True,
    },
    StandardScaler: {"with_mean": True, "with_std": True},
    OneHotEncoder: {
        "categories": "auto",
        "drop": None,
        "handle_unknown": "infrequent_if_exist",
        "min_frequency": 2,
        "max_categories": 1000,
    },
    ColumnTransformer: {
        "remainder": "drop",
        "sparse_threshold": 0.3,
        "transformer_weights": None,
        "verbose_feature_names_out": True,
    },
}
_PART_NAME = re.compile(r"numbers|categories|(text|encoder)_[0-9]+")


def upgrade_steps(model: Any, *, from_command_line: bool) -> Any:
    """Return the model, or an export's list of stored steps, with our transformers in it."""

    def upgrade(step: Any, name: str = "") -> Any:
        if isinstance(step, InstanceTransformer) and "transformer_" in vars(step):
            if (inner := upgrade(step.transformer_, name)) is not step.transformer_:
                step.transformer = step.transformer_ = inner
            return step
        if _is_ours(step, ColumnTransformer):
            return _table(step)
        if _is_ours(step, SimpleImputer):
            return _numbers(imputer=step)
        # Nothing else tells our scaler from one that the user added.
        if from_command_line and name == "scale" and _is_ours(step, StandardScaler):
            return _numbers(scaler=step)
        for layer in layers(step):
            if isinstance(layer, Pipeline):
                layer.steps = [(title, upgrade(part, title)) for title, part in layer.steps]
                break
        return step

    return [upgrade(step) for step in model] if isinstance(model, list) else upgrade(model)


def _is_ours(step: Any, kind: type) -> bool:
    """Return whether a step is fitted, and has this type and the package's own parameters."""
    if type(step) is not kind or "n_features_in_" not in vars(step):
        return False
    return all(repr(vars(step).get(key)) == repr(v) for key, v in _PARAMETERS[kind].items())


def _table(old: ColumnTransformer) -> ColumnTransformer:
    parts = []
    for name, step, columns in old.transformers_:
        if name == "remainder":
            continue
        keys = columns if isinstance(columns, list) else [columns]
        is_ours = _PART_NAME.fullmatch(name) and all(isinstance(key, str) for key in keys)
        if not is_ours or (part := _part(name, step)) is None:
            return old
        parts.append((name, part, columns))
    table = TablePreprocessor(parts)
    table.transformers_, table.sparse_output_ = list(parts), bool(old.sparse_output_)
    table.output_indices_ = {name: old.output_indices_[name] for name, _, _ in parts}
    return _with_features_of(old, table)


def _part(name: str, step: Any) -> Any:
    """Return what replaces a part of the table's transformer; None if the part is not ours."""
    if name == "categories":
        return _categories(step) if _is_ours(step, OneHotEncoder) else None
    if name == "numbers":
        inner = [part for _, part in step.steps] if type(step) is Pipeline else []
        is_ours = len(inner) == 2 and all(map(_is_ours, inner, (SimpleImputer, StandardScaler)))
        return _numbers(*inner) if is_ours else None
    # Format 1's TfidfVectorizer stays, since TextVectorizer finds other words in some scripts.
    return step if type(step) in (TextEncoder, TextVectorizer, TfidfVectorizer) else None


def _numbers(imputer: Any = None, scaler: Any = None) -> NumberPreprocessor:
    step = NumberPreprocessor(impute=imputer is not None, scale=scaler is not None)
    step.statistics_ = imputer and imputer.statistics_.astype(float)
    step.mean_, step.scale_ = (scaler.mean_, scaler.scale_) if scaler else (None, None)
    return _with_features_of(imputer or scaler, step)


def _categories(old: OneHotEncoder) -> CategoryEncoder | None:
    """Return None for dates, which ours spells otherwise, and for columns without names."""
    if "feature_names_in_" not in vars(old) or any(c.dtype.kind in "mM" for c in old.categories_):
        return None
    step = CategoryEncoder()
    step.categories_, step.has_infrequent_ = [], []
    for values, rare in zip(old.categories_, vars(old)["_infrequent_indices"], strict=True):
        frequent = values if rare is None else np.delete(values, rare)
        step.categories_.append(np.array([*map(as_category, frequent)], dtype=object))
        step.has_infrequent_.append(rare is not None)
    return _with_features_of(old, step)


def _with_features_of(old: Any, new: Any) -> Any:
    kept = vars(old).keys() & {"n_features_in_", "feature_names_in_", "_sklearn_output_config"}
    vars(new).update({key: vars(old)[key] for key in kept})
    return new
