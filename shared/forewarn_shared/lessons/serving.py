"""The one rule for what may be served. Snapshots, the feed and search all carry its result."""

import json
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from forewarn_shared.actions import parse_call, parse_text
from forewarn_shared.actions.parts import meant
from forewarn_shared.causes import TOLD
from forewarn_shared.hashing import digest, from_hex, to_hex
from forewarn_shared.lessons.evidence import (
    ActionEvidence,
    FixEvidence,
    LessonEvidence,
    Success,
    combine,
    is_operator,
    marked_time,
)
from forewarn_shared.lessons.memory import (
    MOST_SOURCES,
    RETIRED_BELOW,
    STREAK_LIMIT,
    Lesson,
    Memory,
    standing,
)
from forewarn_shared.privacy.rare_words import hide_rare_words, rare_words
from forewarn_shared.review import DAY, SEVERITIES, is_severe
from forewarn_shared.settings import Settings

# How much an action's successes weigh against its lessons. They are counted in runs.


# Steps outside any run make two runs at most, if they come within minutes of each other.
_ONE_SPELL = 2
# What a source has met in this many runs is more than a fluke that another may overrule.
_WELL_ATTESTED = 5


def streak(since: Sequence[Success], mistakes: Sequence[LessonEvidence]) -> int:
    """What the successes `since` the latest failure count for."""
    vouching = {one.source for one in since}
    if _is_outnumbered(vouching, mistakes):
        return min(STREAK_LIMIT, _days(since))
    runs = len({one.run for one in since if one.run is not None})
    # A program that opens no runs can still take back what it alone has said.
    if len(vouching) == 1 and all(
        one.sources.keys() == vouching and (one.recorded or one.runs <= _ONE_SPELL)
        for one in mistakes
    ):
        runs = max(runs, sum(one.run is None for one in since))
    return min(STREAK_LIMIT, runs)


def runs_that_worked(action: ActionEvidence, mistakes: Sequence[LessonEvidence]) -> int:
    vouching = {one.source for one in action.worked}
    return _days(action.worked) if _is_outnumbered(vouching, mistakes) else action.worked_runs


def _is_outnumbered(vouching: Collection[str], mistakes: Sequence[LessonEvidence]) -> bool:
    """A source can open any number of runs. Alone against much evidence, it gets one a day."""
    theirs = [lesson for lesson in mistakes if lesson.sources.keys() - vouching]
    against = {source for lesson in theirs for source in lesson.sources}.difference(vouching)
    much = len(against) > 1 or sum(lesson.runs for lesson in theirs) >= _WELL_ATTESTED
    return len(vouching) == 1 and much


