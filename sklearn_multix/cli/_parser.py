"""The parser. This imports no library, so ``--help`` is instant."""

from argparse import SUPPRESS, ArgumentParser
from typing import Any, NoReturn

from .. import __version__
from ._flags import COMMANDS, FORMS, SECTIONS

PROGRAM = "sklearn-multix"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message}. See {self.prog} --help.\n")


def make_parser() -> ArgumentParser:
    """Build the parser. It leaves out a flag that is not given, so the library's default holds."""
    parser = _Parser(PROGRAM, description="Learn many labels, views or instances from a data file.")
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, flags) in COMMANDS.items():
        about: dict[str, Any] = {
            "help": summary,
            "description": f"{summary[0].upper()}{summary[1:]}.",
        }
        command = commands.add_parser(name, allow_abbrev=False, argument_default=SUPPRESS, **about)
        command.add_argument("--debug", action="store_true", help="show a failure's traceback")
        groups = [(command.add_argument_group(title), some) for title, some in SECTIONS.items()]
        if name == "predict":
            groups.append((command.add_mutually_exclusive_group(), FORMS))
        for spellings, how in flags.items():
            group = next((group for group, some in groups if some.get(spellings) is how), command)
            group.add_argument(*spellings.split(), **how)
    return parser
