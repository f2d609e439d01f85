"""Keeps a search index for each namespace: loaded from Postgres, then fed by the change feed."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.wire.feed import Position, decode_change
from forewarn_shared.wire.keys import HEAD_LIFE_MS, Keys
from forewarn_workers.feed.snapshots import read_snapshot
from forewarn_workers.runtime.services import Services
from forewarn_workers.search.index import SearchIndex
from forewarn_workers.store import namespaces, vectors

_REFRESH_EVERY = 2.0


@dataclass
class _Followed:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    index: SearchIndex | None = None
    # The announcement of new vectors that was last acted on.
    vectors_seen: bytes | None = b""


class Indexes:
    def __init__(self, services: Services, space: str | None = None) -> None:
        """No vectors are loaded until the model's `space` is known."""
        self._services, self.space = services, space
        self._followed: dict[str, _Followed] = defaultdict(_Followed)

    async def current(self, name: str) -> SearchIndex:
        """The index, with every change in it that has reached the feed."""
        # Shielded: a request that runs out of time must not abandon a load half way.
        return await asyncio.shield(self._catch_up(name))

    async def refresh_all(self) -> None:
        """Loads namespaces before anyone asks, and keeps them within reach of the feed."""
        async with self._services.database.statements() as tx:
            positions = await namespaces.positions(tx)
        for name in self._followed.keys() - positions.keys():
            del self._followed[name]
        for name, position in positions.items():
            index = self._followed[name].index
            if not index or index.replica.position != position or (index.lacking and self.space):
                await self.current(name)

    async def keep_fresh(self) -> None:
        await self._services.pause(_REFRESH_EVERY)
        await self.refresh_all()

    async def _catch_up(self, name: str) -> SearchIndex:
        followed, keys = self._followed[name], Keys(name)
        async with followed.lock:
            index = followed.index
            pipeline = self._services.redis.pipeline(transaction=False)
            pipeline.get(keys.head)
            pipeline.pttl(keys.head)
            pipeline.get(keys.embedded)
            pipeline.xrange(keys.feed, f"({index.replica.position}" if index else "+", "+")
            named, life_left, announced, entries = await pipeline.execute()
            moved = index is not None and bool(entries)
            if index is not None and not await self._apply(index, entries):
                index = None
            if index is None or index.replica.position < await self._head(name, named, life_left):
                index, moved = await self._load(name), True
            space = self.space
            if space and index.lacking and (moved or announced != followed.vectors_seen):
                async with self._services.database.statements() as tx:
                    found = await vectors.load(tx, name, space, list(index.lacking))
                await asyncio.to_thread(index.add_vectors, found)
            followed.index, followed.vectors_seen = index, announced if space else b""
            return index

    async def _apply(
        self, index: SearchIndex, entries: list[tuple[bytes, dict[bytes, bytes]]]
    ) -> bool:
        """False if there is a gap."""
        for entry_id, fields in entries:
            if Position.parse(entry_id) != index.replica.position.next():
                return False
            await asyncio.to_thread(index.apply, decode_change(fields[b"change"], FEATURES_VERSION))
        return True

    async def _head(self, name: str, named: bytes | None, life_left: int) -> Position:
        if named and HEAD_LIFE_MS - life_left < self._services.settings.stale_after * 1000:
            return Position.parse(named)
        async with self._services.database.statements() as tx:
            namespace = await namespaces.load(tx, name)
        return Position(0, 0) if namespace is None else namespace.position

    async def _load(self, name: str) -> SearchIndex:
        index = SearchIndex(self._services.settings.cache_slots)
        if (snapshot := await read_snapshot(self._services, name)) is not None:
            await asyncio.to_thread(index.apply, snapshot)
        return index
