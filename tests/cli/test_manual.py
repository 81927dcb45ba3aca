"""The commands on the manual's page run, in their order."""

import re
from pathlib import Path

from tests.cli.files import LINEAR, TRUTH, tickets

PAGE = Path(__file__).parents[2] / "docs" / "command_line.md"


def test_the_shell_examples_run(run):
    frame = tickets().replace({"tags": {"": "|"}})
    frame[:150].to_csv("train.csv", index=False)
    frame[150:450].to_csv("test.csv", index=False)
    frame[:100].to_parquet("large.parquet")
    frame.assign(outage=TRUTH[:, 3])[-100:].to_csv("outages.csv", index=False)
    lines = re.findall(r"^\$ sklearn-multix (.*)$", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    for line in lines:
        run(f"{line} {LINEAR}" if line.startswith("fit train") else line)
    assert {"tags.csv", "large.multix", "sure.multix"} <= {path.name for path in Path().iterdir()}
