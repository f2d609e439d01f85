"""Counts a whole namespace again, and carries it over from an older release."""

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_workers.facts.slot import serve_facts
from forewarn_workers.feed.lease import Lease, leased
from forewarn_workers.fold import turns
from forewarn_workers.fold.counting import Reader
from forewarn_workers.fold.lineage import amend_all
from forewarn_workers.fold.mining import mine
from forewarn_workers.fold.old_causes import count_old_causes
from forewarn_workers.fold.recounting import recount
from forewarn_workers.fold.serving import serve_counts, serve_lessons
from forewarn_workers.fold.upgrade import FIRST_FEATURES, upgrade_store
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import events, namespaces, queues


async def bring_up_to_date(services: Services, name: str, *, wait: bool) -> None:
    """After an upgrade, and after a restore, a failover or a restart of Postgres."""
    async with services.database.statements() as tx:
        namespace = await namespaces.load(tx, name)
    if namespace and (namespace.features_version != FEATURES_VERSION or namespace.maybe_restored):
        is_old = namespace.features_version < FEATURES_VERSION
        async with leased(services, name, "operator" if is_old else "lease", wait=wait) as lease:
            await upgrade(lease)


async def upgrade(lease: Lease) -> None:
    """If an older release counted it. Replicas see only the result."""
    namespace = lease.namespace
    if namespace.features_version == FEATURES_VERSION:
        return
    await lease.stop_counting()
    if namespace.features_version <= FIRST_FEATURES:
        await upgrade_store(lease.tx, namespace)
    await recount_old(lease)
    namespace.features_version = FEATURES_VERSION
    await queues.add_stale(lease.tx, lease.name, lease.stale)
    lease.stale = queues.Stale()
    await queues.spell_out_everything(lease.tx, lease.name)
    while await serve_counts(lease, capped=False):
        lease.counts.clear()
    while await serve_lessons(lease):
        lease.entries.clear()
    await serve_facts(lease)


async def recount_old(lease: Lease) -> None:
    """For events and counts that an older release stored."""
    await amend_all(lease)
    await count_old_causes(lease)
    await recount(lease)


async def fold_queued(lease: Lease) -> None:
    """Counts and mines all that waits, in this transaction. No other worker does meanwhile."""
    await lease.stop_counting()
    tx, name, most = lease.tx, lease.name, lease.services.settings.batch_size
    goal = await events.last_unfolded(tx, name)
    while True:
        read = Reader(lease.services, name)
        if ids := await events.oldest_unfolded(tx, name, most, goal):
            await turns.count_in(lease, ids, read)
        shards = await queues.unmined_shards(tx, name, None)
        for shard in shards:
            await mine(lease, await queues.take_unmined(tx, name, shard, most), read)
        if not (ids or shards):
            return
