"""Exports of earlier releases still open and predict the same. Never write these files again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sklearn_multix import load_onnx

FILES = sorted(Path(__file__).parent.glob("onnx_layout_*/*.onnx"))
READERS = {
    "rows": np.array,
    "bags": lambda bags: [np.array(bag) for bag in bags],
    "table": pd.DataFrame,
    "texts": list,
}


def assert_same(found, expected):
    if found.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, atol=1e-5)
    else:
        assert found.tolist() == expected


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_an_export_predicts_as_it_did(path):
    recorded = json.loads(path.with_suffix(".json").read_text())
    served, X = load_onnx(path), READERS[recorded["kind"]](recorded["X"])
    assert_same(served.predict(X), recorded["predict"])
    found = served.outputs(X)
    assert list(found) == list(recorded["outputs"])
    for output, expected in recorded["outputs"].items():
        assert_same(found[output], expected)
