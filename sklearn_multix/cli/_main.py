"""Run one command, and turn whatever goes wrong into a line and a status."""

import os
import re
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from ._keywords import BOUNDS, FILE_OPTIONS, GOALS, TEXT_OPTIONS, flag, given
from ._parser import PROGRAM, make_parser

_KEYWORDS = (*FILE_OPTIONS, *BOUNDS, *GOALS, "min_count", "background", "by")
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
        exits with 2.
    """
    args = make_parser().parse_args(argv)
    args.options, args.text_options = given(args, FILE_OPTIONS), given(args, TEXT_OPTIONS)
    # Each chunk of a file would repeat its warnings.
    say_once = cache(_say)
    try:
        # Each command imports only what it needs, since torch takes seconds.
        command = import_module(f"._{args.command.replace('-', '_')}", __package__)
        with warnings.catch_warnings():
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
        _say(f"error: {_explain(error)}")
        return 1
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ValueError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error} (--debug shows where)"


def _say(message: str) -> None:
    """One line on stderr, with the library's keywords spelled as flags."""
    message = re.sub(
        r"\btrusted=\[(.*?)\]", lambda m: f"--trusted {m[1].replace(', ', ',')}", message
    )
    message = re.sub(r"\btarget_types?=\{'(.*?)': '?(\w+)'?\}", r"--target-type '\1=\2'", message)
    message = _KEYWORD.sub(lambda m: f"{flag(m[1])}=", " ".join(message.split()))
    message = re.sub(r"(--[a-z-]+)=(?![\w'\"-])", r"\1", message)
    print(f"{PROGRAM}: {message}", file=sys.stderr)
