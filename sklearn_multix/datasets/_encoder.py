"""Texts and images become the embeddings of a pretrained model."""

import hashlib
import os
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from .._optional import require
from .._sklearn import Interval, fit_context
from ._batching import Batcher, clean_texts
from ._embedding_cache import EmbeddingCache, Embeddings, default_folder
from ._pictures import as_pictures
from ._pretrained import ImageModel, Pretrained, TextModel, as_folder, load_pretrained

# The batches that a killed run can lose, and that another process may have to wait for.
_BATCHES_A_TURN = 8
# Between unit vectors: above the rounding of half precision, and far below any retraining.
_SAME_MODEL = 0.03
_COUNT = Interval(Integral, 1, None, closed="left")
_CONSTRAINTS: dict[str, list[Any]] = {
    "model": [str, os.PathLike],
    "learning_rate": [Interval(Real, 0, None, closed="neither"), None],
    "n_epochs": [_COUNT, None],
    "cache": ["boolean", str, os.PathLike],
    "batch_size": [_COUNT],
    "device": [str, None],
    "verbose": ["verbose"],
}


@dataclass(kw_only=True, repr=False, eq=False)
class PretrainedEncoder(TransformerMixin, BaseEstimator):
    """The base of the pretrained encoders.

    A subclass names its kind of model, and says how its samples are told apart.
    """

    model: str | os.PathLike[str] = field(kw_only=False)
    learning_rate: float | None = None
    n_epochs: int | None = None
    cache: bool | str | os.PathLike[str] = True
    batch_size: int = 32
    device: str | None = None
    verbose: int = 0

    _kind: ClassVar[type[Pretrained]]

    @property
    def _setting(self) -> Any:
        raise NotImplementedError

    def _keyed(self, X: Any) -> list[tuple[str, Any]]:
        """Return each sample after its key in the cache, which is "" if it is missing."""
        raise NotImplementedError

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Load the model, and check ``X``. Nothing is learned from it."""
        self._keyed(X)
        name = os.fspath(self.model)
        self._probe = load_pretrained(self._kind, name, self.device).probe
        # A relative folder must still be found from another working directory.
        self._fitted_on = {name: str(as_folder(name) or name)}
        self.n_features_out_ = len(self._probe)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the float32 embeddings of a sequence of samples."""
        check_is_fitted(self)
        samples = self._keyed(X)
        # A service that answers one row at a time should neither wait for a lock nor fill a disk.
        found = self._embed({k: item for k, item in samples if k}, cached=len(samples) > 1)
        found[""] = np.zeros(self.n_features_out_, np.float32)
        rows = np.array([found[key] for key, _ in samples], dtype=np.float32)
        return rows.reshape(len(samples), self.n_features_out_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names "embedding:0", "embedding:1" and so on."""
        check_is_fitted(self)
        return np.array([f"embedding:{i}" for i in range(self.n_features_out_)], dtype=object)

    def _embed(self, samples: dict[str, Any], *, cached: bool) -> Embeddings:
        model = self._pretrained()

        def encode(keys: list[str]) -> np.ndarray:
            return model.encode([samples[key] for key in keys], self._setting, self.batch_size)

        cache = EmbeddingCache(self._cache_file(model) if cached else None)
        found = cache.read(list(samples))
        # Texts of a similar length need little padding.
        missing = sorted(samples.keys() - found.keys(), key=lambda key: (-len(key), key))
        step, shown = _BATCHES_A_TURN * self.batch_size, self.verbose and missing
        with tqdm(desc="Encoding", total=len(missing), unit=model.reads, disable=not shown) as bar:
            for start in range(0, len(missing), step):
                some = missing[start : start + step]
                found |= cache.complete(some, encode)
                bar.update(len(some))
        return found

    def _pretrained(self) -> Pretrained:
        name = os.fspath(self.model)
        name = name if as_folder(name) else self._fitted_on.get(name, name)
        model = load_pretrained(self._kind, name, self.device)
        then, now = self._probe, model.probe
        if then.shape != now.shape or not np.linalg.norm(then - now) < _SAME_MODEL:
            raise ValueError(
                f"The {model.reads} encoder {name!r} gives other embeddings than it did in "
                "training. Restore the encoder as it was, or fit again."
            )
        return model

    def _cache_file(self, model: Pretrained) -> Path | None:
        if not self.cache:
            return None
        folder = Path(self.cache) if isinstance(self.cache, str | os.PathLike) else default_folder()
        key = hashlib.sha256(f"{model.digest} {self._setting!r}".encode()).hexdigest()
        return folder / f"embeddings-{key[:32]}.sqlite"

    def __getstate__(self) -> dict[str, Any]:
        # A model file cannot hold a Path.
        state = super().__getstate__()
        return {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in state.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A service should fail as it starts, rather than at its first request.
        if "n_features_out_" in state:
            require(self._kind.library, self._kind.extra)
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags


def backbone_of(encoder: PretrainedEncoder) -> tuple[Batcher, Any]:
    """Return a fitted encoder's batcher and torch module. All encoders of a model share that."""
    return encoder._pretrained().backbone(encoder._setting)  # noqa: SLF001


@dataclass(kw_only=True, repr=False, eq=False)
class TextEncoder(PretrainedEncoder):
    """Unit-length embeddings from a pretrained sentence-transformers model.

    Use it as the ``encoder`` of a network or a blend, or as an ordinary transformer. It needs the
    "text" extra. A missing or empty text becomes zeros. A saved encoder holds the model's name but
    not its weights, and refuses a model that has changed.

    Parameters
    ----------
    model : str or path
        A folder, or a name on the Hugging Face Hub, such as
        "sentence-transformers/all-MiniLM-L6-v2", which is downloaded on first use.
    prompt : str, default=None
        Put before each text, for models that expect it, such as "query: " for E5.
    learning_rate : float, default=None
        The step size under an estimator's ``fine_tune=True``. By default it falls with the model's
        width: 2.5e-4 at 384 units, and 5e-5 at 768.
    n_epochs : int, default=None
        The passes of that fine-tuning. By default three, but two on over 16,000 rows and up to ten
        on few.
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

    prompt: str | None = None

    _parameter_constraints = _CONSTRAINTS | {"prompt": [str, None]}
    _kind = TextModel

    @property
    def _setting(self) -> str | None:
        return self.prompt

    def _keyed(self, X: Any) -> list[tuple[str, Any]]:
        return [(text, text) for text in clean_texts(X)]


@dataclass(kw_only=True, repr=False, eq=False)
class ImageEncoder(PretrainedEncoder):
    """Unit-length embeddings of images, from a pretrained model of the transformers library.

    Use it as the ``encoder`` of a network or a blend, or as an ordinary transformer. It needs the
    "images" extra. An image is a path, the bytes of a file, a PIL image, or an array of shape
    (height, width) or (height, width, colours). A missing one becomes zeros.

    Parameters
    ----------
    model : str or path
        A folder, or a name on the Hugging Face Hub, such as "facebook/dinov2-small", which is
        downloaded on first use.
    size : int, default=None
        The side of the square that each whole image is resized to. By default it is the model's
        own. A smaller one is quicker, for models that take any size.
    learning_rate, n_epochs, cache, batch_size, device, verbose
        As in :class:`TextEncoder`, whose notes on the cache and on serving apply here too.

    Attributes
    ----------
    n_features_out_ : int
        The length of an embedding.

    Notes
    -----
    A vision transformer's embedding is its first token beside the mean of its patches, and a
    convolutional network's is the mean of its last map. Arrays of floats run from 0 to 1, those of
    uint16 to 65,535, and other integers to 255.
    """

    size: int | None = None

    _parameter_constraints = _CONSTRAINTS | {"size": [_COUNT, None]}
    _kind = ImageModel

    @property
    def _setting(self) -> int | None:
        return self.size

    def _keyed(self, X: Any) -> list[tuple[str, Any]]:
        return [("" if one is None else one.digest(), one) for one in as_pictures(X)]
