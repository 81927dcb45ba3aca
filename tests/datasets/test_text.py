import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import sklearn_multix
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.comparison import default_estimators
from sklearn_multix.datasets import ColumnSelector, TextVectorizer, make_preprocessor

RNG = np.random.default_rng(0)
WORDS = ["".join(RNG.choice(list("abcdeF!"), size)) for size in RNG.integers(1, 9, 150)]
TEXTS = [" ".join(RNG.choice(WORDS, size)) for size in RNG.integers(0, 12, 80)]


def terms(texts, **params):
    names = TextVectorizer(**params).fit(texts).get_feature_names_out()
    return [name.partition(":")[2] for name in names]


@pytest.mark.parametrize(
    ("words", "chars", "lowercase"), [((1, 2), (2, 5), True), ((2, 3), (4, 6), False)]
)
def test_it_is_two_of_scikit_learns_vectorisers(words, chars, lowercase, monkeypatch):
    monkeypatch.setattr("sklearn_multix.datasets._text._BATCH", 30)
    shared = {"sublinear_tf": True, "lowercase": lowercase}
    oracles = [
        TfidfVectorizer(token_pattern=r"\w+", ngram_range=words, min_df=2, **shared),
        TfidfVectorizer(analyzer="char_wb", ngram_range=chars, min_df=3, **shared),
    ]
    ours, new = TextVectorizer(word_ngrams=words, char_ngrams=chars, lowercase=lowercase), ["zz ab"]
    found = ours.fit_transform(TEXTS)
    assert found.dtype == np.float32 and found.format == "csr"
    expected = sparse.hstack([oracle.fit_transform(TEXTS) for oracle in oracles])
    assert_allclose(found.toarray(), expected.toarray(), atol=1e-6)
    assert_array_equal(ours.transform(TEXTS).toarray(), found.toarray())
    expected = sparse.hstack([oracle.transform(new) for oracle in oracles])
    assert_allclose(ours.transform(new).toarray(), expected.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा"]),
        ("Cafe\u0301 \uff21\uff22", ["café", "ab"]),
        ("می\u200cروم", ["می\u200cروم"]),
        ("app闪退了", ["app", "闪", "退", "了"]),
        ("ok \u2764\ufe0f", ["ok"]),
    ],
)
def test_words_in_any_script(text, words):
    assert terms([text], word_ngrams=(1, 1), char_ngrams=None) == sorted(words)


def test_emoji_and_punctuation_are_characters():
    assert {" 😀", "?!"} <= set(terms(["so 😀", "what?!"]))


@pytest.mark.parametrize("texts", [["a"], ["", " "], [None, np.nan], ["!", "?"], ["x", None]])
def test_tiny_and_blank_corpora(texts):
    vectorizer = TextVectorizer()
    width = vectorizer.fit_transform(texts).shape[1]
    assert width == len(vectorizer.get_feature_names_out()) > 0
    for new in (["new text", ""], [None, None]):
        assert vectorizer.transform(new).shape == (2, width)


def test_a_count_that_nothing_reaches_is_named():
    with pytest.warns(UserWarning, match="min_count"):
        assert TextVectorizer(min_count=99).fit_transform(TEXTS).nnz == 0


@pytest.mark.parametrize("container", [list, tuple, pd.Series, pl.Series, np.array, pd.DataFrame])
def test_a_missing_text_is_an_empty_one(container):
    vectorizer = TextVectorizer().fit(TEXTS)
    found = vectorizer.transform(container([None, TEXTS[0]]))
    assert_array_equal(found.toarray(), vectorizer.transform(["", TEXTS[0]]).toarray())


def test_the_cap_keeps_the_most_common_of_each_block():
    texts = ["a b c", "a b", "a"]
    assert terms(texts, max_features=2, char_ngrams=(3, 3)) == ["a", " a "]
    assert len(terms(texts, max_features=7, char_ngrams=(3, 3))) == 7
    assert terms(TEXTS, max_features=41) == terms(TEXTS[::-1], max_features=41)
    table = pd.DataFrame({"title": TEXTS, "body": TEXTS[::-1]})
    assert make_preprocessor(table, max_features=40).fit_transform(table).shape == (80, 40)


@pytest.mark.parametrize(
    ("params", "X", "message"),
    [
        ({"word_ngrams": (2, 1)}, TEXTS, "range such as"),
        ({"char_ngrams": (1, 2, 3)}, TEXTS, "range such as"),
        ({"word_ngrams": None, "char_ngrams": None}, TEXTS, "Keep one"),
        ({"min_count": 0}, TEXTS, "min_count"),
        ({}, "one text", "Put it in a list"),
        ({}, np.array([["a", "b"]]), "one column"),
    ],
)
def test_bad_input(params, X, message):
    with pytest.raises(ValueError, match=message):
        TextVectorizer(**params).fit(X)


def test_a_saved_vocabulary_is_not_a_node_a_term(tmp_path):
    texts, Y = [None, *TEXTS[1:]], RNG.integers(2, size=(80, 2))
    assert isinstance(default_estimators(texts, Y)["BR"][0], TextVectorizer)
    model = make_pipeline(make_preprocessor(texts, min_count=1), BinaryRelevance()).fit(texts, Y)
    sklearn_multix.save(model, tmp_path / "m")
    again = sklearn_multix.load(tmp_path / "m")
    assert_array_equal(again.predict_proba(texts), model.predict_proba(texts))
    with zipfile.ZipFile(tmp_path / "m") as archive:
        nodes = archive.read("schema.json").count(b"__loader__")
    assert nodes < len(model[0].get_feature_names_out()) / 2


def test_the_selector_reads_cells_as_the_readers_do():
    selector = ColumnSelector(["x", "key", "note"], text=["note"], categories=["key"])
    cells = {"NOTE": [7, None], "other": [[1], {}], "key": [1.0, np.nan], "x": ["2.5", pd.NA]}
    found = selector.fit_transform(pd.DataFrame(cells, index=[5, 3]))
    assert list(found) == ["x", "key", "note"]
    assert_array_equal(found["x"], [2.5, np.nan])
    assert found[["key", "note"]].to_numpy().tolist() == [["1", "7"], ["", ""]]
    assert selector.transform([[2.5, 1, "7"], [None, None, None]]).equals(found)
    for X, message in [
        (found.drop(columns="key"), "no column 'key'"),
        (found.assign(x="fast"), "row 0: The column 'x' holds words"),
        (["a text"], "Pass a DataFrame with 'x', 'key', 'note'"),
        ([], "no rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            selector.transform(X)
