"""One model's embeddings on disk, shared by threads, processes and runs."""

import hashlib
import os
import sqlite3
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from .._optional import require

Embeddings = dict[str, np.ndarray]

_MOST_BYTES = 2**31


def default_folder() -> Path:
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "sklearn-multix")
    return Path(os.environ.get("MULTIX_CACHE") or shared)


class EmbeddingCache:
    """A SQLite file of vectors by the hash of their text. One that fails is warned of, once."""

    def __init__(self, path: Path | None) -> None:
        self.path = path

    def read(self, texts: list[str]) -> Embeddings:
        found = {}
        if self.path is not None and texts:
            with self._forgiving(), self._connected(self.path) as database:
                for text in texts:
                    query = database.execute("SELECT vector FROM texts WHERE key = ?", [_key(text)])
                    for (vector,) in query:
                        found[text] = np.frombuffer(vector, "<f4")
        return found

    def complete(self, texts: list[str], encode: Callable[[list[str]], np.ndarray]) -> Embeddings:
        """Encode and keep those of the texts that no one else has by now."""
        with self._locked():
            found = self.read(texts)
            if missing := [text for text in texts if text not in found]:
                new = dict(zip(missing, encode(missing), strict=True))
                self._write(new)
                found |= new
        return found

    def _write(self, new: Embeddings) -> None:
        if self.path is None:
            return
        rows = [(_key(text), vector.astype("<f4").tobytes()) for text, vector in new.items()]
        with self._forgiving(), self._connected(self.path) as database:
            database.executemany("INSERT OR IGNORE INTO texts VALUES (?, ?)", rows)
            database.execute(
                "DELETE FROM texts WHERE rowid <= (SELECT max(rowid) FROM texts) - ?",
                [_MOST_BYTES // len(rows[0][1])],
            )

    @contextmanager
    def _connected(self, path: Path) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(_private_file(path), timeout=60)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS texts (key BLOB PRIMARY KEY, vector BLOB)")
            database.execute("BEGIN")
            yield database

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold a lock on the file.

        SQLite's own would do, but Ctrl-C cannot interrupt a wait for it.
        """
        lock = None
        if self.path is not None:
            with self._forgiving():
                lock = require("filelock", "text").FileLock(
                    f"{self.path.expanduser()}.lock", mode=0o600
                )
                lock.acquire()
        try:
            yield
        finally:
            if lock is not None:
                lock.release()

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        # The RuntimeError is that of a user without a home folder.
        except (OSError, RuntimeError, sqlite3.Error) as error:
            warnings.warn(
                f"Embeddings are not cached, since {self.path} cannot be used ({error}). Delete "
                "it if it is damaged, or name another folder in the variable MULTIX_CACHE.",
                stacklevel=2,
            )
            self.path = None


def _private_file(path: Path) -> Path:
    """Create the file for its owner alone, since an embedding gives away much of its text.

    SQLite gives its journal the same permissions.
    """
    path = path.expanduser()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    if path.stat().st_mode & 0o077:
        path.chmod(0o600)
    return path


def _key(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
