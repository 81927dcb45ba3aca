"""Every reader keeps many labels sparse, and sparse and dense labels say the same."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from sklearn_multix import _memory
from sklearn_multix.datasets import _hiding, _label_matrix, hide_labels, load

N_ROWS, N_LABELS = 3000, 6000
# Every label occurs, and the names sort as their numbers do.
IDS = np.random.default_rng(0).permutation(N_LABELS).reshape(N_ROWS, 2)
IDS.sort(axis=1)
TAGS = [[f"t{label:04}" for label in row] for row in IDS]
Y = sparse.csr_matrix((np.ones(IDS.size), IDS.ravel(), np.arange(N_ROWS + 1) * 2))
X = np.ones((N_ROWS, 1))


def write_many(path):
    """The same labels in the format of a name; returns the options that read them."""
    table, lines = pd.DataFrame({"x": X[:, 0], "y": TAGS}), []
    match path.name:
        case "a.svm" | "header.svm":
            lines = [f"{N_ROWS} 1 {N_LABELS}"] * (path.name == "header.svm")
            lines += [f"{a},{b} 0:1" for a, b in IDS]
        case "a.ft":
            lines = [f"__label__{a} __label__{b} text" for a, b in TAGS]
        case "a.csv":
            lines = ["x,y", *(f"1,{a}|{b}" for a, b in TAGS)]
        case "bags.csv":
            lines = ["bag,x,y", *(f"{a},1,{y}" for a, b in TAGS for y in ("", f"{a}|{b}"))]
        case "a.jsonl":
            lines = [json.dumps({"x": 1, "y": row}) for row in TAGS]
        case "a.arff":
            lines = [f"@relation 'a: -C {N_LABELS}'"]
            lines += [f"@attribute t{label} {{0,1}}" for label in range(N_LABELS)]
            lines += ["@attribute x numeric", "@data", *(f"{{{a} 1,{b} 1}}" for a, b in IDS)]
        case "a.parquet":
            table.to_parquet(path)
        case "a.mat":
            io.savemat(path, {"X": X, "Y": Y.T})
        case "a.npz":
            np.savez(path, X=X, Y_indices=Y.indices, Y_indptr=Y.indptr, Y_shape=Y.shape)
    if lines:
        path.write_text("\n".join(lines))
    if path.name == "bags.csv":
        return {"labels": "y", "bag_id": "bag", "blank": "absent"}
    return {"labels": "y"} if path.suffix in (".csv", ".jsonl", ".parquet") else {}


@pytest.mark.parametrize(
    "name",
    [
        *("a.svm", "header.svm", "a.ft", "a.csv", "bags.csv", "a.jsonl"),
        "a.arff",
        "a.parquet",
        "a.mat",
        "a.npz",
    ],
)
def test_no_reader_allocates_rows_times_labels(tmp_path, name):
    options = write_many(tmp_path / name)
    tracemalloc.start()
    try:
        target = load(tmp_path / name, sparse_labels=True, **options).target
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert target.format == "csr" and target.has_canonical_format and not (target != Y).nnz
    assert peak < N_ROWS * N_LABELS * (2 if "bag_id" in options else 1)


@pytest.mark.parametrize(
    ("name", "text", "options", "expected"),
    [
        (
            "a.csv",
            "x,y\n1,a|b\n2,\n3,|\n4,?\n",
            {"labels": "y"},
            [[1, 1], [-1, -1], [0, 0], [-1, -1]],
        ),
        (
            "a.csv",
            "x,y\n1,a|b\n2,\n4,?\n",
            {"labels": "y", "blank": "absent"},
            [[1, 1], [0, 0], [-1, -1]],
        ),
        ("a.csv", "x,a,b\n1,1,\n2,0,1\n3,0,0\n", {"labels": -2}, [[1, -1], [0, 1], [0, 0]]),
        (
            "a.csv",
            "g,x,y\nu,1,\nu,2,a|b\nv,3,\nw,4,a\nw,5,a\n",
            {"labels": "y", "bag_id": "g", "blank": "unknown"},
            [[1, 1], [-1, -1], [1, 0]],
        ),
        ("a.arff", "{0 1,1 ?}\n{1 1,2 5}\n{}", {}, [[1, -1], [0, 1], [0, 0]]),
        ("a.arff", "{0 1,1 ?}\n{0 0,1 1}", {"blank": "absent"}, [[1, 0], [0, 1]]),
        ("a.arff", "{0 1,1 -1}\n{1 1}", {}, [[1, -1], [0, 1]]),
        ("a.arff", "{0 1,1 -1}\n{1 1}", {"negative": -1}, [[1, 0], [-1, 1]]),
    ],
)
def test_both_forms_say_the_same(write, name, text, options, expected):
    header = (
        "@relation 'r: -C 2'\n@attribute a {0,1}\n@attribute b real\n@attribute x real\n@data\n"
    )
    path = write(name, header * (name == "a.arff") + text)
    assert load(path, **options).target.tolist() == expected
    target = load(path, sparse_labels=True, **options).target
    assert target.toarray().tolist() == expected and target.data.all()


def test_a_stored_minus_one_is_unknown_and_a_two_is_refused(tmp_path):
    parts = {"X": X[:2], "Y_indices": [0, 2, 1], "Y_indptr": [0, 2, 3], "Y_shape": [2, 3]}
    np.savez(tmp_path / "a.npz", Y_data=[1, -1, 1], **parts)
    found = load(tmp_path / "a.npz", sparse_labels=True).target
    assert found.toarray().tolist() == [[1, 0, -1], [0, 1, 0]]
    np.savez(tmp_path / "a.npz", Y_data=[1, -1, 2], **parts)
    with pytest.raises(ValueError, match="sample 2: The label 1 is 2"):
        load(tmp_path / "a.npz", sparse_labels=True)


def test_auto_is_sparse_only_where_a_dense_matrix_is_large_and_wasteful(write, monkeypatch):
    tags = "x,y\n1,a|b\n2,c\n3,d\n4,a\n"
    assert isinstance(load(write("a.csv", tags), "y").target, np.ndarray)
    monkeypatch.setattr(_label_matrix, "MAX_DENSE_CELLS", 3)
    assert sparse.issparse(load(write("a.csv", tags + "5,?\n"), "y").target)
    for text, labels, choice in [
        (tags, "y", False),
        (tags + "5,?\n6,?\n", "y", "auto"),
        ("x,a,b\n1,0,1\n2,0,0\n3,0,0\n", -2, "auto"),
    ]:
        found = load(write("a.csv", text), labels, sparse_labels=choice)
        assert isinstance(found.target, np.ndarray)
    with pytest.raises(ValueError, match="sparse_labels= must be one of"):
        load(write("a.csv", tags), "y", sparse_labels="yes")


def test_like_passes_the_choice_on(write):
    train = load(write("a.csv", "x,a,b,c\n1,1,0,0\n2,0,1,1\n"), -3, sparse_labels=True)
    with pytest.warns(UserWarning, match="lacks the labels 'b'"):
        test = load(write("b.csv", "c,x,a\n1,1,0\n0,2,\n"), like=train)
    assert test.target.toarray().tolist() == [[0, -1, 1], [-1, -1, 0]]
    assert isinstance(
        load(write("c.csv", "x,a,b,c\n1,1,0,0\n"), like=train, sparse_labels=False).target,
        np.ndarray,
    )


def test_what_cannot_fit_is_refused_with_the_way_out(write, monkeypatch):
    monkeypatch.setattr(_memory, "memory_left", lambda: 10**8)
    path = write("a.svm", "0,1 1:1\n" * 1000)
    assert load(path, 10**6).target.shape == (1000, 10**6)
    with pytest.raises(MemoryError, match=r"needs about 4\.0 GB.*sparse_labels=True"):
        load(path, 10**6, sparse_labels=False)
    like = {"feature_names": ["x"], "label_names": range(10**6), "target_type": "multilabel"}
    with pytest.raises(MemoryError, match=r"each of 99 rows.*blank='absent'"):
        load(write("a.csv", "x,y\n1,0|1\n" + "1,?\n" * 99), "y", like=like, sparse_labels=True)


def test_hiding_keeps_large_labels_sparse(monkeypatch):
    some = Y[:40, :500].astype(np.int8)
    assert isinstance(hide_labels(some, 0.1), np.ndarray)
    monkeypatch.setattr(_label_matrix, "MAX_DENSE_CELLS", 10)
    monkeypatch.setattr(_hiding, "_BLOCK_CELLS", 3000)
    less, more = (hide_labels(some, share, 0).toarray() for share in (0.1, 0.5))
    assert (less == -1).mean() == 0.1 and (more[less == -1] == -1).all()
    assert (less == some.toarray())[less != -1].all()
    spared = hide_labels(some, 1, 0, keep_positive=True)
    assert (spared == 1).sum() == np.count_nonzero(some.getnnz(axis=1))
