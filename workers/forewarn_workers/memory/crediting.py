"""What other sources make of a lesson is a win or a loss for the source that taught it."""

from typing import NamedTuple

from forewarn_shared.confidence import RETIRED_BELOW, standing
from forewarn_workers.memory.evidence import (
    ActionEvidence,
    LessonEvidence,
    is_operator,
    marked_time,
)
from forewarn_workers.memory.serving import is_firm, why_withheld
from forewarn_workers.memory.streaks import runs_that_worked, streak

# The most losses that one source can cause another, so that it cannot talk all its lessons down.
MOST_LOSSES = 2


class Credit(NamedTuple):
    source: str
    won: bool
    at: float
    # The agents' source on whose word alone it is a loss.
    accuser: str | None = None


def credit_for(lesson: LessonEvidence, action: ActionEvidence) -> Credit | None:
    """At most one for each lesson, and nothing that its teacher does alone can earn one."""
    (teacher, _), *others = lesson.sources.items()
    ruling, withheld = lesson.ruling, why_withheld(lesson)
    if withheld in ("false_alarm", "rejected"):
        accuser = None if is_operator(ruling.removed_by) else ruling.removed_by
        loss = Credit(teacher, False, ruling.removed_at or 0.0, accuser)
        return None if accuser == teacher else loss
    if withheld in ("quarantined", "incident"):
        return None
    if others:
        return Credit(teacher, True, marked_time(others[0][1]))
    since = [one for one in action.worked_since(lesson.last_seen) if one.source != teacher]
    if not since or lesson.ok or is_firm(lesson):
        return None
    worked = runs_that_worked(action, [lesson])
    if standing(action.failed_runs, worked, streak(since, [lesson])) >= RETIRED_BELOW:
        return None
    accuser, *more = {one.source for one in since}
    return Credit(teacher, False, min(one.at for one in since), None if more else accuser)
