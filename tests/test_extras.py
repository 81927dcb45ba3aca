"""Without an optional library, the package imports, and a feature names the install command."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import sklearn_multix
from sklearn_multix import datasets
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.comparison import dask_backend
from sklearn_multix.inspection import ThresholdCurveDisplay

ROOT = Path(__file__).parents[1]
OPTIONAL = ["dask", "distributed", "h5py", "matplotlib", "openpyxl", "pandas", "pyarrow", "skops"]


def load(name, content=b"a,b\n1,0\n"):
    Path(name).write_bytes(content)
    return datasets.load(name, labels="b")


def use_dask():
    with dask_backend():
        pass


FEATURES = {
    "matplotlib.pyplot": ("plot", lambda: ThresholdCurveDisplay.from_predictions([[1]], [[0.5]])),
    "pandas": ("pandas", lambda: load("table.csv")),
    "pyarrow.csv": ("pandas", lambda: load("table.csv")),
    "openpyxl": ("files", lambda: load("table.xlsx")),
    "pyarrow.parquet": ("files", lambda: load("table.parquet")),
    "h5py": ("files", lambda: load("data.mat", b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")),
    "skops.io": ("save", lambda: sklearn_multix.save(BinaryRelevance(), "model.multix")),
    "distributed": ("dask", use_dask),
}


@pytest.mark.parametrize("module", FEATURES)
def test_a_missing_library_names_the_command(module, tmp_path, monkeypatch):
    extra, feature = FEATURES[module]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=re.escape(f'pip install ".[{extra}]"')):
        feature()


def test_each_named_extra_installs_its_library():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    sources = "".join(p.read_text(encoding="utf-8") for p in ROOT.glob("sklearn_multix/**/*.py"))
    named = set(re.findall(r'\brequire\("(\w+)[\w.]*", "(\w+)"\)', sources))
    assert named
    for module, extra in named:
        library = {"PIL": "pillow"}.get(module, module)
        assert any(
            library.replace("_", "-") in line for line in project["optional-dependencies"][extra]
        )


def test_everything_imports_without_the_extras():
    script = f"""
import sys
from importlib.machinery import PathFinder

class WithoutExtras(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in {OPTIONAL} else super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutExtras
import sklearn_multix, sklearn_multix.cli
for name in dir(sklearn_multix):
    getattr(sklearn_multix, name)
assert not set({OPTIONAL}) & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
