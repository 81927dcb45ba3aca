"""scikit-learn estimators for many labels, views or instances, where some labels are unknown."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._data.labels import as_label_matrix
    from ._io.onnx.exporting import export_onnx
    from ._io.onnx.running import load_onnx
    from ._io.saving import load, save
    from ._update import update
    from ._versions import show_versions
    from .comparison import compare
    from .estimators.bundle_regressors import ColumnBundleRegressor, MultiInstanceRegressor
    from .estimators.c2ae import C2AEClassifier
    from .estimators.column_bundle import ColumnBundleClassifier
    from .estimators.mixed import MixedColumnBundle
    from .estimators.multi_instance import MultiInstanceCLB
    from .estimators.multix import MultixClassifier
    from .estimators.multix_regressor import MultixRegressor
    from .inspection import complete_labels, suspect_labels

__version__ = "0.2.0"

__all__ = [
    "C2AEClassifier",
    "ColumnBundleClassifier",
    "ColumnBundleRegressor",
    "MixedColumnBundle",
    "MultiInstanceCLB",
    "MultiInstanceRegressor",
    "MultixClassifier",
    "MultixRegressor",
    "as_label_matrix",
    "compare",
    "complete_labels",
    "export_onnx",
    "load",
    "load_onnx",
    "save",
    "show_versions",
    "suspect_labels",
    "update",
]

# Importing torch takes seconds, which metrics, readers and `--help` should not pay.
_HOMES = {
    "C2AEClassifier": "estimators.c2ae",
    "ColumnBundleClassifier": "estimators.column_bundle",
    "ColumnBundleRegressor": "estimators.bundle_regressors",
    "MixedColumnBundle": "estimators.mixed",
    "MultiInstanceCLB": "estimators.multi_instance",
    "MultiInstanceRegressor": "estimators.bundle_regressors",
    "MultixClassifier": "estimators.multix",
    "MultixRegressor": "estimators.multix_regressor",
    "as_label_matrix": "_data.labels",
    "compare": "comparison",
    "complete_labels": "inspection",
    "export_onnx": "_io.onnx.exporting",
    "load": "_io.saving",
    "load_onnx": "_io.onnx.running",
    "save": "_io.saving",
    "show_versions": "_versions",
    "suspect_labels": "inspection",
    "update": "_update",
}
_SUBPACKAGES = (
    "bags",
    "baselines",
    "comparison",
    "datasets",
    "files",
    "inspection",
    "metrics",
    "model_selection",
    "nn",
)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBPACKAGES, "__version__"])
