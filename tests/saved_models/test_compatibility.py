"""Models saved by earlier releases still open, and predict what they did then."""

import warnings
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import InconsistentVersionWarning

import sklearn_multix
from sklearn_multix._learners.network.predictor import Network
from sklearn_multix._migrations import FORMAT
from sklearn_multix._model.estimator import Estimator
from sklearn_multix._unwrap import final_estimator
from sklearn_multix.inspection._models import unwrap
from tests.internals import predictor_of
from tests.saved_models.models import CLASSES, NAMES, responses, unfitted

EXPECTED = sorted(Path(__file__).parent.glob("format_*/*.npz"))
LOADERS = {".multix": sklearn_multix.load, ".joblib": joblib.load}


@pytest.mark.parametrize("suffix", LOADERS)
@pytest.mark.parametrize("path", EXPECTED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saved_model_predicts_as_it_did(path, suffix):
    model, data = opened(path.with_suffix(suffix)), unfitted(path.stem).data
    with np.load(path) as expected:
        found = responses(model, data[: len(expected["predict"])])
        assert_array_equal(found["predict"], expected["predict"])
        for method in expected.keys() - {"predict"}:
            assert_allclose(found[method], expected[method], rtol=1e-4, atol=1e-5, err_msg=method)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("path", EXPECTED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saved_model_is_whole_and_can_be_trained_further_and_saved_again(path, tmp_path):
    model, case = opened(path.with_suffix(".multix")), unfitted(path.stem)
    assert field_names(model) == fresh_field_names(path.stem)
    last, y = final_estimator(model), CLASSES if path.stem == "command_line_classes" else case.y
    if path.stem.startswith("updated"):
        model = sklearn_multix.update(model, case.data, y)
    elif hasattr(last, "partial_fit"):
        X, before = unwrap(model, case.data)[1], last.n_iter_
        last.partial_fit(X, y, X_val=X, y_val=y).set_params(warm_start=True).fit(X, y)
        assert last.n_iter_ == before + 3
    elif path.stem == "guaranteed":
        # So few rows prove no pooled recall.
        model.set_params(average="samples").fit(case.data, y)
    else:
        model.fit(case.data, y)
    sklearn_multix.save(model, tmp_path / "again")
    assert_array_equal(
        sklearn_multix.load(tmp_path / "again").predict(case.data), model.predict(case.data)
    )


def field_names(model):
    last = final_estimator(model)
    network = predictor_of(last)
    parts = (network.architecture, network.training) if isinstance(network, Network) else ()
    return [set(part) for part in (vars(last), *parts)]


@cache
def fresh_field_names(name):
    return field_names(opened(Path(__file__).with_name(f"format_{FORMAT}") / f"{name}.multix"))


def test_further_training_keeps_the_settings_that_an_old_model_had():
    model, case = (
        opened(EXPECTED[0].with_name("views_of_slices.multix")),
        unfitted("views_of_slices"),
    )
    assert (model.view_dropout, model.n_bins, model.shortlist) == (0, 0, None)
    assert predictor_of(model.partial_fit(case.data, case.y)).architecture["view_dropout"] == 0


def test_a_stream_from_format_1_keeps_its_momentum():
    path, case = EXPECTED[0].with_name("momentum.multix"), unfitted("momentum")
    steps = [
        state["step"]
        for state in predictor_of(opened(path).partial_fit(case.data, case.y)).training["momentum"][
            "optimizer"
        ]
        if state
    ]
    assert set(map(float, steps)) == {3}


def test_a_threshold_that_a_release_accepted_still_applies(monkeypatch):
    setstate, changes = Estimator.__setstate__, {"threshold": 5, "thresholds_": np.full(3, 5.0)}
    monkeypatch.setattr(Estimator, "__setstate__", lambda m, state: setstate(m, state | changes))
    model = opened(EXPECTED[0].with_name("BinaryRelevance.multix"))
    assert not model.predict(unfitted("BinaryRelevance").data).any()


def opened(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return LOADERS[path.suffix](path)
        finally:
            skip_if_from_a_newer_scikit_learn(caught)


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
