"""Run one command, and turn whatever goes wrong into a line and a status."""

import errno
import io
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path

from ._keywords import BOUNDS, FILE_OPTIONS, GOALS, TEXT_OPTIONS, flag, given
from ._parser import PROGRAM, make_parser

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_KEYWORDS = (*FILE_OPTIONS, *BOUNDS, *GOALS, "min_count", "background", "by", "dtype")
_KEYWORD = re.compile(rf"(?<![\w-])({'|'.join(_KEYWORDS)})=")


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
    args = make_parser().parse_args(argv)
    args.options, args.text_options = given(args, FILE_OPTIONS), given(args, TEXT_OPTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    # Each chunk of a file would repeat its warnings.
    say_once = cache(_say)
    try:
        # Each command imports only what it needs, since torch takes seconds.
        command = import_module(f"._{args.command.replace('-', '_')}", __package__)
        with warnings.catch_warnings(), _stopping_cleanly():
            warnings.showwarning = lambda message, *_, **__: say_once(f"warning: {message}")
            command.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough; Python must not flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if args.debug:
            raise
        _say(f"error: {_explain(error, vars(args).get('output'))}")
        return 1
    return 0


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
    """One line on stderr, with the library's keywords spelled as flags."""
    message = re.sub(
        r"\btrusted=\[(.*?)\]", lambda m: f"--trusted {m[1].replace(', ', ',')}", message
    )
    message = re.sub(r"\btarget_types?=\{'(.*?)': '?(\w+)'?\}", r"--target-type '\1=\2'", message)
    message = message.replace("training_rows=True", "--training-rows")
    message = re.sub(r"\b(learners=\[.*?\])", r'--set "\1"', message)
    message = _KEYWORD.sub(lambda m: f"{flag(m[1])}=", " ".join(message.split()))
    message = re.sub(r"(--[a-z-]+)=(?![\w'\"-])", r"\1", message)
    print(f"{PROGRAM}: {message}", file=sys.stderr)
