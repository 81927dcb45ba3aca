import shlex

import pytest

from sklearn_multix.cli import main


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
