"""What a released model gains from the notes that the command line saved with it."""

from typing import Any

from ..datasets._selector import with_selector


def upgraded(model: Any, notes: dict[str, Any]) -> Any:
    """In release 0.1.0, a model of a table took only the very DataFrame that ``load`` gave."""
    if "like" in notes or notes.get("container") != "frame":
        return model
    columns = notes["feature_names"], notes["text"], notes["categories"]
    return with_selector(model, *columns, bags=notes["bags"])
