"""The one rule for what may be served. Snapshots, the feed and search all carry its result."""

from collections.abc import Sequence

from forewarn_shared.confidence import DAY
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.memory import MOST_SOURCES, SEVERITIES, Lesson, Memory, is_severe
from forewarn_shared.settings import Settings
from forewarn_workers.memory.evidence import ActionEvidence, FixEvidence, LessonEvidence


def wording_id(lesson: LessonEvidence) -> int:
    return digest(lesson.trigger, lesson.feedback, lesson.outcome)


def is_quarantined(lesson: LessonEvidence) -> bool:
    return bool(lesson.tripwire) and lesson.ruling.accepted != wording_id(lesson)


def why_withheld(lesson: LessonEvidence) -> str | None:
    ruling = lesson.ruling
    seen_since = ruling.removed_at is not None and lesson.last_seen > ruling.removed_at
    if ruling.removed_as and not (seen_since and ruling.removed_as in ("pruned", "fixed")):
        return ruling.removed_as
    if is_quarantined(lesson):
        return "quarantined"
    return None if lesson.frequency > 0 else "incident"


def is_firm(lesson: LessonEvidence) -> bool:
    return bool(lesson.ruling.pinned) or is_severe(SEVERITIES[lesson.severity])


def is_prunable(lesson: LessonEvidence, last_given: float, now: float, settings: Settings) -> bool:
    """Weak, stale, unused, unpinned and not severe: all five."""
    idle = now - max(lesson.last_seen, last_given) > settings.prune_stale_days * DAY
    weak = lesson.frequency < settings.prune_min_frequency
    return why_withheld(lesson) is None and idle and weak and not is_firm(lesson)


def served_fix(lesson: LessonEvidence, least_runs: int) -> FixEvidence | None:
    """A fix spreads to every agent, so it needs agreement; a hazardous one needs an operator."""
    ruling = lesson.ruling
    if ruling.fix is not None:
        return FixEvidence(0, ruling.fix, None, "operator", 0) if ruling.fix else None
    approved = [fix for fix in lesson.fixes if fix_id(fix) == ruling.approved_fix]
    agreed = [fix for fix in lesson.fixes if fix.hazard is None and fix.runs >= least_runs]
    return max(approved or agreed, key=lambda fix: (fix.runs, fix.text), default=None)


def fixes_awaiting_approval(lesson: LessonEvidence) -> list[FixEvidence]:
    ruling = lesson.ruling
    if why_withheld(lesson) or ruling.fix is not None:
        return []
    decided = [ruling.approved_fix, *(ruling.rejected_fixes or ())]
    return [fix for fix in lesson.fixes if fix.hazard and fix_id(fix) not in decided]


def fix_id(fix: FixEvidence) -> int:
    """An approval holds for the very text that the operator saw."""
    return digest(fix.text)


def memory_of(
    signature: int, action: ActionEvidence, lessons: Sequence[LessonEvidence], settings: Settings
) -> Memory | None:
    served = sorted((one for one in lessons if why_withheld(one) is None), key=_rank)
    if not served:
        return None
    mistakes = [lesson for lesson in served if not lesson.ok]
    last_failed = max((lesson.last_seen for lesson in mistakes), default=0.0)
    in_outages = sum(lesson.in_outages for lesson in lessons)
    # An author's own words say more than a template.
    wording = min(served, key=lambda lesson: (not lesson.recorded, lesson.earliest))
    return Memory(
        signature=signature,
        trigger=wording.trigger,
        failures=action.failures - in_outages + sum(lesson.borrowed for lesson in mistakes),
        successes=action.successes,
        streak=sum(at > last_failed for at in action.worked_at),
        mistakes=_best(mistakes, settings),
        reinforcements=_best([lesson for lesson in served if lesson.ok], settings),
        text_id=digest(wording.search_text),
    )


def _rank(lesson: LessonEvidence) -> tuple[object, ...]:
    return not is_firm(lesson), not lesson.recorded, -lesson.frequency, -lesson.last_seen, lesson.id


def _best(lessons: list[LessonEvidence], settings: Settings) -> list[Lesson]:
    kept = sorted(lessons[: settings.lessons_per_action], key=lambda lesson: -lesson.frequency)
    return [_as_served(lesson, served_fix(lesson, settings.fix_min_runs)) for lesson in kept]


def _as_served(lesson: LessonEvidence, fix: FixEvidence | None) -> Lesson:
    return Lesson(
        id=to_hex(lesson.id),
        feedback=lesson.feedback,
        outcome=lesson.outcome,
        frequency=lesson.frequency,
        runs=min(lesson.runs, lesson.frequency),
        last_seen=lesson.last_seen,
        recorded=lesson.recorded,
        severity=SEVERITIES[lesson.severity],
        pinned=bool(lesson.ruling.pinned),
        fix=fix.text if fix else None,
        fix_runs=fix.runs if fix else 0,
        fix_kind=fix.kind if fix else None,
        sources=list(lesson.sources)[:MOST_SOURCES],
    )
