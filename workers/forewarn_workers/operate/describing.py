"""Lessons and incidents as an operator sees them, with their evidence."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from forewarn_shared.activity.summary import fared, fared_loose
from forewarn_shared.hashing import to_hex
from forewarn_shared.lessons.evidence import ActionEvidence, FixEvidence, LessonEvidence
from forewarn_shared.lessons.memory import INCIDENT_LAPSES, is_retired
from forewarn_shared.lessons.serving import fix_id, memory_of, served_fix, why_withheld
from forewarn_shared.review import SEVERITIES, moment
from forewarn_shared.settings import Settings
from forewarn_shared.templates import fill_template
from forewarn_workers.store import incidents, lessons, links, meetings, runs
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Namespace

Row = dict[str, Any]

_PAGE = 500


async def list_lessons(
    tx: Transaction,
    namespace: Namespace,
    settings: Settings,
    *,
    words: Sequence[str] = (),
    everything: bool = False,
    most: int,
) -> list[Row]:
    """Most frequent first; by default, only those that can warn or reinforce."""
    rows: dict[str, Row] = {}
    skip = 0
    while len(rows) < most and (page := await lessons.ranked(tx, namespace, words, _PAGE, skip)):
        skip += _PAGE
        taught = await lessons.evidence(tx, namespace, {signature for _, signature in page})
        summaries = await summarise(tx, namespace, taught, settings)
        by_member = {
            (member, lesson.signature): row
            for lesson, row in zip(taught, summaries, strict=True)
            for member in lesson.members
        }
        for row in filter(None, map(by_member.get, page)):
            if everything or row["state"] in ("active", "pinned"):
                rows.setdefault(row["lesson_id"], row)
    return sorted(rows.values(), key=lambda row: -row["frequency"])[:most]


async def summarise(
    tx: Transaction, namespace: Namespace, taught: Sequence[LessonEvidence], settings: Settings
) -> list[Row]:
    actions = await lessons.actions(tx, namespace, {lesson.signature for lesson in taught})
    return [_summary(lesson, actions[lesson.signature], settings) for lesson in taught]


def _summary(lesson: LessonEvidence, action: ActionEvidence, settings: Settings) -> Row:
    memory = memory_of(lesson.signature, action, [lesson], settings)
    faded = memory and memory.mistakes and is_retired(memory, memory.mistakes[0])
    standing = "pinned" if lesson.ruling.pinned else "faded" if faded else "active"
    fix = served_fix(lesson, settings.fix_min_runs)
    return {
        "lesson_id": to_hex(lesson.id),
        "kind": "success" if lesson.ok else "mistake",
        "state": why_withheld(lesson) or standing,
        "trigger": lesson.trigger,
        "feedback": lesson.feedback if lesson.recorded else fill_template(lesson.feedback, {}),
        "outcome": lesson.outcome,
        "fix": fill_template(fix.text, {}) if fix else None,
        "severity": SEVERITIES[lesson.severity],
        "recorded": lesson.recorded,
        "frequency": lesson.frequency,
        "runs": lesson.runs,
        "successes": action.successes,
        "last_seen": moment(lesson.last_seen).isoformat(timespec="seconds"),
        "sources": list(lesson.sources),
        "tripwire": lesson.tripwire or None,
    }


async def in_full(
    tx: Transaction, namespace: Namespace, lesson: LessonEvidence, settings: Settings
) -> Row:
    name = namespace.name
    [summary] = await summarise(tx, namespace, [lesson], settings)
    record = (await lessons.warning_record(tx, namespace, [lesson]))[lesson.id]
    given = await _warnings(tx, namespace, lesson)
    linked = await lessons.unmerged(
        tx, namespace, await links.with_linked(tx, name, [lesson.signature])
    )
    met = await meetings.meetings(tx, namespace, lesson.members, 1)
    step = met[0].step if met and (lesson.harmful or not lesson.recorded) else None
    served = served_fix(lesson, settings.fix_min_runs)
    return summary | {
        "warnings": {
            "given": given["warnings"],
            "heeded": given["heeded"],
            "blocked": given["blocked"],
            "ignored_and_failed": given["proved_right"],
            "ignored_and_failed_alike": given["same_failure"],
            "ignored_and_worked": given["proved_wrong"],
            "next_step_worked": given["next_step_worked"],
            "next_step_failed": given["next_step_failed"],
            "worked_after_fix": record.fixed,
        },
        "mined_fixes": mined_fixes(lesson, [served]),
        "phrasings": [
            [one.trigger, one.feedback, one.outcome] for one in linked if one.id in lesson.members
        ],
        "latest_step": step,
        "cause_id": to_hex(lesson.cause) if lesson.cause else None,
    }


def mined_fixes(lesson: LessonEvidence, served: Collection[FixEvidence | None]) -> list[Row]:
    return [
        {
            "fix_id": to_hex(fix_id(fix)),
            "text": fill_template(fix.text, {}),
            "runs": fix.runs,
            "hazard": fix.hazard,
            "served": fix in served,
        }
        for fix in lesson.fixes
    ]


async def _warnings(tx: Transaction, namespace: Namespace, lesson: LessonEvidence) -> Counter[str]:
    """By the rules that the overview and `stats` count with."""
    own = await meetings.sightings(tx, namespace, lesson.members)
    units = await meetings.warned(tx, namespace.name, lesson.members)
    found: Counter[str] = Counter()
    for unit, events in (await runs.seen(tx, namespace.name, units)).items():
        found += (fared if unit.run else fared_loose)(lesson.members, own, events)
    return found


async def list_incidents(tx: Transaction, namespace: Namespace, now: float, most: int) -> list[Row]:
    found = (await incidents.incidents(tx, namespace))[:most]
    taught = await lessons.unmerged(tx, namespace, {incident.signature for incident in found})
    wording = {lesson.id: lesson for lesson in taught}
    return [
        {
            "state": "open"
            if not one.ended and now - one.last_failed < INCIDENT_LAPSES
            else "closed",
            "began": moment(one.began).isoformat(timespec="seconds"),
            "ended": one.ended and moment(one.ended).isoformat(timespec="seconds"),
            "failures": one.failures,
            "runs": one.runs,
            "trigger": wording[one.lesson].trigger,
            "feedback": fill_template(wording[one.lesson].feedback, {}),
        }
        for one in found
        if one.lesson in wording
    ]
