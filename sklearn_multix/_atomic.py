"""Files that are either whole or untouched."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A path to write to, which replaces ``path`` if the block succeeds.

    As with writing in place, a symlink is followed, and an existing file keeps its permissions.
    """
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to write {path.name} in.")
    exists = path.exists()
    if exists and not path.is_file():
        raise OSError(errno.EINVAL, "This is a folder, pipe or device, not a file", str(path))
    # The mode is read too, because root may write to anything.
    if exists and not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    partial = path.with_name(f"{uuid4().hex}.partial")
    try:
        partial.touch(mode=0o600 if exists else 0o666)
        yield partial
        if exists:
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
