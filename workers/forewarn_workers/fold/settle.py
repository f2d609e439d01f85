"""Drives a namespace until all that Redis holds for it now is counted, served and embedded."""

import asyncio
from collections.abc import Awaitable, Callable

from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.keys import Keys
from forewarn_workers.feed.lease import leased, publish
from forewarn_workers.fold.fold import fold
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import all_stored
from forewarn_workers.store import drift, events, links, namespaces, vectors
from forewarn_workers.store.database import Transaction

# Gives the first and last number that wait in one of a namespace's queues.
Queue = Callable[[Transaction, str], Awaitable[tuple[int, int] | None]]


async def settle(services: Services, name: str) -> Position:
    """Each stage waits only for what was there when it began, so a busy fleet cannot stall it."""
    await all_stored(services.redis, Keys(name).events)
    position = await fold_all(services, name)
    for queue in vectors.waiting_range, links.waiting_range, drift.waiting_range:
        await _wait_for(services, name, queue)
    # Merges are changes too.
    async with services.database.statements() as tx:
        namespace = await namespaces.load(tx, name)
    if namespace is not None and namespace.position > position:
        position = namespace.position
        await publish(services, name, position)
    # The embedder does this too, but only just after its commit.
    await services.announce_vectors(name)
    return position


async def _wait_for(services: Services, name: str, queue: Queue) -> None:
    """Waits for what is in the queue now."""

    async def waiting() -> tuple[int, int] | None:
        async with services.database.statements() as tx:
            return await queue(tx, name)

    goal, pause = await waiting(), 0.002
    while goal and (left := await waiting()) and left[0] <= goal[1]:
        await asyncio.sleep(pause := min(0.1, pause * 1.3))


async def fold_all(services: Services, name: str) -> Position:
    """Folds the events that are stored now, and publishes every count that they changed."""
    goal = None
    while True:
        async with leased(services, name) as lease:
            lease.send_all_counts = True
            queued = await events.unfolded_range(lease.tx, name)
            goal = goal or queued
            if queued is not None:
                await fold(lease)
                queued = await events.unfolded_range(lease.tx, name)
        if goal is None or queued is None or queued[0] > goal[1]:
            break
    # Another worker may have committed the last change and not yet published it.
    await publish(services, name, lease.namespace.position)
    return lease.namespace.position
