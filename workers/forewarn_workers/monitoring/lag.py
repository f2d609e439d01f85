"""How far the workers are behind, in every namespace."""

import contextlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from redis.asyncio import Redis
from redis.exceptions import ResponseError

from forewarn_shared.settings import NAMESPACE_PATTERN
from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.keys import NAMESPACES, Keys
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import GROUP, backlog
from forewarn_workers.store import health


class Lag(NamedTuple):
    events_to_ingest: int
    events_to_fold: int
    texts_to_embed: int


async def known_to_redis(redis: Redis) -> set[str]:
    members = await redis.smembers(NAMESPACES)  # type: ignore[misc]
    names = (member.decode("utf-8", "replace") for member in members)
    return {name for name in names if re.fullmatch(NAMESPACE_PATTERN, name)}


async def events_to_ingest(redis: Redis, stream: str) -> int:
    # A key that is no stream holds nothing that a worker would read.
    return await backlog(redis, stream) if await redis.type(stream) == b"stream" else 0


async def backlogs(redis: Redis, names: Sequence[str]) -> dict[str, int]:
    # Most streams are empty, and one round trip finds those.
    pipeline = redis.pipeline(transaction=False)
    for name in names:
        pipeline.xlen(Keys(name).events)
    lengths = await pipeline.execute(raise_on_error=False)
    return {
        name: await events_to_ingest(redis, Keys(name).events) if length else 0
        for name, length in zip(names, lengths, strict=True)
    }


async def lag_by_namespace(services: Services) -> dict[str, Lag]:
    redis = services.redis
    async with services.database.statements() as tx:
        stored = await health.waiting(tx)
    behind = await backlogs(redis, sorted(await known_to_redis(redis) | stored.keys()))
    return {name: Lag(events, *stored.get(name, (0, 0))) for name, events in behind.items()}


async def oldest_event_age(redis: Redis, stream: str) -> float:
    """Seconds for which the oldest unacknowledged entry has waited, by Redis's own clock."""
    start = "-"
    with contextlib.suppress(ResponseError):  # No stream, or no group yet.
        groups = await redis.xinfo_groups(stream)
        oldest_held = (await redis.xpending(stream, GROUP))["min"]
        for group in groups:
            if group["name"] == GROUP.encode():
                start = (oldest_held or b"(" + group["last-delivered-id"]).decode()
    entries = []
    with contextlib.suppress(ResponseError):  # Nothing can follow the largest id.
        entries = await redis.xrange(stream, start, count=1)
    if not entries:
        return 0.0
    seconds, microseconds = await redis.time()
    added_ms, _ = Position.parse(entries[0][0])
    return max(0.0, float(seconds + microseconds / 1e6 - added_ms / 1000))
