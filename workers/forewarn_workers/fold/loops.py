"""The fold role's loops. Each gives every namespace a turn, so that a busy one starves no other."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from functools import partial

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_workers.feed.lease import Busy
from forewarn_workers.fold import turns
from forewarn_workers.fold.rebuilding import bring_up_to_date
from forewarn_workers.runtime.services import Bell, Round, Services
from forewarn_workers.store import namespaces, queues

# Seconds to wait when there is work that another worker has, or that an operator keeps us from.
_PAUSE = 0.01
# A turn costs much the same for one success as for a hundred, so these are left to gather.
_GATHER = 0.2
# A run is mined once for all its steps of these seconds. A backlog is counted first, up to a point.
_MINE_AFTER, _MINE_AT_LAST = 1.0, 30.0


def fold_rounds(services: Services) -> dict[str, Round]:
    rounds = {"failures": learn_from_failures, "fold": count_the_rest, "serving": serve_stale}
    rounds |= {"mining": mine_runs, "upgrading": upgrade_namespaces}
    return {name: partial(one, services) for name, one in rounds.items()}


async def learn_from_failures(services: Services) -> None:
    """They are counted and served ahead of all else."""

    async def turn(name: str) -> bool:
        claim = await turns.claim_next(services, name, urgent=True)
        if not claim.bodies:
            return False
        # A backlog of failures would keep all else still for too long.
        with contextlib.nullcontext() if claim.is_behind else services.pacer.hurry():
            await turns.count_claimed(services, name, claim)
            if not claim.is_behind:
                await turns.urgent_turn(services, name)
        await services.ring("serve")
        return True

    if not await _round(services, "failures", await _waiting(services, "unfolded", "urgent"), turn):
        await services.pause(_PAUSE)


async def count_the_rest(services: Services) -> None:
    async def turn(name: str) -> bool:
        claim = await turns.count_next(services, name, urgent=False)
        if claim.is_behind:
            # One batch is read while Postgres adds the other.
            await _all(*(turns.count_next(services, name, urgent=False) for _ in range(2)))
        if claim.bodies:
            await services.ring("serve")
        return claim.is_behind

    if not await _round(
        services, "count", await _waiting(services, "unfolded", "NOT urgent"), turn
    ):
        await services.pause(_GATHER)


async def serve_stale(services: Services) -> None:
    names, began = await _waiting(services, "stale"), time.monotonic()
    if not await _round(services, "serve", names, partial(turns.serve_turn, services)):
        await services.pause(_GATHER)
    elif names:
        # So that no lock of this stage is held for more than a part of the time.
        await services.pause(min(_GATHER, time.monotonic() - began))


async def mine_runs(services: Services) -> None:
    async def turn(name: str) -> bool:
        if mined := await turns.mine_turn(services, name):
            await services.ring("serve")
        return mined

    due = queues.due_for_mining(_MINE_AFTER, 2 * services.settings.batch_size, _MINE_AT_LAST)
    if not await _round(services, None, await _waiting(services, "unmined", due), turn):
        await services.pause(_MINE_AFTER / 2 * services.slack)


async def upgrade_namespaces(services: Services) -> None:
    async def turn(name: str) -> bool:
        await bring_up_to_date(services, name, wait=False)
        return True

    async with services.database.statements() as tx:
        names = await namespaces.out_of_date(tx, FEATURES_VERSION)
    if not await _round(services, None, names, turn):
        await services.pause(services.slack)


async def _waiting(services: Services, queue: str, where: str = "true") -> list[str]:
    async with services.database.statements() as tx:
        return await namespaces.with_work(tx, queue, FEATURES_VERSION, where)


async def _round(
    services: Services, bell: Bell | None, names: list[str], turn: Callable[[str], Awaitable[bool]]
) -> bool:
    """Returns whether the next round may begin at once."""
    if bell and not names:
        await services.wait_for_ring(bell)
        return True
    busy, failure = False, None
    for name in names:
        try:
            busy |= await turn(name)
        except Busy:
            continue
        except Exception as error:
            failure = error
    if failure is not None:
        raise failure
    return busy


async def _all(*turns: Awaitable[object]) -> None:
    """Each is seen to its end, so that a failure of one abandons no transaction of another."""
    for result in await asyncio.gather(*turns, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
