"""Reads every namespace's event stream as one member of the consumer group."""

import asyncio
import os
import socket
import time

import structlog
from redis.exceptions import ResponseError

from forewarn_shared.errors import InvalidInput
from forewarn_shared.wire.events import EVENT_FIELD, new_id
from forewarn_shared.wire.keys import NAMESPACES, Keys
from forewarn_shared.wire.schema import NewerEvent, decode_event
from forewarn_workers.ingest.intake import count_loss, take_in
from forewarn_workers.ingest.skimming import Skimmer
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import GROUP, is_namespace, join_group, tidy, write_anyway

log = structlog.get_logger()

# Also how long a new namespace may go unnoticed.
_BLOCK_MS = 200
# A round costs as much as some fifty events, so a steady trickle is left to gather for this long.
_LEAST_ROUND = 0.04
# Kept among the namespaces, so that its absence shows that Redis has lost its data.
_WITNESS = "@workers"
_GONE = ("NOGROUP", "UNBLOCKED", "no such key", "WRONGTYPE")


class Consumer:
    def __init__(self, services: Services) -> None:
        self._services, self._redis = services, services.redis
        self._name = f"{socket.gethostname()}-{os.getpid()}-{new_id()[:6]}"
        # The namespace of each stream that has our group.
        self._streams: dict[str, str] = {}
        self._waiting_seen: dict[str, str] = {}
        self._skimmers: dict[str, Skimmer] = {}
        self._discovered_at = self._tidied_at = 0.0
        self._has_seen_redis = False
        # After a failure we may hold entries that were delivered and never stored.
        self._may_hold_entries = False

    async def consume(self) -> None:
        try:
            await self._consume()
        except ResponseError as error:
            if not any(word in str(error) for word in _GONE):
                raise
            # A stream or its group has gone; the next round joins whatever is there now.
            self._streams, self._discovered_at = {}, 0.0
            await self._services.pause(_BLOCK_MS / 1000)

    async def _consume(self) -> None:
        now, settings = time.monotonic(), self._services.settings
        recovering, self._may_hold_entries = self._may_hold_entries, True
        if now - self._discovered_at >= _BLOCK_MS / 1000:
            await self._discover()
        if now - self._tidied_at >= settings.reclaim_after / 3:
            for stream, name in (await self._in_use()).items():
                await self._reclaim(name)
                await self._wake_waiting(name)
                await tidy(self._redis, stream)
            self._tidied_at = now
        if not self._streams:
            await self._services.pause(_BLOCK_MS / 1000)
            return
        batches = await self._redis.xreadgroup(
            GROUP,
            self._name,
            dict.fromkeys(self._streams, "0" if recovering else ">"),
            count=settings.batch_size,
            block=min(1000, int(_BLOCK_MS * self._services.slack)),
        )
        batches = [(stream, entries) for stream, entries in batches or [] if entries]
        for stream, entries in batches:
            name = self._streams[stream.decode()]
            await take_in(self._services, name, entries)
            if len(entries) < settings.batch_size:
                self._skimmers.pop(name, None)
            elif not recovering:
                skimmer = self._skimmers.setdefault(name, Skimmer(self._services, name))
                await skimmer.skim(delivered=entries[-1][0])
        self._may_hold_entries = recovering and bool(batches)
        if 1 < max((len(entries) for _, entries in batches), default=0) < settings.batch_size:
            await asyncio.sleep(now + _LEAST_ROUND - time.monotonic())

    async def _discover(self) -> None:
        members = await self._redis.smembers(NAMESPACES)  # type: ignore[misc]
        was_absent = _WITNESS.encode() not in members and await write_anyway(
            self._redis, ("SADD", NAMESPACES, _WITNESS)
        )
        if was_absent and self._has_seen_redis:
            log.error("redis_came_back_empty", risk="events that were not yet stored are lost")
        self._has_seen_redis = True
        names = {member.decode("utf-8", "replace") for member in members}
        streams = {Keys(n).events: n for n in sorted(names) if is_namespace(n)}
        self._streams = {
            stream: name
            for stream, name in streams.items()
            if stream in self._streams or await join_group(self._redis, stream)
        }
        self._discovered_at = time.monotonic()

    async def _in_use(self) -> dict[str, str]:
        """The streams that hold or have lost an entry. One round trip passes over the idle ones."""
        pipeline = self._redis.pipeline(transaction=False)
        for stream, name in self._streams.items():
            pipeline.xlen(stream)
            pipeline.xlen(Keys(name).waiting)
            pipeline.xpending(stream, GROUP)
        found = iter(await pipeline.execute())
        return {
            stream: name
            for (stream, name), *held, pending in zip(
                self._streams.items(), found, found, found, strict=True
            )
            if any(held) or pending["pending"]
        }

    async def _reclaim(self, name: str) -> None:
        """Takes over what another consumer has held for too long."""
        keys, settings, cursor = Keys(name), self._services.settings, b"0-0"
        while True:
            cursor, entries, trimmed = await self._redis.xautoclaim(
                keys.events,
                GROUP,
                self._name,
                int(settings.reclaim_after * 1000),
                cursor,
                settings.batch_size,
            )
            if trimmed:
                log.error("events_lost", namespace=name, count=len(trimmed), cause="trimmed")
                await write_anyway(self._redis, count_loss(keys, "events_lost", len(trimmed)))
            if entries:
                await take_in(self._services, name, entries)
            if cursor == b"0-0":
                return

    async def _wake_waiting(self, name: str) -> None:
        """Requeues the events that older workers set aside, if this one can read them."""
        keys, seen = Keys(name), self._waiting_seen
        while entries := await self._redis.xrange(keys.waiting, seen.get(name, "-"), count=500):
            for entry_id, fields in entries:
                if not _is_newer(fields[EVENT_FIELD]):
                    requeue = "XADD", keys.events, "*", EVENT_FIELD, fields[EVENT_FIELD]
                    await write_anyway(self._redis, ("XDEL", keys.waiting, entry_id), requeue)
            seen[name] = f"({entries[-1][0].decode()}"


def _is_newer(data: bytes) -> bool:
    try:
        decode_event(data)
    except (NewerEvent, InvalidInput) as error:
        return isinstance(error, NewerEvent)
    return False
