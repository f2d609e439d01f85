"""How much each namespace holds. One worker counts it for all, and only while someone scrapes."""

import asyncio
import time
from collections.abc import Iterable

import structlog

from forewarn_shared.keys import Keys
from forewarn_workers.monitoring.metrics import SIZES
from forewarn_workers.services import Services, is_outage
from forewarn_workers.store import namespaces
from forewarn_workers.store.repeats import repeated_sightings
from forewarn_workers.store.totals import totals

log = structlog.get_logger()

_FRESH_FOR = 60
# A large namespace is counted more seldom: for at most this share of the time.
_DUTY = 0.01
_LIFE = 86_400
_PATIENCE = 2.0


class Sizes:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._counting: asyncio.Task[None] | None = None

    async def refresh(self, names: Iterable[str]) -> None:
        """A count that takes long goes on in the background, for a later scrape."""
        if self._counting is None or self._counting.done():
            self._counting = asyncio.create_task(self._count_all(names))
            await asyncio.wait([self._counting], timeout=_PATIENCE)

    async def _count_all(self, names: Iterable[str]) -> None:
        try:
            for name in names:
                if await self._services.redis.set(Keys(name).sizes_fresh, 1, _FRESH_FOR, nx=True):
                    await self._count(name)
        except Exception as error:
            if not is_outage(error):
                log.exception("sizes_not_counted")

    async def _count(self, name: str) -> None:
        keys, began = Keys(name), time.monotonic()
        async with self._services.database.frozen_view() as tx:
            if (namespace := await namespaces.load(tx, name)) is None:
                return
            held = await totals(tx, name)
            held["repeated_sightings"] = await repeated_sightings(tx, namespace)
        rest = max(_FRESH_FOR, int((time.monotonic() - began) / _DUTY))
        pipeline = self._services.redis.pipeline()
        pipeline.hset(keys.sizes, mapping={one.name: int(held[one.name]) for one in SIZES})
        pipeline.expire(keys.sizes, _LIFE)
        pipeline.set(keys.sizes_fresh, 1, rest)
        await pipeline.execute()
