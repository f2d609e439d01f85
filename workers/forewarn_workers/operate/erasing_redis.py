"""Finds and removes what Redis holds of an erasure's target."""

from collections.abc import AsyncIterator, Iterable

from redis.asyncio import Redis

from forewarn_shared.wire.events import EVENT_FIELD
from forewarn_shared.wire.keys import Keys
from forewarn_workers.ingest.intake import said_in
from forewarn_workers.runtime.streams import GROUP, join_group, tidy
from forewarn_workers.store.target import Target, as_object

Entries = dict[bytes, bytes]

# A deleted entry's bytes stay in its block of the stream, so the rest is copied to a new one.
_REWRITE = """
local doomed = {}
for _, id in ipairs(ARGV) do doomed[id] = true end
local entries = redis.call('XRANGE', KEYS[1], '-', '+')
redis.call('DEL', KEYS[1])
for _, entry in ipairs(entries) do
    if not doomed[entry[1]] then redis.call('XADD', KEYS[1], entry[1], unpack(entry[2])) end
end
"""
_READERS = {
    b"string": ("GET",),
    b"list": ("LRANGE", 0, -1),
    b"hash": ("HVALS",),
    b"set": ("SMEMBERS",),
    b"zset": ("ZRANGE", 0, -1),
}


async def erase(
    redis: Redis, keys: Keys, found: dict[str, Entries], doomed: Iterable[bytes]
) -> None:
    for key in doomed:
        await redis.delete(key)
    if await join_group(redis, keys.events):
        if entries := found[keys.events]:
            # Acknowledged too, or they would be counted as lost.
            await redis.xack(keys.events, GROUP, *entries)
            await redis.xdel(keys.events, *entries)
        await tidy(redis, keys.events)
    for stream in keys.dead_letters, keys.waiting:
        # Letters that were replayed or trimmed leave their bytes behind too.
        if found[stream] or stream == keys.dead_letters:
            await redis.register_script(_REWRITE)([stream], list(found[stream]))


async def every_value(redis: Redis, keys: Keys) -> AsyncIterator[bytes]:
    for key in [*map(str.encode, _queues(keys)), *await _other_keys(redis, keys)]:
        async for data in _values(redis, key):
            yield data


async def matching_entries(redis: Redis, keys: Keys, target: Target) -> dict[str, Entries]:
    return {one: await _matching(redis, keys, one, target) for one in _queues(keys)}


def _queues(keys: Keys) -> tuple[str, ...]:
    """The streams from which single entries are taken."""
    return keys.events, keys.dead_letters, keys.waiting


async def _other_keys(redis: Redis, keys: Keys) -> list[bytes]:
    """All that are not known to be safe, so that a new kind of key is searched from the start."""
    numbers = keys.losses, keys.uncounted, keys.counters, keys.reported(""), keys.rate("")
    # A new epoch replaces the feed and the snapshot.
    served = keys.feed, keys.snapshot, keys.head, keys.embedded, keys.sizes
    safe = tuple(key.encode() for key in (*_queues(keys), *numbers, *served))
    every = {key async for key in redis.scan_iter(keys.everything, count=1000)}
    return [key for key in every if not key.startswith(safe)]


async def matching_keys(redis: Redis, keys: Keys, target: Target, runs: set[str]) -> list[bytes]:
    of_runs = {key.encode() for run in runs for key in keys.of_run(run)}
    # A reply that is still there is one that nobody waited for.
    prefixes = tuple(one.encode() for one in (keys.reply(""), *map(keys.held_prefix, runs)))
    return [
        key
        for key in await _other_keys(redis, keys)
        if key in of_runs
        or key.startswith(prefixes)
        or any([_concerns(target, data) async for data in _values(redis, key)])
    ]


def _concerns(target: Target, data: bytes) -> bool:
    """A request names its run and subject in its body, or in the body's caller."""
    if (value := as_object(data)) is None:
        return target.is_in(data.decode("utf-8", "replace"))
    while isinstance(value, dict):
        if target.covers(value):
            return True
        value = value.get("body") or value.get("caller")
    return False


async def _values(redis: Redis, key: bytes) -> AsyncIterator[bytes]:
    if (kind := await redis.type(key)) == b"stream":
        async for _, fields in _entries(redis, key):
            for value in fields.values():
                yield value
    elif kind in _READERS:
        command, *rest = _READERS[kind]
        found = await redis.execute_command(command, key, *rest)  # type: ignore[no-untyped-call]
        for value in [found] if isinstance(found, bytes) else found or ():
            yield value


async def _matching(redis: Redis, keys: Keys, stream: str, target: Target) -> Entries:
    said = said_in if stream == keys.dead_letters else dict.values
    return {
        entry_id: fields.get(EVENT_FIELD, b"")
        async for entry_id, fields in _entries(redis, stream)
        if any(map(target.covers_raw, said(fields)))
    }


async def _entries(redis: Redis, stream: str | bytes) -> AsyncIterator[tuple[bytes, Entries]]:
    last, start = await redis.xrevrange(stream, count=1), b"-"
    while last and (page := await redis.xrange(stream, start, last[0][0], count=1000)):
        for entry in page:
            yield entry
        start = b"(" + page[-1][0]
