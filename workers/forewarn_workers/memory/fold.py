"""Folds stored events into the counts: as they arrive, or all over again."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

import structlog

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.event_schema import Event, Step
from forewarn_shared.keys import Keys
from forewarn_workers.facts.slot import serve_facts
from forewarn_workers.ingest.full_redis import write_anyway
from forewarn_workers.ingest.losses import uncounted
from forewarn_workers.memory.incidents import review_incidents, serve_incidents
from forewarn_workers.memory.lease import Lease
from forewarn_workers.memory.lineage import amend
from forewarn_workers.memory.mining import review_fixes
from forewarn_workers.memory.screening import screen
from forewarn_workers.memory.sighting import read_all
from forewarn_workers.memory.tally import Tally, period_of, run_key
from forewarn_workers.memory.upgrade import FIRST_FEATURES, upgrade_store
from forewarn_workers.store import (
    counts,
    credits,
    events,
    lessons,
    links,
    memories,
    outcomes,
    vectors,
    words,
)

log = structlog.get_logger()

K = TypeVar("K")

_ACTIONS_AT_ONCE = 2_000


async def fold(lease: Lease, chosen: list[str] | None = None) -> int:
    """Folds the events with these ids, or else a batch of the oldest. Returns their number."""
    if lease.namespace.features_version < FEATURES_VERSION:
        return await rebuild(lease)
    batch, tally = await _count_batch(lease, chosen)
    lease.touch(feature for feature, _, _ in tally.features)
    changed = {signature for signature, _, _ in tally.actions} | await _mine(lease, batch)
    changed |= await review_incidents(
        lease, _earliest((o["scope"], o["at"]) for o in tally.outcomes)
    )
    common = await words.common(lease.tx, lease.namespace, {word for word, _, _ in tally.words})
    if revealed := await memories.hiding(lease.tx, lease.name, common):
        await serve_incidents(lease, revealed)
    await lease.serve(changed.union(revealed))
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
    part = events.Part(lease.namespace.evidence_from, sources, periods)
    await counts.clear(lease.tx, lease.name, part)
    await events.queue_again(lease.tx, lease.name, part)
    total = 0
    async for _ in _while_queued(lease):
        batch, _tally = await _count_batch(lease, again=True)
        await _mine(lease, batch)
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
    await credits.clear(lease.tx, lease.name)
    await review_incidents(lease, await outcomes.failing_scopes(lease.tx, lease.name))
    signatures = await lessons.signatures(lease.tx, lease.name, math.inf)
    for start in range(0, len(signatures), _ACTIONS_AT_ONCE):
        await lease.serve(signatures[start : start + _ACTIONS_AT_ONCE])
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


async def _mine(lease: Lease, batch: list[Event]) -> set[int]:
    steps = (((e.run, e.source), e.at) for e in batch if isinstance(e, Step) and e.run is not None)
    return await review_fixes(lease, _earliest(steps))


def _earliest(times: Iterable[tuple[K, float]]) -> dict[K, float]:
    return dict(sorted(times, key=lambda pair: -pair[1]))
