"""Run one command, and turn whatever goes wrong into a line and a status."""

import errno
import io
import logging
import os
import re
import shlex
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from ._flags import COMMANDS
from ._parser import PROGRAM, make_parser

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FLAGS = {name for _, flags in COMMANDS.values() for each in flags for name in each.split()}
_RENAMED = {"outputs": "for", "target_types": "target_type", "return_std": "std"}
# A keyword in a message, with any value: a string, a list, a dict, a number, True or False.
_KEYWORD = re.compile(r"(?<![\w'(-])([a-z_]+)=('.*?'|\[.*?\]|\{.*?\}|-?[\w.]*\w)?")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line.

    Parameters
    ----------
    argv : list of str, default=None
        The arguments, without the program's name. By default those of this process.

    Returns
    -------
    int
        The exit status: 0 for success, 1 for a failure and 130 for an interrupt. Wrong usage
        exits with 2, and SIGTERM with 143.
    """
    options = vars(make_parser().parse_args(argv))
    debug, quiet = options.pop("debug", False), options.pop("quiet", False)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    # Each chunk of a file would repeat its warnings.
    say_once = cache(_say)
    try:
        # The libraries take a second to import, which wrong usage and --help should not wait for.
        from ._commands import log, run

        with warnings.catch_warnings(), _stopping_cleanly(), _showing(log, quiet):
            warnings.showwarning = lambda message, *_, **__: say_once(f"warning: {message}")
            run(**options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough; Python must not flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if debug:
            raise
        _say(f"error: {_explain(error, options.get('output'))}")
        return 1
    return 0


@contextmanager
def _showing(log: logging.Logger, quiet: bool) -> Iterator[None]:
    """Write the library's progress to stderr."""
    handler, level = logging.StreamHandler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into an exit that removes partial files on its way out."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    stops = (stop for stop in signal.Signals if stop.name in ("SIGTERM", "SIGHUP"))
    # One that the caller handles or ignores, as nohup does, stays theirs.
    taken = [stop for stop in stops if in_main_thread and signal.getsignal(stop) == signal.SIG_DFL]
    try:
        for stop in taken:
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
        yield
    finally:
        for stop in taken:
            signal.signal(stop, signal.SIG_DFL)


def _explain(error: Exception, output: Path | None) -> str:
    if isinstance(error, OSError) and (error.filename or error.errno in _DISK_FULL):
        return f"{error.filename or output or 'stdout'}: {error.strerror}"
    if isinstance(error, ValueError | ImportError):
        return str(error)
    # torch reports a failed allocation as a RuntimeError.
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
        return (
            "There is not enough memory. Split the file, use fewer features or a smaller model, "
            f"or train with fit --stream. {error}"
        )
    return f"{type(error).__name__}: {error} (--debug shows where)"


def _say(message: str) -> None:
    """Write one line to stderr, with the library's keywords spelled as flags."""
    print(f"{PROGRAM}: {_KEYWORD.sub(_as_flag, ' '.join(message.split()))}", file=sys.stderr)


def _as_flag(match: re.Match[str]) -> str:
    """Turn ``top_k=5`` into ``--top-k 5``, if there is such a flag."""
    name, value = _RENAMED.get(match[1], match[1]).replace("_", "-"), match[2]
    if name == "learners" and value:
        return f'--set "{match[0]}"'
    if f"--{name}" not in _FLAGS:
        return match[0]
    if value in (None, "True"):
        return f"--{name}"
    if value[0] in "[{":
        value = value[1:-1].replace("': ", "'=").replace(", ", ",").replace("'", "")
    return f"--{name} " + shlex.quote(value.strip("'"))
