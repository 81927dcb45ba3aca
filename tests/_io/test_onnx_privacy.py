"""What an export holds, its precision, and its checksum."""

import base64
import hashlib
import io
import json
import os
import zipfile

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    QuantileTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC

from sklearn_multix import (
    ColumnBundleClassifier,
    MultixClassifier,
    MultixRegressor,
    export_onnx,
    load_onnx,
    update,
)
from sklearn_multix.baselines import BinaryRelevance, SketchedForest, TunedLinearSVM
from sklearn_multix.datasets import TextVectorizer, make_preprocessor
from sklearn_multix.model_selection import CalibratedLabels

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4))
Y = (X[:, :2] + RNG.normal(size=(60, 2)) / 2 > 0).astype(int)
SECRET, NUMBER = "quokka", 987654321
TEXTS = [" ".join(np.where(row, ["red", "big"], "plain")) for row in Y[:-3]] + [SECRET] * 3
TABLE = pd.DataFrame(
    {
        "size": X[:, 0],
        "who": pd.Categorical([*np.where(Y[:-2, 0], "north", "south"), None, SECRET]),
        "code": pd.Categorical([NUMBER, *Y[1:, 1]]),
    },
    index=np.arange(60)[::-1],
)


def linear():
    return MultixClassifier(["linear"], random_state=0)


def network():
    options = {"max_epochs": 3, "hidden_size": 8, "n_members": 1, "learning_rate": 0.05}
    return ColumnBundleClassifier(n_layers=1, random_state=0, **options)


def metadata(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}


def all_bytes(path):
    content = path.read_bytes()
    if steps := metadata(path).get("steps"):
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(steps))) as archive:
            content += b"".join(map(archive.read, archive.namelist()))
    # NumPy's strings have four bytes a character.
    return content.replace(b"\0", b"")


