"""The benchmarks page says what was recorded, once, and on which machine."""

import pandas as pd
import pytest

from benchmarks import page, record

STALE = "Run `python -m benchmarks.page`"


def test_the_page_is_current():
    assert page.PAGE.read_text(encoding="utf-8") == page.page(), STALE


def test_the_headline_is_current():
    assert page.headline() in page.README.read_text(encoding="utf-8"), STALE


@pytest.fixture
def render(tmp_path, monkeypatch):
    """Records the result "a", and renders the sections given by name."""
    monkeypatch.setattr(record, "RESULTS", tmp_path)
    record.record("a", pd.DataFrame({"F1": ["1.50"]}, index=["yeast"]), "first --seeds 1")

    def render(**sections):
        for name, text in sections.items():
            (tmp_path / f"{name}.md").write_text(text)
        return page.page(tmp_path, tmp_path)

    return render


def test_sections_come_in_order_with_their_cells_and_commands(render):
    text = render(data="last", another='{{ table("a") }}', introduction="{{ setting }}")
    parts = [record.machine(), "1.50", "`python -m benchmarks.first --seeds 1`", "last"]
    assert sorted(parts, key=text.index) == parts


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("no table", "'a': 0"),
        ('{{ table("a") }} {{ table("a") }}', "'a': 2"),
        ('{{ table("a") }} {{ table("b") }}', "'b', which is not recorded"),
    ],
)
def test_every_result_is_shown_once(render, section, message):
    with pytest.raises(ValueError, match=message):
        render(speed=section)


def test_a_result_from_another_machine_names_it(render, monkeypatch):
    monkeypatch.setattr(record, "machine", lambda: "another")
    record.record("b", pd.DataFrame({"F1": ["2"]}), "second")
    text = render(speed='{{ table("a") }} {{ table("b") }}')
    assert "benchmarks.second`, on another; numpy" in text and text.count(", on ") == 1
