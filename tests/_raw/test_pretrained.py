"""Pretrained encoders of text and images, frozen and fine-tuned."""

import io
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import sklearn_multix
from sklearn_multix import C2AEClassifier, ColumnBundleClassifier, MultixClassifier
from sklearn_multix.cli import main
from sklearn_multix.datasets import ImageEncoder, TextEncoder
from sklearn_multix.inspection import explain
from sklearn_multix.nn import RandomSource
from tests._raw.samples import QUICK, TOPICS, pictures, tickets, trained_steps

Image = pytest.importorskip("PIL.Image")
TEXTS, Y = tickets(200, topics=TOPICS[:4])
NEW, NEW_Y = tickets(60, seed=1, topics=TOPICS[:4])
PIXELS, COLOURS = pictures(80)


def as_png(pixels, **options):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "png", **options)
    return buffer.getvalue()


def written(folder):
    Path(folder).mkdir(parents=True)
    for row, pixels in enumerate(PIXELS):
        Path(folder, f"{row}.png").write_bytes(as_png(pixels))
    return [f"{folder}/{row}.png" for row in range(len(PIXELS))]


def test_an_images_embedding_is_the_librarys_first_token_and_mean_patch(image_model):
    import transformers

    square = Image.fromarray(PIXELS[0]).resize((8, 8))
    batch = transformers.AutoImageProcessor.from_pretrained(image_model)(
        square, return_tensors="pt"
    )
    states = transformers.AutoModel.from_pretrained(image_model)(**batch)[0][0].detach().numpy()
    expected = np.append(states[0], states[1:].mean(axis=0))
    found = ImageEncoder(image_model).fit_transform([PIXELS[0], None])
    assert_allclose(found[0], expected / np.linalg.norm(expected), atol=1e-5)
    assert not found[1].any()


def test_every_form_of_an_image_gives_one_embedding(image_model):
    pixels, exif = PIXELS[0], Image.Exif()
    exif[0x0112] = 6
    Path("one.png").write_bytes(as_png(pixels))
    opaque = np.dstack([pixels, np.full((10, 12), 255, "u1")])
    forms = [
        *(pixels, pixels / 255, pixels.astype("u2") * 257, torch.tensor(pixels).permute(2, 0, 1)),
        *("one.png", Path("one.png"), Image.fromarray(pixels), as_png(opaque)),
        as_png(np.rot90(pixels), exif=exif),
    ]
    encoder = ImageEncoder(image_model).fit([])
    assert_allclose(encoder.transform(forms), encoder.transform([pixels] * 9), atol=1e-6)
    grey, white = pixels[..., 0], np.full((4, 4), 255, "u1")
    pairs = [as_png(grey.astype("u2") * 257), as_png(np.zeros((4, 4, 4), "u1"))], [grey, white]
    assert_allclose(*map(encoder.transform, pairs), atol=1e-6)


def test_an_edited_image_is_not_taken_from_the_cache(image_model):
    paths, encoder = written("photos")[:2], ImageEncoder(image_model)
    before = encoder.fit_transform(paths)
    Path(paths[0]).write_bytes(Path(paths[1]).read_bytes())
    assert_array_equal(encoder.transform(paths), before[[1, 1]])


@pytest.mark.parametrize("content", [None, b"not an image", as_png(PIXELS[0])[:100]])
def test_an_unreadable_image_is_named_with_its_row(image_model, content):
    paths = written("photos")
    Path(paths[41]).unlink() if content is None else Path(paths[41]).write_bytes(content)
    model = C2AEClassifier(encoder=ImageEncoder(image_model))
    # The rows without a label are left out before the images are read.
    labels = np.where(np.arange(80)[:, None] < 5, -1, COLOURS)
    with pytest.raises(ValueError, match=r"position 41, 'photos/41.png', cannot be read"):
        model.fit(paths, labels)


@pytest.mark.parametrize("form", [lambda: written("photos"), lambda: PIXELS, lambda: list(PIXELS)])
def test_frozen_images_feed_the_networks_and_the_blend(image_model, form):
    X, encoder = form(), ImageEncoder(image_model)
    for model in C2AEClassifier(**QUICK | {"max_epochs": 99}), MultixClassifier(["kernel"]):
        model.set_params(encoder=encoder).fit(X[:60], COLOURS[:60])
        assert model.score(X[60:], COLOURS[60:]) > 0.8
    assert len(explain(model, X[:1], max_evals=1)[0].names) == 24


