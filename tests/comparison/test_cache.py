import functools
import json
import os
import subprocess
import sys
import threading
from types import ModuleType

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_multilabel_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import KFold
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_multix import compare
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.comparison import _cache
from sklearn_multix.comparison._cache import digest

X, Y = make_multilabel_classification(40, 6, n_classes=2, random_state=0)

LIBRARY = """
import os
from sklearn.neighbors import KNeighborsClassifier

__version__ = "1.0"

class Loud(KNeighborsClassifier):
    def fit(self, X, y):
        if len(os.listdir("cache")) == int(os.environ["DIE_AFTER"]):
            os._exit(9)
        print("fit", flush=True)
        return super().fit(X, y)
"""
SCRIPT = """
from sklearn.datasets import make_multilabel_classification
from sklearn_multix import compare
from library import Loud

X, Y = make_multilabel_classification(40, 6, n_classes=2, random_state=0)
print(compare(Loud(), X, Y, cv=5, threshold=0.5, cache="cache").scores.f1_micro.notna().sum())
"""


def model(function=None, alpha=1.0):
    return make_pipeline(FunctionTransformer(function), BinaryRelevance(BernoulliNB(alpha=alpha)))


def test_a_killed_run_resumes_in_a_new_process(tmp_path):
    (tmp_path / "library.py").write_text(LIBRARY)

    def run(die_after):
        environment = os.environ | {"DIE_AFTER": str(die_after)}
        command = [sys.executable, "-c", SCRIPT]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    killed, resumed = run(2), run(-1)
    assert (killed.returncode, killed.stdout.split()) == (9, ["fit"] * 2), killed.stderr
    assert resumed.stdout.split() == ["fit"] * 3 + ["5"], resumed.stderr


def test_only_an_identical_run_is_reused(tmp_path):
    arguments = {"estimators": model(), "X": X, "Y": Y, "cv": KFold(2), "scoring": "f1_micro"}

    def fit_times(**changes):
        return set(compare(**arguments | changes, cache=tmp_path).scores.fit_time)

    seen = fit_times()
    assert fit_times(estimators={"renamed": model().fit(X, Y)}, X=X.copy()) == seen
    nudged, hidden = X.copy(), Y.copy()
    nudged[0, 0] += 1e-9
    hidden[-1, -1] = -1
    for changes in (
        {"X": nudged},
        {"Y": hidden},
        {"estimators": model(alpha=2.0)},
        {"estimators": model(np.sqrt)},
        {"estimators": model(np.log1p)},
        {"cv": KFold(2, shuffle=True, random_state=0)},
        {"scoring": {"f1_micro": "f1_macro"}},
        {"threshold": 0.4},
        {"sample_weight": np.arange(40)},
    ):
        times = fit_times(**changes)
        assert not times & seen, changes
        seen |= times


def unversioned(X):
    return X


@functools.cache
def wrapped():
    return X


class Unversioned(BernoulliNB):
    pass


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (model(lambda X: X), "edit to <lambda>"),
        (model(unversioned), "edit to unversioned"),
        (model(functools.partial(unversioned)), "edit to unversioned"),
        (model().set_params(functiontransformer__inv_kw_args={"f": wrapped}), "edit to wrapped"),
        (BinaryRelevance(Unversioned()), "edit to Unversioned"),
        (model(functools.partial(np.add, 0)), None),
    ],
)
def test_code_that_could_be_edited_runs_uncached(tmp_path, estimator, cause, recwarn):
    result = compare({"plain": model(), "own": estimator}, X, Y, cv=2, cache=tmp_path)
    said = [str(warning.message) for warning in recwarn if "not cached" in str(warning.message)]
    assert [cause in message for message in said] == ([True] if cause else [])
    assert not result.failures and len(list(tmp_path.iterdir())) == (2 if cause else 4)


def test_one_lambda_never_gets_anothers_score(tmp_path):
    for value in (0.25, 0.75):
        with pytest.warns(UserWarning, match="not cached"):
            result = compare(model(), X, Y, cv=2, cache=tmp_path, scoring=lambda *_, v=value: v)
        assert result.scores["<lambda>"].tolist() == [value, value]


def test_data_that_cannot_be_pickled_runs_uncached(tmp_path):
    locked = np.column_stack([X, [threading.Lock()] * 40])
    first_six = functools.partial(np.delete, obj=6, axis=1)
    with pytest.warns(UserWarning, match="not cached.*lock"):
        result = compare(model(first_six), locked, Y, cv=2, cache=tmp_path)
    assert not result.failures and not list(tmp_path.iterdir())


def test_a_new_version_of_a_library_is_computed_again(tmp_path, monkeypatch):
    library = ModuleType("library")
    exec("def same(X): return X", vars(library))
    monkeypatch.setitem(sys.modules, "library", library)
    for library.__version__, n_entries in [("1", 2), ("1", 2), ("2", 4)]:
        compare(model(library.same), X, Y, cv=2, cache=tmp_path)
        assert len(list(tmp_path.iterdir())) == n_entries


def changed(**fields):
    def damage(text, other):
        entry = json.loads(text)
        entry["outcome"] |= fields
        return json.dumps(entry)

    return damage


DAMAGE = {
    "empty": lambda text, other: "",
    "truncated": lambda text, other: text[:50],
    "not text": lambda text, other: "\xff\xfe\x00",
    "no keys": lambda text, other: "{}",
    "a list": lambda text, other: "[1]",
    "a number": lambda text, other: "1",
    "too deep": lambda text, other: "[" * 100_000,
    "wrong key": lambda text, other: text.replace("f1_micro", "f2_micro"),
    "wrong type": changed(scores=[]),
    "wrong value": changed(fit_time=1.5),
    "another entry": lambda text, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_file_is_computed_again(tmp_path, damage):
    first = compare(model(), X, Y, cv=2, cache=tmp_path).scores
    path, other = tmp_path.iterdir()
    path.write_text(damage(path.read_text(), other.read_text()), encoding="latin-1")
    second = compare(model(), X, Y, cv=2, cache=tmp_path).scores
    assert first.f1_micro.equals(second.f1_micro) and sum(first.fit_time == second.fit_time) == 1
    assert compare(model(), X, Y, cv=2, cache=tmp_path).scores.equals(second)


def test_failures_are_not_kept(tmp_path):
    with pytest.warns(FitFailedWarning):
        compare({"good": model(), "bad": model(alpha=-1)}, X, Y, cv=2, cache=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


def test_using_a_sparse_matrix_does_not_change_its_digest():
    matrix = sparse.csr_array(X)[np.arange(10)]
    before = digest(matrix)
    assert matrix.has_canonical_format and digest(matrix) == before != digest(2 * matrix)


def test_entries_of_another_layout_are_not_read(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(_cache, "_LAYOUT", 2)
        compare(model(), X, Y, cv=2, cache=tmp_path)
    first, again = (compare(model(), X, Y, cv=2, cache=tmp_path) for _ in range(2))
    assert len(list(tmp_path.iterdir())) == 4 and again.per_label().equals(first.per_label())


@pytest.mark.skipif(os.name != "posix", reason="File modes are POSIX's.")
def test_only_the_owner_can_read_the_cache(tmp_path):
    compare(model(), X, Y, cv=2, cache=(folder := tmp_path / "cache"))
    assert [path.stat().st_mode & 0o077 for path in [folder, *folder.iterdir()]] == [0, 0, 0]
