"""Time and peak memory as the data grows, each case in a process of its own, on one thread.

python -m benchmarks.scaling [hashed mapped growth]
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
import torch
from scipy import sparse

from benchmarks.record import record
from sklearn_multix import (
    ColumnBundleClassifier,
    MultiInstanceCLB,
    MultixClassifier,
    save,
)
from sklearn_multix.baselines import LEML

# Fixed, so that no "auto" rule hides growth by choosing a smaller model.
FIXED = {"hidden_size": 128, "n_members": 3, "batch_size": 128, "early_stopping": False}
ONE_EPOCH = {"max_epochs": 1, "random_state": 0}
N_USED, N_MAPPED_FEATURES, N_MAPPED_LABELS = 10_000, 200, 20

# Makes the data, and gives the job, which returns its model.
Case = Callable[[], Callable[[], Any]]


class Cost(NamedTuple):
    """The megabytes that a job adds leave out the pages of files, which the system can drop."""

    seconds: float
    added: float
    saved: float


def _own_bytes(process: psutil.Process) -> int:
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def _run(case: Case, saves: bool, pipe: Any) -> None:
    torch.set_num_threads(1)
    job = case()
    pipe.send(_own_bytes(psutil.Process()))
    start, model = time.process_time(), job()
    pipe.send(time.process_time() - start)
    with tempfile.TemporaryDirectory() as folder:
        if saves:
            save(model, Path(folder) / "model")
        pipe.send(sum(file.stat().st_size for file in Path(folder).iterdir()))


def measure(case: Case, *, saves: bool = False) -> Cost:
    """In a fork of this process, whose memory is read every five milliseconds."""
    context = get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=_run, args=(case, saves, theirs))
    child.start()
    theirs.close()
    peak = before = ours.recv()
    watched = psutil.Process(child.pid)
    while not ours.poll(0.005):
        peak = max(peak, _own_bytes(watched))
    cost = Cost(ours.recv(), (peak - before) / 1e6, ours.recv() / 1e6)
    child.join()
    return cost


def _dense(n_rows: int, n_labels: int, n_features: int, seed: int = 0) -> tuple[Any, Any]:
    X = np.random.default_rng(seed).standard_normal((n_rows, n_features), dtype=np.float32)
    weights = np.random.default_rng(0).standard_normal((n_features, n_labels), dtype=np.float32)
    return X, (X @ weights > n_features**0.5).astype(np.int8)


def _fit_and_predict(model: Any, X: Any, Y: Any) -> Any:
    model.fit(X, Y).predict(X)
    return model


def _words(model: Any, width: int) -> Any:
    """2,000 texts of 50 words. Each of ten labels follows 200 of the words."""
    rng = np.random.default_rng(0)
    words = rng.permutation(np.arange(2000 * 50) % N_USED).reshape(2000, 50)
    Y = np.column_stack([(words // 200 == label).any(axis=1) for label in range(10)])
    columns = np.sort(rng.choice(width, N_USED, replace=False))[words.ravel()]
    X = sparse.csr_array(
        (np.ones(words.size), (np.arange(2000).repeat(50), columns)), (2000, width)
    )
    if isinstance(model, MultiInstanceCLB):
        X, Y = [X[row : row + 2] for row in range(0, 2000, 2)], Y[::2] | Y[1::2]
    elif getattr(model, "views", None):
        model.set_params(views=[width // 2] * 2)
    return partial(_fit_and_predict, model, X, Y)


def hashed() -> None:
    models = {
        "`ColumnBundleClassifier`": ColumnBundleClassifier(**ONE_EPOCH),
        "The same with two views": ColumnBundleClassifier(views=[1, 1], **ONE_EPOCH),
        "`MultiInstanceCLB`": MultiInstanceCLB(**ONE_EPOCH),
        "`MultixClassifier`, kernel and linear": MultixClassifier(
            ["kernel", "linear"], random_state=0
        ),
        "`LEML`": LEML(),
    }
    rows = {}
    for name, model in models.items():
        costs = [measure(partial(_words, model, w), saves=True) for w in (N_USED, 2**20, 2**24)]
        rows[name] = _side_by_side(costs, ".1f", ".0f", ".1f")
    _record("hashed", "10,000 / 2²⁰ / 2²⁴ columns", rows, ["CPU s", "Added MB", "Saved MB"])


@contextmanager
def _files(n_rows: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        create = partial(np.lib.format.open_memmap, mode="w+")
        X = create(Path(name) / "X.npy", dtype=np.float32, shape=(n_rows, N_MAPPED_FEATURES))
        Y = create(Path(name) / "Y.npy", dtype=np.int8, shape=(n_rows, N_MAPPED_LABELS))
        for start in range(0, n_rows, 1000):
            rows = np.s_[start : start + 1000]
            X[rows], Y[rows] = _dense(1000, N_MAPPED_LABELS, N_MAPPED_FEATURES, start + 1)
        X[::1000, 0] = np.nan
        del X, Y
        yield Path(name)


def _from_files(model: Any, folder: Path, mode: Any) -> Any:
    return lambda: model.fit(*(np.load(folder / f"{name}.npy", mmap_mode=mode) for name in "XY"))


def mapped() -> None:
    network = ColumnBundleClassifier(hidden_size=32, n_members=1, **ONE_EPOCH)
    cases = {
        "`ColumnBundleClassifier`, read into memory": (network, None),
        "`ColumnBundleClassifier`, mapped": (network, "r"),
        "`MultixClassifier`, linear, mapped": (MultixClassifier(["linear"], random_state=0), "r"),
    }
    costs: dict[str, list[Cost]] = {name: [] for name in cases}
    for n_rows in (100_000, 500_000):
        with _files(n_rows) as folder:
            for name, (model, mode) in cases.items():
                costs[name].append(measure(partial(_from_files, model, folder, mode)))
    rows = {name: _side_by_side(pair, ".0f", ".0f") for name, pair in costs.items()}
    _record("mapped", "100,000 / 500,000 rows (82 / 410 MB)", rows, ["CPU s", "Added MB"])


def _matrix(rows: int = 3000, labels: int = 100, views: int = 0, **options: Any) -> Any:
    options |= {"views": [20] * views if views else None}
    model = ColumnBundleClassifier(**FIXED, **ONE_EPOCH, **options)
    return partial(_fit_and_predict, model, *_dense(rows, labels, 20 * views or 120))


def _bags(size: int) -> Any:
    X, Y = _dense(2000 * size, 1, 50)
    model = MultiInstanceCLB(**FIXED, **ONE_EPOCH)
    return partial(_fit_and_predict, model, X.reshape(2000, size, 50), Y[::size, 0])


def growth() -> None:
    unshared = partial(_matrix, rows=1000, share_columns=False)
    pairs = {
        "3,000 / 30,000 rows": [partial(_matrix, rows=n) for n in (3000, 30_000)],
        "100 / 1,000 labels": [partial(_matrix, labels=n) for n in (100, 1000)],
        "30 / 300 unshared labels": [partial(unshared, labels=n) for n in (30, 300)],
        "3 / 30 views": [partial(_matrix, views=n) for n in (3, 30)],
        "5 / 50 instances in 2,000 bags": [partial(_bags, n) for n in (5, 50)],
    }
    rows = {name: _side_by_side(map(measure, pair), ".1f", ".0f") for name, pair in pairs.items()}
    _record("growth", "An epoch and a prediction", rows, ["CPU s", "Added MB"])


def _side_by_side(costs: Any, *formats: str) -> list[str]:
    columns = zip(zip(*costs, strict=True), formats, strict=False)
    return [" / ".join(format(value, spec) for value in values) for values, spec in columns]


def _record(section: str, title: str, rows: dict[str, list[str]], columns: list[str]) -> None:
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis(title)
    record(f"scaling_{section}", table, f"scaling {section}")


SECTIONS = {section.__name__: section for section in (hashed, mapped, growth)}

if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", "On held-out rows")  # One epoch may teach nothing.
    # Loads what torch imports on first use.
    ColumnBundleClassifier(**ONE_EPOCH).fit(*_dense(20, 2, 5))
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
