"""Everything that waits for a person: lessons, fixes and facts."""

import time
from collections import defaultdict
from typing import Any

from forewarn_shared.activity.wording import call_text
from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.fact import Fact, StoredFact, is_recalled, same_text
from forewarn_shared.facts.requests import Caller
from forewarn_shared.hashing import to_hex
from forewarn_shared.lessons.evidence import LessonEvidence
from forewarn_shared.lessons.serving import fix_id, fixes_awaiting_approval, why_withheld
from forewarn_shared.review import SEVERITIES, moment
from forewarn_shared.settings import Settings
from forewarn_shared.templates import fill_template
from forewarn_workers.facts.changes import list_pending, resolve
from forewarn_workers.feed.lease import Lease
from forewarn_workers.operate.rulings import Rulings, find_lesson
from forewarn_workers.store import facts, lessons, meetings
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Namespace

Row = dict[str, Any]


async def waiting(tx: Transaction, namespace: Namespace, settings: Settings) -> list[Row]:
    """Each has an `id`, `kind`, `source`, `reason`, `text`, what it is `about`, and a `rival`.

    `details` is all else that agents would be served with it, or that it would replace.
    """
    caller = Caller(source="operator", now=time.time(), forget_below=settings.fact_forget_below)
    pending = await list_pending(tx, namespace.name, caller)
    live = defaultdict(list)
    for subject in {fact.subject for fact in pending}:
        for one in await facts.alive(tx, namespace.name, subject):
            if is_recalled(one, caller.now, caller.forget_below):
                live[subject, one.key].append(one)
    rows: list[Row] = [
        _row(fact.id, "fact", fact.source, fact.reason or "", fact.key, fact.text)
        | {"rival": fact.conflict_current and fact.conflict_current.text, "tripped": fact.tripped}
        | {"details": _of_fact(fact, live[fact.subject, fact.key])}
        for fact in pending
    ]
    suspects = await lessons.evidence(tx, namespace, await lessons.suspect_actions(tx, namespace))
    for lesson in sorted(suspects, key=lambda one: one.earliest):
        name, source = to_hex(lesson.id), next(iter(lesson.sources))
        if why_withheld(lesson) == "quarantined":
            rows.append(
                _row(name, "lesson", source, lesson.tripwire, lesson.trigger, _said(lesson))
                | {"details": await _of_lesson(tx, namespace, lesson)}
            )
        for fix in fixes_awaiting_approval(lesson):
            text, about = fill_template(fix.text, {}), f"{lesson.trigger} → {_said(lesson)}"
            identity = f"{name}/{to_hex(fix_id(fix))}"
            rows.append(_row(identity, "fix", fix.source, fix.hazard or "", about, text))
    return list({row["id"]: row for row in rows}.values())


def _of_fact(fact: Fact, live: list[StoredFact]) -> dict[str, str]:
    details = {
        "for": f"the subject {fact.subject}" if fact.subject else "every run",
        "polarity": "lesson, so it warns of calls" if fact.polarity == "lesson" else "fact",
        "tags": ", ".join(fact.tags),
        "importance": f"{fact.importance:g}",
        "expires": f"{moment(fact.expires_at):%Y-%m-%d %H:%M} UTC" if fact.expires_at else "",
        "live value from": live[0].source if live else "",
        "also live": "\n".join(f"{one.text} (from {one.source})" for one in live[1:]),
    }
    return {name: text for name, text in details.items() if text}


async def _of_lesson(tx: Transaction, namespace: Namespace, lesson: LessonEvidence) -> Row:
    details = {"polarity": "success" if lesson.ok else "mistake"}
    details["severity"] = SEVERITIES[lesson.severity]
    # Masking can blur what tripped the wire.
    met = [] if lesson.recorded else await meetings.meetings(tx, namespace, lesson.members, 1)
    for step in (one.step for one in met):
        details |= {"as reported": f"{call_text(step)}\n{step.get('output', '')}".rstrip()}
    return details


async def decide(lease: Lease, ids: list[str], *, accept: bool, actor: str) -> list[Row]:
    """All or nothing. Returns the rows that were decided."""
    settings = lease.services.settings
    held = {row["id"]: row for row in await waiting(lease.tx, lease.namespace, settings)}
    if unknown := [one for one in ids if one not in held]:
        raise InvalidInput(f"nothing with the id {unknown[0][:80]} is waiting")
    rows = [held[one] for one in dict.fromkeys(ids)]
    if accept:
        await _refuse_rivals(lease, rows)
    caller = Caller(source=actor, now=time.time(), forget_below=settings.fact_forget_below)
    for row in rows:
        if row["kind"] == "fact":
            await resolve(lease, caller, row["id"], "new" if accept else "old")
            continue
        lesson_id, _, fix = row["id"].partition("/")
        rulings = Rulings(lease, await find_lesson(lease.tx, lease.namespace, lesson_id), actor)
        if fix:
            await (rulings.approve_fix if accept else rulings.reject_fix)(fix)
        else:
            await (rulings.accept() if accept else rulings.retire("rejected"))
    return rows


async def _refuse_rivals(lease: Lease, rows: list[Row]) -> None:
    """A lesson serves one fix, and a key one value: of two, only the last would be kept."""
    by_lesson, by_key = defaultdict(list), defaultdict(list)
    for row in rows:
        if row["kind"] == "fix":
            by_lesson[row["id"].partition("/")[0]].append(row["id"])
    for rivals in by_lesson.values():
        if len(rivals) > 1:
            raise InvalidInput(f"accept only one of the fixes {', '.join(rivals)}")
    for value in await facts.by_id(lease.tx, lease.name, [row["id"] for row in rows]):
        by_key[value.subject, value.key].append(value)
    for (_, key), (first, *others) in by_key.items():
        differ = not all(same_text(first.text, one.text) for one in others)
        if differ and any(one.replaces for one in (first, *others)):
            raise InvalidInput(f"these are rival values of {key}; choose one of them")


def _said(lesson: LessonEvidence) -> str:
    feedback = lesson.feedback if lesson.recorded else fill_template(lesson.feedback, {})
    return " → ".join(filter(None, (feedback, lesson.outcome)))


def _row(identity: str, kind: str, source: str, reason: str, about: str, text: str) -> Row:
    known = {"id": identity, "kind": kind, "source": source, "reason": reason}
    return known | {"about": about, "text": text, "rival": None, "tripped": True, "details": {}}
