"""The notes that ``fit`` saves with a model, to read another file as the training file was read.

Released models hold them, so only ever add to them.
"""

from argparse import Namespace
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.pipeline import FeatureUnion
from sklearn.utils import Bunch

from .._data.inputs import encoding_of
from .._data.targets import MULTICLASS, MULTIOUTPUT
from .._unwrap import final_estimator, layers, preprocessing
from ..bags import InstanceTransformer
from ..datasets import ColumnSelector, TextEncoder, TextVectorizer
from ..datasets._like import describe
from ..datasets._preprocessing import matrices
from ..datasets._source import without_compression
from ..metrics._kinds import CONTINUOUS, MIXED, declared_kind
from ..metrics._responses import fitted_hierarchy
from ..model_selection._seen import row_hashes
from ._files import TABLES, fingerprint, input_files, marks_of, view_widths
from ._hierarchy import by_name


def make_notes(dataset: Bunch, args: Namespace) -> dict[str, Any]:
    X, like, options = matrices(dataset.data)[0], describe(dataset), args.options
    if "decimal" not in options:
        # A mark that was found rather than given is found again, since the next file may differ.
        like["options"].pop("decimal", None)
    return revised_notes({}, args, dataset) | {
        "like": like,
        "format": dataset.options["format"],
        "suffix": without_compression(args.file).suffix,
        "text_options": args.text_options,
        "view_widths": view_widths(dataset),
        "container": "frame" if hasattr(X, "columns") else "csr" if issparse(X) else "array",
        "bags": isinstance(dataset.data, list),
        "options": {key: options[key] for key in ("features", "quoting") if key in options},
    }


def revised_notes(notes: dict[str, Any], args: Namespace, learned: Bunch | None) -> dict[str, Any]:
    """The notes, after a command has ``learned`` its file's rows, or only proved a guarantee."""
    sources = [mark for file in input_files(args) for mark in marks_of(file)]
    files = filter(None, [learned and fingerprint(args.file)])
    rows = row_hashes(learned.data).tolist() if learned else []
    return notes | {
        "groups": args.groups or notes.get("groups"),
        "sources": [*notes.get("sources", ()), *sources],
        "learned_from": [*notes.get("learned_from", ()), *files],
        "row_hashes": [*notes.get("row_hashes", ()), *rows],
    }


def complete_notes(model: Any, notes: dict[str, Any]) -> dict[str, Any]:
    """Today's notes, also for a model from release 0.1.0, or from Python, which has none."""
    if "like" in notes:
        return notes
    notes, kind = notes or _from_model(model), fitted(model, "target_type_")
    given, labels = notes["options"], notes["label_names"]
    kind = CONTINUOUS if declared_kind(model) == CONTINUOUS else kind
    options = {key: notes[key] for key in ("format", "text", "categories")}
    options |= {key: given[key] for key in ("bag_id", "decimal") if key in given}
    if notes["headerless"]:
        options |= {"header": False, "drop": given.get("drop")}
    if notes["format"] == "matlab":
        options["features"] = given.get("features")
    classes = fitted(model, "classes_")
    outputs = [classes] if kind == MULTICLASS else classes if kind == MULTIOUTPUT else None
    if kind == MIXED:
        options["target_types"] = {str(n): t for n, t in fitted(model, "target_types_").items()}
        outputs = [np.empty(0) if known is None else known for known in classes]
    if labels is None and kind and kind != CONTINUOUS:
        labels = ["label"] if kind == MULTICLASS else range(len(classes))
    elif labels and notes["format"] not in TABLES and labels == [*map(str, range(len(labels)))]:
        labels = range(len(labels))
    like = {
        "feature_names": range(*ends)
        if (ends := notes["feature_range"])
        else notes["feature_names"],
        "label_names": labels,
        "target_type": kind,
        "classes": outputs and [known.tolist() for known in outputs],
        "hierarchy": by_name(fitted_hierarchy(model), labels),
        "options": options,
    }
    unnamed = notes["label_names"] is None and kind != MULTICLASS
    return notes | {"like": describe(like), "unnamed_labels": unnamed}


def fitted(model: Any, name: str) -> Any:
    """An attribute of the outermost layer that has it."""
    return next((getattr(layer, name) for layer in layers(model) if hasattr(layer, name)), None)


def first_step(model: Any) -> Any:
    if isinstance(model, InstanceTransformer):
        return first_step(model.transformer_)
    steps = preprocessing(model)
    return first_step(steps[0]) if steps else final_estimator(model)


def is_vectoriser(step: Any) -> bool:
    if isinstance(step, FeatureUnion):
        return any(is_vectoriser(first_step(part)) for _, part in step.transformer_list)
    return isinstance(step, TextVectorizer | TextEncoder) or hasattr(step, "build_analyzer")


def _from_model(model: Any) -> dict[str, Any]:
    """What the model itself tells, in the form of release 0.1.0's notes."""
    names = [str(name) for name in getattr(model, "feature_names_in_", ())] or None
    width, labels = getattr(model, "n_features_in_", None), fitted(model, "label_names_")
    first, text, categories = first_step(model), [], []
    if isinstance(first, ColumnSelector):
        text, categories = [*first.text], [*first.categories]
    elif names and (encoding := encoding_of(first)):
        worded = (at for at, known in encoding["categories"] if str in map(type, known))
        categories = [names[at] for at in worded if first.__dict__.get("view_transformer_") is None]
    for _, step, columns in getattr(first, "transformers_", ()):
        if is_vectoriser(first_step(step)) and isinstance(columns, str):
            text += [] if columns in text else [columns]
        elif hasattr(step, "categories_") and hasattr(step, "feature_names_in_"):
            known = zip(step.feature_names_in_, step.categories_, strict=True)
            categories += [name for name, values in known if isinstance(values[0], str)]
    return {
        **dict.fromkeys(("format", "view_widths", "bags", "headerless")),
        "feature_names": names,
        "feature_range": [0, width] if width and not names else None,
        "label_names": None if labels is None else [str(name) for name in labels],
        "text": text,
        "categories": categories,
        "container": "frame" if names else None,
        "options": {},
        "kinds_unknown": not isinstance(first, ColumnSelector),
    }
