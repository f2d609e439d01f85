"""Folds stored events into the counts: as they arrive, or all over again."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

import structlog

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.lessons.sighting import read_all
from forewarn_shared.lessons.tally import Tally, period_of, run_key
from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.schema import Event, Step
from forewarn_workers.facts.slot import serve_facts
from forewarn_workers.feed.lease import Busy, Lease, leased
from forewarn_workers.fold.incidents import review_incidents, serve_incidents
from forewarn_workers.fold.lineage import amend
from forewarn_workers.fold.mining import review_fixes
from forewarn_workers.fold.old_causes import count_old_causes
from forewarn_workers.fold.screening import screen
from forewarn_workers.fold.upgrade import FIRST_FEATURES, upgrade_store
from forewarn_workers.ingest.intake import uncounted
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import write_anyway
from forewarn_workers.store import (
    causes,
    counts,
    events,
    fixes,
    incidents,
    lessons,
    links,
    memories,
    namespaces,
    vectors,
    words,
)
from forewarn_workers.store import sources as sources_store

log = structlog.get_logger()

K = TypeVar("K")

_ACTIONS_AT_ONCE = 2_000


async def fold(lease: Lease, chosen: list[str] | None = None) -> int:
    """Folds the events with these ids, or else a batch of the oldest. Returns their number."""
    if lease.namespace.features_version < FEATURES_VERSION:
        return await rebuild(lease)
    batch, tally = await _count_batch(lease, chosen)
    lease.touch(feature for feature, _, _ in tally.features)
    mined = await _mine(lease, batch, tally)
    changed = {signature for signature, _, _ in tally.actions} | mined.actions
    changed |= await review_incidents(
        lease, _earliest((o["scope"], o["at"]) for o in tally.outcomes)
    )
    common = await words.common(lease.tx, lease.namespace, {word for word, _, _ in tally.words})
    if revealed := await memories.hiding(lease.tx, lease.name, common):
        await serve_incidents(lease, revealed)
    await lease.serve(changed.union(revealed))
    unmasked = await causes.hiding(lease.tx, lease.name, common)
    await lease.serve_causes(mined.causes.union(unmasked, (key for key, *_ in tally.causes)))
    return len(batch)


async def fold_queued(lease: Lease) -> None:
    """Events that arrive meanwhile may be left for the next fold, or this might never end."""
    async for _ in _while_queued(lease):
        await fold(lease)


async def rebuild(lease: Lease) -> int:
    """Recounts every period whose events are still held. Replicas see only the result."""
    total = await recount(lease)
    lease.namespace.features_version = FEATURES_VERSION
    await serve_everything(lease)
    return total


async def recount(
    lease: Lease, sources: list[str] | None = None, periods: list[int] | None = None
) -> int:
    """Counts these again from their events, without serving the result."""
    if lease.namespace.features_version <= FIRST_FEATURES:
        await upgrade_store(lease.tx, lease.namespace)
        lease.namespace.features_version, sources, periods = FEATURES_VERSION, None, None
    if sources is None:
        await count_old_causes(lease)
    part = events.Part(lease.namespace.evidence_from, sources, periods)
    await counts.clear(lease.tx, lease.name, part)
    await events.queue_again(lease.tx, lease.name, part)
    total = 0
    async for _ in _while_queued(lease):
        batch, tally = await _count_batch(lease, again=True)
        await _mine(lease, batch, tally)
        total += len(batch)
    return total


async def _while_queued(lease: Lease) -> AsyncIterator[None]:
    goal = await events.unfolded_range(lease.tx, lease.name)
    while (
        goal and (left := await events.unfolded_range(lease.tx, lease.name)) and left[0] <= goal[1]
    ):
        yield


async def serve_everything(lease: Lease) -> None:
    await memories.clear(lease.tx, lease.name)
    await sources_store.clear_credits(lease.tx, lease.name)
    await review_incidents(lease, await incidents.failing_scopes(lease.tx, lease.name))
    signatures = await lessons.signatures(lease.tx, lease.name, math.inf)
    for start in range(0, len(signatures), _ACTIONS_AT_ONCE):
        await lease.serve(signatures[start : start + _ACTIONS_AT_ONCE])
    await causes.clear(lease.tx, lease.name)
    keys = await causes.keys(lease.tx, lease.name)
    for start in range(0, len(keys), _ACTIONS_AT_ONCE):
        await lease.serve_causes(keys[start : start + _ACTIONS_AT_ONCE])
    await serve_facts(lease)
    await vectors.delete_orphans(lease.tx, lease.name)
    lease.start_epoch()


async def _count_batch(
    lease: Lease, chosen: list[str] | None = None, *, again: bool = False
) -> tuple[list[Event], Tally]:
    most = lease.services.settings.batch_size
    bodies = await events.take_unfolded(lease.tx, lease.name, most, chosen)
    # On a thread, so that heartbeats and replies go out while a large batch is parsed.
    readings, unreadable = await asyncio.to_thread(read_all, lease.name, bodies)
    amended, miscounted = await amend(lease, [one.event for one in readings], again=again)
    if amended:
        anew, failed = await asyncio.to_thread(read_all, lease.name, list(amended.values()))
        readings = [one for one in readings if one.event.id not in amended] + anew
        readings.sort(key=lambda one: one.event.at)
        unreadable += failed
    for body, error in unreadable:
        log.error("event_not_counted", namespace=lease.name, exc_info=error)
        await write_anyway(lease.services.redis, *uncounted(Keys(lease.name), body, error))
    withdrawn = lease.namespace.withdraws_part
    readings = [r for r in readings if not withdrawn(r.event.source, r.event.run, r.event.at)]
    batch = [reading.event for reading in readings]
    runs = {run_key(event) for event in batch}
    counted = await counts.counted_for(lease.tx, lease.name, runs)
    tally = Tally(counted, await screen(lease, batch))
    for reading in readings:
        tally.add(reading)
    await counts.add(lease.tx, lease.name, tally)
    recorded = {key[0]: seen.signature for key, seen in tally.lessons.items() if seen.recorded}
    await links.queue(lease.tx, lease.name, recorded)
    if miscounted:
        # The day after too, since a fix may have been found across midnight.
        periods = {period_of(one.at) + day for one in miscounted for day in (0, 1)}
        await recount(lease, sorted({one.source for one in miscounted}), sorted(periods))
        await serve_everything(lease)
    return batch, tally


async def _mine(lease: Lease, batch: list[Event], tally: Tally) -> fixes.Touched:
    steps = (((e.run, e.source), e.at) for e in batch if isinstance(e, Step) and e.run is not None)
    return await review_fixes(lease, _earliest(steps), tally.probes)


def _earliest(times: Iterable[tuple[K, float]]) -> dict[K, float]:
    return dict(sorted(times, key=lambda pair: -pair[1]))


# The fold role's loop. Workers read their batches side by side, and take turns to add them.


_PAUSE = 0.02
# Longer than a turn. A rebuild holds the lease for longer still, and other namespaces are waiting.
_PATIENCE = 0.5
_READ_AHEAD = 8


async def fold_waiting(services: Services) -> None:
    """One batch for each namespace that has work, so that a busy one starves no other."""
    names = await _waiting(services)
    folded, failure = 0, None
    for name in names:
        try:
            folded += await _take_turn(services, name)
        except Exception as error:
            failure = error
    if failure is not None:
        raise failure
    if not names:
        await services.wait_for_ring("fold")
    elif not folded:
        await asyncio.sleep(_PAUSE)


async def _waiting(services: Services) -> list[str]:
    async with services.database.statements() as tx:
        return await namespaces.needing_a_fold(tx, FEATURES_VERSION)


async def _take_turn(services: Services, name: str) -> int:
    """While nobody else waits, the next batch of a backlog is read as Postgres adds this one."""
    folded, claimed = 0, await _claim_and_read(services, name)
    for _ in range(_READ_AHEAD):
        if len(claimed) < services.settings.batch_size or await _waiting(services) != [name]:
            break
        # Both are seen to their end, so that a failure of one abandons no transaction of the other.
        added, following = await asyncio.gather(
            _add(services, name, claimed), _claim_and_read(services, name), return_exceptions=True
        )
        if isinstance(added, BaseException):
            raise added
        if isinstance(following, BaseException):
            raise following
        folded, claimed = folded + added, following
        if not added or services.stopping.is_set():
            break
    return folded + await _add(services, name, claimed)


async def _claim_and_read(services: Services, name: str) -> list[str]:
    async with services.database.statements() as tx:
        claimed = await events.claim_unfolded(tx, name, services.settings.batch_size)
    if len(claimed) == services.settings.batch_size:
        await services.ring("fold")  # There is more, for a worker that is idle.
    await asyncio.to_thread(read_all, name, list(claimed.values()))
    return list(claimed)


async def _add(services: Services, name: str, claimed: list[str]) -> int:
    give_up = time.monotonic() + (_PATIENCE if claimed else 0)
    while True:
        with contextlib.suppress(Busy):
            async with leased(services, name, wait=False) as lease:
                return await fold(lease, claimed)
        if time.monotonic() >= give_up:
            async with services.database.statements() as tx:
                await events.release_claims(tx, name, claimed)
            return 0
        await asyncio.sleep(_PAUSE / 4)
