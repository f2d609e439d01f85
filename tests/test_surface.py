"""What users may rely on is recorded, and stays."""

import re
import subprocess
import sys

import pytest

from support import ROOT

RECORD = ROOT / "ops" / "release" / "surface" / "surface.txt"


def regenerate(file, *flags):
    command = [sys.executable, "-m", "release.surface", "--file", file, *flags]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT / "ops")


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    file = tmp_path_factory.mktemp("surface") / "surface.txt"
    result = regenerate(file)
    assert result.returncode == 0, result.stderr
    return set(file.read_text().splitlines())


def test_nothing_that_was_released_is_missing(current):
    missing = set(RECORD.read_text().splitlines()) - current
    assert not missing, "users rely on:\n" + "\n".join(sorted(missing))


def test_every_addition_is_recorded(current):
    added = current - set(RECORD.read_text().splitlines())
    advice = "make these private, or run `make surface`:"
    assert not added, "\n".join([advice, *sorted(added)])


def test_regenerating_does_not_drop_a_promise_unasked(tmp_path):
    (file := tmp_path / "surface.txt").write_text("command forewarn gone\n")
    result = regenerate(file)
    assert (result.returncode, file.read_text()) == (1, "command forewarn gone\n")
    assert "- command forewarn gone" in result.stdout
    assert regenerate(file, "--allow-removals").returncode == 0
    assert "forewarn gone" not in file.read_text()


def test_the_names_that_migrating_leads_to_exist(current):
    page = (ROOT / "docs" / "migrating.md").read_text()
    ours = " ".join(re.findall(r"^\|.*\|(.*)\|$", page, re.MULTILINE))
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", ours))))
    # Placeholders, the environment's prefix, and keys of a loop report's metrics.
    others = {"PAIRS", "handler", "FOREWARN_"}
    others |= {"by_agent", "most_common_tool"}
    assert named - set(re.findall(r"\w+", " ".join(current))) == others
