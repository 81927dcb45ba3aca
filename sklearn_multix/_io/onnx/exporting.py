"""Writing a model as an ONNX file."""

import base64
import json
import os
import secrets
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..._atomic import atomic_path
from ..._candidates.predictor import Shortlisted
from ..._data.flat import VOCABULARY
from ..._duck import is_estimator
from ..._model.estimator import fitted_model
from ..._model.network import NetworkEstimator
from ..._optional import require
from ..._raw.columns import RawColumns
from ..._stored import to_plain
from ..._unwrap import layers
from ...datasets._encoder import PretrainedEncoder
from ..saving import model_bytes
from .checking import check_agreement, input_type
from .encoders import without_torch
from .graph import serialise
from .hashing import hash_categories
from .outputs import graph_outputs
from .privacy import holders_of_rows
from .running import CHECKSUM, FORMAT, OnnxModel, open_session, sealed
from .searching import CandidateSearch
from .steps import Parts, refusal, take_apart, transformed
from .stored import names_of_categories, nested_states, with_hashed_terms
from .tracing import TRACE, NotExportableError, Trace


def export_onnx(
    model: Any,
    path: str | os.PathLike[str],
    *,
    sparse: bool | str = "auto",
    dtype: Any = "auto",
    training_rows: bool = False,
    trusted: Iterable[Any] = (),
) -> None:
    """Write a fitted model as an ONNX file, which predicts without torch. Needs the "onnx" extra.

    The graph takes "X", with "sizes" for bags, and optionally the "known" labels. It gives
    "probabilities" and "labels", or "predictions" and "std" for regression. Before anything is
    written, it is compared with the model.

    The file is meant to be handed on, so it holds no training row, and its words and categories
    are salted hashes. The manual's page on serving says what it still reveals.

    A Pipeline's scalers and imputers join the graph. Other steps, such as a vectoriser, are stored
    in the file for :func:`load_onnx` to run. So is the model's own ``encoder``, as a further ONNX
    model with its tokenizer. After those, or with categories, the graph's input is called
    "features".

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
    dtype : {"auto", "float32", "float64"}, default="auto"
        The type of the inputs, the outputs and a network's arithmetic. "auto" is float32, unless
        a feature or target varies so little for its size that rounding would move the answers.
    training_rows : bool, default=False
        Whether to export learners and steps that predict from their training rows, such as the
        kernels and forests of a default blend, or the search for a row's candidate labels. Whoever
        has that file can recover rows and their labels, so a new one is readable by its owner
        alone.
    trusted : list of classes, functions or their full names, default=()
        As in :func:`save`, for stored steps. :func:`load_onnx` needs the same list.

    Raises
    ------
    ValueError
        If a part of the model cannot be exported, or holds training rows that were not asked for,
        or if the graph is off by more than 1e-4.

    Notes
    -----
    The steps that join the graph are imputing by ``NumberPreprocessor`` or ``SimpleImputer``, and a
    ``ColumnSelector`` of numbers; before a network, also scaling by ``NumberPreprocessor``,
    ``StandardScaler``, ``RobustScaler``, ``MinMaxScaler`` or ``MaxAbsScaler``, and
    ``PCA`` and ``TruncatedSVD``. A ``ColumnTransformer`` given as ``views`` is stored.

    The check runs 32 made-up samples, with missing values and absent views. Two of them may differ,
    because rounding can carry a value across a threshold or a tree's cut.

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
    if not is_estimator(model):
        raise TypeError(
            f"export_onnx takes (model, path), but the model is a {type(model).__name__}."
        )
    if sparse not in (True, False, "auto"):
        raise ValueError(f"sparse must be True, False or 'auto'; got {sparse!r}.")
    if dtype not in ("auto", "float32", "float64", np.float32, np.float64):
        raise ValueError(f"dtype must be 'auto', 'float32' or 'float64'; got {dtype!r}.")
    if training_rows not in (True, False):
        raise ValueError(f"training_rows must be True or False; got {training_rows!r}.")
    _check_fitted(model)
    parts = take_apart(model)
    is_sparse = _is_vocabulary(parts) if sparse == "auto" else bool(sparse)
    # Tracing comes first, since it refuses the models that no choice below would export.
    graph = _trace(parts, dtype := input_type(parts, dtype), is_sparse)
    holders = holders_of_rows(parts.core, parts.outside)
    hides_terms = not _reads_category_names(parts)
    holders += [] if hides_terms else ["column names that spell out its categories"]
    if holders and not training_rows:
        raise ValueError(
            f"The file would give away training data, through {', '.join(holders)}. Nothing was "
            "written. Fit without them (a blend holds no rows with learners=['linear', 'network'])"
            "; or, if whoever gets the file may see the data, pass training_rows=True."
        )
    salt = secrets.token_hex(16) if hides_terms and (parts.outside or parts.categories) else None
    metadata = {k: json.dumps(value, default=_plain) for k, value in _metadata(parts, salt).items()}
    if parts.outside:
        _warn_of_torch(parts.outside)
        steps = [without_torch(s) if isinstance(s, RawColumns) else s for s in parts.outside]
        steps = to_plain(with_hashed_terms(steps, salt) if salt else steps)
        metadata["steps"] = base64.b64encode(model_bytes(steps, trusted, {})).decode()
    if search := _search(parts):
        metadata["search"] = base64.b64encode(model_bytes(search, (), {})).decode()
    # The metadata is last in the file, so the checksum's place is its end.
    content = sealed(serialise(*graph, metadata | {CHECKSUM: json.dumps("0" * 64)}))
    check_agreement(
        parts, OnnxModel(open_session(content), [], search and CandidateSearch(search)), dtype
    )
    with atomic_path(Path(path).expanduser(), private=bool(holders)) as partial:
        partial.write_bytes(content)


def _trace(parts: Parts, dtype: np.dtype, is_sparse: bool) -> tuple[Any, Any]:
    """Run the model on recorded values, and return the graph's inputs and outputs."""
    token = TRACE.set(trace := Trace(dtype))
    try:
        name = "features" if parts.outside or parts.categories else "X"
        X = trace.samples(name, parts.width, sparse=is_sparse, bags=parts.has_bags)
        if parts.categories:
            # The first category of a column is a 0, which a sparse matrix does not store.
            X = X._replace(instances=X.instances.dense()) if parts.has_bags else X.dense()
        return trace.inputs, graph_outputs(parts.core, transformed(parts.inside, X))
    except (NotExportableError, ImportError):
        raise
    except Exception as error:
        # A predictor that loops over rows, or hands them to SciPy, fails on recorded values.
        raise refusal(parts.learner) from error
    finally:
        TRACE.reset(token)


