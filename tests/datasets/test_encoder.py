import os
import pickle
import shlex
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

import sklearn_multix
from sklearn_multix.baselines import BinaryRelevance
from sklearn_multix.cli import main
from sklearn_multix.datasets import TextEncoder, TextVectorizer, _pretrained, make_preprocessor

NAME = "someone/tiny"
SYNONYMS = {"invoice": "bill", "freeze": "crash"}
TEXTS = [f"{word} {number}" for number in range(15) for word in ("bill", "crash")]
Y = np.tile(np.eye(2, dtype=int), (15, 1))
INSTALL = r'pip install "\.\[text\]"'


def meaning(text, seed=0):
    """The stand-in's embedding: set by the first word, or by its synonym."""
    word = text.split()[0]
    vector = np.random.default_rng([seed, zlib.crc32(SYNONYMS.get(word, word).encode())]).random(6)
    vector[0] += len(text) / 100
    return vector / np.linalg.norm(vector)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {**os.environ, "MULTIX_CACHE": str(tmp_path / "cache")})
    _pretrained._load.cache_clear()


@pytest.fixture
def encoded(monkeypatch):
    """Puts a stand-in in the library's place, and lists the texts that it is asked for."""
    texts_seen = []

    class SentenceTransformer(torch.nn.Module):
        max_seq_length, prompts, default_prompt_name = 8, {}, None

        def __init__(self, name, device, trust_remote_code):
            super().__init__()
            assert not trust_remote_code
            seed = 0 if name == NAME else int(Path(name, "seed.txt").read_text())
            self.register_buffer("seed", torch.tensor([seed]))

        def encode(self, texts, prompt, **options):
            texts_seen.extend(text for text in texts if text != _pretrained._PROBE)
            return np.array([meaning((prompt or "") + text, int(self.seed)) for text in texts])

    library = SimpleNamespace(SentenceTransformer=SentenceTransformer)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    return texts_seen


def folder_model(name, seed):
    Path(name).mkdir(exist_ok=True)
    Path(name, "seed.txt").write_text(str(seed))
    os.utime(Path(name, "seed.txt"), (seed, seed))
    return Path(name)


def run(line):
    return main(shlex.split(line))


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series, pd.DataFrame])
def test_rows_keep_their_order_and_a_missing_text_is_zeros(container, encoded):
    texts = container(["b", None, "a long one", " ", "b ", ""])
    found = TextEncoder(NAME).fit_transform(texts)
    zeros = np.zeros(6)
    expected = [meaning("b"), zeros, meaning("a long one"), zeros, meaning("b"), zeros]
    assert found.dtype == np.float32 and sorted(encoded) == ["a long one", "b"]
    assert_allclose(found, expected, rtol=1e-6)


def test_odd_input(encoded):
    encoder = TextEncoder(NAME).fit([np.nan])
    assert encoder.transform([]).shape == (0, 6)
    assert_allclose(
        encoder.transform(["cut \ud83d", b"ok"]), [meaning("cut ?"), meaning("ok")], 1e-6
    )
    assert list(encoder.set_output(transform="pandas").transform(["a"]))[-1] == "embedding:5"
    with pytest.raises(ValueError, match="Put it in a list"):
        encoder.transform("one text")


def test_parallel_folds_and_later_runs_encode_each_text_once(encoded):
    model = make_pipeline(TextEncoder(NAME, batch_size=1), BinaryRelevance())
    folds = [np.delete(TEXTS, np.s_[fold::4]) for fold in range(4)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model[0].fit(TEXTS).transform, folds))
    assert sorted(encoded) == sorted(TEXTS)
    for texts, found in zip(folds, results, strict=True):
        assert_allclose(found, [meaning(text) for text in texts], rtol=1e-6)
    _pretrained._load.cache_clear()
    assert cross_validate(model, TEXTS, Y, cv=2)["test_score"].tolist() == [1, 1]
    assert len(encoded) == len(TEXTS)


def test_the_cache_tells_models_and_prompts_apart(encoded):
    for seed, prompt in [(1, None), (2, None), (2, "query: ")]:
        found = TextEncoder(folder_model("mine", seed), prompt=prompt).fit_transform(TEXTS[:2])
        assert_allclose(found[0], meaning((prompt or "") + TEXTS[0], seed), rtol=1e-6)


def test_the_cache_is_private_and_tells_tokenizers_apart(encoded):
    Path("cache").mkdir(mode=0o755)
    for name in ("cased", "uncased"):
        (folder_model(name, 1) / "tokenizer.json").write_text(name)
        TextEncoder(name).fit_transform(["a", "b"])
    assert encoded == ["a", "b"] * 2
    assert {file.stat().st_mode & 0o777 for file in Path("cache").iterdir()} == {0o600}


def test_where_embeddings_are_kept(encoded):
    TextEncoder(NAME, cache=False).fit_transform(TEXTS)
    TextEncoder(NAME).fit(TEXTS).transform(["one request"])
    assert not os.listdir()
    TextEncoder(NAME, cache="elsewhere").fit_transform(TEXTS)
    (file,) = Path().rglob("*.sqlite")
    assert file.parent.name == "elsewhere" and b"crash" not in file.read_bytes()


def test_a_full_cache_drops_its_oldest(encoded, monkeypatch):
    monkeypatch.setattr("sklearn_multix.datasets._embedding_cache._MOST_BYTES", 2 * 6 * 4)
    for texts in (["a", "b"], ["c", "d"], ["a", "d"]):
        TextEncoder(NAME).fit_transform(texts)
    assert encoded == ["a", "b", "c", "d", "a"]


