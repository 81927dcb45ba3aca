"""``predict`` and ``evaluate``."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import sklearn_multix
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.files import FileModel, _predict
from sklearn_multix.model_selection import TunedLabelThresholds

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(60, 3)).round(3), columns=list("uvw"))
Y = (X.to_numpy() + RNG.normal(size=(60, 3)) > 0).astype(int)
NAMES = np.array(["=billing", "bug", "delivery"])


def table(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


def scores(text):
    rows = (line.split() for line in text.split("\n\n")[0].splitlines()[1:])
    return {name: [*map(float, values)] for name, *values in rows}


def tags(labels, mark, names=NAMES):
    return [mark.join(names[row == 1]) for row in labels]


@pytest.fixture
def model(run):
    X.assign(topics=tags(Y, ";")).to_csv("a.csv", index=False)
    run("fit a.csv --labels topics --tag-separator ; --blank absent --model br -o m")
    return sklearn_multix.load("m")


def test_tags_are_joined_as_in_training_and_stay_text(run, model):
    expected = tags(model.predict(X), ";")
    assert "" in expected
    found = table(run("predict m a.csv --tags"))
    assert found["topics"].tolist() == [f"'{t}" if t[:1] == "=" else t for t in expected]
    assert "bug delivery" in run("predict m a.csv --tags --tag-separator ' '")
    assert "holds 'g'" in run("predict m a.csv --tags --tag-separator g", 1)


def test_tags_of_label_columns_and_of_classes(run):
    X.assign(a=Y[:, 0], b=Y[:, 1]).to_csv("a.csv", index=False)
    run("fit a.csv --labels a,b --model br -o m")
    expected = tags(sklearn_multix.load("m").predict(X), "|", np.array(["a", "b"]))
    assert table(run("predict m a.csv --tags --keep u"))["tags"].tolist() == expected
    run("fit a.csv --labels a --model br -o m")
    assert run("predict m a.csv --tags") == run("predict m a.csv")


def test_a_threshold_at_predict_time(run, model):
    assert_array_equal(table(run("predict m a.csv --threshold 0.2")), model.predict_proba(X) > 0.2)
    for flags, message in [
        ("2", "from 0 to 1"),
        ("best", "f1_micro"),
        ("f1_macro", "Fit it again with --threshold f1_macro"),
        ("0.2 --proba", "Leave out --proba"),
    ]:
        assert message in run(f"predict m a.csv --threshold {flags}", 1)
    line = "fit a.csv --labels topics --tag-separator ; --blank absent --model br --threshold"
    run(f"{line} f1_micro -o micro")
    run(f"{line} f1_macro -o macro")
    assert run("predict micro a.csv --threshold f1_macro") == run("predict macro a.csv")
    assert run("predict micro a.csv") != run("predict macro a.csv")


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (OneVsRestClassifier(LogisticRegression()), Y),
        (TunedLabelThresholds(BinaryRelevance(), cv=2), Y),
        (BinaryRelevance(), Y),
        (LogisticRegression(), Y[:, 0]),
        (BinaryRelevance(), Y[:, 0] == 1),
    ],
)
@pytest.mark.parametrize("named", [True, False])
def test_models_from_python_take_a_threshold_and_are_scored(run, estimator, y, named):
    data = X if named else X.to_numpy()
    sklearn_multix.save(estimator.fit(data, y), "m")
    X.to_csv("new.csv", index=False)
    expected = estimator.predict_proba(data)[:, 1 if y.ndim == 1 else slice(None)] > 0.3
    assert_array_equal(table(run("predict m new.csv --threshold 0.3")).squeeze(), expected)
    X.join(pd.DataFrame(y * 1).add_prefix("y")).to_csv("a.csv", index=False)
    labels = "y" if y.ndim == 2 else "y0"
    found = scores(run(f"evaluate m a.csv --labels {labels} --threshold 0.3"))
    assert_allclose(found["f1_macro"], metrics.f1_score(y, expected, average="macro"), atol=1e-4)
    assert "--labels" in run("evaluate m new.csv", 1)


def test_a_model_from_python_may_hide_its_categories(run):
    frame = X.assign(kind=np.where(Y[:, 0], "p", "q"))
    step = make_column_transformer((make_pipeline(OneHotEncoder()), ["kind"]))
    sklearn_multix.save(make_pipeline(step, LogisticRegression()).fit(frame, Y[:, 0]), "m")
    frame.rename(columns=str.upper).to_csv("a.csv", index=False)
    assert_array_equal(table(run("predict m a.csv"))["label"], Y[:, 0])


def test_evaluate_aligns_tags_by_name(run, model):
    truth = Y * [0, 1, 1]
    X.assign(topics=[f"outage;{t}" for t in tags(truth, ";")]).to_csv("b.csv", index=False)
    out = run("evaluate m b.csv --scoring f1_micro,neg_log_loss --per-label")
    assert "'outage'" in run.err
    predicted, probabilities = model.predict(X), model.predict_proba(X)
    assert scores(out) == {
        "f1_micro": [round(metrics.f1_score(truth, predicted, average="micro"), 4)],
        "neg_log_loss": [round(-metrics.log_loss(truth.ravel(), probabilities.ravel()), 4)],
    }
    bug = next(line for line in out.splitlines() if line.startswith("bug")).split()
    assert float(bug[3]) == round(metrics.f1_score(truth[:, 1], predicted[:, 1]), 4)
    assert "no scorer" in run("evaluate m b.csv --scoring f2", 1)


def test_evaluate_leaves_unknown_cells_out(run):
    X.assign(a=Y[:, 0], b=Y[:, 1]).to_csv("a.csv", index=False)
    X.assign(b=[*Y[:40, 1], *[""] * 20]).to_csv("b.csv", index=False)
    run("fit a.csv --labels a,b --model br -o m")
    right = sklearn_multix.load("m").predict(X)[:40, 1] == Y[:40, 1]
    assert scores(run("evaluate m b.csv"))["neg_hamming_loss"] == [round(right.mean() - 1, 4)]
    assert "lacks the labels 'a'" in run.err


@pytest.mark.parametrize("classes", [["x", "y", "z"], [-1, 1, 2], [0, 1, 1]])
def test_evaluate_classes_with_blanks_and_a_new_one(run, classes):
    y = np.array(classes)[X.to_numpy().argmax(axis=1)]
    X.assign(team=y).to_csv("a.csv", index=False)
    run("fit a.csv --labels team --model br -o m")
    right = sklearn_multix.load("m").predict(X) == y
    X.assign(team=["", "", *y[2:]]).to_csv("b.csv", index=False)
    assert scores(run("evaluate m b.csv"))["accuracy"] == [round(right[2:].mean(), 4)]
    X.assign(team=["new", *y[1:]]).to_csv("b.csv", index=False)
    out = run("evaluate m b.csv --per-label")
    assert scores(out)["accuracy"] == [round(right[1:].sum() / 60, 4)]
    assert "'new'" in run.err and " new " in out


def test_evaluate_several_outputs(run):
    p, q = np.array(list("abc"))[Y[:, :2].sum(axis=1)], np.where(Y[:, 2], "hi", "lo")
    X.assign(p=p, q=q).to_csv("a.csv", index=False)
    flags = "--target-type multiclass-multioutput --model clb --set max_epochs=2 --set n_members=1"
    run(f"fit a.csv --labels p,q {flags} -o m")
    X.assign(q=["", *q[1:]], p=p).to_csv("b.csv", index=False)
    predicted = sklearn_multix.load("m").predict(X)
    expected = [(predicted[:, 0] == p).mean(), (predicted[1:, 1] == q[1:]).mean()]
    assert_allclose(scores(run("evaluate m b.csv --per-label"))["accuracy"], expected, atol=1e-4)
    assert "Leave out --tags" in run("predict m b.csv --tags", 1)


@pytest.mark.parametrize(
    ("name", "train", "test"),
    [
        ("a.svm", "0 1:1\n1 2:1\n2 3:1\n0,1 1:1 2:1\n", "0 1:1\n1 2:1\n"),
        ("a.txt", "__label__a aa\n__label__b bb\n__label__a __label__b aa bb\n", "__label__b bb\n"),
    ],
)
def test_evaluate_a_file_with_fewer_labels(run, name, train, test):
    Path(name).write_text(train * 9)
    run(f"fit {name} --model br -o m")
    Path(name).write_text(test)
    assert scores(run(f"evaluate m {name}"))["f1_micro"] == [1]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_chunks_give_the_same_output(run, monkeypatch, suffix):
    # Alone, the last chunks would read as numbers, or as nothing.
    frame = X.assign(key=["p", "q"] * 20 + ["1"] * 20, note=["a b c d e f"] * 40 + [None] * 20)
    frame = frame.assign(id=[f"{row:03}" for row in range(60)], a=Y[:, 0], b=Y[:, 1])
    frame.to_csv("a.csv", index=False)
    frame.to_json("a.jsonl", orient="records", lines=True)
    frame.to_parquet("a.parquet", row_group_size=25)
    run("fit a.csv --labels a,b --drop id --model br -o m")
    lines = [f"predict m a.{suffix} --keep id {flag}" for flag in ("", "--tags", "--proba")]
    whole, sizes, predict = [*map(run, lines)], [], FileModel.predict
    monkeypatch.setattr(_predict, "_CHUNK_ROWS", 7)
    monkeypatch.setattr(FileModel, "predict", lambda m, X: sizes.append(len(X)) or predict(m, X))
    assert [*map(run, lines[:2])] == whole[:2] and max(sizes) == 7
    assert_allclose(table(run(lines[2])), table(whole[2]), rtol=1e-12)


def test_a_fault_in_a_late_chunk_keeps_the_old_output(run, model, monkeypatch, tmp_path):
    monkeypatch.setattr(_predict, "_CHUNK_ROWS", 7)
    X.assign(w=[*X["w"][:-1], "high"]).to_csv("a.csv", index=False)
    Path("out.csv").write_text("old")
    assert "line 61" in run("predict m a.csv -o out.csv", 1)
    assert Path("out.csv").read_text() == "old" and len([*tmp_path.iterdir()]) == 3
