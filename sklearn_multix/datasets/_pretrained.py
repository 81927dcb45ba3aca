"""A sentence-transformers model, loaded once in a process."""

import hashlib
import os
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from .._optional import require

EXAMPLE = "sentence-transformers/all-MiniLM-L6-v2"
# Saved models hold this text's embedding, so it never changes.
_PROBE = "Is this the same model as before? We asked it 12 times, and it was not sure."
_LOADING = Lock()


class Pretrained:
    """A loaded model, with two ways to recognise it.

    ``digest`` changes with any weight, and with its ``files``, which hold the tokenizer and every
    setting. ``probe`` is one embedding, which also outlasts a new release of the library.
    """

    def __init__(self, model: Any, files: str) -> None:
        # A tokenizer cannot be used by two threads at once.
        self._model, self._lock = model, Lock()
        self.probe = self.encode([_PROBE], prompt=None, batch_size=1)[0]
        digest = hashlib.sha256(f"{files} {model!r} {model.max_seq_length}".encode())
        digest.update(repr(model.prompts.get(model.default_prompt_name)).encode())
        for weights in model.state_dict().values():
            digest.update(weights.cpu().float().contiguous().numpy())
        self.digest = digest.hexdigest()

    def encode(self, texts: list[str], *, prompt: str | None, batch_size: int) -> np.ndarray:
        with self._lock:
            vectors = self._model.encode(
                texts,
                prompt=prompt,
                batch_size=batch_size,
                normalize_embeddings=True,
                show_progress_bar=False,
            )
        return np.asarray(vectors, dtype=np.float32)


def load_pretrained(name: str, device: str | None) -> Pretrained:
    """From a folder if there is one of that name, or else from the Hugging Face Hub."""
    folder, changed = as_folder(name), None
    if folder is not None:
        changed = max((file.stat().st_mtime_ns for file in folder.rglob("*.*")), default=None)
    elif not name.strip() or name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise ValueError(
            f"The text encoder {name!r} is not a folder. Give the folder of a "
            f"sentence-transformers model, or a name such as {EXAMPLE}."
        )
    with _LOADING:
        return _load(str(folder or name), device, changed)


def as_folder(name: str) -> Path | None:
    path = os.path.expanduser(name)
    return Path(path).absolute() if os.path.isdir(path) else None


def _files_digest(name: str) -> str:
    """Hash a model's files, but for the large ones, which are its weights."""
    folder, digest = as_folder(name), hashlib.sha256()
    if folder is None:
        # A download lies in a folder that is named after its revision.
        with suppress(ImportError):
            find = import_module("huggingface_hub").try_to_load_from_cache
            owners, files = ("", "sentence-transformers/"), ("modules.json", "config.json")
            names = [owner + name for owner in owners[: 1 if "/" in name else 2]]
            name += str([found for n in names for f in files if type(found := find(n, f)) is str])
        return name
    for file in sorted(folder.rglob("*.*")):
        is_cache = file.name.startswith("embeddings-")
        if file.is_file() and file.stat().st_size < 2**26 and not is_cache:
            digest.update(f"{file.relative_to(folder)} ".encode() + file.read_bytes())
    return digest.hexdigest()


@lru_cache(maxsize=4)
def _load(name: str, device: str | None, changed: int | None) -> Pretrained:
    library = require("sentence_transformers", "text")
    try:
        model = library.SentenceTransformer(name, device=device, trust_remote_code=False)
        return Pretrained(model, _files_digest(name))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"The text encoder {name!r} cannot be loaded. Give the folder of a "
            f"sentence-transformers model, or a name such as {EXAMPLE}, which needs a connection "
            f"the first time. {type(error).__name__}: {cause}"
        ) from error
