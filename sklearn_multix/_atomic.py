"""Files that are either whole or untouched."""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

# These come from a write to an open file, and so name none.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def atomic_path(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a path to write to, which replaces ``path`` if the block succeeds.

    As with writing in place, a symlink is followed, and an existing file keeps its owner, group
    and permissions. A new ``private`` file is readable by its owner alone.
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
        partial.touch(mode=0o600 if exists or private else 0o666)
        yield partial
        if exists:
            _copy_access(path, partial)
        partial.replace(path)
    except OSError as error:
        if str(error.filename) == str(partial) or (not error.filename and error.errno in _NO_ROOM):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            partial.unlink()


def _copy_access(old: Path, new: Path) -> None:
    """Give ``new`` the readers of ``old``, and no others."""
    before = old.stat()
    if os.name == "posix":
        # Any member may set the group, but only root may give a file away.
        for owner in (-1, before.st_uid):
            with suppress(OSError):
                os.chown(new, owner, before.st_gid)
    # Unlike copymode, this carries an access control list too.
    shutil.copystat(old, new)
    os.utime(new)
    if new.stat().st_gid != before.st_gid:
        new.chmod(stat.S_IMODE(before.st_mode) & ~stat.S_IRWXG)
