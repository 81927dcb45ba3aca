"""Text, the saved model in Python, and training further."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sklearn_multix
from sklearn_multix.cli import main
from tests.saved_models.models import CLASSES, TABLE, TAGS
from tests.saved_models.test_compatibility import opened

TINY = "--set max_epochs=2 --set n_members=1 --set hidden_size=8 -q"
RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=(60, 2))
TEXTS = [f"a {'smoky' if a else 'plain'} song, a song {'Live' if b else 'taped'}" for a, b in Y]
SONGS = pd.DataFrame({"review": TEXTS, "tag_jazz": Y[:, 0], "tag_live": Y[:, 1]})
FORMAT_1 = Path(__file__).parents[1] / "saved_models" / "format_1"


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    ("filler", "words"),
    [
        ("好什么一是办还请你个已经直为晚怎天", ["闪退", "物流"]),
        ("กขคงจฉชซญดตถทนบป", ["พัสดุ", "เงิน"]),
    ],
)
def test_unspaced_text_needs_no_flag(run, filler, words):
    rng = np.random.default_rng(0)
    pieces = ([*rng.choice([*filler], 20), *np.array(words)[row == 1]] for row in [*Y] * 5)
    texts = ["".join(rng.permutation(each)) for each in pieces]
    pd.concat([SONGS] * 5).assign(review=texts).to_csv("a.csv", index=False)
    run("fit a.csv --labels tag_ --model br -o m")
    assert "text_0" in sklearn_multix.load("m")["prepare"].named_transformers_
    out = run("compare a.csv --labels tag_ --models br --cv 2 --scoring roc_auc -q")
    row = next(line for line in out.splitlines() if line.startswith("br"))
    assert float(row.split()[1]) > 0.95


def test_text_flags_reach_the_vectoriser(run):
    SONGS.assign(x=Y[:, 0]).to_csv("a.csv", index=False)
    flags = "--word-ngrams 1 --char-ngrams none --min-count 5 --max-features 6 --no-lowercase"
    run(f"fit a.csv --labels tag_ --model br -o m {flags}")
    names = sklearn_multix.load("m")["prepare"]["text_0"].get_feature_names_out()
    assert names.tolist() == [f"word:{w}" for w in ("Live", "a", "plain", "smoky", "song", "taped")]
    line = "compare a.csv --labels tag_ --models br --cv 2 -q"
    assert "Keep one" in run(f"{line} --word-ngrams none --char-ngrams none", 1)
    assert "--min-count is for text" in run(f"{line} --drop review --min-count 2", 1)
    with pytest.raises(SystemExit, match="2"):
        main([*line.split(), "--char-ngrams", "5-2"])


def test_n_jobs_reaches_the_model(run):
    SONGS.to_csv("a.csv", index=False)
    run("fit a.csv --labels tag_ --model br --n-jobs 2 -o m")
    assert sklearn_multix.load("m")[-1].n_jobs == 2


def test_a_text_model_takes_any_sequence_in_python(run):
    SONGS.to_csv("a.csv", index=False)
    run("fit a.csv --labels tag_ --model br -o m")
    model = sklearn_multix.load("m")
    expected = model.predict_proba(pd.DataFrame({"review": [TEXTS[0], "", "", ""]}))
    texts = [TEXTS[0], "", None, np.nan]
    frame = pd.DataFrame({"id": range(4), "review": pd.Categorical(texts)})
    for X in (texts, np.array(texts, dtype=object), pd.Series(texts, name="other"), frame):
        assert_array_equal(model.predict_proba(X), expected)
    for X in (np.array(TEXTS), pl.Series(TEXTS), pl.DataFrame({"n": Y[:, 0], "review": TEXTS})):
        assert_array_equal(model.predict(X), Y)
    assert_array_equal(model.predict_proba([None]), expected[1:2])
    with pytest.raises(ValueError, match="Put it in a list"):
        model.predict(TEXTS[0])


def test_a_model_of_numbers_takes_other_dtypes_and_columns(run):
    frame = pd.DataFrame({"n": Y[:, 0] * 3, "on": np.where(Y[:, 1], "yes", "no"), "y": Y[:, 0]})
    frame.to_csv("a.csv", index=False)
    run("fit a.csv --labels y --model br -o m")
    expected, model = table(run("predict m a.csv --proba")), sklearn_multix.load("m")
    typed = frame.assign(n=frame["n"].astype("Int8"), on=pd.array(Y[:, 1], dtype="boolean"))
    for X in (frame, frame.astype(str).iloc[:, ::-1], typed, Y * [3, 1]):
        assert_allclose(model.predict_proba(X), expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["command_line", "command_line_baseline", "command_line_classes"])
def test_a_released_model_serves_the_commands_and_python(run, name):
    path, truth = FORMAT_1 / f"{name}.multix", {"team": CLASSES} if "classes" in name else TAGS
    model, saved = opened(path), dict(np.load(path.with_suffix(".npz")))
    count = len(saved["predict"])
    rows = TABLE.assign(**truth)[:count].iloc[:, ::-1]
    rows.to_csv("a.csv", index=False)
    found = table(run(f"predict '{path}' a.csv"))
    assert list(found) == list(truth)
    assert_array_equal(found, saved["predict"].reshape(count, -1))
    close = {"desired": saved["predict_proba"], "rtol": 1e-4, "atol": 1e-5}
    assert_allclose(table(run(f"predict '{path}' a.csv --proba")), **close)
    assert [name for name, _ in model.steps] == ["columns", "prepare", "model"]
    accuracy = float(run(f"evaluate '{path}' a.csv --scoring accuracy").split()[-1])
    y = CLASSES if "classes" in name else rows[list(truth)].to_numpy()
    assert accuracy == pytest.approx(model.score(TABLE[:count], y[:count]), abs=1e-4)


@pytest.mark.parametrize("kind", ["molecule", "vector"])
def test_molecules_and_embeddings_from_fit_to_predict(run, kind):
    if kind == "molecule":
        pytest.importorskip("rdkit")
        cells = [f"{'c1ccccc1' if a else 'CC'}{'C(=O)O' if b else 'N'}" for a, b in Y]
    else:
        cells = [[a + 0.5, b + 0.5, 1.5] for a, b in Y.tolist()]
    frame = SONGS.drop(columns="review").assign(item=cells)
    frame.to_json("a.jsonl", orient="records", lines=True)
    frame[["item"]].to_csv("new.csv", index=False)
    run(f"fit a.jsonl --labels tag_ --model br -o m {'--smiles item' * (kind == 'molecule')}")
    assert_array_equal(table(run("predict m new.csv")), Y)
    assert run("evaluate m a.jsonl --scoring f1_micro").split()[-1] == "1.0000"
    model = sklearn_multix.load("m")
    for X in (frame, cells, frame["item"]):
        assert_array_equal(model.predict(X), Y)
    sklearn_multix.save(model, "again")
    assert_array_equal(table(run("predict again new.csv")), Y)


def test_blanks_may_be_absent_and_are_remembered(run):
    SONGS.replace(0, "").to_csv("a.csv", index=False)
    assert "--blank absent" in run("fit a.csv --labels tag_ -o m -q", 1)
    run("fit a.csv --labels tag_ --model br -o m -q --blank absent")
    assert run.err == ""
    assert_array_equal(table(run("predict m a.csv")), Y)
    micro = run("evaluate m a.csv --per-label").splitlines()[-4].split()
    assert micro == ["micro", "avg", *["1.0000"] * 3, "120", str(Y.sum())]


def test_quoting_is_remembered_for_files_of_the_same_kind(run, tmp_path):
    (tmp_path / "a.csv").write_text("text,y\n" + '"one two,a\nthree four",b\n' * 3)
    run("fit a.csv --labels y --text text --quoting none --model br -o m")
    assert run("predict m a.csv --keep text").count("\n") == 7


def test_warm_start_trains_the_saved_model_further(run):
    SONGS.to_csv("a.csv", index=False)
    # Other words, the labels in another order, and one that is new.
    later = SONGS.assign(review=SONGS["review"] + " encore", tag_new=1)
    later.iloc[:, ::-1].to_csv("b.csv", index=False)
    line = f"--labels tag_ -o m --model clb --min-count 2 {TINY}"
    run(f"fit a.csv {line}")
    expected = sklearn_multix.load("m")
    run(f"fit b.csv {line} --set warm_start=True")
    assert "'tag_new'" in run.err
    expected[-1].set_params(warm_start=True).fit(expected[:-1].transform(later), Y)
    model = sklearn_multix.load("m")
    assert len(model[-1].history_) > 2 and not model[-1].warm_start
    assert_allclose(table(run("predict m a.csv --proba")), expected.predict_proba(SONGS), atol=1e-6)

    before = Path("m").read_bytes()
    for flags, message in [
        ("--model c2ae", "not c2ae"),
        ("--min-count 3", "keeps its vocabulary"),
        ("--set hidden_size=9", "hidden_size"),
        ("-o other", "no model at other"),
    ]:
        assert message in run(f"fit a.csv {line} --set warm_start=True {flags}", 1)
    assert Path("m").read_bytes() == before


def test_warm_start_says_where_it_cannot(run):
    SONGS.to_csv("a.csv", index=False)
    run("fit a.csv --labels tag_ --model br -o m")
    assert "cannot be trained further" in run("fit a.csv -o m --set warm_start=True", 1)
    assert "only for fit" in run("compare a.csv --labels tag_ --set warm_start=True", 1)
