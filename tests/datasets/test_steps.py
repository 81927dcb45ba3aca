"""Our imputing, scaling and one-hot steps, against scikit-learn's."""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import sklearn_multix
from sklearn_multix._io import archive
from sklearn_multix._io.saving import write_model
from sklearn_multix.bags import InstanceTransformer
from sklearn_multix.datasets import (
    CategoryEncoder,
    NumberPreprocessor,
    TablePreprocessor,
    TextVectorizer,
    make_preprocessor,
)

TRAIN = pd.DataFrame(
    {
        "x": [1.5, np.nan, 4, 0, 2, 9],
        "empty": np.nan,
        "key": pd.Categorical(["c", "d", "c", None, None, "e"]),
        "code": pd.Categorical([7, 3, 7, 3, 7, 3]),
        "note": ["blue train", "blue moon", "a b", "c d", "e f g", ""],
    }
)
NEW = TRAIN[:4].assign(empty=3.0, key=["z", "d", "c", np.nan], code=[3, 7, 5, 3]).iloc[:, ::-1]
NUMBERS = np.array([[1, np.nan, 0], [np.nan, np.nan, 0], [0, np.nan, 0], [5, np.nan, 0]])


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def scikit_learns(*, text=True):
    """The transformer of a table, as formats 2 to 4 saved it."""
    numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    one_hot = OneHotEncoder(
        handle_unknown="infrequent_if_exist", min_frequency=2, max_categories=1000
    )
    parts = [("numbers", numbers, ["x", "empty"]), ("categories", one_hot, ["key", "code"])]
    return ColumnTransformer(parts + [("text_0", TextVectorizer(), "note")] * text)


@pytest.mark.parametrize("text", [True, False])
def test_a_table_comes_out_as_from_scikit_learn(text):
    train = TRAIN if text else TRAIN.drop(columns="note")
    ours, oracle = make_preprocessor(train), scikit_learns(text=text)
    assert_allclose(dense(ours.fit_transform(train)), dense(oracle.fit_transform(train)))
    assert_allclose(dense(ours.transform(NEW)), dense(oracle.transform(NEW)))
    assert ours.sparse_output_ == oracle.sparse_output_ == text
    assert ours.output_indices_.items() <= oracle.output_indices_.items()
    assert ours.get_feature_names_out()[[0, 2]].tolist() == ["numbers__x", "categories__key_c"]
    polars = pl.DataFrame(train.astype(object).where(train.notna(), None).to_dict("list"))
    assert_allclose(dense(ours.transform(polars)), dense(oracle.transform(train)))


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("params", "oracle", "container"),
    [
        ({}, SimpleImputer(keep_empty_features=True), np.array),
        ({}, SimpleImputer(keep_empty_features=True), sparse.csr_matrix),
        ({"impute": False, "scale": True}, StandardScaler(), np.array),
    ],
)
def test_numbers_come_out_as_from_scikit_learn(params, oracle, container, dtype):
    X = container(NUMBERS.astype(dtype))
    found = NumberPreprocessor(**params).fit_transform(X)
    assert found.dtype == dtype and type(found) is type(X)
    assert_allclose(dense(found), dense(oracle.fit_transform(X)), rtol=1e-6)
    assert_array_equal(dense(X), NUMBERS)


def test_numbers_pass_the_estimator_checks():
    check_estimator(NumberPreprocessor(scale=True), on_skip=None)


def test_only_the_commonest_categories_get_a_column():
    frame = pd.DataFrame({"n": [*range(1200), *range(1200), *range(201, 1200)]})
    encoder = CategoryEncoder().fit(frame)
    assert encoder.categories_[0].tolist() == list(range(201, 1200))
    assert encoder.transform(pd.DataFrame({"n": [0, 201, -5]})).indices.tolist() == [999, 0, 999]


def test_a_table_takes_nested_parameters_and_names_what_is_missing():
    step = clone(make_preprocessor(TRAIN)).set_params(text_0__max_features=3, categories="drop")
    assert step.fit_transform(TRAIN).shape == (6, 5) and "text_0" in step._repr_html_()
    with pytest.raises(ValueError, match=r"lacks the columns \['x'\]"):
        step.transform(TRAIN.drop(columns="x"))
    with pytest.raises(ValueError, match="must be a pandas or Polars DataFrame"):
        step.transform(TRAIN.to_numpy())


def test_a_saved_step_holds_nothing_of_scikit_learn(tmp_path):
    step = make_preprocessor(TRAIN).fit(TRAIN)
    sklearn_multix.save(step, tmp_path / "m")
    with zipfile.ZipFile(tmp_path / "m") as file:
        schema = json.dumps(json.loads(file.read("schema.json")))
    assert '"sklearn.' not in schema and "remainder" not in schema
    for again in (sklearn_multix.load(tmp_path / "m"), pickle.loads(pickle.dumps(step))):
        assert_array_equal(dense(again.transform(NEW)), dense(step.transform(NEW)))
        assert clone(again).fit(TRAIN).output_indices_ == step.output_indices_


@pytest.fixture
def reopened(tmp_path, monkeypatch):
    """Write a model in format 4 without the attributes of a later scikit-learn, and load it."""
    monkeypatch.setattr(archive, "FORMAT", 4)

    def reopened(model, *imputers, **notes):
        for imputer in imputers:
            vars(imputer).pop("_fill_dtype", None)
        write_model(model, tmp_path / "m", (), notes)
        return sklearn_multix.load(tmp_path / "m")

    return reopened


def test_an_old_table_step_is_converted(reopened):
    old = make_pipeline(scikit_learns(), "passthrough").fit(TRAIN)
    expected = dense(old.transform(NEW))
    new = reopened(old, old[0].named_transformers_["numbers"][0])
    assert type(new[0]) is TablePreprocessor
    assert_allclose(dense(new.transform(NEW)), expected)
    assert_allclose(dense(clone(new).fit(TRAIN).transform(NEW)), expected)


def test_old_steps_for_numbers_are_converted_but_not_the_users_own(reopened):
    steps = [("prepare", SimpleImputer(keep_empty_features=True)), ("scale", StandardScaler())]
    old = Pipeline([(name, InstanceTransformer(step)) for name, step in steps]).fit([NUMBERS])
    expected = old.transform([NUMBERS])
    new = reopened(old, old[0].transformer_, like={"options": {}})
    assert [type(step.transformer_) for step in new] == [NumberPreprocessor] * 2
    assert_allclose(new.transform([NUMBERS]), expected)

    own = Pipeline([("prepare", SimpleImputer()), ("scale", StandardScaler())]).fit(NUMBERS[:, :1])
    assert [type(step) for step in reopened(own)] == [SimpleImputer, StandardScaler]
    own = scikit_learns().set_params(numbers__simpleimputer__strategy="median").fit(TRAIN)
    assert type(reopened(own)) is ColumnTransformer
