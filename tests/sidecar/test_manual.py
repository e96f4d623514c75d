"""The examples in docs/metrics.md."""

import re
from pathlib import Path

from tests.sidecar.test_text import read

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "metrics.md").read_text()


def table_under(heading):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in re.findall(r"^\|.*", section, re.MULTILINE)]
    assert rows[2:]
    return rows[2:]


def test_lines():
    for line, value in table_under("What is read"):
        assert read(line)[0] == ({} if value == "nothing" else {1: float(value)})


def test_labels():
    for name, line, value in table_under("Which label is read"):
        assert read(line, name)[0] == ({} if value == "nothing" else {1: float(value)})


def test_patterns():
    for _, pattern, line in table_under("Patterns"):
        assert list(read(line, "val/loss", patterns=(pattern,))[0].values()) == [0.4]
