"""What it takes to repeat a comparison: parameters, seeds and versions, all as text."""

import platform
import re
import reprlib
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from .. import __version__
from ._report import Table, owners

_LIBRARIES = ("scikit-learn", "numpy", "scipy", "torch", "skorch")
_SEEDS = ("random_state", "random_seed", "seed")
# Long enough for a search's grid, but not for a vocabulary or a list of folds.
_BRIEF = reprlib.Repr()
_BRIEF.maxlist = _BRIEF.maxtuple = _BRIEF.maxdict = _BRIEF.maxset = 30
_BRIEF.maxstring = _BRIEF.maxother = 400


def describe_setup(estimators: dict[str, Any], protocol: dict[str, Any]) -> dict[str, Any]:
    parameters = {name: _parameters(model) for name, model in estimators.items()}
    parts = [*estimators.values(), *(v for found in parameters.values() for v in found.values())]
    texts = {
        name: {"class": type(estimators[name]).__name__} | _as_text(found)
        for name, found in parameters.items()
    }
    return {
        "protocol": {key: v if isinstance(v, str) else _text(v) for key, v in protocol.items()},
        "parameters": texts,
        "seeds": {
            name: {key: text for key, text in found.items() if key.rpartition("__")[2] in _SEEDS}
            for name, found in texts.items()
        },
        "versions": _own_versions() | _versions_of(parts),
    }


def setup_tables(setups: Mapping[str, Mapping[str, Any]], order: list[str]) -> list[Table]:
    """Return one listing for several comparisons, by title.

    What they have in common is said once.
    """

    def table(key: str, caption: str, *header: str) -> Table:
        places = owners(
            {t: [(name, _listed(v)) for name, v in s[key].items()] for t, s in setups.items()}
        )
        if header[0] == "model":
            places = dict(sorted(places.items(), key=lambda item: order.index(item[0][0])))
        rows = [
            [name if len(titles) == len(setups) else f"{name} [{', '.join(titles)}]", text]
            for (name, text), titles in places.items()
        ]
        return Table(key.capitalize(), caption, [list(header), *rows], prose=True)

    return [
        table("protocol", "The arguments of the comparison.", "argument", "value"),
        table("parameters", "Parameters as given, before any search.", "model", "parameters"),
        table("seeds", "Seeds. With None, any random draws vary by run.", "model", "seeds"),
        table("versions", "Versions in the calling process.", "software", "version"),
    ]


def _listed(value: str | dict[str, str]) -> str:
    if isinstance(value, str):
        return value
    return ", ".join(f"{key}={text}" for key, text in value.items()) or "takes no seed"


def _parameters(model: Any) -> dict[str, Any]:
    try:
        return model.get_params(deep=True)
    except Exception:
        # Such a model cannot be cloned either, which its trials report.
        return {}


def _as_text(parameters: dict[str, Any]) -> dict[str, str]:
    """Return the parameters as text. A nested estimator is only named, since its own follow."""
    nested = {key.rpartition("__")[0] for key in parameters}
    return {
        key: type(value).__name__ if key in nested else _text(value)
        for key, value in parameters.items()
        if key.rpartition("__")[2] != "steps"
    }


def _text(value: Any) -> str:
    text = code_name(value) or _BRIEF.repr(value)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", re.sub(r"\n\s*", " ", text))


@cache
def _own_versions() -> dict[str, str]:
    own = {"sklearn-multix": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES} | {"platform": platform.platform()}


def _versions_of(parts: list[Any]) -> dict[str, str]:
    packages = {type(part).__module__.partition(".")[0] for part in parts}
    packages -= {"sklearn", "sklearn_multix", *sys.stdlib_module_names}
    return {name: number for name in sorted(packages) if (number := package_version(name))}


def code_name(value: Any) -> str:
    """Return the name of a class or a function, and "" for any other value."""
    return str(getattr(value, "__qualname__", ""))


def package_version(name: str) -> str:
    """Return the version of an imported package, or "" if it states none."""
    return str(getattr(sys.modules.get(name), "__version__", None) or "")