def _days(successes: Sequence[Success]) -> int:
    return len({one.at // DAY for one in successes})


def wording_id(lesson: LessonEvidence) -> int:
    return digest(lesson.trigger, lesson.feedback, lesson.outcome)


def is_quarantined(lesson: LessonEvidence) -> bool:
    return bool(lesson.tripwire) and lesson.ruling.accepted != wording_id(lesson)


def why_withheld(lesson: LessonEvidence) -> str | None:
    ruling = lesson.ruling
    seen_since = ruling.removed_at is not None and lesson.last_seen > ruling.removed_at
    if ruling.removed_as and (ruling.is_final or not seen_since):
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
    open_to = [fix for fix in lesson.fixes if fix_id(fix) not in (ruling.rejected_fixes or ())]
    agreed = [fix for fix in open_to if fix.hazard is None and fix.runs >= least_runs]
    return max(approved or agreed, key=lambda fix: (fix.seconded, fix.runs, fix.text), default=None)


def fixes_awaiting_approval(lesson: LessonEvidence) -> list[FixEvidence]:
    ruling = lesson.ruling
    if why_withheld(lesson) or ruling.fix is not None:
        return []
    decided = [ruling.approved_fix, *(ruling.rejected_fixes or ())]
    return [fix for fix in lesson.fixes if fix.hazard and fix_id(fix) not in decided]


def fix_id(fix: FixEvidence) -> int:
    """An approval holds for the very text that the operator saw."""
    return digest(fix.text)


def has_lost_its_point(fix: FixEvidence, common: Container[int]) -> bool:
    """Whether it says to use something that only a subject's runs may read."""
    new = fix.instead if fix.of_subject and fix.instead else ""
    return hide_rare_words(new, common, "") != new


def subjects_words(lessons: Iterable[LessonEvidence]) -> set[int]:
    """The rare words that subjects' runs have put into these lessons and their fixes."""
    texts = []
    for lesson in lessons:
        texts += [lesson.trigger, lesson.feedback] if lesson.of_subject else []
        texts += [fix.text for fix in lesson.fixes if fix.of_subject]
    return set(rare_words(*texts))


def as_shown(lesson: LessonEvidence, common: Container[int]) -> tuple[str, str]:
    """Its trigger and feedback for any run. `common` are the words that several subjects met."""
    trigger, feedback = lesson.trigger, lesson.feedback
    if not lesson.of_subject:
        return trigger, feedback
    if not lesson.recorded:
        feedback = hide_rare_words(feedback, common, trigger)
    return hide_rare_words(trigger, common, trigger), feedback


def memory_of(
    signature: int,
    action: ActionEvidence,
    lessons: Sequence[LessonEvidence],
    settings: Settings,
    common: Container[int] = (),
) -> Memory | None:
    served = sorted((one for one in lessons if why_withheld(one) is None), key=_rank)
    if not served:
        return None
    mistakes = [lesson for lesson in served if not lesson.ok]
    last_failed = max((lesson.last_seen for lesson in mistakes), default=0.0)
    in_outages = sum(lesson.in_outages for lesson in lessons)
    failed_runs = min(action.failed_runs, action.failures - in_outages)
    # An author's own words say more than a template.
    wording = min(served, key=lambda lesson: (not lesson.recorded, lesson.earliest))
    return Memory(
        signature=signature,
        trigger=as_shown(wording, common)[0],
        failures=failed_runs + sum(lesson.borrowed for lesson in mistakes),
        successes=runs_that_worked(action, mistakes),
        streak=streak(action.worked_since(last_failed), mistakes),
        mistakes=_best(mistakes, settings, common),
        reinforcements=_best([lesson for lesson in served if lesson.ok], settings, common),
        text_id=digest(wording.search_text),
    )


def _rank(lesson: LessonEvidence) -> tuple[object, ...]:
    """An action has room for only a few, and no one source may crowd out what several saw."""
    standing = not is_firm(lesson), len(lesson.sources) < 2, not lesson.recorded
    return *standing, -lesson.runs, -lesson.frequency, -lesson.last_seen, lesson.id


def _best(
    lessons: list[LessonEvidence], settings: Settings, common: Container[int]
) -> list[Lesson]:
    kept = sorted(lessons[: settings.lessons_per_action], key=lambda lesson: -lesson.frequency)
    return [
        _as_served(lesson, served_fix(lesson, settings.fix_min_runs), common) for lesson in kept
    ]


def _as_served(lesson: LessonEvidence, fix: FixEvidence | None, common: Container[int]) -> Lesson:
    # A lesson is read in every scope, so the fix of one scope is served with its cause.
    if fix and (fix.own_words or (fix.scope and lesson.kind in TOLD)):
        fix = None
    if fix and has_lost_its_point(fix, common):
        fix = None
    if fix and fix.of_subject:
        fix = replace(fix, text=hide_rare_words(fix.text, common, lesson.trigger))
    return Lesson(
        id=to_hex(lesson.id),
        feedback=as_shown(lesson, common)[1],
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
        harmful=lesson.harmful,
        about=_about(lesson) if not lesson.ok and (lesson.recorded or is_firm(lesson)) else (),
        sources=list(lesson.sources)[:MOST_SOURCES],
        cause=lesson.cause or 0,
        kind=lesson.kind,
    )


def _about(lesson: LessonEvidence) -> tuple[int, ...]:
    if lesson.about is not None:
        return tuple(map(from_hex, lesson.about.split()))
    # Its events have expired, but the wording of what was recorded still holds the action.
    tool, _, args = lesson.search_text.partition(" ")
    try:
        action = parse_call(tool, dict(json.loads(args)))
    except (TypeError, ValueError):
        action = parse_text(lesson.search_text)
    return meant(action.parts, lesson.feedback) if action.signature == lesson.signature else ()


# Shows linked lessons as one. No count moves, so removing a link undoes the merge.


def merged(lessons: Iterable[LessonEvidence]) -> list[LessonEvidence]:
    """One lesson for each action in each group, in that action's own words."""
    groups: dict[tuple[int, bool], list[LessonEvidence]] = defaultdict(list)
    for lesson in sorted(lessons, key=lambda lesson: lesson.earliest):
        # Quarantined text neither lends weight to a group nor borrows its standing.
        alone = is_quarantined(lesson)
        groups[lesson.id if alone else lesson.root, alone].append(lesson)
    result = []
    for group in groups.values():
        first_of_each = {lesson.signature: lesson for lesson in reversed(group)}
        result += [_whole(lesson, group) for lesson in first_of_each.values()]
    return result


def by_first_sighting(sightings: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Takes sources with the marks of their sightings."""
    first: dict[str, str] = {}
    for source, mark in sorted(sightings, key=lambda pair: pair[1]):
        first.setdefault(source, mark)
    return first


def _whole(own: LessonEvidence, group: list[LessonEvidence]) -> LessonEvidence:
    whole = own
    for other in group:
        whole = whole if other is own else combine(whole, other)
    decided = {
        name: value
        for lesson in reversed(group)
        for name, value in vars(lesson.ruling).items()
        if value is not None and name not in ("accepted", "flagged")
    }
    return replace(
        whole,
        id=group[0].id,
        members=[lesson.id for lesson in group],
        sources=by_first_sighting(pair for lesson in group for pair in lesson.sources.items()),
        borrowed=sum(one.frequency for one in group if one.signature != own.signature),
        ruling=replace(own.ruling, **decided),
    )


# What other sources make of a lesson is a win or a loss for the source that taught it.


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
