"""Keeps incidents in step with the outcomes, and serves those that are open."""

from collections.abc import Mapping

from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.memory import INCIDENT_LAPSES, Lesson, Memory, incident_key
from forewarn_workers.memory.lease import Lease
from forewarn_workers.memory.outages import LONGEST, outages
from forewarn_workers.memory.serving import is_quarantined
from forewarn_workers.store import lessons, memories, outcomes
from forewarn_workers.store.outcomes import Incident


def closes_at(incident: Incident) -> float:
    """With the first success, or after a quiet spell. In the future for one that is open."""
    lapses = incident.last_failed + INCIDENT_LAPSES
    return min(incident.ended or lapses, lapses)


async def review_incidents(lease: Lease, since: Mapping[int, float]) -> set[int]:
    """Judges each scope afresh from the given time. Returns the actions whose lessons changed."""
    changed: set[int] = set()
    open_or_just_closed = []
    for scope, (settled, recent) in (
        await outcomes.around(lease.tx, lease.namespace, since)
    ).items():
        judged = outages(settled, recent)
        rows = [*settled, *recent]
        news = {
            one: judged[one.event]
            for one in rows
            if judged.get(one.event, one.outage) != one.outage
        }
        if news:
            changed.update(await outcomes.mark(lease.tx, lease.name, scope, news))
        if news or any(one.outage is not None for one in rows):
            open_or_just_closed.append((scope, rows[-1].at))
    for scope, latest in open_or_just_closed:
        await _serve(lease, scope, latest)
    return changed


async def _serve(lease: Lease, scope: int, latest: float) -> None:
    found = await outcomes.incidents(lease.tx, lease.namespace, [scope], since=latest - LONGEST)
    memory = await memory_of_incident(lease, found[0]) if found and not found[0].ended else None
    if memory is None:
        lease.entries += await memories.delete(lease.tx, lease.name, [incident_key(scope)])
    else:
        lease.entries += await memories.write(lease.tx, lease.name, [memory], {})


async def memory_of_incident(lease: Lease, incident: Incident) -> Memory | None:
    taught = await lessons.evidence(lease.tx, lease.namespace, [incident.signature])
    first = next((lesson for lesson in taught if incident.lesson in lesson.members), None)
    if first is None or is_quarantined(first):
        return None
    lesson = Lesson(
        id=to_hex(digest("incident", str(incident.scope), str(incident.began))),
        feedback=first.feedback,
        outcome="",
        frequency=incident.failures,
        runs=incident.runs,
        last_seen=incident.last_failed,
    )
    return Memory(incident_key(incident.scope), first.trigger, incident.failures, 0, 0, [lesson])
