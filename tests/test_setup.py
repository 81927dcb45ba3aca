import runpy
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.mark.parametrize(("gil_disabled", "built"), [(1, False), (0, True), (None, True)])
def test_free_threaded_python_gets_no_kernel_and_no_abi3_tag(monkeypatch, gil_disabled, built):
    given = {}
    setuptools = SimpleNamespace(setup=given.update, Extension=lambda name, *_, **__: name)
    monkeypatch.setitem(sys.modules, "setuptools", setuptools)
    monkeypatch.setattr(sysconfig, "get_config_var", {"Py_GIL_DISABLED": gil_disabled}.get)
    runpy.run_path(str(Path(__file__).parents[1] / "setup.py"))
    assert ("sklearn_multix.nn._columns_portable" in given.get("ext_modules", [])) == built
    assert ("py_limited_api" in given.get("options", {}).get("bdist_wheel", {})) == built
