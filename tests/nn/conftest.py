import pytest

from sklearn_multix.nn import _kernel, _product


@pytest.fixture(params=["torch", "portable", "avx2", "avx512"])
def kernel(request, monkeypatch):
    """Each build in turn, for mini-columns and for products of any size."""
    available = _kernel.instruction_sets()
    if request.param != "torch" and request.param not in available:
        pytest.skip(f"the {request.param} kernel is not built, or cannot run here")
    chosen = () if request.param == "torch" else available[available.index(request.param) :]
    monkeypatch.setattr(_kernel, "instruction_sets", lambda: chosen)
    monkeypatch.setattr(_product, "_SMALLEST_PRODUCT", 1)
    monkeypatch.setattr(_product, "is_faster", lambda: True)
    return request.param
