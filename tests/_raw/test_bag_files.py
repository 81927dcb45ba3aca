"""Bags that lie in files."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, cross_val_score

from sklearn_multix import MultiInstanceCLB, MultixClassifier
from sklearn_multix.bags import from_files
from sklearn_multix.cli import main
from sklearn_multix.inspection import InstanceScoresDisplay
from tests._raw.samples import QUICK, signals, spike_finder

h5py = pytest.importorskip("h5py")
RNG = np.random.default_rng(0)
Y = np.arange(42) % 2
BAGS = [RNG.normal(size=(6, 3)).astype("f4") + np.eye(6, 3, -4, "f4") * 9 * y for y in Y]
PLACES = 256 * np.array([[0, 0], [1, 0], [2, 0], [0, 1], [1, 1], [3, 2]])


class Boom:
    def __reduce__(self):
        return Path("ran").touch, ()


def written(bags=BAGS):
    Path("slides").mkdir()
    paths = [f"slides/{row}.{('npy', 'h5', 'pt')[row % 3]}" for row in range(len(bags))]
    for path, bag in zip(paths, bags, strict=True):
        if path.endswith("h5"):
            with h5py.File(path, "w") as file:
                file["features"], file["coords"] = bag, PLACES
        else:
            np.save(path, bag) if path.endswith("npy") else torch.save(torch.tensor(bag), path)
    return paths


@pytest.mark.parametrize(
    "model", [MultiInstanceCLB(**QUICK), MultixClassifier(["linear"], random_state=0)], ids=type
)
def test_files_give_what_arrays_do(model):
    bags = from_files(written())
    expected = model.fit(BAGS, Y).predict_proba(BAGS)
    assert_allclose(model.fit(bags, Y).predict_proba(bags), expected, atol=1e-5)
    assert model._model.encoder.transform(bags).parts[0].is_mapped
    assert cross_val_score(model, bags, Y, groups=np.arange(42) // 2, cv=GroupKFold(2)).min() > 0.7


def test_files_of_tiles_go_through_an_encoder():
    tiles = signals(42 * 6)[0].reshape(42, 6, 2, 16).astype("f4")
    model = MultiInstanceCLB(encoder=spike_finder(), **QUICK | {"max_epochs": 1})
    expected, bags = model.fit(tiles, Y).predict_proba(tiles), from_files(written(tiles))
    assert_allclose(model.fit(bags, Y).predict_proba(bags), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("gone.npy", lambda path: None, "No such file"),
        ("wide.npy", lambda path: np.save(path, np.ones((2, 4))), r"its shape is \(2, 4\)"),
        ("empty.npy", lambda path: np.save(path, np.ones((0, 3))), r"has shape \(0, 3\)"),
        ("code.npy", lambda path: np.save(path, np.array([[Boom()]])), "Python objects"),
        ("code.pt", lambda path: torch.save(Boom(), path), "more than tensors"),
        ("two.pt", lambda p: torch.save(dict.fromkeys("ab", torch.ones(1, 3)), p), "only.*'a'"),
        ("bag.csv", lambda path: Path(path).touch(), "suffix"),
    ],
)
def test_a_bad_file_is_named_with_its_row(name, write, cause):
    write(name)
    with pytest.raises(ValueError, match=f"position 42, '{name}', cannot be read: .*{cause}"):
        from_files([*written(), name])
    assert not Path("ran").exists()


def test_a_blends_instance_scores_are_drawn_where_the_instances_lie():
    bags = from_files(written())
    model = MultixClassifier(["linear"], random_state=0).fit(bags, Y)
    options = {"sample": 1, "coordinates": bags[1].coordinates}
    image = InstanceScoresDisplay.from_estimator(model, bags, **options).image_
    grid, (scores,) = image.get_array(), model.instance_scores(bags[1:2])
    assert scores[:, 1].argmax() in (4, 5)
    assert_array_equal(grid[PLACES[:, 1] // 256, PLACES[:, 0] // 256], scores[:, 1])
    assert grid.count() == 6 and list(image.get_extent()) == [-128, 896, 640, -128]


def test_the_command_line_reads_a_manifest():
    paths = [Path(path).name for path in written()]
    table = pd.DataFrame({"file": paths, "patient": np.arange(42) // 2, "tumour": Y})
    table.to_csv("slides/manifest.csv", index=False)
    flags = "slides/manifest.csv --labels tumour --bag-files file --groups patient -q"
    for line in (
        f"fit {flags} -o m.multix --set \"learners=['linear']\"",
        "predict m.multix slides/manifest.csv --keep patient -o found.csv",
        "update m.multix slides/manifest.csv -o m.multix -q",
        f"compare {flags} --models miclb --set max_epochs=1 --cv 2",
    ):
        assert main(shlex.split(line)) == 0
    assert_array_equal(pd.read_csv("found.csv"), table[["patient", "tumour"]])
