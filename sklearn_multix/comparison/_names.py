"""The package's estimators, by name."""

import difflib
from importlib import import_module
from types import ModuleType
from typing import Any

from .._model.classifier import Classifier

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
    """The classifiers that :func:`make_estimator` knows: the main ones, then the baselines."""
    return [name for name, home in _homes().items() if issubclass(getattr(home, name), Classifier)]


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
    return getattr(homes[known], known)().set_params(**params)


def _homes() -> dict[str, ModuleType]:
    modules = (import_module(_PACKAGE), import_module(f"{_PACKAGE}.baselines"))
    return {name: module for module in modules for name in module.__all__ if name[0].isupper()}
