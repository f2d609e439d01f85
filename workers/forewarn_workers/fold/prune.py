"""Deep prune and retention: what keeps memory and the database from growing for ever."""

from typing import Any

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.hashing import to_hex
from forewarn_shared.lessons.serving import as_shown, is_prunable
from forewarn_shared.lessons.tally import period_of
from forewarn_shared.review import DAY
from forewarn_shared.templates import fill_template
from forewarn_shared.wire.events import new_id
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold.fold import rebuild
from forewarn_workers.monitoring.counting import count
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import (
    audit,
    causes,
    counts,
    erasing,
    events,
    incidents,
    lessons,
    vectors,
    words,
)
from forewarn_workers.store.audit import AuditRow

_EXAMPLES = 20
_EVENTS_AT_ONCE = 20_000


async def prune(services: Services, name: str, *, now: float, dry_run: bool) -> dict[str, Any]:
    settings = services.settings
    async with leased(services, name) as lease:
        tx = lease.tx
        stale = await lessons.signatures(tx, name, now - settings.prune_stale_days * DAY)
        candidates = await lessons.evidence(tx, lease.namespace, stale)
        used = await lessons.warning_record(tx, lease.namespace, candidates)
        weak = [
            one for one in candidates if is_prunable(one, used[one.id].last_given, now, settings)
        ]
        orphans = 0
        if not dry_run:
            tombstones = {
                member: {"removed_as": "pruned", "removed_at": lesson.last_seen, "removed_by": None}
                for lesson in weak
                for member in lesson.members
            }
            await lessons.rule(tx, name, tombstones)
            pruned = (
                AuditRow(new_id(), now, "lesson_pruned", "prune", lesson=one) for one in tombstones
            )
            await audit.add(tx, name, pruned)
            await lease.serve({lesson.signature for lesson in weak})
            orphans = await vectors.delete_orphans(tx, name)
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


async def expire_events(services: Services, name: str, *, now: float) -> None:
    """Whole periods go, a day after ingest stopped accepting them; their counts stay."""
    first_kept = period_of(now) - services.settings.retention_days - 1
    async with leased(services, name) as lease:
        # Until it is rebuilt, its events are what ties its rulings to their calls.
        if lease.namespace.features_version < FEATURES_VERSION:
            await rebuild(lease)
        await erasing.keep_ties(lease.tx, name, first_kept * DAY)
    deleted = _EVENTS_AT_ONCE
    while deleted == _EVENTS_AT_ONCE:
        async with leased(services, name) as lease:
            lease.namespace.evidence_from = max(lease.namespace.evidence_from, first_kept)
            await counts.forget_runs(lease.tx, name, first_kept)
            await words.forget_rare(lease.tx, name, first_kept)
            await incidents.delete_before(lease.tx, name, first_kept)
            await erasing.expire_drift(lease.tx, name, first_kept * DAY)
            deleted = await events.delete_before(lease.tx, name, first_kept * DAY, _EVENTS_AT_ONCE)
    async with leased(services, name) as lease:
        await lease.serve_causes(await causes.forget_one_offs(lease.tx, name, first_kept))
        await erasing.expire_ties(lease.tx, name, first_kept * DAY)
