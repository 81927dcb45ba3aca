"""The ``sklearn-multix`` command. ``_fit.py`` runs ``fit``, and so on."""

from ._main import main

__all__ = ["main"]
