"""``fit --stream``, on files of several chunks that are sorted as badly as they can be."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sklearn_multix
from sklearn_multix import ColumnBundleClassifier, _memory
from sklearn_multix._model import chunks
from sklearn_multix.datasets import _spool, load
from sklearn_multix.datasets._load import load_sample
from sklearn_multix.files._streaming import fitting, sample
from tests.cli.files import TAGS, TINY, joined, numbers, table, tickets
from tests.internals import predictor_of

N_ROWS = 600
_rng = np.random.default_rng(0)
X = _rng.normal(size=(N_ROWS, 3)).round(4)
X = X[np.lexsort((X > 0).T)]
Y = (X > 0).astype(int)
FRAME = pd.DataFrame(X, columns=list("uvw"))
# With this seed, the sample lacks the last rows.
QUICK = "--stream --seed 1 --set max_epochs=1 --set n_members=1 --set hidden_size=8 -q -o m"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(sample, "_FEWEST_ROWS", 150)
    monkeypatch.setattr(sample, "_MOST_ROWS", 150)


@pytest.fixture
def fed(monkeypatch):
    """What the network is given: the chunks, and then the held-out rows."""
    parts, fit = [], chunks.fit_in_chunks

    def spy(network, chunk, n_chunks, n_rows, held_out):
        given = [*map(chunk, range(n_chunks)), held_out]
        parts[:] = [(X, np.asarray(y)) for X, y in given]
        fit(network, chunk, n_chunks, n_rows, held_out)

    monkeypatch.setattr(chunks, "fit_in_chunks", spy)
    return parts


def libsvm(last="0 1:1"):
    pairs = zip(X, Y, strict=True)
    lines = [f"{','.join(map(str, np.flatnonzero(y)))} 1:{u} 2:{v} 3:{w}" for (u, v, w), y in pairs]
    Path("a.svm").write_text("\n".join([*lines, last]))


def rows_of(X, y):
    X = X.toarray() if hasattr(X, "toarray") else np.asarray(X)
    return Counter(map(tuple, np.column_stack([X, y]).tolist()))


def test_the_chunks_are_fair_samples_that_add_up_to_the_file(run, fed):
    # The last line has the first and the last index, and a label, that no other has.
    libsvm("1,5 0:2 9:3")
    run(f"fit a.svm {QUICK}")
    assert sum((rows_of(*part) for part in fed), Counter()) == rows_of(
        *load("a.svm", return_X_y=True)
    )
    assert len(fed) > 4 and 40 < len(fed[-1][1]) < 90
    for _, y in fed:
        assert len(y) <= 150 and np.allclose(y[:, :3].mean(axis=0), 0.5, atol=0.2)
    assert table(run("predict m a.svm")).shape == (N_ROWS + 1, 6)
    assert sorted(path.name for path in Path().iterdir()) == ["a.svm", "m"]


def test_a_sorted_parquet_file_trains_a_model_like_any_other(run):
    frame = FRAME.assign(tags=[[*TAGS[y == 1]] for y in Y], key=np.where(Y[:, 2], "late", "early"))
    frame.at[N_ROWS - 1, "tags"] = ["account", *TAGS]
    frame.drop(columns="w").to_parquet("a.parquet", row_group_size=100)
    settings = "--set n_members=1 --set hidden_size=16 --set learning_rate=0.05 --set max_epochs=4"
    run(f"fit a.parquet --labels tags --stream --seed 1 --threshold f1_micro {settings} -o m")
    assert "rows in 5 chunks" in run.err
    assert numbers(run("evaluate m a.parquet"))["f1_micro"][0] > 0.93
    assert list(table(run("predict m a.parquet --threshold f1_macro"))) == ["account", *TAGS]
    network = sklearn_multix.load("m")[-1]
    assert network.n_iter_ == 4 and network.thresholds_[1] != 0.5 and network.batch_size == "auto"
    # An update weighs its rows against these.
    assert 500 < predictor_of(network).training["n_rows"] < N_ROWS
    run("update m a.parquet -o m -q")


def test_training_stops_early_and_keeps_the_best_epoch(run, fed):
    FRAME.assign(y=_rng.integers(2, size=N_ROWS))[:160].to_csv("a.csv", index=False)
    settings = "--set n_members=1 --set patience=2 --set calibrate=False --set learning_rate=0.1"
    run(f"fit a.csv --labels y, --stream {settings} -q -o m")
    network, (X_val, y_val) = sklearn_multix.load("m")[-1], fed[-1]
    losses = [epoch["valid_loss"] for epoch in network.history_]
    assert len(losses) < 20 and np.argmin(losses) < len(losses) - 1
    chances = network.predict_proba(X_val)
    loss = -np.log(np.where(y_val, chances, 1 - chances)).mean()
    assert loss == pytest.approx(min(losses), rel=1e-4)


def test_every_auto_is_that_of_the_whole_file(run):
    libsvm()
    run("fit a.svm --stream --set max_epochs=1 --set early_stopping=False -q -o m")
    whole = ColumnBundleClassifier(max_epochs=1).fit(*load("a.svm", return_X_y=True))
    assert sklearn_multix.load("m")[-1].auto_params_ == whole.auto_params_


def test_text_groups_and_a_hierarchy(run, fed):
    frame = tickets()[:400].assign(user=np.arange(400) // 20, number=np.arange(400) // 20)
    frame.to_json("a.jsonl", orient="records", lines=True)
    Path("tree.csv").write_text("bug,technical\n")
    flags = "--labels tags --drop id --text text --groups user --hierarchy tree.csv"
    flags += " --blank unknown"
    run(f"fit a.jsonl {flags} {QUICK}")
    *trained, held = (
        {*X[:, :1].toarray().ravel()} if hasattr(X, "toarray") else {*X[:, 0]} for X, _ in fed
    )
    assert 1 <= len(held) <= 4 and held.isdisjoint(set().union(*trained))
    assert all((y[:, 1] == y[:, 3]).all() and (y != -1).all() for _, y in fed)
    frame[["text", "number"]].to_csv("b.csv", index=False)
    assert list(table(run("predict m b.csv"))) == [*TAGS, "technical"]


def test_identical_rows_are_held_out_together(run, fed):
    pd.concat([FRAME.assign(y=Y[:, 0])[::2]] * 2).to_csv("a.csv", index=False)
    run(f"fit a.csv --labels y {QUICK}")
    assert {*rows_of(*fed[-1]).values()} == {2}


@pytest.mark.parametrize(
    ("flags", "header"),
    [
        ("--labels kind --features u,v --proba", ["kind=a", "kind=b", "kind=rare"]),
        ("--labels w --features u,v --target-type continuous --std", ["w", "w_std"]),
        (
            "--labels kind,flag,w --features u,v --target-type mixed --std",
            ["kind", "flag", "w", "w_std"],
        ),
        ("--labels kind,flag --features u --target-type multiclass-multioutput --std", None),
        ("--labels share --features u,v --target-type soft --proba", ["share"]),
    ],
)
def test_other_targets_with_blanks_and_a_class_of_one_row(run, flags, header):
    frame = FRAME.assign(kind=np.where(Y[:, 0], "a", "b"), flag=Y[:, 1], share=Y.mean(axis=1))
    frame.loc[N_ROWS - 2, "kind"] = "rare"
    frame.loc[N_ROWS - 1, ["kind", "w", "share"]] = None
    frame.to_csv("a.csv", index=False)
    flags, asked = flags.rsplit(" ", 1)
    run(f"fit a.csv {flags} {QUICK} --set validation_fraction=0.05")
    assert list(table(run(f"predict m a.csv {asked * bool(header)}"))) == (
        header or ["kind", "flag"]
    )
    assert numbers(run("evaluate m a.csv"))


@pytest.mark.parametrize(
    ("name", "last", "message"),
    [
        ("a.svm", "0 1:x", "line 601: Expected labels"),
        ("a.svm", "0 400000000:1", "line 601: The file implies 400,000,000 features"),
        ("a.svm", "99999999 1:1", "implies 100,000,000 labels"),
        ("a.csv", "1,2,three,1", "line 602: The column 'w' is nearly all numbers"),
        ("a.csv", "1,2,3,maybe", "The classes are numbers, or yes and no, but"),
        ("b.csv", "1,2,3,a|b", "'a|b' could be one class or several tags"),
    ],
)
def test_a_bad_last_row_is_found_before_training(run, fed, name, last, message):
    libsvm(last)
    y = Y[:, 0] if name == "a.csv" else np.where(Y[:, 0], "a", "b")
    Path(name).with_suffix(".csv").write_text(FRAME.assign(y=y).to_csv(index=False) + last)
    assert message in run(f"fit {name} {'--labels y' * name.endswith('csv')} {QUICK}", 1)
    assert not fed


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model br", "needs a network"),
        ("--precision 0.9", "use the guarantee command"),
        ("--set warm_start=True", "no model at m"),
        ("--set schedule=halving", "keeps the learning rate constant"),
        ("--set max_epoch=1", "has no parameter 'max_epoch'"),
        ("--set max_epochs=0", "'max_epochs' parameter"),
        ("--bag-id b", "part those of one --bag-id"),
        ("--format npz", "reads Parquet, LIBSVM"),
        ("--groups g", "--groups names a column"),
    ],
)
def test_what_cannot_stream_is_refused_before_the_file_is_read(run, flags, message):
    assert message in run(f"fit missing.svm --stream {flags} -q -o m", 1)


def test_a_file_that_would_not_fit_streams_by_itself_or_is_refused(run, monkeypatch):
    libsvm()
    np.savez("a.npz", X=X, Y=Y)
    run(f"fit a.svm {TINY} -o m")
    assert not run.err
    monkeypatch.setattr(_memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr(fitting, "memory_left", lambda: 10_000)
    run(f"fit a.svm {TINY} -o m")
    assert run.err.startswith("Streaming a.svm, since a fit in memory needs about")
    monkeypatch.setattr(_memory, "memory_left", lambda: 10_000)
    for line in ("fit a.svm --no-stream -q -o m", "fit a.svm --model br -q -o m", "describe a.svm"):
        assert "fit --stream" in run(line, 1)
    assert "save it as Parquet or LIBSVM" in run("fit a.npz -q -o m", 1)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_sample_is_fair(tmp_path, name):
    frame = pd.DataFrame({"x": np.arange(3000), "y": joined(np.eye(3)[np.arange(3000) % 3], TAGS)})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=700)
    found, n_rows = load_sample(tmp_path / name, 600, 0, labels="y", features=["x"])
    rows = found.data["x"].to_numpy(int)
    assert n_rows == 3000 and len({*rows}) == 600 and (found.target == TAGS[rows % 3]).all()
    assert np.allclose(np.bincount(rows // 1000), 200, atol=35)


def test_a_shuffle_in_several_rounds_keeps_each_row_once(tmp_path, monkeypatch):
    monkeypatch.setattr(_spool, "_MOST_PILES", 3)
    chunks = (_spool.Chunk(rows[:, None], -rows) for rows in np.arange(4000).reshape(40, -1))
    found = list(_spool.shuffled(chunks, 4000, 200, tmp_path, np.random.default_rng(0)))
    whole = _spool.joined(found)
    assert sorted(whole.X[:, 0]) == [*range(4000)] and (whole.y == -whole.X[:, 0]).all()
    assert all(chunk.n_rows <= 200 and abs(chunk.X.mean() - 2000) < 500 for chunk in found)
