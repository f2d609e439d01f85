"""Drives a namespace until all that Redis holds for it now is counted, served and embedded.

Each stage waits only for what was there when it began, so a busy fleet cannot stall it.
"""

import asyncio
from collections.abc import Awaitable, Callable

from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.keys import Keys
from forewarn_workers.facts.slot import serve_facts
from forewarn_workers.feed.lease import Busy, Lease, leased, publish
from forewarn_workers.fold import turns
from forewarn_workers.fold.rebuilding import bring_up_to_date, upgrade
from forewarn_workers.fold.recounting import recount
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import all_stored
from forewarn_workers.store import drift, events, links, namespaces, queues, vectors
from forewarn_workers.store.database import Transaction

# Gives the first and last number that wait in one of a namespace's queues.
Queue = Callable[[Transaction, str], Awaitable[tuple[int, int] | None]]


async def settle(services: Services, name: str) -> Position:
    await all_stored(services.redis, Keys(name).events)
    position = await fold_all(services, name)
    for queue in vectors.waiting_range, links.waiting_range, drift.waiting_range:
        await _wait_for(services, name, queue)
    # Merges are changes too.
    position = await _published(services, name, position)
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
    """Counts, mines and serves the events that are stored now."""
    await bring_up_to_date(services, name, wait=True)
    await _count_all(services, name)
    await _mine_all(services, name)
    await serve_all(services, name)
    return await _published(services, name)


async def _published(services: Services, name: str, known: Position | None = None) -> Position:
    async with services.database.statements() as tx:
        namespace = await namespaces.load(tx, name)
    if namespace is None:
        async with leased(services, name) as lease:
            namespace = lease.namespace
    if namespace.position != known:
        # Another worker may have committed the last change and not yet published it.
        await publish(services, name, namespace.position)
    return namespace.position


async def _until_done(turn: Callable[[], Awaitable[bool | None]]) -> None:
    """A turn says whether it did anything, or with `None` that nothing is left."""
    pause = 0.002
    while True:
        try:
            if (worked := await turn()) is None:
                return
        except Busy:
            worked = False
        if not worked:
            await asyncio.sleep(pause := min(0.1, pause * 1.3))


async def _count_all(services: Services, name: str) -> None:
    async with services.database.statements() as tx:
        goal = await events.last_unfolded(tx, name)

    async def turn() -> bool | None:
        async with services.database.statements() as tx:
            if not await events.oldest_unfolded(tx, name, 1, goal):
                return None
        counted = [await turns.count_next(services, name, urgent=one) for one in (True, False)]
        return any(one.bodies for one in counted)

    await _until_done(turn)


async def _mine_all(services: Services, name: str) -> None:
    async def waiting(through: int | None) -> dict[int, int]:
        async with services.database.statements() as tx:
            return await queues.unmined_shards(tx, name, through)

    async def turn() -> bool | None:
        return await turns.mine_turn(services, name, goal) if await waiting(goal) else None

    if goal := max((await waiting(None)).values(), default=0):
        await _until_done(turn)


async def serve_all(services: Services, name: str) -> None:
    """Serves all that is stale now, with no cap on the rate."""

    async def waiting(through: int | None) -> dict[str, int]:
        async with services.database.statements() as tx:
            return await queues.stale_kinds(tx, name, through)

    async def turn() -> bool | None:
        if not await waiting(goal):
            return None
        return await turns.serve_turn(services, name, goal, capped=False)

    # Once more after the row for everything, which makes the rest as it goes.
    while kinds := await waiting(None):
        goal = max(kinds.values())
        await _until_done(turn)
        if queues.EVERYTHING not in kinds:
            return


def serve_afterwards(lease: Lease) -> None:
    """Its caller returns once replicas have the change. Workers see to it if the caller dies."""
    lease.afterwards = serve_all


async def rebuild(lease: Lease) -> int:
    """Recounts every period whose events are still held, and gives the number of those events."""
    await upgrade(lease)
    await recount(lease)
    await serve_facts(lease)
    serve_afterwards(lease)
    return await events.held(lease.tx, lease.name)
