"""The ``sklearn-multix`` command, a thin client of :mod:`sklearn_multix.files`."""

from ._main import main

__all__ = ["main"]
