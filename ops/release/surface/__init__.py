"""The public surface, one promise to a line. `make surface` records it."""

from pathlib import Path

from release.surface import commands, python, services

RECORD = Path(__file__).with_name("surface.txt")


def current() -> set[str]:
    return {*python.lines(), *commands.lines(), *services.lines()}


def recorded(record: Path = RECORD) -> set[str]:
    return set(record.read_text("utf-8").splitlines())
