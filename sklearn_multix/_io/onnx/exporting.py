"""Writing a model as an ONNX file."""

import base64
import json
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..._atomic import atomic_path
from ..._data.flat import VOCABULARY
from ..._data.inputs import encoding_of
from ..._data.used import kept
from ..._learners.network.estimator import Network
from ..._optional import require
from ..._unwrap import layers
from ...datasets import TextEncoder
from ..saving import model_bytes
from .checking import check_agreement
from .features import declare_inputs
from .graph import serialise
from .outputs import graph_outputs
from .running import FORMAT, OnnxModel, open_session
from .steps import Parts, take_apart, takes_bags, transformed


def export_onnx(
    model: Any,
    path: str | os.PathLike[str],
    *,
    sparse: bool | str = "auto",
    dtype: Any = "float32",
    trusted: Iterable[Any] = (),
) -> None:
    """Write a fitted model as an ONNX file, which predicts without torch. Needs the "onnx" extra.

    The graph takes "X", with "sizes" for bags. It gives "probabilities" and "labels", or
    "predictions" and "std" for numbers. Before anything is written, it is compared with the model.

    A Pipeline's scalers and imputers join the graph. Other steps, such as a vectoriser, are stored
    in the file for :func:`load_onnx` to run. After those, or with categories, the graph's input is
    called "features".

    Parameters
    ----------
    model : estimator
        A Column Bundle, C2AE or blend; alone, or in Pipelines, searches and this package's
        wrappers.
    path : str or path
        Where to write. The usual suffix is ``.onnx``.
    sparse : bool or "auto", default="auto"
        Whether the graph takes the "data", "indices" and "indptr" of a CSR matrix in place of a
        dense one. "auto" does so for over 20,000 features that are mostly zero.
    dtype : {"float32", "float64"}, default="float32"
        The type of the inputs, the outputs and a network's arithmetic.
    trusted : list of classes, functions or their full names, default=()
        As in :func:`save`, for stored steps. :func:`load_onnx` needs the same list.

    Raises
    ------
    ValueError
        If a part of the model cannot be exported, or the graph is off by more than 1e-4.

    Notes
    -----
    The steps that join the graph are ``SimpleImputer`` and a ``ColumnSelector`` of numbers; before
    a network, also ``StandardScaler``, ``RobustScaler``, ``MinMaxScaler``, ``MaxAbsScaler``,
    ``PCA`` and ``TruncatedSVD``. A ``ColumnTransformer`` given as ``views`` is stored.

    The check runs 32 made-up samples, with gaps and absent views. Two of them may differ, because
    rounding can carry a value across a threshold or a tree's cut.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from sklearn_multix import ColumnBundleClassifier, load_onnx
    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> model = ColumnBundleClassifier(max_epochs=2, random_state=0).fit(X, X > 0)
    >>> with TemporaryDirectory() as folder:
    ...     export_onnx(model, f"{folder}/tags.onnx")
    ...     load_onnx(f"{folder}/tags.onnx").predict(X).shape
    (50, 3)
    """
    require("onnx", "onnx")
    if isinstance(model, type) or not hasattr(model, "get_params"):
        raise TypeError(
            f"export_onnx takes (model, path), but the model is a {type(model).__name__}."
        )
    if sparse not in (True, False, "auto"):
        raise ValueError(f"sparse is True, False or 'auto'; got {sparse!r}.")
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise ValueError(f"dtype is 'float32' or 'float64'; got {dtype!r}.")
    _check_fitted(model)
    parts, dtype = take_apart(model), np.dtype(dtype)
    bags = takes_bags(parts.learner)
    inputs, batch = declare_inputs(
        "features" if parts.outside or parts.categories else "X",
        parts.width,
        dtype,
        sparse=_is_vocabulary(parts) if sparse == "auto" else bool(sparse),
        bags=bags,
    )
    outputs = graph_outputs(parts.core, batch._replace(rows=transformed(parts.inside, batch.rows)))
    metadata = {key: json.dumps(value, default=_plain) for key, value in _metadata(parts).items()}
    if parts.outside:
        _warn_of_torch(parts.outside)
        metadata["steps"] = base64.b64encode(model_bytes(parts.outside, trusted, {})).decode()
    content = serialise(inputs, outputs, metadata)
    check_agreement(parts, OnnxModel(open_session(content), parts.outside), dtype, bags=bags)
    with atomic_path(Path(path).expanduser()) as partial:
        partial.write_bytes(content)


def _check_fitted(model: Any) -> None:
    for layer in layers(model):
        check_is_fitted(layer)
        if hasattr(layer, "cv_results_") and not hasattr(layer, "best_estimator_"):
            raise ValueError("The search kept no model to export. Fit it with refit=True.")


def _warn_of_torch(steps: list[Any]) -> None:
    nested = (part for step in steps for part in (step, *step.get_params().values()))
    if heavy := [type(part).__name__ for part in nested if isinstance(part, TextEncoder | Network)]:
        warnings.warn(
            f"The step {heavy[0]} is stored as it is, so load_onnx will still need torch for it.",
            stacklevel=3,
        )


def _is_vocabulary(parts: Parts) -> bool:
    encoding = encoding_of(parts.learner)
    return parts.width > VOCABULARY and (
        encoding is None or int(np.count_nonzero(encoding["fill"])) < 0.1 * parts.width
    )


def _metadata(parts: Parts) -> dict[str, Any]:
    model = parts.core
    thresholds = getattr(model, "thresholds_", None)
    is_matrix = model.target_type_ in ("multilabel", "soft")
    return {
        "sklearn_multix_format": FORMAT,
        "estimator": type(parts.learner).__name__,
        "target_type": model.target_type_,
        "label_names": _label_names(model),
        "classes": None if is_matrix else getattr(model, "classes_", None),
        "thresholds": None if thresholds is None else np.nan_to_num(thresholds),
        "lower_threshold": getattr(model, "lower_threshold_", None),
        "n_features": parts.width,
        "feature_names": parts.feature_names,
        "categories": parts.categories,
        "views": kept(parts.learner, "views_") if not parts.outside else None,
    }


def _label_names(model: Any) -> Any:
    names = (getattr(layer, "label_names_", None) for layer in layers(model))
    return next((found for found in names if found is not None), None)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
