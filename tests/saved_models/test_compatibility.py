"""Models saved by earlier releases still open, and predict what they did then."""

import warnings
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import InconsistentVersionWarning

import sklearn_multix
from sklearn_multix._persistence import FORMAT
from tests.saved_models.models import NAMES, responses, unfitted

EXPECTED = sorted(Path(__file__).parent.glob("format_*/*.npz"))
LOADERS = {".multix": sklearn_multix.load, ".joblib": joblib.load}


@pytest.mark.parametrize("suffix", LOADERS)
@pytest.mark.parametrize("path", EXPECTED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saved_model_predicts_as_it_did(path, suffix):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            model = LOADERS[suffix](path.with_suffix(suffix))
        finally:
            skip_if_from_a_newer_scikit_learn(caught)
    data = unfitted(path.stem).data
    with np.load(path) as expected:
        found = responses(model, data[: len(expected["predict"])])
        assert_array_equal(found["predict"], expected["predict"])
        for method in expected.keys() - {"predict"}:
            assert_allclose(found[method], expected[method], rtol=1e-4, atol=1e-5, err_msg=method)


def skip_if_from_a_newer_scikit_learn(caught):
    """No release of scikit-learn can know the estimators of a later one."""

    def release(version):
        return tuple(map(int, version.split(".")[:2]))

    for warning in (w.message for w in caught if w.category is InconsistentVersionWarning):
        if release(warning.original_sklearn_version) > release(warning.current_sklearn_version):
            pytest.skip(f"saved with scikit-learn {warning.original_sklearn_version}")


def test_every_estimator_has_files():
    saved = {path.stem for path in EXPECTED if path.parent.name == f"format_{FORMAT}"}
    assert not set(NAMES) - saved, "run: python tests/saved_models/generate.py"
