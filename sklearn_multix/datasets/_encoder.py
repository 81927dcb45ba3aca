"""Texts become the embeddings of a pretrained model."""

import hashlib
import os
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._optional import require
from .._sklearn import Interval, fit_context
from ._embedding_cache import EmbeddingCache, Embeddings, default_folder
from ._pretrained import Pretrained, as_folder, load_pretrained
from ._text import as_texts

# The batches that a killed run can lose, and that another process may have to wait for.
_BATCHES_A_TURN = 8
# Between unit vectors: above the rounding of half precision, and far below any retraining.
_SAME_MODEL = 0.03


class TextEncoder(TransformerMixin, BaseEstimator):
    """Unit-length embeddings from a pretrained sentence-transformers model.

    Needs the "text" extra. Nothing is learned, and a missing or empty text becomes zeros. A saved
    encoder holds the model's name but not its weights, and refuses a model that has changed.

    Parameters
    ----------
    model : str or path
        A folder, or a name on the Hugging Face Hub, such as
        "sentence-transformers/all-MiniLM-L6-v2", which is downloaded on first use.
    prompt : str, default=None
        Put before each text, for models that expect it, such as "query: " for E5.
    cache : bool, str or path, default=True
        The folder that keeps embeddings, so that folds and later runs encode each text once. True
        is the environment variable ``MULTIX_CACHE``, or else ``~/.cache/sklearn-multix``.
    batch_size : int, default=32
        Texts encoded at once.
    device : str, default=None
        Such as "cpu" or "cuda". By default a GPU, if there is one.
    verbose : int, default=0
        1 shows a progress bar over the texts that are not cached.

    Attributes
    ----------
    n_features_out_ : int
        The length of an embedding.

    See Also
    --------
    make_preprocessor : With ``text_encoder``, puts the embeddings beside TF-IDF.

    Notes
    -----
    The cache holds each text's hash and embedding, but not the text, in one file for each model,
    tokenizer and prompt, which only its owner can read.
    Beyond 2 GiB the oldest go first. It may be deleted between runs, and is not used for a
    call with a single text. If it is damaged or read-only, texts are encoded without it, with a
    warning.

    Where a saved encoder is used, its model is downloaded at the first prediction, and the model's
    own code is never run. Without a connection, set ``HF_HUB_OFFLINE=1`` or train with a folder. A
    relative folder is sought from the working directory, and then where it was in training. A
    changed model is known by its embedding of a fixed sentence.
    """

    _parameter_constraints: dict = {
        "model": [str, os.PathLike],
        "prompt": [str, None],
        "cache": ["boolean", str, os.PathLike],
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "device": [str, None],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        prompt: str | None = None,
        cache: bool | str | os.PathLike[str] = True,
        batch_size: int = 32,
        device: str | None = None,
        verbose: int = 0,
    ) -> None:
        self.model = model
        self.prompt = prompt
        self.cache = cache
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Load the model, and check that ``X`` is a sequence of texts."""
        as_texts(X)
        name = os.fspath(self.model)
        self._probe = load_pretrained(name, self.device).probe
        # A relative folder must still be found from another working directory.
        self._fitted_on = {name: str(as_folder(name) or name)}
        self.n_features_out_ = len(self._probe)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The float32 embeddings of a sequence of texts."""
        check_is_fitted(self)
        # Tokenizers refuse half of a surrogate pair, which a truncated emoji leaves.
        texts = [text.encode(errors="replace").decode().strip() for text in as_texts(X)]
        # A service that answers one row at a time should neither wait for a lock nor fill a disk.
        found = self._embed(set(texts) - {""}, cached=len(texts) > 1)
        found[""] = np.zeros(self.n_features_out_, np.float32)
        rows = np.array([found[text] for text in texts], dtype=np.float32)
        return rows.reshape(len(texts), self.n_features_out_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names "embedding:0", "embedding:1" and so on."""
        check_is_fitted(self)
        return np.array([f"embedding:{i}" for i in range(self.n_features_out_)], dtype=object)

    def _embed(self, texts: set[str], *, cached: bool) -> Embeddings:
        model = self._pretrained()
        encode = partial(model.encode, prompt=self.prompt, batch_size=self.batch_size)
        cache = EmbeddingCache(self._cache_file(model) if cached else None)
        found = cache.read(list(texts))
        # Texts of a similar length need little padding.
        missing = sorted(texts - found.keys(), key=lambda text: (-len(text), text))
        step, shown = _BATCHES_A_TURN * self.batch_size, self.verbose and missing
        with tqdm(desc="Encoding", total=len(missing), unit="text", disable=not shown) as bar:
            for start in range(0, len(missing), step):
                some = missing[start : start + step]
                found |= cache.complete(some, encode)
                bar.update(len(some))
        return found

    def _pretrained(self) -> Pretrained:
        name = os.fspath(self.model)
        name = name if as_folder(name) else self._fitted_on.get(name, name)
        model = load_pretrained(name, self.device)
        then, now = self._probe, model.probe
        if then.shape != now.shape or not np.linalg.norm(then - now) < _SAME_MODEL:
            raise ValueError(
                f"The text encoder {name!r} gives other embeddings than it did in training. "
                "Restore the encoder as it was, or fit again."
            )
        return model

    def _cache_file(self, model: Pretrained) -> Path | None:
        if not self.cache:
            return None
        folder = Path(self.cache) if isinstance(self.cache, str | os.PathLike) else default_folder()
        key = hashlib.sha256(f"{model.digest} {self.prompt!r}".encode()).hexdigest()
        return folder / f"embeddings-{key[:32]}.sqlite"

    def __getstate__(self) -> dict[str, Any]:
        # A model file cannot hold a Path.
        state = super().__getstate__()
        return {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in state.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A service should fail as it starts, rather than at its first request.
        if "n_features_out_" in state:
            require("sentence_transformers", "text")
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags
