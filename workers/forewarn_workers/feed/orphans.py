"""Feeds of namespaces that a restored database has never heard of."""

import structlog

from forewarn_shared.keys import Keys
from forewarn_workers.ingest.streams import announced
from forewarn_workers.memory.lease import leased
from forewarn_workers.services import Services
from forewarn_workers.store import namespaces

log = structlog.get_logger()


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
