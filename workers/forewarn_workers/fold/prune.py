"""Deep prune and retention: what keeps memory and the database from growing for ever."""

from functools import partial
from typing import Any

from forewarn_shared.hashing import to_hex
from forewarn_shared.lessons.evidence import LessonEvidence
from forewarn_shared.lessons.serving import as_shown, is_prunable
from forewarn_shared.lessons.tally import period_of
from forewarn_shared.review import DAY
from forewarn_shared.templates import fill_template
from forewarn_shared.wire.events import new_id
from forewarn_workers.feed.lease import Lease, leased
from forewarn_workers.fold.rebuilding import upgrade
from forewarn_workers.fold.settle import serve_afterwards
from forewarn_workers.monitoring.counting import count
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import audit, erasing, events, lessons, rolling_up, vectors, words
from forewarn_workers.store.audit import AuditRow

_EXAMPLES = 20
_ACTIONS_AT_ONCE = 500
_EVENTS_AT_ONCE = 20_000
_HASHES_AT_ONCE = 2**61


async def prune(services: Services, name: str, *, now: float, dry_run: bool) -> dict[str, Any]:
    async with services.database.statements() as tx:
        stale = await lessons.signatures(tx, name, now - services.settings.prune_stale_days * DAY)
    weak: list[LessonEvidence] = []
    orphans = 0
    for start in range(0, len(stale), _ACTIONS_AT_ONCE):
        async with leased(services, name, dry_run=dry_run) as lease:
            weak += await _prune(lease, stale[start : start + _ACTIONS_AT_ONCE], now)
    if not dry_run:
        async with leased(services, name) as lease:
            orphans = await vectors.delete_orphans(lease.tx, name)
    if not dry_run:
        removed = {"prune_lessons_removed_total": len(weak), "prune_vectors_removed_total": orphans}
        await count(services.redis, name, {"prune_runs_total": 1, **removed})
    return {
        "dry_run": dry_run,
        "lessons_removed": len(weak),
        "vectors_removed": orphans,
        "examples": [
            {"lesson_id": to_hex(lesson.id), "trigger": fill_template(as_shown(lesson, ())[0], {})}
            for lesson in weak[:_EXAMPLES]
        ],
    }


async def _prune(lease: Lease, signatures: list[int], now: float) -> list[LessonEvidence]:
    tx, settings = lease.tx, lease.services.settings
    candidates = await lessons.evidence(tx, lease.namespace, signatures)
    used = await lessons.warning_record(tx, lease.namespace, candidates)
    weak = [one for one in candidates if is_prunable(one, used[one.id].last_given, now, settings)]
    tombstones = {
        member: {"removed_as": "pruned", "removed_at": lesson.last_seen, "removed_by": None}
        for lesson in weak
        for member in lesson.members
    }
    await lessons.rule(tx, lease.name, tombstones)
    pruned = (AuditRow(new_id(), now, "lesson_pruned", "prune", lesson=one) for one in tombstones)
    await audit.add(tx, lease.name, pruned)
    await lease.serve({lesson.signature for lesson in weak})
    return weak


async def expire_events(services: Services, name: str, *, now: float) -> None:
    """Whole periods go, a day after ingest stopped accepting them. Counts that teach stay."""
    today, stale_days = period_of(now), services.settings.prune_stale_days
    first = today - services.settings.retention_days - 1
    # In many transactions, each of which keeps out other operators and no worker.
    step = partial(leased, services, name, "operator")
    async with step() as lease:
        # Until then, its events are what ties its rulings to their calls.
        await upgrade(lease)
        await erasing.keep_ties(lease.tx, name, first * DAY)
        lease.namespace.evidence_from = max(lease.namespace.evidence_from, first)
    deleted = _EVENTS_AT_ONCE
    while deleted == _EVENTS_AT_ONCE:
        async with step() as lease:
            deleted = await events.delete_before(lease.tx, name, first * DAY, _EVENTS_AT_ONCE)
    async with step() as lease:
        await rolling_up.forget_pruned(lease.tx, name, first, now - 2 * stale_days * DAY)
        await rolling_up.forget_expired(lease.tx, name, first)
        await words.forget_rare(lease.tx, name, first)
        await erasing.expire_drift(lease.tx, name, first * DAY)
        lease.stale.causes.update(await rolling_up.forget_causes(lease.tx, name, first))
    for low in range(-(2**63), 2**63, _HASHES_AT_ONCE):
        async with step() as lease:
            hashes, stale = range(low, low + _HASHES_AT_ONCE), now - stale_days * DAY
            lease.stale.features.update(
                await rolling_up.forget_features(
                    lease.tx, name, hashes, today=today, first=first, stale=stale
                )
            )
    async with step() as lease:
        await rolling_up.join_shards(lease.tx, name, before=today)
        days = await rolling_up.days_to_roll_up(lease.tx, name, first)
    for table, period in days:
        async with step() as lease:
            await rolling_up.roll_up(lease.tx, name, table, period)
    async with step() as lease:
        await erasing.expire_ties(lease.tx, name, first * DAY)
        serve_afterwards(lease)
