"""From an export to a model, its mistakes, and corrected labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sklearn_multix import load_onnx
from sklearn_multix.files import FileModel
from sklearn_multix.files._training import TrainingFile
from tests.cli.files import TAGS, TICKET_FLAGS, TRUTH, X, joined, table, tickets

LINEAR = "--set learners=linear -q"
OPTIONS = {"labels": "tags", "features": ["text"], "text": ["text"], "blank": "absent"}


@pytest.fixture
def sheet(run, tagger):
    tickets()[:300].to_csv("train.csv", index=False)
    assert "out of fold" in run(f"review {tagger} train.csv -o review.html")
    return pd.read_csv("review.csv", dtype=str, keep_default_na=False)


def corrected(file="train.csv", options=OPTIONS):
    return TrainingFile(Path(file), options, corrections="review.csv").read().target


def test_decisions_change_the_labels_that_are_learned_and_not_the_file(run, sheet):
    original, expected = Path("train.csv").read_bytes(), TRUTH[:300, :3].copy()
    cells = sheet.row.astype(int).to_numpy() - 1, np.searchsorted(TAGS, sheet.label)
    assert (expected[cells] == sheet.recorded.astype(int)).all()
    sheet.loc[:4, "decision"] = [
        "accept",
        "Reject",
        "unknown",
        sheet.suggested[3],
        sheet.recorded[4],
    ]
    sheet.to_csv("review.csv", index=False, sep=";", encoding="utf-8-sig")
    for line in (0, 3):
        expected[cells[0][line], cells[1][line]] ^= 1
    expected[cells[0][2], cells[1][2]] = -1
    assert (corrected() == expected).all()
    tickets()[:300][::-1].to_csv("sorted.csv", index=False)
    assert (corrected("sorted.csv") == expected[::-1]).all()
    run(f"fit train.csv {TICKET_FLAGS} --set learners=linear --corrections review.csv -o m")
    assert "corrects 3 label" in run.err and Path("train.csv").read_bytes() == original


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decision": "yes"}, "Write accept, reject"),
        ({"decision": "accept", "label": "other"}, "no such label"),
        ({"decision": "accept", "fingerprint": "r0"}, "no such row"),
    ],
)
def test_a_decision_that_cannot_be_applied_is_refused(run, sheet, change, message):
    sheet[:1].assign(**change).to_csv("review.csv", index=False)
    assert message in run(f"fit train.csv {TICKET_FLAGS} --corrections review.csv -qo m", 1)


def test_a_review_replaces_no_decision_and_no_data(run, tagger, sheet):
    run(f"review {tagger} train.csv -o review.html --cv None")
    sheet.assign(decision="accept").to_csv("review.csv", index=False)
    Path("other.csv").write_text("a,b\n")
    for name in ("review", "train", "other"):
        before = Path(f"{name}.csv").read_bytes()
        assert "would be lost" in run(f"review {tagger} train.csv -o {name}.html", 1)
        assert Path(f"{name}.csv").read_bytes() == before


def test_a_sheet_without_suspects_corrects_nothing_and_may_be_replaced(run, tagger, sheet):
    sheet[:0].to_csv("review.csv", index=False)
    assert (corrected() == TRUTH[:300, :3]).all()
    run(f"review {tagger} train.csv -o review.html")
    assert len(pd.read_csv("review.csv")) == len(sheet)


def test_decisions_above_an_appended_empty_sheet_are_not_replaced(run, tagger, sheet):
    sheet.assign(decision="accept").to_csv("review.csv", index=False)
    sheet[:0].to_csv("review.csv", index=False, mode="a")
    assert "would be lost" in run(f"review {tagger} train.csv -o review.html", 1)


def test_new_rows_are_scored_by_the_model_itself_and_formulas_stay_text(run, tagger):
    tickets()[400:600].assign(text=lambda t: "=1+" + t.text).to_csv("test.csv", index=False)
    assert "as it is" in run(f"review {tagger} test.csv -o r.html")
    assert pd.read_csv("r.csv").text.str.startswith("'=1+").all()


def test_classes_are_corrected_by_name(run):
    y = np.where(X.u > 0, "+up", "down").astype(object)
    row = X.u.argmax()
    y[[0, row]] = None, "down"
    X.assign(y=y).to_csv("train.csv", index=False)
    run("fit train.csv --labels y --model br -o m")
    run("review m train.csv -o review.html")
    sheet = pd.read_csv("review.csv")[:1].assign(decision="accept")
    assert sheet.loc[0, "row":"suggested"].tolist() == [row + 1, "y", "down", "'+up"]
    sheet.to_csv("review.csv", index=False)
    assert (
        corrected(options={"labels": "y"}).tolist() == np.where(X.u > 0, "+up", "down")[1:].tolist()
    )


def test_true_and_predicted_tags_stand_side_by_side(run, tagger):
    tickets()[300:320].to_csv("test.csv", index=False)
    found = table(run(f"predict {tagger} test.csv --keep tags --tags"))
    assert list(found) == ["tags", "predicted_tags"] and found.tags.tolist() == joined(
        TRUTH[300:320, :3], TAGS
    )
    run(f"export {tagger} -o m.onnx -q")
    served = load_onnx("m.onnx").predict_tags(tickets().text[300:320].tolist())
    assert list(map("|".join, served)) == found.predicted_tags.tolist()


def test_describe_summarises_a_model(run, tagger):
    facts = dict(line.split("  ", 1) for line in run(f"describe {tagger}").splitlines())
    facts = {topic: text.strip() for topic, text in facts.items()}
    assert facts["labels"] == "3: billing, bug, delivery" and facts["learners"] == "linear 1.00"
    assert float(facts["threshold"]) == pytest.approx(
        FileModel.load(tagger).estimator.thresholds_[0], abs=1e-3
    )
    assert (facts["model"], facts["training rows"]) == ("MultixClassifier", "300")


def test_set_takes_a_list(run):
    X.assign(y=X.u > 0).to_csv("train.csv", index=False)
    run("fit train.csv --labels y --set learners=linear,kernel -q -o m")
    assert FileModel.load("m").estimator.learners == ["linear", "kernel"]


def test_every_command_follows_votes(run):
    votes = tickets()[:120].assign(id=range(120), shop=np.arange(120) // 4)
    votes = pd.concat([votes.assign(rater="p"), votes[::2].assign(rater="q", tags="bug")])
    votes.to_csv("votes.csv", index=False)
    flags = (
        "--labels tags --text text --blank absent --sample-id id --annotator rater --groups shop"
    )
    run(f"fit votes.csv {flags} {LINEAR} -o m")
    assert "f1_micro" in run("evaluate m votes.csv")
    assert len(table(run("predict m votes.csv --keep id --tags"))) == 180
    assert "120 rows were scored out of fold" in run("review m votes.csv -o r.html")
    run("update m votes.csv -q -o m2")
    assert "120 rows" in run(f"compare votes.csv {flags} --models br --cv 2 -q")


def test_every_command_takes_bounds(run):
    y = np.where(X.u < -0.5, "ND<-0.5", X.u.astype(object))
    X.assign(y=y).to_csv("wells.csv", index=False)
    flags = "--labels y --target-type continuous"
    assert "only as a bound" in run(f"describe wells.csv {flags}")
    run(f"fit wells.csv {flags} {LINEAR} -o m")
    assert np.allclose(table(run("predict m wells.csv")).y, X.u, atol=0.1)
    assert "r2" in run("evaluate m wells.csv --per-label")
    run("update m wells.csv -q -o m2")
    assert "neg_arrmse" in run(f"compare wells.csv {flags} --models multix {LINEAR} --cv 2")
    run(f"fit wells.csv {flags} --stream --set max_epochs=2 --set n_members=1 -q -o m3")
