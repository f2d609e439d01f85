"""The fold role's loop. Workers read their batches side by side, and take turns to add them."""

import asyncio
import contextlib
import time

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_workers.memory.fold import fold
from forewarn_workers.memory.lease import Busy, leased
from forewarn_workers.memory.sighting import read_all
from forewarn_workers.services import Services
from forewarn_workers.store import events, namespaces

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
