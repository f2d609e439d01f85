"""What the miner is given, and what it finds."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.memory import FixKind
from forewarn_shared.results import Result, read_result


@dataclass(frozen=True)
class RunStep:
    """A tool call and its result."""

    action: Action
    ok: bool
    output: str

    @cached_property
    def result(self) -> Result:
        return read_result(self.output, ok=self.ok, call=self.action.call)


@dataclass(frozen=True)
class MinedFix:
    # Indices of the failing step, and of the later step that showed it working.
    failed: int
    worked: int
    # A template, fit for another run once it has been through `fill_template`.
    text: str
    # Equal for fixes that are in essence the same.
    key: int
    # Why an operator must approve it first.
    hazard: str | None
    kind: FixKind
    # It installs something that the error does not account for, so one source's word is too little.
    unexplained: bool


class Remedy(NamedTuple):
    """What one rule proposes."""

    text: str
    # The text without what may differ between runs that did the same thing.
    essence: str
    # The unmasked step that it was taken from, by which its hazard is judged.
    source: Action
    kind: FixKind = "prepare"
    unexplained: bool = False
