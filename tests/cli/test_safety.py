"""No command leaks test rows or groups into a result, and none loses a file."""

import contextlib
import errno
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sklearn_multix
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.cli import main
from tests.cli.files import LINEAR, X, Y, numbers

FRAME = X.assign(a=Y[:, 0], b=Y[:, 1])
FIT = "fit train.csv --labels a,b --model br -q"


def test_marked_test_rows_are_only_for_evaluate(run):
    is_test = np.arange(120) % 3 == 0
    # Learning from these, or scoring the others, would change every result.
    labels = np.where(is_test[:, None], 1 - Y, Y).astype("i1")
    np.savez("all.npz", X=X, Y=labels, is_test=is_test)
    np.savez("train.npz", X=X[~is_test], Y=labels[~is_test])
    np.savez("test.npz", X=X[is_test], Y=labels[is_test])
    np.savez("other.npz", X=X * 1.1, Y=Y.astype("i1"))
    run(f"fit other.npz {LINEAR} -o first")
    for line in (f"fit {{}} {LINEAR}", "update first {}", "guarantee first {} --recall 0.7"):
        run(f"{line.format('all.npz')} -o m")
        run(f"{line.format('train.npz')} -o expected")
        for flags in ("", "--proba"):
            assert run(f"predict m all.npz {flags}") == run(f"predict expected all.npz {flags}")
    assert sklearn_multix.load("m").n_held_out_ == 80
    assert run("evaluate first all.npz") == run("evaluate first test.npz")
    line = "--models br --scoring roc_auc -q --cv"
    marked, plain, tested = (
        numbers(run(f"compare {name}.npz {line} {cv}"))["br"][0]
        for name, cv in [("all", 2), ("train", 2), ("all", "file")]
    )
    assert marked == plain > 0.8 and tested < 0.2
    np.savez("only.npz", X=X, Y=labels, is_test=np.ones(120, dtype=bool))
    assert "marked for testing" in run("fit only.npz -q -o m", 1)


