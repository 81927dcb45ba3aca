"""The manual's examples run, its links resolve, and its API page is complete."""

import re
import shlex
import tomllib
from importlib import import_module
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import sklearn_multix
from sklearn_multix.cli import main
from sklearn_multix.cli._parser import PROGRAM, make_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return BLOCK.sub("", text_of(page))


def commands_in(block):
    """The arguments of each call of the command line."""
    lines = re.findall(rf"^(?:\$ )?{PROGRAM} (.*)", block.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
# A search whose fits or scores fail only warns, and would leave a broken example passing.
@pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning", "error:Scoring failed")
def test_the_blocks_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    """A console block is about the reader's own files, so its commands are only parsed."""
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    text, namespace = text_of(page), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        if language == "python":
            # The padding makes a traceback name the page's own line.
            padding = "\n" * text.count("\n", 0, block.start(2))
            exec(compile(padding + code, str(page), "exec"), namespace)
        for arguments in commands_in(code):
            if language == "bash":
                assert main(arguments) == 0, arguments
            else:
                make_parser().parse_args(arguments)
    pyplot.close("all")


@each_page
def test_links_resolve(page):
    broken = []
    for path, anchor in LINK.findall(prose_of(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


def test_the_named_extras_make_targets_and_benchmarks_exist():
    text = "".join(map(text_of, PAGES))
    extras = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
    targets = re.findall(r"^(\w+):", text_of(ROOT / "Makefile"), re.MULTILINE)
    benchmarks = [path.stem for path in ROOT.glob("benchmarks/*.py")]
    for pattern, known in [
        (r'pip install "\.\[(\w+)', extras),
        (r"(?:`|```bash\n)make (\w+)", targets),
        (r"python -m benchmarks\.(\w+)", benchmarks),
    ]:
        named = set(re.findall(pattern, text))
        assert named and named <= set(known), named - set(known)


def test_the_readme_lists_every_page():
    linked = {ROOT / path for path, _ in LINK.findall(prose_of(ROOT / "README.md"))}
    unlisted = {page.name for page in set(PAGES) - linked}
    assert unlisted == {"README.md", "api.md", "guide.md", "index.md"}


def test_every_export_is_on_the_api_page():
    listed = []
    for section in text_of(ROOT / "docs" / "api.md").split(".. currentmodule:: ")[1:]:
        module = import_module(section.split()[0])
        listed += [getattr(module, name) for name in re.findall(r"^   (\w+)$", section, re.M)]
    modules = [getattr(sklearn_multix, name) for name in sklearn_multix._SUBPACKAGES]
    missing = [
        f"{module.__name__}.{name}"
        for module in (sklearn_multix, *modules)
        for name in module.__all__
        if getattr(module, name) not in listed
    ]
    assert not missing, f"Add these to docs/api.md: {missing}"
