"""Read the file to predict so that its features are those of the training file."""

from itertools import chain
from pathlib import Path
from typing import Any

from scipy import sparse
from sklearn.utils import Bunch

from .._optional import require
from .._unwrap import final_estimator, preprocessing
from ..datasets import load
from ..datasets._columns import listed, loosely
from ..datasets._preprocessing import matrices, string_columns
from ._files import TABLES, file_format, view_widths


def load_as_in_training(
    file: Path, options: dict[str, Any], model: Any, notes: dict[str, Any]
) -> Bunch:
    """``notes`` are those of the ``fit`` command; a model saved from Python has none."""
    format = file_format(file, options)
    names = notes.get("feature_names", list(getattr(model, "feature_names_in_", ())) or None)
    if names is not None and "features" in options and format != "matlab":
        raise ValueError(
            f"The model finds its columns by name: {listed(names)}. Leave out --features."
        )
    remembered = _remembered(format, names, notes or _string_columns_of(model))
    # A column that was text or a category in training is read as one again.
    kinds = {key: remembered[key] for key in ("text", "categories") if remembered.get(key)}
    dataset = load(file, [], **{**remembered, **options, **kinds})
    X, bags = matrices(dataset.data)[0], isinstance(dataset.data, list)
    width = getattr(model, "n_features_in_", None)
    if not notes and width is None and X.shape[1] == 1 and any(string_columns(X)):
        # The model starts with a vectoriser, which takes a plain sequence of texts.
        texts = [part.iloc[:, 0].tolist() for part in matrices(dataset.data)]
        dataset.data = texts if bags else texts[0]
        return dataset
    if format == "matlab" and not bags and X.shape[1] != width == X.shape[0]:
        X = dataset.data = X.T
    if notes:
        _check_as_in_training(file, dataset, notes)
    if width is not None and X.shape[1] != width:
        raise ValueError(f"The model takes {width} features, but {file} has {X.shape[1]}.")
    container = notes.get("container", "frame" if names else None)
    parts = [_convert(part, names, container) for part in matrices(dataset.data)]
    dataset.data = parts if bags else parts[0]
    return dataset


def _check_as_in_training(file: Path, dataset: Bunch, notes: dict[str, Any]) -> None:
    if notes["bags"] != isinstance(dataset.data, list):
        trained, found = ("bags", "rows") if notes["bags"] else ("rows", "bags")
        raise ValueError(f"The model was fitted on {trained}, but {file} holds {found}.")
    widths = view_widths(dataset)
    if widths and notes["view_widths"] and widths != notes["view_widths"]:
        raise ValueError(
            f"The model's views have {notes['view_widths']} features, but those of {file} have "
            f"{widths}. Save them in the order of training."
        )
    # The file may spell a name in another case.
    expected = {loosely(name) for name in (*notes["text"], *notes["categories"])}
    for column in chain(*string_columns(matrices(dataset.data)[0])):
        if loosely(column) not in expected:
            raise ValueError(
                f"{file}: the column {column!r} holds words, but held numbers in training."
            )


def _string_columns_of(model: Any) -> dict[str, list[str]]:
    """The columns that a model's leading ColumnTransformer takes as text or as categories."""
    kinds: dict[str, list[str]] = {"text": [], "categories": []}
    for _, step, columns in getattr(_first_step(model), "transformers_", ()):
        if hasattr(step, "build_analyzer") and isinstance(columns, str):
            kinds["text"].append(columns)
        elif hasattr(step, "categories_") and hasattr(step, "feature_names_in_"):
            known = zip(step.feature_names_in_, step.categories_, strict=True)
            kinds["categories"] += [name for name, values in known if isinstance(values[0], str)]
    return kinds


def _first_step(model: Any) -> Any:
    steps = preprocessing(model)
    return _first_step(steps[0]) if steps else final_estimator(model)


def _remembered(format: str | None, names: Any, notes: dict[str, Any]) -> dict[str, Any]:
    """The options of ``datasets.load`` that carry over from training to this format."""
    given = notes.get("options", {})
    if format == "libsvm":
        # Only another LIBSVM file says whether the indices start at 0 or at 1.
        return {"features": range(*notes["feature_range"])} if notes.get("format") == format else {}
    if format == "matlab":
        return {"features": given.get("features")} if names is None else {}
    options = {"features": names}
    if format != "npz":
        options |= {key: notes.get(key) for key in ("text", "categories")}
    if format in TABLES:
        options |= {key: given.get(key) for key in ("bag_id", "decimal")}
        if notes.get("headerless"):
            # Columns go by position, so a missing one must fail rather than shift the rest.
            options |= {"header": False, "drop": given.get("drop")}
    return options


def _convert(X: Any, names: list[str] | None, container: str | None) -> Any:
    """The features in the kind of container that the model was fitted on."""
    if hasattr(X, "columns"):
        if container == "frame":
            return X.set_axis(names, axis=1)
        X = X.to_numpy()
    if container == "csr":
        return sparse.csr_matrix(X)
    if container is not None and sparse.issparse(X):
        X = X.toarray()
    return require("pandas", "pandas").DataFrame(X, columns=names) if container == "frame" else X
