"""Columns of vectors and of molecules."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from sklearn_multix.datasets import load

pytestmark = pytest.mark.filterwarnings("error")

VECTORS = np.array([[0.5, -1e-5, 3], [np.nan] * 3, [1, 2, 4]])
MOLECULES = ["CC(=O)O", "c1ccccc1", "[Na+].[Cl-]", "CCO", "CC(C)N"]


def table(write, name, cells):
    return write("a.csv", f"{name},y\n" + "".join(f'"{cell}",1\n' for cell in cells))


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "lists.csv", "arrays.csv"])
def test_vectors_become_numbers(tmp_path, kind):
    cells = [VECTORS[0], None, VECTORS[2]]
    if kind == "lists.csv":
        cells = [VECTORS[0].tolist(), [], VECTORS[2].tolist()]
    frame, path = pd.DataFrame({"e": cells, "n": 7, "y": [1, 0, 1]}), tmp_path / f"a.{kind}"
    if kind == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        (frame.to_parquet if kind == "parquet" else frame.to_csv)(path)
    found = load(path, "y")
    assert found.feature_names == list(found.data) == ["e_0", "e_1", "e_2", "n"]
    assert_allclose(found.data.iloc[:, :3], VECTORS)
    assert_frame_equal(load(path, [], features=found.feature_names).data, found.data)
    assert_frame_equal(load(path, like=found).data, found.data)
    assert load(path, "y", features="e").data.shape == (3, 3)
    assert load(path, "y", text="e").feature_names == ["e", "n"]


def test_vectors_must_agree_in_length(write):
    train = load(table(write, "e", ["[1, 2]", "[3, 4]"]), "y")
    with pytest.raises(ValueError, match="vectors of 3, but 2 entries"):
        load(table(write, "e", ["[1, 2, 3]"]), like=train)
    with pytest.raises(ValueError, match=r"line 4: .*1 entries, but most have 2.*drop="):
        load(table(write, "e", ["[1, 2]", "[3, 4]", "[5]"]), "y")
    with pytest.raises(ValueError, match=r"line 2: .*cut short.*tolist"):
        load(table(write, "e", [np.arange(2000.0)]), "y")
    assert load(table(write, "e", [""]), like=train).data.isna().to_numpy().tolist() == [[1, 1]]


def test_lists_of_words_are_text(write):
    path = write("a.jsonl", '{"words": ["a", "fine", "day"], "y": 1}\n{"words": [], "y": 0}\n')
    assert load(path, "y").data["words"].tolist() == ["a fine day", ""]


def test_unspaced_sentences_are_text_and_short_names_categories(write):
    sentences = load(table(write, "t", ["快递一直没有到请帮忙", "打开就闪退怎么办"]), "y")
    assert sentences.options["text"] == ["t"]
    assert load(table(write, "t", ["北京", "上海"]), "y").options["categories"] == ["t"]


@pytest.mark.parametrize("name", ["smiles", "compound"])
def test_smiles_become_morgan_fingerprints(write, name):
    chem = pytest.importorskip("rdkit.Chem.AllChem")
    morgan = chem.GetMorganGenerator(radius=2, fpSize=2048)
    expected = [list(morgan.GetFingerprint(chem.MolFromSmiles(text))) for text in MOLECULES]
    train = load(table(write, name, MOLECULES), "y")
    assert_array_equal(train.data, expected)
    assert train.feature_names[5] == f"{name}_morgan_5"
    # Alone, this one does not look like a molecule.
    path = table(write, name, ["CCO"])
    assert_array_equal(load(path, like=train).data, expected[3:4])
    assert_array_equal(load(path, [], features=train.feature_names).data, expected[3:4])
    assert_array_equal(load(path, "y", smiles=name).data, expected[3:4])


def test_invalid_molecules_are_named(write, capfd):
    pytest.importorskip("rdkit")
    path = table(write, "smiles", [*MOLECULES, "C1CC", "", "CC O"])
    with pytest.warns(UserWarning, match=r"2 of the molecules.*'C1CC' \(line 7\), 'CC O'"):
        assert load(path, "y").data.isna().all(axis=1).tolist() == [False] * 5 + [True] * 3
    assert not capfd.readouterr().err


def test_without_rdkit_the_extra_is_named(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit.Chem", None)
    path = table(write, "smiles", MOLECULES)
    with pytest.raises(ImportError, match=r"'smiles' holds SMILES.*text=.*\[chem\]"):
        load(path, "y")
    assert load(path, "y", text="smiles").data["smiles"].tolist() == MOLECULES


@pytest.mark.parametrize("codes", ["C N S F", "BBB CCC BB B", "C85 B11 C123 F33", "NO CO2 SO2"])
def test_codes_are_no_molecules(write, codes):
    assert load(table(write, "code", codes.split()), "y").feature_names == ["code"]
