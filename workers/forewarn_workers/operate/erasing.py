"""Removes a subject, a run or a text from everywhere that we hold it. It cannot be undone."""

import json
import math
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace
from typing import Any

from redis.asyncio import Redis

from forewarn_shared.facts.requests import Caller
from forewarn_shared.lessons.tally import period_of
from forewarn_shared.review import moment
from forewarn_shared.wire.events import EVENT_FIELD, new_id
from forewarn_shared.wire.keys import Keys
from forewarn_workers.activity.adding_up import catch_up
from forewarn_workers.facts.changes import erase_facts
from forewarn_workers.feed.lease import Lease, leased
from forewarn_workers.fold import fold
from forewarn_workers.ingest.intake import said_in
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import GROUP, join_group, tidy
from forewarn_workers.store import audit, erasing, words
from forewarn_workers.store.erasing import subject_hash
from forewarn_workers.store.target import Families, Target, as_object

Receipt = dict[str, Any]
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
    services: Services, name: str, target: Target, actor: str, *, dry_run: bool = False
) -> Receipt:
    """Safe to run again, which is also how to finish one that was interrupted."""
    keys, redis = Keys(name), services.redis
    roots, target = target.runs, replace(target, runs=set(target.runs))
    async with leased(services, name, dry_run=dry_run) as lease:
        origins = await _follow(lease, target) if target.subject or roots else set()
        # Redis first: an event that leaves it after this look is in Postgres before the next.
        found = {one: await _matching(redis, keys, one, target) for one in _queues(keys)}
        raw = [data for entries in found.values() for data in entries.values()]
        counts, runs = await _erase_stored(lease, target, origins, raw, actor)
        doomed = await _matching_keys(redis, keys, target, runs)
        receipt = {"receipt": new_id(), **counts, "stream_entries": len(found[keys.events])}
        receipt["dead_letters"] = len(found[keys.dead_letters]) + len(found[keys.waiting])
        receipt["redis_keys"] = len(doomed)
        await audit.append(
            lease.tx, name, at=time.time(), action="erased", actor=actor, details=receipt
        )
        # The commit takes the events that say which runs these are, and Redis is still to do.
        tie = min(roots, default=""), subject_hash(target.subject)
        await erasing.tie(lease.tx, name, [(run, *tie) for run in target.runs], time.time())
    if not dry_run:
        await _erase_from_redis(redis, keys, found, doomed)
        await catch_up(services, name, patience=math.inf)
        async with services.database.statements() as tx:
            await erasing.untie(tx, name, target.runs)
    return {**receipt, "dry_run": dry_run, "at": moment(time.time()).isoformat(timespec="seconds")}


async def _follow(lease: Lease, target: Target) -> set[int]:
    tx, name, redis = lease.tx, lease.name, lease.services.redis
    keys, families = Keys(name), Families()
    for key in [*map(str.encode, _queues(keys)), *await _other_keys(redis, keys)]:
        async for data in _values(redis, key):
            families.add_event(as_object(data) or {})
    stored = await erasing.ties_in_events(tx, name, math.inf)
    for tie in *stored, *await erasing.ties_that_outlive_events(tx, name):
        families.add(*tie)
    likely = await erasing.expired_runs_that_wrote_for(tx, name, target.subject)
    return families.follow(target, likely)


async def _erase_stored(
    lease: Lease, target: Target, origins: set[int], raw: list[bytes], actor: str
) -> tuple[dict[str, int], set[str]]:
    tx, name, now = lease.tx, lease.name, time.time()
    queued = [event for event in map(as_object, raw) if event]
    ids = [event["id"][:200] for event in queued if isinstance(event.get("id"), str)]
    times = dict.fromkeys(filter(str.isprintable, ids), now)
    runs = {event["run"] for event in queued if isinstance(event.get("run"), str)}
    sources, periods = set(), set()
    async for row in erasing.candidates(tx, name, target.subject, target.runs, target.clue):
        if target.covers(json.loads(row.body)):
            times[row.id] = row.at
            runs |= {row.run} - {None}
            sources.add(row.source)
            # The day after too, since a fix may have been found across midnight.
            periods |= {period_of(row.at), period_of(row.at) + 1}
    taught = await erasing.taught_lessons_with_a_fix(tx, name)
    await erasing.blank_events(tx, name, times)
    if sources:
        await fold.recount(lease, sorted(sources), sorted(periods))
    others = await erasing.delete_of_runs(tx, name, target.runs, origins, times)
    worded = await erasing.erase_wordings(tx, name, target.clue, target.is_within)
    # An operator's fix speaks of the failure, and would come back with the next sighting of it.
    others += await erasing.drop_fixes(
        tx, name, taught - await erasing.taught_lessons_with_a_fix(tx, name)
    )
    await words.erase(tx, lease.namespace, origins, target.containing)
    facts = await erase_facts(lease, Caller(source=actor, now=now), target)
    await fold.serve_everything(lease)
    rules = worded.pop("controls", 0)
    counts = {"events": len(times), "runs": len(runs), "facts": facts, "rules": rules}
    return counts | {"other_rows": others + sum(worded.values())}, runs | target.runs


async def _erase_from_redis(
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


async def _matching_keys(redis: Redis, keys: Keys, target: Target, runs: set[str]) -> list[bytes]:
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
