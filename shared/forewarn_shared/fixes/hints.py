"""What a run is told after a failure: the remedy for that error, or nothing."""

import re
from collections.abc import Container, Mapping
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.causes import TOLD, Failure, Kind, Remedy, read_failure
from forewarn_shared.fixes.steps import telling_part
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.lessons.memory import Lesson
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.lessons.warning import with_incident
from forewarn_shared.prompt import quote
from forewarn_shared.results import Result
from forewarn_shared.review import Findings, FixKind
from forewarn_shared.templates import Filler
from forewarn_shared.templates.slots import SLOT

_WORD = re.compile(r"[a-z\d]+")
# They only frame a remedy, so an error that lacks them may still say all that it says.
_FRAME = frozenset(
    _WORD.findall(
        "first run call use instead of add pass argument arguments as and a an the environment"
        " variable table column function in value id path name n this command"
    )
)
_READ = 2_000


class Advice(NamedTuple):
    # What a run notes, so that it hears this once.
    id: int
    cause_id: str
    kind: Kind
    # The run's own telling line.
    line: str
    # `None` for an incident.
    remedy: str | None
    remedy_kind: FixKind | None
    runs: int
    # As the model reads it, with remembered text quoted.
    text: str


def hint_for(
    replica: Replica,
    action: Action,
    result: Result,
    *,
    context: Mapping[str, str],
    subject: str | None,
    told: Container[int],
    now: float,
) -> Advice | None:
    """`told` holds the ids of the hints that the run has had."""
    # In `make | tail` the status is hidden, and the error is there all the same.
    if result.kind != "failure" and not (result.kind == "unknown" and result.ok):
        return None
    if (failure := read_failure(action.call, result.text)) is None:
        return None
    cause = replica.causes.find(failure.key, context)
    kind = cause.kind if cause else failure.kind
    advice = None
    if kind == "transient":
        advice = _incident(replica, action, failure, now)
    elif kind != "finding" and replica.causes.kind_here(failure.key, kind, context):
        fill, own = Filler(action.args, action.tool), _lesson(replica, action, failure)
        remedy = cause.remedy if cause and kind in TOLD else None
        # What mended this very call fits it best, unless this scope has a remedy of its own.
        if own and own.fix and (kind in TOLD or _same_record(own, action, fill, subject)):
            yields = remedy and cause and cause.local and own.fix_runs
            remedy = remedy if yields else Remedy(own.fix, own.fix_kind or "written", own.fix_runs)
        if remedy and kind != "environment" and not _replaces_something(remedy, action):
            return None
        if remedy and is_news(text := fill(remedy.text), action, result.text):
            name = cause.id if cause else own.id if own else to_hex(failure.key)
            said = f"{_credit(remedy.runs)}: {quote(text)}"
            identity = digest("hint", str(failure.key), text)
            advice = Advice(
                identity, name, kind, failure.line, text, remedy.kind, remedy.runs, said
            )
    return advice if advice and advice.id not in told else None


def is_news(remedy: str, action: Action, error: str) -> bool:
    """Whether the remedy says anything that the error does not, and that the call has not done."""
    words = set(_WORD.findall(remedy.lower())) - _FRAME
    fresh = words - set(_WORD.findall((action.script or "")[:_READ].lower()))
    if not fresh and action.language == "shell":
        return False
    said = f"{action.tool} {telling_part(error)}".lower()
    return not all(re.search(rf"(?<![a-z\d]){word}(?![a-z\d])", said) for word in fresh or words)


def _replaces_something(remedy: Remedy, action: Action) -> bool:
    """One cause may cover many names, and a swap for one of them is no help with another."""
    if not remedy.instead:
        return True
    new = _WORD.findall(remedy.instead.lower())
    old = set(_WORD.findall(SLOT.sub("", remedy.text).lower())) - _FRAME - set(new)
    call = " ".join([action.tool or "", (action.script or "")[:_READ], *map(str, action.args)])
    return not old or not old.isdisjoint(_WORD.findall(call.lower()))


def _credit(runs: int) -> str:
    """Worded as a step: told what fixed an error, a small model explains it and makes no call."""
    if not runs:
        return "Try again with an operator's fix"
    return f"Try again with this fix from {runs} run{'s' * (runs > 1)}"


def _lesson(replica: Replica, action: Action, failure: Failure) -> Lesson | None:
    memory = replica.memory(action.signature)
    return (
        next((one for one in memory.mistakes if one.cause == failure.key), None) if memory else None
    )


def _same_record(lesson: Lesson, action: Action, fill: Filler, subject: str | None) -> bool:
    """A lesson does not say whose record it was, so a run for a subject hears of none."""
    # The same command is about the same files, though it may not name them.
    same = action.language == "shell" or not SLOT.search(fill(lesson.feedback))
    return same and subject is None


def _incident(replica: Replica, action: Action, failure: Failure, now: float) -> Advice | None:
    for warning in with_incident(Findings(), action, replica, now).warnings:
        said = (
            "Other runs are failing on this call too, so it is not your arguments. "
            "Do other work and try it later, or report that it is down."
        )
        identity = digest("hint", warning.lesson_id)
        return Advice(
            identity, warning.lesson_id, "transient", failure.line, None, None, warning.runs, said
        )
    return None
