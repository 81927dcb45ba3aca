"""A damaged file is read, or refused with a ValueError that names it. Nothing else escapes."""

import io
import os

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from sklearn_multix.datasets import load

ROUNDS = int(os.environ.get("MULTIX_MUTATIONS", 100))
FRAME = pd.DataFrame({"x": [1.5, 2, 3], "note": ["a b", "c", "a"], "y_a": [1, 0, 1], "y_b": 0})
X, Y = np.arange(12.0).reshape(4, 3), np.array([[1, 0], [0, 1], [1, 1], [0, 0]])
HEAD = "@relation 'r: -C 2'\n@attribute a {0,1}\n@attribute b {0,1}\n"
TOKENS = [*"{}'\",?%@\\ \t\n\r-+.e:|;[]/019\0é", "9" * 30, "nan", "inf", "@data", "relational"]


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


SAMPLES = {
    "dense.arff": HEAD
    + "@attribute k {u,v,'w x'}\n@attribute s string\n@data\n1,0,u,'t'\n0,?,v,z\n",
    "sparse.arff": HEAD + "@attribute k {u,v,w}\n@attribute x real\n@data\n{0 1,3 2}\n{2 w},{2}\n",
    "bags.arff": HEAD + '@attribute g relational\n@attribute x real\n@end g\n@data\n1,0,"1\\n2"\n',
    "plain.txt": "0,2 1:0.5 3:2\n 2:1\n1 1:1\n",
    "header.txt": "2 4 3\n0,2 1:0.5 3:2\n1 0:1\n",
    "table.csv": 'x,note,y_a,y_b\n1.5,"a, b",1,0\n2,c,no,\n3,,1,1\n',
    "table.tsv": 'x\tnote\ty_a\ty_b\n1.5\t"a b\t1\t0\n2\tc"\tno\t\n3\t\t1\t1\n',
    "lists.csv": "v,y_\n[1 2.5],['a' 'b']\n\"[3, None]\",\"('c',)\"\n[0 1],[]\n",
    "lists.jsonl": '{"v": [1, 2], "m": {"k": "u"}, "y_": [1, 0]}\n{"v": null, "y_": [0, null]}\n',
    "fast.txt": "__label__a __label__b one two\nthree __label__b\n",
    "tree.arff": "@attribute x real\n@attribute c hierarchical a,a/b,c\n@data\n1,a/b@c\n2,?\n",
    "set.mat": saved(lambda f: savemat(f, {"data": sparse.csc_matrix(X), "target": Y.T})),
    "set.npz": saved(lambda f: np.savez(f, X=X, Y=Y, view_sizes=[1, 2])),
    "table.parquet": saved(FRAME.to_parquet),
    "table.xlsx": saved(FRAME.to_excel),
}


def mutate(content, rng):
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(len(content) + 1)
        if isinstance(content, str):
            content = (
                content[:at]
                + TOKENS[rng.integers(len(TOKENS))] * rng.integers(2)
                + content[at + rng.integers(4) :]
            )
        else:
            content = content[:at] + rng.bytes(1) + content[at + 1 :]
    return content[: rng.integers(len(content))] if rng.random() < 0.1 else content


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SAMPLES)
def test_mutated_files_only_raise_value_error(write, name):
    labels = "y_" if name.startswith(("table", "lists")) else None
    assert load(write(name, SAMPLES[name]), labels).target_type == "multilabel"
    refused = 0
    # Each MATLAB file costs a process.
    for seed in range(ROUNDS // 20 if name == "set.mat" else ROUNDS):
        path = write(name, mutate(SAMPLES[name], np.random.default_rng(seed)))
        try:
            load(path, labels)
        except ValueError as error:
            assert str(error).startswith(str(path)), seed
            refused += 1
    # Any text is a fastText file.
    assert refused or name == "fast.txt"


def test_a_matlab_file_that_crashes_scipy(write):
    content = saved(lambda file: savemat(file, {"data": X}))
    tag = np.array([9, X.nbytes], dtype="u4").tobytes()
    with pytest.raises(ValueError, match="damaged"):
        load(write("set.mat", content.replace(tag, b"\x0e" + tag[1:])))


def test_a_matlab_file_that_scipy_never_finishes(write, monkeypatch):
    monkeypatch.setattr("sklearn_multix.datasets._matlab_variables._LEAST_SECONDS", 0)
    with pytest.raises(ValueError, match="did not finish"):
        load(write("set.mat", SAMPLES["set.mat"]))
