"""A pretrained model of text or images, loaded once in a process."""

import hashlib
import os
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any, ClassVar

import numpy as np

from .._optional import require
from ._batching import Batcher, TokenBatcher
from ._pictures import ImageBatcher, Picture

# Saved models hold the embedding of this text, or of this image, so they never change.
_PROBE = "Is this the same model as before? We asked it 12 times, and it was not sure."
_PROBE_PIXELS = (np.arange(32 * 32 * 3).reshape(32, 32, 3) ** 2 // 97 % 256).astype(np.uint8)
_LOADING = Lock()


class Pretrained:
    """A loaded model, with two ways to recognise it.

    ``digest`` changes with any weight or setting. ``probe`` is one embedding, which also outlasts
    a new release of the library. A ``setting`` is a text's prompt, or an image's size.
    """

    reads: ClassVar[str]
    library: ClassVar[str]
    extra: ClassVar[str]
    example: ClassVar[str]
    model: Any
    probe: np.ndarray
    digest: str

    def __init__(self, name: str, device: str | None) -> None:
        raise NotImplementedError

    def encode(self, items: list[Any], setting: Any, batch_size: int) -> np.ndarray:
        """Return embeddings of unit length."""
        raise NotImplementedError

    def backbone(self, setting: Any) -> tuple[Batcher, Any]:
        """Return what batches the samples, and the torch module that embeds a batch."""
        raise NotImplementedError

    def _hash(self, description: str) -> str:
        digest = hashlib.sha256(description.encode())
        for weights in self.model.state_dict().values():
            digest.update(weights.cpu().float().contiguous().numpy())
        return digest.hexdigest()


class TextModel(Pretrained):
    reads, library, extra = "text", "sentence_transformers", "text"
    example = "sentence-transformers/all-MiniLM-L6-v2"

    def __init__(self, name: str, device: str | None) -> None:
        library = import_module(self.library)
        model = library.SentenceTransformer(name, device=device, trust_remote_code=False)
        # A tokenizer cannot be used by two threads at once.
        self.model, self._lock = model, Lock()
        self._prompt = model.prompts.get(model.default_prompt_name)
        self.probe = self.encode([_PROBE], None, 1)[0]
        self.digest = self._hash(
            f"{_files_digest(name)} {model!r} {model.max_seq_length}{self._prompt!r}"
        )

    def encode(self, items: list[str], setting: str | None, batch_size: int) -> np.ndarray:
        options = {"normalize_embeddings": True, "show_progress_bar": False}
        with self._lock:
            vectors = self.model.encode(items, prompt=setting, batch_size=batch_size, **options)
        return np.asarray(vectors, dtype=np.float32)

    def backbone(self, setting: str | None) -> tuple[Batcher, Any]:
        from ._backbones import TextBackbone

        with self._lock:
            tokenizer = self.model.tokenizer
            description, pad_id = tokenizer.backend_tokenizer.to_str(), tokenizer.pad_token_id
        prompt = (self._prompt if setting is None else setting) or ""
        batcher = TokenBatcher(description, prompt, self.model.max_seq_length, pad_id or 0)
        return batcher, TextBackbone(self.model)


class ImageModel(Pretrained):
    reads, library, extra = "image", "transformers", "images"
    example = "facebook/dinov2-small"

    def __init__(self, name: str, device: str | None) -> None:
        import torch

        from ._backbones import ImageBackbone

        library, options = import_module(self.library), {"trust_remote_code": False}
        self._processor = library.AutoImageProcessor.from_pretrained(name, **options).to_dict()
        self._device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        model = library.AutoModel.from_pretrained(name, **options)
        self.model = ImageBackbone(model).float().to(self._device).eval()
        self.probe = self.encode([Picture(0, _PROBE_PIXELS)], None, 1)[0]
        self.digest = self._hash(f"{_files_digest(name)} {model!r}")

    def encode(self, items: list[Picture], setting: int | None, batch_size: int) -> np.ndarray:
        import torch

        batcher, starts = self.backbone(setting)[0], range(0, len(items), batch_size)
        batches = (torch.from_numpy(batcher.stacked(items[at : at + batch_size])) for at in starts)
        with torch.no_grad():
            return torch.cat([self.model(b.to(self._device)).cpu() for b in batches]).numpy()

    def backbone(self, setting: int | None) -> tuple[ImageBatcher, Any]:
        config = self._processor
        sizes = config["crop_size" if config.get("do_center_crop") else "size"]
        size = setting or sizes.get("height") or sizes["shortest_edge"]
        is_scaled = config.get("do_normalize")
        mean, std = (config["image_mean"], config["image_std"]) if is_scaled else (0, 1)
        return ImageBatcher(size, np.array(mean), np.array(std)), self.model


def load_pretrained(kind: type[Pretrained], name: str, device: str | None) -> Pretrained:
    """Load from a folder if there is one of that name, or else from the Hugging Face Hub."""
    folder, changed = as_folder(name), None
    if folder is not None:
        changed = max((file.stat().st_mtime_ns for file in folder.rglob("*.*")), default=None)
    elif not name.strip() or name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise ValueError(f"The {kind.reads} encoder {name!r} is not a folder. {_advice(kind)}.")
    with _LOADING:
        return _load(kind, str(folder or name), device, changed)  # type: ignore[arg-type]


def _advice(kind: type[Pretrained]) -> str:
    library = kind.library.replace("_", "-")
    return f"Give the folder of a {library} model, or a name such as {kind.example}"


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
def _load(kind: type[Pretrained], name: str, device: str | None, changed: int | None) -> Pretrained:
    require(kind.library, kind.extra)
    try:
        return kind(name, device)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"The {kind.reads} encoder {name!r} cannot be loaded. {_advice(kind)}, which needs a "
            f"connection the first time. {type(error).__name__}: {cause}"
        ) from error
