"""Bags that each lie in a file of their own."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._data.bag_files import BagFile


def from_files(
    paths: Iterable[str | os.PathLike[str]],
    *,
    folder: str | os.PathLike[str] = ".",
    key: str | None = None,
) -> list[Any]:
    """Return a bag for each file, without reading its instances.

    A fit reads the files one at a time into a temporary memory-mapped copy, so the bags together
    may be larger than memory. Every file is checked now, and no pickled code is run.

    Parameters
    ----------
    paths : sequence of str or path
        Files of type ``.npy``, ``.h5`` or ``.pt``, such as a column of a manifest. Each holds an
        array with one entry for each instance.
    folder : str or path, default="."
        Where relative paths start.
    key : str, default=None
        The array to read from a file that holds several. By default it is "features", or the only
        one beside "coords".

    Returns
    -------
    list of bags
        Splitters and estimators take it as ``X``. Each bag has a ``shape``, converts to an array,
        and gives its file's "coords" as ``coordinates``.

    Examples
    --------
    >>> import numpy as np
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/slide.npy", np.ones((500, 8)))
    ...     from_files(["slide.npy"], folder=folder)[0].shape
    (500, 8)
    """
    bags: list[BagFile] = []
    for row, path in enumerate(paths):
        try:
            if not isinstance(path, str | os.PathLike) or not path:
                raise ValueError("its path is blank")
            file = (Path(folder).expanduser() / Path(path).expanduser()).absolute()
            bags.append(BagFile.open(file, key))
            if bags[-1].shape[1:] != bags[0].shape[1:]:
                raise ValueError(f"its shape is {bags[-1].shape}, and the first's {bags[0].shape}")
        except ImportError:
            raise
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise ValueError(
                f"The bag at position {row}, {path!r}, cannot be read: {cause}. Mend the file, or "
                "drop its row."
            ) from error
    return bags
