"""The notes that earlier releases saved with a model, in today's form."""

from typing import Any

from ..datasets._like import describe
from ..datasets._selector import with_selector

# These are part of "like" now. A model of release 0.1.0 that was saved again has both forms.
_MOVED = ("feature_names", "feature_range", "label_names", "text", "categories", "headerless")


def upgrade_notes(model: Any, notes: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return the model, and its notes as the fields of a ``files.Schema``."""
    if not notes:
        return model, notes
    like = notes.get("like") or describe(_like(model[-1], notes))
    if like["options"].get("format"):
        # The reader did not ask what a blank label means, and took it for unknown.
        like["options"].setdefault("blank", "unknown")
    if "like" not in notes and notes["container"] == "frame":
        # The Pipeline took only the very DataFrame that it was fitted on.
        columns = notes["feature_names"], notes["text"], notes["categories"]
        model = with_selector(model, *columns, bags=notes["bags"])
    kept = {key: value for key, value in notes.items() if key not in (*_MOVED, "format")}
    return model, kept | {"like": like}


def _like(classifier: Any, notes: dict[str, Any]) -> dict[str, Any]:
    """Build the ``like`` of ``datasets.load``. Release 0.1.0 had only labels and classes."""
    given, format, labels = notes["options"], notes["format"], notes["label_names"]
    options = {key: notes[key] for key in ("format", "text", "categories")}
    options |= {key: given[key] for key in ("bag_id", "decimal") if key in given}
    if notes["headerless"]:
        options |= {"header": False, "drop": given.get("drop")}
    if format == "matlab":
        options["features"] = given.get("features")
    is_table = format in ("csv", "excel", "jsonl", "parquet")
    is_numbered = not is_table and labels == [*map(str, range(len(labels)))]
    kind, classes, ends = classifier.target_type_, classifier.classes_, notes["feature_range"]
    outputs = [classes] if kind == "multiclass" else classes
    return {
        "feature_names": range(*ends) if ends else notes["feature_names"],
        "label_names": range(len(labels)) if is_numbered else labels,
        "target_type": kind,
        "classes": None if kind == "multilabel" else [known.tolist() for known in outputs],
        "options": options,
    }
