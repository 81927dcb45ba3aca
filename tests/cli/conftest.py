import shlex

import pytest

from sklearn_multix.cli import main
from tests.cli.files import LINEAR, TICKET_FLAGS, tickets


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder; return stdout, or the one line of an expected failure."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(shlex.split(line)) == status, capsys.readouterr().err
        out, run.err = capsys.readouterr()
        if status:
            assert run.err.count("\n") == 1 and run.err.startswith("sklearn-multix: error: ")
        return run.err if status else out

    return run


@pytest.fixture(scope="session")
def tagger(tmp_path_factory):
    """A blend that was fitted on the first 300 of the tickets. Tests must not write to it."""
    folder = tmp_path_factory.mktemp("tagger")
    tickets()[:300].to_csv(folder / "train.csv", index=False)
    line = f"fit {folder}/train.csv {TICKET_FLAGS} {LINEAR} -o {folder}/m"
    assert main(shlex.split(line)) == 0
    return folder / "m"
