from functools import cache

import numpy as np
import pytest

from sklearn_multix import export_onnx, load_onnx


def _assert_same(found, expected, tolerance):
    if isinstance(found, dict):
        assert list(found) == list(expected)
        found, expected = list(found.values()), [expected[name] for name in found]
    if isinstance(found, list | tuple):
        for ours, theirs in zip(found, expected, strict=True):
            _assert_same(ours, theirs, tolerance)
    elif found.dtype.kind == "f":
        assert found.shape == np.shape(expected)
        np.testing.assert_allclose(found, expected, atol=tolerance, rtol=0)
    else:
        assert found.tolist() == np.asarray(expected).tolist()


@pytest.fixture(scope="session", autouse=True)
def one_table_of_operators():
    """torch builds it anew for each export, which takes a quarter of a small network's time."""
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            ONNXRegistry, "from_torchlib", staticmethod(cache(ONNXRegistry.from_torchlib))
        )
        yield


@pytest.fixture
def agrees(tmp_path):
    """Export a model, and compare all its answers for these samples, and for the first alone."""

    def check(model, X, tolerance=1e-5, **options):
        export_onnx(model, tmp_path / "model.onnx", **options)
        served = load_onnx(tmp_path / "model.onnx")
        for samples in (X, X[:1]):
            std = {"return_std": True} if "std" in served.outputs(samples) else {}
            _assert_same(served.predict(samples, **std), model.predict(samples, **std), tolerance)
            if hasattr(model, "predict_proba"):
                _assert_same(served.predict_proba(samples), model.predict_proba(samples), tolerance)
        return served

    return check
