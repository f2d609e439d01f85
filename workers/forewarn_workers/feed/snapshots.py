"""A whole namespace at one position in its feed."""

import asyncio
import time
from collections import defaultdict

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.errors import Unavailable
from forewarn_shared.feed import Change, encode_change
from forewarn_shared.keys import Keys
from forewarn_workers.facts.entries import fact_entries
from forewarn_workers.facts.trust import trust_counts
from forewarn_workers.feed.publishing import publish
from forewarn_workers.memory.lease import leased
from forewarn_workers.services import Services
from forewarn_workers.store import controls, counts, memories, namespaces


async def read_snapshot(services: Services, name: str) -> Change | None:
    async with services.database.frozen_view() as tx:
        namespace = await namespaces.load(tx, name)
        if namespace is None:
            return None
        if namespace.features_version != FEATURES_VERSION:
            raise Unavailable(f"namespace {name} is counted for another release; an upgrade is due")
        totals = await counts.feature_totals(tx, namespace) + await trust_counts(tx, name)
        entries, facts = await memories.entries(tx, name), await fact_entries(tx, name)
        steering = (await controls.load(tx, name)).encoded.encode()
        return Change(namespace.position, totals, entries, facts, steering)


class Snapshots:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._begun_at: dict[str, float] = {}

    async def write(self, name: str) -> None:
        """A fleet that starts all at once asks many times; one fresh snapshot answers them all."""
        asked_at = time.monotonic()
        async with self._locks[name]:
            if self._begun_at.get(name, 0.0) > asked_at:
                return
            begun_at = time.monotonic()
            while not await self._write(name):
                pass
            self._begun_at[name] = begun_at

    async def _write(self, name: str) -> bool:
        services = self._services
        if (snapshot := await read_snapshot(services, name)) is None:
            async with leased(services, name):
                return False
        data = await asyncio.to_thread(encode_change, snapshot, FEATURES_VERSION)
        await services.redis.set(Keys(name).snapshot, data)
        # If an epoch began meanwhile, we have just written text that may have been erased.
        async with services.database.statements() as tx:
            now = await namespaces.load(tx, name)
        if now is not None and now.position.epoch != snapshot.position.epoch:
            return False
        await publish(services, name, snapshot.position)
        return True
