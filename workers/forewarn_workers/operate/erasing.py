"""Removes a subject, a run or a text from everywhere that we hold it. It cannot be undone."""

import json
import time
from dataclasses import replace
from typing import Any, NamedTuple

from forewarn_shared.activity.summary import minute_of
from forewarn_shared.facts.requests import Caller
from forewarn_shared.review import moment
from forewarn_shared.wire.events import new_id
from forewarn_shared.wire.keys import Keys
from forewarn_workers.activity.adding_up import add_up_now
from forewarn_workers.facts.changes import erase_facts
from forewarn_workers.feed.lease import Lease, leased, publish
from forewarn_workers.fold.rebuilding import bring_up_to_date
from forewarn_workers.fold.recounting import uncounted
from forewarn_workers.fold.serving import serve, serve_lessons
from forewarn_workers.fold.settle import serve_all
from forewarn_workers.operate import erasing_redis as in_redis
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import audit, erasing, memories, transfer, words
from forewarn_workers.store.arrivals import Unit
from forewarn_workers.store.erasing import subject_hash
from forewarn_workers.store.queues import Stale
from forewarn_workers.store.target import Families, Target, as_object

Receipt = dict[str, Any]


async def erase(
    services: Services, name: str, target: Target, actor: str, *, dry_run: bool = False
) -> Receipt:
    """Safe to run again, which is also how to finish one that was interrupted."""
    keys, redis = Keys(name), services.redis
    roots, target = target.runs, replace(target, runs=set(target.runs))
    await bring_up_to_date(services, name, wait=True)
    # So that little is left to serve once the lease is held.
    await serve_all(services, name)
    async with leased(services, name, "operator", dry_run=dry_run) as lease:
        origins = await _follow(lease, target) if target.subject or roots else set()
        # Redis first: an event that leaves it after this look is in Postgres before the next.
        found = await in_redis.matching_entries(redis, keys, target)
        raw = [data for entries in found.values() for data in entries.values()]
        doomed = await _doomed_events(lease, target, raw)
        runs = {one.run for one in doomed.values() if one.run}
        doomed_keys = await in_redis.matching_keys(redis, keys, target, runs | target.runs)
        receipt = {"receipt": new_id(), "events": len(doomed), "runs": len(runs)}
        receipt |= await _erase_stored(lease, target, origins, doomed, actor)
        receipt["stream_entries"] = len(found[keys.events])
        receipt["dead_letters"] = len(found[keys.dead_letters]) + len(found[keys.waiting])
        receipt["redis_keys"] = len(doomed_keys)
        await audit.append(
            lease.tx, name, at=time.time(), action="erased", actor=actor, details=receipt
        )
        # The commit takes the events that say which runs these are, and Redis is still to do.
        tie = min(roots, default=""), subject_hash(target.subject)
        await erasing.tie(lease.tx, name, [(run, *tie) for run in target.runs], time.time())
    if not dry_run:
        # It is not done until the feed and the snapshot have gone.
        await publish(services, name)
        await in_redis.erase(redis, keys, found, doomed_keys)
        loose = {Unit(minute=minute_of(one.at)) for one in doomed.values() if one.run is None}
        await add_up_now(services, name, {*map(Unit, runs | target.runs), *loose})
        async with services.database.statements() as tx:
            await erasing.untie(tx, name, target.runs)
        await serve_all(services, name)
    return {**receipt, "dry_run": dry_run, "at": moment(time.time()).isoformat(timespec="seconds")}


async def _follow(lease: Lease, target: Target) -> set[int]:
    """Adds the runs that it can name to the target. Gives the hashes of all, and the subject's."""
    tx, name, redis = lease.tx, lease.name, lease.services.redis
    families = Families()
    async for data in in_redis.every_value(redis, Keys(name)):
        families.add_event(as_object(data) or {})
    likely = await erasing.expired_runs_that_wrote_for(tx, name, target.subject)
    asked, wanted, subject, searched = set[str](), {*target.runs, *likely}, target.subject, False
    while True:
        for tie in await erasing.ties_around(tx, name, wanted, subject):
            families.add(*tie)
        asked, subject, found = asked | wanted, None, families.follow(target, likely)
        if len(families.named(found)) < len(found) and not searched:
            searched = True
            for run in await erasing.runs_that_outlive_events(tx, name):
                families.add(run)
        if not (wanted := families.named(found) - asked):
            target.runs |= families.named(found)
            return found | {subject_hash(target.subject)} - {0}


class _Doomed(NamedTuple):
    run: str | None
    # Empty for one that is not stored yet.
    source: str
    at: float


async def _doomed_events(lease: Lease, target: Target, raw: list[bytes]) -> dict[str, _Doomed]:
    doomed, now = {}, time.time()
    for event in filter(None, map(as_object, raw)):
        name, run = event.get("id"), event.get("run")
        if isinstance(name, str) and name[:200].isprintable():
            named = isinstance(run, str) and run.isprintable()
            doomed[name[:200]] = _Doomed(run if named else None, "", now)
    stored = erasing.candidates(lease.tx, lease.name, target.subject, target.runs, target.clue)
    async for row in stored:
        if target.covers(json.loads(row.body)):
            doomed[row.id] = _Doomed(row.run, row.source, row.at)
    return doomed


async def _erase_stored(
    lease: Lease, target: Target, origins: set[int], doomed: dict[str, _Doomed], actor: str
) -> dict[str, int]:
    tx, name, stale = lease.tx, lease.name, lease.stale
    taught = await erasing.taught_lessons_with_a_fix(tx, name)
    counted = list(doomed.values())
    if loose := [event for event, one in doomed.items() if not (one.run or one.source)]:
        # These were only in Redis, and may have been stored and counted since.
        await lease.stop_counting()
        stored = await transfer.stored_events(tx, name, loose)
        counted += [_Doomed(None, one.source, one.at) for one in stored.values()]
    async with uncounted(lease, counted):
        await erasing.blank_events(tx, name, {event: one.at for event, one in doomed.items()})
    runs_of = {event: one.run for event, one in doomed.items()}
    others = await erasing.delete_of_runs(tx, name, target.runs, origins, runs_of, stale)
    stale.words.update(await words.erase(tx, lease.namespace, origins, target.containing))
    found = await erasing.find_wordings(tx, name, target.clue, target.is_within)
    await lease.take()
    worded = await erasing.erase_wordings(tx, name, found, stale)
    # An operator's fix speaks of the failure, and would come back with the next sighting of it.
    others += await erasing.drop_fixes(
        tx, name, taught - await erasing.taught_lessons_with_a_fix(tx, name)
    )
    facts = await erase_facts(lease, Caller(source=actor, now=time.time()), target)
    # All that may hold the text is served in this transaction. Counts hold none, and can wait.
    while await serve_lessons(lease):
        pass
    stale.incidents.update(await memories.of_incidents(tx, name))
    stale.reload = True
    await serve(lease, stale)
    lease.stale = Stale(features=stale.features)
    rules = worded.pop("controls", 0)
    return {"facts": facts, "rules": rules, "other_rows": others + sum(worded.values())}
