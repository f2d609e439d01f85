"""A whole namespace at one position in its feed."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.errors import Unavailable
from forewarn_shared.facts.fact import StoredFact, encode_facts, newest_first
from forewarn_shared.hashing import digest
from forewarn_shared.wire.feed import Change, Entry, encode_change
from forewarn_shared.wire.keys import Keys
from forewarn_workers.feed.lease import leased, publish, stored_position, trust_counts
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import causes, controls, memories, namespaces, served_counts
from forewarn_workers.store import facts as facts_store
from forewarn_workers.store.database import Transaction

# Which facts may be served, and the form in which the feed and snapshots carry them.


def entry_of(key: str, values: Iterable[StoredFact]) -> Entry:
    live = [one.public() for one in newest_first(values) if one.status == "alive"]
    return Entry(digest(key), any(one.polarity == "lesson" for one in live), encode_facts(live))


async def fact_entries(tx: Transaction, namespace: str) -> list[Entry]:
    """For a snapshot. Every agent can read that, so facts with a subject stay out."""
    by_key = defaultdict(list)
    for fact in await facts_store.alive(tx, namespace, None):
        by_key[fact.key].append(fact)
    return [entry_of(key, values) for key, values in by_key.items()]


async def read_snapshot(services: Services, name: str) -> Change | None:
    async with services.database.frozen_view() as tx:
        namespace = await namespaces.load(tx, name)
        if namespace is None:
            return None
        if namespace.features_version != FEATURES_VERSION:
            raise Unavailable(f"namespace {name} is counted for another release; an upgrade is due")
        totals = chain(await served_counts.every(tx, name), await trust_counts(tx, name))
        entries, facts = await memories.entries(tx, name), await fact_entries(tx, name)
        steering = (await controls.load(tx, name)).encoded.encode()
        served = await causes.entries(tx, name)
        return Change(namespace.position, totals, entries, facts, steering, served)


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
            while not (await self._is_current(name) or await self._write(name)):
                pass
            self._begun_at[name] = begun_at

    async def _is_current(self, name: str) -> bool:
        stored = await stored_position(self._services, name)
        async with self._services.database.statements() as tx:
            namespace = await namespaces.load(tx, name)
        if namespace is None or namespace.position != stored or namespace.maybe_restored:
            return False
        await publish(self._services, name, stored)
        return namespace.features_version == FEATURES_VERSION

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
