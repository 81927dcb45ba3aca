import os

import pytest

import sklearn_multix
from sklearn_multix.nn import _kernel


def test_show_versions_says_when_the_kernel_is_off(monkeypatch, capsys):
    monkeypatch.setenv("SKLEARN_MULTIX_KERNEL", "0")
    _kernel.instruction_sets.cache_clear()
    sklearn_multix.show_versions()
    _kernel.instruction_sets.cache_clear()
    assert "C++ extension: none" in capsys.readouterr().out


@pytest.mark.skipif(not os.environ.get("CI"), reason="only CI is sure to have a compiler")
def test_ci_tests_the_compiled_kernel(capsys):
    sklearn_multix.show_versions()
    assert f"C++ extension: {_kernel.instruction_sets()[0]}" in capsys.readouterr().out