class Nearest(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.seen_ = X
        return self

    def transform(self, X):
        return X @ self.seen_.T


@pytest.mark.parametrize(
    ("model", "y", "name"),
    [
        (MultixClassifier(["kernel"]), Y, "the kernel learner"),
        (SketchedForest(n_estimators=3), Y, "SketchedForest"),
        (MultixRegressor(["kernel"]), X[:, 0], "the kernel learner"),
        (MultixRegressor(["extra_trees"]), X[:, 0], "the extra_trees learner"),
        (MultixClassifier([("own", SVC())]), Y, "SVC"),
        (BinaryRelevance(make_pipeline(StandardScaler(), KNeighborsClassifier())), Y, "KNeighbors"),
        (BinaryRelevance(RandomForestClassifier(3, random_state=0)), Y, "DecisionTreeClassifier"),
        (CalibratedLabels(SketchedForest(n_estimators=3), cv=2), Y, "SketchedForest"),
        (make_pipeline(KNNImputer(), linear()), Y, "KNNImputer"),
        (make_pipeline(KernelPCA(3), linear()), Y, "KernelPCA"),
        (make_pipeline(QuantileTransformer(n_quantiles=60), linear()), Y, "QuantileTransformer"),
        (make_pipeline(Nearest(), linear()), Y, "Nearest"),
    ],
)
def test_rows_are_not_exported_unasked(tmp_path, model, y, name):
    with pytest.raises(ValueError, match=rf"{name}.*learners=.*training_rows=True"):
        export_onnx(model.fit(X, y), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_rows_that_an_update_brought_count(tmp_path):
    model = linear().fit(X[:30], Y[:30]).set_params(learners=["kernel"])
    with pytest.raises(ValueError, match="the kernel learner"):
        export_onnx(update(model, X[30:], Y[30:]), tmp_path / "m.onnx")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_only_a_file_with_rows_is_private(tmp_path):
    mask = os.umask(0o022)
    try:
        for name in ("kernel", "linear"):
            export_onnx(MultixClassifier([name]).fit(X, Y), tmp_path / name, training_rows=True)
    finally:
        os.umask(mask)
    assert (tmp_path / "kernel").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "linear").stat().st_mode & 0o777 == 0o644


@pytest.mark.parametrize(
    "model", [linear(), network(), BinaryRelevance(GradientBoostingClassifier(n_estimators=3))]
)
def test_other_learners_leave_nothing_for_each_row(agrees, tmp_path, model):
    agrees(model.fit(X[:53], Y[:53]), X)
    assert not any(
        53 in table.dims for table in onnx.load(tmp_path / "model.onnx").graph.initializer
    )


def columns(*steps):
    return make_column_transformer(*steps, remainder="passthrough")


def one_hot():
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


@pytest.mark.parametrize(
    ("step", "samples"),
    [
        (TextVectorizer(), TEXTS),
        (TfidfVectorizer(ngram_range=(1, 2)), TEXTS),
        (CountVectorizer(vocabulary=["red", SECRET]), TEXTS),
        (FrozenEstimator(CountVectorizer().fit(TEXTS)), TEXTS),
        (DictVectorizer(), [{"word": text, "n": len(text)} for text in TEXTS]),
        ("passthrough", TABLE),
        (make_preprocessor(TABLE.assign(text=TEXTS)), TABLE.assign(text=TEXTS)),
        (columns((one_hot(), ["who", "code"])).set_output(transform="pandas"), TABLE),
        (columns((OrdinalEncoder(), ["who", "code"])).set_output(transform="pandas"), TABLE),
        (columns((TargetEncoder(), ["who", "code"])), TABLE),
        (one_hot(), pd.DataFrame({"day": pd.to_datetime(Y[:, 0] * 1000 + 1, unit="ms")})),
        (KBinsDiscretizer(3, strategy="uniform"), X),
    ],
)
def test_words_and_categories_are_hashed_and_still_predict(agrees, tmp_path, step, samples):
    model = make_pipeline(step, linear()).fit(samples, Y[:, 0])
    agrees(model, samples)
    content = all_bytes(tmp_path / "model.onnx")
    assert SECRET.encode() not in content and str(NUMBER).encode() not in content


def test_a_category_is_hashed_as_the_manual_says(agrees, tmp_path):
    model = linear().fit(TABLE, Y)
    served = agrees(model, TABLE.assign(who=["east", SECRET, None] * 20, code=[1.0, 5.0] * 30))
    about = {key: json.loads(value) for key, value in metadata(tmp_path / "model.onnx").items()}

    def digits(text):
        return hashlib.sha256((about["salt"] + text).encode()).hexdigest()

    assert about["categories"] == [
        [1, [digits(name)[:16] for name in ("north", SECRET, "south")]],
        [2, [int(digits(str(code))[:13], 16) for code in (0, 1, NUMBER)]],
    ]
    with pytest.raises(ValueError, match=r"'code' holds '1'.*another type"):
        served.predict(TABLE.assign(code="1"))


def test_categories_that_a_later_step_reads_by_name_cannot_be_hidden(agrees, tmp_path):
    steps = make_pipeline(columns((one_hot(), ["who", "code"])), StandardScaler())
    model = make_pipeline(steps.set_output(transform="pandas"), linear()).fit(TABLE, Y)
    with pytest.raises(ValueError, match="spell out its categories"):
        export_onnx(model, tmp_path / "m.onnx")
    agrees(model, TABLE, training_rows=True)


@pytest.mark.parametrize(("centre", "spread"), [(1.76e9, 60), (1.76e9, 0.01), (48.85, 1e-4)])
@pytest.mark.parametrize(
    "make",
    [linear, network, TunedLinearSVM, lambda: make_pipeline(MinMaxScaler(), network())],
)
def test_features_too_fine_for_float32_get_float64(agrees, tmp_path, make, centre, spread):
    fine = X * [spread, 1, 1, 1] + [centre, 0, 0, 0]
    model = make().fit(fine, Y)
    assert agrees(model, fine, 1e-4).session.get_inputs()[0].type == "tensor(double)"
    with pytest.raises(ValueError, match="dtype='float64'"):
        export_onnx(model, tmp_path / "m.onnx", dtype="float32")


def test_whole_numbers_of_ordinary_size_keep_float32(agrees):
    counts = (3 * X + 40).round()
    served = agrees(MultixClassifier(["kernel"]).fit(counts, Y), counts, training_rows=True)
    assert served.session.get_inputs()[0].type == "tensor(float)"


def test_a_target_too_fine_for_float32_gets_float64(agrees):
    agrees(MultixRegressor(["linear"]).fit(X, 1.76e9 + 60 * X[:, 0]), X, 1e-3)


def test_a_converted_learner_that_needs_float64_is_refused(tmp_path):
    own = BinaryRelevance(make_pipeline(StandardScaler(), LogisticRegression()))
    with pytest.raises(ValueError, match="does not answer as"):
        export_onnx(own.fit(60 * X + 1.76e9, Y), tmp_path / "m.onnx")


@pytest.mark.parametrize("unit", ["D", "us", "ns"])
def test_classes_may_be_dates(agrees, unit):
    days = np.array(["2020-01-01", "2021-05-06"], f"datetime64[{unit}]")
    served = agrees(linear().fit(X, days[Y[:, 0]]), X)
    assert served.predict(X).dtype == days.dtype and (served.classes_ == days).all()


def test_damage_anywhere_is_noticed(tmp_path):
    export_onnx(linear().fit(X, Y), path := tmp_path / "m.onnx")
    content = path.read_bytes()
    weights = max((table.raw_data for table in onnx.load(path).graph.initializer), key=len)
    version = content.index(b"sklearn_multix_format") + len("sklearn_multix_format") + 2
    for at in content.index(weights), content.index(b"0.", version), len(content) - 2:
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        with pytest.raises(ValueError, match="damaged"):
            load_onnx(path)
    for changed in content[:version] + b"1" + content[version + 1 :], content[:-78]:
        path.write_bytes(changed)
        with pytest.raises(ValueError, match="damaged"):
            load_onnx(path)
