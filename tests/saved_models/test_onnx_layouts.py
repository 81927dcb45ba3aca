"""Exports of earlier releases still open and predict the same. Never write these files again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sklearn_multix import load_onnx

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


@pytest.mark.parametrize(
    "name", ["bags", "blend", "network", "regressor", "sparse", "table", "text"]
)
def test_layout_1_predicts_as_it_did(name):
    path = Path(__file__).parent / "onnx_layout_1" / f"{name}.onnx"
    recorded = json.loads(path.with_suffix(".json").read_text())
    served, X = load_onnx(path), READERS[recorded["kind"]](recorded["X"])
    assert_same(served.predict(X), recorded["predict"])
    found = served.outputs(X)
    assert list(found) == list(recorded["outputs"])
    for output, expected in recorded["outputs"].items():
        assert_same(found[output], expected)
