"""Keeps incidents in step with the outcomes, and serves those that are open."""

from collections.abc import Collection, Mapping

from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.lessons.evidence import LessonEvidence
from forewarn_shared.lessons.memory import INCIDENT_LAPSES, Lesson, Memory, incident_key
from forewarn_shared.lessons.outages import LONGEST, outages
from forewarn_shared.lessons.serving import as_shown, is_quarantined, subjects_words
from forewarn_workers.feed.lease import Lease
from forewarn_workers.store import incidents, lessons, memories, words
from forewarn_workers.store.incidents import Incident


def closes_at(incident: Incident) -> float:
    """With the first success, or after a quiet spell. In the future for one that is open."""
    lapses = incident.last_failed + INCIDENT_LAPSES
    return min(incident.ended or lapses, lapses)


async def review_incidents(lease: Lease, since: Mapping[int, float]) -> set[int]:
    """Judges each scope afresh from the given time. Returns the actions whose lessons changed."""
    changed: set[int] = set()
    open_or_just_closed = []
    for scope, (settled, recent) in (
        await incidents.around(lease.tx, lease.namespace, since)
    ).items():
        judged = outages(settled, recent)
        rows = [*settled, *recent]
        news = {
            one: judged[one.event]
            for one in rows
            if judged.get(one.event, one.outage) != one.outage
        }
        if news:
            changed.update(await incidents.mark(lease.tx, lease.name, scope, news))
        if news or any(one.outage is not None for one in rows):
            open_or_just_closed.append((scope, rows[-1].at))
    for scope, latest in open_or_just_closed:
        await _serve(lease, scope, latest)
    return changed


async def serve_incidents(lease: Lease, keys: Collection[int]) -> None:
    """Takes the keys of their memories."""
    if not keys:
        return
    found = await incidents.incidents(lease.tx, lease.namespace, list(map(incident_key, keys)))
    latest = {one.scope: one.last_failed for one in reversed(found)}
    for scope, at in latest.items():
        await _serve(lease, scope, at)
    over = [key for key in keys if incident_key(key) not in latest]
    lease.entries += await memories.delete(lease.tx, lease.name, over)


async def _serve(lease: Lease, scope: int, latest: float) -> None:
    tx, namespace, key = lease.tx, lease.namespace, incident_key(scope)
    found = await incidents.incidents(tx, namespace, [scope], since=latest - LONGEST)
    first = await _first_lesson(lease, found[0]) if found and not found[0].ended else None
    if first is None or is_quarantined(first):
        lease.entries += await memories.delete(tx, lease.name, [key])
        return
    rare = subjects_words([first])
    common = await words.common(tx, namespace, rare)
    memory = _memory_of(found[0], first.cause or 0, *as_shown(first, common))
    hidden = {key: words.as_served(rare, common)}
    lease.entries += await memories.write(tx, lease.name, [memory], {}, hidden)


async def _first_lesson(lease: Lease, incident: Incident) -> LessonEvidence | None:
    taught = await lessons.evidence(lease.tx, lease.namespace, [incident.signature])
    return next((lesson for lesson in taught if incident.lesson in lesson.members), None)


def _memory_of(incident: Incident, cause: int, trigger: str, feedback: str) -> Memory:
    lesson = Lesson(
        id=to_hex(digest("incident", str(incident.scope), str(incident.began))),
        feedback=feedback,
        outcome="",
        frequency=incident.failures,
        runs=incident.runs,
        last_seen=incident.last_failed,
        cause=cause,
    )
    return Memory(incident_key(incident.scope), trigger, incident.failures, 0, 0, [lesson])