def test_a_model_remembers_its_groups(run):
    FRAME.assign(patient=X.index // 2).to_csv("train.csv", index=False)
    later = FRAME.assign(u=X["u"] + 0.01, patient=100 + X.index // 3)
    later.to_csv("later.csv", index=False)
    later.drop(columns="patient").to_csv("bare.csv", index=False)
    run(f"fit train.csv --labels a,b --groups patient {LINEAR} -o m")
    run("guarantee m later.csv --recall 0.6 -o g")
    assert sklearn_multix.load("g").n_held_out_ == 40
    for line in ("guarantee m bare.csv --recall 0.6", "update m bare.csv"):
        error = run(f"{line} -q -o g", 1)
        assert "no column 'patient'" in error and "--groups" in error
    run("guarantee m bare.csv --recall 0.6 --groups '' -o g")
    assert sklearn_multix.load("g").n_held_out_ == 120
    run("update m later.csv -o remembered")
    run("update m later.csv --groups patient -o named")
    found, expected = (sklearn_multix.load(n).predict_proba(X) for n in ("remembered", "named"))
    assert_allclose(found, expected)
    assert "no column 'patient'" in run("update remembered bare.csv -q -o g", 1)


def test_no_output_replaces_a_file_that_the_model_was_made_from(run):
    FRAME.assign(b=Y[:, 0] | Y[:, 1]).to_csv("train.csv", index=False)
    FRAME.assign(u=X["u"] + 0.01, b=1).to_csv("new.csv", index=False)
    FRAME.assign(u=X["u"] + 0.02, b=1).to_csv("proof.csv", index=False)
    Path("tree.csv").write_text("a,b\n")
    run(f"fit train.csv --labels a,b --hierarchy tree.csv {LINEAR} -o m")
    run("guarantee m proof.csv --recall 0.5 -o m")
    Path("link.csv").symlink_to("train.csv")
    shutil.copy("train.csv", "moved.csv")
    with open("train.csv", "a") as file:
        file.write("0,0,0,1,1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    commands = "predict", "explain", "next-to-label", "update", "guarantee --recall 0.5"
    for line in [*(f"{command} m new.csv" for command in commands), "export m"]:
        for name in ("train.csv", "link.csv", "moved.csv", "tree.csv", "proof.csv"):
            assert "would be lost" in run(f"{line} -o {name}", 1)
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_no_output_replaces_a_file_that_the_command_reads(run, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("parts").mkdir()
    FRAME.to_parquet("parts/0.parquet")
    FRAME.to_csv("train.csv", index=False)
    os.link("train.csv", "same.csv")
    for name in ("tree.csv", "labels.xml", "a.arff"):
        Path(name).write_text("a,b\n")
    for line in (
        "fit parts --labels a,b -o parts/0.parquet",
        "fit '~/train.csv' --labels a,b -o same.csv",
        "fit a.arff --labels labels.xml -o labels.xml",
        "compare train.csv --labels a,b --hierarchy tree.csv --latex tree.csv",
        "compare train.csv --labels a,b --hierarchy tree.csv --report tree.csv",
    ):
        assert "would be lost" in run(line, 1)
    run("fit parts --labels a,b --model br -o m")
    assert "would be lost" in run("predict m train.csv -o parts/0.parquet", 1)


def test_stdout_is_utf_8_whatever_the_code_page(run):
    FRAME.rename(columns={"a": "żółć"}).to_csv("train.csv", index=False)
    run("fit train.csv --labels żółć,b --model br -o m")
    with open("out", "w", encoding="cp1252") as out, contextlib.redirect_stdout(out):
        assert main(["predict", "m", "train.csv"]) == 0
    assert list(pd.read_csv("out", encoding="utf-8")) == ["żółć", "b"]


def test_sigterm_leaves_no_partial_file(run, monkeypatch):
    FRAME.to_csv("train.csv", index=False)
    run(f"{FIT} -o m")

    def stop(*_, **__):
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(BinaryRelevance, "predict", stop)
    with pytest.raises(SystemExit, match="143"):
        main(["predict", "m", "train.csv", "-o", "out.csv"])
    assert sorted(os.listdir()) == ["m", "train.csv"]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "out.csv: No space left"),
        (MemoryError(), "not enough memory"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "not enough memory"),
    ],
)
def test_a_full_disk_or_memory_is_explained(run, monkeypatch, error, message):
    FRAME.to_csv("train.csv", index=False)
    run(f"{FIT} -o m")

    def fail(*_, **__):
        raise error

    monkeypatch.setattr(BinaryRelevance, "predict", fail)
    assert message in run("predict m train.csv -o out.csv", 1)


def test_no_output_replaces_mulans_label_file_or_another_output(run):
    head = "@relation r\n@attribute x real\n@attribute a {0,1}\n@attribute b {0,1}\n@data\n"
    Path("set.arff").write_text(head + FRAME.iloc[:, [0, -2, -1]].to_csv(index=False, header=False))
    Path("set.xml").write_text(xml := '<labels><label name="a"/><label name="b"/></labels>')
    assert "would be lost" in run("fit set.arff --model br -q -o set.xml", 1)
    run("fit set.arff --model br -o m")
    assert "would be lost" in run("export m -o set.xml", 1)
    assert Path("set.xml").read_text() == xml
    assert "same file" in run("compare set.arff --report out --latex out", 1)


def test_an_empty_libsvm_line_is_predicted_as_a_row_of_zeros(run):
    Path("train.svm").write_text("0 1:0.1\n1 1:2\n" * 10)
    Path("new.svm").write_text("1:2\n\n1:2\n\n")
    run("fit train.svm --model br -o m")
    assert run("predict m new.svm").split() == ["label", "1", "0", "1"]


def test_training_rows_are_exported_only_with_their_flag(run):
    FRAME.to_csv("train.csv", index=False)
    run("""fit train.csv --labels a,b --set "learners=['kernel']" -o m""")
    refusal = run("export m -o m.onnx", 1)
    assert "--training-rows" in refusal and '--set "learners=[' in refusal
    assert not Path("m.onnx").exists()
    run("export m --training-rows -o m.onnx")
    expected = sklearn_multix.load("m").predict_proba(X)
    assert_allclose(sklearn_multix.load_onnx("m.onnx").predict_proba(X), expected, atol=1e-4)


def test_an_export_keeps_the_digits_of_timestamps(run):
    frame = FRAME.assign(when=1.76e9 + np.round(10 * X.iloc[:, 0])).drop(columns=X.columns[0])
    frame.to_csv("train.csv", index=False)
    run(f"fit train.csv --labels a,b {LINEAR} -o m")
    run("export m -o m.onnx")
    expected = sklearn_multix.load("m").predict_proba(frame)
    assert_allclose(sklearn_multix.load_onnx("m.onnx").predict_proba(frame), expected, atol=1e-4)
    assert "--dtype float64" in run("export m --dtype float32 -o m.onnx", 1)


def test_the_threshold_may_be_auto(run):
    FRAME.to_csv("train.csv", index=False)
    run(f"fit train.csv --labels a,b {LINEAR} --threshold 0.99 -o m")
    tuned = run("predict m train.csv --threshold f1_micro")
    assert run("predict m train.csv --threshold auto") == tuned != run("predict m train.csv")


def test_an_update_asks_about_tags_that_are_all_new(run):
    X.assign(tags=np.where(Y[:, 0], "a|b", "b")).to_csv("train.csv", index=False)
    X.assign(tags=np.where(Y[:, 1], "new", "|")).to_csv("more.csv", index=False)
    run(f"fit train.csv --labels tags {LINEAR} -o m")
    assert "none of the model's tags" in run("update m more.csv -q -o m", 1)
