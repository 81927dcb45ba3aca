"""The types that a model file may name."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from .string_method import StringMethod

# Beyond what skops trusts, a file may name only the following. Building or calling any of them
# runs no code from the file. SciPy's distributions do, and trees index memory unchecked.
_ALLOWED = {
    "builtins.NoneType",
    "builtins.dict",
    "builtins.object",
    "builtins.range",
    "numpy.dtype",
    "numpy.ma.MaskedArray",
    "scipy.sparse._csc.csc_array",
    "scipy.sparse._csc.csc_matrix",
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer._RemainderColsList",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.metrics._scorer._MultimetricScorer",
    "sklearn.metrics._scorer._PassthroughScorer",
    "sklearn.metrics._scorer._Scorer",
    "sklearn.model_selection._split._CVIterableWrapper",
    "sklearn.utils._bunch.Bunch",
    "sklearn.utils._metadata_requests.MetadataRequest",
    "sklearn.utils._metadata_requests.MethodMetadataRequest",
    "sklearn_multix._data.hierarchy.FileHierarchy",
    "sklearn_multix._io.string_method.StringMethod",
    "torch.device",
}
# The public names that these modules define: splitters, metrics and scores of features.
_ALLOWED_MODULES = {
    "sklearn.feature_selection._mutual_info": "sklearn.feature_selection",
    "sklearn.feature_selection._univariate_selection": "sklearn.feature_selection",
    "sklearn.metrics._classification": "sklearn.metrics",
    "sklearn.metrics._ranking": "sklearn.metrics",
    "sklearn.model_selection._split": "sklearn.model_selection",
}
# Our public estimators, splitters, scorers and metrics, by the package that defines them.
_OUR_PACKAGES = {
    "bags": "sklearn_multix.bags",
    "baselines": "sklearn_multix.baselines",
    "datasets": "sklearn_multix.datasets",
    "estimators": "sklearn_multix",
    "metrics": "sklearn_multix.metrics",
    "model_selection": "sklearn_multix.model_selection",
}


def public_module(module: str, name: str) -> str:
    """Return the stable home of one of our public names, wherever it is or was defined."""
    top, package, *_ = f"{module}.".split(".")
    home = _OUR_PACKAGES.get(package) if top == "sklearn_multix" else None
    return home if home and name in import_module(home).__all__ else module


def untrusted(needed: list[str], trusted: Iterable[Any]) -> list[str]:
    if isinstance(trusted, str | bool | type):
        raise TypeError("trusted must be a list of classes, functions or their full names.")
    named = (t for t in trusted if not StringMethod.stands_for(t))
    names = (t if isinstance(t, str) else f"{t.__module__}.{t.__name__}" for t in named)
    parts = (name.rpartition(".")[::2] for name in names)
    public = {f"{public_module(module, name)}.{name}" for module, name in parts}
    return [name for name in needed if name not in public and not _is_allowed(name)]


def _is_allowed(full_name: str) -> bool:
    """Return whether a name is trusted.

    The file chooses it, so only listed modules are imported.
    """
    module, _, name = full_name.rpartition(".")
    if full_name in _ALLOWED:
        return True
    if module.startswith("torch.nn.modules."):
        # torch's own layers, from which users build encoders.
        layer = vars(import_module("torch.nn")).get(name)
        return isinstance(layer, type) and layer.__module__ == module
    if module not in (*_ALLOWED_MODULES, *_OUR_PACKAGES.values()):
        return False
    home = import_module(_ALLOWED_MODULES.get(module, module))
    if name not in home.__all__:
        return False
    found = getattr(home, name)
    if module in _ALLOWED_MODULES and found.__module__ != module:
        return False
    # Loading may call a function, and some of ours fit models.
    return isinstance(found, type) or home.__name__.endswith(("metrics", "feature_selection"))
