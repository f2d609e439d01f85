"""Before 3.11.5, Python matches a possessive repeat of a group wrongly. Debian 12 has 3.11.2."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
POSSESSIVE_GROUP = re.compile(r"(?<!\\)\)(?:[*+?]|\{+[\d,]+\}+)\+")


def test_no_pattern_repeats_a_group_possessively():
    files = [
        file for part in ("client", "shared", "workers") for file in ROOT.glob(f"{part}/**/*.py")
    ]
    found = [
        f"{file.relative_to(ROOT)}:{number}"
        for file in files
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if POSSESSIVE_GROUP.search(line)
    ]
    assert files
    assert not found, "write (?>(?:...)*) for (?:...)*+"
