"""What stands around a learner: steps, wrappers, the file, and refusals."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)

from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    MultiInstanceCLB,
    export_onnx,
    load_onnx,
    save,
)
from sklearn_multix._model.estimator import fitted_model, with_model
from sklearn_multix.bags import InstanceTransformer
from sklearn_multix.baselines import HighwayNetwork, MLkNN
from sklearn_multix.datasets import ColumnSelector, TextVectorizer
from sklearn_multix.model_selection import CalibratedLabels, GuaranteedLabels, TunedLabelThresholds

QUICK = {
    "max_epochs": 2,
    "hidden_size": 8,
    "n_members": 1,
    "learning_rate": 0.05,
    "random_state": 0,
}
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 4)), columns=list("abcd"))
Y = (X.iloc[:, :3] + RNG.normal(size=(300, 3)) / 2 > 0).astype(int).add_prefix("tag_")
TEXTS = [" ".join(np.where(row, ["red", "big", "old"], "plain")) for row in Y.to_numpy()]
BAGS = np.split(X.to_numpy(), 100)


def network(**options):
    """One layer exports sooner, and the network is not what these tests are about."""
    return ColumnBundleClassifier(n_layers=1, **QUICK, **options)


@pytest.fixture(scope="module")
def fitted():
    return network(threshold=0.4).fit(X, Y)


@pytest.fixture(scope="module")
def file(fitted, tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "tags.onnx"
    export_onnx(fitted, path)
    return path


def input_names(served):
    return [given.name for given in served.session.get_inputs()]


def test_the_file_needs_only_onnxruntime(fitted, file):
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file)
    found = session.run(["probabilities", "labels"], {"X": X.to_numpy(np.float32)})
    np.testing.assert_allclose(found[0], fitted.predict_proba(X), atol=1e-5)
    np.testing.assert_array_equal(found[1], fitted.predict(X))
    metadata = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata["label_names"] == list(Y) and metadata["feature_names"] == list(X)
    assert metadata["thresholds"] == [0.4] * 3


def with_requirements(names):
    needs = (Requirement(line) for name in names for line in metadata.requires(name) or ())
    more = {need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})}
    return {*map(canonicalize_name, names), *(with_requirements(more) if more else ())}


def test_a_server_needs_only_the_packages_that_the_manual_lists(agrees, tmp_path, file):
    model = make_pipeline(TextVectorizer(), network()).fit(TEXTS, Y)
    assert input_names(agrees(model, TEXTS)) == ["features"]
    page = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    listed = " ".join(re.findall(r"\$ pip install (\w[\w -]*)", page)).split()
    installed = {"sklearn-multix", *with_requirements(listed)}
    absent = {
        module
        for module, owners in metadata.packages_distributions().items()
        if installed.isdisjoint(map(canonicalize_name, owners))
    }
    assert {"torch", "onnx", "skorch"} <= absent
    script = f"""
import sys
from importlib.machinery import PathFinder

class Without(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in {absent!r} else super().find_spec(name, path, target)

sys.meta_path[sys.meta_path.index(PathFinder)] = Without
from sklearn_multix import load_onnx
load_onnx({str(file)!r}).predict([[0, 1, 2, 3]])
assert "sklearn" not in sys.modules
print(load_onnx({str(tmp_path / "model.onnx")!r}).predict_proba(["big redd"]).tolist())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(json.loads(result.stdout), model.predict_proba(["big redd"]), 1e-5)


@pytest.mark.parametrize(
    "steps",
    [
        [
            ColumnSelector(list(X)),
            SimpleImputer(),
            RobustScaler(),
            "passthrough",
            PCA(3, whiten=True),
        ],
        [SimpleImputer(), make_pipeline(MinMaxScaler(), MaxAbsScaler()), TruncatedSVD(2)],
    ],
)
def test_arithmetic_steps_join_the_graph(agrees, steps):
    table = (X * 3 + 1).mask(X > 2)
    assert input_names(agrees(make_pipeline(*steps, network()).fit(table, Y), table)) == ["X"]


def test_steps_on_instances(agrees):
    model = make_pipeline(
        InstanceTransformer(StandardScaler()), MultiInstanceCLB(n_layers=1, **QUICK)
    )
    assert input_names(agrees(model.fit(BAGS, Y[:100]), BAGS)) == ["X", "sizes"]


def test_views_from_a_column_transformer(agrees):
    table = X.assign(text=TEXTS).mask(X.assign(text=0).abs() > 2)
    views = ColumnTransformer([("t", CountVectorizer(), "text"), ("n", "passthrough", ["a"])])
    agrees(network(views=views).fit(table, Y), table)


def test_a_step_that_needs_torch_is_named(tmp_path):
    codes = C2AEClassifier(latent_size=4, **QUICK)
    model = make_pipeline(codes, network()).fit(X, Y)
    with pytest.warns(UserWarning, match="C2AEClassifier is stored as it is"):
        export_onnx(model, tmp_path / "m.onnx", training_rows=True)


def double(X):
    return 2 * X


def test_an_own_step_needs_trust(fitted, tmp_path):
    model = make_pipeline(FunctionTransformer(np.tanh), fitted)
    export_onnx(model, tmp_path / "m.onnx")
    np.testing.assert_array_equal(load_onnx(tmp_path / "m.onnx").predict(X), model.predict(X))
    with pytest.raises(ValueError, match=r"trusted=.*double"):
        export_onnx(make_pipeline(FunctionTransformer(double), fitted), tmp_path / "m.onnx")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: TunedLabelThresholds(inner, scoring="f1_macro"),
        lambda inner: CalibratedLabels(inner, threshold=0.3),
        lambda inner: TunedLabelThresholds(CalibratedLabels(inner, method="isotonic"), cv=2),
    ],
)
def test_wrappers_decide(agrees, fitted, wrap):
    model = wrap(FrozenEstimator(fitted)).fit(X, Y)
    assert (model.predict(X) != fitted.predict(X)).any()
    agrees(model, X + 0.1)


