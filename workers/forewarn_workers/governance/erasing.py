"""Removes a subject, a run or a text from everywhere that we hold it. It cannot be undone."""

import json
import math
import time
from collections.abc import AsyncIterator
from typing import Any

from redis.asyncio import Redis

from forewarn_shared.events import EVENT_FIELD, new_id
from forewarn_shared.facts.requests import Caller
from forewarn_shared.keys import Keys
from forewarn_shared.review import moment
from forewarn_workers.activity.adding_up import catch_up
from forewarn_workers.facts.erasure import erase_facts
from forewarn_workers.governance.target import Target, as_object
from forewarn_workers.ingest.losses import said_in
from forewarn_workers.ingest.streams import GROUP, join_group, tidy
from forewarn_workers.memory import fold
from forewarn_workers.memory.lease import Lease, leased
from forewarn_workers.memory.tally import period_of
from forewarn_workers.services import Services
from forewarn_workers.store import announcements, audit, erasing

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


async def erase(
    services: Services, name: str, target: Target, actor: str, *, dry_run: bool = False
) -> Receipt:
    """Safe to run again, which is also how to finish one that was interrupted."""
    keys, redis = Keys(name), services.redis
    streams = (keys.events, keys.dead_letters, keys.waiting)
    async with leased(services, name, dry_run=dry_run) as lease:
        if target.subject is not None:
            # Another process may have joined the subject's run without naming the subject.
            queued = await _matching(redis, keys, keys.events, target)
            target.runs |= _runs_in(queued.values())
            target.runs |= set(await erasing.runs_of(lease.tx, name, target.subject))
        # Redis first: an event that leaves it after this look is in Postgres before the next.
        found = {stream: await _matching(redis, keys, stream, target) for stream in streams}
        raw = [data for entries in found.values() for data in entries.values()]
        counts, runs = await _erase_stored(lease, target, raw, actor)
        receipt = {"receipt": new_id(), **counts, "stream_entries": len(found[keys.events])}
        receipt["dead_letters"] = len(found[keys.dead_letters]) + len(found[keys.waiting])
        await audit.append(
            lease.tx, name, at=time.time(), action="erased", actor=actor, details=receipt
        )
    if not dry_run:
        await _erase_from_redis(redis, keys, found, target, runs)
        await catch_up(services, name, patience=math.inf)
    return {**receipt, "dry_run": dry_run, "at": moment(time.time()).isoformat(timespec="seconds")}


async def _erase_stored(
    lease: Lease, target: Target, raw: list[bytes], actor: str
) -> tuple[dict[str, int], set[str]]:
    tx, name, now = lease.tx, lease.name, time.time()
    wanted = (target.subject, target.runs, target.pattern)

    async def stored() -> list[Any]:
        rows = await erasing.candidates(tx, name, *wanted)
        return [row for row in rows if target.covers(json.loads(row.body))]

    rows = await stored()
    queued = [event for event in map(as_object, raw) if event and isinstance(event.get("id"), str)]
    times = {event["id"][:200]: now for event in queued if event["id"].isprintable()}
    await erasing.blank_events(tx, name, times | {row.id: row.at for row in rows})
    if rows:
        # The day after too, since a fix may have been found across midnight.
        periods = {period_of(row.at) + day for row in rows for day in (0, 1)}
        await fold.recount(lease, sorted({row.source for row in rows}), sorted(periods))
    wordings = await erasing.delete_wordings(tx, name, *wanted)
    wordings += await erasing.delete_drift(
        tx, name, target.runs, [*times, *(row.id for row in rows)]
    )
    await announcements.erase(tx, name, target.runs)
    caller = Caller(source=actor, now=now)
    facts = await erase_facts(
        lease, caller, subject=target.subject, runs=target.runs, containing=target.containing
    )
    await fold.serve_everything(lease)
    runs = {row.run for row in rows if row.run} | _runs_in(raw)
    events = len(times.keys() | {row.id for row in rows})
    counts = {"events": events, "runs": len(runs), "facts": facts, "other_rows": wordings}
    return counts, runs | target.runs


async def _erase_from_redis(
    redis: Redis, keys: Keys, found: dict[str, Entries], target: Target, runs: set[str]
) -> None:
    if doomed := list(found.pop(keys.events)):
        await join_group(redis, keys.events)
        # Acknowledged too, or they would be counted as lost.
        await redis.xack(keys.events, GROUP, *doomed)
        await redis.xdel(keys.events, *doomed)
        await tidy(redis, keys.events)
    for stream, entries in found.items():
        # Letters that were replayed or trimmed leave their bytes behind too.
        if entries or stream == keys.dead_letters:
            await redis.register_script(_REWRITE)([stream], list(entries))
    of_runs = {key.encode() for run in runs for key in keys.of_run(run)}
    held = tuple(keys.held_prefix(run).encode() for run in runs)
    async for key in redis.scan_iter(keys.everything, count=1000):
        is_request = key.startswith(keys.request("").encode())
        if is_request and not target.covers_raw(await redis.get(key) or b""):
            continue
        # A reply that is still there is one that nobody waited for.
        if is_request or key in of_runs or key.startswith((keys.reply("").encode(), *held)):
            await redis.delete(key)


async def _matching(redis: Redis, keys: Keys, stream: str, target: Target) -> Entries:
    said = said_in if stream == keys.dead_letters else dict.values
    return {
        entry_id: fields.get(EVENT_FIELD, b"")
        async for entry_id, fields in _entries(redis, stream)
        if any(map(target.covers_raw, said(fields)))
    }


async def _entries(redis: Redis, stream: str) -> AsyncIterator[tuple[bytes, dict[bytes, bytes]]]:
    last, start = await redis.xrevrange(stream, count=1), b"-"
    while last and (page := await redis.xrange(stream, start, last[0][0], count=1000)):
        for entry in page:
            yield entry
        start = b"(" + page[-1][0]


def _runs_in(raw: Any) -> set[str]:
    events = filter(None, map(as_object, raw))
    return {event["run"] for event in events if isinstance(event.get("run"), str)}
