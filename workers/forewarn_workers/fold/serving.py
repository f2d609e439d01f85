"""Works out afresh what counting and mining have made stale, and puts it on the feed."""

import time

from forewarn_shared.lessons.admission import Tier
from forewarn_workers.feed.lease import Lease
from forewarn_workers.fold.incidents import review_incidents, serve_incidents
from forewarn_workers.store import causes, fixes, memories, queues, served_counts, vectors, words
from forewarn_workers.store import sources as sources_store
from forewarn_workers.store.queues import OF_COUNTS, OF_LESSONS, Stale

# Keys in one turn. A failure, a fact or a change of mode may have to wait for that turn.
_LESSON_KEYS, _FEATURES = 300, 1_000


async def serve(lease: Lease, stale: Stale) -> None:
    """All but its features."""
    await lease.take()
    tx, name, namespace = lease.tx, lease.name, lease.namespace
    turned = await words.turned(tx, namespace, stale.words)
    reworded = set(await memories.hiding(tx, name, turned))
    incidents = reworded and reworded.intersection(await memories.of_incidents(tx, name))
    actions = stale.actions | (reworded - incidents) | await review_incidents(lease, stale.scopes)
    await lease.serve(actions.union(await fixes.sharing(tx, namespace, stale.remedies)))
    await serve_incidents(lease, stale.incidents | incidents)
    await lease.serve_causes(stale.causes.union(await causes.hiding(tx, name, turned)))
    if stale.reload:
        await sources_store.drop_unearned_credits(tx, namespace)
        await vectors.delete_orphans(tx, name)
        lease.start_epoch()


async def serve_lessons(lease: Lease, *, only_urgent: bool = False) -> bool:
    """One turn. Returns whether anything waited."""
    await lease.take()
    stale = await queues.take_stale(
        lease.tx, lease.name, OF_LESSONS, _LESSON_KEYS, only_urgent=only_urgent
    )
    if stale is not None:
        await serve(lease, stale)
    return stale is not None


async def serve_counts(lease: Lease, *, only_urgent: bool = False, capped: bool = True) -> bool:
    """One turn, which needs the lease only at its commit. Returns whether it did anything.

    `capped` holds the feed to its rate, so that a client's work does not grow with the fleet.
    """
    tx, name, now = lease.tx, lease.name, time.time()
    await lease.lock("counts", wait=only_urgent or not capped)
    room = await served_counts.room(tx, name)
    # Failures may borrow from the next second.
    if capped and room.spent_until > now + only_urgent:
        return False
    stale = await queues.take_stale(tx, name, OF_COUNTS, _FEATURES, only_urgent=only_urgent)
    if stale is None:
        return False
    changed = await served_counts.changed(tx, name, stale.features)
    sent = await served_counts.write(tx, name, room.admit(changed, now if capped else None))
    for tier in Tier:
        if surplus := room.surplus(tier):
            evicted = await served_counts.evict(tx, name, tier, surplus)
            room.sizes[tier] -= surplus
            room.floors[tier] = max(evicted.values(), default=0.0)
            sent += [(feature, 0, 0, 0) for feature in evicted]
    if capped:
        room.spend(len(sent), now, lease.services.settings.feed_counts_per_second)
    await served_counts.save_room(tx, name, room)
    lease.counts += sent
    return True
