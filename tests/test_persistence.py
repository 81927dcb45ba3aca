import io
import json
import pickle
import re
import stat
import sys
import zipfile

import joblib
import numpy as np
import pytest
import torch
from numpy.testing import assert_equal
from scipy.sparse import csr_array
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skorch.callbacks import Callback

from sklearn_multix import load, save
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.metrics import get_scorer
from sklearn_multix.model_selection import RepeatedMultilabelStratifiedKFold
from tests.saved_models.models import NAMES, X, Y, fitted, responses, small

skops = pytest.importorskip("skops.io")


class Quiet(Callback):
    pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.multix"


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.multix"
    save(small("br").fit(X, Y), path)
    return path.read_bytes()


def rewritten(content, member, change):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return buffer.getvalue()


@pytest.mark.parametrize("name", [name for name in NAMES if "command_line" not in name])
def test_predictions_are_identical_after_loading(name, path):
    model, data = fitted(name)
    expected = responses(model, data)
    save(model, path)
    joblib.dump(model, path.with_suffix(".joblib"))
    copies = load(path), joblib.load(path.with_suffix(".joblib")), pickle.loads(pickle.dumps(model))
    for copy in (*copies, model):
        assert type(copy) is type(model)
        assert_equal(responses(copy, data), expected)


@pytest.mark.parametrize("scoring", [None, "accuracy", get_scorer("f1_macro", top_k=1)])
def test_a_loaded_search_scores_and_refits(path, scoring):
    cv = RepeatedMultilabelStratifiedKFold(n_splits=2, n_repeats=1, random_state=0)
    grid = {"estimator": [None, LogisticRegression(C=0.1)]}
    search = GridSearchCV(small("br"), grid, scoring=scoring, cv=cv).fit(X, Y == 1)
    save(search, path)
    loaded = load(path)
    assert loaded.score(X, Y == 1) == search.score(X, Y == 1)
    assert_equal(loaded.cv_results_["mean_test_score"], search.cv_results_["mean_test_score"])
    assert loaded.fit(X, Y == 1).best_score_ == search.best_score_


def test_a_network_with_classes_in_a_search(path):
    y = np.array(["cat", "dog", "eel"] * 8, dtype=object)
    model = make_pipeline(SelectKBest(k=2), small("clb", random_state=np.random.RandomState(0)))
    search = GridSearchCV(model, {"selectkbest__k": [2]}, cv=KFold(2)).fit(X, y)
    save(search, path)
    assert_equal(responses(load(path), X), responses(search, X))


@pytest.mark.parametrize(
    ("make", "data"),
    [
        (lambda: small("MLkNN"), csr_array(X)),
        (lambda: small("clb", device=torch.device("cpu")), X),
        (lambda: GridSearchCV(small("br"), {"threshold": [0.4]}, cv=list(KFold(2).split(X))), X),
    ],
)
def test_sparse_arrays_devices_and_listed_folds_need_no_trust(path, make, data):
    model = make().fit(data, Y)
    save(model, path)
    assert_equal(responses(load(path), data), responses(model, data))


def test_saving_leaves_the_model_as_it_was(path):
    model, _ = fitted("views_of_columns")
    before = joblib.hash(model)
    save(model, path)
    assert joblib.hash(model) == before


@pytest.mark.parametrize(
    ("make", "trusted"),
    [
        (lambda: small("br", estimator=ExtraTreesClassifier(2)), "sklearn.tree._tree.Tree"),
        (lambda: small("clb", callbacks=[Quiet()]), Quiet),
    ],
)
def test_other_types_need_trust_at_both_ends(path, make, trusted):
    model = make().fit(X, Y)
    with pytest.raises(ValueError, match=r"trusted=\['.*(Tree|Quiet)'\] to both save and load"):
        save(model, path)
    assert not path.exists()
    save(model, path, trusted=[trusted])
    with pytest.raises(ValueError, match="not trusted"):
        load(path)
    assert_equal(load(path, trusted=[trusted]).predict_proba(X), model.predict_proba(X))


