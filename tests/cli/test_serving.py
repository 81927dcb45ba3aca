"""``guarantee``, ``update``, ``export``, ``explain``, ``next-to-label`` and ``--novelty``."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator

import sklearn_multix
from sklearn_multix.inspection import explain, next_to_label, novelty
from sklearn_multix.model_selection import GuaranteedLabels
from tests.cli.files import LINEAR, TAGS, TICKET_FLAGS, TRUTH, X, Y, joined, numbers, table, tickets
from tests.saved_models.models import TABLE
from tests.saved_models.models import TAGS as RELEASED_TAGS

_IS_NEW = ~tickets()["text"].isin(tickets()["text"][:300]).to_numpy()
LATER, LATER_TRUTH = tickets()[_IS_NEW], TRUTH[_IS_NEW, :3]
RELEASED = Path(__file__).parents[1] / "saved_models" / "format_1" / "command_line.multix"


def test_a_guarantee_on_a_saved_model(run, tagger):
    LATER.to_csv("a.csv", index=False)
    run(f"guarantee {tagger} a.csv --precision 0.75 --recall 0.95 -o g")
    model = GuaranteedLabels(FrozenEstimator(sklearn_multix.load(tagger)), 0.75, 0.95)
    cells = model.fit(LATER, LATER_TRUTH).predict(LATER)
    assert f"{model.review_share_:.1%} of the cells" in run.err and 0 < model.review_share_ < 1
    assert_array_equal(table(run("predict g a.csv")), np.array(["0", "1", "?"])[cells])
    found = table(run("predict g a.csv --tags"))
    assert found.to_dict("list") == {"tags": joined(cells, TAGS), "to_review": joined(-cells, TAGS)}

    scores = numbers(run("evaluate g a.csv --scoring precision_micro --per-label"))
    precision, recall = LATER_TRUTH[cells == 1].mean(), (cells[LATER_TRUTH == 1] != 0).mean()
    assert_allclose(
        scores["precision_micro"] + scores["recall"], [precision, 0.95, recall], atol=1e-4
    )
    assert_allclose(scores["to"], model.review_share_, atol=1e-4)
    for flag in ("--threshold 0.5", "--max-labels 1", "--known"):
        assert "void the model's guarantee" in run(f"predict g a.csv {flag}", 1)

    pytest.importorskip("onnxruntime")
    run("export g -o g.onnx")
    served = sklearn_multix.load_onnx("g.onnx")
    assert served.label_names_.tolist() == [*TAGS]
    assert_array_equal(served.predict(LATER["text"].tolist()), cells)


def test_a_guarantee_is_refused_without_proof(run, tagger):
    shutil.copy(tagger.with_name("train.csv"), "copy.csv")
    LATER[:40].to_csv("few.csv", index=False)
    line = f"guarantee {tagger} -o g -q"
    assert "learned from copy.csv" in run(f"{line} copy.csv --recall 0.8", 1)
    assert "cannot guarantee --precision 0.99" in run(f"{line} few.csv --precision 0.99", 1)
    assert "Add --precision" in run(f"{line} few.csv --confidence 0.8", 1)
    assert "own decisions" in run("fit few.csv --recall 0.8 --threshold 0.2 -o g", 1)
    assert not Path("g").exists()


def test_a_guarantee_recognises_training_rows_in_another_file(run, tagger):
    training = pd.read_csv(tagger.with_name("train.csv"))
    training[::-1].to_csv("reversed.csv", index=False)
    error = run(f"guarantee {tagger} reversed.csv --recall 0.8 -q -o g", 1)
    assert "300 of the 300 held-out rows are copies" in error
    pd.concat([training[:30], LATER]).to_csv("mixed.csv", index=False)
    LATER.to_csv("later.csv", index=False)
    for name in ("mixed", "later"):
        run(f"guarantee {tagger} {name}.csv --recall 0.8 -o {name}")
    assert sklearn_multix.load("mixed").n_held_out_ == sklearn_multix.load("later").n_held_out_


def test_a_guarantee_with_groups_is_the_mean_over_them(run):
    groups = np.sqrt(30 * np.arange(len(LATER))).astype(int)
    LATER.assign(sender=groups).to_csv("a.csv", index=False)
    run(f"fit a.csv {TICKET_FLAGS} {LINEAR} --groups sender --recall 0.6 -o g")
    assert sklearn_multix.load("g").average == "samples"
    found = pd.DataFrame({"right": (sklearn_multix.load("g").predict(LATER) * LATER_TRUTH).sum(1)})
    totals = found.assign(true=LATER_TRUTH.sum(1)).groupby(groups).sum()
    recall = numbers(run("evaluate g a.csv --scoring precision_micro"))["recall"]
    assert_allclose(recall, [0.6, (totals["right"] / totals["true"]).mean()], atol=1e-4)


def test_a_guarantee_from_fit_ends_with_an_update(run):
    LATER.to_csv("a.csv", index=False)
    tickets()[:200].to_csv("b.csv", index=False)
    run(f"fit a.csv {TICKET_FLAGS} {LINEAR} --recall 0.8 --confidence 0.8 -o g")
    model = sklearn_multix.load("g")
    assert (model.recall, model.confidence, model.label_names_.tolist()) == (0.8, 0.8, [*TAGS])
    assert_array_equal(table(run("predict g b.csv")), model.predict(tickets()[:200]))
    before = Path("g").read_bytes()
    assert "ends the guarantee of g" in run("update g b.csv -o g", 1)
    run("update g b.csv -o m")
    assert "has no guarantee" in run.err
    assert not isinstance(sklearn_multix.load("m"), GuaranteedLabels)
    assert "learned from b.csv" in run("guarantee m b.csv --recall 0.8 -o m", 1)
    assert Path("g").read_bytes() == before


@pytest.mark.parametrize("form", ["column", "tags"])
def test_update_adds_a_tag(run, tagger, form):
    rows, names = LATER[:80], [*TAGS, "outage"]
    truth = pd.DataFrame(TRUTH[300:380], columns=names)
    if form == "column":
        rows.assign(outage=TRUTH[300:380, 3]).to_csv("a.csv", index=False)
        truth, flags = truth[["outage"]], "--labels outage"
    else:
        rows.assign(tags=joined(TRUTH[300:380], names)).to_csv("a.csv", index=False)
        flags = ""
    expected = sklearn_multix.update(sklearn_multix.load(tagger), rows, truth)
    shutil.copy(tagger, "m")
    run(f"update m a.csv {flags} -o m")
    assert "Adding 'outage'" in run.err and "warning" not in run.err
    found = table(run("predict m a.csv --proba"))
    assert list(found) == names
    assert_allclose(found, expected.predict_proba(rows), rtol=1e-6)
    assert numbers(run(f"evaluate m a.csv {flags} --per-label"))["outage"][2] > 0.9


def test_update_keeps_the_notes_in_step(run):
    X.assign(a=Y[:, 0], b=Y[:, 1]).to_csv("a.csv", index=False)
    X.assign(B=Y[:, 1], c=Y[:, 1] & Y[:, 2], d=1).to_csv("b.csv", index=False)
    Path("h.csv").write_text("c,b\n")
    run(f"fit a.csv --labels a,b {LINEAR} -o m")
    before = Path("m").read_bytes()
    assert "'d' needs rows that have it and rows" in run("update m b.csv --labels B,c,d -o m -q", 1)
    assert Path("m").read_bytes() == before
    run("update m b.csv --labels B,c --hierarchy h.csv -o m")
    found = table(run("predict m a.csv --proba"))
    assert list(found) == ["a", "b", "c"] and (found["c"] <= found["b"]).all()
    assert numbers(run("evaluate m b.csv --per-label"))["c"][2] > 0.5


def test_update_finds_a_label_of_bags(run):
    labels = pd.DataFrame(Y[::2].repeat(2, axis=0), columns=list("abc"))
    X.join(labels).assign(bag=X.index // 2).to_csv("a.csv", index=False)
    run(f"fit a.csv --labels a,b --drop c --bag-id bag {LINEAR} -o m")
    run("update m a.csv --labels c -o m")
    assert list(table(run("predict m a.csv"))) == ["bag", "a", "b", "c"]


def test_explain(run, tagger):
    LATER[:3].to_csv("a.csv", index=False)
    model = sklearn_multix.load(tagger)
    found = table(run(f"explain {tagger} a.csv --keep id --for BUG --top-k 99"))
    expected = explain(model, LATER[["text"]][:3])
    for (name, lines), why in zip(found.groupby("id"), expected, strict=True):
        assert name.startswith("'=30") and set(lines["label"]) == {"bug"}
        assert lines["part"].tolist() == [part for part, _ in why.top("bug", 99)]
        assert_allclose(lines["baseline"] + lines["contribution"].sum(), why.prediction[1])
    Path("a.csv").write_text("text\nparcel w1 refund\n")
    found = table(run(f"explain {tagger} a.csv --top-k 1"))
    assert found[["row", "label"]].to_numpy().tolist() == [[1, "billing"], [1, "delivery"]]
    assert found["part"].tolist() == ["refund", "parcel"]
    assert "needed for --for" in run(f"explain {tagger} a.csv --for outage", 1)


def test_next_to_label(run, tagger):
    LATER[:30].drop(columns="tags").to_csv("a.csv", index=False)
    model = sklearn_multix.load(tagger)
    found, cells = (
        table(run(f"next-to-label {tagger} a.csv --top-k 7")),
        next_to_label(model, LATER[:30], top_k=7),
    )
    assert run.err == "" and found["label"].tolist() == cells.label.tolist()
    assert_allclose(found[["row", "priority"]], np.column_stack([cells.row + 1, cells.priority]))
    LATER[:30].assign(tags=["bug"] * 29 + [""]).to_csv("a.csv", index=False)
    assert "--blank unknown" in run(f"next-to-label {tagger} a.csv", 1)
    found = table(run(f"next-to-label {tagger} a.csv --blank unknown --keep id"))
    assert found["id"].tolist() == [f"'{LATER['id'].iloc[29]}"] * 3


def test_novelty(run, tagger):
    rows = pd.DataFrame({"text": [*LATER["text"][:9], "quite another language"]})
    rows.to_csv("a.csv", index=False)
    found = table(run(f"predict {tagger} a.csv --tags --novelty"))
    expected = novelty(sklearn_multix.load(tagger), rows)
    assert list(found) == ["tags", "is_novel", "novelty_p_value"] and found["is_novel"][9] == 1
    assert_allclose(found["novelty_p_value"], expected.p_value)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_released_model_takes_the_other_commands(run):
    TABLE.assign(**RELEASED_TAGS).to_csv("a.csv", index=False)
    TABLE[:1].assign(fresh=1).to_csv("one.csv", index=False)
    TABLE.assign(fresh=np.arange(len(TABLE)) % 2).to_csv("b.csv", index=False)
    assert len(table(run(f"explain {RELEASED} one.csv --background a.csv"))) > 0
    assert "--background" in run(f"predict {RELEASED} one.csv --novelty", 1)
    assert "is_novel" in run(f"predict {RELEASED} one.csv --novelty --background a.csv")
    run(f"guarantee {RELEASED} a.csv --recall 0.5 -o g")
    assert numbers(run("evaluate g a.csv"))["recall"][1] >= 0.5
    run(f"update {RELEASED} b.csv --labels fresh -o m")
    assert list(table(run("predict m one.csv"))) == [*RELEASED_TAGS, "fresh"]
