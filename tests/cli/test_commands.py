import csv
import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

import sklearn_multix
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.cli import main
from sklearn_multix.comparison import estimator_names, make_estimator
from sklearn_multix.datasets import load, make_preprocessor
from sklearn_multix.model_selection import TunedLabelThresholds
from tests.saved_models.models import SMALL

TINY = "--set max_epochs=2 --set n_members=1 --set hidden_size=8"
RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 4))
Y = (X[:, :2] > 0).astype(int)


@pytest.fixture
def songs(run):
    frame = pd.DataFrame(
        {
            "id": [f"{i:03}" for i in range(40)],
            "tempo": np.where(np.arange(40) % 9, X[:, 2], np.nan),
            "key": np.where(Y[:, 1], "many", "1"),
            "review": [
                f"a {'smoky' if y else 'plain'} song, take {i}" for i, y in enumerate(Y[:, 0])
            ],
            "tag_jazz": np.where(np.arange(40) % 10, np.where(Y[:, 0], "yes", "no"), ""),
            "tag_live": Y[:, 1],
        }
    )
    frame.to_csv("songs.csv", index=False)
    return frame


def table(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str})


def test_describe(run, songs):
    facts = " ".join(run("describe songs.csv --labels tag_ --drop id").split())
    positives = (songs["tag_jazz"] == "yes").sum() + Y[:, 1].sum()
    for fact in (
        "rows 40 features 3 text review categories key blank numbers 5",
        "labels 2: tag_jazz, tag_live",
        f"cardinality {positives / 40:.3f}",
        "unknown 5.0%",
    ):
        assert fact in facts
    pd.DataFrame({"x": range(12), "tags": ["a"] * 10 + ["a|b", "c|b"]}).to_csv("tags.csv")
    assert "2 with under 10 positives: c (1), b (2)" in run("describe tags.csv --labels tags")
    assert "key has 2" in run("describe songs.csv --labels key")


