"""The package's estimators, by name."""

import difflib
from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from sklearn.base import ClassifierMixin
from sklearn.pipeline import Pipeline

from .._duck import is_estimator
from .._unwrap import layers

_PACKAGE = __name__.partition(".")[0]
_ALIASES = {
    "br": "BinaryRelevance",
    "c2ae": "C2AEClassifier",
    "clb": "ColumnBundleClassifier",
    "miclb": "MultiInstanceCLB",
    "multix": "MultixClassifier",
    "pcc": "ProbabilisticClassifierChain",
}
REGRESSOR_ALIASES = {
    "clb": "ColumnBundleRegressor",
    "miclb": "MultiInstanceRegressor",
    "multix": "MultixRegressor",
}


def estimator_names() -> list[str]:
    """Return the classifiers that :func:`make_estimator` knows, with the main ones first."""
    return [name for name in _homes() if issubclass(_class(name), ClassifierMixin)]


def make_estimator(name: str, /, **params: Any) -> Any:
    """Build one of the package's estimators from its name.

    Parameters
    ----------
    name : str
        One of :func:`estimator_names` or a regressor's class name, in any case; or "multix",
        "clb", "miclb", "c2ae", "br" or "pcc".
    **params
        The estimator's parameters; nested ones too, as ``set_params`` takes them.

    Returns
    -------
    estimator

    Examples
    --------
    >>> make_estimator("br", n_jobs=2)
    BinaryRelevance(n_jobs=2)
    """
    homes = _homes()
    spellings = {known.lower(): known for known in homes} | _ALIASES
    known = spellings.get(name.lower())
    if known is None:
        close = difflib.get_close_matches(name.lower(), spellings, n=1)
        hint = f"Did you mean {spellings[close[0]]!r}? " if close else ""
        raise ValueError(
            f"There is no estimator {name!r}. {hint}The names are {', '.join(homes)}; "
            f"or, for short, {', '.join(_ALIASES)}."
        )
    return _class(known)().set_params(**params)


def titled(estimators: Any) -> dict[str, Any]:
    """Return a dict, a list or a single one of estimators and names, as a dict.

    Names stay names.
    """
    if isinstance(estimators, Mapping):
        pairs = [(str(title), model) for title, model in estimators.items()]
    else:
        listed = estimators if isinstance(estimators, list | tuple) else [estimators]
        pairs = [(_title(model), model) for model in listed]
    if not pairs:
        raise ValueError("There are no estimators to compare. Pass None for the default ones.")
    found = {}
    for title, model in pairs:
        if title in found:
            raise ValueError(f"Two estimators are called {title!r}. Name them in a dict.")
        if not isinstance(model, str) and not is_estimator(model):
            raise TypeError(
                f"{title!r} is not an estimator instance or a name. The arguments are "
                "(estimators, X, Y), with None for the default estimators."
            )
        found[title] = model
    return found


def _title(model: Any) -> str:
    inner = next(layer for layer in layers(model) if not isinstance(layer, Pipeline))
    return model if isinstance(model, str) else type(inner).__name__


def _class(name: str) -> type:
    return getattr(_homes()[name], name)


def _homes() -> dict[str, ModuleType]:
    modules = (import_module(_PACKAGE), import_module(f"{_PACKAGE}.baselines"))
    return {name: module for module in modules for name in module.__all__ if name[0].isupper()}