def test_fine_tuning_learns_what_the_frozen_encoder_cannot_show(text_model):
    encoder = TextEncoder(text_model, learning_rate=0.003, n_epochs=30)
    before = encoder.fit_transform(NEW)
    frozen = ColumnBundleClassifier(
        encoder={0: [encoder]}, label_features=None, learning_rate=0.01, **QUICK
    )
    tuned = clone(frozen).set_params(encoder=encoder, fine_tune=True).fit(TEXTS, Y)
    frozen.fit(np.array(TEXTS, dtype=object)[:, None], Y)
    assert tuned.score(NEW, NEW_Y) > frozen.score(NEW, NEW_Y) + 0.03
    assert_array_equal(encoder.set_params(cache=False).transform(NEW), before)
    names = "".join(trained_steps(tuned)[0].weights)
    assert "layer.1." in names and "layer.0." not in names and "embeddings" not in names
    sklearn_multix.save(tuned, "model.multix")
    loaded = sklearn_multix.load("model.multix")
    assert_array_equal(loaded.predict_proba(NEW), tuned.predict_proba(NEW))
    assert explain(loaded, ["help with my refund"])[0].top("refund")[0][0] == "refund"


@pytest.mark.parametrize("kind", ["text", "image"])
def test_frozen_layers_run_once_and_change_nothing(kind, text_model, image_model):
    encoder, X = (
        (TextEncoder(text_model), TEXTS) if kind == "text" else (ImageEncoder(image_model), PIXELS)
    )
    model = ColumnBundleClassifier(encoder=encoder.set_params(n_epochs=1), fine_tune=True, **QUICK)
    (step,) = trained_steps(model.fit(X[:40], COLOURS[:40]))
    feed, calls, where = step.feed(X), [], (torch.device("cpu"), RandomSource())
    feed(np.arange(20), *where)
    feed.module.layers[0].register_forward_hook(lambda *_: calls.append(1))
    found = feed(np.array([7, 3, 11]), *where).detach()
    assert not calls
    assert_allclose(found, step.transform([X[7], X[3], X[11]]), atol=0.05)


def test_a_fine_tuned_blend_is_served_without_torch(text_model):
    encoder = TextEncoder(text_model, learning_rate=0.01, n_epochs=2)
    model = MultixClassifier(["linear"], encoder=encoder, fine_tune=True, random_state=0)
    model.fit(TEXTS, Y)
    assert {entry["learner"] for entry in model.leaderboard_} == {"linear", "encoder"}
    sklearn_multix.export_onnx(model, "model.onnx")
    texts = [*NEW[:5], "", "Unheard-of words " * 40]
    program = f"""
import sys
class NoTorch:
    def find_spec(name, *_):
        if name.partition(".")[0] in ("torch", "transformers", "sentence_transformers"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, NoTorch)
import numpy, sklearn_multix
numpy.save("found", sklearn_multix.load_onnx("model.onnx").predict_proba({texts!r}))
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert_allclose(np.load("found.npy"), model.predict_proba(texts), atol=1e-4)


def test_the_command_line_follows_paths_from_the_table(image_model, capsys):
    paths = [path.removeprefix("data/") for path in written("data/photos")]
    table = pd.DataFrame(COLOURS, columns=["red", "green", "blue"]).assign(file=paths)
    table.to_csv("data/photos.csv", index=False)
    line = "fit data/photos.csv --labels red,green,blue -o m.multix -q --images file"
    flags = f" --image-encoder {image_model} --fine-tune --set \"learners=['kernel']\""
    assert main(shlex.split(line + flags)) == 0
    assert main(shlex.split("predict m.multix data/photos.csv -o found.csv")) == 0
    assert (pd.read_csv("found.csv").to_numpy() == COLOURS).mean() > 0.95
    assert main(shlex.split(line)) == 1
    assert "--images and --image-encoder go together" in capsys.readouterr().err
    Path("data", paths[6]).unlink()
    assert main(shlex.split(line + flags)) == 1
    assert "row 7: there is no image at" in capsys.readouterr().err
