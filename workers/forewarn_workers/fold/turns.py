"""One turn of each stage of learning, each in a transaction of its own: count, mine, serve."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.wire.schema import RunStarted
from forewarn_workers.feed.lease import Busy, Lease, leased
from forewarn_workers.fold.counting import Reader, count
from forewarn_workers.fold.lineage import Overtaken, amend
from forewarn_workers.fold.mining import mine
from forewarn_workers.fold.serving import serve_counts, serve_lessons
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import events, namespaces, queues
from forewarn_workers.store.queues import Stale

_FAILURES_AT_ONCE = 200
_RUNS_AT_ONCE = 50


@contextlib.asynccontextmanager
async def _turn(services: Services, name: str) -> AsyncIterator[Lease]:
    """Raises `Busy` rather than wait for an operator, since other namespaces have work too."""
    async with leased(services, name, "gate", wait=False) as lease:
        if lease.namespace.features_version < FEATURES_VERSION:
            raise Busy
        yield lease


async def count_in(
    lease: Lease, ids: list[str], read: Reader, *, shard: int = 0, urgent: bool = False
) -> None:
    """Counts those that are still queued, and queues what follows from that."""
    tx, name = lease.tx, lease.name
    batch = await amend(lease, await read(await events.take_unfolded(tx, name, ids)), read)
    await queues.add_unmined(tx, name, await count(lease, batch, shard))
    if not lease.stale.everything:
        await queues.add_stale(tx, name, lease.stale, urgent=urgent)
        lease.stale = Stale()


async def count_next(services: Services, name: str, *, urgent: bool) -> events.Claim:
    """Counts a batch of failures, or of the other events, and returns it."""
    claim = await claim_next(services, name, urgent=urgent)
    await count_claimed(services, name, claim)
    return claim


async def claim_next(services: Services, name: str, *, urgent: bool) -> events.Claim:
    most = services.settings.batch_size
    async with services.database.statements() as tx:
        claim = await events.claim_unfolded(
            tx, name, min(most, _FAILURES_AT_ONCE) if urgent else most, urgent=urgent
        )
    if claim.is_behind:
        await services.ring("failures" if urgent else "count")  # For a worker that is idle.
    return claim


async def count_claimed(services: Services, name: str, claim: events.Claim) -> None:
    try:
        if claim.bodies:
            await _count(services, name, claim)
    except BaseException:
        # Such as a request that ran out of time. Others need not wait for the claim to lapse.
        with contextlib.suppress(Exception):
            async with asyncio.timeout(1), services.database.statements() as tx:
                await events.release_claims(tx, name, list(claim.bodies))
        raise


async def _count(services: Services, name: str, claim: events.Claim) -> None:
    read, ids = Reader(services, name), list(claim.bodies)
    batch = await read(claim.bodies.values())
    try:
        async with _turn(services, name) as lease:
            await count_in(lease, ids, read, shard=claim.shard, urgent=claim.urgent)
    except Overtaken:
        starts = {one.event.id for one in batch if isinstance(one.event, RunStarted)}
        async with _turn(services, name) as lease:
            others = [one for one in ids if one not in starts]
            await count_in(lease, others, read, shard=claim.shard, urgent=claim.urgent)
        async with leased(services, name, "operator", wait=False) as lease:
            await lease.stop_counting()
            await count_in(lease, list(starts), read, urgent=True)


async def mine_turn(services: Services, name: str, through: int | None = None) -> bool:
    """Returns whether there was a shard that no other worker is mining."""
    runs: dict[tuple[str, str], queues.Unmined] = {}
    async with _turn(services, name) as lease:
        for shard in await queues.unmined_shards(lease.tx, name, through):
            if await namespaces.lock(lease.tx, name, "mining", wait=False, part=shard):
                runs |= await queues.take_unmined(lease.tx, name, shard, _RUNS_AT_ONCE)
            if len(runs) >= _RUNS_AT_ONCE / 2:
                break
        await mine(lease, runs, Reader(services, name))
    return bool(runs)


async def urgent_turn(services: Services, name: str) -> None:
    """A failure's lesson and its counts reach replicas in one change."""
    async with _turn(services, name) as lease:
        await serve_counts(lease, only_urgent=True)
        await serve_lessons(lease, only_urgent=True)


async def serve_turn(
    services: Services, name: str, through: int | None = None, *, capped: bool = True
) -> bool:
    """Returns whether it did anything."""
    async with services.database.statements() as tx:
        kinds = await queues.stale_kinds(tx, name, through)
    busy = False
    if queues.EVERYTHING in kinds:
        async with _turn(services, name) as lease:
            await queues.spell_out_everything(lease.tx, name)
            busy = True
    if kinds.keys() & queues.OF_LESSONS:
        async with _turn(services, name) as lease:
            busy |= await serve_lessons(lease)
    if kinds.keys() & queues.OF_COUNTS:
        async with _turn(services, name) as lease:
            busy |= await serve_counts(lease, capped=capped)
    return busy
