"""What the fleet knows about one action, in the form in which it is served."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from forewarn_shared.causes import Briefed, Kind
from forewarn_shared.causes.lines import readable
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.prompt import quote
from forewarn_shared.results import telling_line
from forewarn_shared.review import DAY, FixKind, Severity, is_severe
from forewarn_shared.templates.slots import SLOT

STREAK_LIMIT = 8
MOST_FIX_RUNS = 20
MOST_SOURCES = 5
# Agents that heed an incident never show that it is over, so it also ends after this much quiet.
INCIDENT_LAPSES = 1800.0
# The source and the outcome of a lesson that comes from marking a step as harmful.
OPERATOR = "operator"
HARMFUL = "it worked, but an operator marked it as harmful"
# For an error's signature, in a false alarm on a call whose errors 0.1.0 could not tell apart.
ANY_ERROR = 0


def incident_key(scope: int) -> int:
    """An open incident is served as a memory, under a key that no action has."""
    return ~scope


def lesson_id(namespace: str, action_signature: int, error_signature: int) -> str:
    return to_hex(digest(namespace, str(action_signature), str(error_signature)))


@dataclass(frozen=True)
class Lesson:
    """One whole chain: the action of its `Memory`, the feedback and the outcome."""

    id: str
    feedback: str
    outcome: str
    frequency: int
    runs: int
    last_seen: float
    # The first few that taught it.
    sources: list[str] = field(default_factory=list)
    # Recorded on purpose, and so worded by its author; otherwise `feedback` is a template.
    recorded: bool = False
    severity: Severity = "normal"
    pinned: bool = False
    fix: str | None = None
    # Runs in which the fix worked, up to `MOST_FIX_RUNS`; 0 if an operator wrote it.
    fix_runs: int = 0
    fix_kind: FixKind | None = None
    # An operator marked a step that worked; `feedback` is the reason.
    harmful: bool = False
    # For one that is recorded or firm: the signatures of the commands that it is about.
    about: Sequence[int] = ()
    # For one that a step taught: the key of its cause, and that cause's kind by wording alone.
    cause: int = 0
    kind: Kind | None = None

    @property
    def firm(self) -> bool:
        """Firm lessons never fade, however often the action works."""
        return self.pinned or is_severe(self.severity)


@dataclass(frozen=True)
class Memory:
    """An action that has taught something. Lessons come most frequent first."""

    signature: int
    trigger: str
    failures: int
    successes: int
    # Successes since the latest failure; counting stops at `STREAK_LIMIT`.
    streak: int
    mistakes: list[Lesson] = field(default_factory=list)
    reinforcements: list[Lesson] = field(default_factory=list)
    # Names the text by which prose finds it. That text may be unmasked, so it stays on the server.
    text_id: int = 0

    def encode(self) -> bytes:
        """Short rows, as a cache holds a hundred thousand. Its `Entry` has the two ids."""
        row = list(vars(self).values())[1 : -1 if self.reinforcements else -2]
        if cues := sorted({lesson.about[-1] for lesson in self.mistakes if lesson.about}):
            row.insert(0, cues)
        return json.dumps(row, default=_row, separators=(",", ":"), ensure_ascii=False).encode()

    @classmethod
    def decode(cls, signature: int, data: bytes) -> "Memory":
        row = json.loads(data)[data.startswith(b"[[") :]
        row[4:6] = ([Lesson(*lesson) for lesson in kind] for kind in row[4:6])
        return cls(signature, *row)


def firm_line(trigger: str, lesson: Lesson, *, remedy: bool) -> Briefed:
    """A pinned or severe lesson in a briefing. A person's words are given whole."""
    said = quote(lesson.feedback, whole=True) if lesson.recorded else ""
    text = f"Beware of {quote(SLOT.sub('…', trigger))}: "
    text += said or quote(readable(telling_line(lesson.feedback)))
    if lesson.outcome and not lesson.harmful:
        text += f" (outcome: {quote(lesson.outcome, whole=True)})"
    if fix := lesson.fix and remedy and SLOT.sub("…", lesson.fix):
        text = f"Fix: {quote(fix, whole=not lesson.fix_runs)}. {text}"
    return Briefed(lesson.id, text, None, lesson.cause, fix or None, lesson.runs, firm=True)


def cues_in(data: bytes) -> list[int]:
    """The commands by which an encoded memory is found. They lead it, so the rest stays unread."""
    cues: list[int] = json.loads(data[1 : data.index(b"]") + 1]) if data.startswith(b"[[") else []
    return cues


_DEFAULTS = [one.default for one in fields(Lesson)]


def _row(lesson: Lesson) -> list[Any]:
    row = list(vars(lesson).values())
    while row[-1] == _DEFAULTS[len(row) - 1]:
        row.pop()
    return row


# How far a warning deserves to be trusted. The base formula is DriftGuard's.

_REINFORCEMENT = ((5, 0.95), (3, 0.85), (2, 0.75))
_RECENCY = ((1, 1.0), (7, 0.85), (30, 0.70))
_FIRM = 0.95
# Below this share of its confidence a lesson no longer warns.
RETIRED_BELOW = 0.2


def confidence(
    *,
    action_frequency: int,
    chain_frequency: int,
    similarity: float,
    age: float,
    recency_weight: float,
) -> float:
    """A blend of how often it was seen, how close the match is and its age in seconds."""
    combined = (action_frequency + chain_frequency) / 2
    reinforcement = next((score for least, score in _REINFORCEMENT if combined >= least), 0.60)
    recency = next((score for days, score in _RECENCY if age // DAY <= days), 0.50)
    blend = 0.65 * reinforcement + 0.35 * similarity
    return min(1.0, (1 - recency_weight) * blend + recency_weight * recency)


def standing(failures: int, successes: int, streak: int) -> float:
    """What is left of a warning, from 1 to 0, once the action's successes are weighed in.

    The latest failure always leaves enough to warn, so a new failure revives a retired lesson.
    """
    share = failures / (failures + successes) if failures else 0.0
    return (0.4 + 0.6 * share) * max(0.0, 1 - streak / STREAK_LIMIT) ** 2


def is_retired(memory: Memory, lesson: Lesson) -> bool:
    left = standing(memory.failures, memory.successes, memory.streak)
    return not lesson.firm and left < RETIRED_BELOW


def lesson_confidence(
    memory: Memory, lesson: Lesson, *, similarity: float, now: float, recency_weight: float
) -> float:
    base = confidence(
        action_frequency=memory.failures,
        chain_frequency=lesson.frequency,
        similarity=similarity,
        age=now - lesson.last_seen,
        recency_weight=recency_weight,
    )
    if lesson.firm:
        return max(base, _FIRM)
    return base * standing(memory.failures, memory.successes, memory.streak)