def _search(parts: Parts) -> dict[str, Any] | None:
    """Return what finds each row's candidates, if the model scores no other labels."""
    model = parts.model
    if not model.head.is_sparse:
        return None
    searcher = {
        key: model.part(Shortlisted).searcher[key] for key in ("width", "landmarks", "index")
    }
    rest = {"size": model.n_candidates, "matches": model.scorer.matches}
    return to_plain({"encoder": model.encoder, "searcher": searcher, **rest})


def _reads_category_names(parts: Parts) -> bool:
    """Return whether a step takes one-hot columns by name, as it may under ``set_output``."""
    read = (state.get("feature_names_in_", ()) for _, state in nested_states(parts.outside))
    spelled = names_of_categories(parts.outside)
    return any(name.endswith(spelled) for names in read if np.ndim(names) for name in names)


def _check_fitted(model: Any) -> None:
    for layer in layers(model):
        check_is_fitted(layer)
        if hasattr(layer, "cv_results_") and not hasattr(layer, "best_estimator_"):
            raise ValueError("The search kept no model to export. Fit it with refit=True.")


def _warn_of_torch(steps: list[Any]) -> None:
    steps = [step for step in steps if is_estimator(step)]
    nested = (part for step in steps for part in (step, *step.get_params().values()))
    if heavy := [
        type(part).__name__
        for part in nested
        if isinstance(part, PretrainedEncoder | NetworkEstimator)
    ]:
        warnings.warn(
            f"The step {heavy[0]} is stored as it is, so load_onnx will still need torch for it.",
            stacklevel=3,
        )


def _is_vocabulary(parts: Parts) -> bool:
    encoding = parts.model.encoder.encoding
    return parts.width > VOCABULARY and (
        encoding is None or int(np.count_nonzero(encoding["fill"])) < 0.1 * parts.width
    )


def _metadata(parts: Parts, salt: str | None) -> dict[str, Any]:
    model = parts.core
    thresholds = getattr(model, "thresholds_", None)
    is_matrix = model.target_type_ in ("multilabel", "soft")
    classes = None if is_matrix else fitted_model(model).head.classes
    are_dates = isinstance(classes, np.ndarray) and classes.dtype.kind == "M"
    hierarchy = parts.model.head.hierarchy
    return {
        "sklearn_multix_format": FORMAT,
        "estimator": type(parts.learner).__name__,
        "target_type": model.target_type_,
        "label_names": _label_names(model),
        "classes": classes,
        "date_type": np.asarray(classes).dtype if are_dates else None,
        "thresholds": None if thresholds is None else np.nan_to_num(thresholds),
        "lower_threshold": getattr(model, "lower_threshold_", None),
        "depths": None if hierarchy is None else hierarchy.depths,
        "n_features": parts.width,
        # Stored steps put the columns in order, and may name them after categories.
        "feature_names": None if names_of_categories(parts.outside) else parts.feature_names,
        "categories": hash_categories(parts.categories, salt) if salt else parts.categories,
        "salt": salt,
        "views": None if parts.outside else parts.model.encoder.views,
    }


def _label_names(model: Any) -> Any:
    names = (layer.label_names_ for layer in layers(model))
    return next((found for found in names if found is not None), None)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