@pytest.mark.parametrize("cache", [True, "a_file"])
def test_a_damaged_or_unwritable_cache_only_warns(cache, encoded):
    expected = TextEncoder(NAME).fit_transform(TEXTS)
    for file in (Path("a_file"), *Path().rglob("*.sqlite")):
        file.write_text("not a database " * 99)
    with pytest.warns(UserWarning, match="not cached") as caught:
        found = TextEncoder(NAME, cache=cache, batch_size=1).fit_transform(TEXTS)
    assert len(caught) == 1
    assert_array_equal(found, expected)


def test_a_saved_encoder_finds_its_folder_and_refuses_another_model(encoded, monkeypatch, tmp_path):
    encoder = TextEncoder(folder_model("mine", 1)).fit(TEXTS)
    expected = encoder.transform(TEXTS)
    sklearn_multix.save(encoder, "model.multix")
    monkeypatch.chdir("cache")
    opened = sklearn_multix.load("../model.multix")
    assert_array_equal(opened.transform(TEXTS), expected)
    (tmp_path / "mine").rename(tmp_path / "moved")
    with pytest.raises(ValueError, match="mine' is not a folder"):
        opened.transform(TEXTS)
    assert_array_equal(opened.set_params(model="../moved").transform(TEXTS), expected)
    folder_model("../moved", 2)
    with pytest.raises(ValueError, match="other embeddings than it did in training"):
        opened.transform(TEXTS)


def test_without_the_extra_fitting_and_opening_name_the_command(encoded, monkeypatch):
    encoder = TextEncoder(NAME).fit(TEXTS)
    sklearn_multix.save(encoder, "model.multix")
    pickled = pickle.dumps(encoder)
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ValueError, match=INSTALL):
        sklearn_multix.load("model.multix")
    with pytest.raises(ImportError, match=INSTALL):
        pickle.loads(pickled)
    with pytest.raises(ImportError, match=INSTALL):
        TextEncoder("someone/else").fit(TEXTS)


def test_the_preprocessor_puts_embeddings_beside_the_ngrams(encoded):
    embeddings = TextEncoder(NAME).fit_transform(TEXTS)
    both = np.hstack([embeddings, TextVectorizer().fit_transform(TEXTS).toarray()])
    assert_array_equal(
        make_preprocessor(TEXTS, text_encoder=NAME).fit_transform(TEXTS).toarray(), both
    )
    alone = {"word_ngrams": None, "char_ngrams": None, "text_encoder": TextEncoder(NAME)}
    assert_array_equal(make_preprocessor(TEXTS, **alone).fit_transform(TEXTS), embeddings)
    bags = [TEXTS[:4], TEXTS[4:]]
    assert_array_equal(make_preprocessor(bags, **alone).fit_transform(bags)[1], embeddings[4:])
    table = pd.DataFrame({"age": [20, 30, 40] * 10, "title": TEXTS, "body": TEXTS[::-1]})
    found = make_preprocessor(table, **alone).fit_transform(table)
    assert_array_equal(found[:, 1:], np.hstack([embeddings, embeddings[::-1]]))
    with pytest.raises(ValueError, match="X has none"):
        make_preprocessor(table[["age"]], text_encoder=NAME)


@pytest.fixture
def tickets():
    tags = ["money", "bug"] * 15
    pd.DataFrame({"body": [*TEXTS[:-1], None], "tags": tags}).to_csv("train.csv", index=False)
    Path("new.csv").write_text("body\ninvoice\nfreeze\n")
    return "train.csv --labels tags --text body -q"


def test_the_command_line_tags_words_that_it_never_saw(tickets, encoded, capsys):
    assert run(f"fit {tickets} --model br --text-encoder {NAME} -o model.multix") == 0
    assert run(f"compare {tickets} --models br --cv 2 --text-encoder {NAME}") == 0
    assert sorted(encoded) == sorted(TEXTS[:-1])
    capsys.readouterr()
    assert run("predict model.multix new.csv") == 0
    assert capsys.readouterr().out.split() == ["tags", "money", "bug"]


def test_the_command_line_runs_a_pipeline_from_python(tickets, encoded, capsys):
    model = make_pipeline(make_preprocessor(TEXTS, text_encoder=NAME), BinaryRelevance())
    sklearn_multix.save(model.fit(TEXTS, Y), "model.multix")
    assert run("predict model.multix new.csv --features body") == 0
    assert capsys.readouterr().out.split()[1:] == ["1,0", "0,1"]


@pytest.mark.parametrize(
    ("name", "cause"), [("someone/typo", "cannot be loaded"), ("./typo", "is not a folder")]
)
@pytest.mark.parametrize("command", ["fit -o model.multix", "compare"])
def test_a_wrong_name_fails_before_the_file_is_read(command, name, cause, encoded, capsys):
    assert run(f"{command} absent.csv -q --text-encoder {name}") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{name!r} {cause}" in line


def test_a_real_model():
    library = pytest.importorskip("sentence_transformers", reason="needs the text extra")
    try:
        oracle = library.SentenceTransformer(_pretrained.TextModel.example)
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    texts = ["I was charged twice", "The app freezes", "Please refund my payment", "word " * 999]
    seeds = torch.get_rng_state()
    found = TextEncoder(_pretrained.TextModel.example).fit_transform(texts)
    assert torch.equal(seeds, torch.get_rng_state())
    assert_allclose(found, oracle.encode(texts, normalize_embeddings=True), atol=1e-5)
    assert found[0] @ found[2] > found[0] @ found[1] + 0.2
