"""The manual's examples run, its links resolve, and its API page is complete."""

import re
import tomllib
from difflib import SequenceMatcher
from importlib import import_module

import pytest

import sklearn_multix
from docs.generate import EXAMPLE, PAGES, REFERENCE, ROOT, reference, run_examples

STALE = "Run `python -m docs.generate`"
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return EXAMPLE.sub("", text_of(page))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
# A search whose fits or scores fail only warns, and would leave a broken example passing.
@pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning", "error:Scoring failed")
def test_the_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    """Another processor rounds differently, which moves figures and can reorder a table."""
    monkeypatch.chdir(tmp_path)
    for example, printed in run_examples(page):
        shown, found = (
            sorted(re.findall(r"[^\W\d]+|\n", text)) for text in (example["output"] or "", printed)
        )
        assert SequenceMatcher(None, shown, found, autojunk=False).ratio() > 0.6, (STALE, printed)


def test_the_command_reference_is_current():
    assert text_of(REFERENCE) == reference(), STALE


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
    assert unlisted == {"README.md", "api.md", "guide.md", "index.md", "tutorials.md"}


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
