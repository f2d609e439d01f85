"""Totals over sources and periods, from which everything served is worked out."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeVar

from forewarn_shared.hashing import from_hex, to_hex
from forewarn_shared.lessons.memory import OPERATOR
from forewarn_shared.review import CauseKind, FixKind

Removal = Literal["pruned", "fixed", "false_alarm", "rejected"]


def mark(at: float, value: int) -> str:
    """Text that sorts by time, so that a plain minimum or maximum also yields the hash."""
    return f"{round(at * 1e6):014x}{to_hex(value)}"


def marked_hash(text: str) -> int:
    return from_hex(text[-16:]) if text else 0


def marked_time(text: str) -> float:
    return int(text[-30:-16], 16) / 1e6


class Success(NamedTuple):
    at: float
    source: str
    # The hash of its run. A step outside any run is listed with `None` as well.
    run: int | None


@dataclass
class ActionEvidence:
    failures: int = 0
    successes: int = 0
    failed_runs: int = 0
    worked_runs: int = 0
    # The latest few of each source and period.
    worked: list[Success] = field(default_factory=list)

    def worked_since(self, moment: float) -> list[Success]:
        # A mark rounds its time to a microsecond.
        return [one for one in self.worked if one.at > moment + 1e-6]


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
    # The wording is a template from a subject's run, so its rare words are hidden.
    of_subject: bool
    # An operator marked a step that worked.
    harmful: bool
    # The signatures of the commands that it is about, in hex. Rows from 0.1.0 do not say.
    about: str | None
    # For one that a step taught: the key of its cause, and that cause's kind by wording alone.
    cause: int | None = field(default=None, kw_only=True)
    kind: CauseKind | None = field(default=None, kw_only=True)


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
    # A lesson comes back if it is seen after `removed_at`, unless the removal is final.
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

    @property
    def is_final(self) -> bool:
        """Whether the removal outlasts new failures. Only an operator's can."""
        return self.removed_as in ("false_alarm", "rejected") and is_operator(self.removed_by)


def is_operator(actor: str | None) -> bool:
    return (actor or "").partition(":")[0] == OPERATOR


@dataclass
class FixEvidence:
    key: int
    text: str
    hazard: str | None
    source: str
    # Runs in which it mended this error, whichever call had it; counting stops at a cap.
    runs: int
    kind: FixKind = "written"
    # Runs of more than one source have found it.
    seconded: bool = False
    # Its text is from a subject's run, so its rare words are hidden.
    of_subject: bool = False
    # The one repository or image that it holds in, or "" if it is the fleet's.
    scope: str = ""
    # Among a cause's remedies: an operator let it through, for one of the cause's lessons.
    approved: bool = False
    # For one that replaces a name or a command: the part of `text` that says what to use.
    instead: str | None = None
    # It holds words that only its scope may read.
    own_words: bool = False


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
