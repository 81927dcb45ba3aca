"""Images from paths, bytes, PIL images or arrays, as batches of pixels."""

import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .._data.samples import SampleError
from .._duck import as_numpy, is_frame, is_missing
from .._optional import require
from .._stored import stored
from ._batching import Batches

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")


class Picture(NamedTuple):
    """An image as the user gave it, and its row for messages."""

    row: int
    source: Any

    def digest(self) -> str:
        """Check that the image opens, and return what tells it from any other."""
        with self._opened() as image:
            if isinstance(self.source, str | os.PathLike | bytes):
                content = self.source if isinstance(self.source, bytes) else self._path.read_bytes()
            else:
                content = repr((rgb := _as_rgb(image)).size).encode() + rgb.tobytes()
        return hashlib.sha256(content).hexdigest()

    def pixels(self, size: int) -> np.ndarray:
        """Return the whole image as a square of RGB bytes. A crop could lose what is tagged."""
        with self._opened() as image:
            return np.asarray(_as_rgb(image).resize((size, size)))

    @property
    def _path(self) -> Path:
        return Path(self.source).expanduser()

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        library, source = require("PIL.Image", "images"), self.source
        is_path = isinstance(source, str | os.PathLike)
        try:
            if is_path or isinstance(source, bytes):
                with library.open(self._path if is_path else io.BytesIO(source)) as image:
                    yield image
            elif isinstance(source, library.Image):
                yield source
            else:
                yield library.fromarray(_as_bytes(np.asarray(as_numpy(source))))
        except (OSError, TypeError, ValueError, library.DecompressionBombError) as error:
            name = f", {os.fspath(source)!r}," if is_path else ""
            cause = f"{name} cannot be read: {error}. Mend it, or leave its cell blank."
            raise SampleError("The image at position ", self.row, cause) from error


def as_pictures(X: Any) -> list[Picture | None]:
    """Return the images of a sequence, or of a table of one column. A missing one is None."""
    if isinstance(X, str | bytes | os.PathLike):
        raise ValueError("X is one image, but a sequence of images is needed. Put it in a list.")
    if is_frame(X) or (isinstance(X, np.ndarray) and X.ndim == 2):
        if X.shape[1] != 1:
            raise ValueError(f"X is one column of images; got shape {X.shape}.")
        X = np.asarray(X)[:, 0]
    return [
        None if is_missing(cell) or (isinstance(cell, str) and not cell) else Picture(row, cell)
        for row, cell in enumerate(X)
    ]


def is_image(cell: Any) -> bool:
    """Return whether a cell of a table is an image, or the path of one."""
    if isinstance(cell, str | os.PathLike):
        return os.fspath(cell).lower().endswith(SUFFIXES)
    is_pil = type(cell).__module__.startswith("PIL.")
    return is_pil or isinstance(cell, bytes) or len(np.shape(cell)) in (2, 3)


@stored("image_batcher")
class ImageBatcher:
    """Gives (rows, 3, size, size) pixels, standardised by each colour's ``mean`` and ``std``."""

    size: int
    mean: np.ndarray
    std: np.ndarray

    missing: ClassVar[float] = 0.0

    def examples(self) -> list[Any]:
        return list(np.random.default_rng(0).random((3, 12, 16, 3)))

    def __call__(self, X: Any) -> Batches:
        pictures = as_pictures(X)

        def take(rows: np.ndarray) -> tuple[np.ndarray]:
            return (self.stacked([pictures[row] for row in rows]),)

        return Batches(take, np.array([picture is not None for picture in pictures], dtype=int))

    def stacked(self, pictures: list[Any]) -> np.ndarray:
        pixels = np.stack([picture.pixels(self.size) for picture in pictures]) / 255
        return ((pixels - self.mean) / self.std).transpose(0, 3, 1, 2).astype(np.float32, order="C")


def _as_rgb(image: Any) -> Any:
    """Return the image as a viewer shows it: upright, and on white where it is transparent."""
    library = require("PIL.Image", "images")
    image = require("PIL.ImageOps", "images").exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion would clip 16-bit greys at 255.
        image = library.fromarray(_as_bytes(np.asarray(image)))
    if image.has_transparency_data:
        white = library.new("RGBA", image.size, "white")
        image = library.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _as_bytes(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3 and pixels.shape[2] > 4 and pixels.shape[0] <= 4:
        pixels = pixels.transpose(1, 2, 0)
    top = 1 if pixels.dtype.kind in "bf" else 65535 if pixels.dtype.str[1:] == "u2" else 255
    if not ((pixels >= 0) & (pixels <= top)).all():
        raise ValueError(f"pixels of type {pixels.dtype} must lie between 0 and {top}")
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    return np.rint(pixels * (255 / top)).astype(np.uint8)
