"""A sentence-transformers model, loaded once in a process."""

import hashlib
import os
from functools import lru_cache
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
    """``digest`` changes with any weight. ``probe`` is one embedding, which also outlasts a new
    release of the library."""

    def __init__(self, model: Any) -> None:
        # A tokenizer cannot be used by two threads at once.
        self._model, self._lock = model, Lock()
        self.probe = self.encode([_PROBE], prompt=None, batch_size=1)[0]
        digest = hashlib.sha256(f"{model!r} {model.max_seq_length}".encode())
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


@lru_cache(maxsize=4)
def _load(name: str, device: str | None, changed: int | None) -> Pretrained:
    library = require("sentence_transformers", "text")
    try:
        return Pretrained(library.SentenceTransformer(name, device=device, trust_remote_code=False))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"The text encoder {name!r} cannot be loaded. Give the folder of a "
            f"sentence-transformers model, or a name such as {EXAMPLE}, which needs a connection "
            f"the first time. {type(error).__name__}: {cause}"
        ) from error
