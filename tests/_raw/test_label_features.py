"""The labels' names, descriptions and features as evidence."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score

import sklearn_multix
from sklearn_multix import ColumnBundleClassifier, MultixClassifier, update
from sklearn_multix._learners.label_features import WithLabelFeatures
from sklearn_multix.cli import main
from sklearn_multix.datasets import TextVectorizer
from tests._raw.samples import QUICK, tickets

TOPICS = [f"{a}{b}" for a in ("ka", "mi", "to", "su", "ve") for b in ("lon", "rex", "dup", "fiz")]
TOPICS += ["printer", "voucher"]
TEXTS, Y = tickets(36, 0, TOPICS)
NEW, NEW_Y = tickets(150, 1, TOPICS)
CODES = [f"tag_{n}" for n in range(len(TOPICS))]
pytestmark = pytest.mark.filterwarnings("ignore:.*(never observed|no better than)")


def blend(**params):
    return MultixClassifier(["kernel"], random_state=0, **params)


def f1(model, y=Y):
    return f1_score(NEW_Y, model.fit(TEXTS, y).predict(NEW), average="micro")


def test_names_lift_a_blend_and_a_network():
    for model in blend(), ColumnBundleClassifier(**QUICK | {"n_members": 5}):
        assert f1(model) > max(0.9, f1(model.set_params(label_features=None)) + 0.1)


def test_a_network_learns_a_lone_label_that_has_a_name():
    model = ColumnBundleClassifier(**QUICK).fit(NEW[:100], NEW_Y[:100][["printer"]])
    assert roc_auc_score(NEW_Y["printer"][100:], model.predict_proba(NEW[100:])[:, -1]) > 0.9


def test_a_match_is_the_cosine_of_the_n_grams():
    model = blend().fit(TEXTS, Y)
    words, covered, *_ = model._model.predictor.features.matches
    oracle = TextVectorizer(char_ngrams=None)
    oracle.fit_transform(TEXTS, phrases=TOPICS)
    inputs = model._model.encoder.transform(NEW)
    expected = (oracle.transform(NEW) @ oracle.transform(TOPICS).T).toarray()
    assert_allclose(words.scores(inputs), expected, atol=1e-6)
    assert_allclose(covered.scores(inputs), NEW_Y, atol=1e-6)


def test_names_that_mean_nothing_cost_nothing_and_descriptions_replace_them():
    coded = Y.set_axis(CODES, axis=1)
    model = blend().fit(TEXTS, coded)
    assert not isinstance(model._model.predictor, WithLabelFeatures)
    assert f1(model, coded) == pytest.approx(f1(blend(label_features=None)), abs=0.02)
    described = {code: f"about a {topic}" for code, topic in zip(CODES, TOPICS, strict=True)}
    assert f1(blend(label_features=described), coded) > 0.9


def test_the_names_of_classes_count_too():
    texts, classes = [f"about my {t} {n}" for n in "ab" for t in TOPICS], TOPICS * 2
    model = blend().fit(texts, classes)
    assert isinstance(model._model.predictor, WithLabelFeatures)
    assert_allclose(model.predict_proba(NEW).sum(axis=1), 1)
    assert model.predict(["the printer again"]) == ["printer"]


@pytest.mark.parametrize("cell", [0, np.nan])
def test_a_label_without_an_example_gets_a_usable_probability(cell):
    rows = np.flatnonzero(Y.voucher == 0)
    model = blend().fit(np.array(TEXTS)[rows], Y.iloc[rows].assign(voucher=cell))
    assert f1_score(NEW_Y.voucher, model.predict(NEW)[:, -1]) > 0.9


def test_an_unknown_cell_changes_nothing():
    hidden = Y.mask(np.random.default_rng(0).random(Y.shape) < 0.3)
    expected = blend().fit(TEXTS, hidden).predict_proba(NEW)
    weighted = blend().fit(TEXTS, hidden.fillna(1), sample_weight=hidden.notna().to_numpy() * 1.0)
    assert_allclose(weighted.predict_proba(NEW), expected, atol=1e-6)


def test_update_adds_a_label_by_its_name_or_its_description():
    model = blend().fit(TEXTS, Y[TOPICS[:-2]])
    named = update(model, TEXTS[:1], pd.DataFrame({"printer": [np.nan]}))
    options = {"label_features": {"x9": "voucher"}}
    both = update(named, TEXTS[:1], pd.DataFrame({"x9": [np.nan]}), **options)
    assert f1_score(NEW_Y[TOPICS[-2:]], both.predict(NEW)[:, -2:], average="macro") > 0.9
    assert_allclose(both.predict_proba(NEW)[:, :-2], model.predict_proba(NEW), atol=0.1)
    taught = update(both, NEW[:60], NEW_Y[:60].rename(columns={"voucher": "x9"}))
    assert f1_score(NEW_Y[60:], taught.predict(NEW[60:]), average="macro") > 0.9
    sklearn_multix.save(both, "model.multix")
    assert_array_equal(sklearn_multix.load("model.multix").predict(NEW), both.predict(NEW))
    with pytest.raises(ValueError, match="needs rows that have it"):
        update(blend(label_features=None).fit(TEXTS, Y), TEXTS[:1], pd.DataFrame({"x": [np.nan]}))


def test_an_array_says_which_labels_are_alike():
    rng = np.random.default_rng(0)
    X, traits = rng.normal(size=(400, 3)), rng.normal(size=(30, 3))
    truth = rng.random((400, 30)) < expit(3 * X @ traits.T - 2)
    y = np.where(np.arange(30) < 3, -1, truth)[:200]
    found = blend(label_features=traits).fit(X[:200], y).predict_proba(X[200:])
    assert roc_auc_score(truth[200:, :3], found[:, :3]) > 0.85


def test_like_labels_start_with_like_embeddings():
    X, traits = np.random.default_rng(0).normal(size=(36, 3)), np.repeat(np.eye(11), 2, axis=0)
    still = QUICK | {"max_epochs": 1, "learning_rate": 1e-9, "n_members": 8}
    model = ColumnBundleClassifier(label_features=traits, **still).fit(X, Y)
    alike = np.corrcoef(model.label_embeddings_) - np.eye(22)
    assert_array_equal(alike.argmax(axis=1), np.arange(22) ^ 1)


def test_names_propose_candidates():
    names = [f"{a}{b}" for a in TOPICS for b in ("one", "two", "six")]
    (texts, y), (new, truth) = (tickets(60, seed, names) for seed in (0, 1))

    def found(label_features):
        model = ColumnBundleClassifier(shortlist=8, label_features=label_features, **QUICK)
        return model.fit(texts, y).predict_scores(new).toarray()[truth == 1].astype(bool).mean()

    assert found("auto") > max(0.95, found(None) + 0.2)


def test_it_exports():
    model = MultixClassifier(["linear"], random_state=0).fit(TEXTS, Y.assign(voucher=0))
    assert model._model.predictor.joined is not None
    sklearn_multix.export_onnx(model, "model.onnx")
    served = sklearn_multix.load_onnx("model.onnx")
    assert_allclose(served.predict_proba(NEW), model.predict_proba(NEW), atol=1e-4)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"refunds": "money back"}, r"describes \['refunds'\], but y has no such label"),
        ({"voucher": 3}, "gives each label a string"),
        (["money back"] * 22, "Give descriptions as a dict"),
        (np.eye(5), "has 5 rows so far, but there are 22 labels"),
    ],
)
def test_bad_input_names_the_cause(given, message):
    with pytest.raises(ValueError, match=message):
        blend(label_features=given).fit(TEXTS, Y)


@pytest.mark.parametrize("header", ["label,description\n", ""])
def test_the_command_line_takes_descriptions_even_of_a_tag_that_no_row_has(header):
    rows = np.flatnonzero(Y.voucher == 0)
    tags = ["|".join(np.array(CODES)[row == 1]) for row in Y.to_numpy()]
    pd.DataFrame({"text": TEXTS, "tags": tags}).iloc[rows].to_csv("train.csv", index=False)
    lines = (f'{code},"{topic}, that is"\n' for code, topic in zip(CODES, TOPICS, strict=True))
    Path("labels.csv").write_text(header + "".join(lines))
    line = "fit train.csv --labels tags -o m.multix --label-descriptions labels.csv --blank absent"
    assert main([*shlex.split(line), "--set", "learners=['kernel']"]) == 0
    model = sklearn_multix.load("m.multix")
    (found,) = model.predict(["help with my voucher"])
    assert model[-1].label_names_[found == 1].tolist() == ["tag_21"]


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
def test_names_that_say_nothing_of_balanced_classes_raise_no_warning():
    texts = [f"{what} order {n}" for n in range(20) for what in ("refund", "track")]
    model = MultixClassifier(["linear"], random_state=0).fit(texts, ["billing", "post"] * 20)
    assert model.predict(["refund it"]).tolist() == ["billing"]