def test_calibration_keeps_to_a_hierarchy(agrees):
    nested = Y.assign(tag_b=Y["tag_a"] & Y["tag_b"])
    inner = network(hierarchy={"tag_b": "tag_a"}).fit(X, nested)
    model = CalibratedLabels(FrozenEstimator(inner)).fit(X, nested)
    model.intercepts_[1] += 3
    agrees(model, X)


@pytest.mark.parametrize("y", [Y, Y["tag_a"]], ids=["labels", "binary"])
def test_a_guarantee_around_a_search_of_pipelines(agrees, y):
    grid = {"columnbundleclassifier__hidden_size": [4]}
    folds = [(np.arange(100), np.arange(100, 200))]
    search = GridSearchCV(make_pipeline(StandardScaler(), network()), grid, cv=folds).fit(X, y)
    model = GuaranteedLabels(FrozenEstimator(search), precision=0.85, recall=0.9).fit(X, y)
    assert set(agrees(model, X + 0.1).predict(X).ravel()) == {-1, 0, 1}


def test_a_guarantee_keeps_its_cap_on_labels(agrees):
    model = GuaranteedLabels(FrozenEstimator(network().fit(X, Y)), precision=0.6).fit(X, Y)
    assert model.predict(X).sum(axis=1).max() > 1
    proven = fitted_model(model)
    model = with_model(model, replace(proven, predictor=replace(proven.predictor, max_labels=1)))
    assert agrees(model, X + 0.1).predict(X).sum(axis=1).max() == 1


def test_a_baseline_network_exports_with_no_code_of_its_own(agrees):
    agrees(HighwayNetwork(**QUICK).fit(X, Y), X)


class Contrary(ColumnBundleClassifier):
    def predict(self, X):
        return 1 - super().predict(X)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MLkNN().fit(X, Y), "MLkNN cannot be exported.*sklearn_multix.save"),
        (
            lambda: CalibratedClassifierCV(network(), cv=2).fit(X, Y["tag_a"]),
            "CalibratedClassifierCV cannot be exported",
        ),
        (lambda: Contrary(**QUICK).fit(X, Y), "does not answer as this Contrary does"),
    ],
)
def test_a_refusal_leaves_the_file_as_it_was(tmp_path, make, message):
    (path := tmp_path / "m.onnx").write_text("earlier")
    with pytest.raises(ValueError, match=message):
        export_onnx(make(), path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_a_library_that_a_stored_step_lacks_is_named(agrees, tmp_path, monkeypatch):
    agrees(make_pipeline(TextVectorizer(), network()).fit(TEXTS[:30], Y[:30]), TEXTS[:2])
    monkeypatch.setitem(sys.modules, "sklearn_multix.datasets", None)
    with pytest.raises(ValueError, match="needs a library that is missing"):
        load_onnx(tmp_path / "model.onnx")


def test_wrong_arguments(fitted, tmp_path):
    path = tmp_path / "m.onnx"
    with pytest.raises(NotFittedError):
        export_onnx(make_pipeline(StandardScaler(), network()), path)
    with pytest.raises(TypeError, match=r"takes \(model, path\)"):
        export_onnx(path, fitted)
    with pytest.raises(ValueError, match="dtype must be"):
        export_onnx(fitted, path, dtype="float16")
    save(fitted, path)
    with pytest.raises(ValueError, match=r"opens with sklearn_multix.load"):
        load_onnx(path)
    with pytest.raises(FileNotFoundError):
        load_onnx(tmp_path / "none.onnx")


def test_columns_go_by_name_and_bad_rows_are_named(fitted, file):
    served = load_onnx(file)
    np.testing.assert_array_equal(served.predict(X.iloc[:, ::-1].assign(id="x")), fitted.predict(X))
    nullable = X.mask(X > 1).convert_dtypes()
    np.testing.assert_array_equal(served.predict(nullable), fitted.predict(nullable))
    for rows, message in [
        (X[["a", "b"]], r"lacks 2 .*\['c', 'd'\]"),
        ([0, 1, 2, 3], "A single row goes in a list"),
        ("one text", "Put it in a list"),
        (X[:0], "one or more rows"),
        ([[1e300, 0, 0, 0]], "too large for float32"),
    ]:
        with pytest.raises(ValueError, match=message):
            served.predict(rows)


def test_the_graph_refuses_inputs_that_do_not_fit_together(agrees):
    bags = [sparse.csr_array(bag) for bag in BAGS]
    session = agrees(MultiInstanceCLB(**QUICK).fit(bags, Y[:100]), bags, sparse=True).session
    feed = {"data": np.float32([1, 2]), "indices": [0, 3], "indptr": [0, 1, 2], "sizes": [2]}
    assert session.run(["labels"], feed)[0].shape == (1, 3)
    for name, wrong in [
        ("indices", [0, -1]),
        ("indptr", [0, 1, 1]),
        ("sizes", [1]),
        ("sizes", [2, 0]),
    ]:
        with pytest.raises(Exception, match=f"The {name}"):
            session.run(None, feed | {name: wrong})
