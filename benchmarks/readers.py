"""CPU time of the file readers: ARFF against liac-arff, and every text format as it grows.

python -m benchmarks.readers

The real files are left out where their folder is absent.
"""

import bz2
import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import arff
import numpy as np
import pandas as pd

from benchmarks.data import DATA
from benchmarks.record import record
from benchmarks.timing import side_by_side
from sklearn_multix.datasets import load

REAL_FILES = (
    "mulan/emotions.arff",
    "mulan/foodtruck.arff",
    "mulan/medical.arff",
    "meka/Music_missing_classes.arff",
    "meka/solar_flare.arff",
    "meka/Enron.arff.bz2",
)
N_LABELS, N_VALUES, SPARSE_WIDTH = 10, 50, 2000
SIZES = (2_000, 16_000)


def read_with_liac(path: Path, is_sparse: bool) -> Any:
    """Only as far as its lists: unlike ``load``, it is spared building the arrays."""
    with (bz2.open if path.suffix == ".bz2" else open)(path, "rt") as text:
        layout = arff.COO if is_sparse else arff.DENSE
        return arff.load(text, encode_nominal=True, return_type=layout)


def write_files(folder: Path, n_rows: int) -> dict[str, Path]:
    """The same random rows in each text format."""
    rng = np.random.default_rng(0)
    Y = (rng.random((n_rows, N_LABELS)) < 0.2).astype(int).astype(str).tolist()
    X = [list(map(str, row)) for row in rng.random((n_rows, N_VALUES)).round(4).tolist()]
    step = SPARSE_WIDTH // N_VALUES
    indices = (step * np.arange(N_VALUES) + rng.integers(step, size=(n_rows, N_VALUES))).tolist()

    def header(width: int, kind: str = "numeric") -> list[str]:
        labels = [f"@attribute y{i} {{0,1}}" for i in range(N_LABELS)]
        features = [f"@attribute x{i} {kind}" for i in range(width)]
        return [f"@relation 'random: -C {N_LABELS}'", *labels, *features, "@data"]

    words = ["'a b'", "'c d'"]
    names = [*(f"y{i}" for i in range(N_LABELS)), *(f"x{i}" for i in range(N_VALUES))]
    lines = {
        "dense.arff": header(N_VALUES),
        "missing.arff": header(N_VALUES),
        "quoted.arff": header(N_VALUES, f"{{{','.join(words)}}}"),
        "sparse.arff": header(SPARSE_WIDTH),
        "sparse.libsvm": [],
        "dense.csv": [",".join(names)],
        "vectors.jsonl": [],
        "fasttext.txt": [],
    }
    for y, x, columns in zip(Y, X, indices, strict=True):
        positives = [str(label) for label, cell in enumerate(y) if cell == "1"]
        pairs = list(zip(columns, x, strict=True))
        entries = [f"{i} 1" for i in positives] + [f"{N_LABELS + i} {v}" for i, v in pairs]
        lines["dense.arff"].append(",".join(y + x))
        lines["missing.arff"].append(",".join([*y, "?", *x[1:]]))
        lines["quoted.arff"].append(",".join(y + [words[cell < "0.5"] for cell in x]))
        lines["sparse.arff"].append(f"{{{','.join(entries)}}}")
        lines["sparse.libsvm"].append(
            " ".join([",".join(positives), *(f"{i}:{v}" for i, v in pairs)])
        )
        lines["dense.csv"].append(",".join(y + x))
        lines["vectors.jsonl"].append(json.dumps({"x": [*map(float, x)], "y": [*map(int, y)]}))
        lines["fasttext.txt"].append(" ".join([*(f"__label__{i}" for i in positives), *x]))
    paths = {name: folder / f"{n_rows}_{name}" for name in lines}
    for name, path in paths.items():
        path.write_text("\n".join(lines[name]) + "\n")
    return paths


def against_liac(files: dict[str, Path]) -> pd.DataFrame:
    table = pd.DataFrame(columns=["`load`, ms", "liac-arff, ms"]).rename_axis("File")
    for name, path in files.items():
        is_sparse = hasattr(load(path).data, "nnz")
        seconds = side_by_side(partial(load, path), partial(read_with_liac, path, is_sparse))
        table.loc[name] = [f"{1000 * each:.1f}" for each in seconds]
    return table


def growth(files: dict[int, dict[str, Path]]) -> pd.DataFrame:
    table = pd.DataFrame(columns=[f"{size:,} rows" for size in SIZES]).rename_axis("µs a row")
    for name in files[SIZES[0]]:
        labels = "y" if name.endswith((".csv", ".jsonl")) else None
        readers = [partial(load, files[n][name], labels) for n in SIZES]
        table.loc[name] = [f"{1e6 * s:.0f}" for s in side_by_side(*readers, n_rounds=3) / SIZES]
    return table


def main() -> None:
    real = {Path(name).name: DATA.parent / "formats" / name for name in REAL_FILES}
    with TemporaryDirectory() as folder:
        files = {size: write_files(Path(folder), size) for size in SIZES}
        generated = {name: path for name, path in files[SIZES[0]].items() if ".arff" in name}
        present = {name: path for name, path in (real | generated).items() if path.exists()}
        record("arff", against_liac(present), "readers")
        record("readers", growth(files), "readers")


if __name__ == "__main__":
    main()
