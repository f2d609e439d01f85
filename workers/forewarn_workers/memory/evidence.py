"""Totals over sources and periods, from which everything served is worked out."""

from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

from forewarn_shared.hashing import from_hex, to_hex
from forewarn_shared.memory import STREAK_LIMIT, FixKind

Removal = Literal["pruned", "fixed", "false_alarm", "rejected"]


def mark(at: float, value: int) -> str:
    """Text that sorts by time, so that a plain minimum or maximum also yields the hash."""
    return f"{round(at * 1e6):014x}{to_hex(value)}"


def marked_hash(text: str) -> int:
    return from_hex(text[-16:]) if text else 0


def marked_time(text: str) -> float:
    return int(text[-30:-16], 16) / 1e6


@dataclass
class ActionEvidence:
    failures: int = 0
    successes: int = 0
    # The latest few, latest first.
    worked_at: list[float] = field(default_factory=list)
    # The same for each source; filled only when totals are read.
    worked_by: dict[str, list[float]] = field(default_factory=dict)

    def add(self, other: "ActionEvidence") -> None:
        self.failures += other.failures
        self.successes += other.successes
        self.worked_at = sorted(self.worked_at + other.worked_at, reverse=True)[:STREAK_LIMIT]


@dataclass
class Sightings:
    """Of one lesson."""

    signature: int
    ok: bool
    recorded: bool
    frequency: int
    runs: int
    # An index into `SEVERITIES`.
    severity: int
    last_seen: float
    # The rest is taken from the earliest sighting.
    earliest: str
    trigger: str
    feedback: str
    outcome: str
    search_text: str
    # Why this wording is quarantined, or "".
    tripwire: str
    origins: list[int]


S = TypeVar("S", bound=Sightings)


def combine(wording: S, other: Sightings) -> S:
    return replace(
        wording,
        frequency=wording.frequency + other.frequency,
        runs=wording.runs + other.runs,
        severity=max(wording.severity, other.severity),
        last_seen=max(wording.last_seen, other.last_seen),
    )


@dataclass
class Ruling:
    """What people, and pruning, have decided about a lesson."""

    pinned: bool | None = None
    # Pruned and fixed lessons come back if they are seen after `removed_at`; others stay away.
    removed_as: Removal | None = None
    removed_at: float | None = None
    removed_by: str | None = None
    # An operator's own fix; "" means that none is to be served.
    fix: str | None = None
    rejected_fixes: list[int] | None = None
    # Hashes of the hazardous fix, and of the quarantined wording, that an operator let through.
    approved_fix: int | None = None
    accepted: int | None = None
    # Its quarantine has been written to the audit.
    flagged: bool | None = None


@dataclass
class FixEvidence:
    key: int
    text: str
    hazard: str | None
    source: str
    # Runs in which it mended this error, whichever call had it; counting stops at a cap.
    runs: int
    kind: FixKind = "written"
    # It installs something that the error does not account for.
    unexplained: bool = False


@dataclass
class LessonEvidence(Sightings):
    id: int
    # With the mark of each one's earliest sighting, in that order.
    sources: dict[str, str]
    # Sightings that belong to an incident. They are not part of `frequency`.
    in_outages: int
    # Lessons that are merged share this.
    root: int
    ruling: Ruling
    fixes: list[FixEvidence] = field(default_factory=list)
    # Set by `merging.merged`: the group's ids, earliest first, and its other actions' sightings.
    members: list[int] = field(default_factory=list)
    borrowed: int = 0


@dataclass
class WarningRecord:
    """How often a lesson was given as a warning, and how the step went if it ran all the same."""

    given: int = 0
    blocked: int = 0
    came_true: int = 0
    proved_false: int = 0
    # The step was put off, and worked after the lesson's fix.
    fixed: int = 0
    last_given: float = 0.0
