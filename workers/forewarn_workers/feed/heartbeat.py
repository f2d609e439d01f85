"""Tells replicas where each feed stands, so that they can tell quiet from stale."""

import structlog

from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.keys import HEAD_LIFE_MS, Keys
from forewarn_workers.feed.lease import leased, publish
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import announced
from forewarn_workers.store import namespaces

# Feeds of namespaces that a restored database has never heard of.


async def void_orphaned_feeds(services: Services) -> None:
    """Starts each afresh, or its replicas would go on serving what Postgres does not hold."""
    keys = [Keys(name) for name in await announced(services.redis)]
    pipeline = services.redis.pipeline(transaction=False)
    for one in keys:
        pipeline.exists(one.feed, one.snapshot)
    # Redis first: whatever has a feed by now was committed before the look at Postgres.
    fed = [
        one.namespace for one, found in zip(keys, await pipeline.execute(), strict=True) if found
    ]
    async with services.database.statements() as tx:
        known = await namespaces.positions(tx)
    for name in set(fed) - known.keys():
        log.warning("feed_ahead_of_database", namespace=name, cause="restored from backup?")
        async with leased(services, name) as lease:
            lease.start_epoch()


log = structlog.get_logger()

_INTERVAL = 1.0


class Heartbeat:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._names: list[str] = []
        self._begun = False

    async def beat(self) -> None:
        services = self._services
        if not self._begun:
            await void_orphaned_feeds(services)
            self._begun = True
        # Read before Postgres, so that a head beyond it cannot be a fold that came in between.
        named = (
            await services.redis.mget([Keys(n).head for n in self._names]) if self._names else []
        )
        heads = {
            n: Position.parse(head) for n, head in zip(self._names, named, strict=True) if head
        }
        async with services.database.statements() as tx:
            positions = await namespaces.positions(tx)
            unpublished = await namespaces.with_outbox(tx)
        for name in unpublished:
            await publish(services, name)
        pipeline = services.redis.pipeline(transaction=False)
        for name, position in positions.items():
            if heads.get(name, position) > position:
                log.warning("feed_ahead_of_database", namespace=name, cause="restored from backup?")
                async with leased(services, name) as lease:
                    lease.start_epoch(heads[name].epoch)
            elif name in self._names:
                pipeline.set(Keys(name).head, str(position), px=HEAD_LIFE_MS)
        await pipeline.execute()
        all_known, self._names = positions.keys() <= set(self._names), list(positions)
        if all_known:
            await services.pause(_INTERVAL)