def test_what_cannot_be_loaded_is_refused_and_the_old_file_kept(path, content):
    def local(X):
        return X

    path.write_bytes(content)
    with pytest.raises(ValueError, match="lambda"):
        save(FunctionTransformer(lambda X: X), path)
    with pytest.raises(ValueError, match="would not load again"):
        save(FunctionTransformer(local), path, trusted=[local])
    with pytest.raises(TypeError, match=r"\(model, path\)"):
        save(path, small("br"))
    assert path.read_bytes() == content and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    "name",
    [
        "this.s",
        "sklearn_multix._persistence.load",
        "sklearn_multix.baselines._per_label.np",
        "sklearn_multix.metrics._scorers.BinaryRelevance",
        "sklearn_multix.model_selection._predict.cross_val_predict",
    ],
)
def test_names_outside_the_allow_list_are_refused_without_import(path, content, name):
    module, _, attribute = name.rpartition(".")

    def rename(schema):
        return json.dumps({**json.loads(schema), "__module__": module, "__class__": attribute})

    path.write_bytes(rewritten(content, "schema.json", rename))
    with pytest.raises(ValueError, match=f"not trusted.*{attribute}"):
        load(path)
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[:-30], "truncated"),
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda content: b"", "truncated"),
        (lambda content: content[:100] + bytes(40) + content[140:], "damaged"),
        (lambda content: pickle.dumps([1]), "not a model.*joblib.load"),
        (lambda content: skops.dumps([1]), "not a model"),
        (
            lambda content: rewritten(content, "sklearn_multix.json", lambda _: '{"format": 99}'),
            "format 99, from a newer release",
        ),
    ],
)
def test_bad_files_say_what_they_are(path, content, change, message):
    path.write_bytes(change(content))
    with pytest.raises(ValueError, match=f"model.multix .*{message}"):
        load(path)


def test_a_file_names_our_classes_by_their_public_paths(path):
    save(fitted("text_search")[0], path)
    with zipfile.ZipFile(path) as archive:
        modules = set(re.findall(r"sklearn_multix[\w.]*", archive.read("schema.json").decode()))
    assert modules == {
        f"sklearn_multix.{name}" for name in ("baselines", "metrics", "model_selection")
    }


def test_saving_keeps_permissions_and_symlinks_and_respects_read_only(path):
    model, link = small("br").fit(X, Y), path.with_name("latest")
    path.touch(mode=0o600)
    link.symlink_to(path)
    save(model, link)
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        save(small("MLkNN").fit(X, Y), link)
    assert type(load(path)) is type(model) and set(path.parent.iterdir()) == {link, path}


def test_an_archive_that_would_swell_is_refused_but_a_model_of_zeros_is_not(path, content):
    path.write_bytes(content)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros.npy", bytes(2**25))
    with pytest.raises(ValueError, match="would expand to 34 MB"):
        load(path)
    model = small("br").fit(X, Y)
    model.zeros_ = np.zeros(2**23)
    save(model, path)
    assert load(path).zeros_.shape == (2**23,)


@pytest.mark.parametrize("trusted", [[], [str.split]])
def test_methods_of_str_need_no_trust(tmp_path, trusted):
    texts, Y = ["C++ f#", "f#", "C++", "c"] * 3, [[1, 1], [0, 1], [1, 0], [0, 0]] * 3
    words = CountVectorizer(preprocessor=str.upper, tokenizer=str.split, token_pattern=None)
    model = make_pipeline(words, BinaryRelevance()).fit(texts, Y)
    save(model, tmp_path / "m", trusted=trusted)
    loaded = load(tmp_path / "m")
    assert_equal(loaded.predict_proba(texts), model.predict_proba(texts))

    loaded[0].tokenizer.name = "format"
    with pytest.raises(ValueError, match="damaged"):
        loaded.predict(texts)
