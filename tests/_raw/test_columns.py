"""Texts and SMILES go straight into the networks and blends."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import sklearn_multix
from sklearn_multix import (
    C2AEClassifier,
    ColumnBundleClassifier,
    MultiInstanceCLB,
    MultixClassifier,
    MultixRegressor,
    compare,
)
from sklearn_multix.datasets import MoleculeEncoder, TextVectorizer
from sklearn_multix.inspection import explain, novelty
from sklearn_multix.metrics import get_scorer
from tests._raw.samples import QUICK, TOPICS, tickets

TEXTS, Y = tickets(120, topics=TOPICS[:3])
NEW, NEW_Y = tickets(40, seed=1, topics=TOPICS[:3])
TABLE = pd.DataFrame({"age": np.arange(120.0) % 7, "note": TEXTS, "shop": list("abc") * 40})
SMILES = [f"{'C' * n}{end}" for n in range(1, 16) for end in ("O", "N", "C(=O)O", "c1ccccc1")]


def linear(**params):
    return MultixClassifier(["linear"], random_state=0, **params)


@pytest.mark.parametrize(
    "model", [linear(), ColumnBundleClassifier(**QUICK), C2AEClassifier(**QUICK)], ids=type
)
def test_texts_are_learned_as_in_a_pipeline(model):
    found = model.set_params(label_features=None).fit(TEXTS, Y).predict_proba(NEW)
    assert model.score(NEW, NEW_Y) > 0.85
    assert not hasattr(model, "n_features_in_")
    pipeline = make_pipeline(TextVectorizer(), model).fit(TEXTS, Y)
    assert_allclose(found, pipeline.predict_proba(NEW), atol=1e-6)


@pytest.mark.parametrize(
    "kind", [tuple, np.array, pd.Series, pl.Series, lambda x: pl.DataFrame([x])]
)
def test_the_container_of_texts_does_not_matter(kind):
    expected = linear().fit(TEXTS, Y).predict_proba(NEW)
    model = linear().fit(kind(TEXTS), Y)
    assert_allclose(model.predict_proba(kind(NEW)), expected)
    assert_allclose(model.predict_proba(NEW), expected)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pd.DataFrame.to_numpy])
def test_a_table_mixes_text_with_numbers_and_categories(kind):
    y = np.column_stack([Y.refund, TABLE.age > 3, TABLE.shop == "b"])
    X = kind(TABLE.mask(np.eye(120, 3, dtype=bool)))
    model = linear().fit(X, y)
    assert model.n_features_in_ == 3
    assert (model.predict(X) == y).mean(axis=0).min() > 0.9
    with pytest.raises(ValueError, match="feature"):
        model.predict(kind(TABLE.iloc[:, :2]))


def test_a_table_without_raw_columns_is_read_as_before():
    assert linear().fit(TABLE[["age", "shop"]], TABLE.age > 3)._model.encoder.raw is None


def test_views_name_the_raw_columns():
    views = {"words": ["note"], "rest": ["age", "shop"]}
    model = ColumnBundleClassifier(views=views, **QUICK).fit(TABLE, Y)
    assert {name: at.tolist() for name, at in model.views_.items()} == {
        "words": [1],
        "rest": [0, 2],
    }
    sizes = np.abs(model.partial_fit(TABLE, Y).view_contributions(TABLE)).mean(axis=(0, 2))
    assert sizes[0] > 2 * sizes[1]
    assert explain(model, TABLE[:1], by="view")[0].names == ["words", "rest"]


@pytest.mark.parametrize("model", [MultiInstanceCLB(**QUICK), linear()], ids=type)
def test_bags_of_sentences(model):
    bags = [text.split() for text in TEXTS]
    assert model.fit(bags, Y).score([text.split() for text in NEW], NEW_Y) > 0.7
    (scores,) = model.instance_scores([["help", "invoice", "refund", "today"]])
    assert scores[:, 0].argmax() == 2


def test_a_dict_chooses_a_columns_steps_and_is_searchable():
    model = linear(encoder={"note": TextVectorizer(char_ngrams=None)})
    grid = {"encoder__note__word_ngrams": [(3, 3), (1, 1)]}
    search = GridSearchCV(model, grid, scoring=get_scorer("f1_micro"), cv=2).fit(TABLE, Y)
    assert search.best_params_ == {"encoder__note__word_ngrams": (1, 1)}
    assert model.get_params()["encoder__note__word_ngrams"] == (1, 2)


def test_words_explain_a_prediction_and_strange_text_is_novel():
    model = linear().fit(TABLE, Y)
    row = TABLE[:1].assign(note="please refund my thing")
    assert explain(model, row)[0].top("refund")[0][0] == "note: refund"
    odd = row.assign(note=" ".join(TEXTS))
    assert novelty(model, pd.concat([TABLE[:1], odd])).is_novel.tolist() == [False, True]
    assert novelty(model, odd, background=TABLE).is_novel.all()


def test_a_model_of_text_saves_exports_and_compares():
    model = linear().fit(TABLE, Y)
    sklearn_multix.save(model, "model.multix")
    sklearn_multix.export_onnx(model, "model.onnx")
    copies = sklearn_multix.load("model.multix"), pickle.loads(pickle.dumps(model))
    for other in (*copies, sklearn_multix.load_onnx("model.onnx")):
        assert_allclose(other.predict_proba(TABLE), model.predict_proba(TABLE), atol=1e-4)
    assert not compare({"blend": linear()}, TABLE, Y, cv=2).failures


@pytest.mark.parametrize(
    ("X", "params", "message"),
    [
        (TABLE, {"encoder": {"title": TextVectorizer()}}, "names 'title', which is no column"),
        (TABLE, {"encoder": "all-MiniLM-L6-v2"}, r"such as TextEncoder\(name\)"),
        (TABLE, {"fine_tune": True}, "there is none"),
        (TABLE, {"encoder": MoleculeEncoder()}, "No column of X holds SMILES"),
        (TEXTS, {"encoder": {"note": TextVectorizer()}}, "must be a table"),
        ([f"photos/{n}.jpg" for n in range(120)], {}, "holds images, which need an encoder"),
        (TABLE.assign(code=[f"T{n}" for n in range(120)]), {}, "mostly distinct"),
        (TABLE.assign(id=range(120)), {}, "row counter or an id"),
        (TABLE.assign(day=pd.Timestamp("2020")), {}, "dates or times"),
    ],
)
def test_bad_input_names_the_cause(X, params, message):
    with pytest.raises(ValueError, match=message):
        linear(**params).fit(X, Y)


def test_molecules_get_rdkits_descriptors_and_counts():
    pytest.importorskip("rdkit")
    encoder = MoleculeEncoder().fit([])
    with pytest.warns(UserWarning, match="1 of the molecules.*'C1CC' at position 2"):
        found = encoder.transform(["CCO", None, "C1CC"])
    ethanol = dict(zip(encoder.get_feature_names_out(), np.sinh(found[0]), strict=True))
    assert ethanol["MolWt"] == pytest.approx(46.069, abs=1e-3)
    assert ethanol["HeavyAtomCount"] == pytest.approx(3)
    # Three atoms, and the three neighbourhoods of radius one.
    assert sum(v for name, v in ethanol.items() if name[:7] == "morgan_") == pytest.approx(6)
    assert np.isnan(found[1:]).all()


@pytest.mark.parametrize("kind", [list, lambda x: pd.DataFrame({"structure": x})])
def test_smiles_need_no_option(kind):
    pytest.importorskip("rdkit")
    n_carbons = np.array([text.lower().count("c") for text in SMILES])
    model = MultixRegressor(["linear"], random_state=0).fit(kind(SMILES[4:]), n_carbons[4:])
    assert_array_equal(model.predict(kind(["OCCCCCC", "NCCCCCCC"])).round(), [6, 7])
    assert "MolWt" in explain(model, kind(["CCO"]), max_evals=1)[0].names
