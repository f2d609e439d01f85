"""Follows the change feed into a local replica, and knows how far that can be trusted."""

import asyncio
import time
from concurrent.futures import Future

from redis.asyncio import Redis

from forewarn._link.waiting import OUTAGES, REDIS_TIMEOUT, ask, describe, keep_trying, reconnect
from forewarn._metrics import Metrics, log
from forewarn_shared.actions import FEATURES_VERSION, warm_up
from forewarn_shared.errors import Unavailable
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.review import Status
from forewarn_shared.settings import Settings
from forewarn_shared.wire.feed import Change, Position, UnknownVersion, decode_change
from forewarn_shared.wire.keys import HEAD_LIFE_MS, Keys

_BLOCK_MS = 1000
_SNAPSHOT_TIMEOUT = 15.0
_RECHECK_VERSION = 30.0


class Cache:
    def __init__(self, redis: Redis, keys: Keys, settings: Settings, metrics: Metrics) -> None:
        self._redis, self._keys, self._settings, self._metrics = redis, keys, settings, metrics
        self.replica: Replica | None = None
        # False while the workers speak a version that this client does not know.
        self.usable = True
        # Done once the first attempt to load has ended, well or not.
        self.tried: Future[None] = Future()
        self._confirmed_at: float | None = None
        self._problem: str | None = "the cache is still loading"
        # Set while the replica cannot be brought up to this position from the feed.
        self._missing: Position | None = Position(0, 0)
        self._caught_up = False
        self._connected_at = time.monotonic()
        self._progress = asyncio.Condition()

    @property
    def age(self) -> float | None:
        """Seconds since a worker last confirmed that the replica was current."""
        return None if self._confirmed_at is None else time.monotonic() - self._confirmed_at

    def status(self) -> tuple[Status, str | None]:
        age = self.age
        if self.replica is None or age is None:
            return "unchecked", self._problem
        if self._problem is None and age <= self._settings.stale_after:
            return "checked", None
        reason = self._problem or f"no word from the workers for {age:.0f} s"
        return ("stale" if age <= self._settings.unchecked_after else "unchecked"), reason

    async def run(self) -> None:
        with self._metrics.contained():
            warm_up()
        await keep_trying("following the feed", self._advance, self._redis, self._metrics)

    async def reached(self, position: Position) -> None:
        def there() -> bool:
            current = self.replica is not None and self.replica.position >= position
            return not self.usable or (current and self.status()[0] == "checked")

        async with self._progress:
            await self._progress.wait_for(there)

    async def _advance(self) -> None:
        try:
            if self._missing is not None:
                await self._load(self._missing)
            await self._follow()
        except OUTAGES as error:
            self._problem, self._caught_up = describe(error), False
            await self._announce()
            raise
        except UnknownVersion as error:
            if self.usable:
                log.warning("cache_unusable", unknown=str(error), instead="asking search replicas")
            self.usable, self.replica, self._missing = False, None, Position(0, 0)
            await self._announce()
            await asyncio.sleep(_RECHECK_VERSION)
        if self._caught_up:
            await self._announce()

    async def _announce(self) -> None:
        if not self.tried.done():
            self.tried.set_result(None)
        async with self._progress:
            self._progress.notify_all()

    async def _load(self, wanted: Position) -> None:
        snapshot = await self._stored_snapshot()
        if snapshot is None or snapshot.position < wanted:
            await ask(self._redis, self._keys, "snapshot", {}, _SNAPSHOT_TIMEOUT)
            snapshot = await self._stored_snapshot()
        if snapshot is None:
            raise Unavailable("the snapshot is missing from Redis")
        replica = Replica(self._settings.cache_slots, self._settings.cache_bytes)
        self._apply(replica, snapshot)
        self.replica, self._missing, self._caught_up = replica, None, False
        self._problem = self._problem or "the cache is reloading"
        self._metrics.count("cache_loads_total")

    def _apply(self, replica: Replica, change: Change) -> None:
        before = replica.crowded_out
        replica.apply(change)
        more = replica.crowded_out - before
        if more and self._metrics.count("cache_evictions_total", more) == more:
            log.warning("cache_full", advice="raise cache_bytes or cache_slots")

    async def _stored_snapshot(self) -> Change | None:
        async with asyncio.timeout(_SNAPSHOT_TIMEOUT):
            data = await self._redis.get(self._keys.snapshot)
        snapshot = None if data is None else decode_change(data, FEATURES_VERSION)
        self.usable = True
        return snapshot

    async def _follow(self) -> None:
        replica, keys = self.replica, self._keys
        assert replica is not None
        asked_at = time.monotonic()
        pipeline = self._redis.pipeline(transaction=False)
        # The head is read first: all that it names is in the stream by then, unless it was lost.
        pipeline.get(keys.head)
        pipeline.pttl(keys.head)
        block = _BLOCK_MS if self._caught_up else None
        pipeline.xread({keys.feed: str(replica.position)}, count=64, block=block)
        async with asyncio.timeout(REDIS_TIMEOUT):
            named, life_left, streams = await pipeline.execute()
        entries = streams[0][1] if streams else []
        for entry_id, fields in entries:
            position = Position.parse(entry_id)
            if position != replica.position.next():
                self._missing, self._caught_up = position, False
                return
            self._apply(replica, decode_change(fields[b"change"], FEATURES_VERSION))
        head = None if named is None else Position.parse(named)
        self._caught_up = head is None or replica.position >= head
        if head is None:
            self._problem = "no worker is serving this namespace"
            self._confirmed_at = self._confirmed_at or asked_at
            # Or this is a server that a failover has left behind, which still answers reads.
            if asked_at - self._connected_at > REDIS_TIMEOUT:
                self._connected_at = asked_at
                await reconnect(self._redis)
        elif self._caught_up:
            self._problem, self._confirmed_at = None, asked_at - (HEAD_LIFE_MS - life_left) / 1000
        elif not entries:
            self._missing = head
