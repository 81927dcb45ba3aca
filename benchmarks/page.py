"""Writes docs/benchmarks.md and the README's headline from the recorded results.

python -m benchmarks.page

Each file of sections/ is a Jinja template, in which ``table(name)`` shows a result and its command.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from benchmarks.record import RESULTS
from benchmarks.tables import markdown

SECTIONS = Path(__file__).parent / "sections"
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
HEADLINE = Path(__file__).parent / "readme_section.md"
README = Path(__file__).parents[1] / "README.md"

# Sections that are not named stand at the dots.
ORDER = ("introduction", "headline", "inputs", "targets", "using", "papers", ..., "data")
_NOTICE = "<!-- Written by `python -m benchmarks.page`. Edit benchmarks/sections instead. -->"
_MARKERS = re.compile(r"(?<=<!-- headline -->\n).*?(?=<!-- /headline -->)", re.DOTALL)

Result = dict[str, Any]


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _frame(result: Result) -> pd.DataFrame:
    table = pd.DataFrame(result["rows"], columns=result["header"])
    return table.set_index(result["header"][0])


def _setting(result: Result) -> str:
    """The machine and the libraries that a result came from."""
    return f"{result['machine']}; {', '.join(map(' '.join, result['versions'].items()))}"


def page(sections: Path = SECTIONS, results: Path = RESULTS) -> str:
    found = {path.stem: json.loads(_read(path)) for path in sorted(results.glob("*.json"))}
    shown: Counter[str] = Counter()
    ((usual, _),) = Counter(map(_setting, found.values())).most_common(1)

    def table(name: str) -> str:
        if name not in found:
            raise ValueError(f"A section shows {name!r}, which is not recorded. Run its command.")
        shown[name] += 1
        where = "" if _setting(found[name]) == usual else f", on {_setting(found[name])}."
        return f"{markdown(_frame(found[name]))}\n\n`{found[name]['command']}`{where}"

    def position(path: Path) -> tuple[int, str]:
        return ORDER.index(path.stem if path.stem in ORDER else ...), path.stem

    jinja = jinja2.Environment(undefined=jinja2.StrictUndefined)
    names = {"table": table, "setting": usual}
    texts = [
        jinja.from_string(_read(path)).render(names).strip()
        for path in sorted(sections.glob("*.md"), key=position)
    ]
    if wrong := {name: shown[name] for name in found if shown[name] != 1}:
        raise ValueError(f"Each result must be shown once, or deleted. Times shown: {wrong}")
    return "\n\n".join([_NOTICE, *texts]) + "\n"


def headline() -> str:
    """Return the README's section, which repeats some cells of the results."""

    def result(name: str) -> pd.DataFrame:
        return _frame(json.loads(_read(RESULTS / f"{name}.json")))

    template = jinja2.Template(_read(HEADLINE), undefined=jinja2.StrictUndefined)
    return template.render(result=result, markdown=markdown).strip()


def main() -> None:
    text, readme = page(), _MARKERS.sub(lambda _: f"\n{headline()}\n\n", _read(README))
    PAGE.write_text(text, encoding="utf-8")
    README.write_text(readme, encoding="utf-8")


if __name__ == "__main__":
    main()
