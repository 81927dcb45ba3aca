"""What only Python shows of ``sklearn_multix.files``. The commands in tests/cli cover the rest."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from sklearn_multix import export_onnx, files, load, load_onnx
from sklearn_multix._data.categories import as_codes
from sklearn_multix._io.saving import write_model
from sklearn_multix.baselines import BinaryRelevance
from tests.cli.files import X, Y, tickets

FRAME = X.assign(a=Y[:, 0], b=Y[:, 1])
LINEAR = {"learners": ["linear"]}
TINY = {"max_epochs": 2, "n_members": 1, "hidden_size": 8}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("a.csv", index=False)
    FRAME.assign(u=X["u"] + 0.01, c=Y[:, 2]).to_csv("b.csv", index=False)


def predicted(model, path, **options):
    return pd.concat(map(pd.DataFrame, files.predict_file(model, path, **options)))


def test_any_estimator_is_cloned_and_reads_its_next_file_by_name():
    estimator = OneVsRestClassifier(LogisticRegression())
    files.fit_file("a.csv", estimator, labels=["a", "b"]).save("m")
    assert not hasattr(estimator, "estimators_")
    X.iloc[:, ::-1].rename(columns=str.upper).to_csv("new.csv", sep=";", index=False)
    model, scaled = files.FileModel.load("m"), (X - X.mean()) / X.std(ddof=0)
    found = predicted(model, "new.csv", proba=True)
    assert list(found) == ["a", "b"]
    assert_allclose(found, estimator.fit(scaled, Y[:, :2]).predict_proba(scaled), atol=1e-4)
    expected = metrics.f1_score(Y[:, :2], found > 0.5, average="micro")
    assert files.evaluate_file(model, "a.csv").scores["f1_micro"] == pytest.approx(expected)


def test_a_schema_reads_chunks_with_their_kept_columns():
    schema = files.fit_file("a.csv", "br", labels=["a", "b"]).schema
    chunks = [*schema.read_chunks("b.csv", 50, keep=["c"])]
    assert [len(chunk.data) for chunk in chunks] == [50, 50, 20]
    assert [cell for chunk in chunks for cell in chunk.ids["c"]] == [*map(str, Y[:, 2])]
    assert_array_equal(np.vstack([chunk.target for chunk in chunks]), Y[:, :2])


def test_several_outputs_get_a_score_each():
    kinds = {"a": "binary", "w": "continuous"}
    model = files.fit_file("a.csv", params=TINY, target_type=kinds)
    found, scores = predicted(model, "a.csv"), files.evaluate_file(model, "a.csv").scores
    assert scores["accuracy"] == {"a": pytest.approx((found["a"] == Y[:, 0]).mean()), "w": None}
    assert scores["r2"]["w"] == pytest.approx(metrics.r2_score(X["w"], found["w"]))


def test_later_steps_leave_the_model_as_it_was():
    model = files.fit_file("a.csv", params=TINY, labels=["a", "b"])
    before = predicted(model, "a.csv", proba=True)
    grown = files.update_on_file(model, "b.csv", labels=["c"])
    proven = files.guarantee_on_file(model, "b.csv", {"recall": 0.5})
    further = files.fit_file("b.csv", warm_start=model)
    assert list(predicted(grown, "a.csv")) == ["a", "b", "c"] and proven.guarantee.recall == 0.5
    assert not predicted(further, "a.csv", proba=True).equals(before)
    assert predicted(model, "a.csv", proba=True).equals(before)
    assert further.schema.is_source("b.csv") and not model.schema.is_source("b.csv")


def test_text_options_survive_saving():
    tickets()[:60].to_csv("t.csv", index=False)
    options = {"params": TINY, "text_options": {"word_ngrams": (1, 1), "char_ngrams": None}}
    read = {"labels": "tags", "features": "text", "text": "text", "blank": "absent"}
    files.fit_file("t.csv", **options, **read).save("m")
    further = files.fit_file("t.csv", warm_start=files.FileModel.load("m"), **options)
    assert len(further.estimator.history_) == 4


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("name", ["g.csv", "g.parquet", "g.jsonl"])
def test_a_blank_group_is_found_in_its_row(name, stream):
    frame = FRAME.assign(g=[None if row == 70 else f"p{row // 3}" for row in range(120)])
    frame.to_csv("g.csv", index=False)
    frame.to_parquet("g.parquet")
    frame.to_json("g.jsonl", orient="records", lines=True)
    with pytest.raises(ValueError, match="blank in row 71"):
        files.fit_file(name, params=TINY, labels=["a", "b"], groups="g", stream=stream)


def test_a_name_under_either_of_two_parents_is_refused():
    Path("tree.csv").write_text("Shoes,Men\nShoes,Women\nHats,Men\n")
    options = {"params": LINEAR, "labels": "tags", "hierarchy": "tree.csv"}
    X.assign(tags=np.resize(["Men|Shoes", "Women|Shoes", "Hats"], len(X))).to_csv(
        "t.csv", index=False
    )
    with pytest.raises(ValueError, match="'Shoes' the parents 'Men', 'Women'"):
        files.fit_file("t.csv", **options)
    X.assign(tags=np.resize(["Men|Shoes", "Shoes", "Hats"], len(X))).to_csv("t.csv", index=False)
    assert files.fit_file("t.csv", **options).schema.like["hierarchy"]["Shoes"] == ["Men", "Women"]


def test_a_hierarchy_file_keeps_names_as_they_are_written():
    X.assign(tags=np.where(Y[:, 0], "007|NA", "1.50")).to_csv("t.csv", index=False)
    Path("tree.txt").write_text("007\tfilm, spy\n\nNA\t1.50\n1.50\t\n")
    model = files.fit_file("t.csv", params=LINEAR, labels="tags", hierarchy="tree.txt")
    assert model.schema.like["hierarchy"] == {"007": ["film, spy"], "NA": ["1.50"]}


def test_the_first_form_of_notes_is_converted_on_load(monkeypatch):
    # LIBSVM indices that started at 1, as release 0.1.0 recorded them.
    notes = {"format": "libsvm", "feature_names": None, "feature_range": [1, 4], "options": {}}
    notes |= {"label_names": ["0", "1", "2"], "text": [], "categories": [], "view_widths": []}
    notes |= {"container": "csr", "bags": False, "headerless": False}
    pipeline = make_pipeline(BinaryRelevance()).fit(X.to_numpy(), Y)
    monkeypatch.setattr("sklearn_multix._io.archive.FORMAT", 1)
    write_model(pipeline, "m", (), notes)
    Path("new.svm").write_text("2:5\n")
    model = files.FileModel.load("m")
    assert_allclose(predicted(model, "new.svm", proba=True), pipeline.predict_proba([[0, 5, 0]]))
    assert model.schema.like["options"]["blank"] == "unknown"


@pytest.mark.filterwarnings("ignore:.*(holds dates|no better than)")
@pytest.mark.parametrize("n_days", [12, 200])
def test_a_date_is_one_category_in_any_container(n_days):
    days = np.random.default_rng(0).integers(n_days, size=200)
    table = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(days, "D"), "y": days % 2})
    table.to_csv("a.csv", index=False)
    table.to_parquet("a.parquet")
    found = []
    for path in "a.csv", "a.parquet":
        files.fit_file(path, labels="y", params=LINEAR).save("m.multix")
        export_onnx(model := load("m.multix"), "m.onnx")
        for rows in table, pd.read_csv("a.csv"):
            found += [m.predict_proba(rows) for m in (model, load_onnx("m.onnx"))]
    assert np.ptp(found, axis=0).max() < 1e-5
    assert n_days > 12 or (found[0].argmax(axis=1) == table.y).all()


def test_a_stored_date_with_its_midnight_still_matches():
    cells = np.array([["2020-01-02"], ["2020-01-01 00:00:00"]], dtype=object)
    known = ["2020-01-01 00:00:00", "2020-01-02 00:00:00"]
    assert as_codes(cells, [(0, known)], None).tolist() == [[1], [0]]
