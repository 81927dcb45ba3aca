"""Who may read a file that the package writes, and what a failed write says."""

import errno
import os
import stat

import pytest

from sklearn_multix import load, save
from sklearn_multix._atomic import atomic_path
from sklearn_multix.baselines import BinaryRelevance

skops = pytest.importorskip("skops")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
MODEL = BinaryRelevance().fit([[0], [9]], [[1, 0], [0, 1]])


def access(path):
    found = path.stat()
    return found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode)


@pytest.fixture
def shared(tmp_path):
    """A file of another owner and group."""
    if os.getuid() != 0:
        pytest.skip("only root can give a file away")
    (path := tmp_path / "m.multix").touch()
    os.chown(path, 1234, 4321)
    path.chmod(0o660)
    os.utime(path, (0, 0))
    return path


def test_a_new_model_is_private_and_other_files_follow_the_umask(tmp_path):
    mask = os.umask(0o022)
    try:
        save(MODEL, tmp_path / "m.multix")
        with atomic_path(tmp_path / "table.csv"):
            pass
    finally:
        os.umask(mask)
    assert access(tmp_path / "m.multix")[2] == 0o600
    assert access(tmp_path / "table.csv")[2] == 0o644


def test_a_replaced_file_keeps_its_owner_group_and_mode(shared):
    save(MODEL, shared)
    assert access(shared) == (1234, 4321, 0o660) and shared.stat().st_mtime > 0


def test_a_group_that_cannot_be_kept_passes_no_rights_to_another(shared, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    save(MODEL, shared)
    assert access(shared)[2] == 0o600


@pytest.mark.parametrize("names_partial", [False, True])
def test_a_failed_write_names_the_target_and_leaves_it(tmp_path, names_partial):
    (path := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(OSError, match=r"No space.*out\.csv") as caught, atomic_path(path) as part:
        raise OSError(errno.ENOSPC, "No space", str(part) if names_partial else None)
    assert caught.value.errno == errno.ENOSPC
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_an_error_of_another_file_keeps_its_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"in\.csv"), atomic_path(tmp_path / "out.csv"):
        (tmp_path / "in.csv").read_text()


def test_a_skops_that_trusts_trees_is_refused(tmp_path, monkeypatch):
    save(MODEL, tmp_path / "m.multix")
    monkeypatch.setattr(skops, "__version__", "0.14.0")
    with pytest.raises(ImportError, match=r"skops>=0\.15"):
        load(tmp_path / "m.multix")
