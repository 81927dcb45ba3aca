"""The state of an estimator that an earlier release saved or pickled, brought up to date.

Each step turns the plain state of one format into that of the next, and writes every field with
the value that the old model had. What a model file holds around its estimators, the Pipeline's
steps and the notes, is upgraded in ``_io/old_steps.py`` and ``_io/old_notes.py``.
"""

from collections.abc import Collection
from typing import Any

from .._stored import from_plain
from .attributes import from_format_1, from_format_2, from_format_3
from .encoders import from_format_5
from .regrouping import from_format_4

_STEPS = from_format_1, from_format_2, from_format_3, from_format_4, from_format_5
FORMAT = len(_STEPS) + 1


def migrate(state: dict[str, Any], classes: Collection[str]) -> dict[str, Any]:
    """Return the state in today's format. ``classes`` name the estimator's class and its bases."""
    state = dict(state)
    version = state.pop("_format", 1)
    if version > FORMAT:
        raise ValueError(f"This model is in format {version}. Upgrade sklearn-multix to open it.")
    if version == 4:
        # That format packed its large arrays as today's does.
        state = from_plain(state)
    for step in _STEPS[version - 1 :]:
        step(state, classes)
    return state