def test_help_and_describe_do_not_import_torch(songs):
    code = (
        "import runpy, sys\n"
        "for line, heavy in (('--help', 'numpy'), ('describe songs.csv --labels -2', 'torch')):\n"
        "    sys.argv[1:] = line.split()\n"
        "    try: runpy.run_module('sklearn_multix', run_name='__main__')\n"
        "    except SystemExit as stop: assert not stop.code and heavy not in sys.modules\n"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "usage: sklearn-multix" in result.stdout and "cardinality" in result.stdout


def test_predict_matches_columns_by_name(run, songs):
    assert run("fit songs.csv --labels tag_ --drop id --model br -o m") == ""
    assert "Saved m" in run.err
    assert_array_equal(table(run("predict m songs.csv")), Y)
    expected = table(run("predict m songs.csv --proba"))
    assert list(expected) == ["tag_jazz", "tag_live"]
    assert sklearn_multix.load("m")[-1].label_names_.tolist() == list(expected)

    # No labels, another order and case, an extra column, and a category that looks numeric.
    new = songs.loc[Y[:, 1] == 0, ["review", "id", "key", "tempo"]].assign(price="3 EUR")
    new.rename(columns=str.upper).to_csv("new.csv", sep=";", decimal=",", index=False)
    run("predict m new.csv --proba --keep id -o out.csv")
    found = pd.read_csv("out.csv", dtype={"ID": str})
    assert found["ID"].tolist() == new["id"].tolist()
    assert_allclose(found.iloc[:, 1:], expected[Y[:, 1] == 0])

    new.drop(columns="tempo").to_csv("new.csv", index=False)
    assert "no column 'tempo'" in run("predict m new.csv -o out.csv", 1)
    new.assign(tempo="fast").to_csv("new.csv", index=False)
    assert "'tempo' holds words" in run("predict m new.csv -o out.csv", 1)
    assert pd.read_csv("out.csv", dtype={"ID": str}).equals(found)


def test_text_cannot_become_a_formula(run):
    classes = np.where(Y[:, 0], "=1+1", "-1")
    ids = ["@SUM(A1)", "a\r=1", "-2+3", "-2"] * 10
    frame = pd.DataFrame({"id": ids, "x": X[:, 0], "+kind": classes})
    frame.to_csv("a.csv", index=False, quoting=csv.QUOTE_ALL)
    run("fit a.csv --labels +kind --drop id --model br -o m")
    header, *rows = csv.reader(io.StringIO(run("predict m a.csv --keep id"), newline=""))
    assert header == ["id", "'+kind"]
    assert [row[0] for row in rows[:4]] == ["'@SUM(A1)", "a\n=1", "'-2+3", "-2"]
    assert {row[1] for row in rows} == {"'=1+1", "-1"}
    assert run("predict m a.csv --proba").startswith("'+kind=-1,'+kind==1+1\n")


def test_views_reach_the_network_and_may_be_absent(run):
    absent = X.copy()
    absent[::5, 1:] = np.nan
    np.savez("v.npz", X=absent, Y=Y, view_sizes=[1, 3], view_names=["u", "v"])
    run(f"fit v.npz -o m --threshold f1_micro {TINY}")
    model = sklearn_multix.load("m")
    assert list(model[-1].views_) == ["u", "v"] and len(model) == 1
    assert_allclose(table(run("predict m v.npz --proba")), model.predict_proba(absent))
    assert "f1_micro" in run(f"compare v.npz --models clb,br --cv 2 {TINY}")


def test_bags(run):
    rows = pd.DataFrame({"clip": np.repeat([f"c{i}" for i in range(20)], 2), "x": X[:, 0]})
    rows["site"] = ["x", "y"] * 20
    rows.assign(bird=np.repeat(["owl", "wren"], 20)).to_csv("bags.csv", index=False)
    rows.to_csv("new.csv", index=False)
    file = "bags.csv --labels bird --bag-id clip"
    run(f"fit {file} -o m {TINY}")
    found = table(run("predict m new.csv --proba"))
    assert list(found) == ["clip", "bird=owl", "bird=wren"] and len(found) == 20
    assert "MultiInstanceCLB" in run(f"compare {file} --cv 2 {TINY}")
    assert "Use --model miclb" in run(f"fit {file} -o m --model br -q", 1)


def test_unnamed_features_line_up(run, tmp_path):
    (tmp_path / "train.txt").write_text("0 0:1\n1 1:1\n0,1 0:1 1:1 2:1\n 2:1\n" * 5)
    (tmp_path / "test.txt").write_text("1:1\n")
    run("fit train.txt --model br -o m")
    assert run("predict m test.txt") == "0,1\n0,1\n"
    (tmp_path / "wide.txt").write_text("1:1 6:1\n")
    assert run("predict m wide.txt") == "0,1\n0,1\n" and "1 of the 2 values" in run.err
    savemat("train.mat", {"data": X.T, "target": Y.T})
    savemat("test.mat", {"data": X[:7].T})
    run("fit train.mat --model br -o m")
    assert table(run("predict m test.mat")).equals(table(run("predict m train.mat"))[:7])
    assert "takes 4 features, but wide.txt has 6" in run("predict m wide.txt", 1)


def test_arff_with_class_outputs(run, tmp_path):
    rows = "".join(f"{'abc'[i % 3]},{'?' if i % 7 == 0 else i % 2},{i % 9}\n" for i in range(30))
    head = "@relation 'r: -C 2'\n@attribute p {a,b,c}\n@attribute q {0,1}\n@attribute x real\n"
    (tmp_path / "r.arff").write_text(f"{head}@data\n{rows}")
    (tmp_path / "new.arff").write_text("@relation r\n@attribute x real\n@data\n3\n?\n")
    run(f"fit r.arff -o m {TINY}")
    assert set(table(run("predict m new.arff"))["p"]) <= set("abc")
    assert list(table(run("predict m new.arff --proba"))) == ["p=a", "p=b", "p=c", "q=0", "q=1"]
    assert "--labels p" in run("compare r.arff -q", 1)


def test_rows_without_a_class_are_left_out(run):
    classes = np.where(np.arange(40) < 4, "", np.where(Y[:, 0], "hi", "lo"))
    pd.DataFrame({"x": X[:, 0], "y": classes}).to_csv("a.csv", index=False)
    run("fit a.csv --labels y --model br -o m")
    assert "Leaving out 4 rows" in run.err
    assert set(table(run("predict m a.csv"))["y"]) == {"hi", "lo"}


def test_a_model_saved_from_python(run, songs):
    labels = pd.DataFrame(Y, columns=["a", "b"])
    model = make_pipeline(TfidfVectorizer(), BinaryRelevance()).fit(songs["review"], labels)
    sklearn_multix.save(model, "m")
    found = table(run("predict m songs.csv --features review --proba"))
    assert list(found) == ["a", "b"]
    assert_allclose(found, model.predict_proba(songs["review"]))


def test_compare_writes_a_table_and_a_report(run, songs, tmp_path):
    out = run("compare songs.csv --labels tag_ --models br,pcc --cv 2 --report r.html")
    assert "pcc" in out and "f1_micro" in out and "Reading songs.csv" in run.err
    assert "songs.csv" in (tmp_path / "r.html").read_text(encoding="utf-8")
    line = "compare songs.csv --labels -2 --drop id --models br,pcc --cv 2 -q --set inference=guess"
    assert "pcc failed" in run(line, 1)


@pytest.fixture
def fits(monkeypatch):
    """The features and groups of each fit of ``--model br``."""
    seen, fit = [], BinaryRelevance.fit

    def spy(self, X, y, groups=None):
        seen.append((X, groups))
        return fit(self, X, y)

    monkeypatch.setattr(BinaryRelevance, "fit", spy)
    return seen


PATIENTS = [f"p{row % 10}" for row in range(40)]


@pytest.mark.parametrize("declared", [None, "string", f"{{{','.join(PATIENTS[:10])}}}"])
def test_groups_reach_the_fit_and_are_no_feature(run, fits, tmp_path, declared):
    frame = pd.DataFrame({"patient": PATIENTS, "x": X[:, 0], "a": Y[:, 0], "b": Y[:, 1]})
    name, head = "a.csv", "patient,x,a,b\n"
    if declared:
        kinds = zip(frame, [declared, "real", "{0,1}", "{0,1}"], strict=True)
        lines = "".join(f"@attribute {column} {kind}\n" for column, kind in kinds)
        name, head = "a.arff", f"@relation r\n{lines}@data\n"
    (tmp_path / name).write_text(head + frame.to_csv(index=False, header=False))
    frame[["x"]].to_csv("new.csv", index=False)

    run(f"fit {name} --labels a,b --groups Patient --model br -o m")
    ((features, groups),) = fits
    assert features.shape == (40, 1) and groups.tolist() == PATIENTS
    assert_allclose(
        table(run("predict m new.csv --proba")), table(run(f"predict m {name} --proba"))
    )

    run(f"compare {name} --labels a,b --groups patient --drop patient --models br --cv 2")
    # Each fold's threshold is tuned on a part of its groups, before a fit on all of them.
    part, first, _, second = (np.unique(groups, return_counts=True)[1] for _, groups in fits[1:])
    assert len(part) < len(first) and len(first) + len(second) == 10
    assert {*part, *first, *second} == {PATIENTS.count("p0")}


def test_groups_follow_the_rows_that_have_a_class(run, fits):
    classes = np.where(np.arange(40) < 4, "", np.where(Y[:, 0], "hi", "lo"))
    pd.DataFrame({"g": np.arange(40), "x": X[:, 0], "y": classes}).to_csv("a.csv", index=False)
    run("fit a.csv --labels y --groups g --model br -o m")
    assert fits[0][1].tolist() == [str(row) for row in range(4, 40)]


def test_a_bag_has_one_group(run, fits):
    clips = np.arange(40) % 20
    rows = pd.DataFrame({"clip": clips, "site": clips // 2, "x": X[:, 0], "bird": clips % 2})
    rows.to_csv("bags.csv", index=False)
    line = "compare bags.csv --labels bird --bag-id clip --models br --cv 2 -q"
    run(f"{line} --groups site")
    (features, first), (_, second) = fits
    assert features.shape[1] == 3 and not set(first) & set(second)
    assert sorted(map(int, [*first, *second])) == [clip // 2 for clip in range(20)]
    run(f"{line} --groups clip")
    assert sorted(map(int, [*fits[2][1], *fits[3][1]])) == list(range(20))
    assert "differs within bag 1" in run(f"{line} --groups x", 1)


def test_groups_need_named_columns(run):
    np.savez("a.npz", X=X, Y=Y)
    assert "column of a table" in run("fit a.npz --groups g -o m -q", 1)


def test_a_wrapper_saved_from_python_keeps_its_label_names(run):
    frame = pd.DataFrame(X, columns=list("wxyz"))
    frame.to_csv("a.csv", index=False)
    model = make_pipeline(TunedLabelThresholds(BinaryRelevance(), cv=2))
    sklearn_multix.save(model.fit(frame, pd.DataFrame(Y, columns=["a", "b"])), "m")
    found = table(run("predict m a.csv --proba"))
    assert list(found) == ["a", "b"]
    assert_allclose(found, model.predict_proba(frame))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("describe absent.csv", "absent.csv: No such file"),
        ("describe songs.csv", "Set --labels to"),
        ("describe songs.csv --labels tag_jaz,tag_live", "Did you mean 'tag_jazz'"),
        ("describe songs.csv --labels key,tag_live", "--target-type multiclass-multioutput"),
        ("fit songs.csv --labels tag_ -o songs.csv", "would be lost"),
        ("fit songs.csv --labels tag_ -o absent/m", "folder is missing"),
        ("fit songs.csv --labels tag_ --drop id -o m -q --model forest", "no estimator 'forest'"),
        ("fit songs.csv --labels -2 --drop id -o m -q --set depth=3", "no parameter 'depth'"),
        ("compare songs.csv --labels tag_ --drop id -q --cv file", "marks no test rows"),
        ("fit songs.csv --labels tag_ -o m -q --groups band", "no column 'band'"),
        ("fit songs.csv --labels tag_ -o m -q --groups tempo", "--groups tempo is blank in row 1"),
        ("compare songs.csv --labels tag_ -q --drop id --groups tag_live", "is a label"),
        ("predict songs.csv songs.csv", "not a model"),
    ],
)
def test_failures_are_one_line(run, songs, tmp_path, line, message):
    assert message in run(line, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["songs.csv"]


def test_wrong_usage_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["fit", "songs.csv"])
    assert capsys.readouterr().err.count("\n") == 1


def test_predict_refuses_what_would_misplace_columns(run, songs):
    run("fit songs.csv --labels tag_ --drop id --model br -o m")
    assert "by name" in run("predict m songs.csv --features key,tempo,review", 1)
    assert "predicted_tag_live" in run("predict m songs.csv --keep tag_live")
    np.savez("a.npz", X=X, Y=Y, view_sizes=[1, 3])
    np.savez("b.npz", X=X, view_sizes=[3, 1])
    run("fit a.npz --model br -o m")
    assert "[1, 3] features, but those of b.npz have [3, 1]" in run("predict m b.npz", 1)


def test_an_id_is_left_out_with_a_warning(run, songs):
    run("fit songs.csv --labels tag_ --model br -o m -q")
    assert "is no feature: 'id'" in run.err
    assert list(table(run("predict m songs.csv"))) == ["tag_jazz", "tag_live"]
    pd.read_csv("songs.csv").drop(columns="id").to_csv("new.csv", index=False)
    assert run("predict m new.csv") == run("predict m songs.csv")
    run("fit songs.csv --labels tag_ --drop id --model br -o m -q")
    assert run.err == ""


def test_a_table_model_from_python_remembers_its_kinds_of_column(run, songs):
    data = load("songs.csv", "tag_", drop="id").data
    model = make_pipeline(make_preprocessor(data), OneVsRestClassifier(LogisticRegression()))
    sklearn_multix.save(model.fit(data, Y), "m")
    # Alone, this row's category and text would both be read as numbers.
    pd.DataFrame({"tempo": [1.0], "key": "1", "review": "7"}).to_csv("new.csv", index=False)
    found = table(run("predict m new.csv --proba"))
    assert list(found) == ["label_0", "label_1"]
    assert_allclose(found, model.predict_proba(data[:1].assign(tempo=1.0, key="1", review="7")))


def test_a_table_model_predicts_for_arff(run, tmp_path):
    kinds = np.where(Y[:, 0], "u", "v")
    pd.DataFrame({"kind": kinds, "x": X[:, 1], "y": Y[:, 0]}).to_csv("a.csv", index=False)
    rows = "".join(f"{x},{kind}\n" for x, kind in zip(X[:, 1], kinds, strict=True))
    head = "@relation r\n@attribute x real\n@attribute kind {w,v,u}\n@data\n"
    (tmp_path / "a.arff").write_text(head + rows)
    run("fit a.csv --labels y --model br -o m")
    assert_allclose(table(run("predict m a.arff --proba")), table(run("predict m a.csv --proba")))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_replaced(run, songs, tmp_path):
    os.mkfifo("pipe")
    assert "pipe or device" in run("fit songs.csv --labels tag_ -o pipe", 1)
    assert (tmp_path / "pipe").is_fifo()


def test_an_interrupt_keeps_the_old_output(run, songs, tmp_path, monkeypatch):
    def interrupt(_, stream):
        stream.write("half a ro")
        raise KeyboardInterrupt

    run("fit songs.csv --labels tag_ --drop id --model br -o m")
    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr("sklearn_multix.files._csv._write", interrupt)
    assert main(["predict", "m", "songs.csv", "-o", "out.csv"]) == 130
    assert (tmp_path / "out.csv").read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"m", "out.csv", "songs.csv"}


@pytest.mark.parametrize("name", estimator_names())
def test_every_estimator_fits_and_predicts(run, name):
    known = make_estimator(name).get_params()
    small = " ".join(f"--set {key}={value}" for key, value in SMALL.items() if key in known)
    small += " --set time_budget=2" * ("time_budget" in known)
    np.savez("a.npz", X=X, Y=Y, view_sizes=[1, 3], label_names=["a", "b"])
    run(f"fit a.npz --model {name} -o m {small}")
    found = table(run("predict m a.npz"))
    assert list(found) == ["a", "b"]
    assert_array_equal(found, sklearn_multix.load("m").predict(X))


def test_the_default_is_the_blend_unless_a_networks_parameter_is_set(tmp_path):
    table, path = tmp_path / "table.csv", tmp_path / "model.multix"
    table.write_text(
        "x,tags\n" + "".join(f"{x}.5,{'low' if x < 9 else 'high|big'}\n" for x in range(20))
    )
    command = ["fit", str(table), "--labels", "tags", "-o", str(path), "-q"]
    assert main(command) == 0
    model = sklearn_multix.load(path)
    assert repr(model[-1]) == "MultixClassifier(random_state=0)"
    assert model.predict(pd.DataFrame({"x": [2, 17]})).tolist() == [[0, 0, 1], [1, 1, 0]]
    assert main([*command, "--set", "max_epochs=1"]) == 0
    assert type(sklearn_multix.load(path)[-1]).__name__ == "ColumnBundleClassifier"


def test_a_kept_list_of_tags_is_written_as_predicted_tags_are(run):
    tags = [["new york", "jazz"] if first else ["jazz"] for first in Y[:, 0]]
    pd.DataFrame({"x": X[:, 0], "tags": tags}).to_json("a.jsonl", orient="records", lines=True)
    run("fit a.jsonl --labels tags --model br -o m")
    found = pd.read_csv(io.StringIO(run("predict m a.jsonl --keep tags --tags")))
    assert found.tags.tolist() == ["|".join(row) for row in tags]
