"""Writes the parts of the manual that come from the code: python -m docs.generate [PAGE ...]

Those are the reference of the commands, and the output of each example. An example is a `python` or
`bash` block, and a `text` block directly below it shows what it prints.
"""

import io
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
from matplotlib import pyplot

from sklearn_multix.cli import main
from sklearn_multix.cli._flags import COMMANDS, SECTIONS, Flags
from sklearn_multix.cli._parser import PROGRAM, make_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = ROOT / "docs" / "commands.md"
EXAMPLE = re.compile(
    r"^```(?P<language>\S*)\n(?P<code>.*?)^```$(?:\n\n```text\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)
_INTRODUCTION = """\
<!-- Written by `python -m docs.generate`, from sklearn_multix/cli/_flags.py. -->

# Command reference

This page lists every command and flag, as `--help` does. The [command line guide](command_line.md)
shows how they fit together. Every command also takes `--debug`, which shows a failure's traceback.
"""


def run_examples(page: Path) -> Iterator[tuple[re.Match[str], str]]:
    """Run a page's examples in order, and yield each with what it printed.

    A `console` block is about the reader's own files, so its commands are only parsed.
    """
    matplotlib.use("Agg")
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for example in EXAMPLE.finditer(text):
        language, code = example["language"], example["code"]
        commands = re.findall(rf"^(?:\$ )?{PROGRAM} (.*)", code.replace("\\\n", ""), re.MULTILINE)
        with redirect_stdout(printed := io.StringIO()):
            if language == "python":
                # The padding makes a traceback name the page's own line.
                padding = "\n" * text.count("\n", 0, example.start("code"))
                exec(compile(padding + code, str(page), "exec"), namespace)
            for arguments in (shlex.split(command, comments=True) for command in commands):
                if language != "bash":
                    make_parser().parse_args(arguments)
                elif main(arguments):
                    raise RuntimeError(f"{page.name}: {arguments} failed.")
        yield example, "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
    pyplot.close("all")


def write_outputs(page: Path) -> None:
    text = page.read_text(encoding="utf-8")
    with TemporaryDirectory() as folder, chdir(folder):
        results = list(run_examples(page))
    for example, printed in reversed(results):
        shown = f"\n\n```text\n{printed}```" if printed else ""
        text = text[: example.end("code") + len("```")] + shown + text[example.end() :]
    page.write_text(text, encoding="utf-8")


def reference() -> str:
    parts = [_INTRODUCTION]
    for name, (summary, flags) in COMMANDS.items():
        whole = {title: some for title, some in SECTIONS.items() if _has_all(flags, some)}
        own = {key: how for key, how in flags.items() if not any(key in s for s in whole.values())}
        operands = [how["metavar"] for key, how in flags.items() if not key.startswith("-")]
        links = [f"[{t}](#{re.sub('[^a-z ]', '', t).replace(' ', '-')})" for t in whole]
        more = f" It takes the flags for {'; '.join(links)}." * bool(links)
        usage = " ".join([PROGRAM, name, *operands])
        parts += [f"## {name}\n\nUse `{usage}` to {summary}.{more}\n", _table(own)]
    for title, flags in SECTIONS.items():
        parts += [f"## {title.capitalize()}\n", _table(flags)]
    return "\n".join(filter(None, parts))


def _has_all(flags: Flags, some: Flags) -> bool:
    return all(flags.get(key) is how for key, how in some.items())


def _table(flags: Flags) -> str:
    rows = [_row(key, how) for key, how in flags.items() if key.startswith("-")]
    return "".join(["| Flag | Meaning |\n|---|---|\n", *rows]) if rows else ""


def _row(spellings: str, how: dict[str, Any]) -> str:
    names = spellings.split()
    names += [f"--no-{names[0][2:]}"] * isinstance(how.get("action"), type)
    flag = f"{', '.join(names)} {how.get('metavar', '')}".strip()
    meaning = how["help"] % (how | {"choices": ", ".join(how.get("choices", ()))})
    meaning += " (required)" * how.get("required", False)
    return f"| `{flag}` | " + meaning.replace("|", r"\|") + " |\n"


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
    for path in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        write_outputs(path)
